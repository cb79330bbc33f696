//! Launch headers: reading, printing, contents and files.

use kerf::exec::{Experiment, Setup};
use kerf::launch::{DataFile, Header, Image, Launch};
use kerf::{Language, LineIndex, Options};

use crate::{check_on_cpu, experiment, try_experiment};

const SHADER: &str = "struct Body { position: vec3f, mass: u32 }
struct World { count: u32, bodies: array<Body> }
@id(3) override gain: u32 = 1;
@group(0) @binding(0) var<uniform> turn: mat2x2f;
@group(0) @binding(1) var<storage> input: array<f32>;
@group(0) @binding(2) var<storage, read_write> world: World;
@group(0) @binding(3) var image: texture_2d<f32>;
@compute @workgroup_size(4) fn main() { world.count = gain + u32(input[0] + turn[0].x) + textureDimensions(image).x; }
";

fn with_header(lines: &str) -> String {
    format!("//! workgroups = [1]\n{}{SHADER}", lines.lines().map(|line| format!("//! {line}\n")).collect::<String>())
}

fn contents(experiment: &Experiment, name: &str) -> String {
    let at = experiment.launch.position(name).unwrap();
    experiment.launch.resources[at].text(&experiment.initial[at], 100)
}

#[test]
fn contents_follow_the_type_and_the_keys() {
    let experiment = experiment(&with_header(
        "bind.turn.value = [[1, 2], [3]]\nbind.input = { len = 3, fill = \"iota\", value = [0.5] }\n\
         bind.world = { fill = 7, value = { bodies = [{ mass = 0x10 }, { position = [1, 2, 3] }] } }\n\
         bind.image = { size = [2, 1], format = \"rg8unorm\", value = [[[1, 0.2]]] }",
    ));
    assert_eq!(contents(&experiment, "turn"), "[[1.0, 2.0], [3.0, 0.0]]");
    assert_eq!(contents(&experiment, "input"), "[0.5, 1.0, 2.0]");
    assert_eq!(
        contents(&experiment, "world"),
        "{ count = 7, bodies = [{ position = [7.0, 7.0, 7.0], mass = 16 }, { position = [1.0, 2.0, 3.0], mass = 7 }] }"
    );
    assert_eq!(experiment.initial[2].len(), 48);
    assert_eq!(experiment.initial[3], [255, 51, 0, 0]);
    let turn = experiment.launch.resource("turn").unwrap();
    assert_eq!([[1, 0], [1, 1], [2, 0]].map(|path| turn.stated(&path)), [Some(3f32.to_bits()), Some(0), None]);
}

/// Stored experiments must give the same numbers in every release.
#[test]
fn random_contents_are_fixed_and_in_range() {
    let drawn = |keys| contents(&experiment(&with_header(&format!("bind.input = {{ {keys} }}"))), "input");
    assert_eq!(drawn("len = 3"), "[0.31407902, 0.06923197, -0.52072966]");
    let experiment = experiment(&with_header("bind.input = { len = 5000, range = [2, 3] }"));
    let numbers = experiment.launch.resources[1].rows().numbers(&experiment.initial[1]);
    assert!(numbers.iter().all(|number| (2.0..3.0).contains(number)));
    assert!((numbers.iter().sum::<f64>() / 5000.0 - 2.5).abs() < 0.02);
}

#[test]
fn mistakes_get_a_place_and_a_cause() {
    for (line, column, says) in [
        ("repaet = 2", 5, "did you mean `repeat`?"),
        ("bind.imput.len = 2", 10, "did you mean `input`?"),
        ("bind.input = { length = 2 }", 20, "did you mean `len`?"),
        ("bind.input.fill = \"randon\"", 23, "did you mean `random`?"),
        ("bind.input.len = -1", 22, "a whole number, 1 or more"),
        ("bind.input.range = [1, 1]", 24, "low below high"),
        ("bind.input = { len = 1, value = [1, 2] }", 37, "has 1 elements, but the list has 2"),
        ("bind.turn.len = 2", 21, "`len` is for a runtime-sized array"),
        ("bind.world.value.cuont = 1", 16, "did you mean `count`?"),
        ("bind.world.value = { count = -1 }", 24, "`world.count` has type u32, which cannot hold -1"),
        ("bind.world.value = [1]", 24, "takes a table"),
        ("bind.input.file = \"x.npy\"", 23, "needs the file `x.npy`"),
        ("bind.image.format = \"rgba8uint\"", 25, "cannot have the format"),
        ("bind.image.size = [2, 2, 2]", 23, "`[width, height]`"),
        ("override.gian = 2", 14, "did you mean `gain`?"),
        ("override.3 = 0.5", 14, "cannot hold 0.5"),
        ("kernel = \"mian\"", 14, "did you mean `main`?"),
        ("tolerance = \"1\"", 17, "must be a number"),
        ("workgroups = [2]", 5, "duplicate key"),
        ("bind.input.len: 4", 21, "not valid TOML"),
    ] {
        let source = with_header(line);
        let error = try_experiment(&source).err().unwrap_or_else(|| panic!("`{line}` was accepted"));
        let place = LineIndex::new(&source).position(error.span().unwrap().start);
        assert!(error.to_string().contains(says), "{line}: {error}");
        assert_eq!((place.line, place.column), (2, column), "{line}: {error}");
        assert!(kerf::optimize(&source, &Options::with_passes("O3")).is_ok(), "optimizing needs no header");
    }
}

