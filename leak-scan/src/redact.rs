//! Turns untrusted bytes into [`Redacted`] text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::guess::url_passwords;
use crate::redacted::printable;
use crate::scanner::every_hit;
use crate::{Masks, Redacted, Scanner};

/// The most input that one character of a secret is expected to take: an escape in colour.
const BYTES_PER_CHARACTER: usize = 32;

impl Scanner {
    /// Replaces each secret with its label and makes the rest printable.
    pub fn redact(&self, text: impl AsRef<[u8]>) -> Redacted {
        let bytes = text.as_ref();
        self.excerpt(bytes, 0..bytes.len())
    }

    /// Redacts `range` of `bytes`, clamped to them. A secret that the range cuts is still labelled.
    pub fn excerpt(&self, bytes: &[u8], range: Range<usize>) -> Redacted {
        let end = character_start(bytes, range.end.min(bytes.len()));
        let start = character_start(bytes, range.start.min(end));
        let first = start.saturating_sub(self.margin());
        let context = &bytes[first..bytes.len().min(end + self.margin())];
        let mut text = self.labelled(context, start - first..end - first);
        if let Cow::Owned(stripped) = printable(&text) {
            // Whatever was stripped may have been keeping the halves of a secret apart.
            text = self.labelled(stripped.as_bytes(), 0..stripped.len());
        }
        Redacted(text.into())
    }

    /// Redacts the last `len` bytes.
    pub fn tail(&self, bytes: &[u8], len: usize) -> Redacted {
        self.excerpt(bytes, bytes.len().saturating_sub(len)..bytes.len())
    }

    /// Like [`Scanner::excerpt`] for a file, of which it reads only `range` and a margin.
    pub fn read_excerpt(
        &self,
        mut file: impl Read + Seek,
        range: Range<u64>,
    ) -> io::Result<Redacted> {
        let first = range.start.saturating_sub(self.margin() as u64);
        let end = range.end.saturating_sub(first);
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(first))?;
        file.take(end.saturating_add(self.margin() as u64))
            .read_to_end(&mut bytes)?;
        Ok(self.excerpt(&bytes, (range.start - first) as usize..end as usize))
    }

    /// Like [`Scanner::tail`] for a file, of which it reads only the end.
    pub fn read_tail(&self, mut file: impl Read + Seek, len: u64) -> io::Result<Redacted> {
        let end = file.seek(SeekFrom::End(0))?;
        self.read_excerpt(file, end.saturating_sub(len)..end)
    }

    /// How far beyond a cut to look for the rest of a secret.
    fn margin(&self) -> usize {
        let reaches = self.masks.iter().map(Masks::reach);
        reaches.fold(self.index.reach, usize::max) * BYTES_PER_CHARACTER
    }

    /// Each place to hide with its label, in the order of the input.
    fn hidden(&self, bytes: &[u8]) -> Vec<(Range<usize>, &str)> {
        let known = every_hit(&self.index, bytes).into_iter().map(|hit| {
            let label = self.needles()[hit.needle].label.as_str();
            (hit.range.start as usize..hit.range.end as usize, label)
        });
        let masked = self.masks.iter().flat_map(|masks| masks.find(bytes));
        let passwords = url_passwords(bytes).map(|range| (range, "url-password"));
        let mut places: Vec<_> = known.chain(masked).chain(passwords).collect();
        places.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        places
    }

    fn labelled(&self, bytes: &[u8], shown: Range<usize>) -> String {
        let mut text = String::with_capacity(shown.len());
        let mut copied = shown.start;
        let mut last_label = "";
        for (Range { start, end }, label) in self.hidden(bytes) {
            if start >= shown.end || copied == shown.end {
                break;
            }
            if end > copied {
                text += &String::from_utf8_lossy(&bytes[copied..start.max(copied)]);
                // Two spellings of one value may overlap, and are still one occurrence.
                if start >= copied || label != last_label {
                    text.extend(["‹", &printable(label), "›"]);
                }
                (copied, last_label) = (end.min(shown.end), label);
            }
        }
        text.push_str(&String::from_utf8_lossy(&bytes[copied..shown.end]));
        text
    }
}

/// Steps back from the middle of a UTF-8 character to its first byte.
fn character_start(bytes: &[u8], position: usize) -> usize {
    let starts_one = |at: &usize| bytes.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let mut nearby = (position.saturating_sub(3)..=position).rev();
    nearby.find(starts_one).unwrap_or(position)
}
