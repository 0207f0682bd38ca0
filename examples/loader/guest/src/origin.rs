//! What a loader's progress depends on, and so must not change under a snapshot.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub seed: Option<u64>,
    pub field: String,
    pub end_token: Option<String>,
    pub tokenizer_hash: u64,
    pub file_hashes: BTreeMap<String, u64>,
    /// Unless all records are shuffled together.
    #[serde(default)]
    pub windows: Option<Windows>,
}

/// What else decides a shuffle in windows.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Windows {
    pub bytes: u64,
    /// Of how the files are cut into blocks, which Parquet's row groups have a part in.
    pub blocks_hash: u64,
}

impl Origin {
    /// Refuses to go on from `saved` where that would lose or repeat anything.
    pub fn check(&self, saved: &Self) -> Result<()> {
        same("seed", &saved.seed, &self.seed)?;
        same("field", &saved.field, &self.field)?;
        same("end token", &saved.end_token, &self.end_token)?;
        ensure!(self.tokenizer_hash == saved.tokenizer_hash, "the snapshot had another tokenizer");
        for name in saved.file_hashes.keys().chain(self.file_hashes.keys()) {
            let change = match (saved.file_hashes.get(name), self.file_hashes.get(name)) {
                (then, now) if then == now => continue,
                (None, _) => "been added",
                (_, None) => "been removed",
                _ => "changed",
            };
            bail!("{name} has {change} since the snapshot; undo that, or start without it");
        }
        ensure!(
            self.windows == saved.windows,
            "the snapshot was shuffled in other windows: its `window_bytes` or its row groups \
             differed, or only one of the two corpora is at a URL"
        );
        Ok(())
    }
}

fn same<T: PartialEq + Serialize>(what: &str, then: &T, now: &T) -> Result<()> {
    let show = serde_json::to_string;
    ensure!(then == now, "the snapshot's {what} is {}, not {}", show(then)?, show(now)?);
    Ok(())
}
