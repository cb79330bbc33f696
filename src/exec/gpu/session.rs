//! One launch's resources on a device, and running and timing programs on them.

use web_time::Instant;

use super::Gpu;
use super::compile::Pipeline;
use super::storage::{Stored, check_size};
use crate::exec::{Batch, Compiled, Sample, Session};
use crate::launch::{Contents, Launch};
use crate::{Error, Result};

/// The most dispatches in one launch. Each takes memory until the whole launch is done.
const MAX_DISPATCHES: u64 = 1 << 20;

pub struct GpuSession {
    gpu: Gpu,
    launch: Launch,
    resources: Vec<Stored>,
    /// The contents of the resources that cannot change.
    constant_contents: Contents,
    max_seconds: f64,
}

/// One dispatch of a program, bound to a session's resources.
struct BoundDispatch<'a> {
    pipeline: &'a wgpu::ComputePipeline,
    bind_groups: Vec<wgpu::BindGroup>,
    workgroups: [u32; 3],
    repeat: u32,
}

impl BoundDispatch<'_> {
    fn encode(&self, pass: &mut wgpu::ComputePass, needs_binding: bool) {
        if needs_binding {
            pass.set_pipeline(self.pipeline);
            (0..).zip(&self.bind_groups).for_each(|(index, group)| pass.set_bind_group(index, group, &[]));
        }
        let [x, y, z] = self.workgroups;
        (0..self.repeat).for_each(|_| pass.dispatch_workgroups(x, y, z));
    }
}

impl GpuSession {
    pub(super) async fn new(gpu: &Gpu, launch: &Launch, initial: &Contents, max_seconds: f64) -> Result<GpuSession> {
        let dispatch_count: u64 = launch.dispatches.iter().map(|dispatch| u64::from(dispatch.repeat)).sum();
        if dispatch_count > MAX_DISPATCHES {
            return Err(Error::input(format!(
                "the launch has {dispatch_count} dispatches, and the limit is {MAX_DISPATCHES}"
            )));
        }
        launch.resources.iter().try_for_each(|resource| check_size(gpu, resource))?;
        let pairs = || launch.resources.iter().zip(initial);
        let resources = gpu.guarded(|| pairs().map(|(resource, bytes)| Stored::new(gpu, resource, bytes)).collect());
        let constants = pairs().map(|(resource, bytes)| if resource.writable { Vec::new() } else { bytes.clone() });
        Ok(GpuSession {
            gpu: gpu.clone(),
            launch: launch.clone(),
            resources: resources.await?,
            constant_contents: constants.collect(),
            max_seconds,
        })
    }

    fn bind_dispatches<'a>(&self, compiled: &'a Compiled<Vec<Pipeline>>) -> Vec<BoundDispatch<'a>> {
        let create_bind_group = |(layout, members): &(wgpu::BindGroupLayout, Vec<(u32, usize)>)| {
            let create_entry = |&(binding, index): &(u32, usize)| wgpu::BindGroupEntry {
                binding,
                resource: self.resources[index].binding(),
            };
            let entries: Vec<_> = members.iter().map(create_entry).collect();
            self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
        };
        let pairs = compiled.pipelines.iter().zip(&compiled.dispatches);
        pairs
            .map(|(pipeline, dispatch)| BoundDispatch {
                pipeline: &pipeline.pipeline,
                bind_groups: pipeline.groups.iter().map(create_bind_group).collect(),
                workgroups: dispatch.workgroups,
                repeat: dispatch.repeat,
            })
            .collect()
    }

    fn encode_restore(&self, encoder: &mut wgpu::CommandEncoder) {
        self.resources.iter().for_each(|resource| resource.restore(encoder));
    }

    /// Encodes `batch`, with `queries` written before its first pass and after its last.
    fn encode_batch(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        compiled: &Compiled<Vec<Pipeline>>,
        batch: Batch,
        queries: Option<&wgpu::QuerySet>,
    ) {
        let mut dispatches = self.bind_dispatches(compiled);
        let launch_count = match batch {
            Batch::Launches(count) => count,
            Batch::Overhead(count) => {
                dispatches.clear();
                count
            }
            Batch::Partial { dispatch_index, workgroups } => {
                dispatches = vec![BoundDispatch { workgroups, repeat: 1, ..dispatches.swap_remove(dispatch_index) }];
                1
            }
        };
        let pass_count = if compiled.reads_results { launch_count } else { 1 };
        for pass_index in 0..pass_count {
            if pass_index > 0 {
                self.encode_restore(encoder);
            }
            let (is_first, is_last) = (pass_index == 0, pass_index + 1 == pass_count);
            let timestamp_writes =
                queries.filter(|_| is_first || is_last).map(|query_set| wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: is_first.then_some(0),
                    end_of_pass_write_index: is_last.then_some(1),
                });
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            for launch_index in 0..launch_count / pass_count {
                dispatches
                    .iter()
                    .for_each(|dispatch| dispatch.encode(&mut pass, launch_index == 0 || dispatches.len() > 1));
            }
        }
    }

    /// Records commands, with any validation error reported before they are submitted.
    async fn record_commands<T>(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder) -> T,
    ) -> Result<(wgpu::CommandBuffer, T)> {
        self.gpu
            .guarded(|| {
                let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
                let recorded = record(&mut encoder);
                (encoder.finish(), recorded)
            })
            .await
    }
}

