//! The file formats that a binding is loaded from and saved to. A file's extension selects its format.

mod csv;
mod numpy;
mod png;

use super::{DataFile, Resource};
use crate::{Error, Result};

/// Image formats that only a browser decodes. Reading one as raw bytes is never what a user intends.
const OTHER_IMAGE_EXTENSIONS: [&str; 10] = ["jpg", "jpeg", "gif", "webp", "bmp", "avif", "tif", "tiff", "exr", "heic"];

enum FileFormat {
    Npy,
    Npz,
    /// With the field delimiter to write.
    Csv(u8),
    Png,
    Raw,
}

impl FileFormat {
    fn from_file_name(file_name: &str) -> Result<FileFormat> {
        let extension = file_name.rsplit_once('.').map_or_default(|parts| parts.1.to_ascii_lowercase());
        Ok(match &extension[..] {
            "npy" => FileFormat::Npy,
            "npz" => FileFormat::Npz,
            "csv" => FileFormat::Csv(b','),
            "tsv" => FileFormat::Csv(b'\t'),
            "png" => FileFormat::Png,
            "xls" | "xlsx" | "ods" => return Err(Error::input("a spreadsheet must be a `.csv` file")),
            _ if OTHER_IMAGE_EXTENSIONS.contains(&&extension[..]) => {
                return Err(Error::input("an image must be a PNG file"));
            }
            _ => FileFormat::Raw,
        })
    }
}

/// The most bytes of a file, compressed or not, for a launch that may take `max_launch_bytes`. A file may hold each
/// `f32` as an `f64` or as text.
pub fn get_max_file_bytes(max_launch_bytes: u64) -> u64 {
    max_launch_bytes.saturating_mul(4).saturating_add(1 << 16)
}

pub fn create_too_large_error() -> Error {
    Error::input("the file holds more data than the launch may take").note("raise the limit with `--max-memory MIB`")
}

/// Fails if `file_name` has an extension whose format Kerf does not write.
pub fn check_file_name(file_name: &str) -> Result<()> {
    FileFormat::from_file_name(file_name).map(drop)
}

impl DataFile {
    /// Decodes a file for `binding`, whose name selects among the arrays of an `.npz` archive.
    pub fn decode(file_name: &str, bytes: Vec<u8>, binding: &str, max_launch_bytes: u64) -> Result<DataFile> {
        let max_bytes = get_max_file_bytes(max_launch_bytes);
        Ok(match FileFormat::from_file_name(file_name)? {
            _ if bytes.len() as u64 > max_bytes => return Err(create_too_large_error()),
            _ if bytes.is_empty() => return Err(Error::input("the file is empty")),
            FileFormat::Npy => DataFile::Array(numpy::decode_npy(&bytes, max_launch_bytes)?),
            FileFormat::Npz => DataFile::Array(numpy::decode_npz(&bytes, binding, max_launch_bytes)?),
            FileFormat::Csv(_) => DataFile::Array(csv::decode_csv(&bytes)?),
            FileFormat::Png => DataFile::Image(png::decode_png(&bytes, max_launch_bytes)?),
            FileFormat::Raw => DataFile::Raw(bytes),
        })
    }
}

impl Resource {
    /// `contents` as a file called `file_name`.
    pub fn encode_file(&self, file_name: &str, contents: &[u8]) -> Result<Vec<u8>> {
        match FileFormat::from_file_name(file_name)? {
            FileFormat::Npy => self.encode_npy(contents),
            FileFormat::Npz => numpy::encode_npz(&self.name, &self.encode_npy(contents)?),
            FileFormat::Csv(delimiter) => Ok(csv::encode_csv(self, contents, delimiter)),
            FileFormat::Png => png::encode_png(&self.picture(contents)),
            FileFormat::Raw => Ok(contents.into()),
        }
    }
}
