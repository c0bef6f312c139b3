//! Takes a full-screen program through a script: waits for text on its screen, and then types.

use std::time::Duration;

use authstage_judge::record::Verb;
use authstage_sandbox::Process;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Effect, Event, EventKind, Journal, ModelTurn, SecretKind, Standing};
use futures_util::FutureExt;

use crate::profile::{Cue, Pattern, StageEvent};
use crate::testbed::awaited::Awaited;
use crate::testbed::pace::Pace;

/// Programs take keys that come at once for a paste, in which Enter is only a new line.
const BETWEEN_KEYS: Duration = Duration::from_millis(150);
/// A spinner may redraw far more often than it is worth looking.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

/// A client that has been idle for this long after an event has stored or shown what came of it.
const AFTER_EVENT: Duration = Duration::from_millis(300);

pub struct Typist<'a> {
    pub process: &'a Process<Verb>,
    pub pace: &'a Pace,
    pub awaited: &'a Awaited,
    pub journal: &'a Journal,
    /// Where the journal stood when the command began.
    pub first_seq: u64,
}

impl Typist<'_> {
    pub async fn follow(&self, script: &[Cue], values: &Values) -> Result<(), String> {
        for (number, cue) in (1..).zip(script) {
            let screen =
                (cue.wait.iter()).map(|Pattern(text)| format!("the screen to show `{text}`"));
            let event = cue.event.map(|event| format!("the event `{event}`"));
            let either = Vec::from_iter(screen.chain(event)).join(" or ");
            if !either.is_empty() {
                let what = format!("{either} (line {number} of `script`)");
                if !self.awaited.during(what.clone(), self.meets(cue)).await {
                    return Err(format!(
                        "`{}` ended while Authstage waited for {what}",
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

    /// False if the command ends first.
    async fn meets(&self, cue: &Cue) -> bool {
        let has_happened = || {
            let events = self.journal.events_from(self.first_seq);
            (cue.event).is_some_and(|wanted| events.iter().any(|event| is(event, wanted)))
        };
        let seeing = async {
            match &cue.wait {
                Some(pattern) => self.sees(pattern).await,
                None => self.process.wait().map(|_| false).await,
            }
        };
        let happening = async {
            while !has_happened() {
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
            self.pace.until_quiet(AFTER_EVENT).await;
        };
        tokio::select! {
            is_seen = seeing => is_seen || has_happened(),
            () = happening, if cue.event.is_some() => true,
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

fn is(event: &Event, wanted: StageEvent) -> bool {
    let EventKind::Effect {
        effect,
        request: Some(_),
    } = &event.kind
    else {
        return false;
    };
    match (wanted, effect) {
        (StageEvent::TokenIssued, Effect::Issued { secret, .. }) => {
            secret.kind == SecretKind::AccessToken
        }
        (StageEvent::ToolsListed, Effect::Served { rpc }) => rpc == "tools/list",
        (
            StageEvent::TokenRevoked,
            Effect::GrantRevoked { .. }
            | Effect::Retired {
                standing: Standing::Revoked,
                ..
            },
        )
        | (StageEvent::ToolRan, Effect::ToolRan { .. })
        | (
            StageEvent::ModelAnswered,
            Effect::ModelTurn(ModelTurn::Answered | ModelTurn::NotOffered),
        ) => true,
        _ => false,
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
