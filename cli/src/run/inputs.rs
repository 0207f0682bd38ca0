//! From `.npy` files to arrays on the devices.

use std::collections::HashMap;
use std::mem;
use std::path::Path;

use alongside::{Array, Cluster, Result, Sharding, Spec};

use crate::npy;
use crate::status::bad_input;

/// A file that was read, without its data.
pub(super) struct Input {
    pub(super) path: String,
    pub(super) spec: Spec,
}

/// Reads each file once, however many arguments name it.
pub(super) struct Inputs {
    cluster: Cluster,
    arrays: HashMap<String, Array>,
    new: Vec<Input>,
}

impl Inputs {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), arrays: HashMap::new(), new: Vec::new() }
    }

    /// The file's array, split along its first axis, or whole on every device if it has no axes.
    pub(super) fn array(&mut self, path: &str) -> Result<Array> {
        if let Some(array) = self.arrays.get(path) {
            return Ok(array.clone());
        }
        let tensor = npy::read(Path::new(path)).map_err(|error| bad_input(format!("{error:#}")))?;
        let place = if tensor.shape().is_empty() { Sharding::replicated } else { Sharding::split };
        let array = self.cluster.put(tensor, place(self.cluster.devices().clone()))?;
        self.new.push(Input { path: path.to_owned(), spec: array.spec() });
        self.arrays.insert(path.to_owned(), array.clone());
        Ok(array)
    }

    /// The files that were read since this was last asked.
    pub(super) fn take_new(&mut self) -> Vec<Input> {
        mem::take(&mut self.new)
    }
}
