//! What a file says about its array.
//!
//! `npyz` trusts a header: it allocates whatever length is claimed, multiplies the shape unchecked,
//! and takes exponential time over nested brackets. So a header is screened before it is parsed.

use std::io::Read;

use alongside::{DType, Shape};
use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, NpyHeader, Order, TypeChar, TypeStr};

/// Only structured arrays have headers of more than a few hundred bytes.
const LONGEST_HEADER_BYTES: u64 = 1 << 20;
/// A dict, a shape and a unit of time make three.
const MOST_BRACKETS: usize = 4;

const STRUCTURED: &str =
    "it holds a structured array; save each field to a file of its own, as `array[\"name\"]`";

/// The dtypes that are stored as they are, each with NumPy's code for its kind.
pub(super) const NUMERIC: [(DType, TypeChar); 14] = [
    (DType::Bool, TypeChar::Bool),
    (DType::Int8, TypeChar::Int),
    (DType::Int16, TypeChar::Int),
    (DType::Int32, TypeChar::Int),
    (DType::Int64, TypeChar::Int),
    (DType::UInt8, TypeChar::Uint),
    (DType::UInt16, TypeChar::Uint),
    (DType::UInt32, TypeChar::Uint),
    (DType::UInt64, TypeChar::Uint),
    (DType::Float16, TypeChar::Float),
    (DType::Float32, TypeChar::Float),
    (DType::Float64, TypeChar::Float),
    (DType::Complex64, TypeChar::Complex),
    (DType::Complex128, TypeChar::Complex),
];

pub(super) struct Header {
    pub(super) dtype: DType,
    pub(super) shape: Shape,
    /// The size of an element in the file, where strings are padded to one length. Never zero.
    pub(super) element_bytes: usize,
    pub(super) big_endian: bool,
    pub(super) fortran_order: bool,
    /// The size of the header itself.
    pub(super) size_bytes: usize,
}

impl Header {
    /// Reads up to the start of the data.
    pub(super) fn read(source: &mut impl Read) -> Result<Self> {
        let (mut raw, text_start) = read_raw(source)?;
        blank_long_suffixes(&mut raw[text_start..]);
        screen(&String::from_utf8_lossy(&raw[text_start..]))?;
        let header = NpyHeader::from_reader(&raw[..]).context("the header is malformed")?;

        let npyz::DType::Plain(element) = header.dtype() else { bail!(STRUCTURED) };
        let lengths = header.shape().iter().map(|&n| usize::try_from(n).unwrap_or(usize::MAX));
        Ok(Self {
            dtype: dtype_of(&element)?,
            shape: Shape::new(lengths)?,
            element_bytes: (element.num_bytes().filter(|&size| size > 0))
                .with_context(|| format!("the header's dtype, {element}, has no size"))?,
            big_endian: element.endianness() == Endianness::Big,
            fortran_order: header.order() == Order::Fortran,
            size_bytes: raw.len(),
        })
    }

    pub(super) fn data_bytes(&self) -> Result<usize> {
        let Self { dtype, shape, .. } = self;
        (shape.size().checked_mul(self.element_bytes))
            .with_context(|| format!("the header claims {dtype}{shape}, whose size overflows"))
    }
}

/// Reads the bytes of a header, and says where its text starts.
fn read_raw(source: &mut impl Read) -> Result<(Vec<u8>, usize)> {
    const CUT_SHORT: &str = "the file is truncated: it ends within its header";
    let mut raw = Vec::new();
    source.take(8).read_to_end(&mut raw)?;
    let length_bytes = match raw[..] {
        [] => bail!("the file is empty"),
        [b'P', b'K', 3 | 5, ..] => {
            bail!("it is an .npz archive; unzip it, and pass one of the .npy files inside")
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ref version @ ..] => match version {
            [1, 0] => 2,
            [2 | 3, 0] => 4,
            [major, minor] => bail!("it has .npy format version {major}.{minor}, not 1, 2 or 3"),
            _ => bail!(CUT_SHORT),
        },
        _ => bail!("it is not an .npy file; write one with `numpy.save`"),
    };

    let found = source.take(length_bytes).read_to_end(&mut raw)?;
    ensure!(found as u64 == length_bytes, CUT_SHORT);
    let claimed = raw[8..].iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    let text_start = raw.len();

    let found = source.take(claimed.min(LONGEST_HEADER_BYTES)).read_to_end(&mut raw)? as u64;
    match found {
        _ if found == claimed => Ok((raw, text_start)),
        LONGEST_HEADER_BYTES => {
            bail!("the header claims a length of {claimed} bytes, which is too long")
        }
        _ => bail!("{CUT_SHORT}, which claims {claimed} bytes where {found} follow"),
    }
}

