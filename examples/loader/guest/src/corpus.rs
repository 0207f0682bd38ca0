//! Records by their numbers, read from the files when they are asked for.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use xxhash_rust::xxh3::Xxh3Default;

use crate::lines::Lines;
use crate::listing::{FOLDER, File};

/// Blocks grow with a large corpus, so that the index does not.
const MAX_BLOCKS: u64 = 1 << 20;
const MIN_BLOCK_BYTES: u64 = 4 << 10;

/// A batch numbers its records from 1 in an `int32`.
const MAX_RECORDS: u32 = i32::MAX as u32;

/// An index of the files. Records are numbered through them in order, so that line endings and
/// blank lines have no bearing on the shuffle.
pub struct Corpus {
    files: Vec<File>,
    field: String,
    blocks: Vec<Block>,
    pub records: u32,
    /// A hash of each file's records, by its name.
    pub hashes: BTreeMap<String, u64>,
}

/// Whole lines of one file, which are read together to get at one of them.
struct Block {
    file: usize,
    first_record: u32,
    lines_before: u64,
    start: u64,
    end: u64,
    hash: u64,
}

impl Corpus {
    /// Checks every line, so that a bad one stops all devices now, and not one device hours later.
    pub fn index(files: Vec<File>, field: String) -> Result<Self> {
        let bytes: u64 = files.iter().map(|file| file.bytes).sum();
        let block_bytes = (bytes / MAX_BLOCKS).max(MIN_BLOCK_BYTES);
        let mut corpus = Self { files, field, blocks: vec![], records: 0, hashes: BTreeMap::new() };
        for file in 0..corpus.files.len() {
            let name = corpus.files[file].name.clone();
            let opened = open(&name).map_err(|error| anyhow!("{name}: {error}"))?;
            let mut lines = Lines::after(0, BufReader::with_capacity(64 << 10, opened));
            let hash = corpus
                .index_file(file, &mut lines, block_bytes)
                .map_err(|error| anyhow!("{name}:{}: {error}", lines.number))?;
            corpus.hashes.insert(name, hash);
        }
        ensure!(corpus.records > 0, "the corpus has no records: its files are empty or blank");
        Ok(corpus)
    }

    fn index_file(
        &mut self,
        file: usize,
        lines: &mut Lines<BufReader<fs::File>>,
        block_bytes: u64,
    ) -> Result<u64> {
        let mut file_hash = Xxh3Default::new();
        loop {
            let (first_record, lines_before, start) = (self.records, lines.number, lines.offset);
            let mut block_hash = Xxh3Default::new();
            while lines.offset - start < block_bytes
                && let Some(line) = lines.next()?
            {
                ensure!(self.records < MAX_RECORDS, "the corpus has over {MAX_RECORDS} records");
                absorb(&mut file_hash, self.files[file].format.text(line, &self.field)?.as_bytes());
                absorb(&mut block_hash, line);
                self.records += 1;
            }
            if self.records == first_record {
                return Ok(file_hash.digest());
            }
            let (end, hash) = (lines.offset, block_hash.digest());
            self.blocks.push(Block { file, first_record, lines_before, start, end, hash });
        }
    }

    /// What `convert` makes of a record's text. An error names the record's file and line.
    pub fn read<T>(&self, record: u32, convert: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let block = &self.blocks[self.blocks.partition_point(|it| it.first_record <= record) - 1];
        let File { name, format, .. } = &self.files[block.file];
        let (number, line) = block.line(name, record).map_err(|it| anyhow!("{name}: {it}"))?;
        format
            .text(&line, &self.field)
            .and_then(|text| convert(&text))
            .map_err(|error| anyhow!("{name}:{number}: {error}"))
    }
}

impl Block {
    fn line(&self, name: &str, record: u32) -> Result<(u64, Vec<u8>)> {
        let mut file = open(name)?;
        file.seek(SeekFrom::Start(self.start))?;
        let reader = BufReader::with_capacity(64 << 10, file.take(self.end - self.start));
        let mut lines = Lines::after(self.lines_before, reader);
        let (mut at, mut hash, mut found) = (self.first_record, Xxh3Default::new(), None);
        while let Some(line) = lines.next()? {
            absorb(&mut hash, line);
            if at == record {
                let line = line.to_vec();
                found = Some((lines.number, line));
            }
            at += 1;
        }
        found
            .filter(|_| hash.digest() == self.hash)
            .ok_or_else(|| anyhow!("the file has changed since the loader opened it"))
    }
}

fn open(name: &str) -> io::Result<fs::File> {
    fs::File::open(Path::new(FOLDER).join(name))
}

/// The length tells "a", "bc" from "ab", "c".
fn absorb(hash: &mut Xxh3Default, bytes: &[u8]) {
    hash.update(&(bytes.len() as u64).to_le_bytes());
    hash.update(bytes);
}
