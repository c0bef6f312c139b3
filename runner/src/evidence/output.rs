//! Reads a command's spooled output, once the ledger is complete.

use std::io::{self, BufRead, BufReader, Read};

use authstage_report::{ClientOutput, LeakExcerpt};
use serde_json::Value;

use crate::process::{Process, Spool, Stream};
use crate::profile::Verb;
use crate::secrets::{Secrets, Sighting};

const TAIL_BYTES: u64 = 4096;
const EXCERPT_MARGIN: u64 = 120;
const MAX_EXCERPTS: usize = 8;
const MAX_FRAME_BYTES: u64 = 16 << 20;
/// A flood of well-formed frames is not worth parsing to its end.
const MAX_FRAMES_CHECKED: usize = 10_000;

/// A secret in a command's output.
#[derive(Debug)]
pub struct Exposure {
    pub sighting: Sighting,
    pub step: Option<usize>,
    /// The JSON-RPC message around it, if this is a bridge's stdout.
    pub frame: Option<Value>,
}

/// What one command wrote to one stream.
#[derive(Debug)]
pub struct Output {
    pub verb: Verb,
    pub stream: Stream,
    pub exposures: Vec<Exposure>,
    /// The first line of a bridge's stdout that is not JSON-RPC, redacted.
    pub stray_line: Option<String>,
    /// Whether a bridge gave its host a list of tools with `echo` in it.
    pub lists_echo: bool,
    /// Bytes past the limit, which were not scanned.
    pub lost: u64,
    pub shown: ClientOutput,
}

impl Output {
    /// None if nothing was written.
    pub(super) fn read(
        process: &Process,
        spool: &Spool,
        secrets: &Secrets,
    ) -> io::Result<Option<Self>> {
        let written = spool.written();
        if let Some(error) = written.error {
            return Err(io::Error::other(error));
        }
        let mut output = Self {
            verb: process.verb,
            stream: spool.stream,
            exposures: Vec::new(),
            stray_line: None,
            lists_echo: false,
            lost: written.lost,
            shown: ClientOutput {
                command: secrets.redact(&process.command_line),
                step: process.step,
                stream: secrets.redact(spool.stream.to_string()),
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
        output.shown.tail = secrets.scanner().read_tail(&file, TAIL_BYTES)?;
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
        let has_frames = process.verb == Verb::Bridge && spool.stream == Stream::Stdout;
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
        output.exposures = sightings.into_iter().map(expose).collect();
        if let Some(file) = spool.open()?.filter(|_| has_frames) {
            output.read_frames(file, secrets)?;
        }
        Ok(Some(output))
    }

    fn read_frames(&mut self, file: impl Read, secrets: &Secrets) -> io::Result<()> {
        let mut reader = BufReader::new(file);
        for _ in 0..MAX_FRAMES_CHECKED {
            let mut line = Vec::new();
            if reader
                .by_ref()
                .take(MAX_FRAME_BYTES)
                .read_until(b'\n', &mut line)?
                == 0
            {
                break;
            }
            // The runner may have ended the bridge in the middle of a frame.
            let is_cut_frame = !line.ends_with(b"\n") && line.starts_with(b"{");
            if let Some(frame) = frame(&line) {
                let mut tools = frame["result"]["tools"].as_array().into_iter().flatten();
                self.lists_echo |= tools.any(|tool| tool["name"] == "echo");
            } else if !is_cut_frame && self.stray_line.is_none() {
                let start = secrets.scanner().excerpt(&line, 0..200);
                self.stray_line = Some(start.trim_end().to_owned());
            }
        }
        Ok(())
    }
}

fn frame(line: &[u8]) -> Option<Value> {
    let message: Value = serde_json::from_slice(line).ok()?;
    let is_message = |one: &Value| {
        one["jsonrpc"] == "2.0"
            && ["method", "result", "error"]
                .iter()
                .any(|key| one.get(key).is_some())
    };
    message
        .as_array()
        .map_or(is_message(&message), |batch| batch.iter().all(is_message))
        .then_some(message)
}
