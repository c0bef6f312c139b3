//! Turns each move of a case into steps, asking of each only what any correct client can do.

use authstage_judge::model::{fault_may_cost_login, step_may_cost_login};
use authstage_scenarios::model::{
    Ability, Expect, Outcome, ScenarioFile, StepKind, StepTable, Via,
};
use authstage_wire::Fault;
use strum::EnumMessage;

use super::callers::Callers;
use super::case::{Case, Kind, Move, Quirk};
use super::expects::{LOGIN_LOST, one_resend, throughout};
use super::script::{Mark, Script};
use super::trouble::{self, Target, Trouble};

/// For a client that waits, as for the lock of a process that was killed.
const STILL_WAITING: &str = "refresh/slow-recovery";
/// Seconds, as in the built-in scenarios.
const PATIENCE: f64 = 3.0;
const LOGIN_PATIENCE: f64 = 5.0;
const BACK_OFF: f64 = 8.0;

/// What may be so after the steps up to here.
#[derive(Debug, Clone, Copy, Default)]
struct Outlook {
    /// The client's access token may have expired.
    stale: bool,
    may_back_off: bool,
    /// The client may need a new login.
    lost: bool,
    /// It once may have, so it may hold a good access token beside a dead refresh token.
    doubted: bool,
}

impl Outlook {
    /// Whether the last thing that the client did worked, and nothing has happened since.
    fn is_calm(self) -> bool {
        !(self.stale || self.may_back_off || self.lost)
    }
}

impl Script {
    /// None if a move comes where no fair demand could be made of the client.
    pub fn of(case: &Case) -> Option<Self> {
        let mut writer = Writer::new(case);
        for next in &case.moves {
            writer.moves += 1;
            writer.write(next)?;
        }
        Some(writer.script)
    }
}

struct Writer<'a> {
    case: &'a Case,
    script: Script,
    outlook: Outlook,
    moves: usize,
}

impl<'a> Writer<'a> {
    fn new(case: &'a Case) -> Self {
        let mut scenario = ScenarioFile {
            summary: "A correct client gets through a run of trouble".into(),
            via: Some(case.via),
            expects: throughout(case),
            ..ScenarioFile::default()
        };
        // Left open, it would vary with the seed of a replay.
        scenario.auth.endpoint_prefix = Some(String::new());
        for quirk in &case.quirks {
            quirk.apply(&mut scenario);
        }
        if !case.has(Quirk::NoRefreshToken) {
            scenario.needs.push(Ability::Refresh);
        }
        let script = Script {
            scenario,
            notes: Vec::new(),
            marks: Vec::new(),
        };
        let mut writer = Self {
            case,
            script,
            outlook: Outlook::default(),
            moves: 0,
        };
        let rule = (writer.has_odd_life()).then(|| "refresh/lifetime-misread".into());
        let login = StepTable::new(StepKind::Login);
        writer.push(StepTable { rule, ..login }, "");
        writer
    }

