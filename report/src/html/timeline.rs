//! Puts a trace's requests and replies in the order that they happened, under their steps.

use std::collections::BTreeSet;

use crate::trace::{Entry, EntryKind, Exchange, Omission};
use crate::{StepResult, Trace};

pub(super) enum Row<'a> {
    Entry {
        entry: &'a Entry,
        with_reply: bool,
    },
    /// A reply that other events came before, as in a race.
    LateReply(&'a Entry, &'a Exchange),
    Omission(Omission),
    /// What the client printed between two other rows.
    Lines(&'a [Entry]),
}

/// A step and its rows. The first holds whatever came before any step.
pub(super) struct Act<'a> {
    pub step: Option<(usize, &'a StepResult)>,
    pub rows: Vec<Row<'a>>,
}

impl Act<'_> {
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.rows.iter().filter_map(|row| match row {
            Row::Entry { entry, .. } => entry.exchange(),
            Row::LateReply(..) | Row::Omission(_) | Row::Lines(_) => None,
        })
    }
}

pub(super) fn acts<'a>(trace: &'a Trace, steps: &'a [StepResult]) -> Vec<Act<'a>> {
    let steps = std::iter::once(None).chain(steps.iter().enumerate().map(Some));
    let mut acts: Vec<_> = steps
        .map(|step| Act {
            step,
            rows: Vec::new(),
        })
        .collect();
    let mut current = 0;
    for row in rows(trace) {
        if let Row::Entry { entry, .. } | Row::Lines([entry, ..]) = row
            && let Some(step) = entry.step
        {
            current = step.saturating_add(1).clamp(current, acts.len() - 1);
        }
        acts[current].rows.push(row);
    }
    acts
}

fn rows(trace: &Trace) -> Vec<Row<'_>> {
    let starts: Vec<u64> = trace
        .entries
        .iter()
        .map(|entry| start_of(entry, trace))
        .collect();
    let replies = trace
        .exchanges()
        .filter_map(|(_, exchange)| Some(exchange.reply.as_ref()?.seq));
    let moments: BTreeSet<u64> = starts.iter().copied().chain(replies).collect();
    let omissions = trace.omissions().into_iter();
    let mut timed: Vec<_> = omissions
        .map(|it| ((it.before_seq, false), Row::Omission(it)))
        .collect();
    for (entry, start) in trace.entries.iter().zip(starts) {
        let next = moments.range(start..).nth(1);
        let late = entry.exchange().and_then(|exchange| {
            let reply = exchange
                .reply
                .as_ref()
                .filter(|reply| Some(&reply.seq) != next)?;
            Some(((reply.seq, true), Row::LateReply(entry, exchange)))
        });
        timed.push((
            (start, start == entry.seq),
            Row::Entry {
                entry,
                with_reply: late.is_none(),
            },
        ));
        timed.extend(late);
    }
    timed.sort_by_key(|(moment, _)| *moment);
    let (mut rows, mut lines) = (Vec::new(), &trace.lines[..]);
    for (_, row) in timed {
        let at_us = match row {
            Row::Entry { entry, .. } => entry.at_us,
            Row::LateReply(_, exchange) => exchange.reply.as_ref().map_or(0, |reply| reply.at_us),
            Row::Omission(_) | Row::Lines(_) => 0,
        };
        let before;
        (before, lines) = lines.split_at(lines.partition_point(|line| line.at_us < at_us));
        rows.extend(rows_of_lines(before));
        rows.push(row);
    }
    rows.extend(rows_of_lines(lines));
    rows
}

/// A row belongs to one step, so lines of different steps are kept apart.
fn rows_of_lines(lines: &[Entry]) -> impl Iterator<Item = Row<'_>> {
    let by_step = lines.chunk_by(|one, next| one.step == next.step);
    by_step.map(Row::Lines)
}

/// A callback is recorded once answered, and many clients redeem its code before they answer.
fn start_of(entry: &Entry, trace: &Trace) -> u64 {
    let EntryKind::Callback { url, .. } = &entry.kind else {
        return entry.seq;
    };
    let is_its_code = |label| url.contains(&format!("‹{label}›"));
    let redeemed = trace
        .exchanges()
        .find(|(_, exchange)| exchange.presented.iter().any(is_its_code));
    redeemed.map_or(entry.seq, |(request, _)| request.seq.min(entry.seq))
}
