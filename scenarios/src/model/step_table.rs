//! A step as it is written: one flat table, whose `do` decides which other keys it takes.

use std::collections::BTreeMap;

use authstage_wire::{Change, Fault};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ability::Ability;
use super::expect::Expect;
use super::is_default::is_default;
use super::rules::RuleId;
use super::second::Resource;
use super::step::{Action, Call, Callers, Goal, Login, Patience, ServerAction, Step, Task, Terms};
use super::step_words::{BrowserMode, Damage, HostKind, Outcome, StepKind};
use super::users::Users;

/// One thing that the runner does to the client or to the stage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub struct StepTable {
    #[serde(rename = "do")]
    pub kind: StepKind,
    /// Leaves the step out for a client without this ability, where it would skip the scenario.
    #[serde(default, rename = "if", skip_serializing_if = "is_default")]
    pub only_if: Option<Ability>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    /// The rule that another outcome breaks. Unless it is an error, the scenario goes on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rule: Option<RuleId>,
    /// The rule broken in its place by a client that is still waiting, with its tokens still on disk.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_waiting: Option<RuleId>,
    /// Does the step this many times, arming its faults anew each time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: Option<u32>,
    /// `call`: relies on no earlier step, so a client that keeps nothing may start a new run here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fresh: bool,
    /// `call`: this many calls at once for each user, in one bridge, service or daemon.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Option<u32>,
    /// `call`: a call in each of this many new processes at once, beside a bridge that is running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub processes: Option<u32>,
    /// What the browser does with an authorization URL during this step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub browser: BrowserMode,
    /// The client may keep waiting: once the fault is met, at least this many quiet seconds end the
    /// step. Without it, silence ends a step early only while the client awaits its user.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub patience: Option<f64>,
    /// The step may fail, but the client must end it by itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_end: bool,
    /// How many seconds the step may take, in place of `--timeout`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub timeout: Option<f64>,
    /// `call`: the client may be backing off, so a failed call is tried again for this many seconds.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub retry_for: Option<f64>,
    /// `call`: a failure breaks no rule if the journal shows that the grant may really be lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unless_lost: bool,
    /// `call`: the host of a bridge asks for the list of tools again first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lists: bool,
    /// `login`: left out if the step before it is a call that worked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_needed: bool,
    /// `login`: another value for `{{server}}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server: Option<String>,
    /// Which resource a `login`, `call`, `status`, `logout` or `revoke-grant` is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<Resource>,
    /// Who takes a `login`, `call`, `status` or `logout`, or whose grants a `revoke-grant` or an
    /// `expire-access-token` is about. Several users log in or call at once. Default: `alice`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: Option<Users>,
    /// `status`: what the client must say. Without it, the answer is not judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub connected: Option<bool>,
    /// `setup`: how the host answers the probe from now on. Default: `new`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: Option<HostKind>,
    /// `damage-store`: how. Default: `corrupt`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub damage: Option<Damage>,
    /// `advance-clock`: how far. `wait`: how long.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub seconds: Option<u32>,
    /// `sleep`: how long.
    #[serde(default, rename = "for", skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub length: Option<u32>,
    /// `run`: a command line, with the placeholders of a profile and `{{here}}` for this file's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
    /// `edit-config`: JSON pointers to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove: Vec<String>,
    /// Rules judged over this step alone.
    #[serde(default, rename = "expect", skip_serializing_if = "is_default")]
    pub expects: Vec<Expect>,
    /// `edit-config`: values to set, by JSON pointer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: BTreeMap<String, serde_json::Value>,
    /// Faults that are armed for this step alone.
    #[serde(default, rename = "fault", skip_serializing_if = "is_default")]
    pub faults: Vec<Fault>,
}

/// What is wrong with a step, and at which of its keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadKey {
    pub key: &'static str,
    pub problem: String,
}

impl BadKey {
    fn new(key: &'static str, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self { key, problem }
    }
}

impl StepTable {
    /// A step with every option at its default.
    pub fn new(kind: StepKind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }

