//! The guest of the text loader: the class that a controller sees.

mod column;
mod compression;
mod corpus;
mod encoder;
mod format;
mod lines;
mod listing;
mod order;
mod origin;
mod packer;
mod progress;
mod records;
mod shuffle;
mod survey;
mod windows;

/// What a loader keeps from `survey` for `open`.
struct Surveyed {
    listing: listing::Listing,
    cut: survey::Cut,
    origin: origin::Origin,
    encoder: encoder::Encoder,
    share: packer::Share,
    height: u32,
}

/// Shuffled, packed batches of token ids from the files in `/corpus`.
#[alongside_guest::component]
mod loader {
    use std::collections::BTreeMap;

    use alongside_guest::{Reshard, Sharding, Tensor, device};
    use anyhow::{Context, bail, ensure};
    use serde::{Deserialize, Serialize};
    use xxhash_rust::xxh3::xxh3_64;

    use crate::corpus::Corpus;
    use crate::encoder::Encoder;
    use crate::listing::Listing;
    use crate::order::Order;
    use crate::origin::Origin;
    use crate::packer::{Packer, Share};
    use crate::progress::{Progress, Row};
    use crate::survey::{Cut, Survey};

    const NOT_OPEN: &str =
        "the loader is not open; call `survey` and `open` first, after a restore too";

    /// These keep the rows' progress, and a batch with its copy, within a guest's memory.
    const MAX_ROWS: u32 = 1 << 20;
    const MAX_TOKENS: u64 = 1 << 25;

    /// What to read, and how.
    pub struct Settings {
        /// A file or folder in `/corpus`, or "" for all of it.
        name: String,
        /// Whether `/corpus` is in an object store, where a read for each record would be slow.
        in_store: bool,
        /// How much text is shuffled together, unless each record can be read by itself.
        window_bytes: u64,
        /// The extension to read every file by, in place of its own.
        format: Option<String>,
        /// Which string of a JSON object, or which column of Parquet, is the text.
        field: String,
        /// The token that follows each record.
        end_token: Option<String>,
        /// Without one, records take their turns in the files' order.
        seed: Option<u64>,
        /// The rows and columns of a whole batch.
        shape: (u32, u32),
    }

    /// What `survey` found.
    pub struct Found {
        /// For every device's `open`.
        survey: Vec<u8>,
        /// Equal on all devices, unless they see different files or settings.
        fingerprint: u64,
    }

    /// What `open` found.
    pub struct Opened {
        records: u32,
        /// The files that are of no known format.
        ignored: Vec<String>,
        /// The epoch of the batch to ask for first.
        epoch: u32,
        /// Its number in that epoch.
        step: u64,
    }

    /// This device's part of a batch. All three tensors are 0 where it is padding.
    pub struct Part {
        tokens: Tensor,
        /// The number of each token's record, from 1.
        segments: Tensor,
        /// Each token's place in its record, from 0.
        positions: Tensor,
        /// Whether this device has no more of the epoch. Others may have.
        done: bool,
    }

    /// Makes one device's part of each batch.
    #[derive(Default, Serialize, Deserialize)]
    pub struct Loader {
        origin: Option<Origin>,
        /// From before the latest batch. That one is a prefetch, which nobody has seen, so a
        /// snapshot must not count it.
        before: Option<Progress>,
        #[serde(skip)]
        after: Option<Progress>,
        #[serde(skip)]
        packer: Option<Packer>,
        #[serde(skip)]
        surveyed: Option<crate::Surveyed>,
    }

    impl Loader {
        pub fn new() -> Self {
            Self::default()
        }

