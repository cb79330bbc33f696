//! The parsers that Kerf wrote take any text without a panic, and what they accept is sound.

use kerf::exec::interpreter::{Config, interpret};
use kerf::launch::{Files, Header, Launch};
use kerf::pipeline::{PassManager, parse_list};
use kerf::{Error, Language, Options};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config as Cases, RngSeed, TestRunner};

use crate::plan::{pipelines, plans};
use crate::{program, setting};

const ODDITIES: [&str; 24] = [
    "",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    ",",
    "=",
    "%",
    "@",
    ":",
    "\"",
    "\r\n",
    "\u{feff}",
    "é",
    "/*",
    "-",
    "0",
    "4294967296",
    "99999999999999999999999",
    "1e999",
    "nan",
    "0x",
];

type Edits = Vec<(u8, Index, Index, &'static str)>;

fn edits() -> impl Strategy<Value = Edits> {
    vec((0..6u8, any::<Index>(), any::<Index>(), select(&ODDITIES[..])), 1..=3)
}

/// Damages `text` by whole words, so that much of it still parses and reaches the later checks.
fn damage(text: &str, edits: &Edits) -> String {
    let is_word = |c: char| c.is_alphanumeric() || "_%@".contains(c);
    let characters: Vec<char> = text.chars().collect();
    let mut words: Vec<String> =
        characters.chunk_by(|&a, &b| is_word(a) && is_word(b)).map(String::from_iter).collect();
    words.push(String::new());
    for &(how, at, from, oddity) in edits {
        let solid: Vec<usize> = (0..words.len()).filter(|&index| words[index] != " ").collect();
        let (at, from) = (*at.get(&solid), *from.get(&solid));
        let first = |word: &String| word.chars().next().map(|c| (c.is_numeric(), c.is_alphabetic(), c == '%'));
        match how {
            0 => words[at] = oddity.into(),
            1 => words[at] += oddity,
            2 => words.truncate(at + 1),
            3 => words.swap(at, from),
            // Another word of the same kind.
            _ => {
                words[at] =
                    words[from..].iter().find(|word| first(word) == first(&words[at])).cloned().unwrap_or_default()
            }
        }
    }
    words.concat()
}

fn fuzz<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let rng_seed = RngSeed::Fixed(setting("KERF_SEED", 0).into());
    let cases =
        Cases { cases: setting("KERF_PROGRAMS", cases), rng_seed, failure_persistence: None, ..Cases::default() };
    TestRunner::new(cases)
        .run(&strategy, |value| {
            test(value);
            Ok(())
        })
        .unwrap_or_else(|failure| panic!("{failure}"));
}

fn is_presentable(error: &Error, text: &str) {
    assert!(
        error.labels.iter().all(|(span, _)| span.start <= span.end && span.end as usize <= text.len()),
        "{error:?}"
    );
    assert!(error.render("text", text).starts_with("error"));
}

fn try_to_run(module: &kerf::ir::Module, launch: &Launch) {
    if let Ok(mut contents) = launch.contents(1 << 20) {
        let config = Config { check_races: true, max_loop_iterations: 1000, max_seconds: 0.2, ..Config::default() };
        _ = interpret(module, launch, &launch.dispatches, &mut contents, &config, &mut |_| {});
    }
}

#[test]
fn ir_text() {
    fuzz(150, (plans(), select(&["O0", "O2"][..]), vec(edits(), 20)), |(plan, level, damages)| {
        let optimized =
            kerf::optimize(&program::write(&plan, false, false).source, &Options::with_passes(level)).unwrap();
        let (whole, preamble) = (Language::Ir.write(&optimized.module).text, &optimized.module.preamble);
        for edits in &damages {
            let text = preamble.clone() + &damage(&whole[preamble.len()..], edits);
            let Ok(module) = Language::Ir.read(&text).inspect_err(|error| is_presentable(error, &text)) else {
                continue;
            };
            let printed = Language::Ir.write(&module).text;
            let again =
                Language::Ir.read(&printed).unwrap_or_else(|error| panic!("{}", error.render("printed", &printed)));
            assert_eq!(Language::Ir.write(&again).text, printed);
            Launch::of(&module, &Default::default())
                .into_iter()
                .flatten()
                .for_each(|launch| try_to_run(&module, &launch));
            kerf::optimize_module(module, &Options::with_passes("O3"))
                .unwrap_or_else(|error| panic!("{error}\n{text}"))
                .wgsl();
        }
    });
}

#[test]
fn pass_lists() {
    let registry = kerf::passes::registry();
    fuzz(5000, (pipelines(&registry), edits()), |(pipeline, edits)| {
        let text = damage(&pipeline.list(), &edits);
        PassManager::new(registry.clone()).add(&text).unwrap_or_else(|error| is_presentable(&error, &text));
        let spell = |text: &str| {
            Some(parse_list(text, &registry).ok()?.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
        };
        if let Some(spelt) = spell(&text) {
            assert_eq!(spell(&spelt).as_ref(), Some(&spelt));
        }
    });
}

#[test]
fn launch_headers() {
    const HEADER: &str = r#"//! override.7 = 2
//! tolerance = 0.5
//! bind.list = { len = 9, fill = "random", range = [0, 9], show = "plot", width = 3, value = { count = 2, items = [[1, 2]] } }
//! bind.picture = { size = [4, 3], format = "rg8unorm", fill = 1, expect = [[[1, 1]]] }
//! bind.edges = { filter = "nearest", address = "mirror" }
//! [[step]]
//! kernel = "main" # the only one
//! workgroups = [2, 1]
//! repeat = 2
"#;
    let module = kerf::wgsl::read(
        "struct List { count: u32, items: array<vec2i> }
         @id(7) override width: u32;
         @group(0) @binding(0) var<storage, read_write> list: List;
         @group(0) @binding(1) var picture: texture_2d<f32>;
         @group(0) @binding(2) var edges: sampler;
         @compute @workgroup_size(width) fn main() {
           list.items[list.count] = vec2i(textureSampleLevel(picture, edges, vec2f(0.5), 0.0).xy);
         }",
    )
    .unwrap();
    Launch::new(&module, Header::parse(HEADER).unwrap().unwrap(), &Files::new()).unwrap();
    fuzz(5000, edits(), |edits| {
        let text = damage(HEADER, &edits);
        let Ok(Some(header)) = Header::parse(&text).inspect_err(|error| is_presentable(error, &text)) else { return };
        let again = Header::parse(&header.write_into(&text)).unwrap().unwrap();
        assert_eq!(again.to_string(), header.to_string());
        Launch::new(&module, header, &Files::new())
            .map_or_else(|error| is_presentable(&error, &text), |launch| try_to_run(&module, &launch));
    });
}