    /// The step that the table describes, unless its keys do not go together.
    pub fn to_step(&self) -> Result<Step, BadKey> {
        let action = self.action()?;
        let mut keys = self
            .optional_keys(matches!(action, Action::Run(..) | Action::Command(..)))
            .into_iter();
        if let Some((key, ..)) = keys.find(|(_, given, applies)| *given && !applies) {
            let problem = format!("`{key}` means nothing to `{}`", self.kind);
            return Err(BadKey::new(key, problem));
        }
        let names = self.user.as_ref().map(Users::names).transpose();
        let named_users = names
            .map_err(|why| BadKey::new("user", why))?
            .unwrap_or_default();
        if named_users.len() > 1 && matches!(self.kind, StepKind::Status | StepKind::Logout) {
            return Err(BadKey::new(
                "user",
                format!("`{}` takes one user", self.kind),
            ));
        }
        Ok(Step {
            named_users,
            action,
            only_if: self.only_if,
            repeat: self.repeat,
            at: self.at,
        })
    }

    fn action(&self) -> Result<Action, BadKey> {
        let run = |task| Ok(Action::Run(task, self.terms()?));
        let server = |action| Ok(Action::Server(action));
        let change = |change| server(ServerAction::Change(change));
        match self.kind {
            StepKind::Login => run(Task::Login(Login {
                server: self.server.clone(),
                if_needed: self.if_needed,
            })),
            StepKind::Call => run(Task::Call(Call {
                callers: self.callers()?,
                fresh: self.fresh,
                retry_for: self.retry_for,
                unless_lost: self.unless_lost,
                lists: self.lists,
            })),
            StepKind::Status => run(Task::Status {
                connected: self.connected,
            }),
            StepKind::Logout => run(Task::Logout),
            StepKind::Capabilities => run(Task::Capabilities),
            StepKind::Setup => run(Task::Setup { host: self.host }),
            StepKind::Disconnect => run(Task::Disconnect),
            StepKind::Restart => Ok(Action::Restart),
            StepKind::ExpireAccessToken => change(Change::ExpireAccessToken),
            StepKind::RevokeGrant => change(Change::RevokeGrant),
            StepKind::ForgetClient => change(Change::ForgetClient),
            StepKind::EndSession => change(Change::EndSession),
            StepKind::ExpireClientSecret => change(Change::ExpireClientSecret),
            StepKind::MoveToSecondAs => change(Change::MoveToSecondAs),
            StepKind::WaitForExpiry => server(ServerAction::WaitForExpiry),
            StepKind::AdvanceClock => match self.seconds {
                Some(seconds) => server(ServerAction::AdvanceClock { seconds }),
                None => Err(BadKey::new("do", "`advance-clock` needs `seconds`")),
            },
            StepKind::Sleep => match self.length {
                Some(seconds) => server(ServerAction::Sleep { seconds }),
                None => Err(BadKey::new(
                    "do",
                    "`sleep` needs `for`, such as for = \"8h\"",
                )),
            },
            StepKind::Run => match self.run.as_deref().and_then(shlex::split) {
                Some(words) if !words.is_empty() => Ok(Action::Command(words, self.terms()?)),
                _ => Err(BadKey::new(
                    "do",
                    "this step needs `run`: a command line with every quote closed",
                )),
            },
            StepKind::ProvokeRefresh => server(ServerAction::ProvokeRefresh),
            StepKind::Wait => Ok(Action::Wait {
                seconds: self.seconds,
            }),
            StepKind::HoldPort => Ok(Action::HoldPort),
            StepKind::ReleasePort => Ok(Action::ReleasePort),
            StepKind::DamageStore => Ok(Action::DamageStore(self.damage)),
            StepKind::RepairStore => Ok(Action::RepairStore),
            StepKind::EditUrl => Ok(Action::EditUrl),
            StepKind::EditConfig => Ok(Action::EditConfig {
                set: self.set.clone(),
                remove: self.remove.clone(),
            }),
        }
    }

