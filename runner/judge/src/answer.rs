//! What a check is given, and how it answers: held, broken, or not made.

use std::collections::BTreeSet;

use authstage_leak_scan::Redacted;
use authstage_scenarios::model::Prerequisite;
use authstage_wire::{Exchange, RequestId};

use crate::departure::{Departure, Kind};
use crate::evidence::{Evidence, TakenStep};
use crate::history::Request;
use crate::model::Conduct;
use crate::rules::Everywhere;

/// The part of a run that a rule is judged over.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub evidence: &'a Evidence<'a>,
    pub conduct: &'a Conduct<'a>,
    /// None for the whole scenario.
    pub step: Option<&'a TakenStep<'a>>,
    /// What the client printed in the control run, if there was one.
    pub healthy_output: &'a [Redacted],
}

impl<'a> Scope<'a> {
    pub fn covers(self, step: Option<usize>) -> bool {
        self.step.is_none_or(|own| step == Some(own.position))
    }

    pub fn exchanges(self) -> impl Iterator<Item = &'a Exchange> + Clone {
        (self.evidence.exchanges.iter()).filter(move |exchange| self.covers(exchange.step))
    }

    pub fn requests(self) -> impl Iterator<Item = &'a Request> + Clone {
        (self.conduct.history.requests()).filter(move |request| self.covers(request.step))
    }

    /// Holds unless the model found a departure of this kind here.
    pub fn is_free_of(self, kind: Kind) -> Checked {
        let mut found = self.conduct.departures_of(kind);
        let here = found.find(|departure| self.covers(departure.step));
        unless(here.map(|departure| Violation {
            departure: departure.is_proved.then(|| departure.clone().into()),
            ..departure.clone().into()
        }))
    }

    /// The step, or for the whole scenario the last one that ran the client.
    pub fn record(self) -> Result<&'a TakenStep<'a>, NotHeld> {
        let last = || (self.evidence.performed()).rfind(|it| it.step().task().is_some());
        (self.step.or_else(last)).ok_or_else(|| NotHeld::Unmet("no step ran the client".into()))
    }
}

/// Why a check did not hold: the client broke it, or there was nothing to judge.
#[derive(Debug)]
pub enum NotHeld {
    Broken(Box<Violation>),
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
    /// True if the violation rests on something not having happened, which proves little if the steps were cut short.
    pub by_absence: bool,
    /// The client sent one request over and over.
    pub is_excess: bool,
    /// The departure that a check reports, if the wire proves it.
    pub departure: Option<Box<Departure>>,
    /// A rule that explains the violation, if that rule is broken too.
    pub because: Option<Everywhere>,
    /// More exact than the rule's hint.
    pub advice: Option<&'static str>,
    pub leak: Option<Leak>,
    /// The kinds of token that should be gone, and are not.
    pub tokens_left: BTreeSet<String>,
}

/// What leaked and where, which tells one leak from another of the same rule.
#[derive(Debug, Clone, Default)]
pub struct Leak {
    /// The kinds of secret, as their labels name them.
    pub kinds: BTreeSet<String>,
    /// The label of the first secret of each kind.
    pub labels: Vec<String>,
    /// The place as a pattern that holds from run to run.
    pub place: Redacted,
    /// True if the server had put these secrets into a reply.
    pub echoed: bool,
}

/// What a check answers. `Ok` is that it held.
pub type Checked = Result<(), NotHeld>;

impl Violation {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn is_leak(&self) -> bool {
        self.leak.is_some()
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
    pub fn during(self, step: &TakenStep<'_>) -> Self {
        Self {
            step: Some(step.position),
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

impl From<Departure> for Violation {
    fn from(departure: Departure) -> Self {
        Self {
            actual: departure.actual,
            request: departure.request,
            step: departure.step,
            ..Self::new(departure.message)
        }
    }
}

impl NotHeld {
    pub fn lacking(needed: Prerequisite) -> Self {
        Self::NotMade(format!("it has nothing to judge without {needed}"))
    }
}

impl From<Violation> for NotHeld {
    fn from(violation: Violation) -> Self {
        Self::Broken(violation.into())
    }
}

/// Holds unless there is a violation.
pub fn unless(violation: Option<Violation>) -> Checked {
    violation.map_or(Ok(()), |violation| Err(violation.into()))
}

/// Holds if `condition` does.
pub fn require(condition: bool, violation: impl FnOnce() -> Violation) -> Checked {
    unless((!condition).then(violation))
}

/// For a check that found no violation: it has held only if there was something to judge.
pub fn made_if(had_evidence: bool, otherwise: &str) -> Checked {
    match had_evidence {
        true => Ok(()),
        false => Err(NotHeld::NotMade(otherwise.into())),
    }
}
