//! Takes a client through one plan, on a testbed of its own, and returns the record.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use std::time::Duration;

use authstage_judge::record::RunRecord;
use authstage_judge::{Replay, Secrets};
use authstage_report::Redacted;
use authstage_sandbox::Sandbox;
use authstage_scenarios::model::{Ability, Loaded, Scenario};
use futures_util::future::OptionFuture;
use tokio_util::sync::CancellationToken;

use crate::machine::shortage::measuring;
use crate::machine::slot::{RunningClients, Slot};
use crate::plan::Plan;

use crate::recording::conduct::{
    carry_leaks_over, is_alike, is_flawless, is_in_doubt, lost_its_port,
};
use crate::recording::follow::{Follower, follow};
use crate::recording::proxy_proof::ProxyProof;
use crate::testbed::watching::{Sight, Watching};
use crate::testbed::{Common, Setup, Testbed};
use crate::{gather, step_loop};

pub const PANICKED: &str = "the harness panicked";
const MAX_SPARED_RUNS: usize = 3;
const ALWAYS_INTERRUPTED: &str = "watching the client's system calls disturbed it in every try, so the failure may not be its fault; try --watch off";

pub struct Recorder {
    pub common: Common,
    pub timeout: Duration,
    pub interrupt: CancellationToken,
    /// Each run has a share of it, or all of it if it must be alone.
    pub running_clients: RunningClients,
    pub proxy_proof: ProxyProof,
}

/// What all the runs that one scenario leads to have in common.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub seed: u64,
    pub slot: &'a Slot,
    pub follower: Option<Follower<'a>>,
    /// Leaves the sandbox in place.
    pub keep: bool,
    /// How long the user takes between the consent and the callback.
    pub user_pause: Duration,
    /// True if an interrupted run still gives a record, which has no steps.
    pub records_interruption: bool,
}

impl<'a> RunContext<'a> {
    /// For a run that nobody follows or keeps.
    pub fn plain(seed: u64, slot: &'a Slot) -> Self {
        Self {
            seed,
            slot,
            follower: None,
            keep: false,
            user_pause: Duration::ZERO,
            records_interruption: false,
        }
    }

    /// For a run that is not the scenario's own.
    pub fn aside(self) -> Self {
        Self::plain(self.seed, self.slot)
    }
}

/// A record that has not been judged.
pub struct Recorded {
    pub record: RunRecord,
    pub kept_sandbox: Option<PathBuf>,
    /// True if the client was silent for so long that more patience could have changed the record.
    pub(crate) ran_out_of_patience: bool,
}

impl Recorded {
    /// Writes what the judge was given into the sandbox, if that is kept.
    pub(crate) fn keep(&self, scenario: &Scenario, control: Option<&RunRecord>) -> io::Result<()> {
        let Some(sandbox) = &self.kept_sandbox else {
            return Ok(());
        };
        let replay = Replay {
            scenario: scenario.clone(),
            record: self.record.clone(),
            control: control.cloned(),
        };
        // The client could have left a link under this name, which must not be followed.
        File::create_new(sandbox.join(Replay::FILE))?.write_all(&serde_json::to_vec(&replay)?)
    }

    /// No report will name its sandbox, so that is not kept.
    pub(crate) fn discard(self) {
        self.kept_sandbox.map(std::fs::remove_dir_all);
    }
}

/// One run of a plan, which another may yet replace.
struct Candidate {
    record: RunRecord,
    /// It is there only if the sandbox of the run that counts is to be kept.
    sandbox: Option<Sandbox>,
    ran_out_of_patience: bool,
}

#[derive(Debug, Clone)]
pub enum NoRecord {
    Interrupted,
    /// The harness failed.
    Broken(Redacted),
}

impl NoRecord {
    pub(crate) fn panicked() -> Self {
        Self::Broken(PANICKED.into())
    }

    pub(crate) fn broken(secrets: &Secrets, error: &anyhow::Error) -> Self {
        Self::Broken(secrets.redact(format!("{error:#}")))
    }
}

impl Recorder {
    pub async fn record(
        &self,
        loaded: &Loaded,
        plan: &Plan,
        context: RunContext<'_>,
    ) -> Result<Recorded, NoRecord> {
        let fixed_url = self.common.spec.profile.url.as_ref();
        let _alone =
            OptionFuture::from(fixed_url.map(|_| self.proxy_proof.turn(context.slot))).await;
        if self.proxy_proof.bypass().is_some() {
            return Err(NoRecord::Interrupted);
        }
        let _running_clients = self
            .running_clients
            .join(plan.runs_alone, context.slot)
            .await;
        // These futures are boxed, since each that wraps one would have another copy on the stack.
        let mut run = Box::pin(self.run_undisturbed(loaded, plan, context)).await?;
        fixed_url.inspect(|url| self.proxy_proof.note(&run.record, url));
        if lost_its_port(&loaded.scenario, &run.record) && self.proxy_proof.bypass().is_none() {
            run = Box::pin(self.run_undisturbed(loaded, plan, context)).await?;
        }
        let Candidate {
            record,
            sandbox,
            ran_out_of_patience,
        } = run;
        let kept_sandbox = sandbox.map(|mut sandbox| {
            sandbox.keep();
            sandbox.root().to_owned()
        });
        Ok(Recorded {
            record,
            kept_sandbox,
            ran_out_of_patience,
        })
    }

