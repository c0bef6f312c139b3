//! Takes the survey of a run, for each program of the client that its scenarios use.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use authstage_scenarios::model::{Loaded, ScenarioFile, Via};

use super::{Harness, Surveyed};
use crate::machine::slot::Slots;
use crate::plan::habits::Habits;
use crate::recording::recorder::NoRecord;
use crate::survey::answers::{Answers, Program, Survey};
use crate::survey::question::{Question, Questions};
use crate::survey::surveyor::{Case, Setting, Surveyor};

/// The run that a survey is for.
pub struct Selection<'a> {
    pub scenarios: &'a [Arc<Loaded>],
    /// True if each scenario is run several times, side by side.
    pub is_repeated: bool,
    /// Answers to take in place of asking.
    pub earlier: Survey,
    /// Gives the scenario of this name, unless it must not join the run.
    pub may_join: &'a dyn Fn(&str) -> Option<Arc<Loaded>>,
}

/// The survey of one program, while it is being taken.
struct Underway<'a> {
    surveyor: Surveyor<'a>,
    bearing: Questions,
    outcome: Result<(), NoRecord>,
}

impl Underway<'_> {
    async fn ask(&mut self, questions: &Questions, slots: &Slots) {
        if self.outcome.is_ok() {
            self.outcome = self.surveyor.ask(questions, &slots.take().await).await;
        }
    }
}

impl Harness {
    /// Answers the questions that bear on a selection. Returns the scenarios that must join the
    /// run to judge the habits that were found, since adapting to a bug must not hide it.
    pub(crate) async fn survey_for(
        &self,
        selection: Selection<'_>,
        slots: &Slots,
        setting: Setting<'_>,
    ) -> Vec<Arc<Loaded>> {
        let cases = self.cases_of(selection.scenarios);
        let is_one_run = cases.values().flatten().count() == 1 && !selection.is_repeated;
        let start = |program| {
            let known = selection.earlier.0.get(&program).cloned();
            self.start_survey(program, setting, known.unwrap_or_default())
        };
        let mut surveys = BTreeMap::new();
        for (program, cases) in cases {
            let mut survey = start(program);
            survey.bearing = questions_of(&cases);
            let mut open = survey.bearing.clone();
            // Runs whose port is not known to be free go one at a time, which costs one run nothing.
            open.retain(|question| *question != Question::Port || !is_one_run);
            let surveyor = &mut survey.surveyor;
            let opening = match (&cases[..], open.contains(&Question::Port)) {
                _ if !surveyor.answers.is_empty() => Ok(None),
                (_, true) => surveyor.look_at_several(&cases, slots).await,
                ([case], false) if !selection.is_repeated => {
                    let opening = surveyor.open_with(case, slots).await;
                    open.retain(|question| opening.hangs_on.contains(question));
                    Ok(Some(opening))
                }
                (_, false) => Ok(None),
            };
            survey.outcome = opening.map(|opening| self.openings.lock().extend(opening));
            survey.ask(&open, slots).await;
            surveys.insert(program, survey);
        }

        let found = (surveys.values()).map(|survey| survey.surveyor.answers.to(&survey.bearing));
        let found = found.fold(Habits::default(), |all, habits| all.and(&habits));
        let mut owners = Vec::from_iter(found.owners().filter_map(selection.may_join));
        owners.retain(|owner| self.why_skipped(owner).is_none());
        for (program, cases) in self.cases_of(&owners) {
            let survey = surveys.entry(program).or_insert_with(|| start(program));
            let mut open = questions_of(&cases);
            survey.bearing.extend(&open);
            open.remove(&Question::Port);
            survey.ask(&open, slots).await;
        }
        for (program, survey) in surveys {
            self.end_survey(program, survey);
        }
        owners
    }

    /// Answers every question, for scenarios that are not known beforehand.
    pub async fn survey_fully(&self, seed: u64, slots: &Slots) {
        for via in [Via::Host, Via::Bridge] {
            let healthy = Loaded::generated("survey", &ScenarioFile::healthy(via)).ok();
            let Some((program, case)) = healthy.and_then(|healthy| self.case_of(&healthy).ok())
            else {
                continue;
            };
            if self.surveyed(program).is_none() {
                let mut survey =
                    self.start_survey(program, Setting::silent(seed), Answers::default());
                let questions =
                    Question::all_for(self.subject(program).common(), &case.fitted.plan);
                survey.ask(&questions, slots).await;
                survey.bearing = questions;
                self.end_survey(program, survey);
            }
        }
    }

    /// What the scenarios build on is run too, and perhaps by another program of the client.
    fn cases_of(&self, scenarios: &[Arc<Loaded>]) -> BTreeMap<Program, Vec<Case>> {
        let mut names = HashSet::<_>::from_iter(scenarios.iter().map(|it| &it.name));
        let foundations = scenarios.iter().flat_map(|it| &it.foundations);
        let all = (scenarios.iter()).chain(foundations.filter(|it| names.insert(&it.name)));
        let mut cases: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (program, case) in all.flat_map(|written| self.case_of(written)) {
            cases.entry(program).or_default().push(case);
        }
        cases
    }

    fn start_survey<'a>(
        &'a self,
        program: Program,
        setting: Setting<'a>,
        known: Answers,
    ) -> Underway<'a> {
        let via = match program {
            Program::Host | Program::Service => Via::Host,
            Program::Bridge => Via::Bridge,
        };
        Underway {
            surveyor: Surveyor::new(self.subject(program), via, setting, known),
            bearing: Questions::new(),
            outcome: Ok(()),
        }
    }

    fn end_survey(&self, program: Program, survey: Underway<'_>) {
        self.surveys[program as usize].get_or_init(|| Surveyed {
            answers: survey.surveyor.answers,
            bearing: survey.bearing,
            outcome: survey.outcome,
        });
    }
}

fn questions_of(cases: &[Case]) -> Questions {
    let questions = cases.iter().flat_map(|case| &case.questions);
    questions.copied().collect()
}
