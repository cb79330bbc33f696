//! Running, checking and playing a launch.

use std::cell::RefCell;
use std::rc::Rc;

use kerf::exec::gpu::Gpu;
use kerf::exec::{self, Backend, Device, Limits, On, Optimization, Report, Setup};
use kerf::share::Recipe;
use kerf::{Error, ErrorKind, Options};
use serde::Serialize;
use tsify::Ts;
use wasm_bindgen::prelude::*;

use crate::buffers::{Binding, Buffers};
use crate::files::DataFiles;
use crate::problem::Problem;
use crate::values::{self, plain, typed};

thread_local! {
    /// Browsers are slow to give a device, and keep each until it is collected.
    static GPU: RefCell<Option<Gpu>> = const { RefCell::new(None) };
}

pub async fn device(on: Option<Ts<On>>) -> Result<Device, Problem> {
    let on = on.as_ref().map(values::read).transpose()?;
    if let Some(gpu) = GPU.with_borrow(Clone::clone).filter(|gpu| !gpu.is_lost()) {
        return Ok(Device::from_gpu(gpu, on));
    }
    // wgpu panics anywhere but in a window or a dedicated worker, as in Node.
    let has = |name: &str| js_sys::Reflect::has(&js_sys::global(), &name.into()).unwrap_or(false);
    if on != Some(On::Cpu) && !has("Window") && !has("DedicatedWorkerGlobalScope") {
        let reason = "there is no WebGPU adapter outside a browser's window or worker";
        let refusal = || Error::new(ErrorKind::Device, reason).into();
        return on.is_none().then(|| Device::Cpu { reason: Some(reason.into()) }).ok_or_else(refusal);
    }
    let device = Device::open(on).await?;
    if let Device::Both(gpu) | Device::Gpu(gpu) = &device {
        GPU.set(Some(gpu.clone()));
    }
    Ok(device)
}

/// A closure that passes each event on to JavaScript.
pub fn telling<T: Serialize>(listener: &js_sys::Function) -> impl FnMut(T) {
    // A listener that throws must not tear through the work.
    move |event| _ = listener.call1(&JsValue::UNDEFINED, &plain(&event))
}

/// A source with its launch and its pipeline, ready to run.
#[wasm_bindgen]
pub struct Lab {
    pub(crate) experiment: Rc<exec::Experiment>,
    pub(crate) options: Options,
}

impl Lab {
    pub(crate) fn explain(&self, error: Error) -> Problem {
        Problem::new(error, &self.experiment.source, &self.options.passes)
    }

    /// What `optimize` makes of the source, which is what the user sees. So no pass is told of a proposed launch.
    fn optimized(&self) -> Result<kerf::Optimized, Problem> {
        let mut options = self.options.clone();
        (options.settings.trace, options.settings.files) = (true, self.experiment.files.clone());
        kerf::optimize_module(self.experiment.module.clone(), &options).map_err(|error| self.explain(error))
    }

    fn finish(&self, report: kerf::Result<Report>) -> Result<Finished, Problem> {
        Ok(Finished { experiment: self.experiment.clone(), report: report.map_err(|error| self.explain(error))? })
    }
}

#[wasm_bindgen]
impl Lab {
    #[wasm_bindgen(constructor)]
    pub fn new(source: &str, recipe: Ts<Recipe>, limits: Ts<Limits>, files: DataFiles) -> Result<Lab, Problem> {
        let recipe = values::options(&recipe)?;
        let explain = |error| Problem::new(error, source, &recipe.passes);
        let setup = Setup { files: files.into_files(), kernel: recipe.kernel.clone(), limits: values::read(&limits)? };
        let experiment = exec::Experiment::new(source, recipe.from, &setup).map_err(explain)?;
        Ok(Lab { experiment: Rc::new(experiment), options: recipe.options().map_err(explain)? })
    }

    /// The source, with the proposed header written into it if it has none.
    #[wasm_bindgen(js_name = sourceWithHeader)]
    pub fn source_with_header(&self) -> String {
        let exec::Experiment { source, launch, is_proposed, .. } = &*self.experiment;
        if *is_proposed { launch.header.write_into(source) } else { source.clone() }
    }

    pub fn bindings(&self) -> Vec<Ts<Binding>> {
        self.experiment.launch.resources.iter().filter_map(Binding::new).map(|binding| typed(&binding)).collect()
    }

    /// The contents before the launch.
    pub fn initial(&self) -> Buffers {
        Buffers::new(&self.experiment, self.experiment.initial.clone())
    }

    pub async fn run(
        &self,
        on: Option<Ts<On>>,
        #[wasm_bindgen(unchecked_param_type = "(progress: Progress) => void")] listener: js_sys::Function,
    ) -> Result<Finished, Problem> {
        self.finish(self.experiment.run(&device(on).await?, &mut telling(&listener)).await)
    }

    pub async fn check(
        &self,
        on: Option<Ts<On>>,
        #[wasm_bindgen(unchecked_param_type = "(progress: Progress) => void")] listener: js_sys::Function,
    ) -> Result<Finished, Problem> {
        let kerf::Optimized { module, steps, .. } = &self.optimized()?;
        let optimization = Optimization { module, steps, fast_math: self.options.settings.fast_math };
        self.finish(self.experiment.compare(optimization, &device(on).await?, &mut telling(&listener)).await)
    }

    /// Starts repeating the optimized version's launch.
    pub async fn play(&self, on: Option<Ts<On>>) -> Result<Player, Problem> {
        let (device, experiment) = (device(on).await?, &self.experiment);
        let optimized = self.optimized()?;
        let player = exec::Player::new(&device, experiment, &experiment.version(&optimized.module)).await;
        Ok(Player { experiment: experiment.clone(), player: player.map_err(|error| self.explain(error))? })
    }
}

/// A run or a check that has come to a verdict.
#[wasm_bindgen]
pub struct Finished {
    experiment: Rc<exec::Experiment>,
    report: Report,
}

#[wasm_bindgen]
impl Finished {
    pub fn report(&self) -> Ts<Report> {
        typed(&self.report)
    }

    /// The report's findings, with places that an editor can mark.
    pub fn problems(&self) -> Vec<Ts<Problem>> {
        let problem = |finding: &exec::Finding| {
            let error = Error::input(&finding.message);
            let error = finding.places.iter().fold(error, |error, (span, what)| error.label(*span, what));
            typed(&Problem::new(error, &self.experiment.source, ""))
        };
        self.report.findings.iter().map(problem).collect()
    }

    /// Hands over the contents after one version, if that ran.
    #[wasm_bindgen(js_name = takeBuffers)]
    pub fn take_buffers(&mut self, optimized: bool) -> Option<Buffers> {
        let contents = std::mem::take(if optimized { &mut self.report.optimized } else { &mut self.report.original });
        (!contents.is_empty()).then(|| Buffers::new(&self.experiment, contents))
    }
}

#[wasm_bindgen]
pub struct Player {
    experiment: Rc<exec::Experiment>,
    player: exec::Player,
}

#[wasm_bindgen]
impl Player {
    /// Runs the launch once more, on the buffers as the last one left them.
    pub async fn advance(&mut self) -> Result<Buffers, Problem> {
        let contents = self.player.advance().await.map_err(|error| Problem::new(error, &self.experiment.source, ""))?;
        Ok(Buffers::new(&self.experiment, contents))
    }
}
