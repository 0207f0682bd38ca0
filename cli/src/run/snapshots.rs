//! Restoring the object before the calls, and saving it after them.

use std::path::{Path, PathBuf};

use alongside::{Component, Object, Snapshot};
use anyhow::{Context, Result};
use clap::Args;

use crate::interrupt::Interrupt;
use crate::status::bad_input;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Snapshots")]
pub(super) struct Snapshots {
    /// Make the object from a snapshot, which names its class, in place of --new
    #[arg(long, value_name = "FILE", group = "object")]
    restore: Option<PathBuf>,

    /// Write a snapshot of the object, atomically, once all calls have succeeded (with
    /// --keep-going, once they have ended)
    #[arg(long, value_name = "FILE", requires = "object")]
    save: Option<PathBuf>,
}

impl Snapshots {
    pub(super) fn restore(&self, component: &Component) -> Option<alongside::Result<Object>> {
        let restore = |snapshot: Snapshot| {
            let class = component.class(snapshot.class()).map_err(|error| {
                bad_input(format!("the snapshot is of the class `{}`: {error}", snapshot.class()))
            })?;
            class.restore(&snapshot)
        };
        Some(Snapshot::load(self.restore.as_ref()?).and_then(restore))
    }

    /// Finds what would stop the saving, before the calls' work can be lost to it.
    pub(super) fn check_save(&self, object: &Object) -> alongside::Result<()> {
        let Some(path) = &self.save else { return Ok(()) };
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        if (path.exists() && !path.is_file()) || !folder.is_dir() {
            let path = path.display();
            return Err(bad_input(format!(
                "--save needs a file in a folder that exists, not {path}"
            )));
        }
        // Through a link, it is the link's target that is replaced.
        let target = path.canonicalize().ok();
        let folder = target.as_deref().and_then(Path::parent).unwrap_or(folder);
        tempfile::tempfile_in(folder).map_err(|error| {
            let action = format!("--save cannot write in {}", folder.display());
            alongside::Error::io(action, &error.kind().into())
        })?;
        object.snapshot().untyped().map(drop)
    }

    pub(super) async fn save(&self, object: &Object, interrupt: &Interrupt) -> Result<()> {
        let Some(path) = self.save.as_ref().filter(|_| !interrupt.has_come()) else {
            return Ok(());
        };
        let saving = async {
            let pending = object.snapshot().submit_async().await?;
            if interrupt.unless(pending.done()).await.is_err() {
                pending.cancel();
            }
            pending.await?.save(path)
        };
        saving.await.context("the snapshot was not saved")
    }
}
