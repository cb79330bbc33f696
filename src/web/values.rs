//! Values on their way to and from JavaScript.

use kerf::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::problem::Problem;

pub fn plain(value: &(impl Serialize + ?Sized)) -> JsValue {
    let serializer = serde_wasm_bindgen::Serializer::new().serialize_maps_as_objects(true);
    value.serialize(&serializer).expect("every type here has a form in JavaScript")
}

pub fn typed<T: Tsify<JsType: Clone> + Serialize>(value: &T) -> Ts<T> {
    Ts::new_unchecked(plain(value))
}

pub fn read<T: Tsify<JsType: Clone> + DeserializeOwned>(value: &Ts<T>) -> Result<T, Problem> {
    serde_wasm_bindgen::from_value(value.js_value()).map_err(|error| {
        let cause = JsValue::from(error).unchecked_into::<js_sys::Error>().message();
        Error::usage(format!("bad options: {}", String::from(cause))).into()
    })
}

/// Like [`read`], but a key that `T` lacks is an error, so that a misspelt option is not ignored.
pub fn options<T>(value: &Ts<T>) -> Result<T, Problem>
where
    T: Tsify<JsType: Clone> + DeserializeOwned + Serialize,
{
    let options = read(value)?;
    let keys = |object: JsValue| -> Vec<String> {
        js_sys::Object::keys::<JsValue>(object.unchecked_ref()).iter().filter_map(|key| key.as_string()).collect()
    };
    let known = keys(plain(&options));
    match keys(value.js_value()).into_iter().find(|key| !known.contains(key)) {
        Some(key) => {
            let error = Error::usage(format!("there is no option `{key}`"));
            Err(error.suggest(&key, known.iter().map(String::as_str)).into())
        }
        None => Ok(options),
    }
}
