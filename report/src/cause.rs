//! The links between a scenario's findings: which are causes, and which only symptoms.

use crate::{Finding, Redacted, ScenarioResult};

/// Gives `cause` to the findings of the rule `symptom` in a step, unless they already have one.
pub fn link_to_cause<'a>(
    findings: impl IntoIterator<Item = &'a mut Finding>,
    symptom: &str,
    step: Option<usize>,
    cause: &Redacted,
) {
    for finding in findings {
        if finding.rule == symptom && finding.step == step {
            finding.cause.get_or_insert_with(|| cause.clone());
        }
    }
}

impl ScenarioResult {
    /// The finding that explains `finding`, if that is only a symptom.
    pub(crate) fn cause_of(&self, finding: &Finding) -> Option<&Finding> {
        let rule = finding.cause.as_ref()?;
        self.findings.iter().find(|cause| cause.rule == *rule)
    }

    /// The findings that follow from `cause`.
    pub(crate) fn symptoms_of<'a>(
        &'a self,
        cause: &'a Finding,
    ) -> impl Iterator<Item = &'a Finding> {
        (self.findings.iter()).filter(|symptom| symptom.cause.as_ref() == Some(&cause.rule))
    }

    /// Whether `finding` is one that the scenario only showed.
    pub(crate) fn has_only_observed(&self, finding: &Finding) -> bool {
        (self.observed.iter()).any(|observed| std::ptr::eq(observed, finding))
    }

    /// Whether one of the scenario's own tests found the rule of `finding` broken.
    pub(crate) fn tests_rule_of(&self, finding: &Finding) -> bool {
        (self.findings.iter()).any(|own| own.rule == finding.rule && !own.is_incidental)
    }

    /// The findings that follow from no other.
    pub(crate) fn causes(&self) -> impl Iterator<Item = &Finding> {
        (self.findings.iter()).filter(|finding| self.cause_of(finding).is_none())
    }
}
