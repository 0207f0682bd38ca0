//! The iterators that an instance's methods have returned, while a caller takes their items.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

type Items<T> = Box<dyn Iterator<Item = T>>;

/// One instance's iterators, by their ids.
#[derive(Debug, Default)]
pub struct Streams {
    /// Each is an `Items<T>`.
    open: RefCell<BTreeMap<u64, Box<dyn Any>>>,
    next_id: Cell<u64>,
}

impl Streams {
    /// Keeps an iterator, and gives its id.
    pub fn open<T: 'static>(&self, items: impl Iterator<Item = T> + 'static) -> u64 {
        let id = self.next_id.replace(self.next_id.get() + 1);
        self.open.borrow_mut().insert(id, Box::new(Box::new(items) as Items<T>));
        id
    }

    /// The next item. At its end an iterator is dropped, and every later call gives `None`.
    ///
    /// # Panics
    ///
    /// If this instance never gave out the id, or gave it for items of another type. To end such a
    /// stream would lose its items in silence.
    pub fn next<T: 'static>(&self, id: u64) -> Option<T> {
        assert!(
            id < self.next_id.get(),
            "this instance has no stream {id}: a stream does not outlive its instance, as with the \
             options `fresh` and `restart`"
        );
        let mut open = self.open.borrow_mut();
        let items = open.get_mut(&id)?.downcast_mut::<Items<T>>();
        let item = items.expect("the stream is another method's").next();
        if item.is_none() {
            open.remove(&id);
        }
        item
    }

    /// Drops an iterator, if there is one with this id.
    pub fn close(&self, id: u64) {
        self.open.borrow_mut().remove(&id);
    }
}
