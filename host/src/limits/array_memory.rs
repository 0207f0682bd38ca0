//! The host's budget for the shards of arrays.

use std::sync::{Arc, Weak};

use alongside_arrays::Tensor;
use alongside_protocol::Fault;
use alongside_protocol::sync::Mutex;
use rustc_hash::FxHashMap;

use super::budget::{Budget, Charge, Scope};

/// What a shard costs beside its bytes, so that empty ones cannot pile up for free.
const OVERHEAD_BYTES: usize = 256;

/// From this size, a buffer that several devices or calls share is counted once.
const SHARED_FROM_BYTES: usize = 64 << 10;

/// A tensor that counts as array memory until its last clone is dropped.
#[derive(Clone)]
pub(crate) struct Shard(Arc<Counted>);

struct Counted {
    tensor: Tensor,
    _charge: Arc<BufferCharge>,
}

struct BufferCharge {
    _charge: Charge,
    listed: Option<(Arc<ArrayMemory>, BufferKey)>,
}

/// A buffer's address and length, which name it for as long as a shard keeps it alive.
type BufferKey = (usize, usize);

/// The host's budget for arrays.
pub(crate) struct ArrayMemory {
    budget: Arc<Budget>,
    large: Mutex<FxHashMap<BufferKey, Weak<BufferCharge>>>,
}

impl ArrayMemory {
    pub(crate) fn new(limit_bytes: u64) -> Arc<Self> {
        Arc::new(Self { budget: Budget::new(Scope::Arrays, limit_bytes), large: Mutex::default() })
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        self.budget.used()
    }

    pub(crate) fn admit(self: &Arc<Self>, tensor: Tensor) -> Result<Shard, Fault> {
        let key @ (_, size) = (tensor.bytes().as_ptr().addr(), tensor.bytes().len());
        let charge = |listed| {
            let _charge = self.budget.charge(size + OVERHEAD_BYTES)?;
            Ok::<_, Fault>(Arc::new(BufferCharge { _charge, listed }))
        };
        let _charge = if size < SHARED_FROM_BYTES {
            charge(None)?
        } else {
            let mut large = self.large.lock();
            match large.get(&key).and_then(Weak::upgrade) {
                Some(charge) => charge,
                None => {
                    let charge = charge(Some((self.clone(), key)))?;
                    large.insert(key, Arc::downgrade(&charge));
                    charge
                }
            }
        };
        Ok(Shard(Arc::new(Counted { tensor, _charge })))
    }
}

impl Drop for BufferCharge {
    fn drop(&mut self) {
        let Some((memory, key)) = &self.listed else { return };
        let mut large = memory.large.lock();
        if large.get(key).is_some_and(|charge| charge.strong_count() == 0) {
            large.remove(key);
        }
    }
}

impl Shard {
    pub(crate) fn tensor(&self) -> &Tensor {
        &self.0.tensor
    }

    /// The same shard with a copy of its borrowed bytes, which counts in their place.
    pub(crate) fn to_owned_shard(&self) -> Result<Self, Fault> {
        let Counted { tensor, _charge } = &*self.0;
        let tensor = tensor.clone().into_owned()?;
        // The caller may lend the same buffer again, with other contents.
        if let Some((memory, key)) = &_charge.listed {
            memory.large.lock().remove(key);
        }
        Ok(Self(Arc::new(Counted { tensor, _charge: _charge.clone() })))
    }
}

#[cfg(test)]
mod tests {
    use alongside_protocol::ErrorKind;

    use super::*;

    #[test]
    fn a_large_buffer_is_counted_once_until_its_last_shard_goes() {
        let memory = ArrayMemory::new(3 << 19);
        let megabyte = || Tensor::from_vec(&[1 << 20], vec![0_u8; 1 << 20]).unwrap();
        let tensor = megabyte();
        let mut shards: Vec<_> = (0..8).map(|_| memory.admit(tensor.clone()).unwrap()).collect();
        shards.truncate(1);
        assert_eq!(memory.admit(megabyte()).err().map(|fault| fault.kind), Some(ErrorKind::Limit));
        shards.clear();
        assert_eq!((memory.used_bytes(), memory.large.lock().len()), (0, 0));
    }
}
