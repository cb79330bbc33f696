//! Checks a header against a module, and fills in its defaults.

use super::header::number_text;
use super::{Bind, Contents, Files, Fill, Header, Layout, Number, Resource};
use crate::ir::eval::evaluate_formula;
use crate::ir::{FunctionId, Global, Module, Override, Scalar, Space, Stage};
use crate::{Error, Result};

const DEFAULT_TOLERANCE: f64 = 1e-4;

/// The most elements that an array gets when nothing states its length.
const GUESSED_LEN: u64 = 1 << 20;

/// WebGPU's default limit on a uniform binding.
pub const MAX_PARAMETER_BYTES: u64 = 65_536;

/// Everything needed to run a module, or any other with the same interface.
#[derive(Clone, Debug)]
pub struct Launch {
    pub header: Header,
    pub dispatches: Vec<Dispatch>,
    /// Each override that the header sets, by its declared name.
    pub overrides: Vec<(String, f64)>,
    /// The bindings that a dispatch uses or the header mentions, in the order of their declarations.
    pub resources: Vec<Resource>,
    pub tolerance: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dispatch {
    pub kernel: String,
    pub workgroups: [u32; 3],
    pub repeat: u32,
}

impl Dispatch {
    /// The workgroups of all repetitions.
    pub fn count_workgroups(&self) -> u64 {
        self.workgroups.iter().fold(self.repeat.into(), |total, &count| total.saturating_mul(count.into()))
    }
}

fn unknown<'a>(what: &str, typed: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let names = known.clone().collect::<Vec<_>>().join(", ");
    let listed = if names.is_empty() { "the shader has none".into() } else { format!("the shader has: {names}") };
    Error::input(format!("there is no {what} `{typed}`")).suggest(typed, known).note(listed)
}

/// The compute entry points, or the one called `name`.
pub fn find_kernels(module: &Module, name: Option<&str>) -> Result<Vec<FunctionId>> {
    let all: Vec<_> = module.entry_points().filter(|&id| module[id].stage() == Some(Stage::Compute)).collect();
    if all.is_empty() {
        return Err(Error::input("there is no compute entry point to run").note("Kerf runs `@compute` functions only"));
    }
    let mut bound = module.globals.iter().filter(|global| global.binding.is_some());
    if let Some(global) = bound.find(|global| Layout::is_too_intricate(&module.types, global.ty)) {
        return Err(Error::input(format!("the type of `{}` has too many members to lay out", global.name)));
    }
    let Some(name) = name else { return Ok(all) };
    let found = all.iter().find(|&&id| module[id].head.name == name).map(|&id| vec![id]);
    found.ok_or_else(|| unknown("compute entry point", name, all.iter().map(|&id| &module[id].head.name[..])))
}

/// The word of each of `module`'s overrides under the `given` values. `None` where nothing decides it.
pub fn override_words(module: &Module, given: &[(String, f64)]) -> Vec<Option<u32>> {
    let word = |declared: &Override, words: &[Option<u32>]| match given.iter().find(|set| set.0 == declared.name) {
        Some(&(_, value)) => declared.ty.component().map(Number::from).map(|number| number.word(number.round(value))),
        None => Some(evaluate_formula(module, declared.init.as_ref()?, &|id| *words.get(id.index())?)?[0]),
    };
    // An initializer uses only the overrides before it.
    module.overrides.iter().fold(Vec::new(), |mut words, declared| {
        words.push(word(declared, &words));
        words
    })
}

/// The workgroup size of a compute entry point, given [`override_words`].
pub fn workgroup_size(module: &Module, kernel: FunctionId, overrides: &[Option<u32>]) -> Result<[u32; 3]> {
    let head = &module[kernel].head;
    let mut size = [1; 3];
    for (axis, formula) in size.iter_mut().zip(head.entry.iter().flat_map(|entry| &entry.workgroup_size)) {
        let unset = || {
            let unset = module.overrides.iter().zip(overrides).find(|(_, word)| word.is_none());
            let name = unset.map_or("", |(declared, _)| &declared.name);
            Error::input(format!("the workgroup size of `{}` needs a value for an override", head.name))
                .note(format!("add a line such as `//! override.{name} = 8`"))
        };
        *axis = evaluate_formula(module, formula, &|id| overrides[id.index()]).ok_or_else(unset)?[0];
    }
    if size.iter().any(|&axis| axis as i32 <= 0) {
        return Err(Error::input(format!("the workgroup size of `{}` comes out below 1", head.name)));
    }
    Ok(size)
}

fn resolve_override(module: &Module, key: &str, value: f64) -> Result<(String, f64)> {
    let settable = || module.overrides.iter().filter(|declared| !declared.derived);
    let declared = settable()
        .find(|declared| declared.name == key || declared.id.is_some_and(|id| key.parse() == Ok(id)))
        .ok_or_else(|| unknown("override", key, settable().map(|declared| &declared.name[..])))?;
    let fits = match declared.ty.component() {
        Some(Scalar::Bool) | None => value == 0.0 || value == 1.0,
        Some(scalar) => value.is_finite() && Number::from(scalar).holds(value),
    };
    fits.then(|| (declared.name.clone(), value)).ok_or_else(|| {
        let ty = module.type_name(declared.ty);
        Error::input(format!("`{}` has type {ty}, which cannot hold {}", declared.name, number_text(value)))
    })
}

