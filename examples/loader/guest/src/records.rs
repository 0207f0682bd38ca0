//! The records of a section, one after another.
//!
//! A *section* is what can be read only from its start: a file of lines, or a row group of Parquet.

use std::io::{BufReader, Read};

use anyhow::{Result, anyhow, ensure};

use crate::column::{Column, Table};
use crate::format::{Format, Kind};
use crate::lines::{Lines, MAX_LINE_BYTES};
use crate::listing::File;

const BUFFER_BYTES: usize = 64 << 10;

pub enum Records {
    Lines(Format, Lines<BufReader<Box<dyn Read>>>),
    /// With the number of the latest row in its file.
    Rows(Box<Column>, u64),
}

impl Records {
    /// Each of a file's sections, which is not read until it is asked for.
    pub fn sections(file: &File, field: &str) -> Result<Box<dyn Iterator<Item = Result<Self>>>> {
        let opened = file.open()?;
        let Kind::Lines(format, compression) = file.kind else {
            let table = Table::open(opened, field)?;
            return Ok(Box::new(
                (0..table.row_groups()).map(move |group| Self::rows(&table, group)),
            ));
        };
        let plain = match compression {
            Some(it) => it.decoder(BufReader::with_capacity(BUFFER_BYTES, opened)),
            None => Box::new(opened),
        };
        let lines = Lines::after(0, BufReader::with_capacity(BUFFER_BYTES, plain));
        Ok(Box::new([Ok(Self::Lines(format, lines))].into_iter()))
    }

    pub fn section(file: &File, field: &str, number: usize) -> Result<Self> {
        match file.kind {
            Kind::Parquet => Self::rows(&Table::open(file.open()?, field)?, number),
            Kind::Lines(..) => Self::sections(file, field)?.next().expect("there is one"),
        }
    }

    /// Shows the next record's bytes to `visit`, unless the section has ended. With a `field`, it
    /// shows the record's text too, which in JSON takes most of the time.
    pub fn visit_next(
        &mut self,
        field: Option<&str>,
        visit: impl FnOnce(&[u8], &str),
    ) -> Result<bool> {
        match self {
            Self::Lines(format, lines) => {
                let Some(line) = lines.next()? else { return Ok(false) };
                let text = field.map(|field| format.text(line, field)).transpose()?;
                visit(line, &text.unwrap_or_default());
            }
            Self::Rows(column, number) => {
                *number += 1;
                let Some(value) = column.next()? else {
                    *number -= 1;
                    return Ok(false);
                };
                let limit = MAX_LINE_BYTES >> 20;
                ensure!(value.len() <= MAX_LINE_BYTES, "the text is over {limit} MiB; split it");
                let text = field.map(|_| value.as_utf8()).transpose();
                let text = text.map_err(|_| anyhow!("the text is not valid UTF-8"))?;
                visit(value.data(), text.unwrap_or_default());
            }
        }
        Ok(true)
    }

    /// That of the latest line or row, or of the one that could not be read, from 1.
    pub fn number(&self) -> u64 {
        match self {
            Self::Lines(_, lines) => lines.number,
            Self::Rows(_, number) => *number,
        }
    }

    /// How many bytes of lines have been read.
    pub fn offset(&self) -> u64 {
        if let Self::Lines(_, lines) = self { lines.offset } else { 0 }
    }

    fn rows(table: &Table, group: usize) -> Result<Self> {
        Ok(Self::Rows(table.column(group)?.into(), table.rows_before(group)))
    }
}
