//! The hook through which the site's first module asks for the rest of the engine. See `xtask/src/split`.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Instantiates the rest, with these exports as its imports, before it returns.
    #[wasm_bindgen(js_name = linkKerf)]
    fn link(exports: JsValue);
}

#[wasm_bindgen]
pub fn link_rest() {
    link(wasm_bindgen::exports());
}
