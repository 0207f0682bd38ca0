//! Taking the items of an iterator that a guest's method returned.
//!
//! The method `m` returns the record `alongside-stream`, whose id names an iterator in that instance.
//! `m-alongside-next` gives the iterator's next item, and `alongside-stream-close` drops it.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use alongside_protocol::Type;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::counted;
use crate::process::{block_for, block_on};
use crate::value::convert;
use crate::{
    Callable, DeviceList, Error, ErrorKind, Object, Pending, PerDevice, Result, Value, per_device,
};

const STREAM: &str = "alongside-stream";
pub(crate) const STREAM_CLOSE: &str = "alongside-stream-close";
pub(crate) const STREAM_NEXT_SUFFIX: &str = "-alongside-next";
const DEFAULT_READ_AHEAD: usize = 2;

/// The items of a guest's iterator, from [`Object::iterate`].
///
/// Each item is made of all devices' items, as a [call's](crate::Call) result is. The first error
/// is the last item. Dropping this drops the guest's iterators, without waiting.
#[must_use = "no item is made until one is asked for"]
pub struct Items<T> {
    next: Callable,
    close: Callable,
    /// Each device's id for its iterator, until they are closed.
    ids: Option<PerDevice<u64>>,
    ahead: VecDeque<Pending<Value>>,
    read_ahead: usize,
    taken: usize,
    item: PhantomData<fn() -> T>,
}

#[derive(Deserialize)]
struct Stream {
    id: u64,
}

impl Object {
    /// Calls a method that returns an iterator, and waits until each device has made its own.
    pub fn iterate<T>(&self, method: &str, arguments: impl Serialize) -> Result<Items<T>> {
        block_on(self.iterate_async(method, arguments))
    }

    /// As [`iterate`](Self::iterate).
    pub async fn iterate_async<T>(
        &self,
        method: &str,
        arguments: impl Serialize,
    ) -> Result<Items<T>> {
        let signature = self.class.method(method)?;
        if !matches!(signature.result.success(), Type::Record(record) if record.name == STREAM) {
            let error = Error::invalid("the method does not return an iterator");
            return Err(error.help("use `call`").calling(signature));
        }
        let next = self.method(&format!("{}{STREAM_NEXT_SUFFIX}", signature.name))?;
        let close = self.method(STREAM_CLOSE)?;
        let opening = self.call::<Value>(method, arguments).submit_async().await?;
        let on_its_devices = |method: Callable| match self.devices {
            Some(_) => method,
            None => method.on(opening.devices()),
        };
        opening.done().await;
        // Where the call failed there is nothing to close, and an unknown id is ignored.
        let streams = opening.per_device::<Stream>().into_iter();
        let items = Items {
            next: on_its_devices(next),
            close: on_its_devices(close),
            ids: Some(per_device(
                streams.map(|stream| stream.map_or(u64::MAX, |stream| stream.id)),
            )),
            ahead: VecDeque::new(),
            read_ahead: DEFAULT_READ_AHEAD,
            taken: 0,
            item: PhantomData,
        };
        opening.await.map(|_| items)
    }
}

impl<T> Items<T> {
    /// Sets how many items are made before they are asked for: 2 unless this is called.
    pub fn read_ahead(mut self, count: usize) -> Self {
        self.read_ahead = count;
        self
    }

    async fn take_value(&mut self) -> Result<Option<Value>> {
        let Some(ids) = &self.ids else { return Ok(None) };
        while self.ahead.len() <= self.read_ahead {
            self.ahead.push_back(self.next.call((ids,)).submit_async().await?);
        }
        // It stays in the queue until it has ended, so that dropping this future loses no item.
        self.ahead[0].done().await;
        let Some(pending) = self.ahead.pop_front() else { return Ok(None) };
        let has_ended = |own: &Value| *own == Value::Option(None);
        let item = |own| if let Value::Option(item) = own { item.map(|item| *item) } else { None };
        match pending.result() {
            Ok(Value::List(each)) => {
                self.check_ends(pending.devices(), each.iter().map(has_ended))?;
                Ok(each.into_iter().map(item).collect::<Option<_>>().map(Value::List))
            }
            Ok(merged) => Ok(item(merged)),
            Err(error) => {
                if let Ok(each) = pending.per_device().into_iter().collect::<Result<Vec<_>>>() {
                    self.check_ends(pending.devices(), each.iter().map(has_ended))?;
                }
                Err(error)
            }
        }
    }

    fn check_ends(&self, devices: &DeviceList, ends: impl Iterator<Item = bool>) -> Result<()> {
        let (mut ended, mut going) = (Vec::new(), Vec::new());
        for (device, has_ended) in devices.iter().zip(ends) {
            if has_ended { &mut ended } else { &mut going }.push(device.id());
        }
        if ended.is_empty() || going.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the iterator ended after {} on devices {ended:?}, but has more on devices {going:?}",
            counted(self.taken, "item")
        );
        let error = Error::new(ErrorKind::InvalidResult, message).calling(self.next.signature());
        Err(error.help("give every device as many items, or iterate on one device at a time"))
    }

    /// If the object has no room for another call, the iterators stay until it is closed.
    fn close(&mut self) {
        self.ahead.clear();
        if let Some(ids) = self.ids.take() {
            block_for(Duration::ZERO, self.close.call::<Value>((ids,)).submit_async());
        }
    }
}

impl<T: DeserializeOwned> Items<T> {
    /// As [`next`](Iterator::next). Dropping the future loses no item.
    pub async fn next_async(&mut self) -> Option<Result<T>> {
        let item = self
            .take_value()
            .await
            .transpose()
            .map(|value| convert(value?).map_err(|error| error.calling(self.next.signature())));
        match item {
            Some(Ok(_)) => self.taken += 1,
            _ => self.close(),
        }
        item
    }
}

impl<T: DeserializeOwned> Iterator for Items<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        block_on(self.next_async())
    }
}

impl<T> Drop for Items<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T> fmt::Debug for Items<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let next = self.next.signature().path();
        f.debug_struct("Items").field("next", &next).field("taken", &self.taken).finish()
    }
}
