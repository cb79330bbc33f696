//! A device with a virtual clock and configurable faults. It computes results with the interpreter.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kerf::exec::interpreter::{Config, RandomRounding, interpret};
use kerf::exec::{Adapter, Backend, Batch, Compiled, On, Program, Sample, Session};
use kerf::ir::Module;
use kerf::launch::{Contents, Launch};

#[derive(Clone, Copy)]
pub enum Timestamps {
    Absent,
    Zero,
    /// Rounded down to a multiple of this many nanoseconds.
    Step(u64),
    /// In ticks of this many nanoseconds, which are reported as nanoseconds.
    WrongUnit(u64),
    /// Every third batch gives zeros.
    Intermittent,
}

type Corruption = dyn Fn(&Module, &Contents, &mut Contents);

#[derive(Clone)]
pub struct DeviceModel {
    /// The time of one wave of workgroups.
    pub get_wave_ms: Rc<dyn Fn(&Module) -> f64>,
    pub parallel_workgroups: u64,
    pub restore_ms: f64,
    pub timestamps: Timestamps,
    pub latency_ms: f64,
    /// The host sees completion only at multiples of this interval.
    pub polling_ms: Option<f64>,
    /// The factor on all work, by the time in seconds.
    pub get_slowdown: fn(f64) -> f64,
    /// The relative amplitude of uniform noise.
    pub noise: f64,
    /// Which modules round floats in another legal way.
    pub rounds_differently: Rc<dyn Fn(&Module) -> bool>,
    /// Changes the results of a module, given the contents before the launch.
    pub corrupt: Rc<Corruption>,
    pub missing_extension: Option<&'static str>,
}

impl Default for DeviceModel {
    fn default() -> DeviceModel {
        DeviceModel {
            get_wave_ms: Rc::new(|_| 0.02),
            parallel_workgroups: 130,
            restore_ms: 0.05,
            timestamps: Timestamps::Step(1),
            latency_ms: 0.08,
            polling_ms: None,
            get_slowdown: |_| 1.0,
            noise: 0.005,
            rounds_differently: Rc::new(|_| false),
            corrupt: Rc::new(|_, _, _| {}),
            missing_extension: None,
        }
    }
}

pub struct DeviceState {
    model: DeviceModel,
    adapter: Adapter,
    pub now_ms: Cell<f64>,
    pub max_submission_ms: Cell<f64>,
    /// The launches that ran for their results.
    pub launch_count: Cell<usize>,
    batch_count: Cell<usize>,
    random: RefCell<fastrand::Rng>,
}

#[derive(Clone)]
pub struct SimulatedDevice(pub Rc<DeviceState>);

pub struct SimulatedSession {
    device: Rc<DeviceState>,
    launch: Launch,
    initial: Contents,
    contents: RefCell<Contents>,
}

type Pipelines = (Rc<Module>, f64);

impl SimulatedDevice {
    pub fn new(model: DeviceModel) -> SimulatedDevice {
        SimulatedDevice(Rc::new(DeviceState {
            model,
            adapter: Adapter { on: On::Gpu, name: "a simulated GPU".into(), software: false },
            now_ms: Cell::new(1000.0),
            max_submission_ms: Cell::new(0.0),
            launch_count: Cell::new(0),
            batch_count: Cell::new(0),
            random: RefCell::new(fastrand::Rng::with_seed(7)),
        }))
    }
}

impl DeviceState {
    fn submit_work(&self, nominal_ms: f64) -> Sample {
        let (model, start_ms) = (&self.model, self.now_ms.get());
        let jitter = || 1.0 + model.noise * (2.0 * self.random.borrow_mut().f64() - 1.0);
        let work_ms = nominal_ms * (model.get_slowdown)(start_ms / 1e3) * jitter();
        let done_ms = start_ms + work_ms + model.latency_ms * jitter();
        self.now_ms.set(model.polling_ms.map_or(done_ms, |interval| (done_ms / interval).ceil() * interval));
        self.max_submission_ms.update(|max| max.max(work_ms));
        self.batch_count.update(|count| count + 1);
        let exact = [start_ms + 0.02, start_ms + 0.02 + work_ms].map(|ms| (ms * 1e6) as u64);
        let timestamps = match model.timestamps {
            Timestamps::Absent => None,
            Timestamps::Zero => Some([0; 2]),
            Timestamps::Step(step) => Some(exact.map(|ns| ns / step * step)),
            Timestamps::WrongUnit(tick) => Some(exact.map(|ns| ns / tick)),
            Timestamps::Intermittent => Some(if self.batch_count.get().is_multiple_of(3) { [0; 2] } else { exact }),
        };
        Sample { wall_ms: self.now_ms.get() - start_ms, timestamps }
    }

