//! Where two blocks of an array overlap, as stretches that are consecutive in both.

use crate::checkpoints::Block;

/// `length` elements, at `from` in one block and at `to` in the other, in row-major order.
#[derive(Clone, Copy)]
pub struct Run {
    pub from: u64,
    pub to: u64,
    pub length: u64,
}

/// An axis of the overlap, and how far a step along it goes in each block.
struct Axis {
    length: u64,
    from: u64,
    to: u64,
}

impl Block {
    pub fn shape(&self) -> Vec<u64> {
        self.start.iter().zip(&self.stop).map(|(start, stop)| stop.saturating_sub(*start)).collect()
    }
}

/// The longest runs that make up the overlap of two blocks of one rank, in order.
pub fn between(source: &Block, target: &Block) -> impl Iterator<Item = Run> + use<> {
    let (source_shape, target_shape) = (source.shape(), target.shape());
    let mut first = Run { from: 0, to: 0, length: 1 };
    let (mut from, mut to) = (1, 1);
    let mut outer = Vec::new();
    for axis in (0..source_shape.len()).rev() {
        let start = source.start[axis].max(target.start[axis]);
        let length = source.stop[axis].min(target.stop[axis]).saturating_sub(start);
        first.from += (start - source.start[axis]) * from;
        first.to += (start - target.start[axis]) * to;
        if length > 0 && (from, to) == (first.length, first.length) {
            first.length *= length;
        } else {
            outer.push(Axis { length, from, to });
        }
        from *= source_shape[axis];
        to *= target_shape[axis];
    }
    (0..outer.iter().map(|axis| axis.length).product()).map(move |mut nth: u64| {
        let mut run = first;
        for axis in &outer {
            run.from += nth % axis.length * axis.from;
            run.to += nth % axis.length * axis.to;
            nth /= axis.length;
        }
        run
    })
}
