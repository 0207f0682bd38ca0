//! Finding all that a component's code can change, beside the contents of its memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashSet;
use wasmparser::types::TypesRef;
use wasmparser::{
    ConstExpr, ElementItems, ExternalKind, FunctionBody, Instance, Operator, Parser, Payload,
    TableInit, ValType, ValidPayload, Validator, WasmFeatures,
};

use super::Uncopyable;

/// Each takes a call to read, and another to write.
pub(super) const MAX_GLOBALS: usize = 10_000;

pub(super) struct Survey {
    /// By their indices among the component's modules.
    pub(super) modules: BTreeMap<u32, Module>,
    /// The index of each instance of a module, and the module's.
    pub(super) instances: Vec<(u32, u32)>,
    /// The indices that the component's next items would get.
    pub(super) next: NextIndices,
}

pub(super) struct NextIndices {
    pub(super) core_function: u32,
    pub(super) core_memory: u32,
    pub(super) function: u32,
    pub(super) ty: u32,
}

pub(super) struct Module {
    /// Where it lies in the component.
    pub(super) range: Range<usize>,
    /// The globals that its code sets, whichever module defines them.
    pub(super) globals: Vec<(u32, ValType)>,
    /// The index of the memory that it defines.
    pub(super) memory: Option<u32>,
    pub(super) next_function: u32,
    pub(super) next_type: u32,
}

/// What has been read of a module so far.
#[derive(Default)]
struct Reading {
    index: u32,
    range: Range<usize>,
    memories: u32,
    /// The functions that anything names. No other can run. A module that was initialized before it
    /// was saved still has its former start function, which may set thousands of globals.
    named: FxHashSet<u32>,
    changes: Vec<(u32, Change)>,
}

enum Change {
    Global(u32),
    Other(Uncopyable),
}

impl Survey {
    pub(super) fn of(component: &[u8]) -> Result<Self, Uncopyable> {
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        let (mut modules, mut instances) = (BTreeMap::new(), Vec::new());
        let (mut reading, mut depth) = (None::<Reading>, 0);
        for payload in Parser::new(0).parse_all(component) {
            let payload = payload?;
            let counts = |types: TypesRef| (types.module_count(), types.core_instance_count());
            let (next_module, next_instance) = validator.types(0).map(counts).unwrap_or_default();
            match (validator.payload(&payload)?, &mut reading, payload) {
                (ValidPayload::End(types), Some(_), _) => {
                    modules.extend(
                        reading.take().map(|module| module.finish(types.as_ref())).transpose()?,
                    );
                }
                (ValidPayload::Func(function, body), Some(module), _) => {
                    module.read_function(function.index, &body)?;
                }
                (_, Some(module), payload) => module.read_section(payload)?,

                (ValidPayload::End(types), None, _) if depth == 0 => {
                    let next = NextIndices::after(types.as_ref());
                    return Self { modules, instances, next }.checked();
                }
                (ValidPayload::End(_), None, _) => depth -= 1,
                (_, None, Payload::ComponentSection { .. }) => depth += 1,
                // A nested component that only renames what it is given has no state.
                (
                    _,
                    None,
                    Payload::ModuleSection { .. }
                    | Payload::InstanceSection(_)
                    | Payload::ComponentCanonicalSection(_),
                ) if depth > 0 => return Err(Uncopyable::Composed),
                (_, None, Payload::ModuleSection { unchecked_range: range, .. }) => {
                    reading = Some(Reading { index: next_module, range, ..Reading::default() });
                }
                (_, None, Payload::InstanceSection(section)) => {
                    for (index, instance) in (next_instance..).zip(section) {
                        if let Instance::Instantiate { module_index, .. } = instance? {
                            instances.push((index, module_index));
                        }
                    }
                }
                _ => {}
            }
        }
        Err(Uncopyable::Unknown)
    }

