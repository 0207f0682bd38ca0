//! Which mesh axes split which axes of an array.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::message::Axes;

/// For each leading axis of an array, the mesh axes that split it, outermost first, as in
/// `jax.sharding.PartitionSpec`. The array is replicated along mesh axes that are not named.
///
/// Write one with [`partition!`](crate::partition!). The default has no entries, and so splits
/// nothing.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct PartitionSpec(Arc<[Vec<String>]>);

impl PartitionSpec {
    /// The spec with these names for each axis. An axis with no names is not split.
    pub fn new(dims: impl IntoIterator<Item: IntoIterator<Item: Into<String>>>) -> Self {
        Self(dims.into_iter().map(|names| names.into_iter().map(Into::into).collect()).collect())
    }

    /// The names of the mesh axes that split each leading axis of an array.
    pub fn dims(&self) -> &[Vec<String>] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for PartitionSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Axes(dims) = Axes::<Axes<String>>::deserialize(deserializer)?;
        Ok(Self(dims.into_iter().map(|Axes(names)| names).collect()))
    }
}

/// As JAX writes it: `P("x", None, ("y", "z"))`.
impl fmt::Display for PartitionSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = |names: &Vec<String>| {
            let quoted: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
            match &quoted[..] {
                [] => "None".to_owned(),
                [name] => name.clone(),
                names => format!("({})", names.join(", ")),
            }
        };
        write!(f, "P({})", self.0.iter().map(entry).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for PartitionSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Makes a [`PartitionSpec`]. Each entry is a mesh axis's name, `None`, or a tuple or array of
/// names.
///
/// ```
/// # use alongside_arrays::partition;
/// let spec = partition!["x", None, ("y", "z")];
/// assert_eq!(spec.to_string(), r#"P("x", None, ("y", "z"))"#);
/// assert!(partition![].dims().is_empty());
/// ```
#[macro_export]
macro_rules! partition {
    () => {
        <$crate::PartitionSpec as ::core::default::Default>::default()
    };
    ($($entry:expr),+ $(,)?) => {
        $crate::PartitionSpec::new([$($crate::PartitionEntry::into_names($entry)),+])
    };
}

/// What [`partition!`](crate::partition!) accepts as an entry.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entry of a partition spec",
    note = "write a mesh axis's name, `None`, or a tuple or array of names"
)]
pub trait PartitionEntry {
    fn into_names(self) -> Vec<String>;
}

macro_rules! entries {
    ($(impl[$($generics:tt)*] $entry:ty, |$value:pat_param| $names:expr;)*) => {$(
        impl<$($generics)*> PartitionEntry for $entry {
            fn into_names(self) -> Vec<String> {
                let $value = self;
                $names.into_iter().map(String::from).collect()
            }
        }
    )*};
}

// A bare `None` needs no type annotation only while just one kind of `Option` is listed.
entries! {
    impl[] &str, |name| [name];
    impl[] String, |name| [name];
    impl[] &String, |name| [name];
    impl[] Option<&str>, |name| name;
    impl[] (&str,), |(a,)| [a];
    impl[] (&str, &str), |(a, b)| [a, b];
    impl[] (&str, &str, &str), |(a, b, c)| [a, b, c];
    impl[] (&str, &str, &str, &str), |(a, b, c, d)| [a, b, c, d];
    impl[const N: usize] [&str; N], |names| names;
}
