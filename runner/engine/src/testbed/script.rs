//! Takes a full-screen program through a script: waits for text on its screen, and then types.

use std::time::Duration;

use authstage_judge::record::Verb;
use authstage_sandbox::Process;
use authstage_wire::placeholder::{Fill, Values};

use crate::profile::{Cue, Pattern};
use crate::testbed::awaited::Awaited;
use crate::testbed::pace::Pace;

/// Programs take keys that come at once for a paste, in which Enter is only a new line.
const BETWEEN_KEYS: Duration = Duration::from_millis(150);
/// A spinner may redraw far more often than it is worth looking.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

pub struct Typist<'a> {
    pub process: &'a Process<Verb>,
    pub pace: &'a Pace,
    pub awaited: &'a Awaited,
}

impl Typist<'_> {
    pub async fn follow(&self, script: &[Cue], values: &Values) -> Result<(), String> {
        for (number, cue) in (1..).zip(script) {
            if let Some(pattern @ Pattern(text)) = &cue.wait {
                let what = format!("the screen to show `{text}` (line {number} of `script`)");
                if !self.awaited.during(what.clone(), self.sees(pattern)).await {
                    return Err(format!(
                        "`{}` ended while the runner waited for {what}",
                        self.process.tag
                    ));
                }
            }
            for keys in cue.send.iter().flat_map(|text| keystrokes(text)) {
                self.pace.after(BETWEEN_KEYS).await;
                self.process.send(&values.fill(keys)).await;
            }
        }
        Ok(())
    }

    /// Some programs draw nothing until the terminal has told them what it is.
    pub async fn play_terminal(&self) {
        let (output, mut seen) = (&self.process.outputs[0], 0);
        while output.grown_past(seen).await {
            seen = output.written().kept;
            self.process.send(&output.take_terminal_replies()).await;
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn sees(&self, Pattern(pattern): &Pattern) -> bool {
        let output = &self.process.outputs[0];
        let shows = || output.screen().is_some_and(|it| pattern.is_match(&it));
        loop {
            let seen = output.written().kept;
            if shows() {
                return true;
            }
            tokio::select! {
                true = output.grown_past(seen) => tokio::time::sleep(BETWEEN_LOOKS).await,
                _ = self.process.wait() => return shows(),
            }
        }
    }
}

/// Stretches of text, and each Enter or Tab on its own.
fn keystrokes(text: &str) -> impl Iterator<Item = &str> {
    const ALONE: [char; 3] = ['\r', '\n', '\t'];
    let pieces = text.split_inclusive(ALONE).flat_map(|piece| {
        let (text, key) = piece.split_at(piece.trim_end_matches(ALONE).len());
        [text, key]
    });
    pieces.filter(|it| !it.is_empty())
}
