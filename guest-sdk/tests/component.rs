//! Modules that the attribute has to accept. The glue is type-checked natively, so that they compile
//! is most of each test. Here it also has to satisfy a demanding user's lints.

#![forbid(unsafe_code)]
#![deny(warnings, unused_qualifications, clippy::pedantic)]
#![expect(unreachable_pub, reason = "`pub` is what marks an export")]

use alongside_guest::Tensor;

#[alongside_guest::component]
mod r#type {
    #[derive(Debug, PartialEq)]
    pub struct Record {
        pub r#type: u8,
        pub r#box: u8,
        pub list: u8,
        pub x_1: u8,
    }

    pub enum Variant {
        None,
        Some(Record),
        Ok { r#in: u8, value: u8 },
        Conv2D(u8, u8),
        Error(),
    }

    pub struct Component(u8);

    impl Component {
        pub fn new(r#static: u8) -> Self {
            Self(r#static)
        }

        pub fn conv_2d(&self, this: u8, result: u8, argument0: u8) -> u8 {
            self.0 + this + result + argument0
        }

        pub fn constructor(&mut self, func: u8) {
            self.0 = func;
        }

        pub fn drop(&self) -> u8 {
            self.0
        }
    }

    pub fn r#match(world: Variant) -> Option<Record> {
        match world {
            Variant::Some(record) => Some(record),
            _ => None,
        }
    }

    pub fn new(export: u8) -> u8 {
        export
    }
}

#[test]
fn keywords_digits_and_the_glues_own_names_can_be_used() {
    use r#type::{Component, Record, Variant, r#match};

    let record = || Record { r#type: 1, r#box: 2, list: 3, x_1: 4 };
    assert_eq!(r#match(Variant::Some(record())), Some(record()));
    assert_eq!(Component::new(1).conv_2d(2, 3, 4), 10);
}

#[alongside_guest::component]
mod shadows {
    pub struct Mesh {
        pub vertices: Vec<(f32, f32)>,
    }

    pub struct Box {
        pub corner: T,
        pub name: String,
    }

    pub struct String {
        pub text: std::string::String,
    }

    pub enum T {
        Low,
        High,
    }

    pub fn count(mesh: &Mesh, bounds: Vec<Box>) -> u64 {
        (mesh.vertices.len() + bounds.into_iter().filter(|it| matches!(it.corner, T::Low)).count())
            as u64
    }
}

#[test]
fn a_modules_own_types_come_before_built_in_ones() {
    let mesh = shadows::Mesh { vertices: vec![(0.0, 0.0)] };
    assert_eq!(shadows::count(&mesh, Vec::new()), 1);
}

#[alongside_guest::component]
mod errors {
    use std::error::Error;
    use std::io;
    use std::num::ParseIntError;

    use anyhow::Context;

    #[derive(Debug, PartialEq)]
    pub enum Fault {
        Negative(i32),
    }

    type Result<T, E = Fault> = std::result::Result<T, E>;
    type AnyError = Box<dyn Error + Send + Sync>;

    pub struct Root(f64);

    impl Root {
        pub fn new(square: i32) -> Result<Self> {
            match square {
                ..0 => Err(Fault::Negative(square)),
                _ => Ok(Self(f64::from(square).sqrt())),
            }
        }

        pub fn get(&self) -> f64 {
            self.0
        }
    }

    pub fn boxed(text: &str) -> Result<u8, AnyError> {
        Ok(text.parse()?)
    }

    pub fn with_context(text: &str) -> anyhow::Result<u8> {
        text.parse().context("reading the size")
    }

    pub fn input(text: &str) -> io::Result<()> {
        foreign(text).map(drop).map_err(io::Error::other)
    }

    pub fn foreign(text: &str) -> Result<u8, ParseIntError> {
        text.parse()
    }

    pub fn literal(text: &str) -> std::result::Result<u8, &'static str> {
        text.parse().map_err(|_| "no number")
    }
}

#[test]
fn a_constructor_can_fail_through_an_alias() {
    assert_eq!(errors::Root::new(-1).err(), Some(errors::Fault::Negative(-1)));
}

#[test]
fn an_error_crosses_as_its_message_with_its_causes() {
    let error = errors::with_context("x").unwrap_err();
    let message = alongside_guest::__private::message(&error);
    assert_eq!(message, "reading the size: invalid digit found in string");
}

#[alongside_guest::component]
mod lending {
    use std::collections::HashMap;

    use alongside_guest::{Mesh, Sharding, Tensor};

    #[derive(Clone)]
    pub struct Entry {
        pub name: String,
        pub value: Option<(Tensor,)>,
    }

    impl Entry {
        pub fn size(&self) -> usize {
            self.name.len()
        }
    }

    pub enum Layout {
        On(Mesh),
        By { shardings: Vec<Sharding> },
    }

    #[derive(Default)]
    pub struct Shelf {
        entries: HashMap<String, Entry>,
    }

    impl Shelf {
        pub fn new() -> Self {
            Self::default()
        }

        pub fn put(&mut self, entries: &[Entry]) {
            let named = entries.iter().filter(|entry| entry.size() > 0);
            self.entries.extend(named.map(|entry| (entry.name.clone(), entry.clone())));
        }

        pub fn get(&self, name: Option<&str>) -> Option<&Entry> {
            self.entries.get(name?)
        }
    }

    impl Shelf {
        pub fn names(&self) -> Vec<&str> {
            self.entries.keys().map(String::as_str).collect()
        }

        pub(crate) fn count(&self) -> usize {
            self.entries.len()
        }

        #[cfg(test)]
        pub fn table(&self) -> &HashMap<String, Entry> {
            &self.entries
        }
    }

    pub fn pass(layout: Layout, weights: Option<&[f32]>, x: Option<&Tensor>) -> Option<Layout> {
        (weights.is_some() && x.is_some()).then_some(layout)
    }
}

#[test]
fn references_are_accepted_and_what_is_not_exported_is_left_alone() {
    let mut shelf = lending::Shelf::new();
    shelf.put(&[lending::Entry { name: "a".into(), value: Some((Tensor::scalar(1),)) }]);
    assert_eq!(shelf.names(), ["a"]);
    assert_eq!((shelf.count(), shelf.table().len()), (1, 1));
}
