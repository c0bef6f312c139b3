//! Turns what was done by hand into a scenario that `scenario run` replays.

use std::collections::BTreeMap;

use authstage_fake_as::{Consent, Refresh};
use authstage_judge::grant::step_may_cost_login;
use authstage_judge::is_leak_rule;
use authstage_judge::live::{Milestone, StepCounter, recent};
use authstage_judge::traffic::{is_refresh, uses_login, went_badly};
use authstage_report::{Finding, Redacted};
use authstage_scenarios::model::{
    Action, BrowserMode, Expect, Loaded, Outcome, Scenario, ScenarioFile, ServerAction, Step,
    StepKind, StepTable,
};
use authstage_stage::Stage;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Actor, Endpoint, Exchange, Fault, FaultId, Patch, Pattern};

use super::control_log::ControlLog;

/// These count requests within one call.
const PER_CALL: [&str; 3] = [
    "retry/unbounded",
    "retry/stream-many-resends",
    "retry/stream-unbounded",
];
const HEADER: &str = "\
# Saved from a live stage. The client's steps were inferred from its requests.
# Where `outcome` is \"any\", say what should happen.
";

/// The text of a scenario file, or why there can be none.
pub fn scenario_text(
    stage: &Stage,
    served: &Scenario,
    log: &ControlLog,
    findings: &[Finding],
) -> Result<Redacted, String> {
    if stage.journal().dropped() > 0 || log.is_full() {
        return Err("too much has happened to replay: reset, and do it again".into());
    }
    let mut counter = StepCounter::default();
    let events: Vec<_> = stage
        .journal()
        .events()
        .iter()
        .map(|it| counter.number(it))
        .collect();
    let mut exchanges = Exchange::collect(&events);
    exchanges.retain(|exchange| exchange.actor != Actor::Runner);
    let mut scenario = bare_scenario(served);
    let script = Script {
        log,
        values: Values(stage.placeholders()),
        can_refresh: scenario.auth.refresh != Refresh::None,
        steps: Vec::new(),
        open: Vec::new(),
        excused: false,
    };
    scenario.steps = script.write(&exchanges);
    if !scenario.steps.iter().any(|it| it.kind.reaches_stage()) {
        return Err("there is nothing to save until a client has logged in or called".into());
    }
    let broken = findings.iter().map(|finding| finding.rule.as_str());
    let is_whole = |rule: &&str| !is_leak_rule(rule) && !PER_CALL.contains(rule);
    let mut rules: Vec<_> = broken.filter(is_whole).collect();
    rules.push("refresh/reused-token");
    rules.sort_unstable();
    rules.dedup();
    scenario.expects = rules.into_iter().map(Expect::new).collect();
    let loaded = Loaded::generated("saved", &scenario).map_err(|it| it.to_string())?;
    let text = format!("{HEADER}{}", loaded.source.text);
    Ok(recent::redact(stage.ledger(), text))
}

/// The stage's settings, less what only a person at the keyboard can supply.
fn bare_scenario(served: &Scenario) -> ScenarioFile {
    let mut auth = served.auth.clone();
    if auth.consent == Consent::Manual {
        auth.consent = Consent::Approve;
    }
    if let Some(client) = &mut auth.pre_registered {
        client.secret = None;
    }
    ScenarioFile {
        summary: "What was done by hand goes as it should".into(),
        needs: served.needs.clone(),
        grant: served.grant.clone(),
        mcp: served.mcp.clone(),
        tls: served.tls.clone(),
        auth,
        ..ScenarioFile::default()
    }
}

/// The steps so far, and the requests of the one that is not yet over.
struct Script<'a> {
    log: &'a ControlLog,
    values: Values,
    can_refresh: bool,
    steps: Vec<StepTable>,
    open: Vec<&'a Exchange>,
    /// Something has happened since the last success that may rightly make a call fail.
    excused: bool,
}

impl<'a> Script<'a> {
    fn write(mut self, exchanges: &'a [Exchange]) -> Vec<StepTable> {
        let mut actions = self.log.actions.iter().peekable();
        for exchange in exchanges {
            if self
                .open
                .last()
                .is_some_and(|last| last.step != exchange.step)
            {
                self.give_up();
            }
            while let Some((_, action)) = actions.next_if(|(seq, _)| *seq <= exchange.seq) {
                self.excused |= step_may_cost_login(&Action::Server(*action), self.can_refresh);
                self.steps.push(step_of(*action));
            }
            self.request(exchange);
        }
        self.give_up();
        self.steps
    }

