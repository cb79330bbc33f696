//! Pointer arguments that WGSL allows and naga does not compile.
//!
//! Its validator refuses a pointer parameter outside function and private memory, and its SPIR-V writer
//! panics on a call that is given a part of a variable. Inlining leaves neither.

use crate::ir::{Function, Module, Op, Space};
use crate::passes::inline;
use crate::pipeline::{Context, PassManager, Registry, Settings};
use crate::{Error, Result};

fn has_any(module: &Module) -> bool {
    module.functions.iter().any(|function| {
        let mut pointees = function.params().iter().filter_map(|&param| module.type_of(function, param).pointee());
        let mut found = pointees.any(|(space, _)| !matches!(space, Space::Function | Space::Private));
        function.walk(Function::BODY, &mut |_, inst| {
            found |= matches!(inst.op, Op::Call(_)) && inst.args.iter().any(|&arg| function.root(arg) != arg);
        });
        found
    })
}

/// `module` with its functions inlined, if naga needs that.
pub fn inlined_away(module: &Module) -> Result<Option<Module>> {
    if !has_any(module) {
        return Ok(None);
    }
    // With the whole registry, the page's module of naga's writers would hold every pass.
    let mut manager = PassManager::new(Registry { passes: vec![inline::PASS], ..Registry::default() });
    let mut inlined = module.clone();
    manager.add("inline(all=true)")?;
    manager.run(&mut inlined, &mut Context::new(Settings::default()))?;
    if has_any(&inlined) {
        return Err(Error::input("naga cannot compile the pointer arguments of a function that cannot be inlined"));
    }
    Ok(Some(inlined))
}
