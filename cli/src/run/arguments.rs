//! From WAVE text to values, led by a signature.

use std::fmt::Display;
use std::ops::Range;

use alongside::wit::{Definition, Signature, Type};
use alongside::{Error, ErrorKind, Result, Value};
use wasm_wave::ast::{Node, NodeType};
use wasm_wave::parser::ParserError;

use super::inputs::Inputs;
use super::invocation::Invocation;
use super::number;
use crate::status::bad_input;

/// The call's arguments as a tuple. Options at the end may be left out.
pub(super) fn read(call: &Invocation, signature: &Signature, inputs: &mut Inputs) -> Result<Value> {
    let (path, params) = (signature.path(), &signature.params);
    if let Some(obstacle) = signature.obstacle() {
        return Err(bad_input(format!("{path} cannot be called: {obstacle}")));
    }
    let miscount = |span: Range<usize>, what: String| {
        call.error(
            span,
            format!("{path}: {what}"),
            Some(&format!("the signature is `{signature}`")),
        )
    };
    if let Some(extra) = call.arguments.get(params.len()) {
        let (expected, given) = (params.len(), call.arguments.len());
        let plural = if expected == 1 { "" } else { "s" };
        let what = format!("expected {expected} argument{plural}, but got {given}");
        return Err(miscount(extra.span(), what));
    }
    let values = params.iter().enumerate().map(|(nth, param)| match call.arguments.get(nth) {
        Some(node) => {
            let place = format!("{path}: `{}`", param.name);
            Reader { call, place, inputs }.value(node, &param.ty)
        }
        None if matches!(param.ty, Type::Option(_)) => Ok(Value::Option(None)),
        None => {
            let close = call.text.rfind(')').unwrap_or_default();
            Err(miscount(close..close + 1, format!("`{}: {}` is missing", param.name, param.ty)))
        }
    });
    values.collect::<Result<_>>().map(Value::Tuple)
}

/// Reads one argument.
struct Reader<'a> {
    call: &'a Invocation<'a>,
    /// The method and the parameter, for errors.
    place: String,
    inputs: &'a mut Inputs,
}

