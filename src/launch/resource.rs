//! One binding of a launch: a buffer, a texture or a sampler.

use std::sync::Arc;

use super::layout::Placed;
use super::{Address, Bind, Compare, Data, DataFile, Fill, Filter, Header, Layout, Number, Show};
use crate::ir::{Dimension, Global, Module, Scalar, Space, Texture, TextureClass, TypeKind};
use crate::{Error, Result};

/// A texture's width and height, unless the header or a file gives them.
pub const DEFAULT_TEXTURE_SIDE: u32 = 64;

#[derive(Clone, Debug)]
pub struct Resource {
    pub name: String,
    pub type_name: String,
    pub kind: Kind,
    pub writable: bool,
    pub layout: Layout,
    /// The size of the contents.
    pub bytes: u64,
    /// The elements of the runtime-sized array, if there is one.
    pub len: Option<u64>,
    /// Whether the header or a file decides `len`, which is otherwise only a guess.
    pub len_is_stated: bool,
    pub show: Option<Show>,
    pub width: Option<u32>,
    pub(super) seed: u64,
    pub(super) fill: Fill,
    pub(super) range: Option<[f64; 2]>,
    /// The fill with the file over it, if there is a file.
    pub(super) file_contents: Option<Arc<Vec<u8>>>,
    /// Both by offset.
    pub(super) value: Vec<Placed>,
    pub(super) expect: Vec<Placed>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Uniform,
    Storage,
    Texture(Texels),
    Sampler(Sampler),
}

/// A texture of one level, held row after row without padding, with its channels in the order RGBA.
#[derive(Clone, Debug)]
pub struct Texels {
    pub texture: Texture,
    /// WebGPU's name for the format.
    pub format: &'static str,
    pub channels: u32,
    pub number: Number,
    /// The width, the height, and the depth or the layers. A cube has six layers.
    pub size: [u32; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    pub filter: Filter,
    pub address: Address,
    pub compare: Option<Compare>,
}

/// The channels of a texel format, and how each is held.
fn texel_format(format: &str) -> Option<(u32, Number)> {
    let (channels, number) = format.split_at(format.find(|c: char| c.is_ascii_digit())?);
    let number = match number {
        "8unorm" => Number::Unorm8,
        "8snorm" => Number::Snorm8,
        "8uint" => Number::U8,
        "8sint" => Number::I8,
        "16unorm" => Number::Unorm16,
        "16snorm" => Number::Snorm16,
        "16uint" => Number::U16,
        "16sint" => Number::I16,
        "16float" => Number::F16,
        "32uint" => Number::U32,
        "32sint" => Number::I32,
        "32float" => Number::F32,
        _ => return None,
    };
    Some((if channels == "depth" { 1 } else { channels.len() as u32 }, number))
}

impl Texels {
    pub fn texel_bytes(&self) -> u32 {
        self.channels * self.number.bytes() as u32
    }

    fn format(texture: Texture, asked: Option<&str>) -> Result<&'static str> {
        let channel = |format| Texture { class: TextureClass::Storage { format, read: true, write: false }, ..texture };
        let formats: Vec<&str> = match texture.class {
            TextureClass::Storage { format, .. } => vec![format],
            TextureClass::Depth => vec!["depth16unorm"],
            _ => {
                let usual = match texture.channel() {
                    Scalar::U32 => "rgba8uint",
                    Scalar::I32 => "rgba8sint",
                    _ => "rgba8unorm",
                };
                let fits = |format: &&'static str| {
                    *format != usual && channel(format).channel() == texture.channel() && texel_format(format).is_some()
                };
                std::iter::once(usual).chain(Texture::FORMATS.into_iter().filter(fits)).collect()
            }
        };
        let asked = asked.unwrap_or(formats[0]);
        formats.iter().copied().find(|&format| format == asked).ok_or_else(|| {
            Error::input(format!("this texture cannot have the format `{asked}`"))
                .suggest(asked, formats.iter().copied())
                .note(format!("it can have: {}", formats.join(", ")))
        })
    }

    fn size(texture: Texture, given: Option<[u32; 3]>) -> Result<[u32; 3]> {
        let side = DEFAULT_TEXTURE_SIDE;
        let [width, height, layers] = given.unwrap_or(match texture.dimension {
            Dimension::D1 => [side, 1, 1],
            Dimension::D3 => [side / 4; 3],
            _ => [side, side, 1],
        });
        let (fits, form) = match (texture.dimension, texture.arrayed) {
            (Dimension::D1, _) => ((height, layers) == (1, 1), "`[width]`"),
            (Dimension::D2, false) => (layers == 1, "`[width, height]`"),
            (Dimension::Cube, false) => (width == height && layers == 1, "`[side, side]`"),
            (Dimension::Cube, true) => (width == height, "`[side, side, cubes]`"),
            _ => (true, ""),
        };
        let faces = if texture.dimension == Dimension::Cube { 6 } else { 1 };
        let size = [width, height, layers.saturating_mul(faces)];
        fits.then_some(size).ok_or_else(|| Error::input(format!("the size of a {} is {form}", texture.base_name())))
    }

    /// Layers, then rows, then texels, then channels, each only where there can be several.
    fn layout(&self) -> (Layout, u64) {
        let Texture { dimension, arrayed, .. } = self.texture;
        let axes = [
            (self.channels, self.channels > 1),
            (self.size[0], true),
            (self.size[1], dimension != Dimension::D1),
            (self.size[2], arrayed || matches!(dimension, Dimension::D3 | Dimension::Cube)),
        ];
        let texel = (Layout::Number(self.number), self.number.bytes() as u64);
        axes.into_iter().filter(|axis| axis.1).fold(texel, |(element, stride), (len, _)| {
            (Layout::List { element: Box::new(element), len: len.into(), stride }, stride.saturating_mul(len.into()))
        })
    }
}

