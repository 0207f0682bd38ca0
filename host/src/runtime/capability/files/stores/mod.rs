//! Directories in object stores, which a guest uses as it does local ones.
//!
//! | Module | Holds |
//! |---|---|
//! | `buckets` | a client for each bucket, with the host's credentials |
//! | `place` | a path in a guest's directory, and requests about it |
//! | `path` | the rules that a file system has for a path, and a store has not |
//! | `tree` | the files and directories that a store's keys stand for |
//! | `reader`, `upload` | reading an object ahead of the guest, and sending a new one in parts |
//! | `node`, `streams` | what a guest's descriptors and streams point to |
//! | `methods` | WASI's functions, each for a store or else for a local directory |
//!
//! A guest gets an error code for what it did wrong, such as opening a file that is not there. A
//! failure of the store ends the call instead. A code could not say the cause, and functions such
//! as Python's `glob` would take it to mean that there are no files.

mod buckets;
mod methods;
mod node;
mod path;
mod place;
mod reader;
mod streams;
mod tree;
mod upload;

use std::sync::Arc;

use alongside_protocol::{Fault, StoreUrl};
use wasmtime::Result;

pub(crate) use self::buckets::Buckets;
pub(super) use self::methods::define;
use self::node::{Fd, Node};
use self::place::{Allowance, Mount, Place};
use crate::runtime::Runtime;
use crate::runtime::capability::Duplicate;
use crate::runtime::sandbox::{Guest, Settings};

/// The directories that one instance was given, each with its path in the guest.
#[derive(Default)]
pub(super) struct Stores(Vec<(Place, String)>);

impl Stores {
    /// Makes no request, so a guest that never reads its directory never waits for it.
    pub(super) fn grant(runtime: &Runtime, settings: &Settings<'_>) -> Result<Self, Fault> {
        let directories = &settings.options.store_directories;
        if directories.is_empty() {
            return Ok(Self::default());
        }
        let allowance = Allowance::new(settings.memory)?;
        let mut roots = Vec::new();
        for (guest_path, directory) in directories {
            let url: StoreUrl = directory.url.parse()?;
            runtime.directories.check_url(&url, directory.writable)?;
            let bucket = runtime.buckets.get(&url);
            let mount = Mount::new(url, directory.writable, bucket, allowance.clone());
            roots.push((Place::root(mount)?, guest_path.clone()));
        }
        Ok(Self(roots))
    }
}

/// A new descriptor of each directory, and its path in the guest.
pub(super) fn preopens(guest: &mut Guest) -> Result<Vec<(Fd, String)>> {
    let roots = guest.capabilities.files.stores.0.clone();
    roots.into_iter().map(|(root, path)| Ok((Node::Directory(root).hold(guest)?, path))).collect()
}

/// How to give a fork this descriptor, if it is of a directory that the guest was given.
pub(super) fn duplicate(guest: &mut Guest, descriptor: &Fd) -> Option<Duplicate> {
    let Node::Directory(place) = Node::of(guest, descriptor)? else { return None };
    let is_it = |root: &Place| Arc::ptr_eq(&root.mount, &place.mount) && place.is_root();
    let wanted = guest.capabilities.files.stores.0.iter().position(|(root, _)| is_it(root))?;
    let kept = place.mount.kept_directories();
    Some(Box::new(move |guest| {
        let Some((root, _)) = guest.capabilities.files.stores.0.get(wanted).cloned() else {
            wasmtime::bail!("the fork lacks a directory");
        };
        kept.iter().try_for_each(|key| root.mount.keep_directory(key))?;
        Ok(Node::Directory(root).hold(guest)?.rep())
    }))
}
