//! Recognizing a Python interpreter among components, and joining a user's program to one.

use std::sync::{Arc, OnceLock};

use alongside_protocol::{Binding, Exports, Fault, Limits, Signature};
use bytes::Bytes;
use wasmparser::{Chunk, Parser, Payload};
use wasmtime::component::{Component, ComponentExportIndex};

use super::{Compiled, Export, invalid};

pub(super) const INTERFACE: &str = "alongside:python/interpreter@1.0.0";

/// An image exports this only so that its linker keeps the imports that Python code uses.
pub(super) const UNUSED_INTERFACE: &str = "local:component/alongside-unused";

/// The builder adds this section, with the address of the interpreter's thread state.
const SECTION: &str = "alongside:cpython-3.14";

/// The exports through which all of a Python guest's functions are called.
#[derive(Clone, Copy)]
pub(crate) struct Interpreter {
    pub(crate) load: ComponentExportIndex,
    pub(crate) call: ComponentExportIndex,
    pub(crate) close: ComponentExportIndex,
    pub(crate) thread_state: u32,
}

/// A user's code, as data for an interpreter.
pub(crate) struct Program {
    pub(crate) archive: Bytes,
    /// What the first instance compiled, so that later ones need not. It goes only to instances of
    /// the same program, of the same controller.
    pub(crate) bytecode: OnceLock<Bytes>,
}

impl Interpreter {
    pub(super) fn is_in(bytes: &[u8]) -> bool {
        own_section(bytes, SECTION).is_some()
    }

    pub(super) fn find(component: &Component, bytes: &[u8]) -> Option<Self> {
        let interface = component.get_export_index(None, INTERFACE)?;
        let export = |name| component.get_export_index(Some(&interface), name);
        Some(Self {
            load: export("alongside-load")?,
            call: export("alongside-call")?,
            close: export("alongside-close")?,
            thread_state: u32::from_le_bytes(*own_section(bytes, SECTION)?.first_chunk()?),
        })
    }
}

impl Compiled {
    /// A component with the binding's exports, which runs its program on this interpreter.
    pub(crate) fn bind(&self, binding: Binding, limits: &Limits) -> Result<Self, Fault> {
        limits.check_component(binding.program.len() as u64)?;
        let is_image = self.program.is_none() && self.table.is_empty();
        let Some(interpreter) = self.interpreter.filter(|_| is_image) else {
            return Err(invalid("a Python program can be bound only to an interpreter's image"));
        };
        let mut exports = Arc::unwrap_or_clone(binding.exports);
        let mut table = Vec::new();
        for signature in signatures(&mut exports) {
            let own = Arc::make_mut(signature);
            (own.index, own.interpreted) = (table.len(), true);
            table.push(Export::new(signature.clone(), interpreter.call, false));
        }
        Ok(Self {
            linked: self.linked.clone(),
            exports: Arc::new(exports),
            memories: self.memories,
            knows_narrow_dtypes: self.knows_narrow_dtypes,
            interpreter: Some(interpreter),
            program: Some(Program { archive: binding.program, bytecode: OnceLock::new() }),
            accessors: self.accessors.clone(),
            loaded_pages: Default::default(),
            table,
            engine: self.engine.clone(),
        })
    }
}

fn signatures(exports: &mut Exports) -> impl Iterator<Item = &mut Arc<Signature>> {
    let of_classes = exports.classes.iter_mut().map(Arc::make_mut).flat_map(|class| {
        let snapshots = &mut class.snapshots;
        let special = [
            &mut class.constructor,
            &mut snapshots.save,
            &mut snapshots.restore,
            &mut snapshots.reshard,
        ];
        special.into_iter().flatten().chain(&mut class.methods)
    });
    of_classes.chain(&mut exports.functions)
}

/// A custom section of the component itself. The modules inside it are skipped, not read.
fn own_section<'a>(mut bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut parser = Parser::new(0);
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(bytes, true).ok()? else {
            return None;
        };
        let skipped = match payload {
            Payload::CustomSection(section) if section.name() == name => {
                return Some(section.data());
            }
            Payload::ModuleSection { unchecked_range, .. }
            | Payload::ComponentSection { unchecked_range, .. } => unchecked_range.len(),
            Payload::End(_) => return None,
            _ => 0,
        };
        bytes = bytes.get(consumed + skipped..)?;
    }
}
