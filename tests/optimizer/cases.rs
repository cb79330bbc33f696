//! Runs the cases in `cases/`: one file for each pass, with what it must and must not do.

use std::collections::BTreeMap;

use kerf::ir::Module;
use kerf::pipeline::Settings;
use kerf::{Language, LineIndex, Options};
use serde::Deserialize;

/// A piece of a kernel whose 64 invocations each have an index `i`, and what passes make of it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    name: String,
    /// Declarations besides those of [`Case::source`], and the statements of `main`.
    helpers: String,
    body: String,
    /// Both are IR text.
    ir: bool,
    /// Look at the output as IR text.
    shows_ir: bool,
    /// Passes that set the scene, and those under test, which default to the file's name.
    first: String,
    pub passes: String,
    fast_math: bool,
    /// The original goes out of bounds, so the passes' results alone are checked against `out`.
    out_of_bounds: bool,
    /// The passes must change nothing.
    stays: bool,
    /// Parts of the output in order, what it must lack, and how often it has others.
    has: Vec<String>,
    lacks: Vec<String>,
    counts: BTreeMap<String, usize>,
    /// Parts of remarks, and what none may have.
    says: Vec<String>,
    never_says: Vec<String>,
    /// The first elements of `out` after a run.
    out: Vec<u32>,
}

pub fn read(text: &str, pass: &str) -> Vec<Case> {
    let mut file: BTreeMap<String, Vec<Case>> = toml::from_str(text).unwrap_or_else(|error| panic!("{pass}: {error}"));
    let mut cases = file.remove("case").unwrap();
    cases.iter_mut().filter(|case| case.passes.is_empty()).for_each(|case| case.passes = pass.into());
    cases
}

pub struct Run {
    pub before: Module,
    pub after: Module,
    remarks: String,
}

impl Case {
    fn language(&self) -> Language {
        if self.ir { Language::Ir } else { Language::Wgsl }
    }

    fn source(&self) -> String {
        let Case { helpers, body, out, .. } = self;
        let expect = if out.is_empty() { String::new() } else { format!(", expect = {out:?}") };
        let (end, index) = if self.ir { ("", "%i") } else { (";", "i") };
        format!(
            "//! workgroups = [1]
            //! bind.n = {{ value = 5 }}
            //! bind.input = {{ len = 1024, fill = 'iota' }}
            //! bind.real = {{ len = 1024 }}
            //! bind.out = {{ len = 1024{expect} }}
            //! bind.sums = {{ len = 1024 }}
            @group(0) @binding(0) var<uniform> n: u32{end}
            @group(0) @binding(1) var<storage, read> input: array<u32>{end}
            @group(0) @binding(2) var<storage, read> real: array<f32>{end}
            @group(0) @binding(3) var<storage, read_write> out: array<u32>{end}
            @group(0) @binding(4) var<storage, read_write> sums: array<f32>{end}
            var<workgroup> tile: array<u32, 64>{end}
            {helpers}
            @compute @workgroup_size(64)
            fn main(@builtin(local_invocation_index) {index}: u32) {{\n{body}\n}}"
        )
    }

    pub fn run(&self) -> Result<Run, String> {
        let source = self.source();
        let options = |passes: &str| Options {
            from: self.language(),
            settings: Settings { fast_math: self.fast_math, remarks: true, ..Settings::default() },
            ..Options::with_passes(passes)
        };
        let explain = |error: kerf::Error| error.render("case", &source);
        let before = kerf::optimize(&source, &options(&self.first)).map_err(explain)?.module;
        let optimized = kerf::optimize_module(before.clone(), &options(&self.passes)).map_err(explain)?;
        let (lines, remarks) = (LineIndex::new(&source), optimized.steps.iter().flat_map(|step| &step.remarks));
        let remarks = remarks.map(|remark| remark.text(&lines) + "\n").collect();
        Ok(Run { before, after: optimized.module, remarks })
    }

    /// The functions of a module, without what every case shares, and the language that they are in.
    pub fn excerpt(&self, module: &Module) -> (String, &'static str) {
        let is_ir = self.ir || self.shows_ir;
        let text = if is_ir { Language::Ir } else { Language::Wgsl }.write(module).text;
        let is_shared = |line: &&str| {
            ["//!", "@group(0)", "var<workgroup> tile:", "_ = &"]
                .iter()
                .any(|start| line.trim_start().starts_with(start))
        };
        let lines: Vec<&str> = text.lines().filter(|line| !is_shared(line)).collect();
        (lines.join("\n").trim().replace("\n\n\n", "\n\n"), if is_ir { "kir" } else { "wgsl" })
    }

    fn check(&self) -> Result<(), String> {
        let Run { before, after, remarks } = self.run()?;
        let text = self.excerpt(&after).0;
        let require =
            |holds: bool, what: String| if holds { Ok(()) } else { Err(format!("{what}\n{text}\n{remarks}")) };
        let has_claim = self.stays || !(self.has.is_empty() && self.lacks.is_empty() && self.counts.is_empty());
        require(has_claim, "the case claims nothing".into())?;
        require(!self.stays || before.fingerprint() == after.fingerprint(), "it changed".into())?;
        let mut rest = &text[..];
        for part in &self.has {
            require(rest.contains(part), format!("`{part}` is missing, or out of order"))?;
            rest = rest.split_once(part).unwrap().1;
        }
        for (part, &count) in self.counts.iter().chain(self.lacks.iter().map(|part| (part, &0))) {
            require(text.matches(part).count() == count, format!("`{part}` should appear {count} times"))?;
        }
        self.says.iter().try_for_each(|part| require(remarks.contains(part), format!("no remark says `{part}`")))?;
        for part in &self.never_says {
            require(!remarks.contains(part), format!("a remark says `{part}`"))?;
        }
        let (source, language) =
            if self.out_of_bounds { (after.to_string(), Language::Ir) } else { (self.source(), self.language()) };
        crate::same_results(&source, language, &after, self.fast_math).or_else(|why| require(false, why))?;

        // A pass keeps nothing from one run to the next.
        let again = self.run()?.after;
        require(again.to_string() == after.to_string(), "a second run gave other output".into())
    }
}

#[test]
fn every_case_holds() {
    let mut failures = Vec::new();
    for (path, text) in crate::files("tests/optimizer/cases") {
        let pass = path.file_stem().unwrap().to_str().unwrap();
        for case in read(&text, pass) {
            failures.extend(case.check().err().map(|why| format!("{pass}: {}: {why}", case.name)));
        }
    }
    assert!(failures.is_empty(), "{} failed\n\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn every_pass_has_a_case_where_it_fires_and_one_where_it_must_not() {
    for pass in kerf::passes::registry().passes.iter().take(21) {
        let text =
            std::fs::read_to_string(crate::project(&format!("tests/optimizer/cases/{}.toml", pass.name))).unwrap();
        let cases = read(&text, pass.name);
        assert!(cases.iter().any(|case| case.stays) && cases.iter().any(|case| !case.stays), "{}", pass.name);
    }
}

#[test]
fn the_examples_of_the_five_systems_change_and_keep_their_results() {
    for (path, source) in crate::files("examples/systems") {
        let passes = source.lines().find_map(|line| line.strip_prefix("// passes: ")).unwrap();
        let optimized =
            kerf::optimize(&source, &Options { from: Language::Ir, ..Options::with_passes(passes) }).unwrap();
        assert_ne!(optimized.original.fingerprint(), optimized.module.fingerprint(), "{path:?}");
        crate::same_results(&source, Language::Ir, &optimized.module, false)
            .unwrap_or_else(|why| panic!("{path:?}: {why}"));
    }
}
