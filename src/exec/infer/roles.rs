//! Finds how a kernel uses each integer parameter, by a forward data-flow analysis over its inlined body.
//!
//! Every scalar gets the set of parameters that it is computed from, or else the invocation ids that it varies with.
//! Where a value of the first kind meets one of the second, the operation gives the parameters a role.

use smallvec::SmallVec;

use crate::ir::{Attribute, Function, FunctionId, GlobalId, Inst, Module, Op, OverrideId, Type, Value, ValueKind};

/// Parameters past this many have no role, and larger values are not tracked scalar by scalar.
pub const MAX_PARAMETERS: usize = 128;
const MAX_TRACKED_SCALARS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterId {
    /// By its index among all the scalars of the binding's type.
    Scalar(GlobalId, u64),
    Override(OverrideId),
}

/// From the weakest evidence for a value to the strongest. A parameter keeps its strongest role.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Role {
    #[default]
    Unused,
    /// Read, but in none of the ways below.
    Other,
    /// Tested for equality.
    Mode,
    /// Added to or subtracted from an index.
    Offset,
    ShiftCount,
    /// Multiplies an index. With this value, the product steps over all lower axes of the grid. It is 0 if there are none.
    Stride(f64),
    /// Multiplies a coordinate that is then tested or multiplied again, as a convolution's stride does, or
    /// increments a loop counter.
    Step,
    /// Limits a loop counter.
    LoopBound,
    /// Divides a flat index, or limits a coordinate that is derived from one.
    Dimension,
    /// Is negated to start a window.
    Radius,
    /// Limits an invocation id. This value lets exactly the launch's invocations pass.
    Bound(f64),
}

/// The invocations to cover, and the workgroups that do.
#[derive(Clone, Copy)]
pub struct Grid {
    pub extent: [u32; 3],
    pub workgroup_size: [u32; 3],
}

impl Grid {
    pub fn count_workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.extent[axis].div_ceil(self.workgroup_size[axis]).min(u16::MAX.into()))
    }
}

#[derive(Default)]
pub struct Usage {
    /// In the order of the parameters.
    pub roles: Vec<Role>,
    /// The axes whose ids reach an address.
    pub indexed_axes: u8,
    /// For each parameter, how many strides follow it in a sum of products, which makes it a stride over that many more
    /// dimensions.
    pub stride_ranks: Vec<u32>,
    /// Each sampler with a texture that it samples.
    pub sampled_textures: Vec<(GlobalId, GlobalId)>,
}

/// What is known about one scalar.
#[derive(Clone, Copy, Default)]
struct Flow {
    /// The parameters that a uniform value is computed from, one bit each.
    parameters: u128,
    /// The constant factor on them, and whether they are multiplied together.
    factor: f64,
    is_product: bool,
    /// The grid axes that it varies with, one bit each.
    axes: u8,
    is_loop_carried: bool,
    is_data: bool,
    /// The parameters by which a varying value was multiplied.
    multipliers: u128,
    /// Its largest value in the launch, if only ids and constants decide that.
    max: Option<f64>,
}

type Flows = SmallVec<Flow, 4>;

impl Flow {
    fn is_varying(self) -> bool {
        self.axes != 0 || self.is_loop_carried || self.is_data
    }

    fn join(self, other: Flow) -> Flow {
        let joined = Flow {
            parameters: self.parameters | other.parameters,
            factor: if self.parameters != 0 { self.factor } else { other.factor },
            is_product: self.is_product | other.is_product,
            axes: self.axes | other.axes,
            is_loop_carried: self.is_loop_carried | other.is_loop_carried,
            is_data: self.is_data | other.is_data,
            multipliers: self.multipliers | other.multipliers,
            max: None,
        };
        Flow { parameters: if joined.is_varying() { 0 } else { joined.parameters }, ..joined }
    }
}

struct RoleFinder<'a> {
    module: &'a Module,
    function: &'a Function,
    parameters: &'a [ParameterId],
    grid: Grid,
    locals: Vec<Flows>,
    /// For each axis, how many values the coordinate along it takes, if invocations do several elements each.
    coordinate_extents: [f64; 3],
    usage: &'a mut Usage,
}

/// Adds what `kernel` does in a launch over `grid` to `usage`. Calls that were not inlined are not followed.
pub fn add_usage(module: &Module, kernel: FunctionId, parameters: &[ParameterId], grid: Grid, usage: &mut Usage) {
    let function = &module[kernel];
    usage.roles.resize(parameters.len(), Role::Unused);
    usage.stride_ranks.resize(parameters.len(), 0);
    let (locals, coordinate_extents) = (vec![Flows::new(); function.locals.len()], grid.extent.map(f64::from));
    let mut finder = RoleFinder { module, function, parameters, grid, locals, coordinate_extents, usage };
    for (&param, attributes) in function.params().iter().zip(&function.head.param_attributes) {
        let flows = finder.describe_input(module.type_of(function, param), attributes);
        finder.define_value(param, flows);
    }
    // A stride may be used before the coordinates that it steps over, so the second pass knows all their extents.
    for _ in 0..2 {
        function.walk(Function::BODY, &mut |_, inst| finder.visit_inst(inst));
    }
}

