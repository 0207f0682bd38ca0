//! Recognizing the exports by which a class is saved and restored.

use std::sync::Arc;

use alongside_protocol::{Fault, Role, Signature, SnapshotExports, Type};

use super::invalid;

/// Checks the type of an export with one of the reserved names, and makes a constructor of one that
/// restores. Any other export is left as it is.
pub(super) fn adopt(mut signature: Signature) -> Result<Signature, Fault> {
    let Some(class) = signature.class.clone() else { return Ok(signature) };
    let list = |item: Type| Type::List(item.into());
    let fallible = |ok: Type| Type::Result(ok.into(), Type::String.into());
    let (bytes, instance) = (list(Type::U8), Type::Opaque(class.clone()));
    let (role, param, ok, head) = match &*signature.name {
        SnapshotExports::SAVE => (Role::Method, None, bytes, "func()"),
        SnapshotExports::RESTORE => {
            (Role::Static, Some(bytes), instance, "static func(state: list<u8>)")
        }
        SnapshotExports::RESHARD => {
            (Role::Static, Some(list(bytes)), instance, "static func(states: list<list<u8>>)")
        }
        _ => return Ok(signature),
    };
    let result = fallible(ok);
    if signature.role != role || !signature.types().eq(param.iter().chain([&result])) {
        let name = &signature.name;
        let prefix = if signature.role == Role::Static { "static " } else { "" };
        return Err(invalid(format!(
            "`{class}` exports `{prefix}{signature}`, but snapshots need that name to be \
             `{name}: {head} -> {result}`"
        )));
    }
    if role == Role::Static {
        (signature.role, signature.result) = (Role::Constructor, fallible(Type::Unit));
    }
    Ok(signature)
}

/// Where a class keeps the export with this name, if it is one of these.
pub(super) fn slot<'a>(
    exports: &'a mut SnapshotExports,
    name: &str,
) -> Option<&'a mut Option<Arc<Signature>>> {
    match name {
        SnapshotExports::SAVE => Some(&mut exports.save),
        SnapshotExports::RESTORE => Some(&mut exports.restore),
        SnapshotExports::RESHARD => Some(&mut exports.reshard),
        _ => None,
    }
}
