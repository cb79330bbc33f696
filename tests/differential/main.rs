//! Differential testing: random kernels under random pass lists, against the interpreter and Chromium.
//!
//! `KERF_SEED` and `KERF_PROGRAMS` choose other and longer runs; see docs/checking.md.

mod expressions;
mod miscompiles;
mod oracle;
mod parsers;
mod plan;
mod program;
mod schedules;
mod statements;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use kerf::launch::{Data, Header};
use oracle::{Agreed, Search};
use proptest::prop_oneof;

/// How many kernels CI judges.
const PROGRAMS: u32 = 3000;

/// Fixed, so that a seed gives the same kernels on every machine.
const THREADS: u32 = 2;

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// An empty folder for what a run leaves.
fn folder(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// Judges so many kernels. It goes on past a failure, so that one long run can find several.
fn search(name: &str, programs: u32, portable: bool, passed: &(dyn Fn(Agreed) + Sync)) {
    let first = u64::from(setting("KERF_SEED", 0));
    let (folder, failures) = (folder(&format!("{name}-{first}")), Mutex::new(Vec::new()));
    let judge = |thread: u32| {
        let (registry, share, mut judged) = (kerf::passes::registry(), programs.div_ceil(THREADS), 0);
        for seed in ((first << 32) + u64::from(thread)..).step_by(THREADS as usize) {
            if judged >= share || failures.lock().unwrap().len() >= 10 {
                break;
            }
            let search =
                Search { registry: &registry, seed, cases: (share - judged).min(1000), portable, shrinking: 4000 };
            let pipelines =
                prop_oneof![4 => plan::pipelines(&registry), setting("KERF_SCHEDULES", 1) => schedules::pipelines()];
            judged += search.run(pipelines, passed).unwrap_or_else(|(judged, failure)| {
                let path = folder.join(format!("failure-{seed}.wgsl"));
                std::fs::write(&path, &failure.reproduction).unwrap();
                eprintln!("{}: {}", path.display(), failure.reason);
                failures.lock().unwrap().push(failure.reproduction);
                judged + 1
            });
        }
        judged
    };
    let judged: u32 = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || judge(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    let failures = failures.into_inner().unwrap();
    eprintln!("{judged} programs, {} failures", failures.len());
    assert!(failures.is_empty(), "the first failure, shrunk:\n{}", failures[0]);
}

#[test]
fn random_kernels_keep_their_results() {
    let done = Mutex::new(BTreeMap::<&str, u32>::new());
    search("kernels", setting("KERF_PROGRAMS", PROGRAMS), false, &|agreed| {
        let mut done = done.lock().unwrap();
        agreed.statistics.into_iter().for_each(|statistic| *done.entry(statistic).or_default() += 1);
    });
    eprintln!("how many runs of a pass did each thing: {:#?}", done.into_inner().unwrap());
}

/// Only Chromium can judge uniformity, and it shares no code with the interpreter, whose results
/// it is given as expectations.
#[test]
#[ignore = "needs KERF_REFEREE, a command that compares two kernels in Chromium"]
fn random_kernels_keep_their_results_in_chromium() {
    let referee = std::env::var("KERF_REFEREE").expect("KERF_REFEREE is not set");
    let (folder, files) = (folder(&format!("chromium-kernels-{}", setting("KERF_SEED", 0))), Mutex::new(Vec::new()));
    search("chromium", setting("KERF_PROGRAMS", 200), true, &|Agreed { source, output, launch, results, .. }| {
        let mut header: Header = launch.header.clone();
        for (resource, bytes) in launch.resources.iter().zip(&results).filter(|(r, _)| r.writable && r.name != "pairs")
        {
            let numbers = resource.rows().numbers(bytes).into_iter().map(Data::Number);
            header.bind_mut(&resource.name).expect = Some(Data::List(numbers.collect()));
        }
        // The referee draws other random numbers, so the input is spelt out.
        if let Some(at) = launch.position("inp") {
            let numbers = launch.resources[at].rows().numbers(&results[at]).into_iter().map(Data::Number);
            header.bind_mut("inp").value = Some(Data::List(numbers.collect()));
        }
        let mut files = files.lock().unwrap();
        let path = folder.join(format!("{}.wgsl", files.len()));
        std::fs::write(&path, header.write_into(&source)).unwrap();
        std::fs::write(path.with_extension("wgsl.out"), &output).unwrap();
        // A software device takes minutes to build a pipeline for a very long kernel, so those are only compiled.
        files.push((if output.len() < 40_000 { "check" } else { "accepts" }, path));
    });
    let files = files.into_inner().unwrap();
    let passed = ["check", "accepts"].map(|mode| {
        let paths: Vec<_> = files.iter().filter(|file| file.0 == mode).map(|file| file.1.clone()).collect();
        let arguments = [mode, "--fixed-launch", "--through", r#"cat "$FILE.out""#];
        paths.is_empty() || std::process::Command::new(&referee).args(arguments).args(paths).status().unwrap().success()
    });
    assert_eq!(passed, [true; 2], "Chromium disagrees; the kernels and their outputs are in {}", folder.display());
}
