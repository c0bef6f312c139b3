//! Hands a run to the judge, and asserts on what comes back.

use std::ops::Deref;

use authstage_judge::record::{ArmedFault, Planned, RunRecord};
use authstage_judge::{ControlRun, Judgement, judge};
use authstage_report::{Finding, ScenarioResult, Verdict};
use authstage_scenarios::model::Loaded;
use authstage_scenarios::text::Source;
use authstage_wire::{EventKind, Fault, FaultId};

use super::Run;

/// An error that every scenario here defines, and that has no test of its own.
pub const OWN_RULE: &str = "test/own";

impl Run {
    pub fn judged(&self) -> Judged {
        let (loaded, record) = self.load();
        Judged(judge(&loaded.scenario, &record, None))
    }

    pub fn judged_with(&self, control: &Run) -> Judged {
        let (loaded, record) = self.load();
        Judged(judge(
            &loaded.scenario,
            &record,
            Some(&control.as_control()),
        ))
    }

    pub fn as_control(&self) -> ControlRun {
        ControlRun::of(&self.load().1)
    }

    /// What a report would show.
    pub fn result(&self, control: Option<&Run>) -> ScenarioResult {
        let ((loaded, record), control) = (self.load(), control.map(Run::as_control));
        judge(&loaded.scenario, &record, control.as_ref()).into_result(&loaded, &record)
    }

    /// The scenario, and the record with its plan filled in. A fault has fired if any request was
    /// faulted while it was armed.
    pub fn load(&self) -> (Loaded, RunRecord) {
        let mut text = format!("summary = 'A test'\n{}", self.keys);
        for step in &self.steps {
            text += &format!("[[step]]\n{step}");
        }
        text += &format!("[rules.'{OWN_RULE}']\n");
        text += "summary = 'It holds.'\nbasis = 'contract'\nlevel = 'error'\n";
        let loaded = Loaded::parse("test", Source::new("test.toml", &text));
        let loaded = loaded.unwrap_or_else(|error| panic!("{error:?} in\n{text}"));

        let mut record = self.record.clone();
        record.faults = self.armed(&loaded.scenario.faults, None);
        for (index, taken) in record.steps.iter_mut().enumerate() {
            let step = loaded.scenario.steps[index].clone();
            taken.faults = self.armed(&step.terms().faults, Some(index));
            taken.planned = Planned { index, step };
        }
        (loaded, record)
    }

    fn armed(&self, faults: &[Fault], step: Option<usize>) -> Vec<ArmedFault> {
        let fired = self.record.events.iter().any(|event| {
            matches!(event.kind, EventKind::FaultFired { .. })
                && (step.is_none() || step == event.step)
        });
        let arm = |fault: &Fault| ArmedFault {
            id: FaultId(1),
            fault: fault.clone(),
            fired,
        };
        faults.iter().map(arm).collect()
    }
}

/// Each assertion is about all of the findings, so a stray accusation fails any test.
pub struct Judged(pub Judgement);

impl Judged {
    /// A pass with no note.
    #[track_caller]
    pub fn passes(&self) {
        self.has(Verdict::Pass, &[]);
        assert!(self.notes.is_empty(), "{:#?}", self.0);
    }

    #[track_caller]
    pub fn passes_with_note(&self, words: &str) {
        self.has(Verdict::Pass, &[]);
        assert_eq!(self.notes.len(), 1, "{:#?}", self.0);
        assert!(self.notes[0].to_string().contains(words), "{:#?}", self.0);
    }

    #[track_caller]
    pub fn skips(&self, words: &str) {
        self.has(Verdict::Skip, &[]);
        let reason = self.reason.as_deref().unwrap_or_default();
        assert!(reason.contains(words), "{:#?}", self.0);
    }

    /// The one finding, which is an error of this rule with these words in its message or `actual`.
    #[track_caller]
    pub fn fails(&self, rule: &str, words: &str) -> &Finding {
        self.only(Verdict::Fail, rule, words)
    }

    #[track_caller]
    pub fn warns(&self, rule: &str, words: &str) -> &Finding {
        self.only(Verdict::Warn, rule, words)
    }

    /// The findings, but for a cut-off that only follows from another. `endings.rs` is about that.
    pub fn apart_from_cut_offs(&self) -> impl Iterator<Item = &Finding> {
        self.findings()
            .filter(|finding| finding.rule != "client/no-answer" || finding.cause.is_none())
    }

    /// Causes that are not expected are passed over: `causes.rs` is about them.
    fn apart_from_causes<'a>(&'a self, expected: &'a [&str]) -> impl Iterator<Item = &'a Finding> {
        self.apart_from_cut_offs().filter(|finding| {
            let follows_from_it = |other: &Finding| other.cause.as_ref() == Some(&finding.rule);
            expected.contains(&finding.rule.as_str()) || !self.findings().any(follows_from_it)
        })
    }

    #[track_caller]
    pub fn has(&self, verdict: Verdict, rules: &[&str]) {
        let found: Vec<_> = self
            .apart_from_causes(rules)
            .map(|it| it.rule.as_str())
            .collect();
        assert_eq!(
            (self.verdict, &found[..]),
            (verdict, rules),
            "{:#?}",
            self.0
        );
    }

    #[track_caller]
    fn only(&self, verdict: Verdict, rule: &str, words: &str) -> &Finding {
        self.has(verdict, &[rule]);
        let finding = self.findings().find(|it| it.rule == rule).unwrap();
        let actual = finding.actual.as_deref().unwrap_or_default();
        assert!(
            finding.message.contains(words) || actual.contains(words),
            "{finding:#?}"
        );
        finding
    }
}

impl Deref for Judged {
    type Target = Judgement;

    fn deref(&self) -> &Judgement {
        &self.0
    }
}
