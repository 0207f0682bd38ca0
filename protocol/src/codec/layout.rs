//! Macros that state a type's layout once, for both directions and every version.
//!
//! [`fields!`] lists a struct's fields in the order that they are written. [`cases!`] gives each case
//! of an enum its number. Both must name every field or case, so a new one does not compile until it
//! has a place here. Whatever came after version 1 has a note, which keeps it out of older versions:
//!
//! | Note | On | In an older version |
//! |---|---|---|
//! | `[needs V2, "a feature"]` | a case | encoding it is an [`Unsupported`](super::Unsupported) error, and its number is unknown |
//! | `[needs V2, "a feature"]` | a field | the default is left out, and any other value is that error |
//! | `[since V2]` | a field | it is left out, and read as the default |
//! | `[since V2, else 1]` | a case | it is written as case 1, which must have the same fields, and its number is unknown |
//! | `[local]` | a field | as `since`, in every version |
//!
//! Use `since` only where the other side behaves correctly without the field. The tests below have
//! an example of each note.

/// Implements [`Wire`](super::Wire) for structs: each field in turn, with nothing between them.
macro_rules! fields {
    ($($name:ident { $($field:ident $([$($note:tt)+])?),* $(,)? })*) => {$(
        impl $crate::codec::Wire for $name {
            fn encode(
                &self,
                encoder: &mut $crate::codec::Encoder,
            ) -> Result<(), $crate::EncodeError> {
                let Self { $($field),* } = self;
                $($crate::codec::layout::field!(encode encoder, $field $(, $($note)+)?);)*
                Ok(())
            }

            fn decode(decoder: &mut $crate::codec::Decoder<'_>) -> Result<Self, $crate::DecodeError> {
                Ok(Self { $($field: $crate::codec::layout::field!(decode decoder $(, $($note)+)?)),* })
            }
        }
    )*};
}

/// Writes or reads one field, as its note says.
macro_rules! field {
    (encode $encoder:ident, $value:ident) => {
        $crate::codec::Wire::encode($value, $encoder)?
    };
    (encode $encoder:ident, $value:ident, local) => {
        let _ = $value;
    };
    (encode $encoder:ident, $value:ident, since $version:ident) => {
        if $encoder.version >= $crate::Version::$version {
            $crate::codec::Wire::encode($value, $encoder)?
        }
    };
    (encode $encoder:ident, $value:ident, needs $version:ident, $feature:expr) => {
        if !$crate::codec::layout::is_default($value) {
            $encoder.require($crate::Version::$version, $feature)?;
        }
        $crate::codec::layout::field!(encode $encoder, $value, since $version);
    };

    (decode $decoder:ident) => {
        $crate::codec::Wire::decode($decoder)?
    };
    (decode $decoder:ident, local) => {
        Default::default()
    };
    (decode $decoder:ident, since $version:ident) => {
        if $decoder.version >= $crate::Version::$version {
            $crate::codec::Wire::decode($decoder)?
        } else {
            Default::default()
        }
    };
    (decode $decoder:ident, needs $version:ident, $feature:expr) => {
        $crate::codec::layout::field!(decode $decoder, since $version)
    };
}

/// Implements [`Wire`](super::Wire) for enums: the case's number, and then its fields.
///
/// Another crate's `#[non_exhaustive]` enum ends with `_ => NoLayout`, since the compiler cannot
/// check that list. A test of the recordings does.
macro_rules! cases {
    ($($name:ident {
        $($tag:literal => $case:ident $(($($item:ident),+))? $({ $($field:ident),+ })?
            $([needs $version:ident, $feature:expr])?
            $([since $since:ident, else $older:literal])?,)*
        $(_ => $no_layout:ident,)?
    })*) => {$(
        impl $crate::codec::Wire for $name {
            fn encode(
                &self,
                encoder: &mut $crate::codec::Encoder,
            ) -> Result<(), $crate::EncodeError> {
                match self {
                    $(Self::$case $(($($item),+))? $({ $($field),+ })? => {
                        $(encoder.require($crate::Version::$version, $feature)?;)?
                        encoder.tag(
                            $(if encoder.version < $crate::Version::$since { $older } else)? { $tag }
                        )?;
                        $($($crate::codec::Wire::encode($item, encoder)?;)+)?
                        $($($crate::codec::Wire::encode($field, encoder)?;)+)?
                        Ok(())
                    })*
                    $(other => Err($crate::EncodeError::$no_layout(format!("{other:?}").into())),)?
                }
            }

            #[deny(unreachable_patterns, reason = "two cases must not have one number")]
            fn decode(decoder: &mut $crate::codec::Decoder<'_>) -> Result<Self, $crate::DecodeError> {
                match decoder.tag()? {
                    $($tag $(if decoder.version >= $crate::Version::$version)?
                    $(if decoder.version >= $crate::Version::$since)? => {
                        $($(let $item = $crate::codec::Wire::decode(decoder)?;)+)?
                        $($(let $field = $crate::codec::Wire::decode(decoder)?;)+)?
                        Ok(Self::$case $(($($item),+))? $({ $($field),+ })?)
                    })*
                    tag => Err(decoder.unknown_case(stringify!($name), tag)),
                }
            }
        }
    )*};
}

