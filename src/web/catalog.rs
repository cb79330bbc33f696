//! The passes there are, and the structure of a pass list.

use kerf::pipeline::{Item, PassInfo, parse_list};
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::problem::Problem;
use crate::values::typed;

#[derive(Serialize, Tsify)]
pub struct Level {
    name: &'static str,
    passes: &'static str,
}

#[derive(Serialize, Tsify)]
pub struct Catalog {
    passes: Vec<PassInfo>,
    levels: Vec<Level>,
}

#[wasm_bindgen]
pub fn catalog() -> Ts<Catalog> {
    let registry = kerf::passes::registry();
    let levels = registry.levels.iter().map(|&(name, passes)| Level { name, passes }).collect();
    typed(&Catalog { passes: registry.passes, levels })
}

/// A pass or a group in a pass list.
#[derive(Serialize, Tsify)]
pub struct ListItem {
    /// The name of the pass, or `fix` or `combine`.
    name: &'static str,
    /// The item as a list would spell it.
    text: String,
    members: Vec<ListItem>,
}

impl ListItem {
    fn new(item: &Item) -> ListItem {
        let (name, members) = match item {
            Item::Pass { info, .. } => (info.name, &[][..]),
            Item::Fix(members) => ("fix", &members[..]),
            Item::Combine(members) => ("combine", &members[..]),
        };
        ListItem { name, text: item.to_string(), members: members.iter().map(ListItem::new).collect() }
    }
}

/// The items of a pass list, with levels spelt out.
#[wasm_bindgen]
pub fn outline(passes: &str) -> Result<Vec<Ts<ListItem>>, Problem> {
    let items = parse_list(passes, &kerf::passes::registry()).map_err(|error| Problem::new(error, "", passes))?;
    Ok(items.iter().map(|item| typed(&ListItem::new(item))).collect())
}
