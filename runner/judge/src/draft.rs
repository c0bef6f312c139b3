//! The draft of a finding: a broken rule, before it is given a level and redacted.

use authstage_scenarios::model::{Level, Rule, RuleId};

use crate::answer::Violation;
use crate::departure::Departure;
use crate::rules::Everywhere;

#[derive(Debug, Clone)]
pub struct Draft {
    pub rule: RuleId,
    pub violation: Violation,
    /// The key of the scenario file to point at, if not the step's own line.
    pub path: Option<String>,
    /// Replaces the rule's hint, where something more exact can be said.
    pub advice: Option<&'static str>,
    pub origin: Origin,
    /// The rule of the draft that explains this one.
    pub cause: Option<RuleId>,
    /// True if a departure that names a bug stands behind it, whatever its rule is usually worth.
    pub names_bug: bool,
    /// See [`authstage_report::Finding::signature`].
    pub signature: Option<String>,
    /// See [`authstage_report::Fingerprint::mistake`].
    pub mistake: Option<String>,
    /// True if silence, a timeout or the machine's load may be all that there is to it.
    pub rests_on_timing: bool,
    /// True if its step lost enough time to load to run out one of the client's own timeouts.
    pub may_be_load: bool,
}

/// What a finding rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A step did not work, or did not end.
    Outcome,
    /// A step did not work, and such a step failed in the control run too.
    Control,
    /// The user was sent through a login that was not due.
    UnaskedLogin,
    /// Any other test of what the client did.
    Test,
    /// The finding was added to explain another, and takes the level of that symptom.
    Cause { stands_alone: bool },
}

impl Draft {
    pub fn new(rule: impl Into<RuleId>, violation: Violation, origin: Origin) -> Self {
        Self {
            rule: rule.into(),
            advice: violation.advice,
            violation,
            path: None,
            origin,
            cause: None,
            names_bug: false,
            signature: None,
            mistake: None,
            rests_on_timing: false,
            may_be_load: false,
        }
    }

    /// The draft that reports a departure.
    pub fn of(rule: RuleId, mut departure: Departure, origin: Origin) -> Self {
        Self {
            names_bug: departure.kind.is_distinct_bug(),
            signature: departure.signature.take(),
            mistake: departure.mistake.take(),
            ..Self::new(rule, departure.into(), origin)
        }
    }

    /// Keeps the rule, and says what the departure shows in place of how the step ended.
    pub fn reword(&mut self, departure: Departure) {
        let outcome = std::mem::replace(&mut self.violation.message, departure.message);
        let violation = &mut self.violation;
        let outcome = Some(outcome).filter(|outcome| *outcome != violation.message);
        violation.actual = (departure.actual.or(violation.actual.take())).or(outcome);
        violation.request = departure.request;
        self.names_bug = departure.kind.is_distinct_bug();
        self.signature = departure.signature;
    }

    /// What the draft weighs for a client on this revision. The server shares the blame for a
    /// secret that it echoed in a result, which an agent is meant to pass to its model.
    pub fn level(&self, rule: &Rule, revision: Option<&str>) -> Level {
        let is_echo = self.violation.leak.as_ref().is_some_and(|leak| leak.echoed);
        match is_echo && self.rule == Everywhere::ModelLeak.into() {
            true => Level::Warning,
            false => rule.level_for(revision),
        }
    }

    /// Whether the draft says that the runner had to end a step.
    pub fn is_hang(&self) -> bool {
        [Everywhere::Hang.id(), Everywhere::NoAnswer.id()].contains(&self.rule.as_str())
    }

    /// Whether the draft is there only to explain another.
    pub fn is_added(&self) -> bool {
        matches!(self.origin, Origin::Cause { .. })
    }

    /// Whether one of the client's own timeouts could have led to the same finding.
    pub fn may_be_timeout(&self) -> bool {
        matches!(
            self.origin,
            Origin::Outcome
                | Origin::Control
                | Origin::Cause {
                    stands_alone: false
                }
        )
    }
}