    fn write(&mut self, next: &Move) -> Option<()> {
        let case = self.case;
        let kind = Kind::from(next);
        let is_calm = self.outlook.is_calm();
        match next {
            Move::Call(callers, troubles) => self.call(*callers, troubles)?,
            Move::Expiry => self.expire(StepKind::ExpireAccessToken, kind)?,
            Move::LifeRunsOut if case.has(Quirk::ShortLife) => {
                self.expire(StepKind::WaitForExpiry, kind)?;
            }
            Move::Restart => {
                self.mark(kind, None);
                self.restart();
            }
            Move::Revocation => self.change(StepTable::new(StepKind::RevokeGrant), kind)?,
            Move::Logout => {
                // With no login to end, the command may well fail.
                let logout = StepTable {
                    outcome: Outcome::Any,
                    expects: vec![Expect::new("storage/token-left")],
                    ..StepTable::new(StepKind::Logout)
                };
                self.change(logout, kind)?;
            }
            Move::Recover if self.outlook.lost => self.recover(),
            // Only a refresh tells a client that it is forgotten: a login would end on an error page.
            Move::ForgottenClient if self.is_pristine() && self.can_refresh() => {
                self.need(Ability::Dcr);
                self.change(StepTable::new(StepKind::ForgetClient), kind)?;
                self.recover();
            }
            Move::SessionEnds if is_calm && !case.has(Quirk::NoSessions) => {
                self.need(Ability::Store);
                self.mark(kind, Some(0));
                let call = self.open_call(vec![trouble::session_end()]);
                self.push(call, "The session ends as the tool call arrives.");
                self.outlook.may_back_off = false;
                let call = self.firm_call("retry/session-not-renewed");
                self.push(call, "");
            }
            Move::ExpiryInHandshake(rpc) if self.is_predictable() && self.can_refresh() => {
                self.expire_in_handshake(rpc, kind);
            }
            Move::StreamRefused
                if self.is_pristine() && self.can_refresh() && case.has(Quirk::GetStream) =>
            {
                self.restart();
                self.mark(kind, Some(0));
                let faults = trouble::stream_refusal().into();
                let call = self.firm_call("retry/stream-breaks-calls");
                self.push(StepTable { faults, ..call }, "The GET stream gets one 401.");
            }
            _ => return None,
        }
        Some(())
    }

    fn call(&mut self, callers: Callers, troubles: &[Trouble]) -> Option<()> {
        let is_alone = matches!(callers, Callers::One | Callers::Sibling);
        let is_fair = |trouble: &Trouble| {
            (self.can_refresh() || trouble.target() != Target::Refresh)
                && (is_alone || !trouble.kills())
        };
        let has_sibling = callers != Callers::Sibling || self.case.via == Via::Bridge;
        (has_sibling && troubles.iter().all(is_fair)).then_some(())?;
        if troubles.iter().any(|trouble| trouble.kills()) {
            self.need(Ability::Store);
        }

        let before = self.outlook;
        let is_exact = self.is_predictable() && callers == Callers::One;
        let mut faults = Vec::new();
        for (index, trouble) in troubles.iter().enumerate() {
            let same_target = |earlier: &&Trouble| earlier.target() == trouble.target();
            faults.push(trouble.fault(1 + troubles[..index].iter().filter(same_target).count()));
            self.mark(trouble.into(), Some(index));
        }
        if callers != Callers::One {
            self.mark(callers.into(), None);
        }
        if before.stale {
            faults.extend(trouble::race(callers));
        }
        let mut call = match troubles {
            [] if is_alone && !before.lost => self.firm_call(LOGIN_LOST),
            [Trouble::ExpiryInCall] if is_exact && self.can_refresh() => StepTable {
                faults,
                expects: one_resend(),
                ..self.firm_call("retry/no-resend")
            },
            _ => self.open_call(faults),
        };
        let rules: &[&str] = match troubles {
            [] if is_exact && self.has_odd_life() => &["refresh/needless"],
            [Trouble::Endless401] if is_exact => &["retry/second-resend", "retry/unbounded"],
            [Trouble::Refresh429] if is_alone => &["refresh/retry-after-ignored"],
            _ => &[],
        };
        call.expects.extend(rules.iter().copied().map(Expect::new));
        match callers {
            Callers::One => {}
            Callers::Sibling => call.processes = Some(1),
            Callers::TwoProcesses => call.processes = Some(2),
            Callers::Late401 => call.calls = Some(2),
            Callers::ParallelCalls => call.calls = Some(3),
        }

        let expires = call.outcome == Outcome::Any && troubles.contains(&Trouble::ExpiryInCall);
        let is_lost = call
            .faults
            .iter()
            .any(|it| fault_may_cost_login(it, self.can_refresh()));
        let outlook = &mut self.outlook;
        outlook.stale |= expires;
        outlook.lost |= is_lost;
        outlook.doubted |= is_lost || expires;
        let remarks = troubles.iter().filter_map(Trouble::get_documentation);
        let race = (before.stale && !is_alone).then_some("The holds make the callers race.");
        self.push(call, &remarks.chain(race).collect::<Vec<_>>().join(" "));
        Some(())
    }

