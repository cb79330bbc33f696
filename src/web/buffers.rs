//! The contents of a launch's buffers and textures, in the forms that people look at and save.

use std::rc::Rc;

use kerf::Error;
use kerf::exec::Experiment;
use kerf::launch::{Contents, Kind, Resource, Show, Word};
use serde::Serialize;
use tsify::Tsify;
use wasm_bindgen::prelude::*;
use web_sys::ImageData;

use crate::problem::Problem;

/// A buffer or a texture, seen as equal rows of numbers.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    name: String,
    type_name: String,
    writable: bool,
    rows: u64,
    /// The path of each number in a row, such as `.position[0]`.
    columns: Vec<String>,
    /// How many rows make a line of a picture.
    width: u32,
    /// As the header asks.
    #[tsify(type = r#""table" | "plot" | "heatmap" | "image" | undefined"#)]
    show: Option<&'static str>,
}

impl Binding {
    pub fn new(resource: &Resource) -> Option<Binding> {
        let rows = resource.rows();
        let width = match &resource.kind {
            Kind::Sampler(_) => return None,
            Kind::Texture(texels) => texels.size[0],
            Kind::Uniform | Kind::Storage => resource.width.unwrap_or((rows.len as f64).sqrt().ceil() as u32),
        };
        Some(Binding {
            name: resource.name.clone(),
            type_name: resource.type_name.clone(),
            writable: resource.writable,
            rows: rows.len,
            columns: rows.columns().into_iter().map(|column| column.0).collect(),
            width: width.min(rows.len as u32),
            show: resource.show.map(Show::word),
        })
    }
}

#[wasm_bindgen]
pub struct Buffers {
    experiment: Rc<Experiment>,
    contents: Contents,
}

impl Buffers {
    pub fn new(experiment: &Rc<Experiment>, contents: Contents) -> Buffers {
        Buffers { experiment: experiment.clone(), contents }
    }

    fn find(&self, name: &str) -> Result<(&Resource, &[u8]), Problem> {
        let launch = &self.experiment.launch;
        let known = launch.resources.iter().map(|resource| resource.name.as_str());
        let unknown = || Error::usage(format!("there is no binding `{name}`")).suggest(name, known);
        let index = launch.position(name).ok_or_else(unknown)?;
        Ok((&launch.resources[index], &self.contents[index]))
    }
}

#[wasm_bindgen]
impl Buffers {
    /// As the device holds them, padding included.
    pub fn bytes(&self, name: &str) -> Result<Vec<u8>, Problem> {
        Ok(self.find(name)?.1.to_vec())
    }

    /// The contents of a `.npy` file.
    pub fn npy(&self, name: &str) -> Result<Vec<u8>, Problem> {
        let (resource, bytes) = self.find(name)?;
        Ok(resource.encode_npy(bytes)?)
    }

    /// Every number, row after row.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>, Problem> {
        self.find(name).map(|(resource, bytes)| resource.rows().numbers(bytes))
    }

    /// The numbers of up to `count` rows, each written as its type would have it.
    pub fn cells(&self, name: &str, first: usize, count: usize) -> Result<Vec<String>, Problem> {
        let (resource, bytes) = self.find(name)?;
        let (rows, mut cells) = (resource.rows(), Vec::new());
        for row in (first..rows.len as usize).take(count) {
            rows.element.each(rows.start(row), &mut |at, number| cells.push(number.text(number.read(&bytes[at..]))));
        }
        Ok(cells)
    }

    /// One pixel for each row. Needs a browser.
    pub fn picture(&self, name: &str) -> Result<ImageData, Problem> {
        let (resource, bytes) = self.find(name)?;
        let image = resource.picture(bytes);
        // The pixels must be JavaScript's own: a view of this module's memory would outlive them.
        let pixels = js_sys::Uint8ClampedArray::from(&image.rgba[..]);
        ImageData::new_with_js_u8_clamped_array(&pixels, image.width)
            .map_err(|_| Error::usage(format!("`{name}` cannot be shown as a picture here")).into())
    }
}
