//! Feeds a stream through both views.

use std::fmt;
use std::io::{self, Read};

use crate::escape::LONGEST_ESCAPE;
use crate::form::{Purpose, forms_of};
use crate::index::Index;
use crate::view::View;
use crate::{Hit, Masks, Needle};

/// A scan reports only this many hits of one secret, so that a flood of it costs no memory.
pub const MAX_HITS_PER_NEEDLE: usize = 16;
/// Small enough that a chunk and its origins stay in the processor's cache.
const CHUNK: usize = 16 * 1024;
const READ_SIZE: usize = 128 * 1024;

/// Looks for a fixed set of secrets. The default one knows none, and only makes text safe to show.
#[derive(Clone)]
pub struct Scanner {
    needles: Vec<Needle>,
    pub(crate) index: Index,
    pub(crate) masks: Vec<Masks>,
}

impl Scanner {
    /// Indexes `needles`, in time proportional to their total length.
    pub fn new(needles: Vec<Needle>) -> Self {
        let mut scanner = Self {
            index: Index::new(Vec::new()),
            needles: Vec::new(),
            masks: Vec::new(),
        };
        scanner.add(needles);
        scanner
    }

    /// One that reports nothing, and redacts `masks`.
    pub fn masking(masks: Masks) -> Self {
        Self {
            masks: vec![masks],
            ..Self::default()
        }
    }

    /// Redacts these from now on, in place of any earlier masks. Where two cover the same text, a
    /// needle gives the label, and then the first of these.
    pub fn set_masks(&mut self, masks: Vec<Masks>) {
        self.masks = masks;
    }

    /// Looks for `needles` too. Over many calls, the time is proportional to their total length.
    pub fn add(&mut self, needles: Vec<Needle>) {
        let each = (self.needles.len()..).zip(&needles);
        let forms = each.flat_map(|(position, needle)| forms_of(position, needle, Purpose::Report));
        self.index.extend(forms.collect());
        self.needles.extend(needles);
    }

    /// The secrets, in the order that [`Hit::needle`] counts.
    pub fn needles(&self) -> &[Needle] {
        &self.needles
    }

    /// Finds the first hits of each secret in a stream of any length, in constant memory.
    pub fn scan(&self, mut input: impl Read) -> io::Result<Vec<Hit>> {
        let mut search = Search::new(&self.index, MAX_HITS_PER_NEEDLE);
        let mut buffer = vec![0; READ_SIZE];
        let mut held = 0;
        loop {
            match input.read(&mut buffer[held..]) {
                Ok(0) => return Ok(search.finish(&buffer[..held])),
                Ok(read) => held += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            let used = search.feed(&buffer[..held], LONGEST_ESCAPE);
            buffer.copy_within(used..held, 0);
            held -= used;
        }
    }

    /// Finds the first hits of each secret in `bytes`.
    pub fn scan_bytes(&self, bytes: &[u8]) -> Vec<Hit> {
        Search::new(&self.index, MAX_HITS_PER_NEEDLE).finish(bytes)
    }
}

pub(crate) fn every_hit(index: &Index, bytes: &[u8]) -> Vec<Hit> {
    Search::new(index, usize::MAX).finish(bytes)
}

impl Default for Scanner {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl fmt::Debug for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scanner").field(&self.needles).finish()
    }
}

/// Decoding can swallow the start of a secret that follows a stray `%` or backslash,
/// which is why the literal input is searched as well.
struct Search<'a> {
    index: &'a Index,
    literal: View,
    decoded: View,
    offset: u64,
}

impl<'a> Search<'a> {
    fn new(index: &'a Index, cap: usize) -> Self {
        Self {
            index,
            literal: View::literal(cap),
            decoded: View::decoded(cap),
            offset: 0,
        }
    }

    /// Searches `input` but for about `hold_back` bytes at its end, and says how much it used.
    fn feed(&mut self, input: &[u8], hold_back: usize) -> usize {
        if self.index.is_empty() {
            return input.len();
        }
        let mut rest = input;
        while rest.len() > hold_back {
            let limit = CHUNK.min(rest.len() - hold_back);
            let chunk = &rest[..rest.len().min(limit + LONGEST_ESCAPE)];
            let used = self.decoded.extend(chunk, limit, self.offset);
            self.literal.extend(chunk, used, self.offset);
            self.decoded.search(self.index, false);
            self.literal.search(self.index, false);
            self.offset += used as u64;
            rest = &rest[used..];
        }
        input.len() - rest.len()
    }

    fn finish(mut self, rest: &[u8]) -> Vec<Hit> {
        self.feed(rest, 0);
        self.decoded.search(self.index, true);
        self.literal.search(self.index, true);
        self.literal.hits.merge(self.decoded.hits)
    }
}
