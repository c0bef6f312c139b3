//! Turns what was done by hand into a scenario that `scenario run` replays.
//!
//! The wire shows requests, not commands, so the client's steps are inferred: a login ends with a
//! token, a call with the tool's reply, and a failed one with a pause or a control.

use std::collections::BTreeMap;

use authstage_fake_as::{Consent, Refresh};
use authstage_leak_scan::Redacted;
use authstage_scenarios::{Action, BrowserMode, Expect, Loaded, Outcome, Scenario, Step};
use authstage_wire::{Actor, Endpoint, Exchange, Fault, FaultId, Patch, Pattern, Table};

use super::review::PAUSE;
use super::{Studio, recent};
use crate::checks::leaks;
use crate::evidence::is_refresh;
use crate::evidence::{issued_token, receipts};

/// A scenario may have no more steps than this.
const MAX_CONTROLS: usize = 1000;
const PATIENCE_SECONDS: f64 = 2.0;
/// These count requests within one call.
const PER_CALL: [&str; 2] = ["retry/unbounded", "retry/stream-unbounded"];
const HEADER: &str = "\
# Saved from a live stage. The client's steps were inferred from its requests.
# Where `outcome` is \"any\", say what should happen.
";

/// The controls that were used since the last reset.
pub struct Diary {
    /// Where the journal stood at each, and the step that replays it, if one does.
    controls: Vec<(u64, Option<Step>)>,
    faults: Table<FaultId, Fault>,
}

impl Default for Diary {
    fn default() -> Self {
        Self {
            controls: Vec::new(),
            faults: Table::new(MAX_CONTROLS),
        }
    }
}

impl Diary {
    pub fn did(&mut self, seq: u64, step: Option<Step>) {
        if self.controls.len() < MAX_CONTROLS {
            self.controls.push((seq, step));
        }
    }

    pub fn armed(&mut self, id: FaultId, fault: &Fault) {
        self.faults.insert(id, fault.clone());
    }
}

impl Studio {
    /// The text of a scenario file, or why there can be none.
    pub(super) fn save(&self) -> Result<Redacted, String> {
        let diary = self.diary.lock();
        let journal = self.stage.journal();
        if journal.dropped() > 0 || diary.controls.len() == MAX_CONTROLS {
            return Err("too much has happened to replay: reset, and do it again".into());
        }
        let mut exchanges = journal.exchanges();
        exchanges.retain(|exchange| exchange.actor != Actor::Runner);
        let mut scenario = self.bare_scenario();
        scenario.steps = Script::write(&diary, &exchanges, scenario.auth.refresh != Refresh::None);
        if !scenario.steps.iter().any(|it| it.action.reaches_stage()) {
            return Err("there is nothing to save until a client has logged in or called".into());
        }
        let findings = self.monitor.now().review.findings();
        let broken = findings.iter().map(|finding| finding.rule.as_str());
        let is_whole = |rule: &&str| !leaks::is_rule(rule) && !PER_CALL.contains(rule);
        let mut rules: Vec<_> = broken.filter(is_whole).collect();
        rules.push("refresh/reused-token");
        rules.sort_unstable();
        rules.dedup();
        scenario.expects = rules.into_iter().map(Expect::new).collect();
        let loaded = Loaded::from_scenario("saved", &scenario).map_err(|it| it.to_string())?;
        let text = format!("{HEADER}{}", loaded.source.text);
        Ok(recent::redact(self.stage.ledger(), text))
    }

    /// The stage's settings, less what only a person at the keyboard can supply.
    fn bare_scenario(&self) -> Scenario {
        let served = &self.scenario;
        let mut auth = served.auth.clone();
        if auth.consent == Consent::Manual {
            auth.consent = Consent::Approve;
        }
        if let Some(client) = &mut auth.pre_registered {
            client.secret = None;
        }
        Scenario {
            summary: "What was done by hand goes as it should".into(),
            needs: served.needs.clone(),
            grant: served.grant.clone(),
            mcp: served.mcp.clone(),
            tls: served.tls.clone(),
            auth,
            ..Scenario::default()
        }
    }
}

