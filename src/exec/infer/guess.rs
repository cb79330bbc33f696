//! What can be chosen about a launch, and the first choices to try.

use super::roles::{Grid, ParameterId, Role, Usage, add_usage};
use crate::exec::Setup;
use crate::ir::{Dimension, Function, FunctionId, GlobalId, Module, Op, Scalar, Space, TextureClass, TypeKind, Value};
use crate::launch::{
    Bind, DEFAULT_TEXTURE_SIDE, Data, Fill, Filter, Header, Layout, Step, find_kernels, override_words, workgroup_size,
};
use crate::{Options, Result, optimize_module};

/// A binding with no more numbers than this, outside any runtime-sized array, holds parameters.
const MAX_PARAMETER_NUMBERS: u64 = 64;

/// The bytes past which an array is not made longer than the launch's default length.
const MAX_ARRAY_BYTES: u64 = 4 << 20;

/// The invocations along each axis for a kernel that indexes by one, two or three, and the sizes of other dimensions.
const DEFAULT_EXTENTS: [[u32; 3]; 3] = [[4096, 1, 1], [64, 64, 1], [32, 32, 4]];
const SMALL_EXTENTS: [[u32; 3]; 3] = [[256, 1, 1], [16, 16, 1], [8, 8, 2]];
const DIMENSION_SIZES: [u32; 3] = [64, 16, 4];

const MAX_STRIDE: f64 = (1 << 24) as f64;

/// For an override without a default on which a workgroup size depends.
const WORKGROUP_OVERRIDE_VALUE: f64 = 8.0;

/// How an input may be filled: with the default random numbers, small integers or flags, zeros, an identity
/// permutation, positive floats, or large counts.
pub const FILLS: [(Fill, Option<[f64; 2]>); 7] = [
    (Fill::Random, None),
    (Fill::Random, Some([0.0, 16.0])),
    (Fill::Random, Some([0.0, 2.0])),
    (Fill::Zero, None),
    (Fill::Iota, None),
    (Fill::Random, Some([1.0, 2.0])),
    (Fill::Number(4096.0), None),
];
pub const ZERO_FILL: usize = 3;

/// One binding that the launch needs and no file gives.
pub struct Binding {
    pub id: GlobalId,
    /// The layout of its parameters, with any runtime-sized array left out.
    parameters: Option<Layout>,
    /// Whether it has contents besides parameters that the kernel reads.
    pub is_input: bool,
    default_fill: usize,
}

/// The kernels to launch, and what they need.
pub struct Interface<'a> {
    pub module: &'a Module,
    pub setup: &'a Setup,
    /// With helpers inlined and variables promoted, for the role analysis.
    inlined: Module,
    pub kernels: Vec<(FunctionId, [u32; 3])>,
    pub bindings: Vec<Binding>,
    parameters: Vec<ParameterId>,
    fixed_overrides: Vec<(String, f64)>,
    /// For each kernel, the axes whose ids it indexes by.
    pub axis_counts: Vec<usize>,
    unfiltered_samplers: Vec<GlobalId>,
    is_named: bool,
}

/// One value for everything that can be chosen.
#[derive(Clone, PartialEq)]
pub struct Guess {
    /// For each kernel.
    pub workgroups: Vec<[u32; 3]>,
    /// For each integer parameter.
    pub values: Vec<f64>,
    pub roles: Vec<Role>,
    /// For each binding: an index into [`FILLS`], the length of its array, and the size of its texture.
    pub fills: Vec<usize>,
    pub lens: Vec<u64>,
    pub texture_sizes: Vec<[u32; 3]>,
    /// The one value of all float parameters. Otherwise they rise, so that a later bound lies above an earlier one.
    pub float_value: Option<f64>,
    default_len: u64,
}

fn get_parameter_layout(module: &Module, id: GlobalId) -> Option<Layout> {
    let global = &module[id];
    let mut layout = matches!(global.space, Space::Uniform | Space::ReadOnlyStorage)
        .then(|| Layout::of(&module.types, global.ty, 0))?;
    if let Layout::Struct(members) = &mut layout {
        members.retain(|member| (1..=MAX_PARAMETER_NUMBERS).contains(&member.2.count()));
    }
    let count = layout.count();
    (count > 0 && (count <= MAX_PARAMETER_NUMBERS || matches!(layout, Layout::Struct(_)))).then_some(layout)
}

/// Whether any instruction that `matches` is given a pointer into the binding.
fn is_used_by(module: &Module, id: GlobalId, matches: fn(Op) -> bool) -> bool {
    module.functions.iter().any(|function| {
        let mut is_used = false;
        function.walk(Function::BODY, &mut |_, inst| {
            is_used |= matches(inst.op) && inst.args.iter().any(|&arg| function.root(arg) == Value::from(id));
        });
        is_used
    })
}

