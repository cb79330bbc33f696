//! The example kernels and the traps, under forced schedules.

use std::path::Path;

use kerf::launch::Header;

use crate::Case;

fn sources(folder: &str) -> Vec<(String, String)> {
    let entries =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let shaders = entries.filter(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    let sources: Vec<_> =
        shaders.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap())).collect();
    assert!(sources.len() > 5);
    sources
}

#[test]
fn traps_keep_their_results() {
    let lists = [
        "coarsen(x=2)",
        "specialize,coarsen(x=4,lanes=strided,lockstep=2),vectorize",
        "coarsen(x=3,y=2,jam=false),privatize-atomics",
        "tile(size=2),reshape-workgroup(y=2)",
    ];
    for (name, source) in sources("tests/traps") {
        eprintln!("{name}");
        lists.iter().for_each(|passes| _ = Case::with(&source, passes, false).counts());
    }
}

/// The first few workgroups, so that the test is quick.
fn shorten(header: &mut Header) {
    header
        .steps
        .iter_mut()
        .for_each(|step| (step.workgroups, step.repeat) = (step.workgroups.map(|count| count.min(2)), 1));
}

#[test]
fn examples_are_drop_ins_for_other_sizes() {
    let lists = [
        "specialize,O2,unroll,coarsen(x=4,y=2),vectorize,simplify-indices(multiply=true),O2",
        "O2,coarsen(x=8,lanes=strided,lockstep=2),tile(size=8),privatize-atomics,O2",
    ];
    for (name, source) in [sources("examples/kernels"), sources("examples/more-kernels")].concat() {
        eprintln!("{name}");
        let mut header = Header::parse(&source).unwrap().unwrap();
        shorten(&mut header);
        for passes in lists {
            let case = Case::with(&header.write_into(&source), passes, false);
            case.counts();
            case.agrees_under(|header| {
                let values =
                    header.bindings.iter_mut().filter(|bind| bind.name != "info").flat_map(|bind| &mut bind.value);
                values
                    .for_each(|value| value.visit_numbers(&mut |size| *size = if *size > 40.0 { 13.0 } else { *size }));
            });
        }
    }
}
