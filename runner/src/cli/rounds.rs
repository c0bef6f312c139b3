//! The rounds of a run: each scenario in its turn, and then those that must be looked at again.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use authstage_engine::scheduler::{self, Job, Schedule, Update};
use authstage_engine::{Harness, Selection, Survey};
use authstage_judge::Diagnosis;
use authstage_report::{Progress, Redacted, RunInfo, ScenarioResult};
use authstage_scenarios::model::Loaded;

use super::baseline::BaselineFile;
use super::output::Reports;
use super::repeats::Repeats;

/// Runs scenarios on one client, and tells the reports of each.
pub struct Rounds<'a> {
    pub harness: &'a Arc<Harness>,
    pub reports: &'a mut Reports,
    pub baseline: Option<&'a BaselineFile>,
    pub info: RunInfo,
    pub schedule: Schedule,
    /// How often the user wants each scenario run.
    pub times: usize,
    pub fail_fast: bool,
    /// Gives the command that runs a scenario again.
    pub rerun: &'a dyn Fn(&Loaded) -> String,
    /// Why the run stopped early, if the client could not get started.
    pub diagnosis: Option<Diagnosis>,
    /// The scenarios whose start the reports have been told of.
    pub started: HashSet<Redacted>,
}

impl Rounds<'_> {
    /// Surveys the client, which comes before every round. The answers of an `earlier` run stand.
    /// Returns the scenarios that join the run, to judge the habits that were found.
    pub async fn survey(
        &mut self,
        scenarios: &[Arc<Loaded>],
        earlier: Option<&RunInfo>,
        may_join: &dyn Fn(&str) -> Option<Arc<Loaded>>,
    ) -> Vec<Arc<Loaded>> {
        let selection = Selection {
            scenarios,
            is_repeated: self.times > 1,
            earlier: earlier
                .and_then(|info| self.survey_in(info))
                .unwrap_or_default(),
            may_join,
        };
        let (harness, seed, schedule) = (self.harness, self.info.seed, self.schedule);
        let owners = scheduler::survey(harness, selection, seed, schedule, |update| {
            self.tell(&update)
        })
        .await;
        let stored = harness.redact(serde_json::json!(harness.survey_taken()).to_string());
        self.info.survey = serde_json::from_str(&stored).ok();
        owners
    }

    /// The survey of an earlier run, unless that was of another client or by another release.
    fn survey_in(&self, earlier: &RunInfo) -> Option<Survey> {
        let own = &self.info;
        if (&earlier.client, &earlier.authstage_version) != (&own.client, &own.authstage_version) {
            return None;
        }
        serde_json::from_value(earlier.survey.clone()?).ok()
    }

    /// Runs each scenario as often as asked. A failure that rests on timing is run again alone
    /// before it is reported, unless the user is counting such failures with `--repeat`.
    pub async fn run(&mut self, scenarios: &[Arc<Loaded>]) -> Vec<ScenarioResult> {
        let mut repeats = Repeats::new(scenarios.len(), self.times, self.info.strict);
        let mut order = repeats.order();
        while !order.is_empty() && !self.is_over() {
            let mut doubtful = HashMap::new();
            let schedule = self.schedule;
            self.pass(scenarios, &order, schedule, |rounds, index, result| {
                if rounds.times > 1 || !result.needs_second_look() {
                    rounds.take(&mut repeats, index, result);
                    return ControlFlow::Continue(());
                }
                let may_end_run = rounds.fail_fast && result.fails_run(rounds.info.strict);
                doubtful.insert(index, result);
                match may_end_run {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            })
            .await;

            let mut again = Vec::from_iter(doubtful.keys().copied());
            again.sort_unstable();
            self.pass(
                scenarios,
                &again,
                schedule.alone(),
                |rounds, index, second| {
                    if let Some(mut first) = doubtful.remove(&index) {
                        first.confirm_by(second);
                        rounds.take(&mut repeats, index, first);
                    }
                    ControlFlow::Continue(())
                },
            )
            .await;
            // A run that has stopped reports what it has, confirmed or not.
            for (index, result) in doubtful {
                self.take(&mut repeats, index, result);
            }
            order.retain(|index| !again.is_empty() && !repeats.has_run(*index));
        }
        repeats.cut_short().for_each(|result| self.conclude(result));
        repeats.into_results()
    }

    /// Runs scenarios that have been reported once more, each as often as it is named, and folds
    /// the new runs into their results.
    pub async fn repeat(
        &mut self,
        scenarios: &[Arc<Loaded>],
        names: &[Redacted],
        schedule: Schedule,
        results: &mut [ScenarioResult],
    ) {
        let known = (scenarios.iter().enumerate())
            .map(|(index, loaded)| (self.harness.redact(&loaded.name), index));
        let known: HashMap<_, _> = known.collect();
        let order = Vec::from_iter(names.iter().filter_map(|name| known.get(name).copied()));
        self.pass(scenarios, &order, schedule, |rounds, _, again| {
            if let Some(result) = results.iter_mut().find(|result| result.name == again.name) {
                let strict = rounds.info.strict;
                (rounds.reports).amend(result, |result| result.add_repeat(again, strict));
            }
            ControlFlow::Continue(())
        })
        .await;
    }

    fn is_over(&self) -> bool {
        self.diagnosis.is_some() || self.harness.interrupt().is_cancelled()
    }

    /// Counts a run of a scenario, and reports the scenario if that was its last.
    fn take(&mut self, repeats: &mut Repeats, index: usize, mut result: ScenarioResult) {
        self.excuse(&mut result);
        if self.fail_fast && result.turns_run_red(self.info.strict) {
            self.harness.interrupt().cancel();
        }
        if let Some(result) = repeats.add(index, result) {
            self.conclude(result);
        }
    }

    fn conclude(&mut self, result: &mut ScenarioResult) {
        self.excuse(result);
        self.reports.conclude(result);
    }

    fn excuse(&self, result: &mut ScenarioResult) {
        if let Some(baseline) = self.baseline {
            baseline.excuse(result, self.info.strict);
        }
    }

    /// Runs the scenarios at the indexes of `order`. Once `finished` says to break, no more start.
    async fn pass(
        &mut self,
        scenarios: &[Arc<Loaded>],
        order: &[usize],
        schedule: Schedule,
        mut finished: impl FnMut(&mut Self, usize, ScenarioResult) -> ControlFlow<()>,
    ) {
        if order.is_empty() || self.is_over() {
            return;
        }
        let (harness, seed) = (self.harness, self.info.seed);
        let jobs = order.iter().map(|index| Job {
            scenario: scenarios[*index].clone(),
            seed,
        });
        let diagnosis = scheduler::run(harness, jobs, schedule, |update| {
            self.tell(&update);
            let Update::Finished(job, run) = update else {
                return ControlFlow::Continue(());
            };
            let version = &mut self.info.client_version;
            *version = version.take().or(run.client_version);
            let mut result = run.result;
            let loaded = &scenarios[order[job]];
            result.file =
                (loaded.path.as_ref()).map(|path| harness.redact(path.display().to_string()));
            result.rerun = Some(harness.redact((self.rerun)(loaded)));
            result.started_at_ms = now_ms().saturating_sub(result.duration_ms);
            self.excuse(&mut result);
            let next = finished(self, order[job], result);
            self.stop_if_unheard();
            next
        });
        self.diagnosis = diagnosis.await;
    }

    /// Tells the reports of work that is under way.
    fn tell(&mut self, update: &Update) {
        match update {
            Update::Surveying(question) => self.reports.tell(Progress::Surveying { question }),
            Update::Started(name) if self.started.insert(name.clone()) => {
                self.reports.tell(Progress::ScenarioStarted { name })
            }
            Update::Traced(name, entry) => self.reports.tell(Progress::Traced { name, entry }),
            Update::Started(_) | Update::Finished(..) => {}
        }
        self.stop_if_unheard();
    }

    fn stop_if_unheard(&self) {
        if self.reports.is_broken() {
            self.harness.interrupt().cancel();
        }
    }
}

fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
