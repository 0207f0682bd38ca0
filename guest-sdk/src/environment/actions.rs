//! From a step's bytes to actions that are known to be sound.

use super::Space;
use super::space::Field;
use crate::{DType, Element};

/// An element of an action: `i32`, `f32`, or a byte of named fields of those.
pub trait Control: Element {
    /// Checks that `bytes` are `count` actions of `space`, and puts their elements in `elements`.
    fn read(
        bytes: &[u8],
        count: usize,
        space: &Space,
        elements: &mut Vec<Self>,
    ) -> Result<(), String>;
}

impl Control for i32 {
    fn read(
        bytes: &[u8],
        count: usize,
        space: &Space,
        elements: &mut Vec<Self>,
    ) -> Result<(), String> {
        match bytes.len() as u64 {
            length if length == size_of_all(count, space, 8) => {
                integers(bytes.as_chunks().0, i64::from_le_bytes, space, elements)
            }
            length if length == size_of_all(count, space, 4) => {
                integers(bytes.as_chunks().0, |it| Self::from_le_bytes(it).into(), space, elements)
            }
            _ => Err(misfit(bytes, count, space, "int32 or int64")),
        }
    }
}

impl Control for f32 {
    fn read(
        bytes: &[u8],
        count: usize,
        space: &Space,
        elements: &mut Vec<Self>,
    ) -> Result<(), String> {
        if bytes.len() as u64 != size_of_all(count, space, 4) {
            return Err(misfit(bytes, count, space, "float32"));
        }
        elements.clear();
        elements.extend(bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes));
        match elements.iter().position(|it| !it.is_finite()) {
            Some(index) => {
                Err(format!("{} is {}, not finite", name(index, space), elements[index]))
            }
            None => Ok(()),
        }
    }
}

impl Control for u8 {
    fn read(
        bytes: &[u8],
        count: usize,
        space: &Space,
        elements: &mut Vec<Self>,
    ) -> Result<(), String> {
        if bytes.len() as u64 != size_of_all(count, space, 1) {
            return Err(misfit(bytes, count, space, "uint8"));
        }
        let mut start = 0;
        for Field { path, dtype, space: own } in &space.fields {
            let range = start..start + 4 * own.size();
            start = range.end;
            elements.clear();
            for action in bytes.chunks_exact(space.size()) {
                elements.extend_from_slice(&action[range.clone()]);
            }
            let checked = if *dtype == DType::Int32 {
                i32::read(elements, count, own, &mut Vec::new())
            } else {
                f32::read(elements, count, own, &mut Vec::new())
            };
            checked.map_err(|error| format!("in `{}`, {error}", path.join(".")))?;
        }
        elements.clear();
        elements.extend_from_slice(bytes);
        Ok(())
    }
}

#[expect(clippy::cast_possible_truncation, reason = "bounds saturate, and values are checked")]
fn integers<const WIDTH: usize>(
    encoded: &[[u8; WIDTH]],
    decode: impl Fn([u8; WIDTH]) -> i64,
    space: &Space,
    elements: &mut Vec<i32>,
) -> Result<(), String> {
    let whole = |&(low, high): &(f64, f64)| (i64::from(low as i32), i64::from(high as i32));
    let ranges = space.bounds.iter().map(whole);
    elements.clear();
    elements.extend(encoded.iter().map(|it| decode(*it) as i32));

    // What lies within the tightest bounds is within all, and that test vectorizes: a difference is
    // negative, or has wrapped around, only if a value is outside.
    let tightest = |a: (i64, i64), b: (i64, i64)| (a.0.max(b.0), a.1.min(b.1));
    let (low, high) = ranges.clone().reduce(tightest).unwrap_or_default();
    let margins = encoded.iter().map(|it| decode(*it));
    if margins.fold(0, |signs, it| signs | it.wrapping_sub(low) | high.wrapping_sub(it)) >= 0 {
        return Ok(());
    }
    for (index, (value, (low, high))) in encoded.iter().zip(ranges.cycle()).enumerate() {
        let value = decode(*value);
        if !(low..=high).contains(&value) {
            return Err(format!("{} is {value}, not from {low} to {high}", name(index, space)));
        }
    }
    Ok(())
}

fn size_of_all(count: usize, space: &Space, width: u64) -> u64 {
    count as u64 * space.size() as u64 * width
}

fn name(index: usize, space: &Space) -> String {
    match space.size() {
        1 => format!("the action of environment {index}"),
        size => format!("element {} of the action of environment {}", index % size, index / size),
    }
}

fn misfit(bytes: &[u8], count: usize, space: &Space, dtype: &str) -> String {
    let (length, shape) = (bytes.len(), &space.shape);
    format!("{length} bytes are not {count} actions of {dtype} with the shape {shape:?}")
}