impl Binding {
    fn new(module: &Module, id: GlobalId) -> Binding {
        let (global, parameters) = (&module[id], get_parameter_layout(module, id));
        let texture = module.types.as_texture(global.ty);
        let has_data =
            parameters.as_ref().is_none_or(|layout| layout.count() < Layout::of(&module.types, global.ty, 1).count());
        let is_loaded = is_used_by(module, id, |op| matches!(op, Op::Load | Op::Call(_)));
        let is_input = match texture {
            Some(texture) => !texture.multisampled && !texture.is_writable(),
            None => has_data && (is_loaded || is_used_by(module, id, |op| op == Op::AtomicLoad)),
        };
        let default_fill = if is_input && (is_loaded || texture.is_some()) { 0 } else { ZERO_FILL };
        Binding { id, parameters, is_input, default_fill }
    }

    /// The index among the binding's scalars of each integer parameter, in order.
    fn list_integers(&self, module: &Module) -> Vec<ParameterId> {
        let (mut offsets, mut integers, mut index) = (Vec::new(), Vec::new(), 0);
        let Some(layout) = &self.parameters else { return integers };
        layout.each(0, &mut |offset, number| offsets.extend(number.is_integer().then_some(offset)));
        Layout::of(&module.types, module[self.id].ty, 0).each(0, &mut |offset, _| {
            integers.extend(offsets.binary_search(&offset).ok().map(|_| ParameterId::Scalar(self.id, index)));
            index += 1;
        });
        integers
    }
}

