//! A client that keeps nothing does several steps in one process. Its own requests cue each step.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use authstage_scenarios::{Action, Step};
use authstage_wire::{Actor, Endpoint, Request, SecretKind};

use super::rig::Wings;
use super::stage_steps::change_servers;
use super::step::Work;
use super::{Session, arm, disarm};
use crate::evidence::{ArmedFault, StepRecord};
use crate::plan::Lack;
use crate::stage::Stage;

/// The steps of a run that are yet to begin, and the faults of those that have.
pub(super) struct Cues {
    stage: Stage,
    pending: VecDeque<(usize, Step)>,
    begun: Vec<(usize, Vec<ArmedFault>)>,
    /// The request that stands for the last call.
    last_rpc: &'static str,
}

impl Cues {
    /// Begins the next call, and the events before it, if this is the request that it stands for.
    pub fn offer(&mut self, request: &Request, wings: &Wings) {
        let has_token = request
            .presented
            .iter()
            .any(|secret| secret.kind == SecretKind::AccessToken);
        let mut calls = self
            .pending
            .iter()
            .filter(|(_, step)| step.action == Action::Call);
        let Some(&(position, ref call)) = calls
            .next()
            .filter(|_| has_token && request.endpoint == Endpoint::Mcp)
        else {
            return;
        };
        let rpc = if calls.next().is_some() {
            "tools/list"
        } else {
            self.last_rpc
        };
        let is_faults_own = call.faults.iter().any(|fault| {
            fault.on.pattern.matches_request(Actor::Client, request) && names_request(fault)
        });
        if request.rpc() == Some(rpc) || is_faults_own {
            self.begin_through(position, wings);
        }
    }

    fn begin_through(&mut self, last: usize, wings: &Wings) {
        while let Some((position, step)) =
            self.pending.pop_front_if(|(position, _)| *position <= last)
        {
            if let Some((_, faults)) = self.begun.last_mut() {
                disarm(&self.stage, faults);
            }
            wings.enter_step(Some(position));
            change_servers(&self.stage, &step);
            self.begun.push((position, arm(&self.stage, &step.faults)));
        }
    }
}

/// A fault on any MCP request would otherwise cue its step straight after the login.
fn names_request(fault: &authstage_wire::Fault) -> bool {
    fault.on.pattern.rpc.is_some() || fault.on.pattern.method.as_deref() == Some("GET")
}

impl Session<'_> {
    pub(super) async fn take_run(&mut self, run: Range<usize>) -> Result<Vec<StepRecord>> {
        let (rig, plan) = (self.rig, self.plan);
        let steps = &plan.steps[run.clone()];
        let (first, last) = (&steps[0].step, &steps[steps.len() - 1].step);
        let pending = run
            .clone()
            .zip(steps.iter().map(|planned| planned.step.clone()))
            .collect();
        let last_rpc = if self.calls_tools() {
            "tools/call"
        } else {
            "tools/list"
        };
        let mut cues = Cues {
            stage: rig.stage.clone(),
            pending,
            begun: Vec::new(),
            last_rpc,
        };
        // The login that a fresh call starts with belongs to no step.
        rig.wings.enter_step(None);
        if first.action == Action::Login {
            cues.begin_through(run.start, &rig.wings);
        }
        *rig.wings.cues.lock() = Some(cues);

        let as_a_whole = Step {
            browser: first.browser,
            patience: last.patience,
            ..Step::default()
        };
        let opening = self.open_step(&as_a_whole, run.start);
        let faults_met = || {
            let cues = rig.wings.cues.lock();
            let cues = cues.as_ref()?;
            if cues.pending.is_empty() {
                super::have_fired(&rig.stage, &cues.begun.last()?.1)
            } else {
                Some(false)
            }
        };
        let ending = self
            .attend(&as_a_whole, &faults_met, Work::WholeRun)
            .await?;
        let mut whole = Some(self.close_step(run.start, opening, ending).await);

        let Some(Cues { begun, pending, .. }) = rig.wings.cues.lock().take() else {
            return Ok(Vec::new());
        };
        let unreached = pending
            .iter()
            .find(|(_, step)| step.action == Action::Call)
            .map(|(position, _)| (*position, Vec::new()));
        let taken: Vec<_> = begun.into_iter().chain(unreached).collect();
        let reached = taken.len();
        let mut records = Vec::new();
        for (number, (position, mut faults)) in taken.into_iter().enumerate() {
            disarm(&rig.stage, &mut faults);
            // What is known only of the process goes to the step that it ended in.
            let shared = if number + 1 == reached {
                whole.take()
            } else {
                whole.clone().map(|whole| StepRecord {
                    stop: None,
                    ..whole
                })
            };
            let mut record = StepRecord {
                position,
                planned: plan.steps[position].clone(),
                faults,
                ..shared.unwrap_or_default()
            };
            if pending.iter().any(|(waiting, _)| *waiting == position) {
                self.settle_unreached(&mut record);
            } else {
                self.settle(&mut record, number + 1 == reached);
            }
            records.push(record);
        }
        Ok(records)
    }

    /// A working client may call a tool without listing first, which leaves a step with no cue.
    fn settle_unreached(&self, record: &mut StepRecord) {
        let ran_tool = self
            .rig
            .exchanges_from(record.first_seq)
            .iter()
            .any(|exchange| crate::evidence::receipts(exchange).next().is_some());
        if ran_tool {
            record.lack = Some(Lack {
                reason: "the client makes too few requests in one run".into(),
                enabled_by: Some("credentials".into()),
            });
        }
        let cause = record
            .failure
            .take()
            .map(|cause| format!(": {cause}"))
            .unwrap_or_default();
        record.failure = Some(format!("the run never got as far as this call{cause}"));
    }
}
