//! Reading gzip and zstd, with every member or frame of a file that has several.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// What `zstd --long=29` needs. A guest can hold few of these at once.
const MAX_WINDOW_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// A name without the extension of its compression, and that compression.
    pub fn split(name: &str) -> (&str, Option<Self>) {
        let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
        match &*extension.to_ascii_lowercase() {
            "gz" => (stem, Some(Self::Gzip)),
            "zst" | "zstd" => (stem, Some(Self::Zstd)),
            _ => (name, None),
        }
    }

    pub fn decoder<'a>(self, source: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(source)),
            Self::Zstd => {
                let mut decoder = FrameDecoder::new();
                decoder.set_max_window_size(MAX_WINDOW_BYTES);
                Box::new(Frames { source, decoder, is_in_frame: false })
            }
        }
    }
}

/// The library's own reader stops after one frame, and compares no checksum.
struct Frames<R> {
    source: R,
    decoder: FrameDecoder,
    is_in_frame: bool,
}

impl<R: BufRead> Frames<R> {
    fn begin_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.source) {
            Ok(()) => self.is_in_frame = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let mut skipped = (&mut self.source).take(length.into());
                if io::copy(&mut skipped, &mut io::sink())? < length.into() {
                    return Err(damaged("it is cut short"));
                }
            }
            Err(error) => return Err(damaged(error)),
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.begin_frame()?;
            } else if self.decoder.can_collect() > 0 {
                return self.decoder.read(buffer);
            } else if !self.decoder.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder.decode_blocks(&mut self.source, one_block).map_err(damaged)?;
            } else {
                let written = self.decoder.get_checksum_from_data();
                if written.is_some() && written != self.decoder.get_calculated_checksum() {
                    return Err(damaged("its checksum is wrong"));
                }
                self.is_in_frame = false;
            }
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot read it as zstd: {cause}"))
}
