//! A broken rule, before it is weighed and redacted.

use authstage_scenarios::model::RuleId;

use crate::answer::Violation;

#[derive(Debug, Clone)]
pub struct Charge {
    pub rule: RuleId,
    pub violation: Violation,
    /// The key of the scenario file to point at, if not the step's own line.
    pub path: Option<String>,
    /// More exact than the rule's hint.
    pub advice: Option<&'static str>,
    pub origin: Origin,
    /// The rule of the charge that explains this one.
    pub cause: Option<RuleId>,
    /// True if silence, a timeout or the machine's load may be all that there is to it.
    pub rests_on_timing: bool,
}

/// What a charge rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A step did not work, or did not end.
    Outcome,
    /// The same, and in the control run too.
    Control,
    /// The user was sent through a login that was not due.
    UnaskedLogin,
    /// Any other test of what the client did.
    Test,
    /// It was added to explain another, and weighs as much as that does.
    Cause { stands_alone: bool },
}

impl Charge {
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

    /// Whether one of the client's own timers, run out, would look the same.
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
