//! A launch's resources on the device.

use wgpu::{BufferUsages, TextureFormat, TextureUsages, TextureViewDimension};

use super::Gpu;
use crate::ir::{Dimension, Scalar, TextureClass};
use crate::launch::{Address, Compare, Filter, Kind, Resource, Sampler, Texels};
use crate::{Error, Result};

/// What a program is bound to. For a writable resource, `initial` keeps a copy to restore it from.
pub(super) enum Stored {
    Buffer { live: wgpu::Buffer, initial: Option<wgpu::Buffer> },
    Texture { live: wgpu::Texture, view: wgpu::TextureView, initial: Option<wgpu::Texture> },
    Sampler(wgpu::Sampler),
}

pub(super) fn format(texels: &Texels) -> TextureFormat {
    use crate::launch::Number::*;
    use TextureFormat::*;
    let by_channels = match texels.number {
        _ if texels.format == "bgra8unorm" => [Bgra8Unorm; 3],
        _ if texels.texture.class == TextureClass::Depth => [Depth16Unorm; 3],
        U32 => [R32Uint, Rg32Uint, Rgba32Uint],
        I32 => [R32Sint, Rg32Sint, Rgba32Sint],
        F32 => [R32Float, Rg32Float, Rgba32Float],
        F16 => [R16Float, Rg16Float, Rgba16Float],
        U8 => [R8Uint, Rg8Uint, Rgba8Uint],
        I8 => [R8Sint, Rg8Sint, Rgba8Sint],
        U16 => [R16Uint, Rg16Uint, Rgba16Uint],
        I16 => [R16Sint, Rg16Sint, Rgba16Sint],
        Unorm8 => [R8Unorm, Rg8Unorm, Rgba8Unorm],
        Snorm8 => [R8Snorm, Rg8Snorm, Rgba8Snorm],
        Unorm16 => [R16Unorm, Rg16Unorm, Rgba16Unorm],
        Snorm16 => [R16Snorm, Rg16Snorm, Rgba16Snorm],
    };
    by_channels[texels.channels as usize / 2]
}

fn view_dimension(texels: &Texels) -> TextureViewDimension {
    match (texels.texture.dimension, texels.texture.arrayed) {
        (Dimension::D1, _) => TextureViewDimension::D1,
        (Dimension::D2, false) => TextureViewDimension::D2,
        (Dimension::D2, true) => TextureViewDimension::D2Array,
        (Dimension::D3, _) => TextureViewDimension::D3,
        (Dimension::Cube, false) => TextureViewDimension::Cube,
        (Dimension::Cube, true) => TextureViewDimension::CubeArray,
    }
}

/// Goes between a launch's order of channels and the device's.
fn swap_channels(format: TextureFormat, bytes: &mut [u8]) {
    if format == TextureFormat::Bgra8Unorm {
        bytes.as_chunks_mut::<4>().0.iter_mut().for_each(|texel| texel.swap(0, 2));
    }
}

fn row_bytes(texture: &wgpu::Texture) -> u32 {
    texture.width() * texture.format().block_copy_size(None).unwrap_or(0)
}

fn padded_row_bytes(texture: &wgpu::Texture) -> u32 {
    row_bytes(texture).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
}

fn rows(texture: &wgpu::Texture, bytes_per_row: u32) -> wgpu::TexelCopyBufferLayout {
    wgpu::TexelCopyBufferLayout {
        offset: 0,
        bytes_per_row: Some(bytes_per_row),
        rows_per_image: Some(texture.height()),
    }
}