/// The length of the list that `data` gives for the runtime-sized array of `global`.
fn listed_len(module: &Module, global: &Global, data: &Data) -> Option<u64> {
    let last = module.types.as_struct(global.ty).and_then(|declared| declared.members.last());
    let Data::List(items) = last.map_or(Some(data), |member| data.member(&member.name))? else { return None };
    Some(items.len().max(1) as u64)
}

/// Refuses the keys that mean nothing for this kind of binding.
fn check_keys(module: &Module, global: &Global, bind: &Bind, header: &Header) -> Result<()> {
    let kind = module.types.kind(global.ty);
    for (key, _) in bind.entries() {
        let (applies, needs) = match key {
            "len" => (Layout::runtime_array(&module.types, global.ty).is_some(), "a runtime-sized array"),
            "size" | "format" => (matches!(kind, TypeKind::Texture(_)), "a texture"),
            "filter" | "address" => (matches!(kind, TypeKind::Sampler { .. }), "a sampler"),
            "compare" => (kind == TypeKind::Sampler { comparison: true }, "a comparison sampler"),
            "fill" | "range" | "value" | "file"
                if module.types.as_texture(global.ty).is_some_and(|t| t.multisampled) =>
            {
                (false, "a buffer or a texture with one sample")
            }
            _ => (!matches!(kind, TypeKind::Sampler { .. }), "a buffer or a texture"),
        };
        if !applies {
            let (name, ty) = (&global.name, module.type_name(global.ty));
            return Err(Error::input(format!("`{key}` is for {needs}, but `{name}` is a `{ty}`"))
                .at(header.place(&format!("bind.{name}.{key}"))));
        }
    }
    Ok(())
}

