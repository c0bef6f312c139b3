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

/// The origin of each byte of a window, kept for groups of bytes that were close in the input.
#[derive(Default)]
pub(crate) struct Origins {
    groups: Vec<Group>,
}

#[derive(Clone, Copy)]
struct Group {
    /// Where its first byte is in the window.
    position: u32,
    /// A bit for each of its bytes, by distance from the first in the input.
    spread: u32,
    first: Origin,
}

impl Origins {
    #[inline]
    pub fn begin_group(&mut self, position: usize, first: Origin, spread: u32) {
        self.groups.push(Group {
            position: position as u32,
            spread,
            first,
        });
    }

    pub fn at(&self, position: usize) -> Origin {
        self.groups[self.group_of(position)]
            .starting_at(position)
            .first
    }

    /// Follows the window as it drops its first `spent` bytes, and keeps at least one.
    pub fn advance(&mut self, spent: usize) {
        if spent == 0 {
            return;
        }
        self.groups.drain(..self.group_of(spent));
        self.groups[0] = self.groups[0].starting_at(spent);
        (self.groups.iter_mut()).for_each(|group| group.position -= spent as u32);
    }

    fn group_of(&self, position: usize) -> usize {
        (self.groups).partition_point(|group| group.position as usize <= position) - 1
    }
}

impl Group {
    /// Without its bytes before `position`.
    fn starting_at(self, position: usize) -> Self {
        let skipped = self.position..position as u32;
        if skipped.is_empty() {
            return self;
        }
        let rest = skipped.fold(self.spread, |bits, _| bits & (bits - 1));
        let distance = rest.trailing_zeros();
        Self {
            position: position as u32,
            spread: rest >> distance,
            first: Origin::plain(self.first.range().start + u64::from(distance)),
        }
    }
}
