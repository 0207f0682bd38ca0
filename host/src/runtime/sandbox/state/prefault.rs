//! Giving a new Python instance, all at once, the pages that loading its program will write to.
//!
//! Each would otherwise take a fault to be read, and another to be written. Every instance of a
//! program writes to nearly the same pages, so an earlier one shows which they are.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wasmtime::Result;

use super::pages;
use crate::runtime::Compiled;
use crate::runtime::engine::Layout;
use crate::runtime::sandbox::Sandbox;

/// A program that writes more than this as it loads spends its time on other things.
const MOST_BYTES: usize = 4 << 20;

/// The parts of the memory that a program writes to as it loads.
#[derive(Default)]
pub(crate) struct LoadedPages {
    has_loaded: AtomicBool,
    written: OnceLock<Vec<Range<usize>>>,
}

impl Sandbox {
    /// To be called before the program is loaded. It changes no contents.
    pub(crate) async fn prefault(&mut self, component: &Compiled) -> Result<()> {
        if let Some(written) = component.loaded_pages.written.get()
            && let Ok(mut access) = self.access(component)
        {
            let memory = access.memory().await?;
            written.iter().for_each(|run| _ = memory.get_mut(run.clone()).map(pages::populate));
        }
        Ok(())
    }

    /// To be called once the program is loaded.
    pub(crate) async fn learn_pages(&mut self, component: &Compiled) -> Result<()> {
        let LoadedPages { has_loaded, written } = &component.loaded_pages;
        // The first instance also compiles the program, which later ones do not.
        if written.get().is_none()
            && has_loaded.swap(true, Relaxed)
            && component.engine.layout == Layout::Full
            && let Ok(mut access) = self.access(component)
        {
            let marked = pages::written(Layout::Full, access.memory().await?);
            let runs: Vec<_> = pages::runs(&marked).collect();
            let is_small = runs.iter().map(Range::len).sum::<usize>() <= MOST_BYTES;
            written.get_or_init(|| if is_small { runs } else { Vec::new() });
        }
        Ok(())
    }
}
