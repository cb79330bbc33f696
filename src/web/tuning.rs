//! Searching for the fastest schedule.

use std::ops::ControlFlow;

use kerf::exec::Device;
use kerf::tune::{TuneOptions, TuneReport};
use kerf::{Error, ErrorKind};
use tsify::Ts;
use wasm_bindgen::prelude::*;
use web_sys::AbortSignal;

use crate::lab::{Lab, device, telling};
use crate::problem::Problem;
use crate::values::typed;

#[wasm_bindgen]
impl Lab {
    /// Once `signal` is aborted, the search ends with the best schedule so far.
    pub async fn tune(
        &self,
        budget: Option<f64>,
        specialize: Option<bool>,
        signal: Option<AbortSignal>,
        #[wasm_bindgen(unchecked_param_type = "(event: Event) => void")] listener: js_sys::Function,
    ) -> Result<Ts<TuneReport>, Problem> {
        let gpu = match device(None).await? {
            Device::Both(gpu) | Device::Gpu(gpu) => gpu,
            Device::Cpu { reason } => {
                let message = format!("tuning measures on a GPU, and {}", reason.unwrap_or_default());
                return Err(Error::new(ErrorKind::Device, message).into());
            }
        };
        let (usual, settings) = (TuneOptions::default(), &self.options.settings);
        let options = TuneOptions {
            budget: budget.unwrap_or(usual.budget),
            specialize: specialize.unwrap_or(usual.specialize),
            fixed_launch: settings.fixed_launch,
            fast_math: settings.fast_math,
            checked: self.options.checked,
            kernel: settings.kernel.clone(),
        };
        let mut tell = telling(&listener);
        let mut observe = |event| {
            tell(event);
            if signal.as_ref().is_some_and(AbortSignal::aborted) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let report = kerf::tune::tune(&self.experiment, &gpu, &options, &mut observe).await;
        Ok(typed(&report.map_err(|error| self.explain(error))?))
    }
}
