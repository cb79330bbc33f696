//! Vertex and fragment shaders draw the same pixels before and after optimization.

use std::collections::HashSet;

use kerf::exec::gpu::Gpu;
use kerf::{Language, Options};
use pollster::block_on;
use wgpu::util::{BufferInitDescriptor, DeviceExt, TextureDataOrder};
use wgpu::{BindingResource, TextureFormat, TextureUsages, TextureViewDimension};

use crate::{LEVELS, gpu, sources};

/// At four bytes a pixel, a row of this many needs no padding.
const SIDE: u32 = 64;

fn described(
    side: u32,
    layers: u32,
    levels: u32,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: layers },
        mip_level_count: levels,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}

/// Each level has noise of its own, so that a wrong derivative shows.
fn noise(gpu: &Gpu, layers: u32, format: TextureFormat, dimension: TextureViewDimension) -> wgpu::TextureView {
    let mut bytes = vec![0; 1 << 16];
    fastrand::Rng::with_seed(layers.into()).fill(&mut bytes);
    let described = described(16, layers, 4, format, TextureUsages::TEXTURE_BINDING);
    let texture = gpu.device.create_texture_with_data(&gpu.queue, &described, TextureDataOrder::LayerMajor, &bytes);
    texture.create_view(&wgpu::TextureViewDescriptor { dimension: Some(dimension), ..Default::default() })
}

fn floats(gpu: &Gpu, values: &[f32], usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let contents: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    gpu.device.create_buffer_init(&BufferInitDescriptor { label: None, contents: &contents, usage })
}

/// Binds `bindings` under the automatic layout, as a host written for the original would.
fn bind(gpu: &Gpu, pipeline: &wgpu::RenderPipeline, bindings: &[u32]) -> wgpu::BindGroup {
    let scene: Vec<f32> = (0..28).map(|index| (index as f32 * 1.7).sin().abs()).collect();
    let scene = floats(gpu, &scene, wgpu::BufferUsages::UNIFORM);
    let [image, layers, cube, depth] = [
        (1, TextureFormat::Rgba8Unorm, TextureViewDimension::D2),
        (3, TextureFormat::Rgba8Unorm, TextureViewDimension::D2Array),
        (6, TextureFormat::Rgba8Unorm, TextureViewDimension::Cube),
        (1, TextureFormat::Depth16Unorm, TextureViewDimension::D2),
    ]
    .map(|(layers, format, dimension)| noise(gpu, layers, format, dimension));
    let [linear, compare] = [None, Some(wgpu::CompareFunction::Less)].map(|compare| {
        let (filter, address) = (wgpu::FilterMode::Linear, wgpu::AddressMode::Repeat);
        gpu.device.create_sampler(&wgpu::SamplerDescriptor {
            address_mode_u: address,
            address_mode_v: address,
            mag_filter: filter,
            min_filter: filter,
            mipmap_filter: wgpu::MipmapFilterMode::Linear,
            compare,
            ..Default::default()
        })
    });
    let resources = [
        scene.as_entire_binding(),
        BindingResource::TextureView(&image),
        BindingResource::Sampler(&linear),
        BindingResource::TextureView(&layers),
        BindingResource::TextureView(&cube),
        BindingResource::TextureView(&depth),
        BindingResource::Sampler(&compare),
    ];
    let entry = |&binding: &u32| wgpu::BindGroupEntry { binding, resource: resources[binding as usize].clone() };
    let entries: Vec<_> = bindings.iter().map(entry).collect();
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &entries,
    })
}

fn pipeline(gpu: &Gpu, module: &wgpu::ShaderModule) -> wgpu::RenderPipeline {
    let corners = wgpu::VertexBufferLayout {
        array_stride: 8,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Float32x2],
    };
    gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: Some("vertex"),
            compilation_options: Default::default(),
            buffers: &[Some(corners)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: Some("fragment"),
            compilation_options: Default::default(),
            targets: &[Some(TextureFormat::Rgba8Unorm.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

async fn draw(gpu: &Gpu, text: &str, bindings: &[u32]) -> kerf::Result<Vec<u8>> {
    let (shader, staging) = (gpu.shader(text).await?, gpu.staging((SIDE * SIDE * 4).into()));
    gpu.guarded(|| {
        let pipeline = pipeline(gpu, &shader);
        let usage = TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC;
        let target = gpu.device.create_texture(&described(SIDE, 1, 1, TextureFormat::Rgba8Unorm, usage));
        let corners = floats(gpu, &[-1., -1., 1., -1., -1., 1., -1., 1., 1., -1., 1., 1.], wgpu::BufferUsages::VERTEX);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let view = &target.create_view(&Default::default());
        let attachment =
            wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bind(gpu, &pipeline, bindings), &[]);
        pass.set_vertex_buffer(0, corners.slice(..));
        pass.draw(0..6, 0..1);
        drop(pass);
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(SIDE * 4), rows_per_image: None };
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &staging, layout },
            target.size(),
        );
        gpu.queue.submit([encoder.finish()]);
    })
    .await?;
    gpu.download(&staging, 120.0).await
}

#[test]
fn pixels_are_the_same_at_every_level_and_through_ir_text() {
    let gpu = gpu();
    for (path, source) in sources("tests/execution/shaders") {
        let module = Language::Wgsl.read(&source).unwrap();
        let bindings: Vec<u32> = module.globals.iter().filter_map(|global| Some(global.binding?.binding)).collect();
        let draw = |text: &str| {
            block_on(draw(&gpu, text, &bindings)).unwrap_or_else(|error| panic!("{}", error.render("shader", text)))
        };
        let before = draw(&source);
        assert!(before.chunks(4).collect::<HashSet<_>>().len() > 200, "{} draws too little to tell", path.display());
        for passes in LEVELS.into_iter().chain(["inline,ssa,sink,if-convert,hoist(branches=true),pre"]) {
            let optimized = kerf::optimize(&source, &Options::with_passes(passes)).unwrap();
            let through_ir = Language::Ir.read(&Language::Ir.write(&optimized.module).text).unwrap();
            for output in [optimized.wgsl(), Language::Wgsl.write(&through_ir).text] {
                // A driver may fuse a product and a sum in one version only, which can tip the rounding to a byte.
                let differing = before.iter().zip(draw(&output)).filter(|&(&before, after)| before.abs_diff(after) > 1);
                assert_eq!(differing.count(), 0, "{} under {passes}:\n{output}", path.display());
            }
        }
    }
}