    fn get_dispatch_ms(&self, wave_ms: f64, workgroups: [u32; 3]) -> f64 {
        let count: u64 = workgroups.iter().map(|&count| u64::from(count)).product();
        wave_ms * count.div_ceil(self.model.parallel_workgroups) as f64
    }

    fn get_launch_ms(&self, compiled: &Compiled<Pipelines>) -> f64 {
        let dispatches = compiled.dispatches.iter();
        dispatches
            .map(|dispatch| {
                f64::from(dispatch.repeat) * self.get_dispatch_ms(compiled.pipelines.1, dispatch.workgroups)
            })
            .sum()
    }
}

impl Backend for SimulatedDevice {
    type Pipelines = Pipelines;
    type Session = SimulatedSession;

    fn get_adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    fn is_lost(&self) -> bool {
        false
    }

    fn read_clock_ms(&self) -> f64 {
        self.0.now_ms.get()
    }

    fn check_support(&self, module: &Module, _: &Launch) -> kerf::Result<()> {
        match self.0.model.missing_extension.filter(|&name| module.enables.iter().any(|enabled| enabled == name)) {
            Some(name) => Err(kerf::Error::new(kerf::ErrorKind::Device, format!("the adapter lacks {name}"))),
            None => Ok(()),
        }
    }

    async fn create_pipelines(
        &self,
        program: &Program<'_>,
        _: &Launch,
        _: f64,
    ) -> kerf::Result<Option<(Pipelines, Option<String>)>> {
        kerf::ir::verify(program.module)?;
        // Reading the text back also checks the uniformity of barriers.
        kerf::Language::Wgsl.read(&kerf::wgsl::write(program.module).text)?;
        self.0.now_ms.update(|now| now + 50.0);
        Ok(Some(((Rc::new(program.module.clone()), (self.0.model.get_wave_ms)(program.module)), None)))
    }

    async fn open_session(&self, launch: &Launch, initial: &Contents, _: f64) -> kerf::Result<SimulatedSession> {
        let (device, launch) = (self.0.clone(), launch.clone());
        Ok(SimulatedSession { device, launch, initial: initial.clone(), contents: RefCell::new(initial.clone()) })
    }
}

impl Session for SimulatedSession {
    type Pipelines = Pipelines;

    async fn restore_contents(&self) -> kerf::Result<()> {
        self.contents.replace(self.initial.clone());
        self.device.submit_work(self.device.model.restore_ms);
        Ok(())
    }

    async fn run_without_restore(&self, compiled: &Compiled<Pipelines>) -> kerf::Result<Contents> {
        let (model, module, before) = (&self.device.model, &compiled.pipelines.0, self.contents.take());
        let random_rounding = (model.rounds_differently)(module).then_some(RandomRounding { ulps: 2, seed: 99 });
        let (config, mut contents) =
            (Config { random_rounding, max_seconds: 60.0, ..Config::default() }, before.clone());
        let trace = interpret(module, &self.launch, &compiled.dispatches, &mut contents, &config, &mut |_| {});
        let trace = trace.expect("an endless launch reached the device");
        (model.corrupt)(module, &before, &mut contents);
        // An invocation's iterations run one after another, however many workgroups run at once.
        let iteration_count: u64 = trace.dispatches.iter().map(|dispatch| dispatch.max_loop_iterations).sum();
        self.device.submit_work(self.device.get_launch_ms(compiled) + iteration_count as f64 * 1e-3);
        self.device.launch_count.update(|count| count + 1);
        self.contents.replace(contents.clone());
        Ok(contents)
    }

    async fn time_batch(&self, compiled: &Compiled<Pipelines>, batch: Batch) -> kerf::Result<Sample> {
        let device = &self.device;
        let get_restores_ms =
            |count: u32| if compiled.reads_results { f64::from(count - 1) * device.model.restore_ms } else { 0.0 };
        Ok(device.submit_work(match batch {
            Batch::Launches(count) => get_restores_ms(count) + f64::from(count) * device.get_launch_ms(compiled),
            Batch::Overhead(count) => get_restores_ms(count),
            Batch::Partial { workgroups, .. } => device.get_dispatch_ms(compiled.pipelines.1, workgroups),
        }))
    }
}