impl Launch {
    pub fn new(module: &Module, header: Header, files: &Files) -> Result<Launch> {
        let overrides = header.overrides.iter().map(|(key, value)| {
            resolve_override(module, key, *value).map_err(|error| error.at(header.place(&format!("override.{key}"))))
        });
        let overrides = overrides.collect::<Result<Vec<_>>>()?;
        let words = override_words(module, &overrides);
        let (mut dispatches, mut used, mut invocations) = (Vec::new(), Vec::new(), 1u64);
        for (index, step) in header.steps.iter().enumerate() {
            let at = |error: Error| error.at(header.place(&format!("step.{index}.kernel")));
            let found = find_kernels(module, step.kernel.as_deref()).map_err(at)?;
            let &[kernel] = &found[..] else {
                let names: Vec<_> = found.iter().map(|&id| &module[id].head.name[..]).collect();
                let error = Error::input(format!("there are several entry points: {}", names.join(", ")));
                return Err(at(error.note(format!("choose one with a line such as `//! kernel = \"{}\"`", names[0]))));
            };
            let head = &module[kernel].head;
            used.extend(head.entry.iter().flat_map(|entry| &entry.bindings).copied());
            let counts = workgroup_size(module, kernel, &words)?.into_iter().chain(step.workgroups);
            invocations = invocations.max(counts.fold(1, |all, count| all.saturating_mul(count.into())));
            dispatches.push(Dispatch { kernel: head.name.clone(), workgroups: step.workgroups, repeat: step.repeat });
        }
        let bound = || module.global_ids().filter(|&id| module[id].binding.is_some());
        let mentioned = || header.bindings.iter().map(|bind| &bind.name).chain(files.keys());
        if let Some(stray) = mentioned().find(|&name| !bound().any(|id| module[id].name == *name)) {
            let names: Vec<_> = bound().map(|id| &module[id].name[..]).collect();
            return Err(unknown("binding", stray, names.into_iter()).at(header.place(&format!("bind.{stray}"))));
        }
        let resources = bound()
            .filter(|id| used.contains(id) || mentioned().any(|name| *name == module[*id].name))
            .map(|id| &module[id])
            .map(|global| {
                Resource::new(
                    module,
                    global,
                    &header,
                    files.get(&global.name).map(|file| &**file),
                    invocations.min(GUESSED_LEN),
                )
            })
            .collect::<Result<_>>()?;
        Ok(Launch {
            tolerance: header.tolerance.unwrap_or(DEFAULT_TOLERANCE),
            header,
            dispatches,
            overrides,
            resources,
        })
    }

    /// The launch that a module's own header describes, for a pass. Only parameters take their contents from
    /// `files`: any other binding with a file, or whose file is absent, has no stated contents. Errors have no
    /// source location, since a module does not keep its text.
    pub fn of(module: &Module, files: &Files) -> Result<Option<Launch>> {
        let holds_parameters = |global: &&Global| {
            matches!(global.space, Space::Uniform | Space::ReadOnlyStorage)
                && module.types.is_constructible(global.ty)
                && module.types.size(global.ty) <= MAX_PARAMETER_BYTES
        };
        let parameters = module.globals.iter().filter(holds_parameters);
        let parameter_files: Files =
            parameters.filter_map(|global| Some((global.name.clone(), files.get(&global.name)?.clone()))).collect();
        let resolve = |mut header: Header| {
            let stated = header.clone();
            let is_unknown = |bind: &&mut Bind| {
                (bind.file.is_some() || files.contains_key(&bind.name)) && !parameter_files.contains_key(&bind.name)
            };
            for bind in header.bindings.iter_mut().filter(is_unknown) {
                *bind = Bind { name: bind.name.clone(), len: bind.len, fill: Some(Fill::Random), ..Bind::default() };
            }
            Launch::new(module, header, &parameter_files).map(|launch| Launch { header: stated, ..launch })
        };
        let launch = Header::parse(&module.preamble).and_then(|header| header.map(resolve).transpose());
        launch.map_err(|error| Error { labels: Vec::new(), ..error })
    }

    /// The workgroups of all dispatches and their repetitions.
    pub fn count_workgroups(&self) -> u64 {
        self.dispatches.iter().fold(0, |total, dispatch| total.saturating_add(dispatch.count_workgroups()))
    }

    /// Adds a binding that the header does not mention, with default contents.
    pub fn add_resource(&mut self, module: &Module, global: &Global) -> Result<()> {
        Resource::new(module, global, &Header::default(), None, 1).map(|resource| self.resources.push(resource))
    }

    /// `contents` with every resource that cannot change left empty.
    pub fn clone_writable(&self, contents: &[Vec<u8>]) -> Contents {
        let pairs = self.resources.iter().zip(contents);
        pairs.map(|(resource, bytes)| if resource.writable { bytes.clone() } else { Vec::new() }).collect()
    }

    /// The writable resources of `writable`, and the others of `constant`.
    pub fn merge_contents(&self, writable: &[Vec<u8>], constant: &[Vec<u8>]) -> Contents {
        let resources = self.resources.iter().enumerate();
        resources.map(|(index, resource)| if resource.writable { writable } else { constant }[index].clone()).collect()
    }

    /// The position in `resources` of the binding called `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.resources.iter().position(|resource| resource.name == name)
    }

    pub fn resource(&self, name: &str) -> Option<&Resource> {
        self.position(name).map(|index| &self.resources[index])
    }

    /// The dispatches for `module`, an optimized version under `--fixed-launch`: its header may change
    /// their workgroup counts and nothing else.
    pub fn dispatches_for(&self, module: &Module) -> Vec<Dispatch> {
        let mut dispatches = self.dispatches.clone();
        let steps = Header::parse(&module.preamble).ok().flatten().map_or_default(|header| header.steps);
        dispatches.iter_mut().zip(steps).for_each(|(dispatch, step)| dispatch.workgroups = step.workgroups);
        dispatches
    }
}
