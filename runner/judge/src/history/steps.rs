//! Reads the facts that are not requests: the steps, and what was done to the stage.

use std::collections::HashMap;

use authstage_scenarios::model::{Action, BrowserMode, ServerAction, StepKind};
use authstage_wire::{Event, EventKind};

use super::account::Account;
use super::fact::{Claim, Fact, Happening, Purpose, StepEnd, StepStart, StoreLook, Whom};
use crate::evidence::{Evidence, TakenStep};
use crate::record::{Ending, Exit, RunRecord, Stream, TaskOutput, Verb};
use crate::store::Role;
use crate::traffic::is_token;
use crate::words::success_told_by;

/// Orders facts: the journal's `seq`, and then the step. Steps that recorded nothing share a `seq`.
type Place = (u64, usize);
/// An event comes after every step that began or ended at its `seq`.
pub(super) const AFTER_STEPS: usize = usize::MAX;

/// The facts of one step have the same place, and stay in the order that they are given.
pub(super) fn read(evidence: &Evidence<'_>) -> Vec<(Place, Fact)> {
    let run = evidence.run;
    let mut facts = Vec::from_iter(run.events.iter().filter_map(|event| {
        let (happening, whom) = happening_in(event)?;
        Some(((event.seq, AFTER_STEPS), Fact::Happened(happening, whom)))
    }));
    let mut last_seqs = HashMap::new();
    last_seqs.extend((run.events.iter()).filter_map(|event| Some((event.step?, event.seq))));
    let has_store = run.has_store();
    for step in evidence.performed() {
        let start = (step.first_seq, step.position);
        facts.push((start, Fact::Began(start_of(step, run))));
        facts.extend(happening_of(step).map(|fact| (start, fact)));
        let after_last = last_seqs.get(&step.position).map_or(0, |seq| seq + 1);
        let end = (after_last.max(step.first_seq), step.position);
        facts.push((end, Fact::Ended(end_of(step, run, has_store))));
    }
    facts
}

/// The accounts that a step is about.
pub(super) fn accounts_of(step: &TakenStep<'_>) -> Vec<Account> {
    let account = |user: &str| Account {
        user: user.into(),
        resource: step.aim.as_ref().map(|aim| aim.url.clone()),
    };
    step.step().users().into_iter().map(account).collect()
}

fn happening_in(event: &Event) -> Option<(Happening, Whom)> {
    match &event.kind {
        EventKind::Changed(change) => Some((Happening::of_change(*change)?, Whom::Everyone)),
        EventKind::GrantsChanged { change, grants, .. } => {
            Some((Happening::of_change(*change)?, Whom::Grants(grants.clone())))
        }
        EventKind::Slept {
            may_end_login: true,
            ..
        } => Some((Happening::Doubted, Whom::Everyone)),
        EventKind::Slept { .. } => Some((Happening::Expired, Whom::Everyone)),
        EventKind::ClientKilled => Some((Happening::Killed, Whom::Everyone)),
        _ => None,
    }
}

fn happening_of(step: &TakenStep<'_>) -> Option<Fact> {
    let action = &step.step().action;
    let whom = match action {
        // The journal has the change, and says whose grants it touched.
        Action::Server(ServerAction::Change(_)) => return None,
        Action::Run(..) => Whom::Accounts(accounts_of(step)),
        _ => Whom::Everyone,
    };
    Some(Fact::Happened(Happening::of_action(action)?, whom))
}

fn start_of(step: &TakenStep<'_>, run: &RunRecord) -> StepStart {
    let planned = step.step();
    StepStart {
        position: step.position,
        purpose: match step.kind() {
            _ if run.steps_are_inferred => Purpose::Unknown,
            StepKind::Login => Purpose::Login,
            StepKind::Call => Purpose::Call,
            _ => Purpose::Other,
        },
        accounts: (planned.task().map(|_| accounts_of(step))).unwrap_or_default(),
        callers: planned.call().map_or(1, |call| call.callers.count()) as usize,
        user_interferes: planned.terms().browser != BrowserMode::Follow,
    }
}

fn end_of(step: &TakenStep<'_>, run: &RunRecord, has_store: bool) -> StepEnd {
    let files = step.disk.files.iter();
    let stores = files.filter(|file| run.store.role(file, &step.disk) != Role::Other);
    let stored = stores.flat_map(|file| file.secrets());
    StepEnd {
        failed: step.failure.is_some() && !run.steps_are_inferred,
        was_cut_off: step.ending.stop().is_some(),
        has_exited: step.exit.is_some(),
        opened_browser: step.browsing.opened > 0,
        store: StoreLook {
            tokens: stored.filter(|secret| is_token(*secret)).collect(),
            is_whole: has_store && step.disk.unscanned.is_empty(),
        },
        claims: claims_of(step, run),
    }
}

fn claims_of(step: &TakenStep<'_>, run: &RunRecord) -> Vec<Claim> {
    let callbacks = (step.browsing.pages.iter()).filter(|page| !page.params.is_empty());
    let mut claims = Vec::from_iter(callbacks.filter_map(|page| {
        Some(Claim::Page {
            text: success_told_by(page, run.is_web)?,
            was_denied: page.params.iter().any(|(name, _)| name == "error"),
        })
    }));
    if step.answer == TaskOutput::Connected(true) {
        claims.push(Claim::Status);
    }
    if step.failure.is_some() && login_exited_well(step, run) {
        claims.push(Claim::ExitCode);
    }
    claims
}

/// A program on a terminal may be a whole interface, whose exit says nothing of one login.
fn login_exited_well(step: &TakenStep<'_>, run: &RunRecord) -> bool {
    let is_login = |verb, position| verb == Verb::Login && position == Some(step.position);
    (step.ending == Ending::Done && step.exit == Some(Exit::Code(0)))
        && (run.commands.iter()).any(|command| is_login(command.verb, command.step))
        && !(run.outputs.iter())
            .any(|output| is_login(output.verb, output.shown.step) && output.stream == Stream::Pty)
}