impl<'a> Interface<'a> {
    pub fn new(module: &'a Module, setup: &'a Setup) -> Result<Interface<'a>> {
        let chosen = find_kernels(module, setup.kernel.as_deref())?;
        let entries = chosen.iter().filter_map(|&id| module[id].head.entry.as_ref());
        let mut ids: Vec<GlobalId> = entries.flat_map(|entry| entry.bindings.clone()).collect();
        ids.sort();
        ids.dedup();
        let without_file = ids.into_iter().filter(|&id| !setup.files.contains_key(&module[id].name));
        let is_allowed = |id: &GlobalId| module.types.size(module[*id].ty) <= setup.limits.max_bytes;
        let bindings: Vec<_> = without_file.filter(is_allowed).map(|id| Binding::new(module, id)).collect();
        let mut parameters: Vec<_> = bindings.iter().flat_map(|binding| binding.list_integers(module)).collect();
        let unset = || module.overrides.iter().enumerate().filter(|(_, declared)| declared.init.is_none());
        let get_sizes = |doubled: Option<usize>| {
            let get_value = |index| WORKGROUP_OVERRIDE_VALUE * if Some(index) == doubled { 2.0 } else { 1.0 };
            let values: Vec<_> = unset()
                .map(|(index, declared)| {
                    (declared.name.clone(), if declared.ty.is_int() { get_value(index) } else { 1.0 })
                })
                .collect();
            let words = override_words(module, &values);
            chosen.iter().map(|&id| workgroup_size(module, id, &words)).collect::<Result<Vec<_>>>()
        };
        let (sizes, mut fixed_overrides) = (get_sizes(None)?, Vec::new());
        for (index, declared) in unset() {
            match declared.ty.is_int() {
                false => fixed_overrides.push((declared.name.clone(), 1.0)),
                true if get_sizes(Some(index)).as_ref() == Ok(&sizes) => {
                    parameters.push(ParameterId::Override(crate::ir::OverrideId::new(index)));
                }
                true => fixed_overrides.push((declared.name.clone(), WORKGROUP_OVERRIDE_VALUE)),
            }
        }
        let mut interface = Interface {
            module,
            setup,
            inlined: optimize_module(module.clone(), &Options::with_passes("inline(all=true),sroa,O1"))?.module,
            kernels: chosen.into_iter().zip(sizes).collect(),
            bindings,
            parameters,
            fixed_overrides,
            axis_counts: Vec::new(),
            unfiltered_samplers: Vec::new(),
            is_named: find_kernels(module, None)?.len() > 1,
        };
        for index in 0..interface.kernels.len() {
            let mut usage = Usage::default();
            interface.add_kernel_usage(index, DEFAULT_EXTENTS[2], &mut usage);
            interface.axis_counts.push(usage.indexed_axes.checked_ilog2().unwrap_or(0) as usize + 1);
            let is_filterable = |texture: GlobalId| {
                let class = module.types.as_texture(module[texture].ty).map(|texture| texture.class);
                matches!(class, Some(TextureClass::Sampled(Scalar::F32) | TextureClass::External))
            };
            let unfiltered = usage.sampled_textures.into_iter().filter(|&(_, texture)| !is_filterable(texture));
            interface.unfiltered_samplers.extend(unfiltered.map(|(sampler, _)| sampler));
        }
        Ok(interface)
    }

    /// Returns the workgroup counts that cover `extent`.
    fn add_kernel_usage(&self, index: usize, extent: [u32; 3], usage: &mut Usage) -> [u32; 3] {
        let (kernel, workgroup_size) = self.kernels[index];
        let extent = std::array::from_fn(|axis| if extent[axis] == 1 { workgroup_size[axis] } else { extent[axis] });
        let grid = Grid { extent, workgroup_size };
        if let Some(kernel) = self.inlined.find_function(&self.module[kernel].head.name) {
            add_usage(&self.inlined, kernel, &self.parameters, grid, usage);
        }
        grid.count_workgroups()
    }

    /// The size of the largest data file, as a width, height and depth in elements.
    fn get_file_size(&self) -> Option<[u32; 3]> {
        let (types, globals) = (&self.module.types, self.module.globals.iter());
        let sizes = globals.filter_map(|global| {
            let file = self.setup.files.get(&global.name)?;
            let shape = file.get_texture_size(1);
            let Some((offset, element)) = Layout::runtime_array(types, global.ty) else {
                types.as_texture(global.ty)?;
                // A last axis of up to four is the channels.
                let channel_count =
                    shape.map(|size| size[0]).filter(|&size| size <= 4 && shape.is_some_and(|size| size[2] > 1));
                return file.get_texture_size(channel_count.unwrap_or(1));
            };
            let len = u32::try_from(file.count_elements(types, global.ty, offset, element)).ok()?.max(1);
            let size = file.get_texture_size(types.scalars(element) as u32);
            Some(size.filter(|&size| count_elements(size) == u64::from(len)).unwrap_or([len, 1, 1]))
        });
        sizes.max_by_key(|&size| count_elements(size))
    }

    /// The guesses to start from, likeliest first.
    pub fn list_first_guesses(&self) -> Vec<Guess> {
        let Some(size @ [width, height, depth]) = self.get_file_size() else {
            let list_guesses = |extents| DIMENSION_SIZES.map(|dimension| self.create_guess(extents, dimension, None));
            return [DEFAULT_EXTENTS, SMALL_EXTENTS].into_iter().flat_map(list_guesses).collect();
        };
        let len = count_elements(size).min(u32::MAX.into()) as u32;
        let (side, cube_side) = (len.isqrt(), f64::from(len).cbrt().floor() as u32);
        let plane = if height > 1 { [width, height * depth, 1] } else { [side, side, 1] };
        let volume = if depth > 1 {
            size
        } else if height > 1 {
            plane
        } else {
            [cube_side; 3]
        };
        // An invocation may take one element, one row, or a few elements.
        let mut flat_counts = [len, plane[1], len / 2, len / 3, len / 4, len / 8, len / 16, len / 64, len / 256];
        flat_counts.sort_by(|a, b| b.cmp(a));
        let create_guess = |flat_count: u32| {
            self.create_guess([[flat_count.max(1), 1, 1], plane, volume], plane[0], Some((len.into(), plane)))
        };
        let mut guesses: Vec<_> = flat_counts.map(create_guess).into();
        guesses.dedup();
        guesses
    }

    /// `extents` are by the axes that a kernel indexes by. `file` has the elements of the data, and its size as a plane.
    fn create_guess(&self, extents: [[u32; 3]; 3], dimension: u32, file: Option<(u64, [u32; 3])>) -> Guess {
        let mut usage = Usage::default();
        let kernel_extents = || self.axis_counts.iter().map(|&count| extents[count - 1]);
        let workgroups: Vec<_> = kernel_extents()
            .enumerate()
            .map(|(index, extent)| self.add_kernel_usage(index, extent, &mut usage))
            .collect();
        usage.roles.resize(self.parameters.len(), Role::Unused);
        let has_nested_bounds = usage.roles.iter().filter(|&&role| role == Role::LoopBound).count() > 1;
        let get_value = |(index, role): (usize, &Role)| match *role {
            Role::Offset | Role::Mode => 0.0,
            Role::Unused | Role::Step | Role::ShiftCount => 1.0,
            Role::Radius => 2.0,
            Role::LoopBound if has_nested_bounds => 4.0,
            Role::Bound(value) | Role::Stride(value) if value > 0.0 => value,
            Role::Stride(_) => f64::from(dimension).powi(1 + usage.stride_ranks[index] as i32).min(MAX_STRIDE),
            _ => dimension.into(),
        };
        let default_len = file.map_or_else(|| kernel_extents().map(count_elements).max().unwrap_or(1), |file| file.0);
        let [width, height, _] = file.map_or([DEFAULT_TEXTURE_SIDE; 3], |file| file.1);
        let get_texture_size = |binding: &Binding| match self.module.types.as_texture(self.module[binding.id].ty) {
            Some(texture) if texture.dimension == Dimension::D1 => [width, 1, 1],
            Some(texture) if texture.dimension == Dimension::Cube => [width, width, 1],
            Some(texture) if texture.dimension == Dimension::D3 || texture.arrayed => extents[2],
            _ => [width, height, 1],
        };
        let mut guess = Guess {
            workgroups,
            values: usage.roles.iter().enumerate().map(get_value).collect(),
            roles: usage.roles,
            fills: self.bindings.iter().map(|binding| binding.default_fill).collect(),
            lens: Vec::new(),
            texture_sizes: self.bindings.iter().map(get_texture_size).collect(),
            float_value: None,
            default_len,
        };
        self.reset_lens(&mut guess);
        guess
    }

    /// Gives every array the default length, from which a trial lengthens it as needed.
    pub fn reset_lens(&self, guess: &mut Guess) {
        let has_files = !self.setup.files.is_empty();
        let get_len =
            |index| if has_files { guess.default_len } else { guess.default_len.min(self.get_max_len(guess, index)) };
        guess.lens = (0..self.bindings.len()).map(get_len).collect();
    }

    pub fn get_max_len(&self, guess: &Guess, binding_index: usize) -> u64 {
        let array = Layout::runtime_array(&self.module.types, self.module[self.bindings[binding_index].id].ty);
        let len = array.map_or(1, |(_, element)| (MAX_ARRAY_BYTES / self.module.types.stride(element)).max(1));
        if self.setup.files.is_empty() { len } else { len.max(guess.default_len.saturating_mul(4)) }
    }

    pub fn create_header(&self, guess: &Guess) -> Header {
        let (module, mut header) = (self.module, Header::default());
        let mut integers = guess.values.iter().copied();
        for (&(kernel, _), &workgroups) in self.kernels.iter().zip(&guess.workgroups) {
            header.steps.push(Step {
                kernel: self.is_named.then(|| module[kernel].head.name.clone()),
                workgroups,
                repeat: 1,
            });
        }
        for (index, binding) in self.bindings.iter().enumerate() {
            let global = &module[binding.id];
            let mut bind = Bind { name: global.name.clone(), ..Bind::default() };
            match module.types.kind(global.ty) {
                TypeKind::Sampler { comparison } => {
                    bind.filter =
                        (!comparison && self.unfiltered_samplers.contains(&binding.id)).then_some(Filter::Nearest);
                }
                TypeKind::Texture(_) => bind.size = Some(guess.texture_sizes[index]),
                _ => bind.len = Layout::runtime_array(&module.types, global.ty).map(|_| guess.lens[index]),
            }
            let mut floats = (1..=16).cycle().map(|step| guess.float_value.unwrap_or(f64::from(step) * 0.25));
            bind.value = binding.parameters.as_ref().map(|layout| create_data(layout, &mut integers, &mut floats));
            let (fill, range) = FILLS[guess.fills[index]];
            let default_fill =
                if global.space == Space::Storage || bind.value.is_some() { Fill::Zero } else { Fill::Random };
            if binding.is_input {
                (bind.fill, bind.range) = (Some(fill).filter(|&fill| fill != default_fill && range.is_none()), range);
            }
            header.bindings.extend((!bind.entries().is_empty()).then_some(bind));
        }
        let override_ids =
            self.parameters.iter().filter_map(|id| if let ParameterId::Override(id) = id { Some(*id) } else { None });
        header.overrides = self.fixed_overrides.clone();
        header.overrides.extend(override_ids.zip(integers).map(|(id, value)| (module[id].name.clone(), value)));
        header
    }
}

fn count_elements(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |count, &side| count.saturating_mul(side.into()))
}

fn create_data(
    layout: &Layout,
    integers: &mut dyn Iterator<Item = f64>,
    floats: &mut dyn Iterator<Item = f64>,
) -> Data {
    match layout {
        Layout::Number(number) => {
            Data::Number(if number.is_integer() { integers.next() } else { floats.next() }.unwrap_or(0.0))
        }
        Layout::List { element, len, .. } => {
            Data::List((0..*len).map(|_| create_data(element, integers, floats)).collect())
        }
        Layout::Struct(members) => Data::Table(
            members.iter().map(|(name, _, part)| (name.clone(), create_data(part, integers, floats))).collect(),
        ),
    }
}