impl RoleFinder<'_> {
    fn describe_input(&self, ty: Type, attributes: &[Attribute]) -> Flows {
        if let Some(declared) = self.module.types.as_struct(ty) {
            return declared
                .members
                .iter()
                .flat_map(|member| self.describe_input(member.ty, &member.attributes))
                .collect();
        }
        let (Grid { extent, workgroup_size }, counts) = (self.grid, self.grid.count_workgroups());
        let describe_axis = |axis: usize| {
            let (axes, size) = match Attribute::builtin(attributes).unwrap_or_default() {
                "global_invocation_id" => (1 << axis, extent[axis]),
                "workgroup_id" => (1 << axis, counts[axis]),
                "local_invocation_id" => (u8::from(workgroup_size[axis] > 1) << axis, workgroup_size[axis]),
                "local_invocation_index" => {
                    (1, workgroup_size.iter().fold(1u32, |all, &size| all.saturating_mul(size)))
                }
                "num_workgroups" => (0, counts[axis] + 1),
                _ => return Flow { is_data: true, ..Flow::default() },
            };
            Flow { axes, max: Some(f64::from(size) - 1.0), ..Flow::default() }
        };
        (0..self.module.types.scalars(ty).min(3) as usize).map(describe_axis).collect()
    }

    fn describe_parameter(&mut self, id: ParameterId) -> Flow {
        let index = self.parameters.iter().take(MAX_PARAMETERS).position(|&parameter| parameter == id);
        Flow { parameters: index.map_or(0, |index| 1 << index), factor: 1.0, ..Flow::default() }
    }

    fn define_value(&mut self, value: Value, flows: Flows) {
        value.local().into_iter().for_each(|local| self.locals[local.index()] = flows.clone());
    }

    /// At least one entry. A value with fewer entries than scalars repeats its last.
    fn get_flows(&mut self, value: Value) -> Flows {
        let flows = match value.kind() {
            ValueKind::Local(id) => self.locals[id.index()].clone(),
            ValueKind::Override(id) => [self.describe_parameter(ParameterId::Override(id))].into(),
            ValueKind::Const(id) if self.module[id].ty.lanes().is_some() => {
                let (constant, is_float) =
                    (&self.module[id], self.module[id].ty.component().is_some_and(|scalar| scalar.is_float()));
                let to_number = |word: u32| if is_float { f32::from_bits(word).into() } else { f64::from(word as i32) };
                let words = (0..self.module.types.scalars(constant.ty) as usize)
                    .map(|index| constant.words.get(index).copied());
                words.map(|word| Flow { max: Some(to_number(word.unwrap_or(0))), ..Flow::default() }).collect()
            }
            _ => Flows::new(),
        };
        if flows.is_empty() { [Flow::default()].into() } else { flows }
    }

    fn assign_role(&mut self, parameters: u128, role: Role) {
        let roles = self.usage.roles.iter_mut().take(MAX_PARAMETERS).enumerate();
        for (_, known) in roles.filter(|(index, known)| parameters >> index & 1 == 1 && **known < role) {
            *known = role;
        }
    }

    fn count_scalars(&self, value: Value) -> usize {
        let ty = self.module.type_of(self.function, value);
        if self.module.types.is_constructible(ty) {
            self.module.types.scalars(ty).min(MAX_TRACKED_SCALARS) as usize
        } else {
            1
        }
    }

    fn visit_inst(&mut self, inst: &Inst) {
        let function = self.function;
        let args: Vec<Flows> = inst.args.iter().map(|&arg| self.get_flows(arg)).collect();
        let get_scalar = |arg: usize, index: usize| args[arg][index.min(args[arg].len() - 1)];
        let join_all = || args.iter().flatten().copied().fold(Flow::default(), Flow::join);
        let scalar_count = inst.result().map_or(0, |result| self.count_scalars(result));
        if inst.op == Op::Access || inst.op.is_texture() {
            self.usage.indexed_axes |= join_all().axes;
        }
        if !matches!(inst.op, Op::Extract | Op::Swizzle(_)) {
            self.assign_role(args.iter().flatten().fold(0, |all, flow| all | flow.parameters), Role::Other);
        }
        let flows: Flows = match inst.op {
            Op::For(_) | Op::Loop => {
                let first_init = inst.args.len() - inst.inits().len();
                let initial = (first_init > 0).then_some(&args[0]).into_iter().chain(&args[first_init..]);
                for (&param, flows) in function[inst.regions[0]].params.iter().zip(initial) {
                    let carried = Flow { is_loop_carried: true, ..Flow::default() };
                    self.define_value(param, flows.iter().map(|flow| flow.join(carried)).collect());
                }
                if first_init > 0 {
                    let (end, step, counter) = (args[1][0], args[2][0], function[inst.regions[0]].params[0]);
                    self.assign_role(end.parameters, Role::LoopBound);
                    self.assign_role(step.parameters, Role::Step);
                    let max = end.max.filter(|_| !end.is_varying()).map(|max| max - 1.0);
                    counter.local().into_iter().for_each(|local| self.locals[local.index()][0].max = max);
                }
                return;
            }
            Op::Exit(target) => {
                for (&result, flows) in function[target].results.iter().zip(&args) {
                    let known = result.local().map_or_default(|local| self.locals[local.index()].clone());
                    let joined = flows
                        .iter()
                        .enumerate()
                        .map(|(index, &flow)| known.get(index).map_or(flow, |known| known.join(flow)));
                    self.define_value(result, joined.collect());
                }
                return;
            }
            Op::Repeat(_) => {
                let increments =
                    inst.args.iter().filter_map(|&arg| function.computed(arg)).filter(|update| update.0 == Op::Add);
                for &operand in increments.flat_map(|update| update.1) {
                    let parameters = self.get_flows(operand)[0].parameters;
                    self.assign_role(parameters, Role::Step);
                }
                return;
            }
            Op::Switch => return self.assign_role(args[0][0].parameters, Role::Mode),
            op if op.is_construct() => return,
            Op::Load => self.describe_load(inst.args[0], scalar_count, args[0][0]),
            Op::Extract => match self.module.as_word(inst.args[1]) {
                Some(index) => {
                    let start = self.module.types.scalars_before(self.module.type_of(function, inst.args[0]), index);
                    (0..scalar_count).map(|offset| get_scalar(0, start as usize + offset)).collect()
                }
                None => [args[0].iter().copied().fold(Flow::default(), Flow::join)].into(),
            },
            Op::Swizzle(swizzle) => swizzle.lanes().iter().map(|&lane| get_scalar(0, lane.into())).collect(),
            Op::Construct => {
                let parts = inst.args.iter().enumerate().map(|(arg, &value)| (arg, self.count_scalars(value)));
                parts
                    .flat_map(|(arg, count)| (0..count).map(move |index| get_scalar(arg, index)))
                    .take(scalar_count)
                    .collect()
            }
            Op::Convert | Op::Bitcast | Op::Ceil | Op::Floor => args[0].clone(),
            Op::Neg => {
                self.assign_role(join_all().parameters, Role::Radius);
                [join_all()].into()
            }
            Op::Dot => {
                let products: Flows = (0..self.count_scalars(inst.args[0]))
                    .map(|index| self.combine_scalars(Op::Mul, get_scalar(0, index), get_scalar(1, index)))
                    .collect();
                products
                    .into_iter()
                    .reduce(|sum, product| self.combine_scalars(Op::Add, sum, product))
                    .into_iter()
                    .collect()
            }
            op if op.is_texture() => {
                let mut handles = inst.args.iter().filter_map(|arg| arg.global());
                self.usage
                    .sampled_textures
                    .extend(handles.next().zip(handles.next()).map(|(texture, sampler)| (sampler, texture)));
                [Flow { is_data: op != Op::TextureDimensions, ..Flow::default() }].into()
            }
            op if op.is_pure() && args.len() == 2 && op != Op::Access => (0..scalar_count)
                .map(|index| self.combine_scalars(op, get_scalar(0, index), get_scalar(1, index)))
                .collect(),
            op if op.is_pure() => (0..scalar_count)
                .map(|index| (0..args.len()).map(|arg| get_scalar(arg, index)).fold(Flow::default(), Flow::join))
                .collect(),
            _ => [join_all().join(Flow { is_data: true, ..Flow::default() })].into(),
        };
        inst.result().into_iter().for_each(|result| self.define_value(result, flows.clone()));
    }

    fn describe_load(&mut self, pointer: Value, scalar_count: usize, address: Flow) -> Flows {
        let (types, (root, indices)) = (&self.module.types, self.function.path(pointer));
        let is_parameter = |global: &GlobalId| {
            self.parameters.iter().any(|parameter| matches!(parameter, ParameterId::Scalar(id, _) if id == global))
        };
        let location = root.global().filter(is_parameter).and_then(|global| {
            let descend = |(start, ty): (u64, Type), &index: &Value| {
                let index = self.module.as_word(index)?;
                Some((start + types.scalars_before(ty, index), types.part(ty, index)?))
            };
            Some((global, indices.iter().try_fold((0, self.module[global].ty), descend)?.0))
        });
        match location {
            Some((global, start)) => (start..start + scalar_count as u64)
                .map(|index| self.describe_parameter(ParameterId::Scalar(global, index)))
                .collect(),
            None => [Flow { is_data: true, axes: address.axes, ..Flow::default() }].into(),
        }
    }

    fn combine_scalars(&mut self, op: Op, a: Flow, b: Flow) -> Flow {
        let mut result = a.join(b);
        result.max = a.max.zip(b.max).and_then(|(a_max, b_max)| match op {
            Op::Add => Some(a_max + b_max),
            Op::Sub => Some(a_max - if b.is_varying() { 0.0 } else { b_max }),
            Op::Mul => Some(a_max * b_max),
            Op::Shl => Some(a_max * b_max.exp2()),
            Op::Div if !b.is_varying() => Some((a_max / b_max).floor()),
            Op::Shr if !b.is_varying() => Some((a_max / b_max.exp2()).floor()),
            Op::Rem => Some(a_max.min(b_max - 1.0)),
            Op::And | Op::Min => Some(a_max.min(b_max)),
            _ => None,
        });
        if matches!(op, Op::Shl | Op::Shr) {
            self.assign_role(b.parameters, Role::ShiftCount);
        }
        for (flow, other) in [(a, b), (b, a)] {
            let is_combined = other.parameters != 0 || other.axes & !flow.axes != 0;
            if let Some(max) = flow.max.filter(|_| is_combined && flow.axes.is_power_of_two()) {
                let extent = &mut self.coordinate_extents[flow.axes.ilog2() as usize];
                *extent = extent.max(max + 1.0);
            }
        }
        for (index, rank) in self.usage.stride_ranks.iter_mut().enumerate().take(MAX_PARAMETERS) {
            if op == Op::Add && result.multipliers >> index & 1 == 1 {
                *rank = (result.multipliers >> index >> 1).count_ones().max(*rank);
            }
        }
        let (uniform, other) = if a.parameters != 0 { (a, b) } else { (b, a) };
        match op {
            Op::Eq | Op::Ne if !other.is_varying() => self.assign_role(result.parameters, Role::Mode),
            _ if other.is_varying() => {
                result.multipliers |= self.assign_role_by_use(op, uniform, other, a.parameters != 0)
            }
            Op::Sub if a.parameters != 0 => {
                self.assign_role(b.parameters, Role::Offset);
                result.parameters = a.parameters;
            }
            Op::Mul if other.parameters != 0 => (result.factor, result.is_product) = (a.factor * b.factor, true),
            Op::Mul => result.factor *= other.max.unwrap_or(1.0),
            Op::Shl if a.parameters != 0 => result.factor *= b.max.unwrap_or(0.0).exp2(),
            Op::Div if a.parameters != 0 => result.factor /= b.max.unwrap_or(1.0),
            Op::Shr if a.parameters != 0 => result.factor /= b.max.unwrap_or(0.0).exp2(),
            _ => {}
        }
        // An offset is assumed to be zero, so it leaves an id's range as it is.
        if matches!(op, Op::Add | Op::Sub) && uniform.parameters != 0 && other.is_varying() {
            result.max = other.max;
        }
        result
    }

    /// Assigns the role for `op` on a `uniform` and a `varying` operand. Returns the parameters that multiply the result.
    fn assign_role_by_use(&mut self, op: Op, uniform: Flow, varying: Flow, is_uniform_first: bool) -> u128 {
        let solve_for_each = |total: f64| {
            let degree = if uniform.is_product { uniform.parameters.count_ones() } else { 1 };
            (total / uniform.factor.abs()).powf(1.0 / f64::from(degree)).round().clamp(1.0, i32::MAX.into())
        };
        let is_comparison = matches!(op, Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Min);
        if is_comparison || op == Op::Mul && uniform.parameters != 0 {
            self.assign_role(varying.multipliers, Role::Step);
        }
        let role = match op {
            _ if is_comparison => match varying.max {
                Some(max) if varying.axes != 0 => Role::Bound(solve_for_each(max + 1.0)),
                _ if varying.is_loop_carried && varying.axes == 0 && !varying.is_data => Role::LoopBound,
                _ => Role::Dimension,
            },
            Op::Div | Op::Rem if !is_uniform_first => Role::Dimension,
            Op::Mul => {
                let lower_axes = &self.coordinate_extents[..varying.axes.checked_ilog2().unwrap_or(0) as usize];
                let span = lower_axes.iter().product::<f64>();
                Role::Stride(if lower_axes.is_empty() { 0.0 } else { solve_for_each(span) })
            }
            Op::Add | Op::Sub => Role::Offset,
            _ => Role::Other,
        };
        self.assign_role(uniform.parameters, role);
        if op == Op::Mul && !uniform.is_product { uniform.parameters } else { 0 }
    }
}