    fn request(&mut self, exchange: &'a Exchange) {
        self.open.push(exchange);
        match Milestone::of(exchange) {
            Some(Milestone::LoggedIn) => {
                self.end_call_before_login();
                self.succeed(StepKind::Login);
            }
            Some(Milestone::Called) => self.succeed(StepKind::Call),
            Some(refusal @ (Milestone::Denied | Milestone::WrongState)) => {
                self.end_call_before_login();
                self.open.clear();
                self.steps.push(refused_login(refusal == Milestone::Denied));
            }
            None => {}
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
            Some(last) if went_badly(last) || is_refresh(last) => self.fail(StepKind::Call),
            Some(_) if any(|it| is_refresh(it) || !it.faults.is_empty()) => {
                self.succeed(StepKind::Call);
            }
            Some(_) => self.open.clear(),
            None if is_login && any(went_badly) => self.fail(StepKind::Login),
            // A client that has dropped its tokens comes with none.
            None if !is_login && any(|it| it.status() == Some(401)) => self.fail(StepKind::Call),
            None => {}
        }
    }

    fn succeed(&mut self, kind: StepKind) {
        // Only a 401 must be got over at once. After anything else, this may be a second try.
        let stumbled =
            |it: &&Exchange| !it.faults.is_empty() && went_badly(it) && it.status() != Some(401);
        if self.open.iter().any(stumbled) {
            self.fail(kind);
        }
        let step = self.close(kind);
        self.push_wanted(step);
        self.excused = false;
    }

    fn fail(&mut self, kind: StepKind) {
        self.excused |= self
            .open
            .iter()
            .any(|it| !it.faults.is_empty() && went_badly(it));
        let step = self.close(kind);
        if kind == StepKind::Call && !self.excused {
            return self.push_wanted(step);
        }
        self.steps.push(StepTable {
            outcome: Outcome::Any,
            must_end: kind == StepKind::Call,
            ..step
        });
    }

    /// Adds a step that must succeed.
    fn push_wanted(&mut self, step: StepTable) {
        let has_called = step.kind == StepKind::Call && self.steps.len() > 1;
        let rule = (has_called && self.can_refresh).then(|| "refresh/login-lost".into());
        self.steps.push(StepTable { rule, ..step });
    }

    fn close(&mut self, kind: StepKind) -> StepTable {
        // A token that was minted by hand stands for a login.
        if kind == StepKind::Call && !self.has_login() {
            self.steps.insert(0, StepTable::new(StepKind::Login));
        }
        let requests = std::mem::take(&mut self.open);
        let faults = self.log.faults.iter();
        let was_challenged = |it: &&Exchange| !it.faults.is_empty() && it.status() == Some(401);
        let may_loop = kind == StepKind::Call && requests.iter().any(was_challenged);
        let rules = PER_CALL.into_iter().filter(|_| may_loop);
        StepTable {
            faults: faults
                .filter_map(|(id, it)| recount(*id, it, &self.values, &requests))
                .collect(),
            expects: rules.map(Expect::new).collect(),
            ..StepTable::new(kind)
        }
    }

    fn has_login(&self) -> bool {
        self.steps.iter().any(|step| step.kind == StepKind::Login)
    }
}

/// The fault as it must be armed for one step, in order to fire on the same requests of it.
fn recount(id: FaultId, fault: &Fault, values: &Values, requests: &[&Exchange]) -> Option<Fault> {
    let pattern = values.fill_pattern(&fault.on.pattern);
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
fn refused_login(denied: bool) -> StepTable {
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
    StepTable {
        outcome: Outcome::Any,
        browser,
        expects: vec![Expect::new(rule)],
        faults: vec![Fault {
            patch,
            ..Fault::on(Pattern::endpoint(Endpoint::Authorize))
        }],
        ..StepTable::new(StepKind::Login)
    }
}

fn step_of(action: ServerAction) -> StepTable {
    let seconds = match action {
        ServerAction::AdvanceClock { seconds } => Some(seconds),
        ServerAction::Change(_) | ServerAction::WaitForExpiry | ServerAction::ProvokeRefresh => {
            None
        }
    };
    StepTable {
        seconds,
        ..StepTable::new(Step::from(Action::Server(action)).kind())
    }
}
