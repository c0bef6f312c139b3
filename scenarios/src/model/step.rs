//! A step, with its data in the variants that take it.
//!
//! Serde here is for run records. A scenario file spells a step as a [`StepTable`](super::StepTable).

use std::collections::BTreeMap;

use authstage_wire::{Change, Fault};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ability::Ability;
use super::expect::Expect;
use super::rules::RuleId;
use super::second::Resource;
use super::step_words::{BrowserMode, Damage, HostKind, StepKind};
use super::users::DEFAULT_USER;

/// One thing that the engine does to the client or to the stage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// Leaves the step out for a client without this ability.
    pub only_if: Option<Ability>,
    pub repeat: Option<u32>,
    /// The resource that the step is about. With none, a task takes the first resource, and a change
    /// of the servers affects every one.
    pub at: Option<Resource>,
    /// The users that the step is about. With none, the default user takes a task, and a change of
    /// the servers affects everybody.
    pub named_users: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Has the client do something.
    Run(Task, Terms),
    /// Runs the user's own program, given as its words.
    Command(Vec<String>, Terms),
    #[default]
    Restart,
    Server(ServerAction),
    Wait {
        seconds: Option<u32>,
    },
    HoldPort,
    ReleasePort,
    DamageStore(Option<Damage>),
    RepairStore,
    EditUrl,
    EditConfig {
        set: BTreeMap<String, Value>,
        remove: Vec<String>,
    },
}

/// What a client can be asked to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Login(Login),
    Call(Call),
    Status { connected: Option<bool> },
    Logout,
    Capabilities,
    Setup { host: Option<HostKind> },
    Disconnect,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// Another value for `{{server}}`.
    pub server: Option<String>,
    pub if_needed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub callers: Callers,
    pub fresh: bool,
    pub retry_for: Option<f64>,
    pub unless_lost: bool,
    #[serde(default)]
    pub lists: bool,
}

/// Who makes the calls of one step, all at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Callers {
    #[default]
    One,
    InOneProcess(u32),
    InNewProcesses(u32),
}

/// A step that touches only the servers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ServerAction {
    Change(Change),
    WaitForExpiry,
    ProvokeRefresh,
    AdvanceClock { seconds: u32 },
    Sleep { seconds: u32 },
}

/// What goes wrong during a task, and what must come of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub goal: Goal,
    pub browser: BrowserMode,
    pub patience: Patience,
    /// In seconds, in place of `--timeout`.
    pub timeout: Option<f64>,
    pub faults: Vec<Fault>,
    pub expects: Vec<Expect>,
}

/// Whether a client may wait in silence after it has met the step's fault, and for how long it is watched.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Patience {
    Default,
    /// In seconds.
    AtLeast(f64),
    /// The client must end the step by itself.
    None,
}

/// How a task must end, with the rule that another end breaks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    Success {
        rule: Option<RuleId>,
        if_waiting: Option<RuleId>,
    },
    Failure {
        rule: RuleId,
    },
    Any,
}

impl Terms {
    /// Nothing goes wrong, and the work must succeed.
    pub const HEALTHY: Self = Self {
        goal: Goal::Success {
            rule: None,
            if_waiting: None,
        },
        browser: BrowserMode::Follow,
        patience: Patience::Default,
        timeout: None,
        faults: Vec::new(),
        expects: Vec::new(),
    };
}

impl Goal {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success { .. })
    }

    /// The rules that the goal names: `rule`, and then `if_waiting`.
    pub fn rules(&self) -> Vec<&RuleId> {
        match self {
            Self::Success { rule, if_waiting } => rule.iter().chain(if_waiting).collect(),
            Self::Failure { rule } => vec![rule],
            Self::Any => Vec::new(),
        }
    }
}

impl Callers {
    pub fn count(self) -> u32 {
        match self {
            Self::One => 1,
            Self::InOneProcess(count) | Self::InNewProcesses(count) => count,
        }
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            ..Self::default()
        }
    }
}