    fn checked(self) -> Result<Self, Uncopyable> {
        let modules = self.instances.iter().map(|(_, module)| self.modules.get(module));
        let modules = modules.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        let modules = modules.ok_or(Uncopyable::Unknown)?;
        if modules.iter().filter(|module| module.memory.is_some()).count() > 1 {
            Err(Uncopyable::Memories)
        } else if modules.iter().map(|module| module.globals.len()).sum::<usize>() > MAX_GLOBALS {
            Err(Uncopyable::Globals)
        } else {
            Ok(self)
        }
    }
}

impl NextIndices {
    fn after(types: TypesRef<'_>) -> Self {
        Self {
            core_function: types.function_count(),
            core_memory: types.memory_count(),
            function: types.component_function_count(),
            ty: types.component_type_count(),
        }
    }
}

impl Reading {
    fn read_section(&mut self, section: Payload<'_>) -> Result<(), Uncopyable> {
        match section {
            Payload::MemorySection(memories) => self.memories = memories.count(),
            Payload::StartSection { func, .. } => _ = self.named.insert(func),
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    self.named.extend((export.kind == ExternalKind::Func).then_some(export.index));
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    self.read_constant(&global?.init_expr)?;
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    if let TableInit::Expr(value) = table?.init {
                        self.read_constant(&value)?;
                    }
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    self.read_elements(segment?.items)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_elements(&mut self, items: ElementItems<'_>) -> wasmparser::Result<()> {
        match items {
            ElementItems::Functions(functions) => functions
                .into_iter()
                .try_for_each(|function| function.map(|function| _ = self.named.insert(function))),
            ElementItems::Expressions(_, values) => {
                values.into_iter().try_for_each(|value| self.read_constant(&value?))
            }
        }
    }

    fn read_constant(&mut self, value: &ConstExpr<'_>) -> wasmparser::Result<()> {
        for operator in value.get_operators_reader() {
            if let Operator::RefFunc { function_index } = operator? {
                self.named.insert(function_index);
            }
        }
        Ok(())
    }

    fn read_function(&mut self, index: u32, body: &FunctionBody<'_>) -> wasmparser::Result<()> {
        for operator in body.get_operators_reader()? {
            let change = match operator? {
                Operator::Call { function_index }
                | Operator::ReturnCall { function_index }
                | Operator::RefFunc { function_index } => {
                    self.named.insert(function_index);
                    continue;
                }
                Operator::GlobalSet { global_index } => Change::Global(global_index),
                Operator::TableSet { .. }
                | Operator::TableGrow { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. } => Change::Other(Uncopyable::Tables),
                Operator::DataDrop { .. } | Operator::ElemDrop { .. } => {
                    Change::Other(Uncopyable::Segments)
                }
                _ => continue,
            };
            self.changes.push((index, change));
        }
        Ok(())
    }

    fn finish(self, types: TypesRef<'_>) -> Result<(u32, Module), Uncopyable> {
        let possible = self.changes.into_iter().filter(|(by, _)| self.named.contains(by));
        let globals = possible.map(|(_, change)| match change {
            Change::Global(index) if index < types.global_count() => Ok(index),
            Change::Global(_) => Err(Uncopyable::Unknown),
            Change::Other(why) => Err(why),
        });
        let typed = |index| match types.global_at(index).content_type {
            ValType::V128 | ValType::Ref(_) => Err(Uncopyable::GlobalType),
            number => Ok((index, number)),
        };
        let globals = globals.collect::<Result<BTreeSet<_>, _>>()?;
        let module = Module {
            range: self.range,
            globals: globals.into_iter().map(typed).collect::<Result<_, _>>()?,
            memory: match self.memories {
                0 => None,
                1 => Some(types.memory_count() - 1),
                _ => return Err(Uncopyable::Memories),
            },
            next_function: types.function_count(),
            next_type: types.core_type_count_in_module(),
        };
        Ok((self.index, module))
    }
}
