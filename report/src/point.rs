//! Whether a scenario's own point held, apart from the rules that are judged everywhere.

use serde::Serialize;

use crate::{Finding, Remark, ScenarioResult, Verdict};

/// A client that broke one of these did not get through the steps.
const CUT_SHORT: [&str; 5] = [
    "client/login-failed",
    "client/call-failed",
    "client/command-failed",
    "client/hang",
    "client/request-storm",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Point {
    Held,
    Broke,
    #[strum(serialize = "not reached")]
    NotReached,
}

pub fn is_judged_everywhere(rule: &str) -> bool {
    rule.starts_with("leak/") || rule.starts_with("client/")
}

/// Whether the rule says that the runner had to end a step.
pub fn is_hang(rule: &str) -> bool {
    ["client/hang", "client/no-answer"].contains(&rule)
}

impl ScenarioResult {
    pub(crate) fn point(&self) -> Point {
        // A cause counts as what follows from it.
        let is_own = |finding: &Finding| {
            finding.fails(true)
                && (!is_judged_everywhere(&finding.rule) || self.provokes(finding))
                && self.symptoms_of(finding).next().is_none()
        };
        if self.findings.iter().any(is_own) {
            Point::Broke
        } else if matches!(self.verdict, Verdict::Skip | Verdict::Error)
            || self.obstacle().is_some()
        {
            Point::NotReached
        } else {
            Point::Held
        }
    }

    /// The suite `leaks` has no other point than that nothing is printed or passed on.
    fn provokes(&self, finding: &Finding) -> bool {
        self.suite == "leaks"
            && finding.rule.starts_with("leak/")
            && !["leak/readable-store", "leak/private-too-late"].contains(&&*finding.rule)
    }

    /// What kept a scenario that has findings from its point.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let mut findings = self.findings.iter();
        let cut = findings.find(|it| CUT_SHORT.contains(&it.rule.as_str()));
        let cause = cut.map(|it| format!("{} came first", self.cause_of(it).unwrap_or(it).rule));
        cause.or_else(|| {
            self.remarks().find_map(|remark| match remark {
                Remark::NotReached(why) => Some(why.to_owned()),
                _ => None,
            })
        })
    }
}