impl Reader<'_> {
    fn value(&mut self, node: &Node, ty: &Type) -> Result<Value> {
        use NodeType as Is;
        let (call, text) = (self.call, self.call.text);
        let syntax = |error: ParserError| call.syntax_error(&error);
        Ok(match (ty, node.ty()) {
            (Type::Bool, Is::BoolTrue | Is::BoolFalse) => Value::Bool(node.ty() == Is::BoolTrue),
            (Type::Char, Is::Char) => Value::Char(node.as_char(text).map_err(syntax)?),
            (Type::String, Is::String | Is::MultilineString) => {
                Value::String(node.as_str(text).map_err(syntax)?.into_owned())
            }
            (Type::Tensor, Is::String) => self.tensor(node, &node.as_str(text).map_err(syntax)?)?,
            (Type::List(item), Is::List) => {
                let items = node.as_list().map_err(syntax)?;
                Value::List(items.map(|it| self.value(it, item)).collect::<Result<_>>()?)
            }
            (Type::Tuple(types), Is::Tuple) => {
                let items = node.as_tuple().map_err(syntax)?;
                if items.len() != types.len() {
                    return Err(self.mismatch(node, ty));
                }
                let items = items.zip(types).map(|(it, ty)| self.value(it, ty));
                Value::Tuple(items.collect::<Result<_>>()?)
            }
            (Type::Record(record), Is::Record) => {
                self.record(node, record, node.as_record(text).map_err(syntax)?)?
            }
            (Type::Variant(cases) | Type::Enum(cases), _) => {
                let case = as_case(node, text).map_err(syntax)?;
                let (name, payload) = case.ok_or_else(|| self.mismatch(node, ty))?;
                self.case(node, name, payload, self.member(node, cases, "case", name)?)?
            }
            (Type::Flags(flags), Is::Flags) => {
                let flag = |name: &str| {
                    self.member(node, flags, "flag", name).map(|_| Value::String(name.to_owned()))
                };
                let names = node.as_flags(text).map_err(syntax)?;
                Value::List(
                    names.map(|it| flag(it.trim_start_matches('%'))).collect::<Result<_>>()?,
                )
            }
            (Type::Option(some), Is::OptionSome | Is::OptionNone) => {
                let payload = node.as_option().map_err(syntax)?;
                Value::Option(payload.map(|it| self.value(it, some)).transpose()?.map(Box::new))
            }
            (Type::Result(ok, err), Is::ResultOk | Is::ResultErr) => {
                match node.as_result().map_err(syntax)? {
                    Ok(payload) => self.case(node, "ok", payload, ok)?,
                    Err(payload) => self.case(node, "err", payload, err)?,
                }
            }
            (Type::Option(some), _) if can_be_bare(some) => {
                Value::Option(Some(Box::new(self.value(node, some)?)))
            }
            (Type::Result(ok, _), _) if can_be_bare(ok) => self.case(node, "ok", Some(node), ok)?,
            (_, Is::Number) => {
                number::parse(&text[node.span()], ty).ok_or_else(|| self.mismatch(node, ty))?
            }
            _ => return Err(self.mismatch(node, ty)),
        })
    }

    fn tensor(&mut self, node: &Node, path: &str) -> Result<Value> {
        self.inputs.array(path).map(Value::Array).map_err(|error| match error.kind() {
            ErrorKind::InvalidArgument => self.error(node, error.message(), None),
            _ => error,
        })
    }

    fn record<'n>(
        &mut self,
        node: &Node,
        record: &Definition,
        given: impl Iterator<Item = (&'n str, &'n Node)>,
    ) -> Result<Value> {
        let mut fields = Vec::new();
        for (name, value) in given {
            let ty = self.member(value, record, "field", name)?;
            fields.push((name.to_owned(), self.value(value, ty)?));
        }
        let mut required = record.members.iter().filter(|it| !matches!(it.ty, Type::Option(_)));
        match required.find(|field| fields.iter().all(|(name, _)| *name != field.name)) {
            Some(it) => Err(self.error(
                node,
                format!("the field `{}: {}` is missing", it.name, it.ty),
                None,
            )),
            None => Ok(Value::Record(fields)),
        }
    }

    fn case(
        &mut self,
        node: &Node,
        name: &str,
        payload: Option<&Node>,
        ty: &Type,
    ) -> Result<Value> {
        let payload = match (payload, ty) {
            (None, Type::Unit) => Value::Unit,
            (Some(extra), Type::Unit) => {
                return Err(self.error(extra, format!("the case `{name}` has no payload"), None));
            }
            (None, _) => return Err(self.error(node, format!("expected `{name}({ty})`"), None)),
            (Some(payload), _) => self.value(payload, ty)?,
        };
        Ok(Value::Case(name.to_owned(), Box::new(payload)))
    }

    /// The type of a field, case or flag.
    fn member<'t>(
        &self,
        node: &Node,
        of: &'t Definition,
        what: &str,
        name: &str,
    ) -> Result<&'t Type> {
        of.members.iter().find(|it| it.name == name).map(|it| &it.ty).ok_or_else(|| {
            let distance = |known: &&String| strsim::damerau_levenshtein(known, name);
            let nearest = of.members.iter().map(|it| &it.name).min_by_key(distance);
            let help = match nearest.filter(|it| distance(it) <= it.len().div_ceil(3)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => choices(of),
            };
            self.error(node, format!("`{}` has no {what} `{name}`", of.name), Some(&help))
        })
    }

    fn mismatch(&self, node: &Node, ty: &Type) -> Error {
        let help = match (ty, number::range(ty)) {
            (_, Some(range)) => {
                Some(format!("write an integer from {} to {}", range.start(), range.end()))
            }
            (Type::F32 | Type::F64, _) => Some(format!("write a number that {ty} can hold")),
            (Type::String, _) => Some("put the text in double quotes".into()),
            (Type::Tensor, _) => Some(r#"name a .npy file in double quotes, as "rows.npy""#.into()),
            (Type::Variant(it) | Type::Enum(it), _) => Some(choices(it)),
            (Type::Record(_), _) => {
                Some("write a record as {name: value, ...}, or {:} if empty".into())
            }
            (Type::Mesh | Type::Sharding, _) => Some(format!("only a program can pass a {ty}")),
            _ => None,
        };
        let given = alongside_protocol::printable(&self.call.text[node.span()], 40);
        self.error(node, format!("expected {ty}, but got {given}"), help.as_deref())
    }

    fn error(&self, node: &Node, what: impl Display, help: Option<&str>) -> Error {
        self.call.error(node.span(), format_args!("{}: {what}", self.place), help)
    }
}

/// A case's name and payload. WAVE wants a `%` before one named as a keyword, such as `none` or
/// `ok`, but the type has already said that a case is meant.
fn as_case<'a>(
    node: &'a Node,
    text: &'a str,
) -> Result<Option<(&'a str, Option<&'a Node>)>, ParserError> {
    use NodeType as Is;
    let word = &text[node.span()];
    Ok(Some(match node.ty() {
        Is::Label | Is::VariantWithPayload => node.as_variant(text)?,
        Is::OptionSome => ("some", node.as_option()?),
        Is::ResultOk | Is::ResultErr => match node.as_result()? {
            Ok(payload) => ("ok", payload),
            Err(payload) => ("err", payload),
        },
        Is::OptionNone | Is::BoolTrue | Is::BoolFalse => (word, None),
        Is::Number if matches!(word, "inf" | "nan") => (word, None),
        _ => return Ok(None),
    }))
}

/// WAVE lets `some(x)` and `ok(x)` be written as `x`, where that has only one meaning.
fn can_be_bare(payload: &Type) -> bool {
    !matches!(payload, Type::Option(_) | Type::Result(..) | Type::Unit)
}

fn choices(of: &Definition) -> String {
    let names: Vec<_> = of.members.iter().map(|it| format!("`{}`", it.name)).collect();
    format!("the choices are {}", names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_that_is_named_as_a_keyword_needs_no_escape() {
        let call = Invocation::parse("f(none, %none, ok, err(1), some(1), true, inf, 7)").unwrap();
        let case = |node| as_case(node, call.text).unwrap().map(|(name, it)| (name, it.is_some()));
        let cases: Vec<_> = call.arguments.iter().filter_map(case).collect();
        let (names, payloads): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        assert_eq!(names, ["none", "none", "ok", "err", "some", "true", "inf"]);
        assert_eq!(payloads, [false, false, false, true, true, false, false]);
    }
}