fn upload_texture(gpu: &Gpu, name: &str, texels: &Texels, bytes: &[u8]) -> wgpu::Texture {
    let [width, height, depth_or_array_layers] = texels.size;
    let copied = TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
    let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: Some(name),
        size: wgpu::Extent3d { width, height, depth_or_array_layers },
        mip_level_count: 1,
        sample_count: if texels.texture.multisampled { 4 } else { 1 },
        dimension: view_dimension(texels).compatible_texture_dimension(),
        format: format(texels),
        usage: match texels.texture.class {
            TextureClass::Storage { .. } => TextureUsages::STORAGE_BINDING | copied,
            _ if texels.texture.multisampled => TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT,
            _ => TextureUsages::TEXTURE_BINDING | copied,
        },
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    if !texels.texture.multisampled {
        let mut bytes = bytes.to_vec();
        swap_channels(texture.format(), &mut bytes);
        gpu.queue.write_texture(texture.as_image_copy(), &bytes, rows(&texture, row_bytes(&texture)), texture.size());
    }
    texture
}

fn create_sampler(gpu: &Gpu, sampler: &Sampler) -> wgpu::Sampler {
    let filter = if sampler.filter == Filter::Linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
    let address = match sampler.address {
        Address::Clamp => wgpu::AddressMode::ClampToEdge,
        Address::Repeat => wgpu::AddressMode::Repeat,
        Address::Mirror => wgpu::AddressMode::MirrorRepeat,
    };
    let compare = sampler.compare.map(|compare| match compare {
        Compare::Less => wgpu::CompareFunction::Less,
        Compare::LessEqual => wgpu::CompareFunction::LessEqual,
        Compare::Greater => wgpu::CompareFunction::Greater,
        Compare::GreaterEqual => wgpu::CompareFunction::GreaterEqual,
        Compare::Equal => wgpu::CompareFunction::Equal,
        Compare::NotEqual => wgpu::CompareFunction::NotEqual,
        Compare::Always => wgpu::CompareFunction::Always,
        Compare::Never => wgpu::CompareFunction::Never,
    });
    gpu.device.create_sampler(&wgpu::SamplerDescriptor {
        address_mode_u: address,
        address_mode_v: address,
        address_mode_w: address,
        mag_filter: filter,
        min_filter: filter,
        compare,
        ..Default::default()
    })
}

/// Refuses a buffer that the device could not bind, before any memory is spent on it.
pub(super) fn check_size(gpu: &Gpu, resource: &Resource) -> Result<()> {
    let limits = gpu.device.limits();
    let limit = match resource.kind {
        Kind::Uniform => limits.max_uniform_buffer_binding_size,
        Kind::Storage => limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
        _ => u64::MAX,
    };
    let Resource { name, bytes, .. } = resource;
    if *bytes <= limit {
        Ok(())
    } else {
        Err(Error::input(format!("`{name}` takes {bytes} bytes, and this GPU binds at most {limit}")))
    }
}

/// How a bind group layout describes a resource.
pub(super) fn binding_type(gpu: &Gpu, resource: &Resource) -> wgpu::BindingType {
    use wgpu::{BindingType, BufferBindingType, SamplerBindingType, StorageTextureAccess, TextureSampleType};
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let texels = match &resource.kind {
        Kind::Uniform => return buffer(BufferBindingType::Uniform),
        Kind::Storage => return buffer(BufferBindingType::Storage { read_only: !resource.writable }),
        Kind::Sampler(Sampler { compare: Some(_), .. }) => return BindingType::Sampler(SamplerBindingType::Comparison),
        Kind::Sampler(Sampler { filter: Filter::Linear, .. }) => {
            return BindingType::Sampler(SamplerBindingType::Filtering);
        }
        Kind::Sampler(_) => return BindingType::Sampler(SamplerBindingType::NonFiltering),
        Kind::Texture(texels) => texels,
    };
    let (view_dimension, multisampled) = (view_dimension(texels), texels.texture.multisampled);
    let sample_type = match texels.texture.class {
        TextureClass::External => return BindingType::ExternalTexture,
        TextureClass::Storage { read, write, .. } => {
            let access = match (read, write) {
                (true, true) => StorageTextureAccess::ReadWrite,
                (true, false) => StorageTextureAccess::ReadOnly,
                _ => StorageTextureAccess::WriteOnly,
            };
            return BindingType::StorageTexture { access, format: format(texels), view_dimension };
        }
        TextureClass::Sampled(Scalar::F32) if multisampled => TextureSampleType::Float { filterable: false },
        _ => format(texels).sample_type(None, Some(gpu.device.features())).unwrap_or_default(),
    };
    BindingType::Texture { sample_type, view_dimension, multisampled }
}

