//! Parses IR text: types and module-scope declarations.

use rustc_hash::FxHashMap;

use super::instructions::BodyParser;
use super::lexer::{Kind, Lexer, Token};
use super::trivia::preamble;
use crate::ir::*;
use crate::{Result, limits};

/// Reads and verifies a module in IR text.
pub fn parse(source: &str) -> Result<Module> {
    let mut module = Module::default();
    module.preamble = preamble(source);
    let types = module.types.structs().map(|(ty, declared)| (declared.name.clone(), Declared::Type(ty)));
    let mut parser = Parser { tokens: Lexer::new(source), scope: types.collect(), depth: 0 };
    while parser.tokens.next.kind != Kind::End {
        parser.declaration(&mut module)?;
    }
    Ok(module)
}

#[derive(Clone, Copy)]
pub enum Declared {
    Type(Type),
    Value(Value),
    Function(FunctionId),
}

pub struct Parser<'a> {
    pub tokens: Lexer<'a>,
    pub scope: FxHashMap<String, Declared>,
    depth: usize,
}

/// The attributes before a declaration. Each kind of declaration takes those that it allows.
#[derive(Default)]
struct Attributes<'a> {
    plain: Vec<(Token<'a>, Attribute)>,
    workgroup_size: Vec<Formula>,
}

const STAGE_IO: [&str; 5] = ["builtin", "location", "interpolate", "invariant", "blend_src"];

impl Attributes<'_> {
    fn take(&mut self, names: &[&str]) -> Vec<Attribute> {
        self.plain.extract_if(.., |(name, _)| names.contains(&name.text)).map(|(_, attribute)| attribute).collect()
    }

    fn number<T: std::str::FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        let Some(at) = self.plain.iter().position(|(token, _)| token.text == name) else { return Ok(None) };
        let (token, attribute) = self.plain.remove(at);
        let number = attribute.args.join(",").trim_end_matches('u').parse();
        number.map(Some).map_err(|_| token.error(format!("`@{name}` takes one whole number")))
    }

    fn finish(self) -> Result<()> {
        let Some((name, _)) = self.plain.first() else { return Ok(()) };
        let others = ["group", "binding", "id", "align", "size", "compute", "vertex", "fragment", "workgroup_size"];
        let known = STAGE_IO.into_iter().chain(others).chain(["diagnostic", "keep", "checked"]);
        Err(name.error(format!("`@{}` does not belong here", name.text)).suggest(name.text, known))
    }
}

impl<'a> Parser<'a> {
    /// Goes one level deeper, within the limit on nesting.
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::REGION_DEPTH {
            return Err(self.tokens.next.error(format!("this nests more than {} deep", limits::REGION_DEPTH)));
        }
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn lookup(&self, name: Token) -> Result<Declared> {
        self.scope.get(name.text).copied().ok_or_else(|| {
            let mut known: Vec<&str> = self.scope.keys().map(String::as_str).collect();
            known.sort_unstable();
            name.error(format!("`{}` is not declared above", name.text)).suggest(name.text, known)
        })
    }

