//! A tensor, and where its bytes are: with the host, or natively in the process.

mod buffer;
mod layout;
mod make;
mod promote;
mod read;
#[cfg(feature = "serde")]
mod saved;
mod sink;

use std::fmt;
use std::sync::{Arc, OnceLock};

use self::buffer::Buffer;
pub use self::make::Like;
pub use self::read::Elements;
use self::sink::{CHUNK_BYTES, Sink};
use crate::bindings::arrays;
use crate::{DType, Sharding};

/// One device's part of an array. It is immutable.
///
/// Its bytes stay with the host until they are asked for, so a tensor that is only passed on is
/// never copied. The first whole read copies them in once, and keeps them.
///
/// Clones share everything. Returning a tensor gives it to the host, so returning one of which a
/// clone is still alive costs a copy.
#[derive(Clone)]
pub struct Tensor(Arc<Shared>);

struct Shared {
    source: Source,
    dtype: OnceLock<DType>,
    shape: OnceLock<Vec<usize>>,
    bytes: OnceLock<Buffer>,
}

enum Source {
    Host(arrays::Tensor),
    /// Made where there is no host, with every cell of [`Shared`] filled.
    Local(Place),
}

impl Tensor {
    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        *self.0.dtype.get_or_init(|| DType::lift(self.host().dtype()))
    }

    /// The length of each axis. It is empty for a scalar.
    ///
    /// # Panics
    ///
    /// If an axis is too long for a guest's 32-bit `usize`.
    pub fn shape(&self) -> &[usize] {
        self.0.shape.get_or_init(|| {
            let shape = self.host().shape();
            let narrowed: Result<_, _> = shape.iter().map(|&length| length.try_into()).collect();
            narrowed.unwrap_or_else(|_| panic!("the shape {shape:?} is too large for a guest"))
        })
    }

    /// The number of elements.
    ///
    /// # Panics
    ///
    /// If there are too many for a guest's 32-bit `usize`.
    pub fn len(&self) -> usize {
        let shape = self.shape();
        let count = layout::element_count(shape).and_then(|count| count.try_into().ok());
        count.unwrap_or_else(|| panic!("the shape {shape:?} is too large for a guest"))
    }

    /// Whether some axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Where this tensor lies in the array that it came from. A tensor that is no array's shard is
    /// its own whole.
    pub fn place(&self) -> Place {
        match &self.0.source {
            Source::Host(handle) => {
                let arrays::Place { whole_shape, offset, replica } = handle.place();
                Place { whole_shape, offset, replica }
            }
            Source::Local(place) => place.clone(),
        }
    }

    /// The sharding of the array that this tensor is a shard of, if it is one.
    pub fn sharding(&self) -> Option<Sharding> {
        self.handle()?.sharding().map(Sharding)
    }

    pub(crate) fn local(dtype: DType, shape: &[usize], bytes: Vec<u8>, place: Place) -> Self {
        Self(Arc::new(Shared {
            source: Source::Local(place),
            dtype: dtype.into(),
            shape: shape.to_vec().into(),
            bytes: Buffer::new(bytes).into(),
        }))
    }

    pub(crate) fn from_handle(handle: arrays::Tensor) -> Self {
        Self(Arc::new(Shared {
            source: Source::Host(handle),
            dtype: OnceLock::new(),
            shape: OnceLock::new(),
            bytes: OnceLock::new(),
        }))
    }

    pub(crate) fn into_handle(self) -> arrays::Tensor {
        match Arc::try_unwrap(self.0).map(|shared| shared.source) {
            Ok(Source::Host(handle)) => handle,
            Ok(Source::Local(_)) => unreachable!("only a guest with a host returns tensors to it"),
            // A handle has one owner, and the other clones still need theirs.
            Err(shared) => Self(shared).duplicate().into_handle(),
        }
    }

    fn duplicate(&self) -> Self {
        let mut sink = Sink::new(self.dtype(), self.shape(), Some(self));
        if let Some(bytes) = self.0.bytes.get() {
            sink.append(bytes);
        } else {
            let handle = self.host();
            for offset in (0..handle.size_bytes()).step_by(CHUNK_BYTES) {
                sink.append(&handle.read(offset, CHUNK_BYTES as u64));
            }
        }
        sink.finish()
    }

    fn handle(&self) -> Option<&arrays::Tensor> {
        match &self.0.source {
            Source::Host(handle) => Some(handle),
            Source::Local(_) => None,
        }
    }

    /// Whom to ask for what a cell lacks.
    fn host(&self) -> &arrays::Tensor {
        self.handle().expect("a local tensor is made with its cells filled")
    }
}

/// Shows the dtype and shape, and reads no bytes.
impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor({}{:?})", self.dtype(), self.shape())
    }
}

/// Where a [`Tensor`] lies in the whole array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) whole_shape: Vec<u64>,
    pub(crate) offset: Vec<u64>,
    pub(crate) replica: u32,
}

impl Place {
    /// The shape of the whole array.
    pub fn whole_shape(&self) -> &[u64] {
        &self.whole_shape
    }

    /// The index in the whole array of the tensor's first element.
    pub fn offset(&self) -> &[u64] {
        &self.offset
    }

    /// Which of the devices that hold this same part this one is, from 0.
    pub fn replica_id(&self) -> u32 {
        self.replica
    }
}