    fn expire_in_handshake(&mut self, rpc: &str, kind: Kind) {
        self.restart();
        self.mark(kind, Some(0));
        // Not optional: what is expected of the notification holds only once it has been refused.
        let fault = Fault {
            optional: false,
            ..trouble::expiry_at(rpc)
        };
        let mut call = self.open_call(vec![fault]);
        if rpc.starts_with("notifications/") {
            call.expects.push(Expect::new("retry/notification-lost"));
        }
        self.push(call, &format!("The access token expires at {rpc}."));
    }

    fn expire(&mut self, how: StepKind, kind: Kind) -> Option<()> {
        self.outlook.stale = true;
        self.change(StepTable::new(how), kind)
    }

    /// Adds a step that bears on the grant.
    fn change(&mut self, step: StepTable, kind: Kind) -> Option<()> {
        let is_lost = step_may_cost_login(&step.to_step().ok()?.action, self.can_refresh());
        self.outlook.lost |= is_lost;
        self.outlook.doubted |= is_lost;
        self.mark(kind, None);
        self.push(step, "");
        Some(())
    }

    fn restart(&mut self) {
        self.need(Ability::Store);
        self.push(StepTable::new(StepKind::Restart), "");
    }

    fn recover(&mut self) {
        // A login that is forced on a client which is only backing off may rightly do nothing.
        let may_back_off = self.outlook.may_back_off && self.can_refresh();
        let call = StepTable {
            retry_for: may_back_off.then_some(BACK_OFF),
            ..self.open_call(Vec::new())
        };
        self.push(call, "The grant may be gone, so this call may fail.");
        let login = StepTable {
            if_needed: true,
            rule: Some("refresh/no-new-login".into()),
            if_waiting: may_back_off.then(|| STILL_WAITING.into()),
            patience: Some(LOGIN_PATIENCE),
            ..StepTable::new(StepKind::Login)
        };
        self.push(login, "");
        self.outlook = Outlook {
            doubted: true,
            ..Outlook::default()
        };
    }

    /// A call that may fail.
    fn open_call(&mut self, faults: Vec<Fault>) -> StepTable {
        self.outlook.may_back_off = true;
        StepTable {
            outcome: Outcome::Any,
            patience: Some(PATIENCE),
            faults,
            ..StepTable::new(StepKind::Call)
        }
    }

    /// A call that must work. The scenario ends if it does not, so what follows can rely on it.
    fn firm_call(&mut self, rule: &str) -> StepTable {
        let outlook = &mut self.outlook;
        outlook.stale = false;
        let back_off = std::mem::take(&mut outlook.may_back_off).then_some(BACK_OFF);
        StepTable {
            rule: Some(rule.into()),
            if_waiting: back_off.map(|_| STILL_WAITING.into()),
            patience: back_off,
            retry_for: back_off,
            unless_lost: true,
            ..StepTable::new(StepKind::Call)
        }
    }

    fn can_refresh(&self) -> bool {
        !self.case.has(Quirk::NoRefreshToken)
    }

    fn has_odd_life(&self) -> bool {
        self.case.has(Quirk::UnstatedLife) || self.case.has(Quirk::HugeLife)
    }

    /// Whether the client surely holds good tokens.
    fn is_pristine(&self) -> bool {
        self.outlook.is_calm() && !self.outlook.doubted
    }

    /// Whether the requests of the next call can be counted: no timer or stream adds to them.
    fn is_predictable(&self) -> bool {
        self.is_pristine() && !self.case.has(Quirk::ShortLife) && !self.case.has(Quirk::GetStream)
    }

    fn need(&mut self, ability: Ability) {
        let needs = &mut self.script.scenario.needs;
        if !needs.contains(&ability) {
            needs.push(ability);
        }
    }

    /// Notes trouble in the step that is pushed next.
    fn mark(&mut self, kind: Kind, fault: Option<usize>) {
        let step = self.script.scenario.steps.len();
        self.script.marks.push(Mark { kind, step, fault });
    }

    fn push(&mut self, step: StepTable, remark: &str) {
        self.script.scenario.steps.push(step);
        self.script.notes.push((self.moves, remark.into()));
    }
}
