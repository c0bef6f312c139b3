//! Reads a command's spooled output, once the ledger is complete.

use std::io::{self, BufRead, BufReader, Read};

use authstage_judge::record::{Exposure, Output, Stream, Verb};
use authstage_judge::{Secrets, Sighting};
use authstage_report::{ClientOutput, LeakExcerpt};
use authstage_sandbox::{MAX_LINE, Process, Spool};
use serde_json::Value;

const TAIL_BYTES: u64 = 4096;
const EXCERPT_MARGIN: u64 = 120;
const MAX_EXCERPTS: usize = 8;
/// A flood of well-formed frames is not worth parsing to its end.
const MAX_FRAMES_CHECKED: usize = 10_000;

/// None if nothing was written.
pub(super) fn read(
    process: &Process<Verb>,
    spool: &Spool,
    secrets: &Secrets,
) -> io::Result<Option<Output>> {
    let written = spool.written();
    if let Some(error) = written.error {
        return Err(io::Error::other(error));
    }
    let stream = spool.stream;
    let mut output = Output {
        verb: process.tag,
        stream,
        exposures: Vec::new(),
        stray_line: None,
        lists_echo: false,
        lost: written.lost,
        shown: ClientOutput {
            command: secrets.redact(&process.command_line),
            step: process.step,
            stream: secrets.redact(stream.to_string()),
            bytes: written.kept + written.lost,
            ..ClientOutput::default()
        },
    };
    let Some(file) = spool.open()? else {
        return Ok((written.lost > 0).then_some(output));
    };
    let sightings = if secrets.is_empty() {
        Vec::new()
    } else {
        secrets.scan(&file)?
    };
    let screen = spool.screen().filter(|it| !it.is_empty());
    output.shown.tail = match &screen {
        Some(screen) => secrets
            .scanner()
            .tail(screen.as_bytes(), TAIL_BYTES as usize),
        None => secrets.scanner().read_tail(&file, TAIL_BYTES)?,
    };
    for Sighting {
        secret,
        encoding,
        range,
    } in sightings.iter().take(MAX_EXCERPTS)
    {
        let around = range.start.saturating_sub(EXCERPT_MARGIN)..range.end + EXCERPT_MARGIN;
        output.shown.leaks.push(LeakExcerpt {
            secret: secrets.redact(secret.to_string()),
            encoding: secrets.redact(encoding.to_string()),
            offset: range.start,
            text: secrets.scanner().read_excerpt(&file, around)?,
        });
    }
    let has_frames = process.tag == Verb::Bridge && stream == Stream::Stdout;
    let expose = |sighting: Sighting| {
        let offset = sighting.range.start;
        let frame = has_frames
            .then(|| frame(&spool.line_around(offset)))
            .flatten();
        Exposure {
            sighting,
            step: spool.step_at(offset).or(process.step),
            frame,
        }
    };
    // A secret that is drawn piece by piece is whole only on the screen.
    let mut drawn = secrets.find(screen.unwrap_or_default());
    drawn.retain(|it| sightings.iter().all(|raw| raw.secret != it.secret));
    output.exposures = sightings.into_iter().chain(drawn).map(expose).collect();
    if let Some(file) = spool.open()?.filter(|_| has_frames) {
        read_frames(&mut output, file, secrets)?;
    }
    Ok(Some(output))
}

fn read_frames(output: &mut Output, file: impl Read, secrets: &Secrets) -> io::Result<()> {
    let mut reader = BufReader::new(file);
    for _ in 0..MAX_FRAMES_CHECKED {
        let mut line = Vec::new();
        if reader
            .by_ref()
            .take(MAX_LINE as u64)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        // The frame may be past the limit, or the runner may have ended the bridge within it.
        let is_cut = !line.ends_with(b"\n");
        let is_cut_frame = is_cut && line.starts_with(b"{") && could_be_json(&line);
        if is_cut {
            reader.skip_until(b'\n')?;
        }
        if let Some(frame) = frame(&line) {
            let mut tools = frame["result"]["tools"].as_array().into_iter().flatten();
            output.lists_echo |= tools.any(|tool| tool["name"] == "echo");
        } else if !is_cut_frame && output.stray_line.is_none() {
            let start = secrets.scanner().excerpt(&line, 0..200);
            output.stray_line = Some(start.trim_end().to_owned());
        }
    }
    Ok(())
}

fn frame(line: &[u8]) -> Option<Value> {
    let message: Value = serde_json::from_slice(line).ok()?;
    let is_message = |one: &Value| {
        one["jsonrpc"] == "2.0"
            && ["method", "result", "error"]
                .iter()
                .any(|key| one.get(key).is_some())
    };
    let messages = message
        .as_array()
        .map_or(std::slice::from_ref(&message), Vec::as_slice);
    (!messages.is_empty() && messages.iter().all(is_message)).then_some(message)
}

/// Whether more bytes could make this JSON.
fn could_be_json(start: &[u8]) -> bool {
    // serde takes a number that is cut short for a wrong one.
    let whole = start.iter().rposition(|byte| !b".eE+-".contains(byte));
    let start = &start[..whole.map_or(0, |last| last + 1)];
    let parsed = serde_json::from_slice::<serde::de::IgnoredAny>(start);
    parsed.err().is_none_or(|error| error.is_eof())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_frame_cut_anywhere_is_no_frame_and_no_stray_line(
            text in ".*",
            number in any::<f32>(),
            cut in any::<prop::sample::Index>(),
        ) {
            let message = serde_json::json!({ "jsonrpc": "2.0", "result": [text, number, null, true] });
            let line = message.to_string().into_bytes();
            prop_assert!(frame(&line).is_some());
            let start = &line[..cut.index(line.len())];
            prop_assert!(frame(start).is_none() && could_be_json(start));
        }
    }
}
