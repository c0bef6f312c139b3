//! What explains a symptom.

use authstage_wire::Exchange;

use super::rule::CauseRule;
use crate::answer::Violation;
use crate::evidence::TakenStep;
use crate::record::{Exit, Stop};

#[derive(Debug, Clone)]
pub struct Cause {
    pub rule: CauseRule,
    pub violation: Violation,
    /// It is a bug whatever the scenario is about. The others only say how the client failed, and
    /// a rule that knows what was unusual on the stage names the bug better.
    pub stands_alone: bool,
    /// More exact than the rule's hint.
    pub advice: Option<&'static str>,
}

impl Cause {
    /// A crash or a storm, in a run that is not judged for them itself.
    pub fn of_ending(step: &TakenStep<'_>) -> Option<Self> {
        let (rule, message) = match (step.ending.stop(), step.exit) {
            (Some(Stop::Storm), _) => (CauseRule::Storm, Stop::Storm.to_string()),
            (_, Some(exit @ Exit::Crashed(_))) => (CauseRule::Crashed, format!("it was {exit}")),
            _ => return None,
        };
        Some(Self {
            rule,
            violation: Violation::new(format!("{} failed: {message}", step.kind())),
            stands_alone: true,
            advice: None,
        })
    }

    /// Adds words from the trace, if there are any, to the message and as the finding's quote.
    pub(super) fn quoting(mut self, quote: Option<String>) -> Self {
        if let Some(quote) = &quote {
            self.violation.message += &format!(": {quote}");
        }
        self.violation.quote = quote;
        self
    }

    pub(super) fn bug(rule: CauseRule, at: &Exchange, message: String) -> Self {
        Self {
            stands_alone: true,
            ..Self::failure(rule, at, message)
        }
    }

    pub(super) fn failure(rule: CauseRule, at: &Exchange, message: String) -> Self {
        Self {
            rule,
            violation: Violation::new(message).at(at),
            stands_alone: false,
            advice: None,
        }
    }
}
