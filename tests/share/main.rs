//! Links: the codec, the stored format, and `kerf share`.

use kerf::share::{self, Baseline, Experiment, Output, Recipe, View};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const STORED: &str = include_str!("../stored/link-1.txt");

#[test]
fn stored_links_of_format_1_open() {
    let experiment = share::decode(STORED).unwrap();
    assert!(experiment.source.contains("// A link from the first release, with <f32>, & and é.\n"));
    let expected = Experiment {
        name: "answer.wgsl".into(),
        source: experiment.source.clone(),
        recipe: Recipe {
            passes: "ssa,fold,gvn,dce".into(),
            off: vec!["gvn".into()],
            fast_math: true,
            fixed_launch: true,
            kernel: Some("main".into()),
            ..Recipe::default()
        },
        pinned: Some(Recipe { passes: "O1".into(), checked: true, ..Recipe::default() }),
        step: Some(2),
        view: View::Diff,
        output: Output::Ir,
        baseline: Baseline::Original,
    };
    assert_eq!(experiment, expected);
    assert_eq!(experiment.recipe.options().unwrap().passes, "ssa,fold,dce");

    let bare = share::decode(include_str!("../stored/link-1-bare.txt")).unwrap();
    assert_eq!((&bare.source[..], &bare.recipe.passes[..]), ("fn f() {}", "O2"));
    assert_eq!((bare.view, bare.output, bare.baseline), (View::Output, Output::Wgsl, Baseline::Previous));
}

#[test]
fn a_link_cut_anywhere_is_refused() {
    let link = STORED.trim();
    for end in link.find('#').unwrap() + 1..link.len() {
        assert!(share::decode(&link[..end]).unwrap_err().message.contains("cut short"), "cut at {end}");
    }
}

#[test]
fn no_link_is_made_that_could_not_be_opened() {
    let large = Experiment { source: " ".repeat(share::INFLATED_BYTES), ..Experiment::default() };
    assert!(share::encode(&large).unwrap_err().to_string().contains("?src=URL"));
}

#[cfg(feature = "cli")]
#[test]
fn the_command_prints_links_that_fit_a_chat() {
    for file in std::fs::read_dir("examples/kernels").unwrap() {
        let path = file.unwrap().path();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_kerf"));
        let output =
            command.args(["share", "-O3", "--base", "https://example.org/k/#old"]).arg(&path).output().unwrap();
        let link = String::from_utf8(output.stdout).unwrap();
        assert!(link.starts_with("https://example.org/k/#kerf1=") && link.len() <= share::CHAT_LIMIT, "{link}");
        let Experiment { name, source, recipe, .. } = share::decode(&link).unwrap();
        assert_eq!(name, path.file_name().unwrap().to_str().unwrap());
        assert_eq!((source, &recipe.passes[..]), (std::fs::read_to_string(path).unwrap(), "O3"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_survives_a_link(name: String, source: String, step: Option<u32>) {
        let experiment = Experiment { name, source, step, ..Experiment::default() };
        prop_assert_eq!(share::decode(&share::link("https://example.org/", &experiment).unwrap()).unwrap(), experiment);
    }
}
