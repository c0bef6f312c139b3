//! Runs many scenarios side by side, and stops early for a client that cannot get started.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use authstage_report::trace::Entry;
use authstage_report::{Redacted, ScenarioResult, Verdict};
use authstage_scenarios::Loaded;
use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use crate::diagnosis::Diagnosis;
use crate::harness::{Follower, Harness, Played};
use crate::secrets::plain;
use crate::slot::{Slot, Slots};

/// With this many scenarios failed for want of a token, and none passed, the rest would only repeat it.
const HOPELESS_AFTER: usize = 3;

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
    /// Sends [`News::Traced`].
    pub traced: bool,
}

/// What happens to a job, which is known by its position.
#[derive(Debug)]
pub enum News {
    Started(Redacted),
    Traced(Redacted, Box<Entry>),
    Finished(usize, Box<ScenarioResult>),
}

enum Message {
    News(News),
    Played(usize, Box<Played>),
}

/// Runs the jobs, and returns the diagnosis if it stopped early for a hopeless client.
pub async fn run(
    harness: &Arc<Harness>,
    jobs: impl IntoIterator<Item = Job>,
    schedule: Schedule,
    mut tell: impl FnMut(News),
) -> Option<Diagnosis> {
    let slots = Slots::new(schedule.jobs, harness.client.profile.serial);
    let (sender, mut messages) = unbounded_channel();
    let mut sender = Some(sender);
    let mut jobs = jobs.into_iter().enumerate().peekable();
    let (mut tokenless, mut any_worked) = (Vec::new(), false);
    let mut tasks = JoinSet::new();
    let mut gave_up = false;
    loop {
        let is_hopeless = !schedule.keep_going && !any_worked && tokenless.len() >= HOPELESS_AFTER;
        if sender.is_some()
            && (jobs.peek().is_none() || is_hopeless || harness.interrupt.is_cancelled())
        {
            gave_up = is_hopeless;
            sender = None;
        }
        tokio::select! {
            biased;
            message = messages.recv() => match message {
                Some(Message::News(news)) => tell(news),
                Some(Message::Played(position, played)) => {
                    any_worked |= matches!(played.result.verdict, Verdict::Pass | Verdict::Warn);
                    tokenless.extend(played.diagnosis);
                    tell(News::Finished(position, Box::new(played.result)));
                }
                None => break,
            },
            slot = slots.take(), if sender.is_some() => {
                if let Some(((position, job), sender)) = jobs.next().zip(sender.clone()) {
                    tell(News::Started(plain(&job.scenario.name)));
                    while tasks.try_join_next().is_some() {}
                    tasks.spawn(play(harness.clone(), position, job, slot, schedule.traced, sender));
                }
            }
        }
    }
    // A task that outlived the run would keep the harness, and so its temporary files, alive.
    tasks.join_all().await;
    tokenless.into_iter().next().filter(|_| gave_up)
}

async fn play(
    harness: Arc<Harness>,
    position: usize,
    job: Job,
    slot: Slot,
    traced: bool,
    sender: UnboundedSender<Message>,
) {
    let name = plain(&job.scenario.name);
    let pass_on = |entry: &Entry| {
        drop(sender.send(Message::News(News::Traced(
            name.clone(),
            Box::new(entry.clone()),
        ))))
    };
    let playing = harness.play(
        &job.scenario,
        job.seed,
        &slot,
        traced.then_some(&pass_on as Follower<'_>),
    );
    let broke = |_| Some(Played::broken(&job.scenario, "the harness panicked"));
    if let Some(played) = AssertUnwindSafe(playing)
        .catch_unwind()
        .await
        .unwrap_or_else(broke)
    {
        let _ = sender.send(Message::Played(position, Box::new(played)));
    }
}
