//! The client on a harness, with some cures applied. Only this file has the engine run anything.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use authstage_engine::{ClientSpec, Habits, Harness, NoRecord, Plan, Slots};
use authstage_judge::Link;
use authstage_judge::record::{RunRecord, Verb};
use authstage_report::Redacted;
use authstage_report::trace::Entry;
use authstage_scenarios::model::{Loaded, ScenarioFile, StepKind, Via};
use strum::VariantArray;
use tokio_util::sync::CancellationToken;

use super::attempt::Attempt;
use super::chain::Chain;
use super::cure::Cure;
use super::way::Way;
use crate::cli::attach::Attach;
use crate::cli::failure::Failure;

/// Why the examination ends early.
pub enum Halt {
    Interrupted,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<NoRecord> for Halt {
    fn from(why: NoRecord) -> Self {
        match why {
            NoRecord::Interrupted => Self::Interrupted,
            NoRecord::Broken(reason) => Self::Failed(anyhow!(reason).into()),
        }
    }
}

pub struct Bench {
    /// The user's options, as the cures have changed them.
    attach: Attach,
    cures: Vec<Cure>,
    harness: Harness,
    /// True for a trial, whose sandbox is never kept.
    is_trial: bool,
    /// The first harness's token, which has heard every signal.
    interrupt: CancellationToken,
}

impl Bench {
    pub fn new(attach: &Attach) -> Result<Self, Failure> {
        let harness = attach.harness(&[])?;
        Ok(Self {
            attach: attach.clone(),
            cures: Vec::new(),
            interrupt: harness.interrupt().clone(),
            harness,
            is_trial: false,
        })
    }

    /// The same client with more cures. A `limit` makes it a trial, with that time for each step.
    pub fn with(&self, added: &[Cure], limit: Option<Duration>) -> Result<Self, Failure> {
        let cures = [&self.cures, added].concat();
        let mut attach = self.attach.clone();
        cures
            .iter()
            .for_each(|cure| cure.alter_options(&mut attach));
        if let Some(limit) = limit {
            attach.timeout = limit.as_secs_f64();
        }
        let harness = attach.altered_harness(&[], |client| {
            cures.iter().try_for_each(|cure| cure.alter_client(client))
        })?;
        Ok(Self {
            attach,
            cures,
            harness,
            is_trial: limit.is_some(),
            interrupt: self.interrupt.clone(),
        })
    }

    pub fn client(&self) -> &ClientSpec {
        self.harness.client()
    }

    pub fn options(&self) -> &Attach {
        &self.attach
    }

    pub fn cures(&self) -> &[Cure] {
        &self.cures
    }

    pub fn timeout(&self) -> Duration {
        self.harness.options.timeout
    }

    pub fn redact(&self, text: &str) -> Redacted {
        self.harness.redact(text)
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_cancelled() || self.harness.interrupt().is_cancelled()
    }

    /// True if the client may be talking to the real host of its fixed URL, and must not be run again.
    pub fn has_bypassed_proxy(&self) -> bool {
        self.harness.bypass().is_some()
    }

    /// A sentence for each habit that has been found.
    pub fn habits(&self) -> Vec<String> {
        self.harness.habits().describe()
    }

    pub fn has_habits(&self) -> bool {
        self.harness.habits() != Habits::default()
    }

    /// The links that the client has to pass on this way.
    pub fn links(&self, way: &Way) -> Result<Vec<Link>, Failure> {
        let (loaded, plan) = self.plan(&way.file)?;
        let has = |verb| self.client().profile.has(verb);
        let is_host = plan.via == Via::Host && !loaded.scenario.has_step(StepKind::Setup);
        let calls = plan.steps.len() > 1;
        let applies = |link: &Link| match link {
            Link::Trust => !self.attach.http,
            Link::Daemon => calls && is_host && has(Verb::Start),
            Link::Serve => calls,
            Link::Reply => calls && (!is_host || has(Verb::Call)),
            _ => true,
        };
        Ok(Link::VARIANTS.iter().copied().filter(applies).collect())
    }

    /// Takes the client along the chain, which shows each link as it passes. An interrupted
    /// attempt has the traffic and the output so far.
    pub async fn attempt(&self, way: &Way, chain: &Chain) -> Result<Attempt, Halt> {
        self.adapt(way, chain).await?;
        let follower = |entry: &Entry| chain.pass(Link::passed_in(entry));
        let keep = self.harness.options.keep && !self.is_trial;
        let attempt = self.record(&way.file, Some(&follower), keep);
        let attempt = chain.awaiting_links(attempt).await?;
        if !self.is_interrupted() {
            chain.pass(attempt.passed);
        }
        Ok(attempt)
    }

    /// An attempt whose links are not shown.
    pub async fn attempt_aside(
        &self,
        way: &Way,
        file: &ScenarioFile,
        chain: &Chain,
    ) -> Result<Attempt, Halt> {
        self.adapt(way, chain).await?;
        let attempt = self.record(file, None, false);
        let attempt = chain.awaiting("for that run to end", attempt).await?;
        match self.is_interrupted() {
            true => Err(Halt::Interrupted),
            false => Ok(attempt),
        }
    }

    /// Fits the stage to the habits that keep the client from working, if that is among the cures.
    /// The engine looks for them only once.
    pub async fn adapt(&self, way: &Way, chain: &Chain) -> Result<(), Halt> {
        match self.cures.contains(&Cure::Habits) {
            true => self.look_for_habits(way, chain, None).await,
            false => Ok(()),
        }
    }

    /// Looks for every habit of a client that works.
    pub async fn survey(&self, way: &Way, chain: &Chain, working: &RunRecord) -> Result<(), Halt> {
        self.look_for_habits(way, chain, Some(working)).await
    }

    async fn look_for_habits(
        &self,
        way: &Way,
        chain: &Chain,
        working: Option<&RunRecord>,
    ) -> Result<(), Halt> {
        let via = self.plan(&way.file)?.1.via;
        let slot = Slots::new(1, true).take().await;
        let survey = self.heeding_signals(self.harness.survey(via, &slot, working));
        chain.awaiting("for the survey to end", survey).await?;
        Ok(())
    }

    async fn record(
        &self,
        file: &ScenarioFile,
        follower: Option<&(dyn Fn(&Entry) + Sync)>,
        keep: bool,
    ) -> Result<Attempt, Halt> {
        let (loaded, _) = self.plan(file)?;
        let (slot, started) = (Slots::new(1, true).take().await, Instant::now());
        let recording = self.harness.record(&loaded, &slot, follower, keep);
        let recorded = self.heeding_signals(recording).await?;
        let (bypass, took) = (self.harness.bypass(), started.elapsed());
        Ok(Attempt::new(&loaded.scenario, recorded, bypass, took))
    }

    fn plan(&self, file: &ScenarioFile) -> Result<(Loaded, Plan), Failure> {
        let loaded = Loaded::generated("doctor", file).map_err(anyhow::Error::from)?;
        let client = self.harness.client();
        let plan = Plan::new(&loaded.scenario, client, true, &Habits::default())
            .map_err(|lack| Failure::usage(anyhow!(lack.reason)))?;
        Ok((loaded, plan))
    }

    /// Passes on a signal that came before this harness was listening.
    async fn heeding_signals<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = Box::pin(work);
        tokio::select! {
            biased;
            () = self.interrupt.cancelled() => self.harness.interrupt().cancel(),
            done = &mut work => return done,
        }
        work.await
    }
}
