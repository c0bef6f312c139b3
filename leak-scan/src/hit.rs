//! Where a secret was found, and how it was written.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// One occurrence of a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    /// The secret's position in the list that the scanner was built from.
    pub needle: usize,
    /// How it was written.
    pub encoding: Encoding,
    /// Where it is in the original bytes.
    pub range: Range<u64>,
}

/// How a secret was written. `Display` completes "the token appears …".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Encoding {
    /// As it is.
    Plain,
    /// At least 16 consecutive characters, but not all of them.
    Fragment,
    /// With `%XX` escapes.
    Percent,
    /// With backslash escapes, such as `\/` and `\u0041`.
    JsonEscaped,
    /// As hex digits, in either case.
    Hex,
    /// As a list of byte values, the way that a debug print shows a buffer.
    Decimal,
    /// In lower case, as in a header's name or a host name.
    LowerCase,
    /// Inside base64 or base64url.
    Base64,
    /// As UTF-16, in either byte order.
    Utf16,
    /// Interrupted by colour codes, line breaks or borders.
    BrokenUp,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "in plain text",
            Self::Fragment => "in part",
            Self::Percent => "percent-encoded",
            Self::JsonEscaped => "JSON-escaped",
            Self::Hex => "hex-encoded",
            Self::Decimal => "as a list of bytes",
            Self::LowerCase => "in lower case",
            Self::Base64 => "base64-encoded",
            Self::Utf16 => "as UTF-16",
            Self::BrokenUp => "split by colour codes or line breaks",
        })
    }
}

impl Hit {
    /// Takes in `other` if it is the same occurrence. The longer sighting names the encoding.
    fn absorb(&mut self, other: &Hit) -> bool {
        let (ours, theirs) = (&self.range, &other.range);
        if theirs.start >= ours.end || ours.start >= theirs.end {
            return false;
        }
        if theirs.end - theirs.start > ours.end - ours.start {
            self.encoding = other.encoding;
        }
        self.range = ours.start.min(theirs.start)..ours.end.max(theirs.end);
        true
    }
}

/// The first hits of each needle.
pub(crate) struct Hits {
    cap: usize,
    by_needle: Vec<Vec<Hit>>,
}

impl Hits {
    pub fn new(cap: usize) -> Self {
        Self {
            cap,
            by_needle: Vec::new(),
        }
    }

    /// Whether more hits of `needle` are wanted. One beyond the cap shows that the last is whole.
    #[inline]
    pub fn wants(&self, needle: usize) -> bool {
        self.by_needle
            .get(needle)
            .is_none_or(|hits| hits.len() <= self.cap)
    }

    /// Adds a hit that starts no earlier than those before it.
    pub fn push(&mut self, hit: Hit) {
        if self.by_needle.len() <= hit.needle {
            self.by_needle.resize(hit.needle + 1, Vec::new());
        }
        let hits = &mut self.by_needle[hit.needle];
        if !hits.last_mut().is_some_and(|last| last.absorb(&hit)) {
            hits.push(hit);
        }
    }

    /// Joins what two views of one input found, in the order of the input.
    pub fn merge(self, other: Hits) -> Vec<Hit> {
        let mut merged = Hits::new(self.cap);
        let both = self.by_needle.into_iter().chain(other.by_needle);
        let mut sightings: Vec<Hit> = both.flatten().collect();
        sightings.sort_by_key(|hit| hit.range.start);
        sightings.into_iter().for_each(|hit| merged.push(hit));

        let each_needle = merged.by_needle.into_iter();
        let mut hits: Vec<Hit> = each_needle
            .flat_map(|hits| hits.into_iter().take(self.cap))
            .collect();
        hits.sort_by_key(|hit| (hit.range.start, u64::MAX - hit.range.end));
        hits
    }
}