/// Implements [`Wire`](super::Wire) for structs that only wrap a value: as that value.
macro_rules! wrappers {
    ($($name:ident),*) => {$(
        impl $crate::codec::Wire for $name {
            fn encode(
                &self,
                encoder: &mut $crate::codec::Encoder,
            ) -> Result<(), $crate::EncodeError> {
                $crate::codec::Wire::encode(&self.0, encoder)
            }

            fn decode(decoder: &mut $crate::codec::Decoder<'_>) -> Result<Self, $crate::DecodeError> {
                $crate::codec::Wire::decode(decoder).map(Self)
            }
        }
    )*};
}

pub(super) use {cases, field, fields, wrappers};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use crate::Version::{self, V1, V2};
    use crate::{DecodeError, EncodeError, Unsupported, Wire, decode, encode};

    /// A struct of one field, after three more were added around that one.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Grown {
        cached: u32,
        hint: u32,
        original: u32,
        quota: u32,
    }

    /// An enum of one case, after two more were added around that one.
    #[derive(Debug, PartialEq)]
    enum Choice {
        Later(u32),
        Original,
        Refined,
    }

    fields!(Grown { original, hint [since V2], quota [needs V2, "a quota"], cached [local] });
    cases!(Choice {
        0 => Original,
        1 => Later(number) [needs V2, "a later choice"],
        2 => Refined [since V2, else 0],
    });

    fn sent<M: Wire>(message: &M, version: Version) -> (Vec<u8>, M) {
        let encoded = encode(message, version).unwrap();
        (encoded.body.to_vec(), decode(encoded, version, 0).unwrap())
    }

    fn needs_version_2(feature: &'static str) -> EncodeError {
        Unsupported { feature, needed: V2 }.into()
    }

    #[test]
    fn later_fields_are_left_out_of_an_older_version() {
        let grown = Grown { original: 1, hint: 2, quota: 0, cached: 4 };
        assert_eq!(sent(&grown, V1), (vec![1], Grown { original: 1, ..Grown::default() }));
    }

    #[test]
    fn a_later_field_that_matters_is_never_dropped_in_silence() {
        let grown = Grown { original: 1, hint: 2, quota: 3, cached: 4 };
        assert_eq!(encode(&grown, V1), Err(needs_version_2("a quota")));
        assert_eq!(sent(&grown, V2), (vec![1, 2, 3], Grown { cached: 0, ..grown }));
    }

    #[test]
    fn a_later_case_may_stand_for_an_older_one() {
        assert_eq!(sent(&Choice::Refined, V1), (vec![0], Choice::Original));
        assert_eq!(sent(&Choice::Refined, V2), (vec![2], Choice::Refined));
        assert!(decode::<Choice>(encode(&Choice::Refined, V2).unwrap(), V1, 0).is_err());
    }

    #[test]
    fn a_later_case_changes_no_number_and_does_not_exist_in_an_older_version() {
        assert_eq!(sent(&Choice::Original, V1), (vec![0], Choice::Original));
        assert_eq!(sent(&Choice::Later(5), V2), (vec![1, 5], Choice::Later(5)));
        assert_eq!(encode(&Choice::Later(5), V1), Err(needs_version_2("a later choice")));
        assert_eq!(
            decode::<Choice>(encode(&Choice::Later(5), V2).unwrap(), V1, 0),
            Err(DecodeError::UnknownCase { name: "Choice", tag: 1, version: V1 })
        );
    }
}
