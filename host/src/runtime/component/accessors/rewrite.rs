//! Adding accessors to a component. Each new item goes last of its kind, so no index changes.

use wasm_encoder::{
    Alias, BlockType, CanonicalFunctionSection, CanonicalOption, CodeSection, Component,
    ComponentAliasSection, ComponentExportKind, ComponentExportSection, ComponentSectionId,
    ComponentTypeSection, Encode, ExportKind, ExportSection, Function, FunctionSection,
    InstructionSink, PrimitiveValType, RawSection, Section, SectionId, TypeSection, ValType,
};
use wasmparser::BinaryReader;

use super::survey::{Module, Survey};
use super::{Accessors, Operation, Uncopyable, name};

/// What a module exports them as.
const ACCESSOR: &str = "alongside:accessor";
const MEMORY: &str = "alongside:memory";

/// The order that a module's sections must have. Custom ones may stand anywhere.
const ORDER: [SectionId; 13] = {
    use SectionId::*;
    [
        Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount,
        Code, Data,
    ]
};

pub(super) fn component(bytes: &[u8], survey: &Survey) -> Result<(Vec<u8>, Accessors), Uncopyable> {
    let all =
        survey.instances.iter().map(|(instance, module)| (*instance, &survey.modules[module]));
    // Handles are reached through any accessor, so there must be one.
    let chosen: Vec<_> = all
        .enumerate()
        .filter(|(nth, (_, module))| {
            *nth == 0 || module.memory.is_some() || !module.globals.is_empty()
        })
        .map(|(_, instance)| instance)
        .collect();

    let mut component = Component::new();
    for (id, start, data) in sections(bytes)? {
        let is_module = id == u8::from(ComponentSectionId::CoreModule);
        match chosen.iter().find(|(_, module)| is_module && module.range.start == start) {
            Some((_, module)) => {
                component.section(&RawSection { id, data: &with_accessor(data, module)? })
            }
            None => component.section(&RawSection { id, data }),
        };
    }
    let accessors = Accessors {
        globals: chosen.iter().map(|(_, module)| count(module.globals.len())).collect(),
        memory: chosen.iter().position(|(_, module)| module.memory.is_some()),
    };
    let instances: Vec<_> = chosen.iter().map(|(instance, _)| *instance).collect();
    export(&mut component, survey, &instances, accessors.memory.map(|nth| instances[nth]));
    Ok((component.finish(), accessors))
}

/// Makes the accessor of each of these instances a function of the component.
fn export(component: &mut Component, survey: &Survey, instances: &[u32], with_memory: Option<u32>) {
    let next = &survey.next;
    let mut types = ComponentTypeSection::new();
    types
        .function()
        .params([("operation", PrimitiveValType::U32), ("number", PrimitiveValType::U64)])
        .result(Some(PrimitiveValType::U64.into()));

    let mut aliases = ComponentAliasSection::new();
    let memory = with_memory.map(|instance| {
        aliases.alias(Alias::CoreInstanceExport {
            instance,
            kind: ExportKind::Memory,
            name: MEMORY,
        });
        CanonicalOption::Memory(next.core_memory)
    });
    let (mut lifts, mut exports) = (CanonicalFunctionSection::new(), ComponentExportSection::new());
    for (nth, &instance) in instances.iter().enumerate() {
        aliases.alias(Alias::CoreInstanceExport {
            instance,
            kind: ExportKind::Func,
            name: ACCESSOR,
        });
        lifts.lift(next.core_function + count(nth), next.ty, memory);
        exports.export(&*name(nth), ComponentExportKind::Func, next.function + count(nth), None);
    }
    component.section(&types).section(&aliases).section(&lifts).section(&exports);
}

