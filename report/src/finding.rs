//! What a rule concluded about a client.

use serde::{Deserialize, Serialize};

use crate::{Basis, Fingerprint, Harm, Level, Redacted, is_client_rule};

/// One broken rule, with what it takes to fix the bug.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id, such as `refresh/reused-token`.
    pub rule: Redacted,
    pub level: Level,
    pub basis: Basis,
    /// The clause that the rule rests on, such as `RFC 6749 §6`.
    pub clause: Option<Redacted>,
    /// What the client did wrong, in one sentence.
    pub message: Redacted,
    pub expected: Option<Redacted>,
    pub actual: Option<Redacted>,
    /// How such a bug is usually fixed.
    pub hint: Option<Redacted>,
    /// The line of the scenario that was not met.
    pub location: Option<Location>,
    /// The step that was running, counted from 0.
    pub step: Option<usize>,
    /// The id of the offending request in the trace.
    pub request: Option<u64>,
    /// Why the baseline accepts this finding, if it does.
    pub known: Option<Redacted>,
    /// The rule of the finding that explains this one, if this one is only a symptom.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Redacted>,
    /// What the bug costs the client's user.
    #[serde(default)]
    pub harm: Harm,
    /// True if the finding says only that something failed, or where, and so names no bug.
    #[serde(
        default,
        rename = "symptom",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_symptom: bool,
    /// True if the finding is not about what its scenario tests: its rule is judged everywhere, or
    /// it is there to explain another finding.
    #[serde(
        default,
        rename = "incidental",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_incidental: bool,
    /// What tells one bug from another where the rule does not: the file of a leak, the server's
    /// reason for a refusal, or where the client stopped and what it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Redacted>,
    /// For a leak, the labels of the secrets that the message names, such as `access-token#1`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaked: Vec<Redacted>,
    /// What a baseline knows the finding by, beside its rule.
    #[serde(default, skip_serializing_if = "Fingerprint::is_empty")]
    pub fingerprint: Fingerprint,
    /// True if the finding rests on silence, on a timeout or on a step that lost time to load.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rests_on_timing: bool,
    /// True if its step lost enough time to load to run out one of the client's own timeouts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_load: bool,
    /// True if the scenario ran several times, and some of those runs did not show the finding.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
}

/// A line of a scenario file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    pub file: Redacted,
    /// Counted from 1.
    pub line: usize,
    /// The text from that line on: one line or a few.
    pub source: Redacted,
}

impl Location {
    /// `source` is the text that begins at `line`.
    pub fn new(file: Redacted, line: usize, source: Redacted) -> Self {
        Self { file, line, source }
    }
}

/// A rule, and the way in which it was broken. One run that shows a breach stands for the others
/// that show it in passing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Breach {
    rule: Redacted,
    mistake: Option<Redacted>,
}

impl Finding {
    /// A finding with no details yet.
    pub fn new(rule: Redacted, level: Level, basis: Basis, message: Redacted) -> Self {
        Self {
            rule,
            level,
            basis,
            message,
            clause: None,
            expected: None,
            actual: None,
            hint: None,
            location: None,
            step: None,
            request: None,
            known: None,
            cause: None,
            harm: Harm::default(),
            is_symptom: false,
            is_incidental: false,
            signature: None,
            leaked: Vec::new(),
            fingerprint: Fingerprint::default(),
            rests_on_timing: false,
            may_be_load: false,
            flaky: false,
        }
    }

    /// Whether this is grave enough to fail a run, baseline aside.
    pub fn fails(&self, strict: bool) -> bool {
        self.level == Level::Error || (strict && self.level == Level::Warning)
    }

    pub fn breach(&self) -> Breach {
        Breach {
            rule: self.rule.clone(),
            mistake: self.fingerprint.mistake.clone(),
        }
    }

    /// Whether the finding needs a baseline entry of its own even when its cause has one. A hang or
    /// a leak does, since a client can have the known bug without hanging or leaking.
    pub(crate) fn needs_own_entry(&self) -> bool {
        (is_client_rule(&self.rule) && self.harm == Harm::Hang) || self.fingerprint.place.is_some()
    }

    /// What the reader should know before acting on the hint.
    pub(crate) fn remark(&self) -> Option<&'static str> {
        let load = "The machine was busy, so one of the client's own timeouts may have expired.";
        self.may_be_load.then_some(load)
    }

    /// The basis with its clause, as in `spec, RFC 6749 §6`.
    pub fn grounds(&self) -> String {
        match &self.clause {
            Some(clause) => format!("{}, {clause}", self.basis),
            None => self.basis.to_string(),
        }
    }
}
