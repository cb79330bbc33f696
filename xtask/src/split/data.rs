//! Finds the constants that only the deferred functions can reach, by the linker's relocations.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result};
use wasmparser::{
    DataKind, KnownCustom, Linking, Name, Operator, Parser, Payload, RelocationType, SymbolInfo, TypeRef,
};

/// The linker puts read-only data first.
const READ_ONLY_SEGMENT: u32 = 0;

/// Ranges this close together are moved as one, which spares a segment header.
const MAX_GAP_BYTES: usize = 16;

/// What the linker recorded. Offsets of functions and segments are relative to their section.
#[derive(Default)]
struct LinkedModule<'a> {
    imported_function_count: usize,
    function_names: HashMap<usize, &'a str>,
    function_offsets: Vec<usize>,
    /// Each data segment's offset and address.
    segments: Vec<(usize, usize)>,
    /// Each symbol's segment and range in that, if it is defined data.
    symbols: Vec<Option<(u32, Range<usize>)>>,
    /// The offset of each reference, and its symbol.
    code_references: Vec<(usize, usize)>,
    data_references: Vec<(usize, usize)>,
}

fn parse_linked_module(wasm: &[u8]) -> Result<LinkedModule<'_>> {
    let (mut module, mut code_start) = (LinkedModule::default(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                let is_function = |import: &wasmparser::Import| matches!(import.ty, TypeRef::Func(_));
                module.imported_function_count = imports.into_imports().flatten().filter(is_function).count();
            }
            Payload::CodeSectionStart { unchecked_range, .. } => code_start = unchecked_range.start,
            Payload::CodeSectionEntry(body) => module.function_offsets.push((body.range().start - code_start) as usize),
            Payload::DataSection(section) => {
                for segment in section.clone() {
                    let segment = segment?;
                    let DataKind::Active { offset_expr, .. } = segment.kind else {
                        anyhow::bail!("a data segment is passive")
                    };
                    let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else {
                        anyhow::bail!("a data segment's address is not constant")
                    };
                    let offset = (segment.range.end - section.range().start) as usize - segment.data.len();
                    module.segments.push((offset, value as usize));
                }
            }
            Payload::CustomSection(section) => match section.as_known() {
                KnownCustom::Name(names) => {
                    for subsection in names.flatten() {
                        if let Name::Function(functions) = subsection {
                            module
                                .function_names
                                .extend(functions.flatten().map(|naming| (naming.index as usize, naming.name)));
                        }
                    }
                }
                KnownCustom::Linking(linking) => {
                    for subsection in linking.subsections() {
                        let Linking::SymbolTable(symbols) = subsection? else { continue };
                        for symbol in symbols {
                            module.symbols.push(match symbol? {
                                SymbolInfo::Data { symbol: Some(data), .. } => {
                                    Some((data.index, data.offset as usize..(data.offset + data.size) as usize))
                                }
                                _ => None,
                            });
                        }
                    }
                }
                KnownCustom::Reloc(relocations) if ["reloc.CODE", "reloc.DATA"].contains(&section.name()) => {
                    let is_code = section.name() == "reloc.CODE";
                    let references = if is_code { &mut module.code_references } else { &mut module.data_references };
                    for entry in relocations.entries() {
                        let entry = entry?;
                        references.extend(
                            (entry.ty != RelocationType::TypeIndexLeb)
                                .then_some((entry.offset as usize, entry.index as usize)),
                        );
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }
    module.data_references.sort_unstable();
    Ok(module)
}

impl LinkedModule<'_> {
    /// For each symbol, whether it can be reached from a function that `is_root`.
    fn find_reachable_symbols(&self, is_root: impl Fn(&str) -> bool) -> Vec<bool> {
        let is_in_root = |offset: usize| {
            let index =
                self.imported_function_count + self.function_offsets.partition_point(|&start| start <= offset) - 1;
            is_root(self.function_names.get(&index).unwrap_or(&""))
        };
        let mut pending: Vec<usize> =
            self.code_references.iter().filter(|entry| is_in_root(entry.0)).map(|entry| entry.1).collect();
        let mut is_reachable = vec![false; self.symbols.len()];
        while let Some(symbol) = pending.pop() {
            if let (false, Some((segment, range))) =
                (std::mem::replace(&mut is_reachable[symbol], true), &self.symbols[symbol])
            {
                let Some(&(base, _)) = self.segments.get(*segment as usize) else { continue };
                let [start, end] = [range.start, range.end]
                    .map(|offset| self.data_references.partition_point(|entry| entry.0 < base + offset));
                pending.extend(self.data_references[start..end].iter().map(|entry| entry.1));
            }
        }
        is_reachable
    }
}

/// The address ranges of the read-only data that the first module can do without, and wider ranges that cover them.
/// `linked` is the linker's output. `deferred` has the names of the functions that the first module lacks.
pub fn find_deferred_data(linked: &[u8], deferred: &HashSet<&str>) -> Result<[Vec<Range<usize>>; 2]> {
    let module = parse_linked_module(linked)?;
    let base_address = module.segments.first().filter(|_| !module.code_references.is_empty());
    let base_address =
        base_address.context("the module has no relocations: RUSTFLAGS must keep those of .cargo/config.toml")?.1;
    let mut is_deferred = Vec::new();
    // Symbols may overlap, so a byte that both kinds cover stays.
    for from_deferred in [true, false] {
        let is_reachable = module.find_reachable_symbols(|name| deferred.contains(name) == from_deferred);
        for (symbol, _) in module.symbols.iter().zip(is_reachable).filter(|entry| entry.1) {
            if let Some((READ_ONLY_SEGMENT, range)) = symbol {
                is_deferred.resize(is_deferred.len().max(range.end), false);
                is_deferred[range.clone()].fill(from_deferred);
            }
        }
    }
    let list_ranges = |max_gap: usize| {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for address in (0..is_deferred.len()).filter(|&offset| is_deferred[offset]).map(|offset| base_address + offset)
        {
            match ranges.last_mut() {
                Some(last) if address <= last.end + max_gap => last.end = address + 1,
                _ => ranges.push(address..address + 1),
            }
        }
        ranges
    };
    Ok([list_ranges(0), list_ranges(MAX_GAP_BYTES)])
}
