//! Builds the WebAssembly modules, the npm package around them, and the site on top of that.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use wasm_bindgen_cli_support::Bindgen;

use crate::setup::{self, WASM_TARGET};
use crate::shell::{Run, npx, root};
use crate::split;

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Dev,
    Release,
}

/// Builds `pkg`, and gives its engine with the names of its functions.
pub fn package(profile: Profile) -> Result<Vec<u8>> {
    setup::npm_packages()?;
    let name = if profile == Profile::Dev { "dev" } else { "wasm" };
    setup::wasm_cargo("build")?.args(["--profile", name]).run()?;
    bind("writers", profile)?;
    let engine = bind("engine", profile)?;
    for file in fs::read_dir(root())? {
        let name = file?.file_name();
        if name.to_string_lossy().starts_with("LICENSE") {
            fs::copy(root().join(&name), root().join("pkg").join(name))?;
        }
    }
    npx("tsc -p pkg").run()?;
    Ok(engine)
}

fn get_linked_path(module: &str, profile: Profile) -> PathBuf {
    let directory = if profile == Profile::Dev { "debug" } else { "wasm" };
    root().join(format!("target/wasm/{WASM_TARGET}/{directory}/{module}.wasm"))
}

/// Writes a module to `pkg/wasm` with its JavaScript glue and types, and gives it with its names still in.
fn bind(module: &str, profile: Profile) -> Result<Vec<u8>> {
    Bindgen::new()
        .input_path(get_linked_path(module, profile))
        .demangle(false)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .ts_typed_array_buffers(true)
        .reset_state_function(true)
        .generate(root().join("pkg/wasm"))?;
    let output = root().join(format!("pkg/wasm/{module}_bg.wasm"));
    let named = fs::read(&output)?;
    fs::write(output, split::without_names(&named)?)?;
    Ok(named)
}

/// Builds `pkg` and `www/dist`.
pub fn site(profile: Profile) -> Result<()> {
    let parts = split::split(&package(profile)?, &fs::read(get_linked_path("engine", profile))?)?;
    fs::create_dir_all(root().join("www/wasm"))?;
    for (name, wasm) in ["engine", "rest"].into_iter().zip(parts) {
        fs::write(root().join(format!("www/wasm/{name}.wasm")), wasm)?;
    }
    npx("vite build www --logLevel warn").run()
}

pub fn serve(profile: Profile, vite_args: &[&str]) -> Result<()> {
    site(profile)?;
    npx("vite preview www").args(vite_args).run()
}