/// The steps so far, and the requests of the one that is not yet over.
struct Script<'a> {
    diary: &'a Diary,
    can_refresh: bool,
    steps: Vec<Step>,
    open: Vec<&'a Exchange>,
    /// Something has happened since the last success that may rightly make a call fail.
    excused: bool,
}

impl<'a> Script<'a> {
    fn write(diary: &'a Diary, exchanges: &'a [Exchange], can_refresh: bool) -> Vec<Step> {
        let mut script = Self {
            diary,
            can_refresh,
            steps: Vec::new(),
            open: Vec::new(),
            excused: false,
        };
        let mut controls = diary.controls.iter().peekable();
        for exchange in exchanges {
            while let Some((_, step)) = controls.next_if(|(seq, _)| *seq <= exchange.seq) {
                script.control(step.as_ref());
            }
            script.request(exchange);
        }
        script.give_up();
        script.steps
    }

    fn control(&mut self, step: Option<&Step>) {
        self.give_up();
        if let Some(step) = step {
            let is_routine = matches!(
                step.action,
                Action::ExpireAccessToken | Action::AdvanceClock | Action::EndSession
            );
            self.excused |= !(is_routine && self.can_refresh);
            self.steps.push(step.clone());
        }
    }

    fn request(&mut self, exchange: &'a Exchange) {
        let paused = |last: &&Exchange| exchange.at.saturating_sub(last.at) >= PAUSE;
        if self.open.last().is_some_and(paused) && self.open.iter().any(|it| went_badly(it)) {
            self.give_up();
        }
        self.open.push(exchange);
        let decision = exchange.request.param("decision");
        if issued_token(exchange) && !is_refresh(exchange) {
            self.end_call_before_login();
            self.succeed(Action::Login);
        } else if receipts(exchange).next().is_some() && !went_badly(exchange) {
            self.succeed(Action::Call);
        } else if let Some(decision @ ("deny" | "wrong-state")) = decision {
            self.end_call_before_login();
            self.open.clear();
            self.steps.push(refused_login(decision == "deny"));
        }
    }

    /// A login may be how a client ends a call that failed.
    fn end_call_before_login(&mut self) {
        let calling = self.open.iter().rposition(|it| uses_login(it));
        let login = self.open.split_off(calling.map_or(0, |last| last + 1));
        self.give_up();
        self.open = login;
    }

    /// Ends the open step, which did not get as far as a token or a tool's reply.
    fn give_up(&mut self) {
        let any = |test: fn(&Exchange) -> bool| self.open.iter().any(|it| test(it));
        let is_login = any(|it| it.request.endpoint == Endpoint::Authorize) || !self.has_login();
        match self.open.iter().rfind(|it| uses_login(it)) {
            Some(last) if went_badly(last) || is_refresh(last) => self.fail(Action::Call),
            Some(_) if any(|it| is_refresh(it) || !it.faults.is_empty()) => {
                self.succeed(Action::Call);
            }
            Some(_) => self.open.clear(),
            None if is_login && any(went_badly) => self.fail(Action::Login),
            // A client that has dropped its tokens comes with none.
            None if !is_login && any(|it| it.status() == Some(401)) => self.fail(Action::Call),
            None => {}
        }
    }

    fn succeed(&mut self, action: Action) {
        // Only a 401 must be got over at once. After anything else, this may be a second try.
        let stumbled =
            |it: &&Exchange| !it.faults.is_empty() && went_badly(it) && it.status() != Some(401);
        if self.open.iter().any(stumbled) {
            self.fail(action);
        }
        let step = self.close(action);
        self.push_wanted(step);
        self.excused = false;
    }

    fn fail(&mut self, action: Action) {
        self.excused |= self
            .open
            .iter()
            .any(|it| !it.faults.is_empty() && went_badly(it));
        let step = self.close(action);
        if action == Action::Call && !self.excused {
            return self.push_wanted(step);
        }
        self.steps.push(Step {
            outcome: Outcome::Any,
            patience: (action == Action::Login).then_some(PATIENCE_SECONDS),
            ..step
        });
    }

