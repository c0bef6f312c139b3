//! The order in which the jobs of a run are taken up, and which of them share a run.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use authstage_report::ScenarioResult;
use authstage_scenarios::model::Loaded;

use crate::harness::Harness;
use crate::plan::{holds_usual_port, stated_wait};
use crate::sharing::packing::{FEWEST_MEMBERS, pack};

/// A scenario that waits for less keeps its place in the catalogue.
const LONG_WAIT_SECONDS: u64 = 8;

/// One run of one scenario.
#[derive(Debug, Clone)]
pub struct Job {
    pub scenario: Arc<Loaded>,
    pub seed: u64,
}

#[derive(Clone)]
pub(super) struct Task {
    pub job: Job,
    /// None for a run that only tells whether the scenarios that build on it are worth running.
    pub position: Option<usize>,
    /// True for the second run of a foundation whose failure rested on timing.
    is_second_look: bool,
}

pub(super) struct Queue<'a> {
    harness: &'a Harness,
    shares_runs: bool,
    /// Each entry is one run of the client.
    ready: VecDeque<Vec<Task>>,
    /// The tasks that wait for the `unsettled` foundations.
    waiting: Vec<Task>,
    unsettled: HashSet<String>,
    /// The tasks that need the machine to themselves.
    last: VecDeque<Task>,
}

impl<'a> Queue<'a> {
    pub fn new(
        harness: &'a Harness,
        jobs: impl IntoIterator<Item = Job>,
        shares_runs: bool,
    ) -> Self {
        let task = |job, position| Task {
            job,
            position,
            is_second_look: false,
        };
        let mut tasks = Vec::from_iter(
            (jobs.into_iter().enumerate()).map(|(position, job)| task(job, Some(position))),
        );
        let selected = HashSet::<_>::from_iter(tasks.iter().map(|it| it.job.scenario.name.clone()));
        let (mut unsettled, mut unselected) = (HashSet::new(), Vec::new());
        for Task { job, .. } in &tasks {
            for scenario in &job.scenario.foundations {
                let is_new = harness.foundation_held(&scenario.name).is_none()
                    && unsettled.insert(scenario.name.clone());
                if is_new && !selected.contains(&scenario.name) {
                    let (scenario, seed) = (scenario.clone(), job.seed);
                    unselected.push(task(Job { scenario, seed }, None));
                }
            }
        }
        tasks.extend(unselected);
        // Long waits go first, so that the others run meanwhile.
        tasks.sort_by_cached_key(|task| {
            let wait = Some(stated_wait(&task.job.scenario.scenario));
            Reverse(wait.filter(|it| *it >= LONG_WAIT_SECONDS))
        });
        let is_waiting = |task: &Task| {
            (task.job.scenario.foundations.iter()).any(|it| unsettled.contains(&it.name))
        };
        let (waiting, others) = tasks.into_iter().partition(is_waiting);
        let mut queue = Self {
            harness,
            shares_runs,
            ready: VecDeque::new(),
            waiting,
            unsettled,
            last: VecDeque::new(),
        };
        queue.add(others);
        queue
    }

    fn add(&mut self, tasks: Vec<Task>) {
        let (last, others): (Vec<_>, Vec<_>) = tasks.into_iter().partition(Task::needs_machine);
        self.last.extend(last);
        let may_share = self.shares_runs && others.len() >= FEWEST_MEMBERS;
        let with_footprint = |task: Task| {
            let footprint = may_share.then(|| self.harness.footprint(&task.job.scenario));
            (task, footprint.flatten())
        };
        let groups = pack(others.into_iter().map(with_footprint));
        self.ready.extend(groups.into_iter().flat_map(runs_of));
    }

    pub fn peek(&self, is_idle: bool) -> Option<&Task> {
        let last = self.last.front().filter(|_| is_idle);
        self.ready.front().and_then(|run| run.first()).or(last)
    }

    /// The run whose first task [`peek`](Self::peek) gave.
    pub fn pop(&mut self) -> Vec<Task> {
        (self.ready.pop_front()).unwrap_or_else(|| Vec::from_iter(self.last.pop_front()))
    }

    /// Puts groups from a shared run that did not settle them ahead of the rest.
    pub fn try_again(&mut self, groups: Vec<Vec<Task>>) {
        for run in groups.into_iter().flat_map(runs_of).rev() {
            self.ready.push_front(run);
        }
    }

    /// Takes note of a result, which may be what other tasks were waiting for.
    pub fn finish(&mut self, task: &Task, result: &ScenarioResult) {
        let name = &task.job.scenario.name;
        if !self.unsettled.contains(name) {
            return;
        }
        if result.needs_second_look() && !task.is_second_look {
            return self.ready.push_front(vec![Task {
                position: None,
                is_second_look: true,
                ..task.clone()
            }]);
        }
        self.harness.note_foundation(name, result);
        self.unsettled.remove(name);
        if self.unsettled.is_empty() {
            let waiting = std::mem::take(&mut self.waiting);
            self.add(waiting);
        }
    }
}

impl Task {
    pub fn needs_machine(&self) -> bool {
        holds_usual_port(&self.job.scenario.scenario)
    }
}

fn runs_of(group: Vec<Task>) -> Vec<Vec<Task>> {
    match group.len() >= FEWEST_MEMBERS {
        true => vec![group],
        false => group.into_iter().map(|task| vec![task]).collect(),
    }
}
