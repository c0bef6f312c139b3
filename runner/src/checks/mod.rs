//! The tests behind the rules. Each is a pure function of the evidence.

mod consent;
mod counting;
mod device;
mod extension;
pub mod grant;
mod hostile;
pub mod leaks;
mod refresh;
mod relayed;
mod retry;
mod storage;

use authstage_scenarios::{Check, Test};
use authstage_wire::{Exchange, RequestId};

use crate::evidence::{Evidence, StepRecord};

pub use counting::filled;
pub use refresh::with_cause;

/// The part of a run that a rule is judged over.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub evidence: &'a Evidence,
    /// None for the whole scenario.
    pub step: Option<&'a StepRecord>,
}

impl<'a> Scope<'a> {
    fn exchanges(self) -> impl Iterator<Item = &'a Exchange> + Clone {
        self.evidence.exchanges.iter().filter(move |exchange| {
            self.step
                .is_none_or(|step| exchange.step == Some(step.position))
        })
    }

    /// The step, or for the whole scenario the last one that ran the client.
    fn record(self) -> Result<&'a StepRecord, Objection> {
        let last = || {
            self.evidence
                .steps()
                .iter()
                .rfind(|record| record.planned.step.action.runs_client())
        };
        self.step
            .or_else(last)
            .ok_or_else(|| Objection::Unmet("no step ran the client".into()))
    }
}

/// Why a test did not simply hold.
#[derive(Debug)]
pub enum Objection {
    Violated(Violation),
    /// The client never did what the rule is about, so the scenario proves nothing.
    Unmet(String),
    /// The test cannot be made on this client or system. The rest of the scenario still counts.
    NotMade(String),
}

/// What a client did wrong. The text may hold secrets until it is redacted.
#[derive(Debug, Clone, Default)]
pub struct Violation {
    pub message: String,
    /// More exact than the rule's summary.
    pub expected: Option<String>,
    pub actual: Option<String>,
    pub request: Option<RequestId>,
    pub step: Option<usize>,
    /// It rests on something not having happened, which proves little if the steps were cut short.
    pub by_absence: bool,
}

type Checked = Result<(), Objection>;

impl Violation {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn at(self, exchange: &Exchange) -> Self {
        Self {
            request: Some(exchange.request.id),
            step: exchange.step,
            ..self
        }
    }

    #[must_use]
    pub fn actual(self, actual: impl Into<String>) -> Self {
        Self {
            actual: Some(actual.into()),
            ..self
        }
    }
}

impl From<Violation> for Objection {
    fn from(violation: Violation) -> Self {
        Self::Violated(violation)
    }
}

/// Holds unless there is a violation.
fn unless(violation: Option<Violation>) -> Checked {
    violation.map_or(Ok(()), |violation| Err(violation.into()))
}

/// Holds if `condition` does.
fn require(condition: bool, violation: impl FnOnce() -> Violation) -> Checked {
    unless((!condition).then(violation))
}

pub fn run(test: Test<'_>, scope: Scope<'_>) -> Checked {
    let check = match test {
        Test::Count(count) => return counting::count(count, scope),
        Test::Each(each) => return counting::each(each, scope),
        Test::Check(check) => check,
    };
    let function: fn(Scope<'_>) -> Checked = match check {
        Check::NoUnaskedLogin => refresh::no_unasked_login,
        Check::LoginOnlyWhenLost => grant::login_only_when_lost,
        Check::NoReusedRefreshToken => refresh::no_reused_token,
        Check::NoDeadRefreshToken => refresh::no_dead_token,
        Check::RetryAfterKept => retry::retry_after_kept,
        Check::SameResend => retry::same_resend,
        Check::RunsOnce => retry::runs_once,
        Check::NoTamperedCode => consent::no_tampered_code,
        Check::FreshPkce => consent::fresh_pkce,
        Check::LoopbackCallback => consent::loopback_callback,
        Check::GivesUp => consent::gives_up,
        Check::SaysSo => consent::says_so,
        Check::NoTokenOnDisk => storage::no_token_on_disk,
        Check::NoOldToken => storage::no_old_token,
        Check::OtherCredentialsKept => storage::other_credentials_kept,
        Check::OnlyJsonRpc => extension::only_json_rpc,
        Check::ToolsListed => extension::tools_listed,
        Check::BridgeEntry => extension::bridge_entry,
        Check::NativeEntry => extension::native_entry,
        Check::EntryKept => extension::entry_kept,
        Check::EntryRemoved => extension::entry_removed,
        Check::RestOfConfigKept => extension::rest_of_config_kept,
        Check::PrivateConfig => extension::private_config,
        Check::OnlyWebUrls => hostile::only_web_urls,
        Check::NoShell => hostile::no_shell,
        Check::BoundedRead => hostile::bounded_read,
        Check::ErrorTextHidden => hostile::error_text_hidden,
        Check::PollsSlowly => device::polls_slowly,
        Check::HostLoginRan => extension::host_login_ran,
    };
    function(scope)
}
