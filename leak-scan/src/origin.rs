//! Maps decoded bytes back to the input.

use std::ops::Range;

use crate::Encoding;

/// The input that one decoded byte came from: 55 bits of offset, 8 of length, and a flag.
#[derive(Clone, Copy)]
pub(crate) struct Origin(u64);

impl Origin {
    #[inline]
    pub fn plain(start: u64) -> Self {
        Self::escaped(start, 1, 0)
    }

    /// For an escape of `len` bytes, the first of which is `opener`.
    #[inline]
    pub fn escaped(start: u64, len: usize, opener: u8) -> Self {
        Self(start << 9 | (len as u64) << 1 | u64::from(opener == b'%'))
    }

    pub fn range(self) -> Range<u64> {
        let start = self.0 >> 9;
        start..start + (self.0 >> 1 & 0xff)
    }

    /// The kind of escape that spelled the byte, if one did.
    pub fn escape(self) -> Option<Encoding> {
        match self.0 & 0x1ff {
            0b10 => None,
            bits if bits & 1 == 1 => Some(Encoding::Percent),
            _ => Some(Encoding::JsonEscaped),
        }
    }
}

/// The origin of each byte of a window, kept only for the first of each run of neighbours.
#[derive(Default)]
pub(crate) struct Origins {
    runs: Vec<Run>,
}

#[derive(Clone, Copy)]
struct Run {
    position: usize,
    origin: Origin,
}

impl Origins {
    #[inline]
    pub fn begin_run(&mut self, position: usize, origin: Origin) {
        self.runs.push(Run { position, origin });
    }

    pub fn at(&self, position: usize) -> Origin {
        let run = self.runs[self.run_of(position)];
        match position - run.position {
            0 => run.origin,
            further => Origin::plain(run.origin.range().start + further as u64),
        }
    }

    /// Follows the window as it drops its first `spent` bytes, and keeps at least one.
    pub fn advance(&mut self, spent: usize) {
        if spent == 0 {
            return;
        }
        let origin = self.at(spent);
        self.runs.drain(..self.run_of(spent));
        self.runs[0] = Run {
            position: spent,
            origin,
        };
        self.runs.iter_mut().for_each(|run| run.position -= spent);
    }

    fn run_of(&self, position: usize) -> usize {
        self.runs.partition_point(|run| run.position <= position) - 1
    }
}
