//! Which files make up the corpus.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use crate::format::Format;

/// Where the controller grants the corpus's folder. Files are named from here.
pub const FOLDER: &str = "/corpus";

pub struct File {
    pub name: String,
    pub format: Format,
    pub bytes: u64,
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
    pub fn of(name: &str, format: Option<&str>) -> Result<Self> {
        let known = Format::EXTENSIONS;
        let forced = format
            .map(|it| Format::of(it).ok_or_else(|| anyhow!("the format {it:?} is not {known}")))
            .transpose()?;
        let mut listing = Self::default();
        listing.visit(Path::new(name), forced)?;
        if let ([], [first, ..]) = (&*listing.files, &*listing.ignored) {
            bail!(
                "the corpus has no {known} files, only such as {first}; \
                 unpack them if they are compressed, or else give their format"
            );
        }
        ensure!(!listing.files.is_empty(), "the corpus has no files");
        Ok(listing)
    }

    fn visit(&mut self, relative: &Path, forced: Option<Format>) -> Result<()> {
        let name = relative.to_string_lossy().into_owned();
        let path = Path::new(FOLDER).join(relative);
        let shown = if name.is_empty() { "the corpus" } else { &name };
        let found = fs::metadata(&path).map_err(|error| match path.is_symlink() {
            true => anyhow!("{name}: a link must be relative, and stay inside the corpus: {error}"),
            false => anyhow!("{shown}: {error}"),
        })?;
        if found.is_dir() {
            let mut children: Vec<_> = fs::read_dir(&path)
                .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
                .map_err(|it| anyhow!("cannot list {shown} (its names must be UTF-8): {it}"))?;
            children.retain(|child| !child.as_encoded_bytes().starts_with(b"."));
            children.sort();
            return children.iter().try_for_each(|child| self.visit(&relative.join(child), forced));
        }
        let format = forced.or_else(|| Format::of(relative.extension()?.to_str()?));
        match format.filter(|_| found.is_file()) {
            Some(format) => self.files.push(File { name, format, bytes: found.len() }),
            None => self.ignored.push(name),
        }
        Ok(())
    }
}
