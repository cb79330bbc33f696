//! Turns a program into compute pipelines.

use std::borrow::Cow;

use super::Gpu;
use super::storage::binding_type;
use crate::exec::Program;
use crate::ir::{FunctionId, Module};
use crate::launch::{Dispatch, Launch};
use crate::{Error, ErrorKind, Result, naga_pointers, wgsl};

/// A bind group's layout, and for each member its binding number and the index of its resource in the launch.
type GroupLayout = (wgpu::BindGroupLayout, Vec<(u32, usize)>);

#[derive(Clone)]
pub struct Pipeline {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) groups: Vec<GroupLayout>,
}

impl Gpu {
    /// Compiles WGSL. An error's place is in `text`.
    pub async fn shader(&self, text: &str) -> Result<wgpu::ShaderModule> {
        let text = match text.strip_prefix('\u{feff}') {
            _ if cfg!(not(target_arch = "wasm32")) => wgsl::for_naga(text)?,
            Some(rest) => Cow::Owned(format!("   {rest}")),
            None => Cow::Borrowed(text),
        };
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text) };
        // Chrome counts a loop's trips only if it cannot prove them finite, while naga would count
        // every loop's, and then times here would say little about times there.
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
        let mut shader = None;
        // SAFETY: bounds checks stay on. Only a loop that never ends escapes them, and screening
        // keeps those from the device.
        let create = || shader.insert(unsafe { self.device.create_shader_module_trusted(descriptor, checks) }).clone();
        let error = match self.guarded(create).await {
            Err(error) if error.kind == ErrorKind::Input => error,
            outcome => return outcome,
        };
        let Some(shader) = shader else { return Err(error) };
        let messages = shader.get_compilation_info().await.messages;
        let first = messages.into_iter().find(|said| said.message_type == wgpu::CompilationMessageType::Error);
        Err(first.map_or(error, |said| {
            let place = said.location.map(|at| at.offset as usize..(at.offset + at.length) as usize);
            // naga draws an excerpt of its own, where Kerf will draw one.
            let words =
                said.message.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains(['│', '┌']));
            let words = words.map(|line| line.trim_start_matches("= ")).collect::<Vec<_>>().join(": ");
            Error::input(format!("this device's WGSL compiler rejects the shader: {words}"))
                .at(place.unwrap_or_default())
        }))
    }

    pub(super) async fn compile_program(
        &self,
        program: &Program<'_>,
        launch: &Launch,
        max_seconds: f64,
    ) -> Result<Option<(Vec<Pipeline>, Option<String>)>> {
        let module = program.module;
        let (shader, note) = self.create_program_shader(program).await?;
        let mut pipelines: Vec<Pipeline> = Vec::new();
        for dispatch in &program.dispatches {
            let missing = || Error::input(format!("there is no entry point `{}`", dispatch.kernel));
            let kernel = module.find_function(&dispatch.kernel).ok_or_else(missing)?;
            self.check_grid(dispatch)?;
            let mut earlier = program.dispatches.iter().zip(&pipelines);
            if let Some((_, pipeline)) = earlier.find(|(other, _)| other.kernel == dispatch.kernel) {
                pipelines.push(pipeline.clone());
                continue;
            }
            let (layout, groups) = self.guarded(|| self.create_layouts(module, kernel, launch)).await?;
            let (device, shader, name) = (self.device.clone(), shader.clone(), dispatch.kernel.clone());
            let constants = list_constants(module, launch);
            let create = move || {
                let constants: Vec<_> = constants.iter().map(|(key, value)| (&key[..], *value)).collect();
                device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: None,
                    layout: Some(&layout),
                    module: &shader,
                    entry_point: Some(&name),
                    compilation_options: wgpu::PipelineCompilationOptions {
                        constants: &constants,
                        ..Default::default()
                    },
                    cache: None,
                })
            };
            let Some(pipeline) = self.guarded_within(max_seconds, create).await? else { return Ok(None) };
            pipelines.push(Pipeline { pipeline, groups });
        }
        Ok(Some((pipelines, note)))
    }

    /// Refuses what no device can do, and a count that overflows in some drivers.
    fn check_grid(&self, dispatch: &Dispatch) -> Result<()> {
        let limit = self.device.limits().max_compute_workgroups_per_dimension;
        if let Some(count) = dispatch.workgroups.iter().find(|&&count| count > limit) {
            return Err(Error::input(format!("this GPU runs at most {limit} workgroups along an axis, not {count}")));
        }
        if dispatch.workgroups.iter().try_fold(1u32, |all, &count| all.checked_mul(count)).is_none() {
            return Err(Error::input(format!("a dispatch has at most {} workgroups in all", u32::MAX)));
        }
        Ok(())
    }

    /// A browser's word on a text is final. naga rejects some valid WGSL, so it is then offered Kerf's
    /// printing of the module.
    async fn create_program_shader(&self, program: &Program<'_>) -> Result<(wgpu::ShaderModule, Option<String>)> {
        let is_naga = cfg!(not(target_arch = "wasm32"));
        let printed = async |module: &Module| {
            let shader = self.shader(&wgsl::write(module).text).await;
            shader.map_err(|error| Error { labels: Vec::new(), ..error })
        };
        let note =
            |how| Some(format!("naga, which compiles shaders outside a browser, rejects this one, so it ran {how}"));
        if is_naga && let Some(inlined) = naga_pointers::inlined_away(program.module)? {
            return Ok((printed(&inlined).await?, note("with its functions inlined")));
        }
        let Some(text) = program.text else { return Ok((printed(program.module).await?, None)) };
        match self.shader(text).await {
            Err(error) if is_naga && error.kind == ErrorKind::Input => {
                Ok((printed(program.module).await.map_err(|_| error)?, note("as Kerf prints it at -O0")))
            }
            shader => Ok((shader?, None)),
        }
    }

    fn create_layouts(
        &self,
        module: &Module,
        kernel: FunctionId,
        launch: &Launch,
    ) -> (wgpu::PipelineLayout, Vec<GroupLayout>) {
        let globals = module[kernel].head.entry.iter().flat_map(|entry| &entry.bindings).map(|&id| &module[id]);
        let bindings: Vec<_> = globals.filter_map(|global| global.binding.zip(launch.position(&global.name))).collect();
        // A group past the limit is left out, and the pipeline is then refused for using it.
        let group_count = bindings.iter().map(|(binding, _)| binding.group.saturating_add(1)).max().unwrap_or(0);
        let create_group_layout = |group: u32| {
            let members = bindings.iter().filter(|(binding, _)| binding.group == group);
            let members: Vec<_> = members.map(|&(binding, index)| (binding.binding, index)).collect();
            let create_entry = |&(binding, index): &(u32, usize)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: binding_type(self, &launch.resources[index]),
                count: None,
            };
            let entries: Vec<_> = members.iter().map(create_entry).collect();
            (
                self.device
                    .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries }),
                members,
            )
        };
        let groups: Vec<_> =
            (0..group_count.min(self.device.limits().max_bind_groups)).map(create_group_layout).collect();
        let layouts: Vec<_> = groups.iter().map(|group| Some(&group.0)).collect();
        let layout = wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &layouts, immediate_size: 0 };
        (self.device.create_pipeline_layout(&layout), groups)
    }
}

fn list_constants(module: &Module, launch: &Launch) -> Vec<(String, f64)> {
    // WebGPU knows an override that has an id by that alone.
    let get_key = |name: &String| {
        let id = module.overrides.iter().find(|declared| declared.name == *name).and_then(|declared| declared.id);
        id.map_or_else(|| name.clone(), |id| id.to_string())
    };
    launch.overrides.iter().map(|(name, value)| (get_key(name), *value)).collect()
}