fn with_accessor(bytes: &[u8], module: &Module) -> Result<Vec<u8>, Uncopyable> {
    let mut types = TypeSection::new();
    types.ty().function([ValType::I32, ValType::I64], [ValType::I64]);
    let mut exports = ExportSection::new();
    exports.export(ACCESSOR, ExportKind::Func, module.next_function);
    if let Some(memory) = module.memory {
        exports.export(MEMORY, ExportKind::Memory, memory);
    }
    let mut additions = [
        Entries::of(&types)?,
        Entries::of(FunctionSection::new().function(module.next_type))?,
        Entries::of(&exports)?,
        Entries::of(CodeSection::new().function(&accessor(module)))?,
    ]
    .into_iter()
    .peekable();

    let place = |id| ORDER.iter().position(|known| u8::from(*known) == id);
    let mut rewritten = wasm_encoder::Module::new();
    for (id, _, data) in sections(bytes)? {
        while let Some(missing) = additions.next_if(|added| place(added.id) < place(id)) {
            missing.write(&mut rewritten);
        }
        match additions.next_if(|added| added.id == id) {
            Some(added) => Entries::read(id, data)?.followed_by(added).write(&mut rewritten),
            None => _ = rewritten.section(&RawSection { id, data }),
        }
    }
    additions.for_each(|missing| missing.write(&mut rewritten));
    Ok(rewritten.finish())
}

fn accessor(module: &Module) -> Function {
    use wasmparser::ValType::{F32, F64, I32};
    const OPERATION: u32 = 0;
    const NUMBER: u32 = 1;

    let mut function = Function::new([]);
    let mut code = function.instructions();
    let mut on = |operation: Operation, act: &dyn Fn(&mut InstructionSink<'_>)| {
        code.local_get(OPERATION).i32_const(operation.code().cast_signed()).i32_eq();
        act(code.if_(BlockType::Empty));
        code.return_().end();
    };
    if let Some(memory) = module.memory {
        on(Operation::Grow, &|code| {
            code.local_get(NUMBER).i32_wrap_i64().memory_grow(memory).i64_extend_i32_s();
        });
    }
    for (nth, &(global, ty)) in (0..).zip(&module.globals) {
        on(Operation::Get(nth), &|code| {
            code.global_get(global);
            match ty {
                I32 => code.i64_extend_i32_u(),
                F32 => code.i32_reinterpret_f32().i64_extend_i32_u(),
                F64 => code.i64_reinterpret_f64(),
                _ => code,
            };
        });
        on(Operation::Set(nth), &|code| {
            code.local_get(NUMBER);
            let value = match ty {
                I32 => code.i32_wrap_i64(),
                F32 => code.i32_wrap_i64().f32_reinterpret_i32(),
                F64 => code.f64_reinterpret_i64(),
                _ => code,
            };
            value.global_set(global).local_get(NUMBER);
        });
    }
    code.local_get(NUMBER).end();
    function
}

/// The id, offset and contents of each of a module's or a component's own sections.
fn sections(bytes: &[u8]) -> wasmparser::Result<Vec<(u8, usize, &[u8])>> {
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read_bytes(Component::HEADER.len())?;
    let mut sections = Vec::new();
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        sections.push((id, reader.current_position(), reader.read_bytes(length as usize)?));
    }
    Ok(sections)
}

/// A section that is a list, with its entries left encoded.
struct Entries {
    id: u8,
    count: u32,
    bytes: Vec<u8>,
}

impl Entries {
    fn of(section: &impl Section) -> wasmparser::Result<Self> {
        let mut encoded = Vec::new();
        section.encode(&mut encoded);
        let mut reader = BinaryReader::new(&encoded, 0);
        let length = reader.read_var_u32()?;
        Self::read(section.id(), reader.read_bytes(length as usize)?)
    }

    fn read(id: u8, data: &[u8]) -> wasmparser::Result<Self> {
        let mut reader = BinaryReader::new(data, 0);
        let count = reader.read_var_u32()?;
        Ok(Self { id, count, bytes: data[reader.current_position()..].to_vec() })
    }

    fn followed_by(mut self, mut more: Self) -> Self {
        self.count += more.count;
        self.bytes.append(&mut more.bytes);
        self
    }

    fn write(mut self, module: &mut wasm_encoder::Module) {
        let mut data = Vec::new();
        self.count.encode(&mut data);
        data.append(&mut self.bytes);
        module.section(&RawSection { id: self.id, data: &data });
    }
}

/// The validator has limited every count far below this type's range.
fn count(length: usize) -> u32 {
    length.try_into().unwrap_or(u32::MAX)
}
