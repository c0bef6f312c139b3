//! Takes a client through one plan, on a testbed of its own, and returns the record.

use std::path::PathBuf;
use std::time::Duration;

use authstage_judge::Secrets;
use authstage_judge::record::RunRecord;
use authstage_report::Redacted;
use authstage_scenarios::model::Loaded;
use futures_util::future::OptionFuture;
use tokio_util::sync::CancellationToken;

use crate::follow::{Follower, follow};
use crate::plan::Plan;
use crate::proxy_proof::ProxyProof;
use crate::slot::{Company, Slot};
use crate::testbed::{Common, Setup, Testbed};
use crate::{gather, step_loop};

pub struct Recorder {
    pub common: Common,
    pub timeout: Duration,
    pub interrupt: CancellationToken,
    /// Each run has a share of it, or all of it if it must be alone.
    pub company: Company,
    pub proxy_proof: ProxyProof,
}

/// What all the runs that one scenario leads to have in common.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub seed: u64,
    pub slot: &'a Slot,
    pub follower: Option<Follower<'a>>,
    /// Leaves the sandbox in place.
    pub keep: bool,
}

impl Turn<'_> {
    /// For a run that is not the scenario's own.
    pub fn aside(self) -> Self {
        Self {
            follower: None,
            keep: false,
            ..self
        }
    }
}

/// A record that has not been judged.
pub struct Recorded {
    pub record: RunRecord,
    pub kept_sandbox: Option<PathBuf>,
}

impl Recorded {
    /// No report will name its sandbox, so that is not kept.
    pub(crate) fn discard(self) {
        self.kept_sandbox.map(std::fs::remove_dir_all);
    }
}

#[derive(Debug)]
pub enum NoRecord {
    Interrupted,
    /// The harness failed.
    Broken(Redacted),
}

impl NoRecord {
    pub(crate) fn broken(secrets: &Secrets, error: &anyhow::Error) -> Self {
        Self::Broken(secrets.redact(format!("{error:#}")))
    }
}

impl Recorder {
    pub async fn record(
        &self,
        loaded: &Loaded,
        plan: Plan,
        turn: Turn<'_>,
    ) -> Result<Recorded, NoRecord> {
        let fixed_url = self.common.spec.profile.url.as_ref();
        let _alone = OptionFuture::from(fixed_url.map(|_| self.proxy_proof.turn(turn.slot))).await;
        if self.proxy_proof.bypass().is_some() {
            return Err(NoRecord::Interrupted);
        }
        let _company = self.company.join(plan.runs_alone, turn.slot).await;
        let mut watching = self.common.watching.clone();
        if plan.is_unwatchable {
            watching.absent = Some("the client works only without the watch".into());
        }
        let setup = Setup {
            seed: turn.seed,
            watching,
            follows_reads: plan.follows_reads,
            learned_store: plan.learned_store.clone(),
        };
        let built = Testbed::build(&self.common, loaded, setup).await;
        let mut bed = built.map_err(|error| NoRecord::broken(&self.common.secrets, &error))?;
        let steps = step_loop::run(&bed, &loaded.scenario, plan, turn.slot, self.timeout);
        let steps = follow(
            &bed,
            turn.follower,
            self.interrupt.run_until_cancelled(steps),
        )
        .await;
        let arguments = bed.processes().finish().await;
        bed.browser.end_step().await;
        let steps = steps.ok_or(NoRecord::Interrupted)?;
        tokio::task::block_in_place(move || {
            let record = steps.and_then(|steps| gather::from_testbed(&bed, steps, arguments));
            let record = record.map_err(|error| NoRecord::broken(&bed.secrets(), &error))?;
            fixed_url.inspect(|url| self.proxy_proof.note(&record, url));
            if turn.keep {
                bed.sandbox.keep();
            }
            Ok(Recorded {
                record,
                kept_sandbox: turn.keep.then(|| bed.sandbox.root().to_owned()),
            })
        })
    }
}
