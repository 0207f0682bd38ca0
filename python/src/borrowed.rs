//! NumPy's bytes, and keeping track of those that a blocking call reads where they are.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{ptr, slice, thread};

use alongside::Bytes;
use pyo3::intern;
use pyo3::prelude::*;

use crate::error::invalid;

/// How long a caller waits for its arrays after its call. Only an embedded host reads them by then,
/// and it stops a cancelled call within milliseconds.
const PATIENCE: Duration = Duration::from_secs(10);

thread_local! {
    /// Of the calls whose arguments this thread is converting. One may be made inside another.
    static BORROWED: RefCell<Vec<Arc<NumPyBytes>>> = const { RefCell::new(Vec::new()) };
}

/// The bytes of a contiguous NumPy array of `uint8`, which is kept alive.
pub(crate) struct NumPyBytes {
    _array: Py<PyAny>,
    address: usize,
    length: usize,
}

/// The arrays that one call has borrowed. Dropping this waits until nothing else refers to them, so
/// that the caller may then write to them, or close the file that they map.
pub(crate) struct Borrowed<'py> {
    py: Python<'py>,
    arrays: Vec<Arc<NumPyBytes>>,
}

struct Shared(Arc<NumPyBytes>);

impl NumPyBytes {
    pub(crate) fn of(flat: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = flat.py();
        let interface = flat.getattr(intern!(py, "__array_interface__"))?;
        let (address, _): (usize, bool) = interface.get_item(intern!(py, "data"))?.extract()?;
        let (length,): (usize,) = interface.get_item(intern!(py, "shape"))?.extract()?;
        if !interface.get_item(intern!(py, "strides"))?.is_none()
            || !interface.get_item(intern!(py, "typestr"))?.eq("|u1")?
        {
            return Err(invalid(py, "the array is not contiguous bytes"));
        }
        Ok(Self { _array: flat.clone().unbind(), address, length })
    }

    /// To be called inside [`Borrowed::during`].
    pub(crate) fn borrow(self) -> Bytes {
        let array = Arc::new(self);
        BORROWED.with_borrow_mut(|arrays| arrays.push(array.clone()));
        Bytes::from_owner(Shared(array))
    }
}

impl<'py> Borrowed<'py> {
    pub(crate) fn during<T>(
        py: Python<'py>,
        convert: impl FnOnce() -> PyResult<T>,
    ) -> PyResult<(Self, T)> {
        let outer = BORROWED.with_borrow(Vec::len);
        let converted = convert();
        let arrays = BORROWED.with_borrow_mut(|arrays| arrays.drain(outer..).collect());
        converted.map(|converted| (Self { py, arrays }, converted))
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        let arrays = &self.arrays;
        let are_in_use = || arrays.iter().any(|array| Arc::strong_count(array) > 1);
        if are_in_use() {
            let began = Instant::now();
            self.py.detach(|| {
                while are_in_use() && began.elapsed() < PATIENCE {
                    thread::sleep(Duration::from_micros(10));
                }
            });
        }
    }
}

impl AsRef<[u8]> for NumPyBytes {
    fn as_ref(&self) -> &[u8] {
        if self.length == 0 {
            return &[];
        }
        // SAFETY: the array interface says that `length` contiguous bytes lie at `address`, and
        // NumPy neither frees nor moves them while the array is referred to. As with NumPy's own
        // routines, the caller must not write to an array while it is being read.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.length) }
    }
}

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}