    fn callers(&self) -> Result<Callers, BadKey> {
        match (self.calls, self.processes) {
            (None, None) => Ok(Callers::One),
            (Some(calls), None) => Ok(Callers::InOneProcess(calls)),
            (None, Some(processes)) => Ok(Callers::InNewProcesses(processes)),
            (Some(_), Some(_)) => Err(BadKey::new(
                "calls",
                "give `calls` or `processes`, not both",
            )),
        }
    }

    fn terms(&self) -> Result<Terms, BadKey> {
        let bad = |key, problem| Err(BadKey::new(key, problem));
        let goal = match (self.outcome, self.rule.clone(), self.if_waiting.clone()) {
            (Outcome::Failure, None, _) => {
                return bad("outcome", "name the `rule` that a success would break");
            }
            (Outcome::Any, Some(_), _) => {
                return bad("rule", "no outcome breaks a rule when any will do");
            }
            (Outcome::Success, None, Some(_)) | (Outcome::Failure | Outcome::Any, _, Some(_)) => {
                return bad(
                    "if_waiting",
                    "`if_waiting` stands in for the `rule` of a step that must succeed",
                );
            }
            (Outcome::Success, rule, if_waiting) => Goal::Success { rule, if_waiting },
            (Outcome::Failure, Some(rule), None) => Goal::Failure { rule },
            (Outcome::Any, None, None) => Goal::Any,
        };
        let patience = match (self.patience, self.must_end) {
            (None, false) => Patience::Default,
            (Some(seconds), false) => Patience::AtLeast(seconds),
            (None, true) => Patience::None,
            (Some(_), true) => return bad("must_end", "give `patience` or `must_end`, not both"),
        };
        Ok(Terms {
            goal,
            browser: self.browser,
            patience,
            timeout: self.timeout,
            faults: self.faults.clone(),
            expects: self.expects.clone(),
        })
    }

    /// Each optional key: whether it is given, and whether this kind of step takes it.
    fn optional_keys(&self, runs_client: bool) -> [(&'static str, bool, bool); 27] {
        let is = |kind| self.kind == kind;
        let of_one_server = [
            StepKind::Login,
            StepKind::Call,
            StepKind::Status,
            StepKind::Logout,
            StepKind::RevokeGrant,
        ];
        [
            ("outcome", self.outcome != Outcome::Success, runs_client),
            ("rule", self.rule.is_some(), runs_client),
            ("if_waiting", self.if_waiting.is_some(), runs_client),
            ("browser", self.browser != BrowserMode::Follow, runs_client),
            ("patience", self.patience.is_some(), runs_client),
            ("must_end", self.must_end, runs_client),
            ("timeout", self.timeout.is_some(), runs_client),
            ("fault", !self.faults.is_empty(), runs_client),
            ("expect", !self.expects.is_empty(), runs_client),
            ("fresh", self.fresh, is(StepKind::Call)),
            ("retry_for", self.retry_for.is_some(), is(StepKind::Call)),
            ("unless_lost", self.unless_lost, is(StepKind::Call)),
            ("lists", self.lists, is(StepKind::Call)),
            ("if_needed", self.if_needed, is(StepKind::Login)),
            ("calls", self.calls.is_some(), is(StepKind::Call)),
            ("processes", self.processes.is_some(), is(StepKind::Call)),
            ("at", self.at.is_some(), of_one_server.contains(&self.kind)),
            (
                "user",
                self.user.is_some(),
                of_one_server.contains(&self.kind) || is(StepKind::ExpireAccessToken),
            ),
            ("server", self.server.is_some(), is(StepKind::Login)),
            ("connected", self.connected.is_some(), is(StepKind::Status)),
            ("host", self.host.is_some(), is(StepKind::Setup)),
            ("damage", self.damage.is_some(), is(StepKind::DamageStore)),
            (
                "seconds",
                self.seconds.is_some(),
                is(StepKind::AdvanceClock) || is(StepKind::Wait),
            ),
            ("for", self.length.is_some(), is(StepKind::Sleep)),
            ("run", self.run.is_some(), is(StepKind::Run)),
            ("set", !self.set.is_empty(), is(StepKind::EditConfig)),
            ("remove", !self.remove.is_empty(), is(StepKind::EditConfig)),
        ]
    }
}
