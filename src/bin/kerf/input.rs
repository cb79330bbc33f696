//! Reading a source and the data files that go with it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kerf::launch::{DataFile, Files, Header, formats};
use kerf::{Error, ErrorKind, Language, limits};

use crate::output::is_standard_stream;
use crate::{BUG_REPORT, Failure};

pub struct Input {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// For messages.
    pub name: String,
    pub text: String,
    pub language: Language,
    /// Each binding with its data file: those that the header names, and then those that replace or add to them.
    pub data_paths: Vec<(String, PathBuf)>,
}

pub fn parse_binding_and_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, path)| (name.into(), path.into())).ok_or("write it as NAME=FILE")
}

/// Reads one byte more than `max_bytes` at most, which shows that the source is too long.
fn read_bounded(source: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// `max_launch_bytes` is the limit for all of a launch's buffers and textures.
fn load_data_file(binding: &str, path: &Path, max_launch_bytes: u64) -> Result<Arc<DataFile>, Failure> {
    let bytes = File::open(path).and_then(|file| read_bounded(file, formats::get_max_file_bytes(max_launch_bytes)));
    let file = bytes
        .map_err(|error| Error::input(error.to_string()))
        .and_then(|bytes| DataFile::decode(&path.to_string_lossy(), bytes, binding, max_launch_bytes));
    file.map(Arc::new).map_err(|error| Failure::new(format!("cannot read {} for `{binding}`: {error}", path.display())))
}

impl Input {
    /// Reads a file, or standard input if there is none or it is `-`. `loads` are further data files.
    pub fn read(path: Option<&Path>, from: Option<Language>, loads: &[(String, PathBuf)]) -> Result<Input, Failure> {
        let path = path.filter(|path| !is_standard_stream(path));
        let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
        let create_error = |cause: &dyn std::fmt::Display| Failure::new(format!("cannot read {name}: {cause}"));
        let bytes = match path {
            Some(path) => File::open(path).and_then(|file| read_bounded(file, limits::SOURCE_BYTES as u64)),
            None => read_bounded(io::stdin(), limits::SOURCE_BYTES as u64),
        };
        let bytes = bytes.map_err(|error| create_error(&error))?;
        if bytes.len() > limits::SOURCE_BYTES {
            return Err(create_error(&format!("the source is longer than {} MiB", limits::SOURCE_BYTES >> 20)));
        }
        let text = String::from_utf8(bytes).map_err(|_| create_error(&"it is not UTF-8 text: save it as UTF-8"))?;
        // A header's paths start from the directory of the file that holds it.
        let directory = path.and_then(Path::parent).unwrap_or(Path::new(""));
        let binds = Header::parse(&text).ok().flatten().map_or_default(|header| header.bindings);
        let stated = binds.into_iter().filter_map(|bind| Some((bind.name, directory.join(bind.file?))));
        let data_paths = stated.chain(loads.iter().cloned()).collect();
        Ok(Input {
            path: path.map(Into::into),
            language: from.unwrap_or(Language::of_path(&name)),
            name,
            text,
            data_paths,
        })
    }

    /// Each binding's data file, or why it cannot be read. Nothing is read until its item is taken.
    pub fn iter_data_files(
        &self,
        max_launch_bytes: u64,
    ) -> impl Iterator<Item = (&str, Result<Arc<DataFile>, Failure>)> {
        let paths: BTreeMap<_, _> = self.data_paths.iter().map(|(binding, path)| (&binding[..], path)).collect();
        paths.into_iter().map(move |(binding, path)| (binding, load_data_file(binding, path, max_launch_bytes)))
    }

    pub fn load_data_files(&self, max_launch_bytes: u64) -> Result<Files, Failure> {
        self.iter_data_files(max_launch_bytes).map(|(binding, file)| Ok((binding.into(), file?))).collect()
    }

    /// Shows an error with the text that it is about: this input, or the pass list `passes`.
    pub fn explain(&self, error: Error, passes: &str) -> Failure {
        match error.kind {
            ErrorKind::Usage => Failure { text: error.render("<passes>", passes), status: 2 },
            ErrorKind::Internal => Failure { text: error.note(BUG_REPORT).render(&self.name, &self.text), status: 1 },
            _ if error.span().is_none() => Failure::new(format!("{}: {error}", self.name)),
            _ => Failure { text: error.render(&self.name, &self.text), status: 1 },
        }
    }
}
