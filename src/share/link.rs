//! The link format: `#kerf1=` and the experiment as JSON, in zlib, in URL-safe base64.
//!
//! The data is in the fragment, so no server sees it. zlib's checksum tells a damaged link from a good one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};

use super::Experiment;
use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "kerf";
const FORMAT: u32 = 1;

/// The most that a link may hold once inflated.
pub const INFLATED_BYTES: usize = 2 << 20;

/// The longest link that every common chat service passes on whole.
pub const CHAT_LIMIT: usize = 2000;

/// The fragment, without its `#`, that holds `experiment`.
pub fn encode(experiment: &Experiment) -> Result<String> {
    let json = serde_json::to_vec(experiment).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
    if json.len() > INFLATED_BYTES {
        let message = format!("a link holds at most {} MiB, and this source is larger", INFLATED_BYTES >> 20);
        return Err(Error::input(message).note("put the file on the web, and link to it with `?src=URL`"));
    }
    Ok(format!("{PREFIX}{FORMAT}={}", URL_SAFE_NO_PAD.encode(compress_to_vec_zlib(&json, 10))))
}

/// A link to `experiment` in the playground at `base`.
pub fn link(base: &str, experiment: &Experiment) -> Result<String> {
    Ok(format!("{}#{}", base.split('#').next().unwrap_or_default(), encode(experiment)?))
}

/// What to tell the user about a link that may be cut short on its way.
pub fn length_warning(link: &str) -> Option<String> {
    (link.len() > CHAT_LIMIT).then(|| {
        format!(
            "This link has {} characters, and some chat services cut links after {CHAT_LIMIT}. For a short one, put \
             the file on the web and add `?src=URL` to the playground's address.",
            link.len()
        )
    })
}

/// The experiment in a link or its fragment.
pub fn decode(link: &str) -> Result<Experiment> {
    let damaged = || Error::input("this link is cut short or damaged").note("ask its sender for the whole link");
    let fragment = link.split_once('#').map_or(link, |(_, fragment)| fragment).trim();
    let (format, data) = fragment.strip_prefix(PREFIX).and_then(|rest| rest.split_once('=')).ok_or_else(damaged)?;
    match format.parse::<u32>() {
        Ok(FORMAT) => {}
        Ok(newer) if newer > FORMAT => {
            let message = format!("this link is in format {newer}, from a newer Kerf; this one reads up to {FORMAT}");
            return Err(Error::input(message).note("reload the page, or open the link where it was made"));
        }
        _ => return Err(damaged()),
    }
    let compressed = URL_SAFE_NO_PAD.decode(data).map_err(|_| damaged())?;
    let json = decompress_to_vec_zlib_with_limit(&compressed, INFLATED_BYTES).map_err(|error| match error.status {
        TINFLStatus::HasMoreOutput => {
            Error::input(format!("this link is too large: it inflates past the limit of {} MiB", INFLATED_BYTES >> 20))
        }
        _ => damaged(),
    })?;
    serde_json::from_slice(&json).map_err(|_| damaged())
}
