//! The strings in one column of a Parquet file, a page at a time. No other column is read.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};
use std::vec;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use parquet::basic::{Compression as Codec, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::compression::Compression;

const ROWS_AT_ONCE: usize = 64;

/// An open file, and which of its columns is the text.
pub struct Table {
    source: Source,
    metadata: ParquetMetaData,
    column: usize,
}

/// That column of one row group.
pub struct Column {
    reader: ColumnReaderImpl<ByteArrayType>,
    is_nullable: bool,
    rows: vec::IntoIter<Option<ByteArray>>,
}

impl Table {
    pub fn open(file: File, field: &str) -> Result<Self> {
        let length = file.metadata()?.len();
        let source = Source { file: Arc::new(Mutex::new(file)), length, offset: 0 };
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&source)?;
        let columns = metadata.file_metadata().schema_descr().columns();
        let names = Vec::from_iter(columns.iter().map(|column| column.path().string()));
        let Some(column) = names.iter().position(|name| name == field) else {
            bail!("no column {field:?}; the file has {:?}", &names[..names.len().min(10)]);
        };
        let found = &columns[column];
        let is_text = found.physical_type() == Type::BYTE_ARRAY && found.max_rep_level() == 0;
        ensure!(is_text, "the column {field:?} does not hold one string for each row");
        Ok(Self { source, metadata, column })
    }

    pub fn row_groups(&self) -> usize {
        self.metadata.num_row_groups()
    }

    pub fn rows_before(&self, row_group: usize) -> u64 {
        self.metadata.row_groups().iter().take(row_group).map(|it| it.num_rows() as u64).sum()
    }

    pub fn column(&self, row_group: usize) -> Result<Column> {
        let group = self.metadata.row_groups().get(row_group).context("a row group is gone")?;
        let mut chunk = group.column(self.column).clone();
        let is_zstd = matches!(chunk.compression(), Codec::ZSTD(_));
        if is_zstd {
            chunk = chunk.into_builder().set_compression(Codec::UNCOMPRESSED).build()?;
        }
        let (source, rows) = (Arc::new(self.source.clone()), group.num_rows().try_into()?);
        let pages = SerializedPageReader::new(source, &chunk, rows, None)?;
        let pages: Box<dyn PageReader> =
            if is_zstd { Box::new(ZstdPages(pages)) } else { Box::new(pages) };
        Ok(Column {
            is_nullable: chunk.column_descr().max_def_level() > 0,
            reader: ColumnReaderImpl::new(chunk.column_descr_ptr(), pages),
            rows: vec::IntoIter::default(),
        })
    }
}

impl Column {
    pub fn next(&mut self) -> Result<Option<ByteArray>> {
        if self.rows.len() == 0 {
            let (mut levels, mut values) = (Vec::new(), Vec::new());
            let wanted = self.is_nullable.then_some(&mut levels);
            let (count, ..) = self.reader.read_records(ROWS_AT_ONCE, wanted, None, &mut values)?;
            // A null is an error, so nothing after the first is needed.
            let full = levels.iter().copied().max().filter(|_| !values.is_empty());
            let sound = levels.iter().position(|level| Some(*level) != full).unwrap_or(count);
            let rows = values.into_iter().take(sound).map(Some);
            self.rows = Vec::from_iter(rows.chain((sound < count).then_some(None))).into_iter();
        }
        self.rows.next().map(|row| row.context("the text is null")).transpose()
    }
}

/// A place in a file that several readers share, since WASI cannot duplicate a descriptor.
#[derive(Clone)]
struct Source {
    file: Arc<Mutex<File>>,
    length: u64,
    offset: u64,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().expect("a guest has one thread");
        file.seek(SeekFrom::Start(self.offset))?;
        file.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Source {
    type T = BufReader<Self>;

    fn get_read(&self, offset: u64) -> ParquetResult<Self::T> {
        // For a page's header. The page itself is read next, from just after it.
        Ok(BufReader::with_capacity(64, Self { offset, ..self.clone() }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> ParquetResult<Bytes> {
        let mut bytes = vec![0; length];
        Self { offset, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Decompresses the pages of a reader that takes them to be plain.
struct ZstdPages(SerializedPageReader<Source>);

impl PageReader for ZstdPages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(mut page) = self.0.get_next_page()? else { return Ok(None) };
        let (buffer, plain_bytes) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(Some(page)),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len + *rep_levels_byte_len)
            }
        };
        let mut bytes = buffer.split_to(buffer.len().min(plain_bytes as usize)).to_vec();
        Compression::Zstd.decoder(&buffer[..]).read_to_end(&mut bytes)?;
        *buffer = bytes.into();
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for ZstdPages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
