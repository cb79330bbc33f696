//! Gives neighbouring lanes and unrolled iterations vector loads, stores and arithmetic.
//!
//! ```text
//! c[4i] = a[4i] * s;  …  c[4i + 3] = a[4i + 3] * s      =>      c[i] = a[i] * s, on array<vec4f>
//! ```
//!
//! Memory comes first (`memory.rs`), since its vectors are where the arithmetic (`arithmetic.rs`) starts and ends.

mod arithmetic;
mod memory;

use super::kernel::{Declined, Kernel, each_kernel};
use crate::pipeline::{OptionInfo, PassInfo};

const WIDTH: usize = 4;

pub const PASS: PassInfo =
    PassInfo::new("vectorize", "Uses vectors for the loads, stores and arithmetic of neighbouring lanes.", |options| {
        let arithmetic = options.flag("arithmetic");
        each_kernel("kernels vectorized", move |kernel| vectorize(kernel, arithmetic))
    })
    .options(&[OptionInfo::flag("arithmetic", true, "Also pack float arithmetic, and not only memory.")]);

fn vectorize(kernel: &mut Kernel, pack_arithmetic: bool) -> Result<String, Declined> {
    let retyped = memory::retype(kernel);
    kernel.tidy();
    let packed = if pack_arithmetic { arithmetic::pack(kernel) } else { 0 };
    match (retyped, packed) {
        (Err(why), 0) => Err(why),
        (Err(_), _) => Ok(format!("{packed} operations are on vectors")),
        (Ok(names), _) => Ok(format!("the elements of {names} are vectors, and so are {packed} operations")),
    }
}
