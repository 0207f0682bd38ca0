//! A class that is snapshotted through exports of its own, without the SDK.

// Native linkers refuse the names of the exports.
#![cfg(target_arch = "wasm32")]

use std::cell::RefCell;

use bindings::exports::example::stash::stashes::{Guest, GuestStash, Stash};

mod bindings {
    wit_bindgen::generate!();
}

struct Component;

bindings::export!(Component with_types_in bindings);

impl Guest for Component {
    type Stash = Contents;
}

struct Contents(RefCell<Vec<u8>>);

impl GuestStash for Contents {
    fn new(contents: Vec<u8>) -> Self {
        Self(contents.into())
    }

    fn contents(&self) -> Vec<u8> {
        self.0.borrow().clone()
    }

    fn size(&self) -> u32 {
        self.0.borrow().len().try_into().expect("a guest's addresses have 32 bits")
    }

    fn resize(&self, size: u32) {
        self.0.borrow_mut().resize(size as usize, 7);
    }

    fn alongside_save(&self) -> Result<Vec<u8>, String> {
        match &self.0.borrow()[..] {
            b"refuse" => Err("not now".into()),
            b"spin" => loop {
                std::hint::spin_loop();
            },
            contents => Ok(contents.to_vec()),
        }
    }

    fn alongside_restore(state: Vec<u8>) -> Result<Stash, String> {
        println!("restored");
        Ok(Stash::new(Self::new(state)))
    }

    fn alongside_reshard(states: Vec<Vec<u8>>) -> Result<Stash, String> {
        Ok(Stash::new(Self::new(states.concat())))
    }
}
