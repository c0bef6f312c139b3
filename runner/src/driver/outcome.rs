//! Whether a step reached its goal. The wire decides, since real clients exit 0 after failing.

use authstage_scenarios::{Action, Outcome, Via};
use authstage_wire::{Effect, Exchange};

use super::Session;
use crate::client::Shape;
use crate::evidence::{StepRecord, issued_token, receipts};
use crate::profile::Verb;

impl Session<'_> {
    /// Turns what the attempt said into what the step achieved. In one run, only the last call
    /// is a tool call.
    pub(super) fn settle(&self, record: &mut StepRecord, is_tool_call: bool) {
        let mut exchanges = self.rig.exchanges_from(record.first_seq);
        exchanges.retain(|exchange| exchange.step == Some(record.position));
        let step = &record.planned.step;
        let missing = match step.action {
            Action::Login => missing_from_login(record, &exchanges),
            Action::Call if is_tool_call && self.calls_tools() => {
                self.missing_from_call(record, &exchanges)
            }
            Action::Call => (!exchanges
                .iter()
                .any(|exchange| served(exchange, Some("tools/list"))))
            .then_some("the client did not list the tools"),
            // These may rightly exit with a failure: over a conflict, or with no daemon to stop.
            Action::Disconnect | Action::Restart => None,
            _ if step.action.runs_client() => return,
            _ => None,
        };
        let cause = record.failure.take();
        record.failure = missing.map(|missing| {
            cause.map_or_else(|| missing.to_owned(), |cause| format!("{missing}: {cause}"))
        });
    }

    /// Whether a call is a tool call, and not a bare `connect`.
    pub(super) fn calls_tools(&self) -> bool {
        self.plan.via == Via::Bridge
            || self.bridge.is_some()
            || self.rig.launcher.client.profile.has(Verb::Call)
    }

    fn missing_from_call(
        &self,
        record: &StepRecord,
        exchanges: &[Exchange],
    ) -> Option<&'static str> {
        let issued: Vec<&str> = exchanges.iter().flat_map(receipts).collect();
        let processes = self.rig.processes().started();
        let callers = || {
            processes
                .iter()
                .rev()
                .filter(|process| matches!(process.verb, Verb::Call | Verb::Bridge))
        };
        let is_shown = |receipt: &&&str| {
            callers()
                .flat_map(|process| &process.outputs)
                .any(|output| output.contains(receipt))
        };
        let wanted = record.planned.step.callers() as usize;
        let is_silent_adapter =
            self.rig.launcher.client.shape == Shape::Command && record.failure.is_none();
        let bridge_refused = record.failure.is_some()
            && callers()
                .next()
                .is_some_and(|process| process.verb == Verb::Bridge);
        if issued.len() < wanted {
            Some(if issued.is_empty() {
                "the tool did not run"
            } else {
                "the tool did not run for every caller"
            })
        } else if bridge_refused
            || (!is_silent_adapter && issued.iter().filter(is_shown).count() < wanted)
        {
            Some("the tool ran, but the client did not show its reply")
        } else {
            None
        }
    }
}

fn missing_from_login(record: &StepRecord, exchanges: &[Exchange]) -> Option<&'static str> {
    if exchanges.iter().any(|exchange| served(exchange, None)) {
        return None;
    }
    if !exchanges.iter().any(issued_token) {
        return Some("the client got no token");
    }
    // Where it should have refused, getting a token at all is what counts against it.
    let must_work = record.planned.step.outcome == Outcome::Success;
    let gave_up = record.failure.is_some() && record.stop.is_none();
    let used_token = exchanges
        .iter()
        .any(|exchange| exchange.request.bearer.is_some());
    (must_work && gave_up && !used_token)
        .then_some("a token was issued, but the client did not take it")
}

/// Whether the resource served the request to a holder of a token.
fn served(exchange: &Exchange, wanted: Option<&str>) -> bool {
    let is_wanted = |effect: &Effect| match effect {
        Effect::Served { rpc } => wanted.is_none_or(|wanted| wanted == rpc),
        _ => false,
    };
    !exchange.request.presented.is_empty() && exchange.effects.iter().any(is_wanted)
}
