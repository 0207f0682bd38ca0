//! A new object, which is sent in parts as it is written, and appears when it is finished.
//!
//! A part that was sent cannot be changed. But writers of archives go back to fill in a header when
//! they have written what follows it, and then add the next header at the end. Others, such as
//! those of WAV, keep a length at the file's start up to date. So the first part is always kept back,
//! and after each change the part where the next header would be.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;

use alongside_protocol::Fault;
use futures_util::FutureExt;
use object_store::multipart::PartId;
use object_store::{MultipartId, PutMode, PutPayload};
use tokio::sync::OnceCell;

use super::place::Place;
use super::reader::to_usize;
use crate::limits::Charge;
use crate::runtime::capability::network::Task;

const PART_BYTES: usize = 8 << 20;
const MAX_PARTS: usize = 10_000;
const MAX_PARTS_UNDER_WAY: usize = 4;

/// How much can be changed where a header is expected.
const HEADER_BYTES: usize = 64 << 10;

/// The most that may be written before waiting for [`Upload::make_room`].
pub(super) const MAX_WRITE_BYTES: usize = 1 << 20;

pub(super) struct Upload {
    place: Place,
    mode: PutMode,
    length: usize,
    header_offset: usize,
    has_gone_back: bool,
    /// These three have the parts by their numbers.
    unsent: BTreeMap<usize, Part>,
    under_way: VecDeque<(usize, Task<object_store::Result<PartId>>)>,
    sent: BTreeMap<usize, PartId>,
    /// The store's name for an upload that has been begun and not completed.
    id: Arc<OnceCell<MultipartId>>,
    /// Why nothing more can be written.
    ended: Option<Fault>,
}

struct Part {
    bytes: Vec<u8>,
    charge: Charge,
}

impl Upload {
    pub(super) fn new(place: Place, mode: PutMode) -> Self {
        Self {
            place,
            mode,
            length: 0,
            header_offset: 0,
            has_gone_back: false,
            unsent: BTreeMap::new(),
            under_way: VecDeque::new(),
            sent: BTreeMap::new(),
            id: Arc::default(),
            ended: None,
        }
    }

    pub(super) fn length(&self) -> u64 {
        self.length as u64
    }

    /// Whether there is room for a write, without waiting.
    pub(super) fn has_room(&mut self) -> Result<bool, Fault> {
        let has_room = self.make_room().now_or_never().is_some();
        self.ended.clone().map_or(Ok(has_room), Err)
    }

    /// Waits until few enough parts are under way: none, if the guest has little memory left.
    pub(super) async fn make_room(&mut self) {
        let spare_parts = to_usize(self.place.mount.allowance.memory.left()) / (4 * PART_BYTES);
        self.wait_until(spare_parts.min(MAX_PARTS_UNDER_WAY - 1)).await;
    }

    /// Writes all of `bytes` at `offset`, or else at the end.
    pub(super) fn write(&mut self, offset: Option<u64>, bytes: &[u8]) -> Result<(), Fault> {
        if self.ended.is_none() {
            self.ended = self.fill(offset.map_or(self.length, to_usize), bytes).err();
        }
        self.ended.clone().map_or(Ok(()), Err)?;
        let header =
            self.header_offset / PART_BYTES..=(self.header_offset + HEADER_BYTES) / PART_BYTES;
        let is_done = |number: &usize, _: &mut Part| *number > 0 && !header.contains(number);
        let done: Vec<_> = self.unsent.extract_if(..self.length / PART_BYTES, is_done).collect();
        done.into_iter().for_each(|(number, part)| self.send(number, part));
        Ok(())
    }

