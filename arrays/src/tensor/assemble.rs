//! Putting a tensor together from its parts.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::Tensor;
use super::strings::{self, Strings};
use crate::{Buffer, DType, Error, Region, Result, Shape};

type Piece = (Region, Tensor);

impl Tensor {
    /// The tensor made of `pieces`, in any order, which must cover each element of `shape` exactly
    /// once. A piece that is the whole tensor is not copied.
    #[doc(hidden)]
    pub fn assemble(dtype: DType, shape: &Shape, pieces: &[(Region, Tensor)]) -> Result<Tensor> {
        let mut pieces = tiling(dtype, shape, pieces)?;
        let bytes = match (&pieces[..], dtype.size_bytes()) {
            ([], _) => Bytes::new(),
            ([(_, whole)], _) => whole.bytes.clone(),
            (_, None) => scatter_strings(shape, &pieces)?,
            (_, Some(width)) => {
                let buffer = Buffer::with_capacity(dtype.tensor_bytes(shape)?)?;
                if pieces.iter().all(|(region, _)| region.runs(shape).len() == 1) {
                    pieces.sort_by_key(|(region, _)| region.runs(shape).next().map(|r| r.start));
                    concatenate(buffer, &pieces)?
                } else {
                    scatter(buffer, width, shape, &pieces)?
                }
            }
        };
        Ok(Self::of_valid(dtype, shape.clone(), bytes))
    }
}

/// Checks that `pieces` tile `shape`, and returns those that have elements.
fn tiling<'a>(dtype: DType, shape: &Shape, pieces: &'a [Piece]) -> Result<Vec<&'a Piece>> {
    for (region, piece) in pieces {
        piece.check_dtype(dtype)?;
        region.check_within(shape)?;
        if piece.shape != region.shape() {
            let region = Box::new(region.clone());
            return Err(Error::PieceShape { region, found: piece.shape.clone() });
        }
    }
    let mut pieces: Vec<_> = pieces.iter().filter(|(_, piece)| piece.shape.size() > 0).collect();
    if pieces.len() > 1 {
        check_disjoint(shape.len(), &mut pieces)?;
    }
    let found = pieces.iter().map(|(_, piece)| piece.shape.size()).fold(0, usize::saturating_add);
    if found != shape.size() {
        return Err(Error::ElementCount { shape: shape.clone(), found });
    }
    Ok(pieces)
}

/// Sweeps along the most finely split axis, so that few pairs need comparing.
fn check_disjoint(rank: usize, pieces: &mut [&Piece]) -> Result<()> {
    let distinct_starts = |&axis: &usize| {
        pieces.iter().map(|(region, _)| region.ranges()[axis].start).collect::<BTreeSet<_>>().len()
    };
    let axis = (0..rank).max_by_key(distinct_starts);
    let along = |region: &Region| axis.map_or(0..1, |axis| region.ranges()[axis].clone());
    pieces.sort_by_key(|(region, _)| along(region).start);

    for (index, (first, _)) in pieces.iter().enumerate() {
        let later = pieces[index + 1..].iter().map(|(region, _)| region);
        let mut near = later.take_while(|region| along(region).start < along(first).end);
        if let Some(second) = near.find(|region| region.overlaps(first)) {
            let (first, second) = (Box::new(first.clone()), Box::new(second.clone()));
            return Err(Error::PiecesOverlap { first, second });
        }
    }
    Ok(())
}

fn concatenate(mut buffer: Buffer, pieces: &[&Piece]) -> Result<Bytes> {
    for (_, piece) in pieces {
        buffer.extend_from_slice(&piece.bytes)?;
    }
    Ok(buffer.freeze())
}

fn scatter(mut buffer: Buffer, width: usize, shape: &Shape, pieces: &[&Piece]) -> Result<Bytes> {
    buffer.resize(shape.size() * width)?;
    let whole: &mut [u8] = &mut buffer;
    for (region, piece) in pieces {
        let runs = region.runs(shape);
        let sources = piece.bytes.chunks_exact(piece.bytes.len() / runs.len());
        for (run, source) in runs.zip(sources) {
            whole[run.start * width..run.end * width].copy_from_slice(source);
        }
    }
    Ok(buffer.freeze())
}

fn scatter_strings(shape: &Shape, pieces: &[&Piece]) -> Result<Bytes> {
    let mut elements = strings::with_room_for(shape.size())?;
    elements.resize(shape.size(), &[]);
    for (region, piece) in pieces {
        for (index, element) in region.runs(shape).flatten().zip(Strings::of(piece).iter()) {
            elements[index] = element;
        }
    }
    strings::pack(elements.iter().copied())
}
