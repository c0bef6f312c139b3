//! What a rule concluded about a client.

use serde::{Deserialize, Serialize};

use crate::{Fingerprint, Redacted, is_hang};

/// How much a finding matters. The gravest sorts first.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Level {
    /// Fails the scenario.
    #[default]
    Error,
    /// Fails the run only under `--strict`.
    Warning,
    /// Changes no verdict.
    Note,
}

/// Why a rule may be held against a client.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    /// A named clause of MCP or an RFC.
    Spec,
    /// The acceptance contract, and leaks.
    #[default]
    Contract,
    /// The user loses a good login, or a server gets hammered.
    Resilience,
    /// A real provider bends the spec, and the client does not cope.
    Interop,
}

/// One broken rule, with what it takes to fix the bug.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "Fingerprint::is_empty")]
    pub fingerprint: Fingerprint,
    /// True if the finding rests on silence, on a timeout or on a step that lost time to load.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rests_on_timing: bool,
    /// True if the scenario ran several times, and some of those runs did not show the finding.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
}

/// A line of a scenario file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: Redacted,
    /// Counted from 1.
    pub line: usize,
    /// The text from that line on: one line or a few.
    pub source: Redacted,
}

impl Finding {
    /// Whether this is grave enough to fail a run, baseline aside.
    pub fn fails(&self, strict: bool) -> bool {
        self.level == Level::Error || (strict && self.level == Level::Warning)
    }

    /// Whether a baseline must know it by itself, even as the symptom of a cause that it knows.
    /// That cause need not make a client hang or leak.
    pub(crate) fn needs_own_entry(&self) -> bool {
        is_hang(&self.rule) || self.fingerprint.place.is_some()
    }

    /// The basis with its clause, as in `spec, RFC 6749 §6`.
    pub fn grounds(&self) -> String {
        match &self.clause {
            Some(clause) => format!("{}, {clause}", self.basis),
            None => self.basis.to_string(),
        }
    }
}
