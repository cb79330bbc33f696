//! Links to experiments.

use kerf::share::{self, Experiment};
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::problem::Problem;
use crate::values::{read, typed};

#[derive(Serialize, Tsify)]
pub struct Link {
    url: String,
    /// Set if the link is long enough to be cut short on its way.
    warning: Option<String>,
}

#[wasm_bindgen(js_name = makeLink)]
pub fn make_link(base: &str, experiment: Ts<Experiment>) -> Result<Ts<Link>, Problem> {
    let url = share::link(base, &read(&experiment)?)?;
    Ok(typed(&Link { warning: share::length_warning(&url), url }))
}

#[wasm_bindgen(js_name = openLink)]
pub fn open_link(link: &str) -> Result<Ts<Experiment>, Problem> {
    Ok(typed(&share::decode(link)?))
}
