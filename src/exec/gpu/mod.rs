//! Runs a launch on WebGPU through wgpu: natively for the command, and in the browser for the page.
//!
//! A [`Gpu`] is a device, and compiles programs. A [`GpuSession`] holds one launch's buffers and textures on it, and
//! runs and times any number of programs on them.

mod compile;
mod session;
mod storage;
mod support;

use std::sync::{Arc, OnceLock};

use futures_channel::oneshot;
use web_time::Instant;
use wgpu::{ErrorFilter, Features};

pub use self::compile::Pipeline;
pub use self::session::GpuSession;
use super::device::{RAISE_TIME_LIMIT, create_device_error};
use super::{Adapter, Backend, On, Program};
use crate::ir::Module;
use crate::launch::{Contents, Launch};
use crate::{Error, Result};

/// The features that a kernel or the timing may need, of which a device gets those that it can.
const FEATURES: Features = Features::SHADER_F16
    .union(Features::SUBGROUP)
    .union(Features::TIMESTAMP_QUERY)
    .union(Features::FLOAT32_FILTERABLE)
    .union(Features::BGRA8UNORM_STORAGE)
    .union(Features::TEXTURE_FORMAT_16BIT_NORM)
    .union(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
    .union(Features::EXTERNAL_TEXTURE);

/// Clones share the device.
#[derive(Clone)]
pub struct Gpu {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    opened_at: Instant,
    /// Why the device is of no more use.
    lost: Arc<OnceLock<String>>,
}

impl Gpu {
    /// Opens the fastest adapter, with all its limits.
    pub async fn open() -> Result<Gpu> {
        let usual = wgpu::InstanceDescriptor::new_without_display_handle();
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..usual }.with_env());
        let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
        let adapter = instance.request_adapter(&wgpu::RequestAdapterOptions { power_preference, ..Default::default() });
        let adapter = adapter.await.map_err(|_| create_device_error("there is no WebGPU adapter"))?;
        let wanted = wgpu::DeviceDescriptor {
            required_features: adapter.features() & FEATURES,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let refused = |error| create_device_error(format!("the WebGPU adapter gave no device: {error}"));
        let (device, queue) = adapter.request_device(&wanted).await.map_err(refused)?;
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |_, why| _ = on_loss.set(format!("the GPU device was lost: {why}")));
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(format!("the GPU device failed: {error}"))));
        let info = adapter.get_info();
        let name = browser_name(&device).filter(|_| info.name.is_empty()).unwrap_or(info.name);
        let software = info.device_type == wgpu::DeviceType::Cpu || name.to_lowercase().contains("swiftshader");
        Ok(Gpu { adapter: Adapter { on: On::Gpu, name, software }, device, queue, opened_at: Instant::now(), lost })
    }

    fn alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |why| Err(create_device_error(why)))
    }

    /// Does `work`, and turns what the device has to say about it into an error. What it refuses
    /// as invalid is the input's fault.
    pub async fn guarded<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let [internal, invalid, memory] = filters.map(|filter| self.device.push_error_scope(filter));
        let done = work();
        let (memory, invalid, internal) = (memory.pop(), invalid.pop(), internal.pop());
        let error = memory.await.or(invalid.await).or(internal.await);
        self.alive()?;
        match error {
            None => Ok(done),
            Some(wgpu::Error::OutOfMemory { .. }) => Err(create_device_error("the GPU device is out of memory")),
            Some(wgpu::Error::Internal { description, .. }) => {
                Err(create_device_error(format!("the GPU device failed: {description}")))
            }
            Some(wgpu::Error::Validation { description, .. }) => {
                let lines = description
                    .lines()
                    .map(str::trim)
                    .filter(|line| !["", "Validation Error", "Caused by:"].contains(line));
                Err(Error::input(format!(
                    "the GPU device refuses this launch: {}",
                    lines.collect::<Vec<_>>().join("\n  ")
                )))
            }
        }
    }

    /// Like [`guarded`](Self::guarded), or `None` after `max_seconds`. A driver cannot be interrupted, so it
    /// works on a thread that can be left behind.
    #[cfg(not(target_arch = "wasm32"))]
    async fn guarded_within<T: Send + 'static>(
        &self,
        max_seconds: f64,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Option<T>> {
        let Ok(timeout) = std::time::Duration::try_from_secs_f64(max_seconds) else {
            return self.guarded(work).await.map(Some);
        };
        let (gpu, (sender, outcome), start) = (self.clone(), std::sync::mpsc::channel(), std::time::Instant::now());
        let thread = std::thread::Builder::new().stack_size(crate::limits::STACK_BYTES);
        let started = thread.spawn(move || _ = sender.send(pollster::block_on(gpu.guarded(work))));
        started.map_err(|error| create_device_error(format!("cannot start a thread: {error}")))?;
        outcome.recv_timeout(timeout).ok().filter(|_| start.elapsed() < timeout).transpose()
    }

    #[cfg(target_arch = "wasm32")]
    async fn guarded_within<T>(&self, _: f64, work: impl FnOnce() -> T) -> Result<Option<T>> {
        self.guarded(work).await.map(Some)
    }

    /// In a browser there is no limit on the wait but its own watchdog.
    async fn submit_and_wait(&self, commands: wgpu::CommandBuffer, max_seconds: f64) -> Result<()> {
        self.queue.submit([commands]);
        let (sender, done) = oneshot::channel();
        self.queue.on_submitted_work_done(move || _ = sender.send(()));
        self.poll(max_seconds)?;
        _ = done.await;
        self.alive()
    }

    fn poll(&self, max_seconds: f64) -> Result<()> {
        self.alive()?;
        let timeout = std::time::Duration::try_from_secs_f64(max_seconds).ok();
        // A browser cannot wait, and polls the device itself.
        if let Ok(_) | Err(wgpu::PollError::CantWait) =
            self.device.poll(wgpu::PollType::Wait { submission_index: None, timeout })
        {
            return self.alive();
        }
        // Dropping the queue would wait for the work to end.
        std::mem::forget(self.clone());
        let why = self.lost.get_or_init(|| format!("the GPU did not finish within the limit of {max_seconds} s"));
        Err(create_device_error(why).note(RAISE_TIME_LIMIT))
    }

    /// The bytes of a buffer that can be mapped, once the submitted work is done.
    pub async fn download(&self, buffer: &wgpu::Buffer, max_seconds: f64) -> Result<Vec<u8>> {
        let (sender, mapped) = oneshot::channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |outcome| _ = sender.send(outcome));
        self.poll(max_seconds)?;
        let view = mapped.await.ok().and_then(|outcome| outcome.ok()).and_then(|()| buffer.get_mapped_range(..).ok());
        self.alive()?;
        let bytes =
            view.ok_or_else(|| create_device_error("the GPU device was lost while giving back its results"))?.to_vec();
        buffer.unmap();
        Ok(bytes)
    }

    fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    /// A buffer to copy into and [`download`](Self::download).
    pub fn staging(&self, size: u64) -> wgpu::Buffer {
        self.buffer(size, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST)
    }
}

