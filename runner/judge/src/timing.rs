//! What silence, timeouts and the machine's load can and cannot show.

use std::collections::HashSet;
use std::time::Duration;

use authstage_scenarios::model::Patience;
use authstage_wire::{Endpoint, Event, EventKind};
use url::Url;

use crate::draft::{Draft, Origin};
use crate::evidence::{Evidence, TakenStep};
use crate::record::{RunRecord, Stop};
use crate::rules::Everywhere;
use crate::traffic::refusal;

/// Losing less time than this to load trips no sensible timeout.
const NOTABLE_LOAD: Duration = Duration::from_secs(2);

/// Whether the client has sent its user to the browser, and no good callback has come back.
/// Waiting is then the right thing for it to do, so its silence is an answer.
pub fn awaits_user<'a>(events: impl Iterator<Item = &'a Event>) -> bool {
    let (mut is_waiting, mut faulted) = (false, HashSet::new());
    for event in events {
        match &event.kind {
            EventKind::BrowserOpened { .. } => is_waiting = true,
            EventKind::FaultFired { request, .. } => _ = faulted.insert(*request),
            EventKind::Arrived(request) if request.endpoint == Endpoint::Token => {
                is_waiting = false
            }
            EventKind::Callback {
                request: Some(request),
                url,
                status: Some(_),
            } if !faulted.contains(request) && has_code(url) => is_waiting = false,
            _ => {}
        }
    }
    is_waiting
}

fn has_code(callback: &str) -> bool {
    Url::parse(callback).is_ok_and(|url| url.query_pairs().any(|(name, _)| name == "code"))
}

/// Whether the runner cut off a step that had nothing to wait for, and no leave to wait.
pub(crate) fn was_left_unanswered(evidence: &Evidence<'_>, step: &TakenStep<'_>) -> bool {
    let events = evidence.run.events.iter();
    let is_cut_off = match step.ending.stop() {
        Some(Stop::TimedOut(_)) => true,
        Some(Stop::OutOfPatience) => step.step().terms().patience == Patience::Default,
        Some(Stop::Abandoned | Stop::Storm) | None => false,
    };
    is_cut_off
        && step.failure.is_some()
        && !awaits_user(events.filter(|event| event.step == Some(step.position)))
}

pub(crate) fn was_under_load(run: &RunRecord) -> bool {
    let lost = run.steps.iter().map(|step| step.lost_to_load);
    lost.sum::<Duration>() >= NOTABLE_LOAD
}

/// Marks the drafts that rest on timing, and returns a note for each step that load may have spoilt.
pub(crate) fn mark(drafts: &mut [Draft], evidence: &Evidence<'_>) -> Vec<String> {
    let is_silence = |stop| matches!(stop, Some(Stop::TimedOut(_) | Stop::OutOfPatience));
    let mut steps = evidence.steps.iter();
    let first_silent = steps.find(|step| is_silence(step.ending.stop()));
    let first_silent = (first_silent.map(|step| step.position))
        .or(is_silence(evidence.run.stop_at_end).then_some(usize::MAX));
    for draft in drafts.iter_mut().filter(|draft| !was_seen(draft, evidence)) {
        let position = draft.violation.step.unwrap_or(usize::MAX);
        draft.rests_on_timing = first_silent.is_some_and(|silent| silent <= position);
    }
    let steps = evidence.steps.iter();
    let notes = steps.filter_map(|step| mark_load(drafts, step)).collect();
    // A symptom rests on timing if its cause does. A hang keeps its own mark, since a slow machine
    // can bring one about whatever came before.
    for index in 0..drafts.len() {
        let is_silence = drafts[index].is_hang();
        let rule = drafts[index].cause.as_ref().filter(|_| !is_silence);
        if let Some(cause) = drafts.iter().find(|other| Some(&other.rule) == rule) {
            drafts[index].rests_on_timing = cause.rests_on_timing;
        }
    }
    notes
}

/// Whether a draft is about something that the client did, and not of what it failed to do in time.
fn was_seen(draft: &Draft, evidence: &Evidence<'_>) -> bool {
    // A 401 is how a server asks for a token, and a fault's refusal is the scenario's own doing.
    let was_refused = evidence.exchanges.iter().any(|sent| {
        Some(sent.request.id) == draft.violation.request
            && refusal(sent).is_some()
            && sent.status() != Some(401)
            && sent.faults.is_empty()
    });
    match draft.origin {
        Origin::Outcome | Origin::Control => was_refused,
        Origin::UnaskedLogin => true,
        Origin::Cause { stands_alone } => stands_alone || was_refused,
        Origin::Test => {
            let has_request = draft.violation.request.is_some() && !draft.violation.by_absence;
            has_request || is_beyond_doubt(draft)
        }
    }
}

/// No load makes a correct client leak or crash.
fn is_beyond_doubt(draft: &Draft) -> bool {
    draft.violation.leak.is_some() || draft.rule == Everywhere::Crashed.into()
}

/// The engine does not count time that is lost to load, but a client's own timers do.
fn mark_load(drafts: &mut [Draft], step: &TakenStep<'_>) -> Option<String> {
    let holds = || (step.faults.iter()).filter_map(|armed| armed.fault.hold.as_ref());
    // A longer hold would have run a timer out on an idle machine too.
    let timed_hold = holds().filter_map(|hold| hold.ms).max();
    if step.lost_to_load < NOTABLE_LOAD.max(Duration::from_millis(timed_hold.unwrap_or(0))) {
        return None;
    }
    let mut note = None;
    for draft in drafts.iter_mut().filter(|draft| !is_beyond_doubt(draft)) {
        let is_here = draft.violation.step == Some(step.position);
        // A held reply lasts longer under load, and what that sets off may show only later.
        let follows_hold = holds().next().is_some() && draft.violation.step >= Some(step.position);
        if !(follows_hold || (is_here && step.failure.is_some())) {
            continue;
        }
        draft.rests_on_timing = true;
        if is_here && draft.may_be_timeout() {
            draft.may_be_load = true;
        }
        let (number, seconds) = (step.position + 1, step.lost_to_load.as_secs());
        note = Some(format!(
            "the machine was under load, which may have set off the client's own timeouts or races: step {number} lost {seconds} s waiting for a core"
        ));
    }
    note
}
