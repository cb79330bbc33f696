//! Texture ops. A launch's textures have one level, so levels of detail and gradients choose nothing.

use super::FaultKind;
use super::code::Call;
use super::machine::Machine;
use super::races::Touch;
use crate::ir::eval::Operand;
use crate::ir::{Dimension, Op, Scalar, TextureClass, Type, Words};
use crate::launch::{Address, Compare, Filter, Kind, Sampler, Texels};

/// The column, the row, and the slice or layer.
type Position = [i64; 3];

/// A texture and its contents.
#[derive(Clone, Copy)]
struct View<'a> {
    texels: &'a Texels,
    bytes: &'a [u8],
}

fn integer(ty: Type, word: u32) -> i64 {
    if ty.component() == Some(Scalar::I32) { (word as i32).into() } else { word.into() }
}

/// The number of the texel at `position`, if there is one.
fn texel_number(texels: &Texels, position: Position) -> Option<u32> {
    let mut axes = position.into_iter().zip(texels.size).rev();
    axes.try_fold(0, |number, (at, len)| u32::try_from(at).ok().filter(|&at| at < len).map(|at| number * len + at))
}

/// For each face of a cube: its normal, and the directions in which its columns and rows count.
const FACES: [[[f32; 3]; 3]; 6] = [
    [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, -1.0, 0.0]],
    [[-1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]],
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]],
    [[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]],
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]],
    [[0.0, 0.0, -1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]],
];

/// The face that `direction` points at, and where on it, from 0 to 1.
fn project(direction: [f32; 3]) -> (usize, [f32; 3]) {
    let along = |axis: [f32; 3]| axis.iter().zip(direction).map(|(a, b)| a * b).sum::<f32>();
    let face = (0..6).max_by(|&a, &b| along(FACES[a][0]).total_cmp(&along(FACES[b][0]))).unwrap_or(0);
    let [normal, across, down] = FACES[face].map(along);
    (face, [0.5 + 0.5 * across / normal, 0.5 + 0.5 * down / normal, 0.0])
}

fn wrap(at: i64, len: i64, address: Address) -> i64 {
    match address {
        Address::Clamp => at.clamp(0, len - 1),
        Address::Repeat => at.rem_euclid(len),
        Address::Mirror => at.rem_euclid(2 * len).min(2 * len - 1 - at.rem_euclid(2 * len)),
    }
}

fn passes(compare: Compare, reference: f64, depth: f64) -> bool {
    match compare {
        Compare::Less => reference < depth,
        Compare::LessEqual => reference <= depth,
        Compare::Greater => reference > depth,
        Compare::GreaterEqual => reference >= depth,
        Compare::Equal => reference == depth,
        Compare::NotEqual => reference != depth,
        Compare::Always => true,
        Compare::Never => false,
    }
}

