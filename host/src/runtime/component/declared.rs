//! Which of its named types a component wrote at each place in a signature.
//!
//! To Wasmtime, two records with the same fields are one type, whatever their names. The validator
//! of `wasmparser` keeps them apart, so it is asked when a component has such types.

use wasmparser::component_types::{
    ComponentAnyTypeId, ComponentDefinedType, ComponentDefinedTypeId, ComponentEntityType,
    ComponentValType,
};
use wasmparser::types::Types;
use wasmparser::{Parser, ValidPayload, Validator, WasmFeatures};

use super::types::Item;

/// A component's types, as it declares them.
pub(super) struct Declarations(Types);

/// The type at one place, if it is known and is not a primitive.
#[derive(Clone, Copy, Default)]
pub(super) struct Declared<'a>(Option<(&'a Declarations, ComponentDefinedTypeId)>);

impl Declarations {
    /// Functions' bodies are skipped.
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        let mut outermost = None;
        for payload in Parser::new(0).parse_all(bytes) {
            if let ValidPayload::End(types) = validator.payload(&payload.ok()?).ok()? {
                outermost = Some(types);
            }
        }
        outermost.map(Self)
    }

    /// The types of a function's parameters, `self` included, and then that of its result.
    pub(super) fn of_function(&self, item: &Item) -> Vec<Declared<'_>> {
        let Some(ComponentEntityType::Func(id)) = self.entity(item) else { return Vec::new() };
        let function = &self.0[id];
        let params = function.params.iter().map(|(_, ty)| Some(*ty));
        params.chain([function.result]).map(|ty| self.at(ty)).collect()
    }

    fn entity(&self, item: &Item) -> Option<ComponentEntityType> {
        let mut names = item.path.iter().chain([&item.name]);
        let first = names.next()?;
        let outer = self.0.component_item_for_export(first);
        let outer = outer.or_else(|| self.0.component_item_for_import(first))?;
        names.try_fold(outer.ty, |ty, name| match ty {
            ComponentEntityType::Instance(id) => Some(self.0[id].exports.get(name)?.ty),
            _ => None,
        })
    }

    fn at(&self, ty: Option<ComponentValType>) -> Declared<'_> {
        match ty {
            Some(ComponentValType::Type(id)) => Declared(Some((self, id))),
            _ => Declared(None),
        }
    }
}

impl Declared<'_> {
    /// The type of its `nth` field, item or case.
    pub(super) fn part(self, nth: usize) -> Self {
        let Some((all, id)) = self.0 else { return self };
        all.at(match &all.0[id] {
            ComponentDefinedType::Record(record) => record.fields.values().nth(nth).copied(),
            ComponentDefinedType::Variant(variant) => {
                variant.cases.values().nth(nth).and_then(|case| case.ty)
            }
            ComponentDefinedType::Tuple(tuple) => tuple.types.get(nth).copied(),
            ComponentDefinedType::List { element: ty, .. }
            | ComponentDefinedType::Option { ty, .. } => Some(*ty),
            ComponentDefinedType::Result { ok, err, .. } => *[ok, err][nth.min(1)],
            _ => None,
        })
    }

    /// The one of `candidates` that names this type, or else what it is an alias of.
    pub(super) fn among<'i>(self, candidates: &[&'i Item]) -> Option<&'i Item> {
        let (all, id) = self.0?;
        let mut aliases = std::iter::successors(Some(id), |id| all.0.peel_alias(*id));
        aliases.find_map(|id| {
            candidates.iter().copied().find(|item| {
                matches!(all.entity(item), Some(ComponentEntityType::Type { created, .. })
                    if created == ComponentAnyTypeId::Defined(id))
            })
        })
    }
}
