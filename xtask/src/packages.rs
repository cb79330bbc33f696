//! Installs the npm package and the crate outside the checkout, as their users would, and uses them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::build::{self, Profile};
use crate::shell::{Run, command, root};

/// What the optimizer makes of `tests/packages/answer.wgsl`.
const FOLDED: &str = "out = 42u;";

pub fn check(profile: Profile) -> Result<()> {
    build::package(profile)?;
    let scratch = tempfile::tempdir()?;
    let project = scratch.path();
    for file in fs::read_dir(root().join("tests/packages"))? {
        let file = file?;
        // In the checkout the manifest has another name, so that cargo does not take it for a package.
        fs::copy(file.path(), project.join(file.file_name().to_string_lossy().trim_end_matches(".in")))?;
    }
    npm(project)?;
    cargo(project)?;
    eprintln!("Both packages work outside the checkout.");
    Ok(())
}

fn prints_folded(command: &mut std::process::Command, what: &str) -> Result<()> {
    let output = command.read().with_context(|| format!("{what} failed"))?;
    ensure!(output.contains(FOLDED), "{what} did not optimize the shader:\n{output}");
    Ok(())
}

fn npm(project: &Path) -> Result<()> {
    let tarball = command("npm", "pack ./pkg --silent --pack-destination").arg(project).read();
    let tarball = project.join(tarball.context("npm pack failed")?);
    command("npm", "install --no-audit --no-fund vite typescript").arg(tarball).current_dir(project).run()?;
    prints_folded(command("node", "node.js").current_dir(project), "Node")?;
    command("npm", "exec --no -- tsc").current_dir(project).run()?;
    command("npm", "exec --no -- vite build --logLevel warn").current_dir(project).run()?;
    prints_folded(command("node", "dist/bundled.js").current_dir(project), "the Vite build")
}

/// Installs what is committed, since `--git` clones it.
fn cargo(project: &Path) -> Result<()> {
    let path = root().to_string_lossy().replace('\\', "/");
    let url = format!("file:///{}", path.trim_start_matches('/'));
    let commit = command("git", "rev-parse HEAD").read().context("the checkout has no commit")?;
    let source = ["--git", &url, "--rev", &commit, "kerf-opt"];
    let cargo = |args| {
        let mut cargo = command("cargo", args);
        cargo.current_dir(project).env("CARGO_TARGET_DIR", root().join("target"));
        cargo
    };
    cargo("install --locked --root installed").args(source).run()?;
    prints_folded(command(project.join("installed/bin/kerf"), "opt answer.wgsl").current_dir(project), "the command")?;

    cargo("add --build --no-default-features").args(source).run()?;
    let tree = cargo("tree").read().context("cargo tree failed")?;
    ensure!(!tree.contains("wgpu v") && !tree.contains("clap v"), "the optimizer alone needs wgpu or clap:\n{tree}");
    cargo("build").run()?;
    prints_folded(&mut cargo("run"), "the build script")?;
    command("cargo", "package --locked --no-verify --allow-dirty --package kerf-opt").run()
}