impl View<'_> {
    fn texel(self, number: u32) -> [f64; 4] {
        let Texels { channels, number: kind, .. } = *self.texels;
        let mut texel = [0.0, 0.0, 0.0, 1.0];
        for (channel, value) in texel.iter_mut().enumerate().take(channels as usize) {
            *value = kind.read(&self.bytes[(number as usize * channels as usize + channel) * kind.bytes()..]);
        }
        texel
    }

    fn words(self, texel: [f64; 4]) -> Words {
        texel.iter().map(|&value| self.texels.number.word(value)).collect()
    }

    /// The texel at a position that may lie past an edge. On a cube that is on the next face.
    fn fetch(self, mut position: Position, address: Address) -> [f64; 4] {
        let size = self.texels.size.map(i64::from);
        let is_cube = self.texels.texture.dimension == Dimension::Cube;
        if is_cube && position[..2].iter().any(|at| !(0..size[0]).contains(at)) {
            let [normal, across, down] = FACES[position[2] as usize % 6];
            let [s, t] = [0, 1].map(|axis| (2 * position[axis] + 1) as f32 / size[0] as f32 - 1.0);
            let (face, [u, v, _]) = project([0, 1, 2].map(|axis| normal[axis] + s * across[axis] + t * down[axis]));
            position = [(u * size[0] as f32) as i64, (v * size[0] as f32) as i64, position[2] / 6 * 6 + face as i64];
        }
        let position =
            [0, 1, 2].map(|axis| wrap(position[axis], size[axis], if is_cube { Address::Clamp } else { address }));
        self.texel(texel_number(self.texels, position).unwrap_or(0))
    }

    /// `args` are those of the WGSL function, less the texture and the sampler.
    fn sample(self, op: Op, sampler: Sampler, args: &[Operand]) -> Option<Words> {
        let (texture, size) = (self.texels.texture, self.texels.size);
        let mut args = args.iter().peekable();
        let component = args.next_if(|arg| arg.0.is_int()).map_or(0, |arg| arg.1[0] as usize % 4);
        let given = args.next()?.1;
        let mut point = [0, 1, 2].map(|axis| given.get(axis).copied().map_or(0.0, f32::from_bits));
        let (mut axes, mut layer) =
            (given.len(), args.next_if(|_| texture.arrayed).map_or(0, |arg| integer(arg.0, arg.1[0])));
        let reference =
            sampler.compare.and_then(|compare| Some((compare, f32::from_bits(args.next()?.1[0]).clamp(0.0, 1.0))));
        let offset = args.last().filter(|arg| arg.0.is_vector() && arg.0.component() == Some(Scalar::I32));
        if texture.dimension == Dimension::Cube {
            let face;
            ((face, point), axes) = (project(point), 2);
            layer = layer.clamp(0, i64::from(size[2] / 6 - 1)) * 6 + face as i64;
        }
        let is_gather = matches!(op, Op::TextureGather | Op::TextureGatherCompare);
        let is_linear = is_gather || sampler.filter == Filter::Linear;
        let (mut corner, mut weights) = ([0, 0, layer.clamp(0, i64::from(size[2] - 1))], [0.0; 3]);
        for axis in 0..axes {
            let side = size[axis] as f32;
            let mut at = (point[axis] * side).clamp(-1e9, 1e9);
            if op == Op::TextureSampleBaseClampToEdge {
                at = at.clamp(0.5, side - 0.5);
            }
            at -= if is_linear { 0.5 } else { 0.0 };
            corner[axis] = at.floor() as i64 + offset.map_or(0, |offset| integer(offset.0, offset.1[axis]));
            weights[axis] = if is_linear { f64::from(at - at.floor()) } else { 0.0 };
        }
        // Bit `axis` of `neighbour` is a step along that axis.
        let fetch = |neighbour: usize| {
            let texel =
                self.fetch([0, 1, 2].map(|axis| corner[axis] + (neighbour >> axis & 1) as i64), sampler.address);
            reference.map_or(texel, |(compare, reference)| [passes(compare, reference.into(), texel[0]).into(); 4])
        };
        if is_gather {
            return Some(self.words([0b10, 0b11, 0b01, 0b00].map(|neighbour| fetch(neighbour)[component])));
        }
        let mut sum = [0.0; 4];
        for neighbour in 0..1 << axes {
            let share = |axis: usize| if neighbour >> axis & 1 == 1 { weights[axis] } else { 1.0 - weights[axis] };
            let weight: f64 = (0..axes).map(share).product();
            if weight > 0.0 {
                sum.iter_mut().zip(fetch(neighbour)).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Some(self.words(sum))
    }
}

impl<'a> Machine<'a> {
    fn resource(&self, memory: usize) -> Option<(usize, &'a Kind)> {
        let position = self.get_resource_index(memory)?;
        Some((position, &self.launch.resources[position].kind))
    }

    pub fn texture(&mut self, memory: usize, sampler: Option<usize>, call: &Call) {
        let Some((position, Kind::Texture(texels))) = self.resource(memory) else { return };
        let sampler = sampler.and_then(|sampler| self.resource(sampler));
        let faces = if texels.texture.dimension == Dimension::Cube { 6 } else { 1 };
        self.each_lane(call, &mut |machine, lane, args| match (call.op, sampler) {
            (op, Some((_, Kind::Sampler(sampler)))) => {
                View { texels, bytes: &machine.contents[position] }.sample(op, *sampler, args)
            }
            (Op::TextureDimensions, _) => Some(Words::from(&texels.size)),
            (Op::TextureNumLayers, _) => Some(Words::from([texels.size[2] / faces])),
            (Op::TextureNumLevels, _) => Some(Words::from([1])),
            (Op::TextureNumSamples, _) => Some(Words::from([4])),
            (Op::TextureLoad, _) => {
                let number = machine.touch_texel(memory, texels, call, lane, args)?;
                let view = View { texels, bytes: &machine.contents[position] };
                Some(view.words(view.texel(number)))
            }
            _ => {
                let start = machine.touch_texel(memory, texels, call, lane, args)? * texels.texel_bytes();
                let &(ty, words) = args.last()?;
                machine.has_stored[lane as usize] = true;
                let stored = &mut machine.trace.resources[position].stored_offsets;
                if !stored.is_empty() {
                    stored.insert_range(start as usize..(start + texels.texel_bytes()) as usize);
                }
                let channels = machine.contents[position][start as usize..].chunks_mut(texels.number.bytes());
                for (channel, &word) in channels.zip(words).take(texels.channels as usize) {
                    let value =
                        if texels.number.is_integer() { integer(ty, word) as f64 } else { f32::from_bits(word).into() };
                    texels.number.write(channel, value);
                }
                None
            }
        });
    }

    /// The number of the texel that a load or store means, which the checker hears of.
    fn touch_texel(&mut self, memory: usize, texels: &Texels, call: &Call, lane: u32, args: &[Operand]) -> Option<u32> {
        let (texture, mut position) = (texels.texture, [0; 3]);
        position.iter_mut().zip(args[0].1).for_each(|(at, &word)| *at = integer(args[0].0, word));
        let mut indices = args[1..].iter().filter(|arg| arg.0.is_int()).map(|arg| integer(arg.0, arg.1[0]));
        if texture.arrayed {
            position[2] = indices.next()?;
        }
        let (level, levels) = (indices.next().unwrap_or(0), if texture.multisampled { 4 } else { 1 });
        let Some(number) = texel_number(texels, position).filter(|_| (0..levels).contains(&level)) else {
            // WGSL drops a store that is out of bounds, and kernels rely on that.
            if call.op == Op::TextureLoad {
                self.report(FaultKind::Bounds, [call.span; 2], &|machine| {
                    let axes = if texture.arrayed { 3 } else { args[0].1.len() };
                    let has_levels = !matches!(texture.class, TextureClass::Storage { .. }) && level != 0;
                    let level = if has_levels { format!(" of level or sample {level}") } else { String::new() };
                    let (who, at, size) =
                        (machine.invocation(machine.serial(lane)), &position[..axes], &texels.size[..axes]);
                    let event = format!("{who} reads texel {at:?}{level}, where the size is {size:?}");
                    (
                        format!("out-of-bounds access to `{}`", machine.code.memories[memory].name),
                        vec![(call.span, event)],
                    )
                });
            }
            return None;
        };
        let touch = if call.op == Op::TextureLoad { Touch::read(call.span) } else { Touch::write(call.span) };
        self.offsets[lane as usize] = number;
        if let Some(conflict) = self.races.touch(memory, touch, &[lane], &self.offsets, 0) {
            let axes = if texture.arrayed { 3 } else { args[0].1.len() };
            self.report_race(memory, &format!("{:?}", &position[..axes]), &conflict);
        }
        Some(number)
    }
}
