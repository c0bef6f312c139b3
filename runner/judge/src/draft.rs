//! The draft of a finding: a broken rule, before it is given a level and redacted.

use authstage_scenarios::model::RuleId;

use crate::answer::Violation;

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
    /// True if silence, a timeout or the machine's load may be all that there is to it.
    pub rests_on_timing: bool,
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
            rests_on_timing: false,
        }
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
