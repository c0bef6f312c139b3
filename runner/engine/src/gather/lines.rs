//! The client's output as lines with their times, which stand among the requests.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use authstage_judge::Secrets;
use authstage_judge::record::Verb;
use authstage_report::trace::{Entry, EntryKind, Role};
use authstage_sandbox::{Process, Spool, Stream};
use authstage_wire::Journal;

const TAIL_BYTES: u64 = 16 << 10;
const MAX_LINE_BYTES: usize = 400;
/// In one scenario. The last are kept.
const MAX_LINES: usize = 300;

/// Whether a stream is written for people, line by line. A bridge's stdout is for its host.
pub(crate) fn has_lines(process: &Process<Verb>, spool: &Spool) -> bool {
    !(process.tag == Verb::Bridge && spool.stream == Stream::Stdout)
}

pub(crate) fn printed(process: &str, text: &str, at: Duration, secrets: &Secrets) -> Entry {
    Entry {
        seq: 0,
        at_us: at.as_micros() as u64,
        step: None,
        actor: Role::Client,
        kind: EntryKind::Printed {
            process: secrets.redact(process),
            text: secrets.start_of(text, MAX_LINE_BYTES),
        },
    }
}

/// The lines in a part of a stream. A secret that reaches into the part is redacted as a whole.
pub(crate) fn lines_in(
    (process, spool): (&Process<Verb>, &Spool),
    part: Range<u64>,
    at: Duration,
    secrets: &Secrets,
) -> io::Result<Vec<Entry>> {
    let Some(file) = spool.open()? else {
        return Ok(Vec::new());
    };
    let step = spool.step_at(part.start).or(process.step);
    let text = secrets.scanner().read_excerpt(&file, part)?;
    let lines = text
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty());
    let entry = |line| Entry {
        step,
        ..printed(&process.name, line, at, secrets)
    };
    Ok(lines.map(entry).collect())
}

pub(super) fn read(
    process: &Process<Verb>,
    journal: &Journal,
    secrets: &Secrets,
) -> io::Result<Vec<Entry>> {
    let (mut lines, began) = (Vec::new(), Instant::now() - journal.elapsed());
    // A terminal is drawn over, so what was written to it is no list of lines.
    let spools = process.outputs.iter().filter(|it| it.stream != Stream::Pty);
    for spool in spools.filter(|spool| has_lines(process, spool)) {
        let (end, mut writes) = (spool.written().kept, spool.writes());
        let first = end.saturating_sub(TAIL_BYTES);
        writes.drain(
            ..writes
                .partition_point(|(start, _)| *start <= first)
                .saturating_sub(1),
        );
        // A line that took several writes has the time of the first.
        let mut is_first = true;
        writes.retain(|(start, _)| {
            std::mem::take(&mut is_first) || spool.read(start - 1, 1) == b"\n"
        });
        let ends = writes.iter().skip(1).map(|(start, _)| *start).chain([end]);
        for ((start, at), end) in writes.iter().zip(ends) {
            let at = at.saturating_duration_since(began);
            lines.extend(lines_in(
                (process, spool),
                first.max(*start)..end,
                at,
                secrets,
            )?);
        }
    }
    Ok(lines)
}

pub(super) fn in_order(mut lines: Vec<Entry>) -> Vec<Entry> {
    lines.sort_by_key(|line| line.at_us);
    lines.split_off(lines.len().saturating_sub(MAX_LINES))
}
