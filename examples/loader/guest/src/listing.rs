//! Which files make up the corpus.

use std::path::Path;
use std::{fs, io};

use anyhow::{Result, anyhow, bail, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::Kind;

/// Where the controller grants the corpus's folder. Files are named from here.
pub const FOLDER: &str = "/corpus";

pub struct File {
    pub name: String,
    pub kind: Kind,
    /// 0 in an object store, where asking would take a request for each file.
    pub bytes: u64,
}

impl File {
    pub fn open(&self) -> io::Result<fs::File> {
        fs::File::open(Path::new(FOLDER).join(&self.name))
    }
}

/// The files at or under a name, in an order that is the same on every machine.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<File>,
    /// Those of other formats. Hidden files are not even here.
    pub ignored: Vec<String>,
}

impl Listing {
    /// An empty name stands for the whole folder. `format` takes the place of every extension.
    pub fn of(name: &str, format: Option<&str>, in_store: bool) -> Result<Self> {
        let known = Kind::EXTENSIONS;
        if let Some(format) = format {
            ensure!(Kind::of("", Some(format)).is_some(), "the format {format:?} is not {known}");
        }
        let mut listing = Self::default();
        listing.visit(Path::new(name), format, in_store)?;
        if let ([], [first, ..]) = (&*listing.files, &*listing.ignored) {
            bail!("the corpus has no {known} files, only such as {first}; give their format");
        }
        ensure!(!listing.files.is_empty(), "the corpus has no files");
        Ok(listing)
    }

    /// Equal for two copies of a corpus, unless they differ in a file's name or size.
    pub fn fingerprint(&self) -> Result<u64> {
        let files = Vec::from_iter(self.files.iter().map(|file| (&file.name, file.bytes)));
        Ok(xxh3_64(&serde_json::to_vec(&files)?))
    }

    fn visit(&mut self, relative: &Path, forced: Option<&str>, in_store: bool) -> Result<()> {
        let name = relative.to_string_lossy().into_owned();
        let path = Path::new(FOLDER).join(relative);
        let shown = if name.is_empty() { "the corpus" } else { &name };
        let found = fs::metadata(&path).map_err(|error| match path.is_symlink() {
            true => anyhow!("{name}: a link must be relative, and stay inside the corpus: {error}"),
            false => anyhow!("{shown}: {error}"),
        })?;
        if !found.is_dir() {
            let kind = Kind::of(&name, forced).filter(|_| found.is_file());
            self.add(name, kind, found.len());
            return Ok(());
        }
        let child = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?.is_file()));
        let mut children: Vec<_> = fs::read_dir(&path)
            .and_then(|entries| entries.map(|entry| child(entry?)).collect())
            .map_err(|it| anyhow!("cannot list {shown} (its names must be UTF-8): {it}"))?;
        children.retain(|(child, _)| !child.as_encoded_bytes().starts_with(b"."));
        children.sort();
        for (child, is_file) in children {
            let child = relative.join(child);
            if in_store && is_file {
                let name = child.to_string_lossy();
                self.add(name.to_string(), Kind::of(&name, forced), 0);
            } else if !in_store || Path::new(FOLDER).join(&child).try_exists()? {
                // Some stores list a folder for a while after its last file has gone.
                self.visit(&child, forced, in_store)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: String, kind: Option<Kind>, bytes: u64) {
        match kind {
            Some(kind) => self.files.push(File { name, kind, bytes }),
            None => self.ignored.push(name),
        }
    }
}
