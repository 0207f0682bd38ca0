//! Values as text, for messages.

use crate::{Type, Value};

/// How many items of a list are shown.
const MAX_ITEMS: usize = 8;

impl Value {
    /// The value much as WAVE writes it, but with long lists and bulk data left out.
    pub fn summary(&self, ty: &Type) -> String {
        let listed = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(", ");
        match (self, ty) {
            (Self::Bool(it), _) => it.to_string(),
            (Self::Signed(it), _) => it.to_string(),
            (Self::Unsigned(it), _) => it.to_string(),
            (Self::F32(it), _) => it.to_string(),
            (Self::F64(it), _) => it.to_string(),
            (Self::Char(it), _) => format!("{it:?}"),
            (Self::String(it), _) => format!("{it:?}"),
            (Self::Items(items), Type::List(item)) => {
                let shown = items.iter().take(MAX_ITEMS).map(|it| it.summary(item));
                format!(
                    "[{}]",
                    listed(&mut shown.chain((items.len() > MAX_ITEMS).then(|| "…".into())))
                )
            }
            (Self::Items(items), Type::Record(record)) => {
                let fields = record.members.iter().zip(items);
                let mut fields =
                    fields.map(|(field, it)| format!("{}: {}", field.name, it.summary(&field.ty)));
                format!("{{{}}}", listed(&mut fields))
            }
            (Self::Items(items), _) => {
                format!(
                    "({})",
                    listed(&mut items.iter().zip(ty.children()).map(|(it, ty)| it.summary(ty)))
                )
            }
            (Self::Case(index, payload), _) => match ty.case(*index) {
                Some((name, Type::Unit)) => name.to_owned(),
                Some((name, ty)) => format!("{name}({})", payload.summary(ty)),
                None => format!("<{ty}>"),
            },
            (Self::Flags(bits), Type::Flags(flags)) => {
                format!("{{{}}}", listed(&mut flags.flags_in(*bits).map(Into::into)))
            }
            _ => format!("<{ty}>"),
        }
    }
}