    /// Adds a step that must succeed.
    fn push_wanted(&mut self, step: Step) {
        let has_called = step.action == Action::Call && self.steps.len() > 1;
        let rule = (has_called && self.can_refresh).then(|| "refresh/login-lost".into());
        self.steps.push(Step { rule, ..step });
    }

    fn close(&mut self, action: Action) -> Step {
        // A token that was minted by hand stands for a login.
        if action == Action::Call && !self.has_login() {
            self.steps.insert(0, Step::new(Action::Login));
        }
        let requests = std::mem::take(&mut self.open);
        let faults = self.diary.faults.iter();
        let was_challenged = |it: &&Exchange| !it.faults.is_empty() && it.status() == Some(401);
        let may_loop = action == Action::Call && requests.iter().any(was_challenged);
        let rules = PER_CALL.into_iter().filter(|_| may_loop);
        Step {
            faults: faults
                .filter_map(|(id, it)| recount(*id, it, &requests))
                .collect(),
            expects: rules.map(Expect::new).collect(),
            ..Step::new(action)
        }
    }

    fn has_login(&self) -> bool {
        self.steps.iter().any(|step| step.action == Action::Login)
    }
}

/// The fault as it must be armed for one step, in order to fire on the same requests of it.
fn recount(id: FaultId, fault: &Fault, requests: &[&Exchange]) -> Option<Fault> {
    let pattern = &fault.on.pattern;
    let status = fault.patch.as_ref().and_then(|patch| patch.if_status);
    let counts = |it: &&&Exchange| {
        let is_probe = it.request.endpoint == Endpoint::Mcp && it.request.bearer.is_none();
        let is_spared = is_probe && pattern.authenticated.is_none();
        let has_status = status.is_none() || status == it.status();
        it.faults.contains(&id) || (pattern.matches(it) && !is_spared && has_status)
    };
    let counted = (1..).zip(requests.iter().filter(counts));
    let mut fired = counted
        .filter(|(_, it)| it.faults.contains(&id))
        .map(|(nth, _)| nth);
    let first: u32 = fired.next()?;
    let last = fault
        .on
        .nth
        .or(fault.on.to)
        .map(|_| fired.last().unwrap_or(first));
    let mut fault = fault.clone();
    (fault.on.nth, fault.on.from, fault.on.to) = match last {
        Some(last) if last == first => (Some(first), None, None),
        _ => (None, (first > 1).then_some(first), last),
    };
    Some(fault)
}

/// What the consent page's other two buttons do, as a step.
fn refused_login(denied: bool) -> Step {
    let (redirect, rule, browser): (&[_], _, _) = match denied {
        true => (
            &[("code", ""), ("error", "access_denied")],
            "consent/error-ignored",
            BrowserMode::Follow,
        ),
        false => (
            &[("state", "not-the-state-that-was-sent")],
            "consent/state-ignored",
            BrowserMode::BadThenGood,
        ),
    };
    let redirect = redirect
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()));
    let patch = Some(Patch {
        redirect: BTreeMap::from_iter(redirect),
        ..Patch::default()
    });
    Step {
        outcome: Outcome::Any,
        patience: Some(PATIENCE_SECONDS),
        browser,
        expects: vec![Expect::new(rule)],
        faults: vec![Fault {
            patch,
            ..Fault::on(Pattern::endpoint(Endpoint::Authorize))
        }],
        ..Step::new(Action::Login)
    }
}

fn uses_login(exchange: &Exchange) -> bool {
    let request = &exchange.request;
    is_refresh(exchange) || (request.bearer.is_some() && request.method == "POST")
}

/// A healthy client is refused too, as it discovers the servers and probes for a revision.
fn went_badly(exchange: &Exchange) -> bool {
    let Some(status) = exchange.status() else {
        return true;
    };
    match exchange.request.endpoint {
        _ if !exchange.faults.is_empty() => status >= 400,
        Endpoint::Register | Endpoint::Authorize | Endpoint::Token => status >= 400,
        _ => uses_login(exchange) && matches!(status, 401 | 403 | 404),
    }
}