/// Python 2 could write a shape as `(3L, 2L)`, which NumPy still reads.
fn blank_long_suffixes(text: &mut [u8]) {
    for at in 1..text.len() {
        if let [b'0'..=b'9', suffix @ b'L', b',' | b')', ..] = &mut text[at - 1..] {
            *suffix = b' ';
        }
    }
}

/// Lets through only a flat dict of strings, booleans and lengths whose product can be counted.
fn screen(text: &str) -> Result<()> {
    let quote = text.chars().find(|c| matches!(c, '\'' | '"')).unwrap_or('\'');
    // Quoted and unquoted parts alternate.
    let parts: Vec<_> = text.split(quote).collect();
    let starts_list = |part: &str| part.trim_start_matches([':', ' ']).starts_with('[');
    ensure!(!parts.windows(2).any(|pair| pair[0] == "descr" && starts_list(pair[1])), STRUCTURED);
    // `npyz` takes the code that JAX's float8_e5m2 is saved under for a mistake.
    ensure!(
        !parts.contains(&"<f1"),
        "it holds float8 values, which a tensor cannot; convert them with `.astype(\"float32\")`"
    );
    ensure!(
        !text.contains('\\') && text.matches(['{', '[', '(']).count() <= MOST_BRACKETS,
        "the header is malformed: it has escapes or nested brackets"
    );

    let is_separator = |c: char| c.is_ascii_whitespace() || "{}[]():,".contains(c);
    let mut size = 1_u64;
    for word in parts.iter().step_by(2).flat_map(|part| part.split(is_separator)) {
        if matches!(word, "" | "True" | "False") {
            continue;
        }
        ensure!(
            word.bytes().all(|byte| byte.is_ascii_digit()),
            "the header is malformed: `{:.40}` is not a length",
            word.escape_debug().to_string()
        );
        size = (word.parse().ok().and_then(|length: u64| size.checked_mul(length.max(1))))
            .context("the header claims a shape whose size overflows")?;
    }
    Ok(())
}

fn dtype_of(element: &TypeStr) -> Result<DType> {
    let stored_as = (element.type_char(), element.num_bytes());
    let mut numeric = NUMERIC.into_iter();
    if let Some((dtype, _)) = numeric.find(|&(dtype, kind)| (kind, dtype.size_bytes()) == stored_as)
    {
        return Ok(dtype);
    }
    let (what, advice) = match element.type_char() {
        TypeChar::UnicodeStr => return Ok(DType::String),
        TypeChar::ByteStr => return Ok(DType::Bytes),
        TypeChar::Object => ("pickled Python objects", "convert them to numbers or `str`"),
        TypeChar::DateTime => ("datetime64 values", "convert them with `.astype(\"int64\")`"),
        TypeChar::TimeDelta => ("timedelta64 values", "convert them with `.astype(\"int64\")`"),
        TypeChar::Float => ("longdouble values", "convert them with `.astype(\"float64\")`"),
        TypeChar::Complex => ("clongdouble values", "convert them with `.astype(\"complex128\")`"),
        _ => (
            "raw data of an unknown type",
            "NumPy saves bfloat16 and float8 that way, so convert those with `.astype(\"float32\")`",
        ),
    };
    bail!("it holds {what} (dtype {element}), which a tensor cannot; {advice}")
}
