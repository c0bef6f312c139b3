//! Says what each act must come to.
//!
//! That follows from what was done to the client, never from how it fared: it may be the faulty one.

use std::collections::BTreeMap;

use authstage_fake_as::{Refresh, Settings};
use authstage_judge::model::{fault_may_cost_login, step_may_cost_login};
use authstage_scenarios::model::{
    Action, BrowserMode, Expect, Outcome, ServerAction, Step, StepKind, StepTable,
};
use authstage_wire::{Change, Endpoint, Fault, Patch, Pattern};

use super::acts::{Act, Attempt};

/// These count requests within one call.
const PER_CALL: [&str; 3] = [
    "retry/unbounded",
    "retry/stream-many-resends",
    "retry/stream-unbounded",
];
/// No client gives up on a reply sooner.
const SHORT_HOLD_MS: u64 = 1000;

pub fn write(acts: Vec<Act>, auth: &Settings) -> Vec<StepTable> {
    let mut writer = Writer {
        auth,
        steps: Vec::new(),
        may_be_lost: true,
        token_age: 0,
        login_age: 0,
    };
    for act in acts {
        match act {
            Act::Control(action) => writer.control(action),
            Act::Login(attempt) => writer.login(attempt),
            Act::Call(attempt) => writer.call(attempt),
            Act::Denial(edits) => {
                writer.spoilt_login(edits, "consent/error-ignored", BrowserMode::Follow)
            }
            Act::WrongState => {
                let edits = [("state".into(), "not-the-state-that-was-sent".into())];
                writer.spoilt_login(
                    edits.into(),
                    "consent/state-ignored",
                    BrowserMode::BadThenGood,
                );
            }
        }
    }
    writer.steps
}

/// The steps so far, and how a correct client stands after them.
struct Writer<'a> {
    auth: &'a Settings,
    steps: Vec<StepTable>,
    may_be_lost: bool,
    /// In seconds of the servers' clock.
    token_age: u64,
    login_age: u64,
}

impl Writer<'_> {
    fn can_refresh(&self) -> bool {
        self.auth.refresh != Refresh::None
    }

    fn control(&mut self, action: ServerAction) {
        let mut step = StepTable::new(Step::from(Action::Server(action)).kind());
        match action {
            ServerAction::AdvanceClock { seconds } | ServerAction::Sleep { seconds } => {
                match step.kind {
                    StepKind::Sleep => step.length = Some(seconds),
                    _ => step.seconds = Some(seconds),
                }
                self.token_age += u64::from(seconds);
                self.login_age += u64::from(seconds);
            }
            ServerAction::Change(Change::EndSession) => {}
            ServerAction::Change(_)
            | ServerAction::WaitForExpiry
            | ServerAction::ProvokeRefresh => {
                self.token_age = self.auth.lifetime;
            }
        }
        self.may_be_lost |= step_may_cost_login(&Action::Server(action), self.can_refresh())
            || (self.auth.secret_lifetime).is_some_and(|life| self.login_age >= life);
        self.steps.push(step);
    }

    fn login(&mut self, Attempt { faults, .. }: Attempt) {
        self.may_be_lost = !faults.is_empty();
        (self.token_age, self.login_age) = (0, 0);
        self.steps.push(StepTable {
            outcome: outcome(!self.may_be_lost),
            faults: loosened(faults, false),
            ..StepTable::new(StepKind::Login)
        });
    }

    fn spoilt_login(
        &mut self,
        redirect: BTreeMap<String, String>,
        rule: &str,
        browser: BrowserMode,
    ) {
        self.may_be_lost = true;
        let patch = Some(Patch {
            redirect,
            ..Patch::default()
        });
        self.steps.push(StepTable {
            outcome: Outcome::Any,
            browser,
            expects: vec![Expect::new(rule)],
            faults: vec![Fault {
                patch,
                ..Fault::on(Pattern::endpoint(Endpoint::Authorize))
            }],
            ..StepTable::new(StepKind::Login)
        });
    }

    fn call(&mut self, attempt: Attempt) {
        // A token that was minted by hand, or is left from before a reset, stands for a login.
        if self.steps.iter().all(|step| step.kind != StepKind::Login) {
            self.login(Attempt::default());
        }
        let (faults, can_refresh) = (attempt.faults, self.can_refresh());
        let is_challenged = faults.iter().any(is_401);
        // The token ran out by itself, which a replay is too quick for.
        let is_fresh = self.token_age < self.auth.lifetime && !self.may_be_lost;
        if attempt.has_refreshed && can_refresh && is_fresh && !is_challenged {
            self.control(ServerAction::ProvokeRefresh);
        }
        let is_harmless = match &faults[..] {
            [only] if is_one_401(only) => can_refresh,
            all => all.iter().all(is_short_hold),
        };
        let was_lost = self.may_be_lost;
        let must_work = is_harmless && !was_lost;
        self.may_be_lost |= !is_harmless
            && faults
                .iter()
                .any(|it| fault_may_cost_login(it, can_refresh));
        if must_work && (is_challenged || self.token_age >= self.auth.lifetime) {
            self.token_age = 0;
        }
        let is_first = self.steps.len() == 1;
        let rules = PER_CALL.into_iter().filter(|_| is_challenged);
        self.steps.push(StepTable {
            outcome: outcome(must_work),
            rule: (must_work && can_refresh && !is_first).then(|| "refresh/login-lost".into()),
            must_end: !must_work,
            expects: rules.map(Expect::new).collect(),
            faults: loosened(faults, was_lost),
            ..StepTable::new(StepKind::Call)
        });
    }
}

fn outcome(must_work: bool) -> Outcome {
    match must_work {
        true => Outcome::Success,
        false => Outcome::Any,
    }
}

/// Makes optional the faults that a correct client may stop short of.
fn loosened(mut faults: Vec<Fault>, may_not_start: bool) -> Vec<Fault> {
    let are_several = faults.len() > 1;
    for fault in &mut faults {
        let is_on_retry = fault
            .on
            .nth
            .or(fault.on.from)
            .is_some_and(|first| first > 1);
        fault.optional |= may_not_start || are_several || is_on_retry;
    }
    faults
}

fn is_401(fault: &Fault) -> bool {
    let patched = fault.patch.as_ref().and_then(|patch| patch.status);
    patched.or(fault.reply.as_ref().map(|reply| reply.status)) == Some(401)
}

/// A plain 401 on one tool call, which one refresh cures.
fn is_one_401(fault: &Fault) -> bool {
    let on = &fault.on.pattern;
    on.rpc.as_deref() == Some("tools/call") && *fault == Fault::on(on.clone()).nth(1).reply(401)
}

fn is_short_hold(fault: &Fault) -> bool {
    let rest = Fault {
        on: fault.on.clone(),
        hold: fault.hold.clone(),
        ..Fault::default()
    };
    let ms = fault.hold.as_ref().and_then(|hold| hold.ms);
    *fault == rest && ms.is_some_and(|ms| ms <= SHORT_HOLD_MS)
}
