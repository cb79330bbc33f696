//! Writing results and messages. No input is ever overwritten, and several files are written all or none.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kerf::launch::Header;
use same_file::Handle;
use tempfile::{NamedTempFile, TempPath};

use crate::Failure;
use crate::input::Input;

/// Writes lines to standard error. A message that cannot be written must not cost the results.
pub fn write_stderr(text: impl AsRef<str>) {
    let text = text.as_ref();
    if !text.is_empty() {
        _ = writeln!(io::stderr(), "{}", text.strip_suffix('\n').unwrap_or(text));
    }
}

pub fn write_stdout(bytes: &[u8]) -> Result<(), Failure> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    write_stdout((serde_json::to_string(value).map_err(Failure::new)? + "\n").as_bytes())
}

/// `-` stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

fn create_write_error(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot write {}: {cause}", path.display()))
}

/// Identifies a regular file under any of its names. Opening anything else could block.
fn identify_file(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Fails if any of `outputs` is a file that `inputs` were read from, or one of their data files.
pub fn protect_inputs(outputs: &[&Path], inputs: &[Input]) -> Result<(), Failure> {
    for &output in outputs.iter().filter(|path| !is_standard_stream(path)) {
        let Some(handle) = identify_file(output) else { continue };
        let is_overwritten = |input: &Input| {
            let source = input.path.as_deref().map_or_else(|| Handle::stdin().ok(), identify_file);
            source
                .into_iter()
                .chain(input.data_paths.iter().filter_map(|entry| identify_file(&entry.1)))
                .any(|other| other == handle)
        };
        if inputs.iter().any(is_overwritten) {
            return Err(Failure::usage(format!(
                "{} is an input, and would be overwritten: choose another path",
                output.display()
            )));
        }
    }
    Ok(())
}

/// Fails now, rather than after long work, if `outputs` cannot all be written.
pub fn check_outputs(outputs: &[&Path], input: &Input) -> Result<(), Failure> {
    protect_inputs(outputs, std::slice::from_ref(input))?;
    stage_files(&outputs.iter().map(|&path| (path, &[][..])).collect::<Vec<_>>()).map(drop)
}

/// A file's new contents, complete beside it.
struct StagedFile {
    temporary: NamedTempFile,
    target: PathBuf,
}

fn create_temporary<T>(target: &Path, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".kerf-").make_in(target.parent().unwrap_or(target), create)
}

/// `None` for a stream, device or pipe, which cannot be replaced and has nothing to lose.
fn stage_file(path: &Path, bytes: &[u8]) -> io::Result<Option<StagedFile>> {
    let existing = fs::metadata(path).ok();
    match &existing {
        _ if is_standard_stream(path) => return Ok(None),
        Some(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Some(metadata) if !metadata.is_file() => return Ok(None),
        Some(metadata) if metadata.permissions().readonly() => return Err(io::ErrorKind::PermissionDenied.into()),
        None if path.to_string_lossy().ends_with(std::path::is_separator) => {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        _ => {}
    }
    let target = match (existing.is_some(), path.file_name()) {
        (false, Some(name)) => resolve_directory(path)?.join(name),
        _ => path.canonicalize()?,
    };
    let mut temporary = create_temporary(&target, |path| File::create_new(path))?;
    temporary.write_all(bytes)?;
    existing.map(|metadata| temporary.as_file().set_permissions(metadata.permissions())).transpose()?;
    Ok(Some(StagedFile { temporary, target }))
}

/// One entry for each of `files`.
fn stage_files(files: &[(&Path, &[u8])]) -> Result<Vec<Option<(TempPath, PathBuf)>>, Failure> {
    let (mut staged, mut targets) = (Vec::new(), std::collections::HashSet::new());
    for &(path, bytes) in files {
        let file = stage_file(path, bytes).map_err(|error| create_write_error(path, error))?;
        if file.as_ref().is_some_and(|file| !targets.insert(file.target.clone())) {
            return Err(Failure::usage(format!("two outputs would both be written to {}", path.display())));
        }
        staged.push(file.map(|file| (file.temporary.into_temp_path(), file.target)));
    }
    Ok(staged)
}

/// Writes every file whole, or else leaves every file as it was.
pub fn write_files(files: &[(&Path, &[u8])]) -> Result<(), Failure> {
    let staged = stage_files(files)?;
    for (&(path, bytes), _) in files.iter().zip(&staged).filter(|(_, staged)| staged.is_none()) {
        match is_standard_stream(path) {
            true => write_stdout(bytes)?,
            false => fs::write(path, bytes).map_err(|error| create_write_error(path, error))?,
        }
    }
    // Each file that has been replaced, and a link to its old contents if it had any.
    let mut replaced: Vec<(PathBuf, Option<io::Result<TempPath>>)> = Vec::new();
    for (temporary, target) in staged.into_iter().flatten() {
        let create_backup =
            || create_temporary(&target, |link| fs::hard_link(&target, link)).map(NamedTempFile::into_temp_path);
        let backup = target.exists().then(create_backup);
        if let Err(failure) = temporary.persist(&target) {
            for (path, backup) in replaced {
                match backup {
                    Some(backup) => _ = backup.map(|backup| backup.persist(&path)),
                    None => _ = fs::remove_file(&path),
                }
            }
            return Err(create_write_error(&target, failure.error));
        }
        replaced.push((target, backup));
    }
    Ok(())
}

/// The canonical directory that holds `file`.
fn resolve_directory(file: &Path) -> io::Result<PathBuf> {
    Path::new(".").join(file.parent().unwrap_or(file)).canonicalize()
}

/// `text`, which came from `input`, with its header's `file` paths made relative to where it is written.
pub fn rebase_file_paths(text: &str, input: &Input, output: &Path) -> String {
    let is_file = !is_standard_stream(output) && (output.is_file() || !output.exists());
    let directories = [input.path.as_deref().unwrap_or(Path::new("")), output].map(resolve_directory);
    let ([Ok(from), Ok(to)], true) = (directories, is_file) else { return text.into() };
    Header::map_file_paths(text, |path| {
        let rebased =
            pathdiff::diff_paths(from.join(path), &to).filter(|_| from != to && Path::new(path).is_relative());
        rebased.map_or(path.into(), |path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
    })
}
