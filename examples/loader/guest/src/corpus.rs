//! An index of all the files, and reading one record of plain lines by its number.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::io::{BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow, bail, ensure};
use xxhash_rust::xxh3::Xxh3Default;

use crate::format::Kind;
use crate::lines::Lines;
use crate::listing::File;
use crate::survey::{Block, Survey, absorb};

pub const CHANGED: &str =
    "the file has changed since the loader opened it, or this host's copy differs from another's";

/// A batch numbers its records from 1 in an `int32`.
const MAX_RECORDS: u32 = i32::MAX as u32;

const MAX_OPEN_FILES: usize = 16;

/// By their places in the listing. Opening a file takes longer than reading a record.
pub type OpenFiles = BTreeMap<usize, fs::File>;

/// Records are numbered through the files in order, so that line endings and blank lines have no
/// bearing on the shuffle.
pub struct Corpus {
    pub files: Vec<File>,
    pub field: String,
    pub blocks: Vec<Placed>,
    pub records: u32,
    /// A hash of each file's records, by its name.
    pub hashes: BTreeMap<String, u64>,
}

pub struct Placed {
    pub file: usize,
    pub first_record: u32,
    pub block: Block,
}

impl Corpus {
    pub fn join(files: Vec<File>, field: String, surveys: Vec<Survey>) -> Result<Self> {
        let indices = BTreeMap::from_iter(surveys.into_iter().flat_map(|survey| survey.0));
        ensure!(indices.keys().copied().eq(0..files.len()), "`open` needs every device's survey");
        let (mut blocks, mut records, mut hashes) = (Vec::new(), 0_u32, BTreeMap::new());
        for (file, index) in indices {
            hashes.insert(files[file].name.clone(), index.hash);
            for block in index.blocks {
                let first_record = records;
                records = records.saturating_add(block.records);
                ensure!(records <= MAX_RECORDS, "the corpus has over {MAX_RECORDS} records");
                blocks.push(Placed { file, first_record, block });
            }
        }
        ensure!(records > 0, "the corpus has no records: its files are empty or blank");
        Ok(Self { files, field, blocks, records, hashes })
    }

    /// The name of the file that holds a record.
    pub fn name_of(&self, record: u32) -> &str {
        &self.files[self.block_of(record).file].name
    }

    /// The number of a record's line, and its text.
    pub fn read(&self, record: u32, open: &mut OpenFiles) -> Result<(u64, String)> {
        let placed = self.block_of(record);
        let text = self.text(placed, record - placed.first_record, open);
        text.map_err(|error| anyhow!("{}: {error}", self.files[placed.file].name))
    }

    fn block_of(&self, record: u32) -> &Placed {
        &self.blocks[self.blocks.partition_point(|it| it.first_record <= record) - 1]
    }

    fn text(&self, placed: &Placed, nth: u32, open: &mut OpenFiles) -> Result<(u64, String)> {
        let (file, block) = (&self.files[placed.file], &placed.block);
        let Kind::Lines(format, None) = file.kind else { bail!("it can only be read in order") };
        if open.len() == MAX_OPEN_FILES && !open.contains_key(&placed.file) {
            open.pop_last();
        }
        let opened = match open.entry(placed.file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(file.open()?),
        };
        let length = block.end - block.start;
        opened.seek(SeekFrom::Start(block.start))?;
        let reader = BufReader::with_capacity(length.min(64 << 10) as usize, opened.take(length));
        let mut lines = Lines::after(block.lines_before, reader);
        let (mut at, mut hash, mut found) = (0, Xxh3Default::new(), None);
        while let Some(line) = lines.next()? {
            absorb(&mut hash, line);
            if at == nth {
                let line = line.to_vec();
                found = Some((lines.number, line));
            }
            at += 1;
        }
        let (number, line) = found.filter(|_| hash.digest() == block.hash).context(CHANGED)?;
        Ok((number, format.text(&line, &self.field)?.into_owned()))
    }
}
