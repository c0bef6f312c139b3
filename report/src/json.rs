//! The result as one JSON document, or as a line of JSON for each event.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};
use serde_json::{Serializer, json};

use crate::changes::Changes;
use crate::serialize::sentences;
use crate::{Progress, Reporter, RunResult, SCHEMA};

/// The document that holds several runs.
#[derive(Serialize)]
struct Comparison<'a> {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes<'a>>,
    runs: &'a [RunResult],
}

/// Writes one run as `--format json` does, or several as `{"schema": 1, "runs": […]}`.
pub fn write_results(out: impl Write, runs: &[RunResult]) -> io::Result<()> {
    if let [run] = runs {
        return write_json(out, run, PrettyFormatter::new());
    }
    let comparison = Comparison {
        schema: SCHEMA,
        changes: Changes::among(runs),
        runs,
    };
    write_json(out, &comparison, PrettyFormatter::new())
}

/// Writes each event as it happens, on a line of its own.
pub struct JsonLines<W>(pub W);

impl<W: Write + Send> Reporter for JsonLines<W> {
    fn report(&mut self, progress: Progress<'_>) -> io::Result<()> {
        let Progress::RunFinished(run) = progress else {
            return write_json(&mut self.0, &progress, CompactFormatter);
        };
        // The scenarios are left out, since each has had its own line.
        let line = json!({
            "event": "run-finished",
            "exit_code": run.exit_code(run.info.strict),
            "summary": run.tally().to_string(),
            "duration_ms": run.duration_ms,
            "problems": run.problems(),
            "gaps": run.gaps(),
            "notes": sentences(&run.notes, &[]),
            "typed_notes": run.notes,
            "diagnosis": run.diagnosis,
            "load_errors": run.load_errors,
            "interrupted": run.interrupted,
            "stale_baseline": run.stale_baseline,
        });
        write_json(&mut self.0, &line, CompactFormatter)
    }
}

/// Writes a value and a line break, and flushes them.
fn write_json(
    out: impl Write,
    value: &impl Serialize,
    formatter: impl Formatter,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(
        1 << 16,
        Defused {
            out,
            after_hash: false,
        },
    );
    value.serialize(&mut Serializer::with_formatter(&mut out, formatter))?;
    writeln!(out)?;
    out.flush()
}

/// Spells `##` with an escape, since CI runners obey `##[command]` anywhere in a log.
struct Defused<W> {
    out: W,
    after_hash: bool,
}

impl<W: Write> Write for Defused<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        let mut defused = Vec::with_capacity(json.len());
        for piece in json.split_inclusive(|byte| *byte == b'#') {
            let is_second = self.after_hash && piece == b"#";
            defused.extend_from_slice(if is_second { br"\u0023" } else { piece });
            self.after_hash = !is_second && piece.ends_with(b"#");
        }
        self.out.write_all(&defused)?;
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
