//! A client with a fixed URL runs one scenario at a time until it has been seen to use the proxy.
//! One that goes around it may be talking to the real host, and is not run again.

use std::sync::OnceLock;

use authstage_judge::record::{Ending, RunRecord};
use authstage_judge::traffic::was_reached;
use authstage_judge::{Diagnosis, Link};
use authstage_report::Redacted;
use authstage_scenarios::model::StepKind;
use authstage_wire::EventKind;
use tokio::sync::{Mutex, MutexGuard};

use crate::machine::slot::Slot;
use crate::profile::FixedUrl;

const ADVICE: &str = "It may be talking to the real host, so nothing more was run. The client must honour HTTPS_PROXY; Node does from 22.21 and 24. If it did not start at all, its output should say why.";

#[derive(Default)]
pub struct ProxyProof {
    turn: Mutex<()>,
    /// Why the client is not run again, or None if it uses the proxy.
    outcome: OnceLock<Option<Bypass>>,
}

pub struct Bypass {
    pub diagnosis: Diagnosis,
    /// What was seen, with the last line of each of the client's outputs.
    reason: Redacted,
}

impl ProxyProof {
    /// Waits until the client may be run. No other run starts while the result is held.
    pub async fn turn(&self, slot: &Slot) -> Option<MutexGuard<'_, ()>> {
        if self.outcome.get().is_some() {
            return None;
        }
        if let Ok(turn) = self.turn.try_lock() {
            return Some(turn);
        }
        slot.lend();
        let turn = self.turn.lock().await;
        self.outcome.get().is_none().then_some(turn)
    }

    pub fn note(&self, record: &RunRecord, url: &FixedUrl) {
        let had_to_connect = record.steps.iter().any(|step| {
            matches!(step.planned.step.kind(), StepKind::Login | StepKind::Call)
                && step.ending != Ending::LeftOut
                && step.service.is_none()
        });
        if was_reached(&record.events) {
            let _ = self.outcome.set(None);
        } else if had_to_connect {
            let refusals = record.events.iter().filter_map(|event| match &event.kind {
                EventKind::ProxyRefused { host } => {
                    Some(format!("; the proxy refused a connection to `{host}`"))
                }
                _ => None,
            });
            let seen = format!(
                "the client sent nothing for {} through the stage's proxy{}",
                url.host(),
                String::from_iter(refusals)
            );
            let last_lines =
                (record.outputs.iter()).filter_map(|output| output.shown.tail.lines().last());
            let said = String::from_iter(last_lines.map(|line| format!("; it said: {line}")));
            let _ = self.outcome.set(Some(Bypass {
                reason: record.secrets.redact(format!("{seen}{said}")),
                diagnosis: Diagnosis {
                    link: Link::Connect,
                    seen: record.secrets.redact(seen),
                    advice: ADVICE,
                },
            }));
        }
    }

    pub fn bypass(&self) -> Option<&Bypass> {
        self.outcome.get()?.as_ref()
    }

    /// Fails with what was seen, if the client has gone around the proxy.
    pub fn check(&self) -> Result<(), Redacted> {
        self.bypass()
            .map_or(Ok(()), |bypass| Err(bypass.reason.clone()))
    }
}
