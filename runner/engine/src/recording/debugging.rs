//! A run for a person with a debugger: it shows all that happens, and gives up on nothing by itself.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use authstage_sandbox::shell_line;
use authstage_sandbox::sys::tree;

use crate::gather::lines::{has_lines, lines_in, printed};
use crate::testbed::Testbed;
use crate::testbed::debugger::Debugger;

const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
/// A line that has stayed unfinished for this many looks is a prompt.
const LOOKS_AT_PROMPT: u32 = 20;
/// A flood is shown only in part.
const MAX_BYTES_PER_LOOK: u64 = 64 << 10;

/// What has been shown of the client's processes.
#[derive(Default)]
pub struct Shown {
    processes: HashSet<(u32, Vec<u8>)>,
    /// For each command's stream: how far, and for how many looks the rest has waited.
    streams: HashMap<(String, usize), (u64, u32)>,
}

impl Shown {
    /// Shows each process as it starts, and each line as it is printed.
    pub async fn keep_up(&mut self, bed: &Testbed, debugger: &Debugger) -> ! {
        loop {
            self.catch_up(bed, debugger);
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }

    pub fn catch_up(&mut self, bed: &Testbed, debugger: &Debugger) {
        for (pid, name) in bed.processes().alive() {
            let line = tree::command_line(pid);
            let words = String::from_utf8_lossy(&line).into_owned();
            // Until it has become the command, a process is a copy of the supervisor with no name.
            if name.contains('#') && self.processes.insert((pid, line)) {
                let words = shell_line(&Vec::from_iter(words.split_terminator('\0')));
                debugger.remark(bed, &format!("{name} has process {pid}: {words}"));
            }
        }
        for process in bed.processes().started() {
            let spools = process.outputs.iter().enumerate();
            for (index, spool) in spools.filter(|(_, spool)| has_lines(&process, spool)) {
                let (from, looks) = self
                    .streams
                    .entry((process.name.clone(), index))
                    .or_default();
                let written = spool.written();
                *from = (*from).max(written.kept.saturating_sub(MAX_BYTES_PER_LOOK));
                let new = spool.read(*from, (written.kept - *from) as usize);
                *looks = if new.is_empty() { 0 } else { *looks + 1 };
                let length = match written.closed || *looks > LOOKS_AT_PROMPT {
                    true => new.len(),
                    false => new
                        .iter()
                        .rposition(|byte| *byte == b'\n')
                        .map_or(0, |last| last + 1),
                };
                if length > 0 {
                    let (part, at) = (*from..*from + length as u64, bed.stage.journal().elapsed());
                    (*from, *looks) = (part.end, 0);
                    let lines =
                        bed.with_secrets(|secrets| lines_in((&process, spool), part, at, secrets));
                    lines
                        .iter()
                        .flatten()
                        .for_each(|line| (debugger.show)(line));
                }
            }
        }
    }
}

impl Debugger {
    /// Adds a line of the runner's own to the timeline.
    pub(crate) fn remark(&self, bed: &Testbed, text: &str) {
        let at = bed.stage.journal().elapsed();
        (self.show)(&bed.with_secrets(|secrets| printed("authstage", text, at, secrets)));
    }
}
