//! A sliding window over the input, either as it is or decoded, and the search through it.

use std::ops::Range;

use crate::decode::decode;
use crate::form::Form;
use crate::hit::Hits;
use crate::index::{GRAM, Index, gram_at};
use crate::origin::{Origin, Origins};
use crate::{Encoding, Hit};

/// How the bytes of a window map back to the input.
enum Source {
    Literal { first_offset: u64 },
    Decoded { origins: Origins, saw_zero: bool },
}

pub(crate) struct View {
    bytes: Vec<u8>,
    source: Source,
    next_probe: usize,
    pub hits: Hits,
}

impl View {
    pub fn literal(cap: usize) -> Self {
        Self::new(Source::Literal { first_offset: 0 }, cap)
    }

    pub fn decoded(cap: usize) -> Self {
        Self::new(
            Source::Decoded {
                origins: Origins::default(),
                saw_zero: false,
            },
            cap,
        )
    }

    fn new(source: Source, cap: usize) -> Self {
        Self {
            bytes: Vec::new(),
            source,
            next_probe: 0,
            hits: Hits::new(cap),
        }
    }

    /// Takes in `limit` bytes of `input`, or a few more to finish an escape, and says how many.
    pub fn extend(&mut self, input: &[u8], limit: usize, offset: u64) -> usize {
        match &mut self.source {
            Source::Literal { .. } => {
                self.bytes.extend_from_slice(&input[..limit]);
                limit
            }
            Source::Decoded { origins, saw_zero } => {
                *saw_zero = *saw_zero || memchr::memchr(0, input).is_some();
                decode(input, limit, offset, &mut self.bytes, origins)
            }
        }
    }

    /// Searches as far as a match cannot depend on input still to come.
    pub fn search(&mut self, index: &Index, at_end: bool) {
        let lookahead = if at_end { GRAM - 1 } else { index.reach };
        let end = self.bytes.len().saturating_sub(lookahead);
        let mut probe = self.next_probe;
        while probe < end {
            if let Some(gram) = gram_at(&self.bytes, probe).filter(|gram| index.may_hold(*gram)) {
                self.examine(index, gram, probe);
            }
            probe += index.stride;
        }

        let spent = probe.min(self.bytes.len()).saturating_sub(index.reach);
        self.next_probe = probe - spent;
        self.bytes.drain(..spent);
        match &mut self.source {
            Source::Literal { first_offset } => *first_offset += spent as u64,
            Source::Decoded { origins, .. } => origins.advance(spent),
        }
    }

    #[inline(never)]
    fn examine(&mut self, index: &Index, gram: u64, probe: usize) {
        for (form, offset) in index.places(gram) {
            if self.hits.wants(form.needle)
                && let Some(hit) = self.grow_match(form, offset, probe, index.stride)
            {
                self.hits.push(hit);
            }
        }
    }

    /// Extends the gram that `form` has at `offset`, and the window at `probe`, both ways.
    fn grow_match(&self, form: &Form, offset: usize, probe: usize, stride: usize) -> Option<Hit> {
        let (ours_before, ours_after) = self.bytes.split_at(probe);
        let (theirs_before, theirs_after) = form.bytes.split_at(offset);
        let before = common_len(ours_before.iter().rev(), theirs_before.iter().rev());
        let secret_before = before.min(offset - form.secret_from);
        if secret_before >= stride {
            // The previous probe was inside the same match.
            return None;
        }
        if form.must_stand_alone && self.word_continues(probe - before) {
            return None;
        }
        let after = common_len(ours_after.iter(), theirs_after.iter());
        if secret_before + after < form.shortest_hit
            || (form.must_stand_alone && self.word_continues(probe + after))
        {
            return None;
        }
        let span = probe - before..probe + after;
        let whole = secret_before + after == form.secret_len();
        let encoding = match form.encoding {
            Encoding::Plain if whole => self.disguise(&span).unwrap_or(Encoding::Plain),
            Encoding::Plain => self.disguise(&span).unwrap_or(Encoding::Fragment),
            other => other,
        };
        Some(Hit {
            needle: form.needle,
            encoding,
            range: self.origin(span.start).start..self.origin(span.end - 1).end,
        })
    }

    /// Whether the bytes on both sides of `edge` belong to one word of the input.
    fn word_continues(&self, edge: usize) -> bool {
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        (1..self.bytes.len()).contains(&edge)
            && in_word(self.bytes[edge - 1])
            && in_word(self.bytes[edge])
            && self.origin(edge - 1).end == self.origin(edge).start
    }

    fn origin(&self, position: usize) -> Range<u64> {
        match &self.source {
            Source::Literal { first_offset } => {
                first_offset + position as u64..first_offset + position as u64 + 1
            }
            Source::Decoded { origins, .. } => origins.at(position).range(),
        }
    }

    /// What decoding had to undo to make `span` match.
    fn disguise(&self, span: &Range<usize>) -> Option<Encoding> {
        let Source::Decoded { origins, saw_zero } = &self.source else {
            return None;
        };
        let origins: Vec<_> = span.clone().map(|position| origins.at(position)).collect();
        let apart = |pair: &&[Origin]| pair[0].range().end != pair[1].range().start;
        let escape = origins.iter().find_map(|origin| origin.escape());
        escape.or(match origins.windows(2).filter(apart).count() {
            0 => None,
            gaps if *saw_zero && gaps == origins.len() - 1 => Some(Encoding::Utf16),
            _ => Some(Encoding::BrokenUp),
        })
    }
}

fn common_len<'a>(
    ours: impl Iterator<Item = &'a u8>,
    theirs: impl Iterator<Item = &'a u8>,
) -> usize {
    ours.zip(theirs).take_while(|(a, b)| a == b).count()
}