        /// Checks and indexes this device's share of the files, and takes its share of each batch
        /// from `sharding`. `tokenizer` is a `tokenizer.json`, which snapshots are spared.
        pub fn survey(
            &mut self,
            settings: Settings,
            tokenizer: &Tensor,
            sharding: &Sharding,
        ) -> anyhow::Result<Found> {
            let Settings { name, in_store, window_bytes, format, field, end_token, seed, shape } =
                settings;
            let (height, length) = shape;
            ensure!(height > 0 && length > 0, "a batch of {height} by {length} holds nothing");
            let region = sharding.region(&[height.into(), length.into()])?;
            let share = Share {
                rows: region[0].start as u32..region[0].end as u32,
                columns: region[1].start as usize..region[1].end as usize,
                length: length as usize,
            };
            ensure!(height <= MAX_ROWS, "a batch may have {MAX_ROWS} rows, not {height}");
            let tokens = share.rows.len() as u64 * u64::from(length);
            ensure!(
                tokens <= MAX_TOKENS,
                "a device's rows may hold {MAX_TOKENS} tokens, not {tokens}"
            );
            let encoder = Encoder::new(tokenizer.as_bytes(), end_token.as_deref())?;
            let listing = Listing::of(&name, format.as_deref(), in_store)?;
            let cut = Cut::new(&listing.files, in_store, window_bytes);
            let survey = Survey::of(&listing.files, &field, cut, device::index(), device::count())?;

            let tokenizer_hash = xxh3_64(tokenizer.as_bytes());
            let (file_hashes, windows) = Default::default();
            let origin = Origin { seed, field, end_token, tokenizer_hash, file_hashes, windows };
            let fingerprint =
                xxh3_64(&serde_json::to_vec(&(listing.fingerprint()?, cut, &origin))?);
            self.surveyed = Some(crate::Surveyed { listing, cut, origin, encoder, share, height });
            Ok(Found { survey: postcard::to_stdvec(&survey)?, fingerprint })
        }

        /// Makes one index of all devices' surveys.
        pub fn open(&mut self, surveys: Vec<Vec<u8>>) -> anyhow::Result<Opened> {
            let crate::Surveyed { listing, cut, mut origin, encoder, share, height } =
                self.surveyed.take().context(NOT_OPEN)?;
            let Listing { files, ignored } = listing;
            let surveys = surveys.iter().map(|bytes| postcard::from_bytes(bytes));
            let surveys = surveys.collect::<Result<_, _>>()?;
            let corpus = Corpus::join(files, origin.field.clone(), surveys)?;
            origin.file_hashes = corpus.hashes.clone();
            let order = Order::new(corpus, cut, origin.seed);
            origin.windows = order.windows();
            if let Some(saved) = &self.origin {
                origin.check(saved)?;
            }
            let records = order.records();
            let before = self.before.get_or_insert_with(|| Progress::start(0, height));
            before.resize(height, records)?;
            (self.origin, self.after) = (Some(origin), None);
            self.packer = Some(Packer::new(order, encoder, share));
            Ok(Opened { records, ignored, epoch: before.epoch, step: before.step })
        }

        /// Makes the latest batch again, or the next, or the first of the next epoch. Asking for
        /// a new batch is what says that the last one has been used.
        pub fn batch(&mut self, epoch: u32, step: u64) -> anyhow::Result<Part> {
            let (packer, before) =
                self.packer.as_mut().zip(self.before.as_mut()).context(NOT_OPEN)?;
            let is_wanted = |it: &Progress| (it.epoch, it.step) == (epoch, step);
            if let Some(after) = self.after.take_if(|after| is_wanted(after)) {
                *before = after;
            } else if (epoch.checked_sub(1), step) == (Some(before.epoch), 0)
                && self.after.take_if(|after| packer.is_done(after)).is_some()
            {
                *before = Progress::start(epoch, before.height);
            } else if !is_wanted(before) {
                let (at_epoch, at_step) = (before.epoch, before.step);
                bail!("batch {step} of epoch {epoch} cannot follow {at_step} of epoch {at_epoch}");
            }
            let ([tokens, segments, positions], after) = packer.pack(before)?;
            let done = packer.is_done(self.after.insert(after));
            Ok(Part { tokens, segments, positions, done })
        }

        /// Where this device's rows stand before the latest batch, for other devices to `learn`.
        pub fn rows(&self) -> anyhow::Result<String> {
            Ok(serde_json::to_string(&self.before.as_ref().context(NOT_OPEN)?.rows)?)
        }

        /// Takes in all devices' `rows`, so that after a restore `survey` can give this one any share.
        pub fn learn(&mut self, rows: Vec<String>) -> anyhow::Result<()> {
            let before = self.before.as_mut().context(NOT_OPEN)?;
            for json in rows {
                before.rows.extend(serde_json::from_str::<BTreeMap<u32, Row>>(&json)?);
            }
            Ok(())
        }
    }

    impl Reshard for Loader {
        /// Every device gets all rows, as only `survey` says which are its own.
        fn reshard(saved: Vec<Self>) -> Result<Self, String> {
            let merged = saved.into_iter().reduce(|mut all, one| {
                if let (Some(all), Some(one)) = (&mut all.before, one.before) {
                    all.rows.extend(one.rows);
                }
                all
            });
            Ok(merged.unwrap_or_default())
        }
    }
}
