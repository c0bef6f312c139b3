//! Takes the survey of a run, then runs its scenarios side by side, and stops early for a client that cannot get started.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use authstage_judge::Diagnosis;
use authstage_report::trace::Entry;
use authstage_report::{Redacted, Verdict};
use authstage_scenarios::model::Loaded;
use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use crate::harness::Harness;
use crate::harness::running::ScenarioRun;
use crate::harness::surveying::Selection;
use crate::machine::slot::{Slot, Slots};
use crate::plan::{holds_usual_port, stated_wait};
use crate::recording::follow::Follower;
use crate::recording::recorder::PANICKED;
use crate::survey::surveyor::{News, Setting};

/// With this many scenarios failed for want of a token, and none passed, the rest would only repeat it.
const HOPELESS_AFTER: usize = 3;
/// A scenario that waits for less keeps its place in the catalogue.
const LONG_WAIT_SECONDS: u64 = 8;

/// The stand-in browser is back sooner than any person, and a client may not be ready for that.
const UNHURRIED_USER: Duration = Duration::from_millis(500);

/// One run of one scenario.
#[derive(Debug, Clone)]
pub struct Job {
    pub scenario: Arc<Loaded>,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub jobs: usize,
    /// Runs everything, even for a client that never gets a token.
    pub keep_going: bool,
    /// Sends [`Update::Traced`].
    pub traced: bool,
    /// How long the user takes between the consent and the callback.
    pub user_pause: Duration,
}

impl Schedule {
    /// For a second look: one scenario works at a time, though others may wait meanwhile.
    #[must_use]
    pub fn alone(self) -> Self {
        Self {
            jobs: 1,
            keep_going: true,
            user_pause: UNHURRIED_USER,
            ..self
        }
    }
}

/// What happens in a run. A job is known by its position.
#[derive(Debug)]
pub enum Update {
    /// The survey has come to this question.
    Surveying(&'static str),
    Started(Redacted),
    Traced(Redacted, Box<Entry>),
    Finished(usize, Box<ScenarioRun>),
}

/// Takes the survey that must come before the jobs of a selection are run with the same `seed`.
/// Returns the scenarios that must join them, to judge the habits that it found.
pub async fn survey(
    harness: &Harness,
    selection: Selection<'_>,
    seed: u64,
    schedule: Schedule,
    mut tell: impl FnMut(Update),
) -> Vec<Arc<Loaded>> {
    let slots = Slots::new(schedule.jobs, harness.client().profile.serial);
    let (sender, mut updates) = unbounded_channel();
    let surveying = async move {
        let pass_on = |news: News<'_>| {
            _ = sender.send(match news {
                News::Asking(question) => Update::Surveying(question),
                News::Opening(name) => Update::Started(harness.redact(name)),
                News::Traced(name, entry) => {
                    Update::Traced(harness.redact(name), Box::new(entry.clone()))
                }
            });
        };
        let setting = Setting {
            seed,
            keep: harness.options.keep,
            traced: schedule.traced,
            tell: &pass_on,
        };
        // After a panic no program has been surveyed, and each scenario says so.
        let surveying = Box::pin(harness.survey_for(selection, &slots, setting));
        AssertUnwindSafe(surveying)
            .catch_unwind()
            .await
            .unwrap_or_default()
    };
    let telling = async {
        while let Some(update) = updates.recv().await {
            tell(update);
        }
    };
    tokio::join!(surveying, telling).0
}

/// Runs the jobs, and returns the diagnosis if it stopped early for a hopeless client.
///
/// Once `tell` says to break, the jobs that are under way finish, and no other starts.
pub async fn run(
    harness: &Arc<Harness>,
    jobs: impl IntoIterator<Item = Job>,
    schedule: Schedule,
    mut tell: impl FnMut(Update) -> ControlFlow<()>,
) -> Option<Diagnosis> {
    let slots = Slots::new(schedule.jobs, harness.client().profile.serial);
    let (sender, mut updates) = unbounded_channel();
    let mut sender = Some(sender);
    let runs_alone = |job: &Job| holds_usual_port(&job.scenario.scenario);
    let mut jobs: Vec<_> = jobs.into_iter().enumerate().collect();
    // Long waits go first, so that the others run meanwhile.
    jobs.sort_by_cached_key(|(_, job)| {
        let wait = Some(stated_wait(&job.scenario.scenario));
        (
            runs_alone(job),
            Reverse(wait.filter(|it| *it >= LONG_WAIT_SECONDS)),
        )
    });
    let mut jobs = jobs.into_iter().peekable();
    let (mut tokenless, mut any_worked) = (Vec::new(), false);
    let mut tasks = JoinSet::new();
    // If the client went around the proxy in the survey, the first job is the one that reports it.
    let (mut gave_up, mut has_started) = (false, false);
    loop {
        let is_hopeless = !schedule.keep_going && !any_worked && tokenless.len() >= HOPELESS_AFTER;
        if sender.is_some()
            && (jobs.peek().is_none()
                || is_hopeless
                || (has_started && harness.bypass().is_some())
                || harness.interrupt().is_cancelled())
        {
            gave_up = is_hopeless;
            sender = None;
        }
        let is_next_alone = jobs.peek().is_some_and(|(_, job)| runs_alone(job));
        let slot = async {
            if is_next_alone {
                slots.take_alone().await
            } else {
                slots.take().await
            }
        };
        tokio::select! {
            biased;
            update = updates.recv() => {
                let Some(update) = update else { break };
                if let Update::Finished(_, run) = &update {
                    any_worked |= matches!(run.result.verdict, Verdict::Pass | Verdict::Warn);
                    tokenless.extend(run.diagnosis.clone());
                }
                if tell(update).is_break() {
                    sender = None;
                }
            }
            slot = slot, if sender.is_some() => {
                if let Some(((position, job), sender)) = jobs.next().zip(sender.clone()) {
                    _ = tell(Update::Started(harness.redact(&job.scenario.name)));
                    has_started = true;
                    while tasks.try_join_next().is_some() {}
                    tasks.spawn(run_job(harness.clone(), position, job, slot, schedule, sender));
                }
            }
        }
    }
    // A task that outlived the run would keep the harness, and so its temporary files, alive.
    tasks.join_all().await;
    let hopeless = tokenless.into_iter().next().filter(|_| gave_up);
    harness.bypass().cloned().or(hopeless)
}

async fn run_job(
    harness: Arc<Harness>,
    position: usize,
    job: Job,
    slot: Slot,
    schedule: Schedule,
    sender: UnboundedSender<Update>,
) {
    let name = harness.redact(&job.scenario.name);
    let pass_on =
        |entry: &Entry| drop(sender.send(Update::Traced(name.clone(), Box::new(entry.clone()))));
    let running = harness.run(
        &job.scenario,
        job.seed,
        &slot,
        schedule.traced.then_some(&pass_on as Follower<'_>),
        schedule.user_pause,
    );
    let broke = |_| Some(harness.broken(&job.scenario, PANICKED.into()));
    if let Some(run) = AssertUnwindSafe(running)
        .catch_unwind()
        .await
        .unwrap_or_else(broke)
    {
        let _ = sender.send(Update::Finished(position, Box::new(run)));
    }
}