    fn name(&mut self) -> Result<Token<'a>> {
        let name = self.tokens.expect_kind(Kind::Word, "a name")?;
        let reserved = naga::keywords::wgsl::RESERVED_SET.contains(name.text);
        if reserved || name.text.contains('.') || name.text == "_" || name.text.starts_with("__") {
            return Err(name.error(format!("WGSL does not allow `{}` as a name", name.text)));
        }
        Ok(name)
    }

    fn declare(&mut self, name: Token, declared: Declared) -> Result<()> {
        match self.scope.insert(name.text.into(), declared) {
            Some(_) => Err(name.error(format!("`{}` is declared twice", name.text))),
            None => Ok(()),
        }
    }

    fn words(&mut self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        let mut more = self.tokens.eat("(") && !self.tokens.eat(")");
        while more {
            let kind = if self.tokens.next.kind == Kind::Number { Kind::Number } else { Kind::Word };
            words.push(self.tokens.expect_kind(kind, "a name or a number")?.text.into());
            more = self.tokens.continues(")")?;
        }
        Ok(words)
    }

    fn attributes(&mut self, module: &mut Module) -> Result<Attributes<'a>> {
        let mut attributes = Attributes::default();
        while self.tokens.eat("@") {
            let name = self.tokens.expect_kind(Kind::Word, "an attribute")?;
            if name.text == "workgroup_size" {
                self.tokens.expect("(")?;
                while attributes.workgroup_size.is_empty() || self.tokens.continues(")")? {
                    attributes.workgroup_size.push(self.formula(module, None)?);
                }
            }
            attributes.plain.push((name, Attribute::new(name.text, self.words()?)));
        }
        Ok(attributes)
    }

    fn stage_io(&mut self, module: &mut Module) -> Result<Vec<Attribute>> {
        let mut attributes = self.attributes(module)?;
        let taken = attributes.take(&STAGE_IO);
        attributes.finish().map(|()| taken)
    }

    fn formula(&mut self, module: &mut Module, expected: Option<Type>) -> Result<Formula> {
        let start = self.tokens.next;
        let mut body = BodyParser::new(self, Builder::new(module, Head::default()));
        let value = body.operand()?;
        let steps = body.finish();
        let is_static = |value: &Value| value.global().is_none();
        if !is_static(&value) || !steps.insts.iter().all(|inst| inst.op.is_pure() && inst.args.iter().all(is_static)) {
            return Err(start.error("only constants, overrides and pure ops on them can stand here"));
        }
        let ty = module.type_of(&steps, value);
        match expected {
            Some(expected) if ty != expected => Err(start.error(format!("expected {}", module.type_name(expected)))),
            None if !ty.is_int() => Err(start.error("expected an integer")),
            _ => Ok(Formula { steps, value }),
        }
    }

    fn initializer(&mut self, module: &mut Module, ty: Type) -> Result<Option<Formula>> {
        self.tokens.eat("=").then(|| self.formula(module, Some(ty))).transpose()
    }

    fn declaration(&mut self, module: &mut Module) -> Result<()> {
        const KEYWORDS: [&str; 9] =
            ["enable", "requires", "diagnostic", "struct", "const", "override", "derived", "var", "fn"];
        let mut attributes = self.attributes(module)?;
        let keyword = self.tokens.next;
        if !KEYWORDS.contains(&keyword.text) {
            return Err(self.tokens.expected("a declaration").suggest(keyword.text, KEYWORDS));
        }
        match self.tokens.take().text {
            "enable" => module.enables.push(self.name()?.text.into()),
            "requires" => module.requires.push(self.name()?.text.into()),
            "diagnostic" => module.diagnostics.push(Attribute::new("diagnostic", self.words()?)),
            "struct" => self.structure(module)?,
            "const" => {
                let (name, ty) = self.typed_name(module)?;
                let value = self.initializer(module, ty)?.map(|init| init.value).filter(|value| value.is_const());
                let value = value.ok_or_else(|| name.error("a `const` needs a constant value"))?;
                module.named_constants.push((name.text.into(), value));
                self.declare(name, Declared::Value(value))?;
            }
            "override" | "derived" => {
                let (name, ty) = self.typed_name(module)?;
                let (init, derived) = (self.initializer(module, ty)?, keyword.text == "derived");
                if !ty.is_scalar() || (derived && init.is_none()) {
                    return Err(name.error("an override is a scalar, and a derived one needs a value"));
                }
                self.declare(name, Declared::Value(OverrideId::new(module.overrides.len()).into()))?;
                module.overrides.push(Override {
                    name: name.text.into(),
                    id: attributes.number("id")?,
                    ty,
                    init,
                    derived,
                });
            }
            "var" => self.global(module, &mut attributes)?,
            _ => self.function(module, &mut attributes)?,
        }
        self.tokens.eat(";");
        attributes.finish()
    }

    fn typed_name(&mut self, module: &mut Module) -> Result<(Token<'a>, Type)> {
        let name = self.name()?;
        self.tokens.expect(":")?;
        Ok((name, self.ty(module)?))
    }

    fn structure(&mut self, module: &mut Module) -> Result<()> {
        let name = self.name()?;
        if Op::from_name(name.text).is_some() || self.starts_type(name.text) {
            return Err(name.error(format!("`{}` already names an op or a type", name.text)));
        }
        self.tokens.expect("{")?;
        let mut members: Vec<Member> = Vec::new();
        while members.is_empty() || self.tokens.continues("}")? {
            let mut attributes = self.attributes(module)?;
            let (name, ty) = self.typed_name(module)?;
            let (align, size) = (attributes.number::<u32>("align")?, attributes.number::<u32>("size")?);
            if !align.is_none_or(u32::is_power_of_two)
                || size.is_some_and(|size| u64::from(size) < module.types.size(ty))
            {
                return Err(name.error("`@align` must be a power of two, and `@size` at least the type's size"));
            }
            members.push(Member { align, size, attributes: attributes.take(&STAGE_IO), ..Member::new(name.text, ty) });
            attributes.finish()?;
        }
        self.declare(name, Declared::Type(module.types.add_struct(name.text.into(), members)))
    }

    /// An address space, after the `<`, given the access mode that follows it or the pointee.
    fn space(&mut self, name: Token) -> Result<Space> {
        let access = if self.tokens.eat(",") { Some(self.tokens.take().text) } else { None };
        let access = access.or((name.text == "storage").then_some("read"));
        self.tokens.expect(">")?;
        let spaces = Space::ALL.into_iter().filter(|&space| space != Space::Handle);
        spaces.clone().find(|space| space.spelling() == (name.text, access)).ok_or_else(|| {
            name.error("unknown address space or access mode")
                .suggest(name.text, spaces.map(|space| space.spelling().0))
        })
    }

    fn global(&mut self, module: &mut Module, attributes: &mut Attributes) -> Result<()> {
        let space = if self.tokens.eat("<") {
            let name = self.tokens.take();
            self.space(name)?
        } else {
            Space::Handle
        };
        let (name, ty) = self.typed_name(module)?;
        let init = self.initializer(module, ty)?;
        let binding = attributes.number("group")?.zip(attributes.number("binding")?);
        let is_handle = matches!(module.types.kind(ty), TypeKind::Texture(_) | TypeKind::Sampler { .. });
        let problem = match space {
            Space::Function => Some("a module-scope variable cannot be in the function address space"),
            _ if is_handle != (space == Space::Handle) => Some("only textures and samplers have no address space"),
            Space::Private | Space::Workgroup if binding.is_some() => Some("this variable cannot have a binding"),
            Space::Private if !module.types.is_constructible(ty) => Some("a private variable cannot have this type"),
            Space::Private => None,
            _ if init.is_some() => Some("only a private variable can have a first value"),
            Space::Workgroup => None,
            _ => binding.is_none().then_some("this variable needs `@group` and `@binding`"),
        };
        if let Some(problem) = problem {
            return Err(name.error(problem));
        }
        let binding = binding.map(|(group, binding)| Binding { group, binding });
        let id = module.add_global(Global { name: name.text.into(), space, ty, binding, init });
        self.declare(name, Declared::Value(id.into()))
    }

    fn function(&mut self, module: &mut Module, attributes: &mut Attributes) -> Result<()> {
        let name = self.name()?;
        let stages = [Stage::Compute, Stage::Vertex, Stage::Fragment];
        let stage = stages.into_iter().find(|stage| !attributes.take(&[stage.name()]).is_empty());
        let workgroup_size = std::mem::take(&mut attributes.workgroup_size);
        attributes.take(&["workgroup_size"]);
        if (stage == Some(Stage::Compute)) == workgroup_size.is_empty() || workgroup_size.len() > 3 {
            return Err(name.error("`@compute` goes with a `@workgroup_size` of one to three numbers"));
        }
        let entry = stage.map(|stage| EntryPoint { stage, workgroup_size, bindings: Vec::new() });
        let diagnostics = attributes.take(&["diagnostic"]);
        let is_checked = !attributes.take(&["checked"]).is_empty();
        let mut head = Head { name: name.text.into(), entry, diagnostics, is_checked, ..Head::default() };

        let mut params = Vec::new();
        self.tokens.expect("(")?;
        let mut more = !self.tokens.eat(")");
        while more {
            head.param_attributes.push(self.stage_io(module)?);
            let param = self.tokens.expect_kind(Kind::Local, "a parameter such as `%x`")?;
            self.tokens.expect(":")?;
            params.push((param, self.ty(module)?));
            more = self.tokens.continues(")")?;
        }
        if self.tokens.eat("->") {
            head.result_attributes = self.stage_io(module)?;
            head.result = Some(self.ty(module)?).filter(|&ty| module.types.is_constructible(ty));
            head.result.ok_or_else(|| name.error("a function cannot return this type"))?;
        }
        let function = BodyParser::new(self, Builder::new(module, head)).function(&params)?;
        let id = module.add_function(function);
        verify_function(module, id)?;

        if stage.is_some() {
            let mut bindings = module.globals_used(id);
            for kept in attributes.take(&["keep"]).iter().flat_map(|keep| &keep.args) {
                let global = module.global_ids().find(|&global| module[global].name == *kept);
                bindings
                    .push(global.ok_or_else(|| name.error(format!("`@keep` names `{kept}`, which is no variable")))?);
            }
            bindings.retain(|&global| module[global].binding.is_some());
            bindings.sort_unstable();
            bindings.dedup();
            module[id].head.entry.iter_mut().for_each(|entry| entry.bindings.clone_from(&bindings));
        }
        self.declare(name, Declared::Function(id))
    }

    /// Whether a type can start with `word`.
    pub fn starts_type(&self, word: &str) -> bool {
        matches!(self.scope.get(word), Some(Declared::Type(_)))
            || word == "array"
            || numeric(word, || Some(Scalar::F32)).is_some()
    }

    fn scalar_argument(&mut self) -> Result<Scalar> {
        self.tokens.expect("<")?;
        let scalar = Scalar::ALL.into_iter().find(|scalar| scalar.name() == self.tokens.next.text);
        let scalar = scalar.ok_or_else(|| self.tokens.expected("a scalar type"))?;
        self.tokens.take();
        self.tokens.expect(">").map(|()| scalar)
    }

    pub fn ty(&mut self, module: &mut Module) -> Result<Type> {
        let name = self.tokens.expect_kind(Kind::Word, "a type")?;
        let kind = match name.text {
            "atomic" => match self.scalar_argument()? {
                scalar if scalar.is_int() => TypeKind::Atomic(scalar),
                _ => return Err(name.error("an atomic holds an i32 or a u32")),
            },
            "array" => {
                self.tokens.expect("<")?;
                let element = self.inner_type(module)?;
                let len = if self.tokens.eat(",") { self.array_len(module)? } else { ArrayLen::Runtime };
                self.tokens.expect(">")?;
                TypeKind::Array(element, len)
            }
            "ptr" => {
                self.tokens.expect("<")?;
                let space = self.tokens.take();
                self.tokens.expect(",")?;
                let pointee = self.inner_type(module)?;
                return Ok(Type::pointer(self.space(space)?, pointee));
            }
            "sampler" | "sampler_comparison" => TypeKind::Sampler { comparison: name.text != "sampler" },
            text if text.starts_with("texture_") => TypeKind::Texture(self.texture(name)?),
            text => {
                let ty = match self.scope.get(text) {
                    Some(&Declared::Type(ty)) => Some(ty),
                    _ => numeric(text, || self.scalar_argument().ok()),
                };
                let structs = module.types.structs().map(|(_, declared)| declared.name.as_str());
                let known = structs.chain(["bool", "i32", "u32", "f32", "f16", "array", "atomic"]);
                return ty.ok_or_else(|| name.error(format!("`{text}` is not a type")).suggest(text, known));
            }
        };
        Ok(module.types.intern(kind))
    }

    fn inner_type(&mut self, module: &mut Module) -> Result<Type> {
        let start = self.tokens.next;
        self.descend()?;
        let ty = self.ty(module)?;
        self.ascend();
        match module.types.kind(ty) {
            TypeKind::Pointer(..) | TypeKind::Texture(_) | TypeKind::Sampler { .. } => {
                Err(start.error("memory cannot hold this type"))
            }
            _ => Ok(ty),
        }
    }

    fn array_len(&mut self, module: &mut Module) -> Result<ArrayLen> {
        let start = self.tokens.next;
        let value = self.formula(module, None)?.value;
        match (value.kind(), module.as_int(value)) {
            (ValueKind::Override(id), _) => Ok(ArrayLen::Override(id)),
            (_, Some(len @ 1..)) => Ok(ArrayLen::Fixed(len as u32)),
            _ => Err(start.error("an array's length is a positive number or an override")),
        }
    }

    fn texture(&mut self, name: Token) -> Result<Texture> {
        let has = |part| name.text.contains(part);
        let class = if has("external") {
            TextureClass::External
        } else if has("depth") {
            TextureClass::Depth
        } else if has("storage") {
            self.tokens.expect("<")?;
            let word = self.tokens.take();
            let format = Texture::FORMATS.into_iter().find(|&format| format == word.text);
            let format =
                format.ok_or_else(|| word.error("unknown texel format").suggest(word.text, Texture::FORMATS))?;
            self.tokens.expect(",")?;
            let (read, write) = match self.tokens.take() {
                Token { text: "read", .. } => (true, false),
                Token { text: "write", .. } => (false, true),
                Token { text: "read_write", .. } => (true, true),
                other => return Err(other.error("expected `read`, `write` or `read_write`")),
            };
            self.tokens.expect(">")?;
            TextureClass::Storage { format, read, write }
        } else {
            TextureClass::Sampled(self.scalar_argument()?)
        };
        let dimensions = [("1d", Dimension::D1), ("3d", Dimension::D3), ("cube", Dimension::Cube)];
        let dimension = dimensions.into_iter().find(|(part, _)| has(part)).map_or(Dimension::D2, |found| found.1);
        let texture = Texture { dimension, arrayed: has("array"), multisampled: has("multisampled"), class };
        if texture.base_name() == name.text { Ok(texture) } else { Err(name.error("unknown texture type")) }
    }
}

/// A scalar, vector or matrix type. `argument` reads the `<f32>` of the long form.
fn numeric(name: &str, argument: impl FnOnce() -> Option<Scalar>) -> Option<Type> {
    let (columns, rows, suffix) = match *name.as_bytes() {
        [b'v', b'e', b'c', rows @ b'2'..=b'4', ref suffix @ ..] => (b'1', rows, suffix),
        [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4', ref suffix @ ..] => (columns, rows, suffix),
        _ => return Scalar::ALL.into_iter().find(|scalar| scalar.name() == name).map(Type::scalar),
    };
    let scalar = match suffix {
        b"" => argument()?,
        b"i" => Scalar::I32,
        b"u" => Scalar::U32,
        b"f" => Scalar::F32,
        b"h" => Scalar::F16,
        _ => return None,
    };
    (columns == b'1' || scalar.is_float()).then(|| Type::matrix(scalar, (columns - b'0').into(), (rows - b'0').into()))
}
