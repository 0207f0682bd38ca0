//! What cannot be exported, and what to write instead.

use syn::{Error, GenericParam, Generics, Ident, Result, Signature, Type};

pub(super) fn generics(generics: &Generics, what: &str) -> Result<()> {
    if generics.params.is_empty() {
        return Ok(());
    }
    let message = format!("{what} that is exported cannot be generic: use concrete, owned types");
    Err(Error::new_spanned(generics, message))
}

pub(super) fn qualifiers(signature: &Signature) -> Result<()> {
    if let Some(token) = signature.asyncness {
        let message = "an exported function cannot be `async`: block instead, which holds up no \
                       other object";
        return Err(Error::new_spanned(token, message));
    }
    if let Some(token) = signature.unsafety {
        let message = "an exported function cannot be `unsafe`: check its conditions in the body";
        return Err(Error::new_spanned(token, message));
    }
    let mut parameters = signature.generics.params.iter();
    if parameters.all(|parameter| matches!(parameter, GenericParam::Lifetime(_))) {
        return Ok(());
    }
    generics(&signature.generics, "a function")
}

/// For a type that is not a path.
pub(super) fn form(ty: &Type) -> Error {
    let advice = match ty {
        Type::Array(_) => "an array cannot be exported: use a `Vec` or a tuple",
        Type::ImplTrait(_) | Type::TraitObject(_) => {
            "a trait cannot be exported: use a concrete type, such as a `Vec` or an enum"
        }
        Type::Never(_) => "`!` cannot be exported: leave the result out",
        _ => "this type cannot be exported: use plain data, or a struct or enum of this module",
    };
    Error::new_spanned(ty, advice)
}

/// For a path that ends in `name`, which is neither built in nor declared in the module.
pub(super) fn unknown(ty: &Type, name: &Ident) -> Error {
    let advice = match name.to_string().as_str() {
        "usize" => "its width differs between guest and host, so use `u32` or `u64`",
        "isize" => "its width differs between guest and host, so use `i32` or `i64`",
        "u128" | "i128" => "use a 64-bit integer, or a pair of them",
        "f16" | "bf16" => "use `f32`, or a `Tensor`",
        "HashMap" | "BTreeMap" | "IndexMap" => "use `Vec<(K, V)>`",
        "HashSet" | "BTreeSet" | "IndexSet" | "VecDeque" | "BinaryHeap" => "use a `Vec`",
        "Box" | "Rc" | "Arc" | "Cow" | "Cell" | "RefCell" | "Mutex" => "use the type inside it",
        "Path" | "PathBuf" | "OsStr" | "OsString" => "use `String`",
        "Duration" | "Instant" | "SystemTime" => "use a number, such as seconds in an `f64`",
        name if name.starts_with("Array") => "use a `Tensor`, which has `ndarray` views",
        name if name.ends_with("Error") => {
            "hold its message in a `String`, or declare the error that holds it outside this \
             module, with a name that ends in `Error`, so that it crosses as its message"
        }
        _ => {
            "use a number, `bool`, `char`, `String`, `Vec`, `Option`, `Result`, a tuple, `Tensor`, \
             `Mesh`, `Sharding`, or a struct, enum or alias declared inside this module"
        }
    };
    Error::new_spanned(ty, format!("`{name}` cannot be exported: {advice}"))
}

pub(super) fn class(ty: &Type, name: &Ident) -> Error {
    let message = format!(
        "`{name}` is a class, as it has a `pub fn new`, so it stays on its device: pass a struct \
         without one, or make this function private"
    );
    Error::new_spanned(ty, message)
}

pub(super) fn recursive(ty: &Type, name: &Ident) -> Error {
    let message = format!(
        "`{name}` contains itself, which WIT cannot express: keep the nodes in a `Vec`, and refer \
         to them by index"
    );
    Error::new_spanned(ty, message)
}
