//! Fetches Vello's shaders, which are large and real, for the benchmarks and the checks. They stay under `target`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::shell::{Run, command, root};

const VERSION: &str = "0.12.1";

/// Writes each shader as plain WGSL, and gives their folder.
pub fn fetch() -> Result<PathBuf> {
    let (work, output) = (root().join("target/vello-source"), root().join("target/vello"));
    let shaders = work.join(format!("vendor/vello_shaders-{VERSION}/shader"));
    if !shaders.exists() {
        fs::create_dir_all(&work)?;
        let manifest = format!(
            "[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'unused.rs'\n[workspace]\n\
             [dependencies]\nvello_shaders = {{ version = '={VERSION}', default-features = false }}\n"
        );
        fs::write(work.join("Cargo.toml"), manifest)?;
        command("cargo", "vendor --quiet --versioned-dirs --respect-source-config").current_dir(&work).run()?;
    }
    fs::create_dir_all(&output)?;
    // A line names a shader, and each `+ variant: defines` after it one way to build that shader.
    let permutations = fs::read_to_string(shaders.join("permutations"))?;
    for file in fs::read_dir(&shaders)? {
        let path = file?.path();
        let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".wgsl")) else { continue };
        let listed = permutations.lines().skip_while(|line| *line != name).skip(1);
        let variants: Vec<&str> = listed.map_while(|line| line.strip_prefix('+')).collect();
        for variant in if variants.is_empty() { vec![name] } else { variants } {
            let (name, defines) = variant.split_once(':').unwrap_or((variant, ""));
            let text = expand(&path, &shaders, &defines.split_whitespace().collect::<Vec<_>>())?;
            fs::write(output.join(format!("{}.wgsl", name.trim())), text)?;
        }
    }
    Ok(output)
}

/// Carries out `#import`, `#ifdef` and their like.
fn expand(path: &Path, shaders: &Path, defines: &[&str]) -> Result<String> {
    let (mut text, mut conditions) = (String::new(), Vec::new());
    for line in fs::read_to_string(path)?.lines() {
        let (directive, name) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        match directive {
            "#ifdef" | "#ifndef" => conditions.push(defines.contains(&name) == (directive == "#ifdef")),
            "#else" => *conditions.last_mut().context("an `#else` has no `#ifdef`")? ^= true,
            "#endif" => drop(conditions.pop()),
            _ if conditions.contains(&false) => {}
            "#import" => text += &expand(&shaders.join(format!("shared/{name}.wgsl")), shaders, defines)?,
            _ => text.extend([line, "\n"]),
        }
    }
    Ok(text)
}