impl Resource {
    /// `default_len` serves a runtime-sized array whose length nothing gives.
    pub(super) fn new(
        module: &Module,
        global: &Global,
        header: &Header,
        file: Option<&DataFile>,
        default_len: u64,
    ) -> Result<Resource> {
        let (name, types) = (&global.name, &module.types);
        let unmentioned = Bind::default();
        let bind = header.bind(name).unwrap_or(&unmentioned);
        let at = |key: &'static str| move |error: Error| error.at(header.place(&format!("bind.{name}.{key}")));
        check_keys(module, global, bind, header)?;
        if let (Some(path), None) = (&bind.file, file) {
            return Err(at("file")(Error::input(format!(
                "`{name}` needs the file `{path}`, which has not been loaded"
            ))));
        }
        let about_file = |error: Error| at("file")(Error { message: format!("`{name}`: {}", error.message), ..error });
        let (mut len, mut len_is_stated) = (None, false);
        let (kind, (layout, bytes)) = match types.kind(global.ty) {
            TypeKind::Sampler { comparison } => {
                let (filter, address) = (bind.filter.unwrap_or(Filter::Linear), bind.address.unwrap_or(Address::Clamp));
                let compare = comparison.then_some(bind.compare.unwrap_or(Compare::Less));
                (Kind::Sampler(Sampler { filter, address, compare }), (Layout::Struct(Vec::new()), 0))
            }
            TypeKind::Texture(texture) => {
                let format = Texels::format(texture, bind.format.as_deref()).map_err(at("format"))?;
                let packed = || Error::input(format!("Kerf cannot run a launch with the packed format of `{name}`"));
                let (channels, number) = texel_format(format).ok_or_else(packed)?;
                let given = bind.size.or_else(|| file?.get_texture_size(channels));
                let size = Texels::size(texture, given).map_err(at("size"))?;
                let texels = Texels { texture, format, channels, number, size };
                let layout = texels.layout();
                (Kind::Texture(texels), layout)
            }
            _ => {
                let mut bytes = types.size(global.ty);
                if let Some((offset, element)) = Layout::runtime_array(types, global.ty) {
                    let listed = [&bind.value, &bind.expect].map(|data| listed_len(module, global, data.as_ref()?));
                    let from_file = || Some(file?.count_elements(types, global.ty, offset, element).max(1));
                    let stated = bind.len.or_else(from_file).or(listed[0].max(listed[1]));
                    let count = stated.unwrap_or(default_len);
                    // A binding holds the whole struct with one element, at the least.
                    bytes = bytes.max(count.saturating_mul(types.stride(element)).saturating_add(offset));
                    // WebGPU binds whole words, which gives an odd number of `f16` one more.
                    bytes = bytes.saturating_add(3) & !3;
                    (len, len_is_stated) = (Some((bytes - offset) / types.stride(element)), stated.is_some());
                }
                let kind = if global.space == Space::Uniform { Kind::Uniform } else { Kind::Storage };
                (kind, (Layout::of(types, global.ty, len.unwrap_or(0)), bytes))
            }
        };
        let texture = types.as_texture(global.ty);
        let writable = global.space == Space::Storage || texture.is_some_and(Texture::is_writable);
        let starts_zeroed =
            writable || bind.value.is_some() || file.is_some() || texture.is_some_and(|t| t.multisampled);
        let fill = bind.fill.unwrap_or(if starts_zeroed && bind.range.is_none() { Fill::Zero } else { Fill::Random });
        let place = |key: &'static str, data: &Option<Data>| -> Result<Vec<Placed>> {
            let mut placed = Vec::new();
            data.iter().try_for_each(|data| layout.place(data, 0, name, &mut placed)).map_err(at(key))?;
            placed.sort_by_key(|number| number.offset);
            Ok(placed)
        };
        let mut resource = Resource {
            value: place("value", &bind.value)?,
            expect: place("expect", &bind.expect)?,
            name: name.clone(),
            type_name: module.type_name(global.ty),
            seed: global.binding.map_or(0, |at| u64::from(at.group) << 32 | u64::from(at.binding)),
            show: bind.show.or(texture.map(|_| Show::Image)),
            width: bind.width.or_else(|| file?.get_width()),
            range: bind.range,
            file_contents: None,
            kind,
            writable,
            layout,
            bytes,
            len,
            len_is_stated,
            fill,
        };
        resource.check_fill().map_err(at(if resource.range.is_some() { "range" } else { "fill" }))?;
        if let Some(file) = file {
            file.check_size(&resource).map_err(about_file)?;
            let mut bytes = resource.generate_fill()?;
            file.write_contents(&resource, &mut bytes).map_err(about_file)?;
            resource.file_contents = Some(Arc::new(bytes));
        }
        Ok(resource)
    }

    /// The word of the scalar that `indices` lead to, if `value`, a file or a constant `fill` states it.
    pub fn stated(&self, indices: &[u32]) -> Option<u32> {
        let step = |(start, layout), &index| Layout::part(layout, index).map(|(at, part)| (start + at, part));
        let (offset, &Layout::Number(number)) = indices.iter().try_fold((0, &self.layout), step)? else { return None };
        let value = match (self.value.binary_search_by_key(&offset, |placed| placed.offset), self.fill) {
            (Ok(found), _) => self.value[found].value,
            _ if let Some(bytes) = &self.file_contents => number.read(&bytes[offset as usize..]),
            (_, Fill::Zero) => 0.0,
            (_, Fill::Number(value)) => number.round(value),
            _ => return None,
        };
        Some(number.word(value))
    }

    pub fn has_file(&self) -> bool {
        self.file_contents.is_some()
    }

    /// Whether the header expects a NaN or an infinity.
    pub fn expects_non_finite(&self) -> bool {
        self.expect.iter().any(|entry| !entry.value.is_finite())
    }

    /// How many numbers the header expects.
    pub fn expectations(&self) -> usize {
        self.expect.len()
    }
}