    /// A signal can fail a call that the watch keeps waiting. Where that may have happened and
    /// anything went wrong, the record counts only if a run without such waits comes to the same.
    async fn run_undisturbed(
        &self,
        loaded: &Loaded,
        plan: &Plan,
        context: RunContext<'_>,
    ) -> Result<Candidate, NoRecord> {
        let scenario = &loaded.scenario;
        let first = self.run_once(loaded, plan, context, Sight::Whole).await?;
        if !is_in_doubt(scenario, &first.record) {
            return Ok(first);
        }
        let mut spared = self.run_spared(loaded, plan, context).await?;
        if is_alike(scenario, &first.record, &spared.record) {
            return Ok(first);
        }
        // An interruption is mostly rare, and a run under the whole watch shows more.
        let second = self.run_once(loaded, plan, context, Sight::Whole).await?;
        if !is_in_doubt(scenario, &second.record)
            || is_alike(scenario, &second.record, &spared.record)
        {
            return Ok(second);
        }
        carry_leaks_over(&first.record, &mut spared.record);
        carry_leaks_over(&second.record, &mut spared.record);
        Ok(spared)
    }

    /// A run in which the watch stops only the calls that it may have to refuse.
    async fn run_spared(
        &self,
        loaded: &Loaded,
        plan: &Plan,
        context: RunContext<'_>,
    ) -> Result<Candidate, NoRecord> {
        for _ in 0..MAX_SPARED_RUNS {
            let spared = self
                .run_once(loaded, plan, context, Sight::OnlyRefusals)
                .await?;
            if !is_in_doubt(&loaded.scenario, &spared.record) {
                return Ok(spared);
            }
        }
        Err(NoRecord::Broken(ALWAYS_INTERRUPTED.into()))
    }

    async fn run_once(
        &self,
        loaded: &Loaded,
        plan: &Plan,
        context: RunContext<'_>,
        sight: Sight,
    ) -> Result<Candidate, NoRecord> {
        let broke = |error| NoRecord::broken(&self.common.secrets, &error);

        let mut watching = Watching {
            sight,
            ..self.common.watching.clone()
        };
        if plan.is_unwatchable {
            watching.absent = Some("the client works only without the watch".into());
        }
        let setup = Setup {
            seed: context.seed,
            watching,
            follows_reads: plan.follows_reads,
            learned_store: plan.learned_store.clone(),
            refreshes_by_clock: plan.refreshes_by_clock,
            is_web: plan.shape.allows(Ability::Web),
        };
        let building = Box::pin(Testbed::build(&self.common, loaded, setup));
        let built = self.interrupt.run_until_cancelled(building).await;
        let bed = built.ok_or(NoRecord::Interrupted)?.map_err(broke)?;
        bed.browser.set_user_pause(context.user_pause);
        if let Some(debugger) = &bed.debugger {
            debugger.remark(&bed, &format!("a new run: {}", loaded.scenario.summary));
            let (home, url) = (bed.sandbox.home(), bed.stage.mcp_url());
            debugger.remark(
                &bed,
                &format!("HOME is {}, and the server is {url}", home.display()),
            );
        }
        let steps = step_loop::run(&bed, &loaded.scenario, plan, context.slot, self.timeout);
        let steps = self
            .interrupt
            .run_until_cancelled(measuring(Box::pin(steps)));
        let steps = follow(&bed, context.follower, steps).await;
        let arguments = bed.processes().finish().await;
        bed.browser.end_step().await;
        bed.close_desktop().await;
        let (steps, supply) = match steps {
            Some(taken) => taken,
            None if context.records_interruption => (Ok(gather::Steps::default()), Ok(())),
            None => return Err(NoRecord::Interrupted),
        };
        tokio::task::block_in_place(move || {
            let record = steps.and_then(|steps| gather::from_testbed(&bed, steps, arguments));
            let record = record.and_then(|record| match supply {
                Err(shortage) if !is_flawless(&loaded.scenario, &record) => Err(shortage),
                Ok(()) | Err(_) => Ok(record),
            });
            Ok(Candidate {
                record: record.map_err(|error| NoRecord::broken(&bed.secrets(), &error))?,
                ran_out_of_patience: bed.pace.ran_out_of_patience(),
                sandbox: context.keep.then_some(bed.sandbox),
            })
        })
    }
}
