//! Finds where a long trace lost its entries, since a stored one says only how many.

use std::fmt;

use super::record::{KEPT_FIRST, KEPT_LAST};
use super::{Entry, Trace};
use crate::text::counted;

/// One stretch of entries that was left out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Omission {
    /// The `seq` of the entry that comes after it.
    pub before_seq: u64,
    count: u64,
    noun: &'static str,
}

impl Trace {
    /// There are several if the trace kept, from its middle, requests that findings name.
    pub(crate) fn omissions(&self) -> Vec<Omission> {
        if self.dropped == 0 {
            return Vec::new();
        }
        let omission = |position: usize, count, noun| Omission {
            before_seq: self.entries.get(position).map_or(u64::MAX, |it| it.seq),
            count,
            noun,
        };
        let middle = KEPT_FIRST..=self.entries.len().saturating_sub(KEPT_LAST);
        let mut missing: Vec<_> = middle
            .map(|position| (position, self.requests_missing_before(position)))
            .collect();
        missing.retain(|(_, count)| *count > 0);
        match missing[..] {
            [] => vec![omission(KEPT_FIRST, self.dropped, "event")],
            [(position, _)] => vec![omission(position, self.dropped, "event")],
            _ => (missing.into_iter())
                .map(|(position, count)| omission(position, count, "request"))
                .collect(),
        }
    }

    /// A stage numbers its requests in turn, so a jump in the numbers is a gap.
    fn requests_missing_before(&self, position: usize) -> u64 {
        let (before, after) = self.entries.split_at(position);
        let id = |entry: &Entry| entry.exchange().map(|it| it.id);
        let ends = (before.iter().rev().find_map(id)).zip(after.iter().find_map(id));
        ends.map_or(0, |(last, next)| {
            next.saturating_sub(last).saturating_sub(1)
        })
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} left out here",
            counted(self.count as usize, self.noun)
        )
    }
}
