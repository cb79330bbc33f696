//! Splits the engine for the site: a first module with what a usual visit needs, and a second with the rest.
//!
//! What is needed is found by running `www/first-use.js` on a copy that marks each function as it is entered. In the
//! first module, each other function becomes a stub that has the rest linked, if it is not yet, and calls through a
//! table. The rest imports everything else from the first, fills that table, and adds the constants that only it can
//! reach. So a wrong guess costs a download, and never changes a result.

mod data;

use std::collections::HashSet;
use std::fs;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use walrus::ir::Value;
use walrus::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExportItem, FunctionBuilder, FunctionId, FunctionInfo,
    FunctionKind, GlobalKind, ImportKind, ImportedFunction, Module, ModuleConfig, RefType, TableId, ValType,
};

use crate::shell::{Run, command, root};

/// A function of fewer instructions is no larger than its stub.
const TINY: u64 = 12;

/// Few stubs have more instructions than this.
const STUB: u64 = 16;

fn get_symbol_name(module: &Module, id: FunctionId) -> &str {
    module.funcs.get(id).name.as_deref().unwrap_or_default()
}

/// A function's demangled path without type arguments, which says whose code it is.
fn get_path(module: &Module, id: FunctionId) -> String {
    let (mut path, mut depth) = (String::new(), 0);
    for c in format!("{:#}", rustc_demangle::demangle(get_symbol_name(module, id))).replace("->", "").chars() {
        match c {
            '<' if depth > 0 || path.ends_with(|last: char| last.is_alphanumeric() || last == ':') => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => path.push(c),
            _ => {}
        }
    }
    path
}

/// Functions with like names have like code, and gzip finds only repeats that are close together.
fn alike_together(module: &Module, functions: &mut [FunctionInfo]) {
    functions.sort_by_cached_key(|function| {
        let name = get_path(module, function.id()).trim_start_matches(['<', '&']).to_owned();
        ((function.size() > STUB).then_some(name), function.size())
    });
}

/// Functions are known by position, which is the same in every parse of the same bytes.
fn parse(wasm: &[u8]) -> Result<(Module, Vec<FunctionId>)> {
    let mut config = ModuleConfig::new();
    config.generate_name_section(false).generate_producers_section(false).function_order(alike_together);
    let mut module = config.parse(wasm)?;
    let custom_sections: Vec<_> = module.customs.iter().map(|(id, _)| id).collect();
    custom_sections.into_iter().for_each(|id| _ = module.customs.delete(id));
    let functions = module.funcs.iter().map(|function| function.id()).collect();
    Ok((module, functions))
}

pub fn without_names(wasm: &[u8]) -> Result<Vec<u8>> {
    Ok(parse(wasm)?.0.emit_wasm())
}

/// The first module and the rest. `wasm` must have its functions' names, and come from the linker's output `linked`.
pub fn split(wasm: &[u8], linked: &[u8]) -> Result<[Vec<u8>; 2]> {
    let (module, functions) = parse(wasm)?;
    let entered: HashSet<usize> = entered(wasm)?.into_iter().collect();
    let can_wait = |index: &usize| {
        !entered.contains(index)
            && matches!(&module.funcs.get(functions[*index]).kind, FunctionKind::Local(function) if function.size() >= TINY)
    };
    let (later, kept): (Vec<usize>, Vec<usize>) = (0..functions.len()).partition(can_wait);
    let [later_names, kept_names]: [HashSet<&str>; 2] = [&later, &kept]
        .map(|indices| indices.iter().map(|&index| get_symbol_name(&module, functions[index])).collect());
    let mut rest = rest(wasm, &later)?;
    let mut first = first(wasm, &later, &rest)?;
    move_data(&mut first, &mut rest, data::find_deferred_data(linked, &(&later_names - &kept_names))?)?;
    Ok([first.emit_wasm(), rest.emit_wasm()])
}

/// Zeroes the `exact` address ranges in `first`, and has `rest` write the `covering` ones when it is linked.
fn move_data(first: &mut Module, rest: &mut Module, [exact, covering]: [Vec<Range<usize>>; 2]) -> Result<()> {
    let segment = first.data.iter().next().context("the module has no data")?.id();
    let segment = first.data.get_mut(segment);
    let DataKind::Active { offset: ConstExpr::Value(Value::I32(base)), .. } = segment.kind else {
        bail!("the read-only data has no constant address")
    };
    let to_offsets = |range: Range<usize>| range.start - base as usize..range.end - base as usize;
    let memory = rest.memories.iter().next().context("the rest uses no memory")?.id();
    for range in covering {
        let offset = ConstExpr::Value(Value::I32(range.start as i32));
        rest.data.add(DataKind::Active { memory, offset }, segment.value[to_offsets(range)].into());
    }
    exact.into_iter().for_each(|range| segment.value[to_offsets(range)].fill(0));
    Ok(())
}

