//! What the commands write, and what they must leave alone.

use std::fs;
use std::path::Path;

use crate::process::{command, feed};
use crate::{get_regression_path, kernel};

/// A directory with `kernel.wgsl`, whose header loads `n.bin`.
fn create_workspace() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::copy(get_regression_path("verdicts/uniform_from_file.wgsl"), directory.path().join("kernel.wgsl")).unwrap();
    fs::copy(get_regression_path("verdicts/n.bin"), directory.path().join("n.bin")).unwrap();
    directory
}

fn run_in(directory: &Path, args: &str) -> (i32, String, String) {
    feed(command().current_dir(directory).args(args.split(' ')), "")
}

fn list_files(directory: &Path) -> Vec<(std::ffi::OsString, Vec<u8>)> {
    let entries = fs::read_dir(directory).unwrap().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap_or_default())).collect();
    files.sort();
    files
}

#[test]
fn an_input_is_never_overwritten() {
    let workspace = create_workspace();
    let directory = workspace.path();
    fs::hard_link(directory.join("kernel.wgsl"), directory.join("alias.wgsl")).unwrap();
    fs::write(directory.join("y.bin"), [0; 16]).unwrap();
    let before = list_files(directory);
    for args in [
        "opt kernel.wgsl -o ./kernel.wgsl",
        "opt kernel.wgsl -o alias.wgsl",
        "opt kernel.wgsl -o n.bin",
        "opt kernel.wgsl -o .",
        "tune kernel.wgsl -o kernel.wgsl",
        "run kernel.wgsl --save y=kernel.wgsl",
        "run kernel.wgsl --save y=n.bin",
        "run kernel.wgsl --load y=y.bin --save y=y.bin",
    ] {
        let (status, _, stderr) = run_in(directory, args);
        assert!(status == 2 && stderr.contains("is an input"), "{args}: {stderr}");
    }
    let stdin = fs::File::open(directory.join("kernel.wgsl")).unwrap();
    let redirected = command().current_dir(directory).args(["opt", "-o", "kernel.wgsl"]).stdin(stdin).output().unwrap();
    assert_eq!((redirected.status.code(), list_files(directory)), (Some(2), before));
}

#[test]
fn a_bad_output_path_fails_before_the_search() {
    let workspace = create_workspace();
    for path in ["missing/fast.wgsl", "."] {
        let (status, _, stderr) = run_in(workspace.path(), &format!("tune kernel.wgsl --budget 1000 -o {path}"));
        assert!(status == 1 && stderr.starts_with("error: cannot write") && stderr.lines().count() == 1, "{stderr}");
    }
}

#[test]
fn file_paths_stay_valid_in_another_directory() {
    let workspace = create_workspace();
    let directory = workspace.path();
    fs::create_dir_all(directory.join("build/deep")).unwrap();
    for (args, output, expected_path) in [
        ("opt kernel.wgsl -o build/deep/a.wgsl", "build/deep/a.wgsl", "../../n.bin"),
        ("opt kernel.wgsl --emit ir -o new/", "new/kernel.kir", "../n.bin"),
        ("tune kernel.wgsl --budget 0.5 -o build/b.wgsl", "build/b.wgsl", "../n.bin"),
        ("opt kernel.wgsl -o c.wgsl", "c.wgsl", "n.bin"),
    ] {
        assert_eq!(run_in(directory, args).0, 0, "{args}");
        assert!(
            fs::read_to_string(directory.join(output)).unwrap().contains(&format!("file = \"{expected_path}\"")),
            "{args}"
        );
        assert_eq!(run_in(directory, &format!("run --on cpu {output}")).1, "y = [3, 3, 3, 3]\n", "{args}");
    }
}

#[test]
fn uniforms_from_a_file_are_specialized() {
    let workspace = create_workspace();
    fs::write(workspace.path().join("five.csv"), "5").unwrap();
    let specialize =
        |extra: &str| run_in(workspace.path(), &format!("opt --fixed-launch -p specialize,O2 kernel.wgsl{extra}")).1;
    assert!(specialize("").contains("i < 3u") && specialize(" --load n=five.csv").contains("i < 5u"));
    let (status, stdout, _) =
        run_in(workspace.path(), "check --fixed-launch -p specialize,O2 --on cpu kernel.wgsl --load n=five.csv");
    assert!(status == 0 && stdout.starts_with("Same results\n"), "{stdout}");
    fs::remove_file(workspace.path().join("n.bin")).unwrap();
    assert!(specialize("").contains("= n;"), "optimizing needs no data file");
}

#[test]
fn several_outputs_are_written_all_or_none() {
    let workspace = create_workspace();
    let directory = workspace.path();
    fs::copy(directory.join("kernel.wgsl"), directory.join("second.wgsl")).unwrap();
    fs::create_dir_all(directory.join("build/second.wgsl")).unwrap();
    fs::write(directory.join("build/kernel.wgsl"), "old").unwrap();
    let before = [directory.into(), directory.join("build")].map(|path: std::path::PathBuf| list_files(&path));
    for args in [
        "opt kernel.wgsl second.wgsl -o build",
        "run --on cpu kernel.wgsl --save y=y.npy --save n=missing/n.npy",
        "run --on cpu kernel.wgsl --save y=y.npy --save n=./y.npy",
        "run --on cpu kernel.wgsl --save y=y.npy --save n=n.jpg",
    ] {
        assert_ne!(run_in(directory, args).0, 0, "{args}");
        assert_eq!([list_files(directory), list_files(&directory.join("build"))], before, "{args}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_or_full_standard_error_loses_no_output() {
    let workspace = create_workspace();
    for args in ["opt --remarks --stats", "run", "check", "tune --budget 0.5"] {
        let (reader, closed_pipe) = std::io::pipe().unwrap();
        drop(reader);
        for stderr in [std::process::Stdio::from(closed_pipe), fs::File::create("/dev/full").unwrap().into()] {
            let output = command()
                .current_dir(workspace.path())
                .args(args.split(' '))
                .arg("kernel.wgsl")
                .stderr(stderr)
                .output()
                .unwrap();
            assert!(output.status.success() && output.stdout.len() > 12, "{args}: {:?}", output.status);
        }
    }
}

#[test]
fn a_source_that_is_not_utf8_gets_the_fix() {
    let (directory, source) = (tempfile::tempdir().unwrap(), kernel("[1]", "", 1, "out[0] = 1u;"));
    let utf16: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [[b"// \xe9\n", source.as_bytes()].concat(), [&[0xff, 0xfe], &utf16[..]].concat(), utf16] {
        fs::write(directory.path().join("kernel.wgsl"), bytes).unwrap();
        let (status, _, stderr) = run_in(directory.path(), "opt kernel.wgsl");
        assert!(status == 1 && stderr.contains("as UTF-8"), "{stderr}");
    }
}
