//! What a `--call` that names nothing callable may have meant.

use alongside::Error;
use alongside::wit::{ClassSignature, Exports, Role};

use crate::status::bad_input;

/// The error for a class, or a method without its object, if `name` is one.
pub(super) fn use_new(exports: &Exports, name: &str) -> Option<Error> {
    let is_named = |known: &str| letters(known) == letters(name);
    let mut methods = exports.classes.iter().flat_map(|class| &class.methods);
    let method =
        methods.find(|it| it.role == Role::Method && (is_named(&it.name) || is_named(&it.path())));
    let (what, class) = match method.and_then(|it| it.class.as_ref()) {
        Some(class) => (format!("a method of `{class}`"), class),
        None => ("a class".to_owned(), &exports.classes.iter().find(|it| is_named(&it.name))?.name),
    };
    Some(bad_input(format!(
        "`{name}` is {what}, not a function\n  help: create an object with --new '{class}(...)'"
    )))
}

/// Whether `name` is spelt more like one of the functions than like any method of `class`.
pub(super) fn is_nearer_a_function(exports: &Exports, class: &ClassSignature, name: &str) -> bool {
    let distance = |known: &str| strsim::damerau_levenshtein(&letters(known), &letters(name));
    let function = exports.functions.iter().map(|it| (distance(&it.name), it.name.len())).min();
    function.is_some_and(|(nearest, length)| {
        nearest <= length.div_ceil(3) && class.methods.iter().all(|it| nearest < distance(&it.name))
    })
}

fn letters(name: &str) -> String {
    name.replace(['-', '_'], "").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use alongside::{Cluster, Component};

    use super::*;

    fn probe() -> Component {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/probe.wasm");
        Cluster::builder().cache_directory(None).local(1).unwrap().load(path).unwrap()
    }

    #[test]
    fn a_name_that_cannot_be_called_is_traced_to_what_was_meant() {
        let probe = probe();
        for name in ["PanicOn", "probe.panic_on", "Probe"] {
            let advice = use_new(probe.exports(), name).unwrap();
            assert!(advice.message().contains("--new 'probe(...)'"), "{advice}");
        }
        assert!(use_new(probe.exports(), "version").is_none());

        let class = probe.class("probe").unwrap();
        let nearer = |name| is_nearer_a_function(probe.exports(), class.signature(), name);
        assert_eq!(["row_sum", "lable", "zzzzzz"].map(nearer), [true, false, false]);
    }
}