impl Session for GpuSession {
    type Pipelines = Vec<Pipeline>;

    async fn restore_contents(&self) -> Result<()> {
        let (commands, ()) = self.record_commands(|encoder| self.encode_restore(encoder)).await?;
        self.gpu.submit_and_wait(commands, self.max_seconds).await
    }

    async fn run_without_restore(&self, compiled: &Compiled<Vec<Pipeline>>) -> Result<Contents> {
        let recorded = self.record_commands(|encoder| {
            self.encode_batch(encoder, compiled, Batch::Launches(1), None);
            self.resources.iter().map(|resource| resource.stage(&self.gpu, encoder)).collect::<Vec<_>>()
        });
        let (commands, staging_buffers) = recorded.await?;
        self.gpu.submit_and_wait(commands, self.max_seconds).await?;
        let mut contents = self.constant_contents.clone();
        for (index, staging) in staging_buffers.into_iter().enumerate() {
            if let Some(staging) = staging {
                contents[index] = self.resources[index].unstage(self.gpu.download(&staging, self.max_seconds).await?);
                contents[index].truncate(self.launch.resources[index].bytes as usize);
                staging.destroy();
            }
        }
        Ok(contents)
    }

    async fn time_batch(&self, compiled: &Compiled<Vec<Pipeline>>, batch: Batch) -> Result<Sample> {
        const TIMESTAMP_BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;
        let gpu = &self.gpu;
        let recorded = self.record_commands(|encoder| {
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
            let has_timestamps = gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
            let queries = has_timestamps.then(|| gpu.device.create_query_set(&descriptor));
            self.encode_batch(encoder, compiled, batch, queries.as_ref());
            queries.map(|queries| {
                let resolved =
                    gpu.buffer(TIMESTAMP_BYTES, wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC);
                let staging = gpu.staging(TIMESTAMP_BYTES);
                encoder.resolve_query_set(&queries, 0..2, &resolved, 0);
                encoder.copy_buffer_to_buffer(&resolved, 0, &staging, 0, TIMESTAMP_BYTES);
                (queries, staging)
            })
        });
        let (commands, readback) = recorded.await?;
        let start = Instant::now();
        let mut timestamps = None;
        match readback {
            // Mapping waits for the batch too, which saves a browser's polling interval.
            Some((queries, staging)) => {
                gpu.queue.submit([commands]);
                let (bytes, period) =
                    (gpu.download(&staging, self.max_seconds).await?, gpu.queue.get_timestamp_period());
                let to_nanoseconds = |ticks: [u8; 8]| (u64::from_le_bytes(ticks) as f64 * f64::from(period)) as u64;
                timestamps = bytes.as_chunks().0.first_chunk().map(|pair| pair.map(to_nanoseconds));
                queries.destroy();
            }
            None => gpu.submit_and_wait(commands, self.max_seconds).await?,
        }
        Ok(Sample { wall_ms: start.elapsed().as_secs_f64() * 1e3, timestamps })
    }
}
