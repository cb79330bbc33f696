//! Translates naga's types.

use naga::common::wgsl::ToWgsl;
use naga::{Handle, ImageClass, PredeclaredType, ScalarKind, StorageAccess, TypeInner};

use super::{Reader, check, interface, unsupported};
use crate::ir::*;
use crate::{Result, Span};

pub fn scalar(scalar: naga::Scalar, span: Span) -> Result<Scalar> {
    Ok(match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        (ScalarKind::Sint, 4) | (ScalarKind::AbstractInt, _) => Scalar::I32,
        (ScalarKind::Uint, 4) => Scalar::U32,
        (ScalarKind::Float, 4) | (ScalarKind::AbstractFloat, _) => Scalar::F32,
        (ScalarKind::Float, 2) => Scalar::F16,
        _ => return Err(unsupported("a number of this width", span)),
    })
}

pub fn space(space: naga::AddressSpace, span: Span) -> Result<Space> {
    Ok(match space {
        naga::AddressSpace::Function => Space::Function,
        naga::AddressSpace::Private => Space::Private,
        naga::AddressSpace::WorkGroup => Space::Workgroup,
        naga::AddressSpace::Uniform => Space::Uniform,
        naga::AddressSpace::Storage { access } if access.contains(StorageAccess::STORE) => Space::Storage,
        naga::AddressSpace::Storage { .. } => Space::ReadOnlyStorage,
        naga::AddressSpace::Handle => Space::Handle,
        _ => return Err(unsupported("this address space", span)),
    })
}

impl Reader<'_> {
    pub fn ty(&mut self, module: &mut Module, handle: Handle<naga::Type>) -> Result<Type> {
        if let Some(ty) = self.types[handle.index()] {
            return Ok(ty);
        }
        let span = check::span(self.naga.types.get_span(handle));
        let ty = match self.naga.types[handle].inner {
            TypeInner::Scalar(of) => Type::scalar(scalar(of, span)?),
            TypeInner::Vector { size, scalar: of } => Type::vector(scalar(of, span)?, size.into()),
            TypeInner::Matrix { columns, rows, scalar: of } => {
                Type::matrix(scalar(of, span)?, columns.into(), rows.into())
            }
            TypeInner::Atomic(of) => module.types.intern(TypeKind::Atomic(scalar(of, span)?)),
            TypeInner::Pointer { base, space: of } => Type::pointer(space(of, span)?, self.ty(module, base)?),
            TypeInner::Array { base, size, .. } => {
                let len = match size {
                    naga::ArraySize::Constant(len) => ArrayLen::Fixed(len.get()),
                    naga::ArraySize::Pending(len) => ArrayLen::Override(self.overridable(module, len)?),
                    naga::ArraySize::Dynamic => ArrayLen::Runtime,
                };
                let element = self.ty(module, base)?;
                module.types.intern(TypeKind::Array(element, len))
            }
            TypeInner::Struct { ref members, span: size } => self.structure(module, handle, members, size.into())?,
            TypeInner::Image { dim, arrayed, class } => {
                module.types.intern(TypeKind::Texture(texture(dim, arrayed, class, span)?))
            }
            TypeInner::Sampler { comparison } => module.types.intern(TypeKind::Sampler { comparison }),
            _ => return Err(unsupported("this type", span)),
        };
        self.types[handle.index()] = Some(ty);
        Ok(ty)
    }

    fn structure(
        &mut self,
        module: &mut Module,
        handle: Handle<naga::Type>,
        declared: &[naga::StructMember],
        size: u64,
    ) -> Result<Type> {
        let span = check::span(self.naga.types.get_span(handle));
        if let Some((builtin, _)) = self.naga.special_types.predeclared_types.iter().find(|entry| *entry.1 == handle) {
            let lanes = |size: Option<naga::VectorSize>| size.map_or(1, u32::from);
            return Ok(match *builtin {
                PredeclaredType::AtomicCompareExchangeWeakResult(of) => Types::exchange_result(scalar(of, span)?),
                PredeclaredType::ModfResult { size, scalar: of } => Types::modf_result(scalar(of, span)?, lanes(size)),
                PredeclaredType::FrexpResult { size, scalar: of } => {
                    Types::frexp_result(scalar(of, span)?, lanes(size))
                }
            });
        }
        let mut members = Vec::with_capacity(declared.len());
        for member in declared {
            let plain = Member::new(member.name.as_deref().unwrap_or_default(), self.ty(module, member.ty)?);
            members.push(Member { attributes: interface::attributes(&member.binding), ..plain });
        }
        // naga keeps offsets, not attributes. `@size` restores any offset, and unlike `@align` it
        // cannot move the struct within another.
        let align = members.iter().map(|member| module.types.align(member.ty)).max().unwrap_or(1);
        for position in 0..members.len() {
            let (next, next_align) = match declared.get(position + 1) {
                Some(next) => (next.offset.into(), module.types.align(members[position + 1].ty)),
                None => (size, align),
            };
            let (member, offset) = (&mut members[position], u64::from(declared[position].offset));
            let is_sized = !matches!(module.types.kind(member.ty), TypeKind::Array(_, ArrayLen::Runtime));
            if is_sized && (offset + module.types.size(member.ty)).next_multiple_of(next_align.into()) != next {
                member.size = Some((next - offset) as u32);
            }
        }
        let mut name = self.naga.types[handle].name.clone().unwrap_or_default();
        if crate::wgsl::is_predeclared(&name) || Op::from_name(&name).is_some() || name.starts_with("texture_") {
            name = self.unused_name(&format!("my_{name}"));
        }
        Ok(module.types.add_struct(name, members))
    }
}

fn texture(dimension: naga::ImageDimension, arrayed: bool, class: ImageClass, span: Span) -> Result<Texture> {
    let dimension = match dimension {
        naga::ImageDimension::D1 => Dimension::D1,
        naga::ImageDimension::D2 => Dimension::D2,
        naga::ImageDimension::D3 => Dimension::D3,
        naga::ImageDimension::Cube => Dimension::Cube,
    };
    let (class, multisampled) = match class {
        ImageClass::Sampled { kind, multi } => {
            (TextureClass::Sampled(scalar(naga::Scalar { kind, width: 4 }, span)?), multi)
        }
        ImageClass::Depth { multi } => (TextureClass::Depth, multi),
        ImageClass::External => (TextureClass::External, false),
        ImageClass::Storage { format, access } => {
            let format = Texture::FORMATS.into_iter().find(|&known| known == format.to_wgsl());
            let format = format.filter(|_| !access.contains(StorageAccess::ATOMIC));
            let format = format.ok_or_else(|| unsupported("this kind of storage texture", span))?;
            let (read, write) = (access.contains(StorageAccess::LOAD), access.contains(StorageAccess::STORE));
            (TextureClass::Storage { format, read, write }, false)
        }
    };
    Ok(Texture { dimension, arrayed, multisampled, class })
}