impl Step {
    /// Whether the step must simply work, with no fault of its own and no race.
    pub fn is_untroubled(&self) -> bool {
        match &self.action {
            Action::Run(_, terms) => {
                terms.goal.is_success() && terms.faults.is_empty() && !self.races()
            }
            Action::Server(_) | Action::Restart => true,
            _ => false,
        }
    }

    /// The step's `do`.
    pub fn kind(&self) -> StepKind {
        match &self.action {
            Action::Run(task, _) => match task {
                Task::Login(_) => StepKind::Login,
                Task::Call(_) => StepKind::Call,
                Task::Status { .. } => StepKind::Status,
                Task::Logout => StepKind::Logout,
                Task::Capabilities => StepKind::Capabilities,
                Task::Setup { .. } => StepKind::Setup,
                Task::Disconnect => StepKind::Disconnect,
            },
            Action::Command(..) => StepKind::Run,
            Action::Restart => StepKind::Restart,
            Action::Server(action) => match action {
                ServerAction::Change(Change::ExpireAccessToken) => StepKind::ExpireAccessToken,
                ServerAction::Change(Change::RevokeGrant) => StepKind::RevokeGrant,
                ServerAction::Change(Change::ForgetClient) => StepKind::ForgetClient,
                ServerAction::Change(Change::EndSession) => StepKind::EndSession,
                ServerAction::Change(Change::ExpireClientSecret) => StepKind::ExpireClientSecret,
                ServerAction::Change(Change::MoveToSecondAs) => StepKind::MoveToSecondAs,
                ServerAction::WaitForExpiry => StepKind::WaitForExpiry,
                ServerAction::ProvokeRefresh => StepKind::ProvokeRefresh,
                ServerAction::AdvanceClock { .. } => StepKind::AdvanceClock,
                ServerAction::Sleep { .. } => StepKind::Sleep,
            },
            Action::Wait { .. } => StepKind::Wait,
            Action::HoldPort => StepKind::HoldPort,
            Action::ReleasePort => StepKind::ReleasePort,
            Action::DamageStore(_) => StepKind::DamageStore,
            Action::RepairStore => StepKind::RepairStore,
            Action::EditUrl => StepKind::EditUrl,
            Action::EditConfig { .. } => StepKind::EditConfig,
        }
    }

    /// What the client is asked to do, if the step runs it.
    pub fn task(&self) -> Option<&Task> {
        let Action::Run(task, _) = &self.action else {
            return None;
        };
        Some(task)
    }

    /// What goes wrong during the step. Nothing does in a step that does not run the client.
    pub fn terms(&self) -> &Terms {
        static HEALTHY: Terms = Terms::HEALTHY;
        let (Action::Run(_, terms) | Action::Command(_, terms)) = &self.action else {
            return &HEALTHY;
        };
        terms
    }

    pub fn call(&self) -> Option<&Call> {
        let Task::Call(call) = self.task()? else {
            return None;
        };
        Some(call)
    }

    /// The `server` of a login that is not for the usual one.
    pub fn other_server(&self) -> Option<&str> {
        let Task::Login(login) = self.task()? else {
            return None;
        };
        login.server.as_deref()
    }

    /// The users who take the step, if it is a task.
    pub fn users(&self) -> Vec<&str> {
        match &self.named_users[..] {
            [] => vec![DEFAULT_USER],
            named => named.iter().map(String::as_str).collect(),
        }
    }

    /// Whether the step has the client do several things at once.
    pub fn races(&self) -> bool {
        self.task().is_some() && (self.callers() > 1 || self.users().len() > 1)
    }

    /// How many calls the step makes at once, for all its users.
    pub fn callers(&self) -> u32 {
        let users = self.users().len() as u32;
        self.call().map_or(1, |call| users * call.callers.count())
    }

