//! Runs one scenario on one client: plan, perform, gather, judge.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use authstage_certs::Authority;
use authstage_report::ScenarioResult;
use authstage_report::trace::Entry;
use authstage_scenarios::{Loaded, Via};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::control_run::ControlRun;
use crate::diagnosis::Diagnosis;
use crate::driver::{Rig, Session};
use crate::evidence::{Evidence, StepRecord, Store};
use crate::judge::judge;
use crate::plan::Plan;
use crate::sandbox::{Environment, Trust};
use crate::secrets::plain;
use crate::slot::Slot;
use crate::template::Values;
use crate::{live, verdict};

/// How a run treats every scenario.
#[derive(Debug, Clone)]
pub struct Options {
    /// How long one step may take.
    pub timeout: Duration,
    /// Serves plain HTTP on loopback.
    pub plain_http: bool,
    /// Leaves each sandbox in place.
    pub keep: bool,
}

/// Receives a scenario's trace as it happens.
pub type Follower<'a> = &'a (dyn Fn(&Entry) + Sync);

/// A scenario's result, with what a run needs in order to decide whether to go on.
#[derive(Debug)]
pub struct Played {
    pub result: ScenarioResult,
    /// Why the client never got a token, if it failed for that reason.
    pub diagnosis: Option<Diagnosis>,
    /// The faults of steps that fired, each as the index of its step and its own.
    pub fired: Vec<(usize, usize)>,
}

impl Played {
    /// A scenario on which the harness itself failed.
    pub fn broken(loaded: &Loaded, reason: &str) -> Self {
        Self::only(ScenarioResult {
            reason: Some(plain(reason)),
            ..verdict::blank(loaded)
        })
    }

    fn only(result: ScenarioResult) -> Self {
        Self {
            result,
            diagnosis: None,
            fired: Vec::new(),
        }
    }
}

/// One client, ready to be put through scenarios.
pub struct Harness {
    pub client: Arc<Client>,
    pub options: Options,
    /// Ends the scenarios that are running, cleanly and with no result.
    pub interrupt: CancellationToken,
    pub(crate) own_binary: PathBuf,
    pub(crate) authority: Arc<Authority>,
    pub(crate) environment: Environment,
    pub(crate) values: Values,
    _trust: Trust,
    /// Control runs by their settings, since one can serve many scenarios.
    controls: Mutex<HashMap<String, Arc<OnceCell<ControlRun>>>>,
}

/// The run was interrupted.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
struct Interrupted;

impl Harness {
    /// `own_binary` is the `scenario` program, which also plays the supervisor and the stand-ins.
    pub fn new(
        client: Client,
        options: Options,
        authority: Authority,
        own_binary: PathBuf,
        interrupt: CancellationToken,
    ) -> Result<Self> {
        let trust = Trust::write(authority.ca_pem()).with_context(|| {
            format!(
                "cannot write the CA under {}",
                tempfile::env::temp_dir().display()
            )
        })?;
        let mut environment = Environment::inherited();
        trust.offer(&mut environment);
        Ok(Self {
            values: client
                .values(&own_binary)
                .with("ca", trust.ca_file().to_string_lossy()),
            client: Arc::new(client),
            options,
            interrupt,
            own_binary,
            authority: Arc::new(authority),
            environment,
            _trust: trust,
            controls: Mutex::default(),
        })
    }

    /// None if the run was interrupted. A failure of the harness is a result too.
    pub async fn play(
        &self,
        loaded: &Loaded,
        seed: u64,
        slot: &Slot,
        follower: Option<Follower<'_>>,
    ) -> Option<Played> {
        let started = Instant::now();
        let mut played = match self.try_play(loaded, seed, slot, follower).await {
            Ok(played) => played,
            Err(error) if error.is::<Interrupted>() => return None,
            Err(error) => Played::broken(loaded, &format!("{error:#}")),
        };
        played.result.duration_ms = started.elapsed().as_millis() as u64;
        Some(played)
    }

    async fn try_play(
        &self,
        loaded: &Loaded,
        seed: u64,
        slot: &Slot,
        follower: Option<Follower<'_>>,
    ) -> Result<Played> {
        let plan = match Plan::new(&loaded.scenario, &self.client, !self.options.plain_http) {
            Ok(plan) => plan,
            Err(lack) => {
                return Ok(Played::only(verdict::skipped(
                    &lack,
                    verdict::blank(loaded),
                )));
            }
        };
        let (evidence, kept) = self
            .perform(loaded, &plan, seed, slot, follower, self.options.keep)
            .await?;
        let control = if ControlRun::is_needed(&loaded.scenario, &evidence) {
            Some(self.control(loaded, plan.via, seed, slot).await?)
        } else {
            None
        };
        let judgement = judge(&loaded.scenario, &evidence, control.as_ref());
        let mut revision = evidence.revision();
        // A login alone may not show which revision the client speaks.
        if judgement
            .softened(&loaded.scenario, revision)
            .next()
            .is_some()
        {
            revision = revision.max(self.control(loaded, plan.via, seed, slot).await?.revision);
        }
        let mut result = verdict::write_up(loaded, &plan, &evidence, &judgement, revision);
        result.kept_sandbox = kept.map(|path| plain(path.display().to_string()));
        Ok(Played {
            result,
            diagnosis: judgement.diagnosis,
            fired: evidence
                .steps()
                .iter()
                .flat_map(StepRecord::fired)
                .collect(),
        })
    }

    /// Returns the evidence, and the sandbox if it is kept.
    pub(crate) async fn perform(
        &self,
        loaded: &Loaded,
        plan: &Plan,
        seed: u64,
        slot: &Slot,
        follower: Option<Follower<'_>>,
        keep: bool,
    ) -> Result<(Evidence, Option<PathBuf>)> {
        let mut rig = Rig::build(self, loaded, plan, seed).await?;
        let store = Store::of(&self.client.profile, &rig.launcher.values)?;
        let session = Session::new(
            &rig,
            &loaded.scenario,
            plan,
            slot,
            &store,
            self.options.timeout,
        );
        let performed = live::follow(
            &rig.stage,
            follower,
            self.interrupt.run_until_cancelled(session.perform()),
        )
        .await;
        let arguments = rig.processes().finish().await;
        rig.browser.end_step().await;
        let performance = performed.ok_or(Interrupted)??;
        tokio::task::block_in_place(move || {
            if performance.has_failure() {
                (rig.sandbox.check_room()).context("the temporary folder cannot be written to")?;
            }
            let evidence = Evidence::gather(&rig, performance, arguments, store)?;
            if keep {
                rig.sandbox.keep();
            }
            Ok((evidence, keep.then(|| rig.sandbox.root().to_owned())))
        })
    }

    async fn control(
        &self,
        loaded: &Loaded,
        via: Via,
        seed: u64,
        slot: &Slot,
    ) -> Result<ControlRun> {
        let healthy = Loaded {
            scenario: loaded.scenario.control_run(via),
            ..loaded.clone()
        };
        let cell = self
            .controls
            .lock()
            .entry(healthy.scenario.to_toml()?)
            .or_default()
            .clone();
        // Whoever runs it may need this slot back.
        slot.lend();
        let control = cell.get_or_try_init(|| async {
            slot.hold().await;
            let plan = Plan::new(&healthy.scenario, &self.client, true)
                .map_err(|lack| anyhow::anyhow!("no control run is possible: {}", lack.reason))?;
            anyhow::Ok(ControlRun::of(
                &self
                    .perform(&healthy, &plan, seed, slot, None, false)
                    .await?
                    .0,
            ))
        });
        control.await.cloned()
    }
}