#[test]
fn a_header_reads_the_same_however_it_was_saved() {
    let clean = with_header("bind.input = { value = [\n  1, # première\n  2,\n] }\noverride.gain = 2");
    let printed = |source: &str| experiment(source).launch.header.to_string();
    assert_eq!(printed(&clean), "//! workgroups = [1]\n//! override.gain = 2\n//! bind.input = { value = [1, 2] }\n");
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace("//! ", "\t//!\t"),
        format!("// © 2025 Zoë\n/* MIT */\n\n//! Adds things up, in a [simple] way.\n//!\n{clean}"),
    ] {
        assert_eq!(printed(&saved), printed(&clean));
    }
    assert!(experiment(&format!("//! Only prose, with no keys.\n{SHADER}")).is_proposed);
}

#[test]
fn rewriting_a_header_keeps_everything_else() {
    let source =
        format!("// Licence\n//! Prose.\n//! workgroups = [8] # wide\n//! bind.input.value = [1, 2, 3, 4]\n{SHADER}");
    let mut header = Header::parse(&source).unwrap().unwrap();
    header.steps[0].workgroups = [2, 1, 3];
    header.bind_mut("input").regroup(2);
    let expected = "// Licence\n//! Prose.\n//! workgroups = [2, 1, 3]\n//! bind.input = { value = [[1, 2], [3, 4]] }\n//! # wide\n";
    assert_eq!(header.write_into(&source), format!("{expected}{SHADER}"));
    assert!(Launch::of(&kerf::wgsl::read(SHADER).unwrap(), &Default::default()).unwrap().is_none());
}

fn load(name: &str, file: DataFile) -> kerf::Result<Experiment> {
    let setup = Setup { files: [(name.into(), file.into())].into(), ..Setup::default() };
    Experiment::new(&with_header(""), Language::Wgsl, &setup)
}

#[test]
fn files_give_contents_and_lengths() {
    let first = experiment(&with_header("bind.world = { len = 3, fill = \"iota\" }\nbind.image.size = [3, 2]"));
    for (index, resource) in first.launch.resources.iter().enumerate() {
        let npy = resource.encode_npy(&first.initial[index]).unwrap();
        let again = load(&resource.name, DataFile::decode("a.npy", npy, "", 1 << 20).unwrap()).unwrap();
        assert_eq!(again.initial[index], first.initial[index], "{}", resource.name);
    }
    assert_eq!(load("world", DataFile::Raw(first.initial[2].clone())).unwrap().launch.resources[2].len, Some(3));
    let picture = Image { width: 1, height: 2, rgba: vec![255, 255, 255, 255, 0, 0, 0, 255] };
    let file = DataFile::from_rgba(1, 2, &picture.rgba).unwrap();
    assert_eq!(contents(&load("input", file.clone()).unwrap(), "input"), "[1.0, 0.0]");
    let textured = load("image", file).unwrap();
    assert_eq!(textured.launch.resources[3].picture(&textured.initial[3]), picture);
    assert!(
        load("turn", DataFile::Raw(vec![0; 12]))
            .is_err_and(|error| error.message.contains("12 bytes, but the binding has 16"))
    );
    assert!(
        load("nothing", DataFile::Raw(vec![0; 4])).is_err_and(|error| error.message.contains("no binding `nothing`"))
    );
}

#[test]
fn the_manuals_examples_run() {
    let examples: Vec<_> = include_str!("../../docs/launch-header.md").split("```wgsl").skip(1).collect();
    assert_eq!(examples.len(), 3);
    for example in examples {
        assert_eq!(check_on_cpu(example.split_once("```").unwrap().0, "O2").verdict, "Same results");
    }
}
