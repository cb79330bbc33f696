//! A scheduled kernel must run wherever its input did.

use crate::{Case, declines, fires, product};

#[test]
fn a_workgroup_that_fits_compatibility_mode_stays_within_it() {
    fires(&product(), "reshape-workgroup(x=16,y=8)");
    declines(&product(), "reshape-workgroup(x=16,y=16)", "may allow only 128 invocations");
    let core_only = product().replace("workgroup_size(8, 4)", "workgroup_size(32, 6)");
    assert!(!Case::with(&core_only, "reshape-workgroup(x=32,y=8)", true).done.is_empty());
}

/// wgpu can give an indirect dispatch on Direct3D 12 a `num_workgroups` of 0.
#[test]
fn merged_workgroups_do_not_rely_on_the_workgroup_count() {
    for passes in [
        "coarsen(x=2,y=2,merge=true)",
        "coarsen(x=3,lanes=strided,merge=true)",
        "coarsen(x=16,jam=false)",
        "coarsen(x=2,spacing=5)",
        "reshape-workgroup(x=16,y=8),coarsen(x=2,y=2,merge=true),coarsen(x=2,spacing=8)",
        "specialize,O2,coarsen(x=4,y=4,merge=true)",
    ] {
        let mut case = fires(&product().replace("out[at] =", "out[at] +="), passes);
        let parameter = "@builtin(num_workgroups) groups: vec3u";
        case.has(parameter);
        let without_count =
            case.output.replace(parameter, "@builtin(num_workgroups) unused_groups: vec3u") + "const groups = vec3u();";
        case.scheduled = kerf::wgsl::read(&without_count).unwrap();
        case.counts();
    }
}