    /// The step's `do`, with the details that set it apart, such as `call (3 at once)`.
    pub fn title(&self) -> String {
        let own = match &self.action {
            Action::Run(task, _) => task.detail(),
            Action::Server(ServerAction::AdvanceClock { seconds }) => Some(format!("{seconds} s")),
            Action::Server(ServerAction::Sleep { seconds }) => {
                Some(authstage_wire::seconds::words((*seconds).into()))
            }
            Action::Command(words, _) => Some(words.join(" ")),
            Action::Wait { seconds } => seconds.map(|seconds| format!("{seconds} s")),
            Action::DamageStore(damage) => damage.map(|damage| damage.to_string()),
            Action::Server(
                ServerAction::Change(_)
                | ServerAction::WaitForExpiry
                | ServerAction::ProvokeRefresh,
            )
            | Action::ReleasePort
            | Action::Restart
            | Action::RepairStore
            | Action::EditUrl
            | Action::HoldPort
            | Action::EditConfig { .. } => None,
        };
        let browser = self.terms().browser;
        let browser = (browser != BrowserMode::Follow).then(|| format!("browser: {browser}"));
        let at = self.at.map(|at| format!("{at} server"));
        let users = (!self.named_users.is_empty()).then(|| self.named_users.join(" and "));
        let details: Vec<String> = users
            .into_iter()
            .chain(at)
            .chain(own)
            .chain(browser)
            .collect();
        match details.is_empty() {
            true => self.kind().to_string(),
            false => format!("{} ({})", self.kind(), details.join(", ")),
        }
    }

    /// What a client must have to take the step at all.
    pub fn needs(&self) -> Vec<Ability> {
        let mut needs = match &self.action {
            Action::Run(task, _) => task.needs(),
            Action::EditConfig { .. } => vec![Ability::Setup],
            Action::DamageStore(Some(Damage::Locked | Damage::Gone)) => vec![Ability::Keyring],
            Action::DamageStore(_) | Action::RepairStore | Action::EditUrl => vec![Ability::Store],
            Action::HoldPort => vec![Ability::Native, Ability::FreePort],
            Action::Restart
            | Action::Command(..)
            | Action::Server(_)
            | Action::Wait { .. }
            | Action::ReleasePort => Vec::new(),
        };
        if self.at == Some(Resource::Second) {
            needs.extend([Ability::Store, Ability::Servers]);
        }
        needs.extend((!self.named_users.is_empty()).then_some(Ability::Users));
        needs.extend(self.terms().browser.needs());
        let is_on_tool = |fault: &Fault| fault.on.pattern.rpc.as_deref() == Some("tools/call");
        needs.extend((self.terms().faults.iter().any(is_on_tool)).then_some(Ability::Call));
        needs
    }
}

impl Task {
    fn detail(&self) -> Option<String> {
        match self {
            Self::Login(login) => login.server.as_ref().map(|server| format!("as {server}")),
            Self::Call(call) => match call.callers {
                Callers::One => None,
                Callers::InOneProcess(calls) => Some(format!("{calls} at once")),
                Callers::InNewProcesses(1) => Some("in a new process".into()),
                Callers::InNewProcesses(processes) => Some(format!("in {processes} processes")),
            },
            Self::Setup { host } => host.map(|host| format!("host: {host}")),
            Self::Status { .. } | Self::Logout | Self::Capabilities | Self::Disconnect => None,
        }
    }

    fn needs(&self) -> Vec<Ability> {
        match self {
            Self::Login(login) => Vec::from_iter(login.server.as_ref().map(|_| Ability::Login)),
            Self::Call(call) => match call.callers {
                Callers::One => vec![Ability::Connect],
                Callers::InOneProcess(_) => vec![Ability::Connect, Ability::Parallel],
                Callers::InNewProcesses(_) => vec![Ability::Connect, Ability::Store],
            },
            Self::Status { .. } => vec![Ability::Status],
            Self::Logout => vec![Ability::Logout],
            Self::Capabilities => vec![Ability::Capabilities],
            Self::Setup { .. } => vec![Ability::Setup],
            Self::Disconnect => vec![Ability::Disconnect],
        }
    }
}
