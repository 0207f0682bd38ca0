//! Actions and observations with named fields.

use std::{ptr, slice};

use super::space::Field;
use super::{Discrete, Space, Value};
use crate::Element;

/// Defines a struct that is an action or an observation. In Gymnasium it is a `Dict`.
///
/// A field is a [`Discrete`](crate::environment::Discrete), an array of numbers, or another such
/// struct. The struct is packed, so its fields can be copied but not borrowed.
///
/// ```
/// use alongside_guest::environment::{Discrete, Space, Value};
///
/// alongside_guest::named_fields! {
///     struct Seen {
///         position: [f32; 2],
///         room: Discrete<4>,
///     }
/// }
///
/// let space = Seen::space().with("position", Space::filled(&[2], -1.0, 1.0));
/// ```
#[macro_export]
macro_rules! named_fields {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
    })+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C, packed)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)+
        }

        // SAFETY: it is packed, and `space` compiles only if each of its fields is `Plain`.
        unsafe impl $crate::__private::environment::Plain for $name {}

        impl $crate::environment::Value for $name {
            type Element = u8;
            const LENGTH: Option<usize> = Some(::std::mem::size_of::<Self>());

            fn space() -> $crate::environment::Space {
                $crate::__private::environment::NamedSpace::default()
                    $(.field::<$type>(stringify!($field)))+
                    .finish::<Self>()
            }

            fn elements(&self) -> &[u8] {
                $crate::__private::environment::Plain::bytes(self)
            }

            fn from_elements(elements: &[u8]) -> Self {
                $crate::__private::environment::Plain::from_bytes(elements)
            }
        }
    )+};
}

/// A value that is nothing but its elements.
///
/// # Safety
///
/// It must have no padding, and all bytes of its size must be a valid value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a named field",
    note = "use a `Discrete`, an array of numbers, or another struct of `named_fields!`"
)]
pub unsafe trait Plain: Value + Copy {
    /// All of its bytes.
    fn bytes(&self) -> &[u8] {
        // SAFETY: it has no padding, so each of its bytes is initialized.
        unsafe { slice::from_raw_parts(ptr::from_ref(self).cast(), size_of::<Self>()) }
    }

    /// The value with these bytes.
    fn from_bytes(bytes: &[u8]) -> Self {
        assert_eq!(bytes.len(), size_of::<Self>(), "a value has as many bytes as its fields");
        // SAFETY: there are enough bytes, and any make a valid value.
        unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() }
    }
}

const _: () = assert!(size_of::<Discrete<1>>() == size_of::<i32>());

// SAFETY: it holds an `i32`, and is no larger than that.
unsafe impl<const COUNT: u32> Plain for Discrete<COUNT> {}

// SAFETY: `Pod` promises as much of each element, and an array adds no padding.
unsafe impl<T: Element + bytemuck::Pod, const N: usize> Plain for [T; N] {}

/// Collects the fields of a struct's space.
#[derive(Debug, Default)]
pub struct NamedSpace(Vec<Field>);

impl NamedSpace {
    /// Adds the next field.
    #[must_use]
    pub fn field<T: Plain>(mut self, name: &'static str) -> Self {
        self.0.extend(T::space().as_field(name.trim_start_matches("r#"), T::Element::DTYPE));
        self
    }

    /// The space of `T`, whose fields those are.
    pub fn finish<T>(self) -> Space {
        Space { fields: self.0, ..Space::filled(&[size_of::<T>()], 0.0, 255.0) }
    }
}
