//! Scans what a file holds, and what that unpacks to if it is gzip.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use authstage_leak_scan::{Hit, Redacted, Scanner};
use flate2::bufread::MultiGzDecoder;

const EXCERPT_MARGIN: u64 = 120;
/// Read on both sides of an excerpt, so that no secret is cut at its edge.
const CONTEXT: u64 = 256 << 10;
pub(crate) const GZIP: &[u8] = b"\x1f\x8b\x08";

pub(crate) struct Contents {
    pub hits: Vec<Hit>,
    /// The text around the first hit.
    pub excerpt: Option<Redacted>,
    pub bytes_read: u64,
    /// There is more than the limit.
    pub is_cut: bool,
}

/// `open` gives the file from its start, each time that it is called.
pub(crate) fn scan<R: Read>(
    scanner: &Scanner,
    open: impl Fn() -> io::Result<R>,
    limit: u64,
) -> io::Result<Contents> {
    let mut data = unpacked(open()?)?.take(limit);
    let hits = scanner.scan(&mut data)?;
    let excerpt = hits.first().and_then(|Hit { range, .. }| {
        let (start, mut again, mut text) = (
            range.start.saturating_sub(CONTEXT),
            unpacked(open().ok()?).ok()?,
            Vec::new(),
        );
        io::copy(&mut again.by_ref().take(start), &mut io::sink()).ok()?;
        again
            .take(range.end - start + CONTEXT)
            .read_to_end(&mut text)
            .ok()?;
        let around = (range.start - start).saturating_sub(EXCERPT_MARGIN)
            ..range.end - start + EXCERPT_MARGIN;
        scanner.read_excerpt(Cursor::new(text), around).ok()
    });
    let bytes_read = limit - data.limit();
    Ok(Contents {
        hits,
        excerpt,
        bytes_read,
        is_cut: data.into_inner().read(&mut [0])? > 0,
    })
}

fn unpacked<'a>(file: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut file = BufReader::new(file);
    Ok(match file.fill_buf()?.starts_with(GZIP) {
        true => Box::new(AsFarAsItGoes(MultiGzDecoder::new(file))),
        false => Box::new(file),
    })
}

/// A log that is still being written has no proper end.
struct AsFarAsItGoes<R>(R);

impl<R: Read> Read for AsFarAsItGoes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            outcome => outcome,
        }
    }
}
