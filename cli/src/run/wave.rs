//! Values as WAVE text, for people: what is very long is cut short.

use alongside::Value;
use alongside::wit::Type;

const MAX_ITEMS: usize = 100;
const MAX_CHARS: usize = 2000;

#[derive(Default)]
pub(super) struct Writer {
    /// Whether anything has been left out.
    pub(super) shortened: bool,
}

impl Writer {
    /// The result of all devices together, in which a part that holds no tensor is a list.
    pub(super) fn merged(&mut self, value: &Value, ty: &Type) -> String {
        match value {
            Value::List(each) if !ty.holds_tensor() => {
                format!("[{}]", self.list(each.iter(), |this, it| this.value(it, ty)))
            }
            _ => self.value(value, ty),
        }
    }

    pub(super) fn value(&mut self, value: &Value, ty: &Type) -> String {
        let part = if ty.holds_tensor() { Self::merged } else { Self::value };
        let first = ty.children().next().unwrap_or(&Type::Unit);
        match value {
            Value::Bool(it) => it.to_string(),
            Value::Int(it) => it.to_string(),
            Value::F32(it) => format!("{it:?}").to_lowercase(),
            Value::F64(it) => format!("{it:?}").to_lowercase(),
            Value::Char(it) => format!("{it:?}"),
            Value::String(it) => match it.char_indices().nth(MAX_CHARS) {
                Some((cut, _)) => {
                    self.shortened = true;
                    format!("{:?}… {} more bytes", &it[..cut], it.len() - cut)
                }
                None => format!("{it:?}"),
            },
            Value::Bytes(bytes) => format!("[{}]", self.list(bytes.iter(), |_, it| it.to_string())),
            Value::List(flags) if matches!(ty, Type::Flags(_)) => {
                let name = |this: &mut Self, it| this.value(it, &Type::String).replace('"', "");
                format!("{{{}}}", self.list(flags.iter(), name))
            }
            Value::List(items) => {
                format!("[{}]", self.list(items.iter(), |this, it| part(this, it, first)))
            }
            Value::Tuple(items) => {
                let items = items.iter().zip(ty.children()).map(|(it, ty)| part(self, it, ty));
                format!("({})", items.collect::<Vec<_>>().join(", "))
            }
            Value::Record(fields) => {
                let fields = fields.iter().zip(ty.children());
                let fields =
                    fields.map(|((name, it), ty)| format!("{name}: {}", part(self, it, ty)));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            Value::Case(name, payload) => {
                match (0..).map_while(|index| ty.case(index)).find(|(case, _)| case == name) {
                    None | Some((_, Type::Unit)) => name.clone(),
                    Some((_, ty)) => format!("{name}({})", part(self, payload, ty)),
                }
            }
            Value::Option(Some(it)) => format!("some({})", part(self, it, first)),
            Value::Option(None) => "none".to_owned(),
            Value::Array(it) => format!("{}{}", it.dtype(), it.shape()),
            Value::Mesh(it) => format!("{it:?}"),
            Value::Sharding(it) => format!("{it:?}"),
            _ => "_".to_owned(),
        }
    }

    fn list<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> String,
    ) -> String {
        let more = items.len().saturating_sub(MAX_ITEMS);
        let mut shown: Vec<_> = items.take(MAX_ITEMS).map(|it| write(self, it)).collect();
        if more > 0 {
            self.shortened = true;
            shown.push(format!("… {more} more"));
        }
        shown.join(", ")
    }
}
