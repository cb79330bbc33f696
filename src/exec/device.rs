//! Where a launch runs: on a GPU, in the interpreter, or on both.

use serde::{Deserialize, Serialize};

use super::Adapter;
#[cfg(feature = "gpu")]
use super::gpu::Gpu;
use crate::{Error, ErrorKind, Result};

pub(super) const USE_CPU: &str = "`--on cpu` runs the kernel on Kerf's interpreter";
pub(super) const RAISE_TIME_LIMIT: &str = "raise the limit with `--max-seconds`";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum On {
    /// A WebGPU adapter
    Gpu,
    /// Kerf's interpreter
    Cpu,
}

#[derive(Clone)]
pub enum Device {
    /// The GPU gives results and times. The interpreter looks for faults, and replaces the GPU for a launch that it
    /// does not support.
    #[cfg(feature = "gpu")]
    Both(Gpu),
    #[cfg(feature = "gpu")]
    Gpu(Gpu),
    /// `reason` says why there is no GPU, if one would have been used.
    Cpu { reason: Option<String> },
}

impl Device {
    pub const CPU: Device = Device::Cpu { reason: None };

    /// The device that `on` selects. The default is both if there is a GPU, and otherwise the interpreter.
    pub async fn open(on: Option<On>) -> Result<Device> {
        if on == Some(On::Cpu) {
            return Ok(Device::CPU);
        }
        #[cfg(feature = "gpu")]
        let device = Gpu::open().await.map(|gpu| Device::from_gpu(gpu, on));
        #[cfg(not(feature = "gpu"))]
        let device = Err(create_device_error("this build of Kerf has no GPU runner"));
        device.or_else(|error| match on {
            None => Ok(Device::Cpu { reason: Some(error.message) }),
            Some(_) => Err(error.note(USE_CPU)),
        })
    }

    /// The device that `on` selects, given an open GPU.
    #[cfg(feature = "gpu")]
    pub fn from_gpu(gpu: Gpu, on: Option<On>) -> Device {
        match on {
            None => Device::Both(gpu),
            Some(On::Gpu) => Device::Gpu(gpu),
            Some(On::Cpu) => Device::CPU,
        }
    }
}

impl Adapter {
    pub fn describe_interpreter() -> Adapter {
        Adapter { on: On::Cpu, name: "Kerf's CPU interpreter".into(), software: true }
    }
}

pub(super) fn create_device_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Device, message)
}