impl Stored {
    pub fn new(gpu: &Gpu, resource: &Resource, bytes: &[u8]) -> Stored {
        match &resource.kind {
            Kind::Sampler(sampler) => Stored::Sampler(create_sampler(gpu, sampler)),
            Kind::Texture(texels) => {
                let upload = || upload_texture(gpu, &resource.name, texels, bytes);
                let live = upload();
                let dimension = Some(view_dimension(texels));
                let view = live.create_view(&wgpu::TextureViewDescriptor { dimension, ..Default::default() });
                Stored::Texture { live, view, initial: resource.writable.then(upload) }
            }
            kind => {
                let bound = if matches!(kind, Kind::Uniform) { BufferUsages::UNIFORM } else { BufferUsages::STORAGE };
                let upload = || {
                    let size = resource.bytes.next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
                    let buffer = gpu.buffer(size, bound | BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
                    let (words, rest) = bytes.split_at(bytes.len() & !3);
                    gpu.queue.write_buffer(&buffer, 0, words);
                    if let &[low, high] = rest {
                        gpu.queue.write_buffer(&buffer, words.len() as u64, &[low, high, 0, 0]);
                    }
                    buffer
                };
                Stored::Buffer { live: upload(), initial: resource.writable.then(upload) }
            }
        }
    }

    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        match self {
            Stored::Buffer { live, .. } => live.as_entire_binding(),
            Stored::Texture { view, .. } => wgpu::BindingResource::TextureView(view),
            Stored::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
        }
    }

    pub fn restore(&self, encoder: &mut wgpu::CommandEncoder) {
        match self {
            Stored::Buffer { live, initial: Some(initial) } => {
                encoder.copy_buffer_to_buffer(initial, 0, live, 0, live.size())
            }
            Stored::Texture { live, initial: Some(initial), .. } => {
                encoder.copy_texture_to_texture(initial.as_image_copy(), live.as_image_copy(), live.size());
            }
            _ => {}
        }
    }

    /// Copies a writable resource into a new staging buffer.
    pub fn stage(&self, gpu: &Gpu, encoder: &mut wgpu::CommandEncoder) -> Option<wgpu::Buffer> {
        match self {
            Stored::Buffer { live, initial: Some(_) } => {
                let staging = gpu.staging(live.size());
                encoder.copy_buffer_to_buffer(live, 0, &staging, 0, live.size());
                Some(staging)
            }
            Stored::Texture { live, initial: Some(_), .. } => {
                let count = u64::from(live.height()) * u64::from(live.depth_or_array_layers());
                let staging = gpu.staging(count * u64::from(padded_row_bytes(live)));
                let target = wgpu::TexelCopyBufferInfo { buffer: &staging, layout: rows(live, padded_row_bytes(live)) };
                encoder.copy_texture_to_buffer(live.as_image_copy(), target, live.size());
                Some(staging)
            }
            _ => None,
        }
    }

    /// The contents, from the bytes of what [`stage`](Self::stage) gave.
    pub fn unstage(&self, staged: Vec<u8>) -> Vec<u8> {
        let Stored::Texture { live, .. } = self else { return staged };
        let rows: Vec<_> =
            staged.chunks(padded_row_bytes(live) as usize).map(|row| &row[..row_bytes(live) as usize]).collect();
        let mut bytes = rows.concat();
        swap_channels(live.format(), &mut bytes);
        bytes
    }
}

/// A browser would otherwise keep the memory until it next collects garbage.
impl Drop for Stored {
    fn drop(&mut self) {
        match self {
            Stored::Buffer { live, initial } => initial.iter().chain([&*live]).for_each(wgpu::Buffer::destroy),
            Stored::Texture { live, initial, .. } => initial.iter().chain([&*live]).for_each(wgpu::Texture::destroy),
            Stored::Sampler(_) => {}
        }
    }
}