    /// Makes the object appear, with all that was written.
    pub(super) async fn finish(&mut self) -> Result<(), Fault> {
        self.ended.clone().map_or(Ok(()), Err)?;
        let unsent = mem::take(&mut self.unsent);
        let finishing = if self.length <= PART_BYTES {
            let (whole, options) = (unsent.into_values().next(), self.mode.clone().into());
            self.place.request(|client, key| async move {
                let (bytes, _charge) = whole.map(|part| (part.bytes, part.charge)).unzip();
                client.put_opts(&key, PutPayload::from(bytes.unwrap_or_default()), options).await
            })
        } else {
            unsent.into_iter().for_each(|(number, part)| self.send(number, part));
            self.wait_until(0).await;
            self.ended.clone().map_or(Ok(()), Err)?;
            let id = self.id.get().cloned().unwrap_or_default();
            let parts = mem::take(&mut self.sent).into_values().collect();
            self.place.request(|client, key| async move {
                client.complete_multipart(&key, &id, parts).await
            })
        };
        self.ended = Some(self.place.fault("write", "it has been closed"));
        finishing.await.map_err(|error| self.place.failure("write", &error))?;
        self.id = Arc::default();
        Ok(())
    }

    fn fill(&mut self, mut offset: usize, mut bytes: &[u8]) -> Result<(), Fault> {
        let (place, length) = (&self.place, self.length);
        let out_of_order = move |offset: usize| {
            let why = format!(
                "byte {offset} came after {length} bytes, but a file in an object store is written \
                 from start to end, as a part that was sent cannot be changed; write it to a local \
                 folder, and then copy it"
            );
            place.fault("write", why)
        };
        if offset > length {
            return Err(out_of_order(offset));
        } else if offset < length {
            self.has_gone_back = true;
        } else if mem::take(&mut self.has_gone_back) {
            self.header_offset = length;
        }
        while !bytes.is_empty() {
            let (number, start) = (offset / PART_BYTES, offset % PART_BYTES);
            if number >= MAX_PARTS {
                return Err(place.fault("write", format!("a file ends at {offset} bytes")));
            }
            if offset == self.length && start == 0 {
                let charge = Charge::empty(&place.mount.allowance.memory);
                self.unsent.insert(number, Part { bytes: Vec::new(), charge });
            }
            let part = self.unsent.get_mut(&number).ok_or_else(|| out_of_order(offset))?;
            let (now, later) = bytes.split_at(bytes.len().min(PART_BYTES - start));
            part.write(start, now)?;
            (offset, bytes) = (offset + now.len(), later);
            self.length = self.length.max(offset);
        }
        Ok(())
    }

    fn send(&mut self, number: usize, Part { bytes, charge }: Part) {
        let id = self.id.clone();
        let task = self.place.request(move |client, key| async move {
            let _charge = charge;
            let id = id.get_or_try_init(|| client.create_multipart(&key)).await?;
            client.put_part(&key, id, number, bytes.into()).await
        });
        self.under_way.push_back((number, task));
    }

    /// Waits until at most `count` parts are under way, or one has failed. It can be cancelled.
    async fn wait_until(&mut self, count: usize) {
        while self.ended.is_none() && self.under_way.len() > count {
            let (number, task) = &mut self.under_way[0];
            match task.await {
                Ok(id) => _ = self.sent.insert(*number, id),
                Err(error) => self.ended = Some(self.place.failure("write", &error)),
            }
            self.under_way.pop_front();
        }
    }
}

impl Part {
    /// `start` is within the part, or at its end.
    fn write(&mut self, start: usize, bytes: &[u8]) -> Result<(), Fault> {
        let capacity = (start + bytes.len()).next_power_of_two();
        if let more @ 1.. = capacity.saturating_sub(self.charge.amount()) {
            self.charge.grow(more)?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        let (changed, added) = bytes.split_at(bytes.len().min(self.bytes.len() - start));
        self.bytes[start..][..changed.len()].copy_from_slice(changed);
        self.bytes.extend_from_slice(added);
        Ok(())
    }
}

impl Drop for Upload {
    /// A store keeps the parts of an unfinished upload, and bills for them, until it is told not to.
    fn drop(&mut self) {
        self.under_way.clear();
        if let Some(id) = self.id.get().cloned() {
            let abort = self
                .place
                .request(|client, key| async move { client.abort_multipart(&key, &id).await });
            self.place.detach(abort);
        }
    }
}