impl Backend for Gpu {
    type Pipelines = Vec<Pipeline>;
    type Session = GpuSession;

    fn get_adapter(&self) -> &Adapter {
        &self.adapter
    }

    fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    fn read_clock_ms(&self) -> f64 {
        self.opened_at.elapsed().as_secs_f64() * 1e3
    }

    fn check_support(&self, module: &Module, launch: &Launch) -> Result<()> {
        support::check_features(self, module, launch).and_then(|()| support::check_kernel_size(self, module, launch))
    }

    fn get_loop_iteration_limit(&self) -> Option<u64> {
        support::is_llvmpipe(self).then_some(support::LLVMPIPE_LOOP_ITERATIONS)
    }

    async fn create_pipelines(
        &self,
        program: &Program<'_>,
        launch: &Launch,
        max_seconds: f64,
    ) -> Result<Option<(Vec<Pipeline>, Option<String>)>> {
        self.compile_program(program, launch, max_seconds).await
    }

    async fn open_session(&self, launch: &Launch, initial: &Contents, max_seconds: f64) -> Result<GpuSession> {
        GpuSession::new(self, launch, initial, max_seconds).await
    }
}

/// Browsers leave an adapter's description empty, and wgpu passes on nothing else.
#[cfg(target_arch = "wasm32")]
fn browser_name(device: &wgpu::Device) -> Option<String> {
    use wgpu::web_sys::js_sys::Reflect;
    let info = Reflect::get(device.as_webgpu()?, &"adapterInfo".into()).ok()?;
    let parts = ["vendor", "architecture", "device"].map(|key| Reflect::get(&info, &key.into()).ok()?.as_string());
    let name = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    Some(if name.trim().is_empty() { "an unnamed WebGPU adapter" } else { name.trim() }.into())
}

#[cfg(not(target_arch = "wasm32"))]
fn browser_name(_: &wgpu::Device) -> Option<String> {
    None
}
