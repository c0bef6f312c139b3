//! The result as one JSON document, or as a line of JSON for each event.

use std::io::{self, Write};

use serde_json::json;

use crate::{Progress, Reporter};

/// Writes the whole result as one document when the run ends.
pub struct Json<W>(pub W);

impl<W: Write + Send> Reporter for Json<W> {
    fn report(&mut self, progress: Progress<'_>) -> io::Result<()> {
        let Progress::RunFinished(run) = progress else {
            return Ok(());
        };
        write_line(&mut self.0, &serde_json::to_string_pretty(run)?)
    }
}

/// Writes each event as it happens, on a line of its own.
pub struct JsonLines<W>(pub W);

impl<W: Write + Send> Reporter for JsonLines<W> {
    fn report(&mut self, progress: Progress<'_>) -> io::Result<()> {
        let line = match progress {
            // The scenarios have had their own lines.
            Progress::RunFinished(run) => serde_json::to_string(&json!({
                "event": "run-finished",
                "exit_code": run.exit_code(run.info.strict),
                "summary": run.tally().to_string(),
                "duration_ms": run.duration_ms,
                "notes": run.notes,
                "diagnosis": run.diagnosis,
                "load_errors": run.load_errors,
                "interrupted": run.interrupted,
                "stale_baseline": run.stale_baseline,
            }))?,
            other => serde_json::to_string(&other)?,
        };
        write_line(&mut self.0, &line)
    }
}

/// Spells `##` with an escape, since CI runners obey `##[command]` anywhere in a log.
pub(crate) fn write_line(out: &mut impl Write, json: &str) -> io::Result<()> {
    writeln!(out, "{}", json.replace("##", r"#\u0023"))?;
    out.flush()
}
