//! Takes the survey of a run, then runs its scenarios side by side, and stops early for a client that cannot get started.

mod queue;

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
use crate::harness::together::Fate;
use crate::machine::slot::{Slot, Slots};
use crate::recording::follow::Follower;
use crate::recording::recorder::{PANICKED, RunContext};
use crate::survey::surveyor::{News, Setting};
pub use queue::Job;
use queue::{Queue, Task};

/// With this many scenarios failed for want of a token, and none passed, the rest would only repeat it.
const HOPELESS_AFTER: usize = 3;

/// The stand-in browser is back sooner than any person, and a client may not be ready for that.
const UNHURRIED_USER: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub jobs: usize,
    /// Runs everything, even for a client that never gets a token.
    pub keep_going: bool,
    /// Lets scenarios share a run, where they can.
    pub shares_runs: bool,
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
            shares_runs: false,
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
    // A trace that is shown or kept is to be that of one scenario.
    let shares_runs = schedule.shares_runs && !schedule.traced && !harness.options.keep;
    let mut queue = Queue::new(harness, jobs, shares_runs);
    let (sender, mut messages) = unbounded_channel();
    let (mut tokenless, mut any_worked) = (Vec::new(), false);
    let (mut tasks, mut running) = (JoinSet::new(), 0);
    // If the client went around the proxy in the survey, the first job is the one that reports it.
    let (mut gave_up, mut has_started, mut is_over) = (false, false, false);
    loop {
        let is_hopeless = !schedule.keep_going && !any_worked && tokenless.len() >= HOPELESS_AFTER;
        gave_up |= is_hopeless && !is_over && queue.peek(true).is_some();
        is_over |= is_hopeless
            || (has_started && harness.bypass().is_some())
            || harness.interrupt().is_cancelled();
        let next = queue.peek(running == 0).filter(|_| !is_over);
        let needs_machine = next.map(Task::needs_machine);
        if needs_machine.is_none() && running == 0 {
            break;
        }
        let slot = async {
            match needs_machine {
                Some(true) => slots.take_alone().await,
                Some(false) => slots.take().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            Some(message) = messages.recv() => match message {
                Message::Traced(update) => is_over |= tell(update).is_break(),
                Message::Judged(task, run) => {
                    any_worked |= matches!(run.result.verdict, Verdict::Pass | Verdict::Warn);
                    tokenless.extend(run.diagnosis.clone());
                    queue.finish(&task, &run.result);
                    if let Some(position) = task.position {
                        is_over |= tell(Update::Finished(position, run)).is_break();
                    }
                }
                Message::Ended { unsettled } => {
                    running -= 1;
                    queue.try_again(unsettled);
                }
            },
            slot = slot => {
                let group = queue.pop();
                for task in group.iter().filter(|task| task.position.is_some()) {
                    _ = tell(Update::Started(harness.redact(&task.job.scenario.name)));
                }
                (has_started, running) = (true, running + 1);
                while tasks.try_join_next().is_some() {}
                tasks.spawn(run_group(harness.clone(), group, slot, schedule, sender.clone()));
            }
        }
    }
    // A task that outlived the run would keep the harness, and so its temporary files, alive.
    tasks.join_all().await;
    let hopeless = tokenless.into_iter().next().filter(|_| gave_up);
    harness.bypass().cloned().or(hopeless)
}

/// What a run of the client tells the scheduler.
enum Message {
    Traced(Update),
    Judged(Task, Box<ScenarioRun>),
    /// The run is over. It may have left groups of its tasks to be tried again.
    Ended {
        unsettled: Vec<Vec<Task>>,
    },
}

async fn run_group(
    harness: Arc<Harness>,
    group: Vec<Task>,
    slot: Slot,
    schedule: Schedule,
    sender: UnboundedSender<Message>,
) {
    let unsettled = match &group[..] {
        [task] => {
            run_alone(&harness, task, &slot, schedule, &sender).await;
            Vec::new()
        }
        _ => run_together(&harness, group, &slot, &sender).await,
    };
    _ = sender.send(Message::Ended { unsettled });
}

async fn run_alone(
    harness: &Harness,
    task: &Task,
    slot: &Slot,
    schedule: Schedule,
    sender: &UnboundedSender<Message>,
) {
    let Job { scenario, seed } = &task.job;
    let name = harness.redact(&scenario.name);
    let pass_on = |entry: &Entry| {
        let update = Update::Traced(name.clone(), Box::new(entry.clone()));
        _ = sender.send(Message::Traced(update));
    };
    let is_reported = task.position.is_some();
    let follower = (schedule.traced && is_reported).then_some(&pass_on as Follower<'_>);
    let context = RunContext {
        follower,
        keep: harness.options.keep && is_reported,
        user_pause: schedule.user_pause,
        ..RunContext::plain(*seed, slot)
    };
    let running = harness.run(scenario, context);
    let broke = |_| Some(harness.broken(scenario, PANICKED.into()));
    if let Some(run) = AssertUnwindSafe(running)
        .catch_unwind()
        .await
        .unwrap_or_else(broke)
    {
        if is_reported {
            harness.note_observed(&run.result);
        }
        _ = sender.send(Message::Judged(task.clone(), run.into()));
    }
}

/// Returns the groups that the run has not settled. Each is smaller than the one that was run.
async fn run_together(
    harness: &Harness,
    group: Vec<Task>,
    slot: &Slot,
    sender: &UnboundedSender<Message>,
) -> Vec<Vec<Task>> {
    let members = Vec::from_iter(group.iter().map(|task| task.job.scenario.clone()));
    let running = harness.run_together(&members, RunContext::plain(group[0].job.seed, slot));
    let broke = |_| Some(members.iter().map(|_| Fate::Alone).collect());
    let Some(fates) = AssertUnwindSafe(running)
        .catch_unwind()
        .await
        .unwrap_or_else(broke)
    else {
        return Vec::new();
    };
    let (mut groups, mut suspects, mut unmet) = (Vec::new(), Vec::new(), Vec::new());
    for (task, fate) in group.into_iter().zip(fates) {
        match fate {
            Fate::Judged(run) => _ = sender.send(Message::Judged(task, run)),
            Fate::Alone => groups.push(vec![task]),
            Fate::Suspect => suspects.push(task),
            Fate::Unmet => unmet.push(task),
        }
    }
    if unmet.len() == members.len() {
        std::mem::swap(&mut suspects, &mut unmet);
    }
    let second_half = suspects.split_off(suspects.len() / 2);
    groups.extend([suspects, second_half, unmet]);
    groups
}
