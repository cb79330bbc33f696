//! Data files that JavaScript hands over.

use std::sync::Arc;

use kerf::Error;
use kerf::launch::{DEFAULT_MAX_BYTES, DataFile, Files};
use wasm_bindgen::prelude::*;

use crate::problem::Problem;

/// The contents of some bindings, by name.
#[wasm_bindgen]
pub struct DataFiles {
    files: Files,
    max_launch_bytes: u64,
}

impl DataFiles {
    pub fn into_files(self) -> Files {
        self.files
    }

    fn insert_file(&mut self, binding: String, description: &str, file: kerf::Result<DataFile>) -> Result<(), Problem> {
        let add_context = |error: Error| Error {
            message: format!("cannot read {description} for `{binding}`: {}", error.message),
            ..error
        };
        let file = file.map_err(add_context)?;
        self.files.insert(binding, Arc::new(file));
        Ok(())
    }
}

#[wasm_bindgen]
impl DataFiles {
    #[wasm_bindgen(constructor)]
    pub fn new(max_launch_bytes: Option<f64>) -> DataFiles {
        DataFiles {
            files: Files::new(),
            max_launch_bytes: max_launch_bytes.map_or(DEFAULT_MAX_BYTES, |bytes| bytes as u64),
        }
    }

    /// The extension of `file_name` selects the format.
    #[wasm_bindgen(js_name = addFile)]
    pub fn add_file(&mut self, binding: String, file_name: &str, bytes: Vec<u8>) -> Result<(), Problem> {
        let file = DataFile::decode(file_name, bytes, &binding, self.max_launch_bytes);
        self.insert_file(binding, file_name, file)
    }

    #[wasm_bindgen(js_name = addImage)]
    pub fn add_image(&mut self, binding: String, width: u32, height: u32, rgba: &[u8]) -> Result<(), Problem> {
        self.insert_file(binding, "the image", DataFile::from_rgba(width, height, rgba))
    }
}
