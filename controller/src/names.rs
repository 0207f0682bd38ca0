//! Matching the names that users write to those in WIT.

use alongside_protocol::printable;

use crate::{Error, Result};

const MAX_LISTED: usize = 12;

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !matches!(byte, b'-' | b'_')).map(|byte| byte.to_ascii_lowercase())
}

/// Whether two names are the same but for their case and how their words are joined.
pub(crate) fn same(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

/// The item that `given` names: one whose words are the same, else one whose letters are.
pub fn find<T, I>(mut items: I, name_of: impl Fn(&T) -> &str, given: &str) -> Option<T>
where
    I: Iterator<Item = T> + Clone,
{
    let kebab = |byte| if byte == b'_' { b'-' } else { byte };
    let exact = |item: &T| name_of(item).bytes().map(kebab).eq(given.bytes().map(kebab));
    items.clone().find(exact).or_else(|| items.find(|item| same(name_of(item), given)))
}

/// The error for a name that is not among `known`, with the nearest of them.
pub(crate) fn unknown<'a>(what: &str, given: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let given = printable(given, 100);
    let known: Vec<_> = known.collect();
    let plain = |name: &str| letters(name).collect::<Vec<_>>();
    let distance = |name: &str| strsim::generic_damerau_levenshtein(&plain(name), &plain(&given));
    let nearest = known.iter().min_by_key(|name| distance(name));
    let help = match nearest {
        None => "there are none".to_owned(),
        Some(name) if distance(name) <= name.len().div_ceil(3) => format!("did you mean `{name}`?"),
        Some(nearest) => {
            let mut listed: Vec<_> =
                known.iter().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
            if known.len() > MAX_LISTED {
                listed.push(format!(
                    "and {} more; the nearest is `{nearest}`",
                    known.len() - MAX_LISTED
                ));
            }
            format!("the choices are {}", listed.join(", "))
        }
    };
    Error::invalid(format!("there is no {what} `{given}`")).help(help)
}

/// The export that `given` names, as `NAME` or `INTERFACE#NAME`. A bare name prefers the top level.
pub(crate) fn resolve<'a, T>(
    what: &str,
    items: &'a [T],
    parts: impl Fn(&T) -> (Option<&str>, &str),
    given: &str,
) -> Result<&'a T> {
    let (qualifier, name) =
        given.rsplit_once('#').map_or((None, given), |(qualifier, name)| (Some(qualifier), name));
    let qualified = |item: &T| match parts(item) {
        (Some(interface), name) => format!("{interface}#{name}"),
        (None, name) => name.to_owned(),
    };
    let in_scope = items.iter().filter(|item| match (qualifier, parts(item).0) {
        (None, _) => true,
        (Some(qualifier), interface) => {
            interface.is_some_and(|interface| names_interface(qualifier, interface))
        }
    });
    let Some(first) = find(in_scope.clone(), |item| parts(item).1, name) else {
        let show =
            |item| if qualifier.is_some() { qualified(item) } else { parts(item).1.to_owned() };
        let known: Vec<_> = items.iter().map(show).collect();
        return Err(unknown(what, given, known.iter().map(String::as_str)));
    };
    let matches: Vec<_> = in_scope.filter(|item| parts(item).1 == parts(first).1).collect();
    match (&matches[..], matches.iter().find(|item| parts(item).0.is_none())) {
        ([only], _) | (_, Some(only)) => Ok(only),
        (several, None) => {
            let choices: Vec<_> =
                several.iter().map(|item| format!("`{}`", qualified(item))).collect();
            let error = Error::invalid(format!("several interfaces export a {what} `{name}`"));
            Err(error.help(format!("name one of {}", choices.join(", "))))
        }
    }
}

fn names_interface(qualifier: &str, interface: &str) -> bool {
    let unversioned = interface.split('@').next().unwrap_or(interface);
    let short = unversioned.rsplit('/').next().unwrap_or(unversioned);
    qualifier == interface || same(qualifier, unversioned) || same(qualifier, short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_casing_names_the_same_export_and_the_same_words_win() {
        let lookup = |given| {
            find(["runningstats", "running-stats", "to-XML"].into_iter(), |name| name, given)
        };
        assert_eq!(lookup("running_stats"), Some("running-stats"));
        assert_eq!(lookup("runningstats"), Some("runningstats"));
        assert_eq!(lookup("ToXml"), Some("to-XML"));
        assert_eq!(lookup("running"), None);
    }
}
