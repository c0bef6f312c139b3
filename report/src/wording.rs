//! What several reports say about a result, in the same words.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::text::one_line;
use crate::{ClientOutput, Finding, LeakExcerpt, RunResult, ScenarioResult, Verdict};

impl ScenarioResult {
    /// The verdict in a word, with `known` and `flaky` for failures of those kinds.
    pub fn status(&self) -> Cow<'static, str> {
        if self.is_known_failure() {
            "known".into()
        } else if self.flaky().is_some() && self.verdict != Verdict::Error {
            "flaky".into()
        } else {
            self.verdict.to_string().into()
        }
    }

    /// Why it did not simply pass: the gravest new cause, or the reason.
    pub fn headline(&self) -> Option<String> {
        let findings = self.findings.iter().filter(|finding| finding.fails(true));
        let gravest = findings.min_by_key(|finding| (finding.known.is_some(), finding.level));
        let gravest = gravest.map(|finding| self.cause_of(finding).unwrap_or(finding));
        match (&self.reason, gravest) {
            (Some(reason), _) => Some(reason.to_string()),
            (None, Some(finding)) => Some(format!("{}: {}", finding.rule, finding.message)),
            (None, None) => None,
        }
    }

    /// Whether a finding names the request with this id.
    pub(crate) fn blames(&self, request: u64) -> bool {
        (self.all_findings()).any(|finding| finding.request == Some(request))
    }

    /// Such as `step 3 (call), request #7`.
    pub(crate) fn place_of(&self, finding: &Finding) -> Option<String> {
        let step = finding.step.map(|index| match self.steps.get(index) {
            Some(step) => format!("step {} ({})", index + 1, step.title),
            None => format!("step {}", index.saturating_add(1)),
        });
        let request = finding.request.map(|id| format!("request #{id}"));
        let parts: Vec<_> = step.into_iter().chain(request).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

impl ClientOutput {
    /// The `stream` of a log file that the client wrote.
    pub const LOG_FILE: &str = "log file";

    pub(crate) fn is_log_file(&self) -> bool {
        self.stream == Self::LOG_FILE
    }

    /// Such as `stderr of acme login (step 1)`.
    pub(crate) fn title(&self) -> String {
        if self.is_log_file() {
            return format!("{} {}", self.stream, one_line(&self.command, 100));
        }
        let step = self
            .step
            .map(|index| format!(" (step {})", index.saturating_add(1)));
        let program = self.command.split(' ').next().unwrap_or_default();
        let folder = program.rfind('/').filter(|_| program.starts_with('/'));
        let command = &self.command[folder.map_or(0, |slash| slash + 1)..];
        let (stream, command) = (one_line(&self.stream, 20), one_line(command, 100));
        format!("{stream} of {command}{}", step.unwrap_or_default())
    }
}

impl LeakExcerpt {
    /// Such as `‹code#1› appears hex-encoded at byte 120`.
    pub(crate) fn title(&self) -> String {
        format!(
            "‹{}› appears {} at byte {}",
            self.secret, self.encoding, self.offset
        )
    }
}

impl RunResult {
    /// The scenarios by suite, with the suites in the order that they first appear.
    pub(crate) fn suites(&self) -> Vec<(&str, Vec<&ScenarioResult>)> {
        let mut suites: Vec<(&str, Vec<_>)> = Vec::new();
        for scenario in &self.scenarios {
            let name = if scenario.suite.is_empty() {
                "other"
            } else {
                scenario.suite.as_str()
            };
            match suites.iter_mut().rev().find(|(suite, _)| *suite == name) {
                Some((_, scenarios)) => scenarios.push(scenario),
                None => suites.push((name, vec![scenario])),
            }
        }
        suites
    }

    /// The names of the skipped scenarios, under the profile key that would enable them or their reason.
    pub(crate) fn skips(&self) -> BTreeMap<String, Vec<&str>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for scenario in self
            .scenarios
            .iter()
            .filter(|scenario| scenario.verdict == Verdict::Skip)
        {
            let why = match (&scenario.enabled_by, &scenario.reason) {
                (Some(key), Some(reason)) => format!("{reason}; the profile needs {key}"),
                (Some(key), None) => format!("the profile needs {key}"),
                (None, Some(reason)) => reason.to_string(),
                (None, None) => "no reason given".to_owned(),
            };
            groups.entry(why).or_default().push(scenario.name.as_str());
        }
        groups
    }

    /// The scenarios in which the harness broke, under the reason.
    pub(crate) fn breakdowns(&self) -> BTreeMap<&str, Vec<&ScenarioResult>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for scenario in self
            .scenarios
            .iter()
            .filter(|scenario| scenario.verdict == Verdict::Error)
        {
            let reason = scenario.reason.as_deref().unwrap_or_default();
            groups.entry(reason).or_default().push(scenario);
        }
        groups
    }

    /// What went wrong with the run itself, as a title and a text.
    pub(crate) fn mishaps(&self) -> Vec<(&'static str, &str)> {
        let load_errors = self
            .load_errors
            .iter()
            .map(|text| ("File error", text.as_str()));
        let stale = self
            .stale_baseline
            .iter()
            .map(|text| ("Stale baseline", text.as_str()));
        let diagnosis = self.diagnosis.as_deref().map(|text| ("Diagnosis", text));
        let interrupted = self.interrupted.then_some((
            "Interrupted",
            "the run was stopped by a signal or a closed stdout",
        ));
        load_errors
            .chain(stale)
            .chain(diagnosis)
            .chain(interrupted)
            .collect()
    }
}
