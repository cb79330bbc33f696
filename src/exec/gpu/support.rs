//! Launches that a device lacks the features for, or that its driver accepts and then crashes or hangs on.

use wgpu::Features;

use super::{Gpu, storage};
use crate::Result;
use crate::exec::device::create_device_error;
use crate::ir::{Function, FunctionId, Module, Op, Space, TextureClass};
use crate::launch::{Kind, Launch};

/// The most bytes in an invocation's function and private variables. WGSL promises only 8 KiB for each.
const VARIABLE_BYTES: u64 = 128 << 10;

/// Mesa's software driver takes minutes to compile larger variables.
const LLVMPIPE_VARIABLE_BYTES: u64 = 8 << 10;

/// It also ends all of a kernel's loops, without a word, once they have made this many iterations.
pub const LLVMPIPE_LOOP_ITERATIONS: u64 = 65_535;

/// Drivers inline every call, and run out of time or memory on a kernel that then has more instructions.
const INLINED_INSTRUCTIONS: u64 = 200_000;

fn inlined_instructions(module: &Module, kernel: FunctionId) -> u64 {
    let mut sizes = vec![0u64; module.functions.len()];
    for id in module.reachable([kernel]) {
        module[id].walk(Function::BODY, &mut |_, inst| {
            let size = if let Op::Call(callee) = inst.op { sizes[callee.index()] } else { 1 };
            sizes[id.index()] = sizes[id.index()].saturating_add(size);
        });
    }
    sizes[kernel.index()]
}

fn variable_bytes(module: &Module, kernel: FunctionId) -> u64 {
    let globals = module.globals_used(kernel).into_iter().map(|id| &module[id]);
    let mut types: Vec<_> = globals.filter(|global| global.space == Space::Private).map(|global| global.ty).collect();
    for function in module.reachable([kernel]).into_iter().map(|id| &module[id]) {
        function.walk(Function::BODY, &mut |_, inst| {
            types.extend((inst.op == Op::Var).then(|| module.type_of(function, inst.args[0])));
        });
    }
    types.into_iter().fold(0, |sum, ty| sum.saturating_add(module.types.size(ty)))
}

pub fn is_llvmpipe(gpu: &Gpu) -> bool {
    gpu.adapter.name.starts_with("llvmpipe")
}

pub fn check_features(gpu: &Gpu, module: &Module, launch: &Launch) -> Result<()> {
    let features = gpu.device.features();
    for (extension, feature, feature_name) in
        [("f16", Features::SHADER_F16, "shader-f16"), ("subgroups", Features::SUBGROUP, "subgroups")]
    {
        if module.enables.iter().any(|name| name == extension) && !features.contains(feature) {
            return Err(create_device_error(format!("the adapter lacks the feature `{feature_name}`")));
        }
    }
    for resource in &launch.resources {
        let Kind::Texture(texels) = &resource.kind else { continue };
        let format = storage::format(texels);
        // Only a native adapter offers more than WebGPU guarantees.
        let lacks_storage = matches!(texels.texture.class, TextureClass::Storage { .. })
            && !features.contains(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
            && !format
                .guaranteed_format_features(features)
                .allowed_usages
                .contains(wgpu::TextureUsages::STORAGE_BINDING);
        if lacks_storage || !features.contains(format.required_features()) {
            let (format, name) = (texels.format, &resource.name);
            return Err(create_device_error(format!("the adapter lacks the texture format `{format}` for `{name}`")));
        }
    }
    Ok(())
}

pub fn check_kernel_size(gpu: &Gpu, module: &Module, launch: &Launch) -> Result<()> {
    let limit = if is_llvmpipe(gpu) { LLVMPIPE_VARIABLE_BYTES } else { VARIABLE_BYTES };
    let kernels = launch.dispatches.iter().filter_map(|dispatch| module.find_function(&dispatch.kernel));
    if kernels.clone().any(|kernel| inlined_instructions(module, kernel) > INLINED_INSTRUCTIONS) {
        return Err(create_device_error(format!(
            "with its calls inlined, the kernel is past a GPU's limit of {INLINED_INSTRUCTIONS} instructions"
        )));
    }
    match kernels.map(|kernel| variable_bytes(module, kernel)).find(|&bytes| bytes > limit) {
        Some(bytes) => Err(create_device_error(format!(
            "an invocation's variables take {bytes} bytes, and the limit on this GPU is {limit}"
        ))),
        None => Ok(()),
    }
}
