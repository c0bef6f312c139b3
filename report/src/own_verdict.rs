//! The verdict on what a scenario itself is about, apart from the rules that are judged everywhere.

use serde::Serialize;

use crate::{Finding, Level, Note, RunResult, ScenarioResult, Verdict, is_client_rule};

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

impl RunResult {
    /// A scenario of this run, if the client got as far as what it is about.
    pub(crate) fn reached(&self, name: &str) -> Option<&ScenarioResult> {
        let scenario = self.scenarios.iter().find(|scenario| scenario.name == name);
        scenario.filter(|scenario| scenario.own_verdict() != OwnVerdict::NotReached)
    }
}

impl ScenarioResult {
    pub(crate) fn own_verdict(&self) -> OwnVerdict {
        let breaks_own_rule = |finding: &Finding| {
            (finding.fails(true) || finding.level == Level::Note) && !finding.is_incidental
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

    /// Whether the client got through it with nothing to remark, but for what is judged everywhere.
    pub fn is_flawless_in_itself(&self) -> bool {
        self.own_verdict() == OwnVerdict::Held && self.findings.iter().all(|it| it.is_incidental)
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
        let failure = findings.find(|finding| {
            is_client_rule(&finding.rule) && finding.is_symptom && finding.fails(false)
        })?;
        let cause = self.cause_of(failure).unwrap_or(failure);
        Some(format!("the scenario was cut short by {}", cause.rule))
    }
}
