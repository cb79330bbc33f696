//! Turns naga's bindings and diagnostic filters back into attributes.

use naga::common::wgsl::{ToWgsl, TryToWgsl};
use naga::diagnostic_filter::DiagnosticFilterNode;
use naga::{Binding, BuiltIn, Handle, Interpolation, Sampling};

use crate::ir::Attribute;

pub fn attributes(binding: &Option<Binding>) -> Vec<Attribute> {
    let mut attributes = Vec::new();
    match *binding {
        None => {}
        Some(Binding::BuiltIn(builtin)) => {
            attributes.push(Attribute::new("builtin", builtin.try_to_wgsl()));
            if builtin == (BuiltIn::Position { invariant: true }) {
                attributes.push(Attribute::new::<u32>("invariant", []));
            }
        }
        Some(Binding::Location { location, interpolation, sampling, blend_src, .. }) => {
            attributes.push(Attribute::new("location", [location]));
            attributes.extend(blend_src.map(|source| Attribute::new("blend_src", [source])));
            // naga fills in the defaults, which need not be written.
            let sampling = sampling.filter(|&sampling| sampling != Sampling::Center);
            if let Some(kind) = interpolation.filter(|&kind| kind != Interpolation::Perspective || sampling.is_some()) {
                let args = [Some(kind.to_wgsl()), sampling.map(ToWgsl::to_wgsl)];
                attributes.push(Attribute::new("interpolate", args.into_iter().flatten()));
            }
        }
    }
    attributes
}

type Filter = Option<Handle<DiagnosticFilterNode>>;

/// The filters from `leaf` up to, but without, `inherited`.
pub fn diagnostics(module: &naga::Module, leaf: Filter, inherited: Filter) -> Vec<Attribute> {
    let chain = std::iter::successors(leaf, |&node| module.diagnostic_filters[node].parent);
    let own = chain.take_while(|&node| Some(node) != inherited).map(|node| &module.diagnostic_filters[node].inner);
    let spell = |filter: &naga::diagnostic_filter::DiagnosticFilter| {
        let severity = format!("{:?}", filter.new_severity).to_lowercase();
        Attribute::new("diagnostic", [severity, filter.triggering_rule.display_wgsl_ident().to_string()])
    };
    let mut filters: Vec<Attribute> = own.map(spell).collect();
    filters.reverse();
    filters
}
