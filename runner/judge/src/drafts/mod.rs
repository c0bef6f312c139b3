//! Finds the rules that a run broke. This is where a pass must be earned, and an accusation proved.

mod everywhere;
mod expectations;
mod observed;
mod steps;

use authstage_report::Note;
use authstage_scenarios::model::Scenario;

use crate::answer::Violation;
use crate::causes::Causes;
use crate::control_run::ControlRun;
use crate::diagnosis::{Diagnosis, diagnose_evidence};
use crate::draft::{Draft, Origin};
use crate::evidence::Evidence;
use crate::history::History;
use crate::model::Conduct;
use crate::record::SkipReason;
use crate::rules::Everywhere;
use crate::timing;

#[derive(Debug, Default)]
pub struct Drafts {
    pub drafts: Vec<Draft>,
    /// What the wire shows to be wrong, beside what the scenario tests.
    pub observed: Vec<Draft>,
    /// Why the run proves nothing, if the client never met what the scenario is about.
    pub unmet: Option<SkipReason>,
    pub notes: Vec<Note>,
    /// Why the client never got a token on a healthy stage.
    pub diagnosis: Option<Diagnosis>,
    /// True if a finding rests on the control run having failed.
    pub blames_control: bool,
}

pub fn find(scenario: &Scenario, evidence: &Evidence<'_>, control: Option<&ControlRun>) -> Drafts {
    let history = History::of(evidence);
    let conduct = &Conduct::of(&history);
    let mut search = Search {
        scenario,
        evidence,
        conduct,
        control,
        explained: Vec::new(),
        any_check_made: false,
        unmade_check: None,
        found: Drafts::default(),
    };
    if let Some(cause) = &evidence.run.unprepared {
        search.add(Draft::new(
            Everywhere::CommandFailed,
            Violation::new(cause),
            Origin::Outcome,
        ));
        search.found.diagnosis = diagnose_evidence(evidence);
    } else if !search.fails_when_healthy() && search.were_seen(&scenario.applies_if) {
        search.steps();
    }
    search.everywhere();
    search.skip_if_unchecked();
    let causes = Causes {
        scenario,
        evidence,
        conduct,
        control,
    };
    causes.link(&mut search.found.drafts);
    observed::name_mistakes(&mut search.found.drafts, conduct);
    let is_live = evidence.run.steps_are_inferred;
    search.found.observed = observed::drafts_beside(&search.found.drafts, conduct, is_live);
    search.unanswered();
    for note in timing::mark(&mut search.found.drafts, evidence) {
        search.note(evidence.run.secrets.redact(note).into());
    }
    search.found
}

struct Search<'a> {
    scenario: &'a Scenario,
    evidence: &'a Evidence<'a>,
    conduct: &'a Conduct<'a>,
    control: Option<&'a ControlRun>,
    /// The positions of the steps whose ending a draft already reports.
    explained: Vec<usize>,
    /// Whether any of the scenario's own checks had something to judge. A step's `rule` is one.
    any_check_made: bool,
    /// The note on the first of the scenario's own checks that had nothing to judge.
    unmade_check: Option<Note>,
    found: Drafts,
}

impl Search<'_> {
    fn unmet(&mut self, why: String) {
        self.found.unmet.get_or_insert(SkipReason::unmet(why));
    }

    /// Notes that a check was not made, and returns the note.
    fn not_checked(&mut self, what: &str, why: &str) -> Note {
        let secrets = &self.evidence.run.secrets;
        let (what, why) = (secrets.redact(what), secrets.redact(why));
        let note = Note::NotChecked { what, why };
        self.note(note.clone());
        note
    }

    fn note(&mut self, note: Note) {
        if !self.found.notes.contains(&note) {
            self.found.notes.push(note);
        }
    }

    /// Keeps one draft for each rule and step. The later wins, since a test of the wire comes after
    /// the step's outcome and says more.
    fn add(&mut self, new: Draft) {
        let drafts = &mut self.found.drafts;
        drafts.retain(|known| known.rule != new.rule || known.violation.step != new.violation.step);
        drafts.push(new);
    }
}
