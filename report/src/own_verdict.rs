//! The verdict on what a scenario itself is about, apart from the rules that are judged everywhere.

use serde::Serialize;

use crate::rule_group::{is_judged_everywhere, is_leak_rule};
use crate::{Finding, Note, ScenarioResult, Verdict};

/// A client that broke one of these did not get through the steps.
const CUT_SHORT: [&str; 5] = [
    "client/login-failed",
    "client/call-failed",
    "client/command-failed",
    "client/hang",
    "client/request-storm",
];

/// Reports call this the scenario's `point`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum OwnVerdict {
    Held,
    Broke,
    #[strum(serialize = "not reached")]
    NotReached,
}

impl ScenarioResult {
    pub(crate) fn own_verdict(&self) -> OwnVerdict {
        // A cause is not counted, since its symptoms say whose rule was broken.
        let breaks_own_rule = |finding: &Finding| {
            finding.fails(true)
                && (!is_judged_everywhere(&finding.rule) || self.is_provoked_leak(finding))
                && self.symptoms_of(finding).next().is_none()
        };
        if self.findings.iter().any(breaks_own_rule) {
            OwnVerdict::Broke
        } else if matches!(self.verdict, Verdict::Skip | Verdict::Error)
            || self.why_not_reached().is_some()
        {
            OwnVerdict::NotReached
        } else {
            OwnVerdict::Held
        }
    }

    /// The scenarios of the suite `leaks` are about secrets that the client prints or passes on.
    fn is_provoked_leak(&self, finding: &Finding) -> bool {
        self.suite == "leaks"
            && is_leak_rule(&finding.rule)
            && !["leak/readable-store", "leak/private-too-late"].contains(&&*finding.rule)
    }

    /// What kept the client from what the scenario is about, in a scenario that was not skipped.
    pub(crate) fn why_not_reached(&self) -> Option<String> {
        self.why_cut_short().or_else(|| {
            self.notes.iter().find_map(|note| match note {
                Note::NotReached { why } => Some(why.to_string()),
                _ => None,
            })
        })
    }

    /// Names the bug that kept the client from getting through the steps.
    pub(crate) fn why_cut_short(&self) -> Option<String> {
        let mut findings = self.findings.iter();
        let failure = findings.find(|finding| CUT_SHORT.contains(&finding.rule.as_str()))?;
        let cause = self.cause_of(failure).unwrap_or(failure);
        Some(format!("{} came first", cause.rule))
    }
}