/// The positions of the functions that the trial enters.
fn entered(wasm: &[u8]) -> Result<Vec<usize>> {
    let (mut module, functions) = parse(wasm)?;
    for (position, id) in functions.into_iter().enumerate() {
        let FunctionKind::Local(function) = &mut module.funcs.get_mut(id).kind else { continue };
        let mark = module.globals.add_local(ValType::I32, true, false, ConstExpr::Value(Value::I32(0)));
        function.builder_mut().func_body().const_at(0, Value::I32(1)).global_set_at(1, mark);
        module.exports.add(&format!("entered {position}"), mark);
    }
    let marking = root().join("target/wasm/marking.wasm");
    fs::write(&marking, module.emit_wasm())?;
    let printed = command("node", "www/first-use.js").arg(marking).read().context("www/first-use.js failed")?;
    Ok(printed.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
}

fn add_slots(module: &mut Module, later: &[usize]) -> TableId {
    module.tables.add_local(false, later.len() as u64, None, RefType::FUNCREF)
}

/// Everything that the two modules may share. A name is a position in this list.
fn items(module: &Module, functions: &[FunctionId]) -> Vec<ExportItem> {
    let functions = functions.iter().map(|&id| id.into());
    let tables = module.tables.iter().map(|table| table.id().into());
    let memories = module.memories.iter().map(|memory| memory.id().into());
    functions.chain(tables).chain(memories).chain(module.globals.iter().map(|global| global.id().into())).collect()
}

fn rest(wasm: &[u8], later: &[usize]) -> Result<Module> {
    let (mut module, functions) = parse(wasm)?;
    let slots = add_slots(&mut module, later);
    module.start = None;
    (module.imports, module.exports, module.data, module.elements) = Default::default();
    for (position, item) in items(&module, &functions).into_iter().enumerate() {
        let mut import = |kind: ImportKind| module.imports.add("first", &position.to_string(), kind);
        match item {
            ExportItem::Function(id) if later.binary_search(&position).is_err() => {
                let function = module.funcs.get_mut(id);
                function.kind = FunctionKind::Import(ImportedFunction { import: import(id.into()), ty: function.ty() });
            }
            ExportItem::Table(id) => {
                let table = module.tables.get_mut(id);
                (table.import, table.elem_segments) = (Some(import(id.into())), Default::default());
            }
            ExportItem::Memory(id) => {
                let memory = module.memories.get_mut(id);
                (memory.import, memory.data_segments) = (Some(import(id.into())), Default::default());
            }
            ExportItem::Global(id) => module.globals.get_mut(id).kind = GlobalKind::Import(import(id.into())),
            _ => {}
        }
    }
    let at_start = ElementKind::Active { table: slots, offset: ConstExpr::Value(Value::I32(0)) };
    module.elements.add(at_start, ElementItems::Functions(later.iter().map(|&at| functions[at]).collect()));
    walrus::passes::gc::run(&mut module);
    Ok(module)
}

fn first(wasm: &[u8], later: &[usize], rest: &Module) -> Result<Module> {
    let (mut module, functions) = parse(wasm)?;
    let slots = add_slots(&mut module, later);
    let items = items(&module, &functions);
    for import in rest.imports.iter() {
        module.exports.add(&import.name, items[import.name.parse::<usize>()?]);
    }
    let link = module.exports.get_func("link_rest")?;
    let mut ensure = FunctionBuilder::new(&mut module.types, &[], &[]);
    ensure.func_body().i32_const(0).table_get(slots).ref_is_null().if_else(None, |then| _ = then.call(link), |_| {});
    let ensure = ensure.finish(Vec::new(), &mut module.funcs);
    for (slot, &position) in later.iter().enumerate() {
        let function = module.funcs.get_mut(functions[position]).kind.unwrap_local_mut();
        let (args, ty) = (function.args.clone(), function.ty());
        let mut body = function.builder_mut().func_body();
        body.instrs_mut().clear();
        body.call(ensure);
        args.into_iter().for_each(|arg| _ = body.local_get(arg));
        body.i32_const(slot as i32).call_indirect(ty, slots);
    }
    walrus::passes::gc::run(&mut module);
    Ok(module)
}
