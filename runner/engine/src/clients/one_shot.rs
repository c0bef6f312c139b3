//! A client that keeps nothing: one process logs in, lists the tools and calls one.
//!
//! Each of those requests stands for a step. The gate holds it until the loop has begun that step.

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use authstage_judge::record::{Ending, Proof, SkipReason, StepRecord, Verb};
use authstage_judge::traffic::{issued, receipts, served, uses_login};
use authstage_scenarios::model::{Ability, Scenario, Task, Via};
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Actor, Endpoint, Pattern, Request, SecretKind};
use futures_util::future::BoxFuture;

use super::client::{Approach, Assignment, Client, Open, Round, Shape};
use super::daemon::Daemon;
use super::one_shot_runs::{RunStep, runs_of};
use crate::profile::official::Official;
use crate::profile::spec::{Attachment, ClientSpec};
use crate::testbed::Testbed;
use crate::testbed::gate::Cue;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::{Attempt, StepError, ending_of};

const RULED_OUT: &[Ability] = &[
    Ability::Store,
    Ability::Bridge,
    Ability::Web,
    Ability::Users,
    Ability::Parallel,
    Ability::Login,
    Ability::Logout,
    Ability::Status,
    Ability::Capabilities,
];

pub fn shape(spec: &ClientSpec, _: &Scenario, _: Via) -> Option<Shape> {
    if !spec.keeps_nothing() {
        return None;
    }
    let name = "a client that keeps no credentials between runs";
    let mut shape = Shape::new(name, RULED_OUT, |spec, scenario, steps| {
        Some(Box::new(OneShot {
            daemon: Daemon::default(),
            has_call: spec.profile.has(Verb::Call),
            is_adapter: spec.attachment == Attachment::Command,
            takes_listing: Official::of(spec, scenario).takes_listing(),
            steps: runs_of(steps)?,
            process: None,
            first_seq: 0,
            reached: None,
            early_end: None,
            last_words: String::new(),
        }))
    });
    (shape.login_lasts, shape.logs_in_unattended) = (false, false);
    if spec.attachment == Attachment::Command {
        shape.ruled_out.push(Ability::Receipt);
    }
    Some(shape)
}

struct OneShot {
    daemon: Daemon,
    /// False if its command only connects.
    has_call: bool,
    /// An adapter for the official suite need not print a tool's reply.
    is_adapter: bool,
    /// A run may end at the listing. One that goes on to call a tool is still held to that call.
    takes_listing: bool,
    /// By position.
    steps: Vec<RunStep>,
    /// Runs the current process to its end.
    process: Option<BoxFuture<'static, Attempt>>,
    /// Where the journal stood when that process was started.
    first_seq: u64,
    /// The last step that it got to.
    reached: Option<usize>,
    /// How it ended, if that was before the request of the next call.
    early_end: Option<Ending>,
    /// What it printed then, which is all that it has to say of that call.
    last_words: String,
}

impl OneShot {
    async fn start_process(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        self.interrupt(bed, Open::Session).await;
        (self.reached, self.early_end) = (None, None);
        self.first_seq = bed.stage.journal().next_seq();
        self.daemon.start(bed, server).await?;
        let (programs, server) = (bed.programs.clone(), server.clone());
        self.process = Some(Box::pin(async move {
            programs.call(&call_texts(0, 1)[0], server).await
        }));
        Ok(())
    }

    /// Lets the process go on to its end, or until it sends the request of the call at `position`.
    async fn run_until(&mut self, bed: &Testbed, position: Option<usize>) -> Attempt {
        let first_seq = bed.stage.journal().next_seq();
        let gate = &bed.programs.observer.gate;
        gate.open_until(position.map(|position| self.cue(bed, position)));
        let is_listing = self
            .reached
            .is_some_and(|it| self.steps[it].step.call().is_some());
        let step_is_over = async {
            gate.cued().await;
            if is_listing {
                listing_settled(bed, first_seq).await;
            }
            gate.close();
        };
        let process = self
            .process
            .as_mut()
            .context("the client's process is gone")?;
        let ended = tokio::select! {
            biased;
            ended = process => ended,
            () = step_is_over => return Ok(()),
        };
        self.process = None;
        gate.open_until(None);
        ended
    }

    /// Only the last call of a run is a tool call.
    fn calls_tool(&self, position: usize) -> bool {
        self.steps[position].next_call.is_none() && self.has_call
    }

    fn cue(&self, bed: &Testbed, position: usize) -> Cue {
        let rpc = if self.calls_tool(position) {
            "tools/call"
        } else {
            "tools/list"
        };
        // Where the run has two calls, the listing is the first one's.
        let follows_call = self
            .steps
            .iter()
            .any(|earlier| earlier.next_call == Some(position) && earlier.step.call().is_some());
        let may_be_listing = self.takes_listing && !follows_call;
        // A fault on any MCP request would otherwise begin its step straight after the login.
        let names_request = |it: &&Pattern| it.rpc.is_some() || it.method.as_deref() == Some("GET");
        let faults = self.steps[position].step.terms().faults.iter();
        let named = faults.map(|fault| &fault.on.pattern).filter(names_request);
        let values = Values(bed.stage.placeholders());
        let named: Vec<_> = named.map(|pattern| values.fill_pattern(pattern)).collect();
        Box::new(move |request: &Request| {
            let has_token = request
                .presented
                .iter()
                .any(|it| it.kind == SecretKind::AccessToken);
            let is_named = named
                .iter()
                .any(|it| it.matches_request(Actor::Client, request));
            let is_listing = may_be_listing && request.rpc() == Some("tools/list");
            has_token
                && request.endpoint == Endpoint::Mcp
                && (request.rpc() == Some(rpc) || is_listing || is_named)
        })
    }

    /// A fresh call starts with a login.
    async fn lead_in(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        self.start_process(bed, assignment.server()).await?;
        let ending = ending_of(self.run_until(bed, Some(assignment.position)).await)?;
        if self.process.is_some() {
            return Ok(());
        }
        self.early_end = Some(ending);
        Err(self.unreached(bed))
    }

    /// A working client may call a tool without listing first.
    fn has_run_tool(&self, bed: &Testbed) -> bool {
        let exchanges = bed.exchanges_from(self.first_seq);
        exchanges.iter().any(|it| receipts(it).next().is_some())
    }

    /// Whether the call went out before the step ahead of it had refreshed. It then meets a second
    /// 401, which a correct client may take as final.
    fn sent_call_early(&self, bed: &Testbed, record: &StepRecord) -> bool {
        let exchanges = bed.exchanges_from(self.first_seq);
        let mut calls = exchanges
            .iter()
            .filter(|it| it.request.rpc() == Some("tools/call"));
        let first_token = calls.find_map(|it| it.request.bearer);
        let earlier = exchanges.iter().filter(|it| it.seq < record.first_seq);
        let newest = earlier
            .flat_map(issued)
            .filter(|it| it.kind == SecretKind::AccessToken)
            .last();
        first_token
            .zip(newest)
            .is_some_and(|(sent, newest)| sent.number < newest.number)
            && record.planned.step.call().is_some()
    }

    /// How a call ends whose request the process never sent.
    fn unreached(&mut self, bed: &Testbed) -> StepError {
        let ran_tool = self.has_run_tool(bed);
        StepError::Ended(match self.early_end.take() {
            Some(stopped @ Ending::Stopped(_)) => stopped,
            _ if ran_tool => without_store("the client makes too few requests in one run"),
            ending => {
                let why = ending
                    .and_then(|it| it.complaint())
                    .map(|why| format!(": {why}"));
                Ending::Failed(format!(
                    "the run never got as far as this call{}",
                    why.unwrap_or_default()
                ))
            }
        })
    }
}

/// A client may send its call without waiting for the list, which may yet need a refresh.
async fn listing_settled(bed: &Testbed, first_seq: u64) {
    let mut events = bed.stage.journal().subscribe();
    let listed = async {
        while !(bed.exchanges_from(first_seq).iter()).any(|it| served(it, Some("tools/list"))) {
            let _ = events.recv().await;
        }
    };
    tokio::select! {
        () = listed => {}
        () = bed.pace.after(bed.pace.default_patience()) => {}
    }
}

fn without_store(reason: &str) -> Ending {
    Ending::Inapplicable(SkipReason::unmet(reason))
}

#[async_trait]
impl Client for OneShot {
    async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        bed.programs.run(Verb::Prepare, server).await
    }

    fn approach(&self, _: &Testbed, assignment: Assignment<'_>) -> Option<Approach> {
        let is_call = matches!(assignment.task, Task::Call(_));
        let starts_run = self.steps[assignment.position].starts_run;
        // Of the calls that a process never got to, only the first is put down to it.
        if is_call && !starts_run && self.process.is_none() && self.early_end.is_none() {
            return None;
        }
        let proof = match self.is_adapter {
            _ if !self.calls_tool(assignment.position) => Proof::Connection,
            true if self.takes_listing => Proof::ListingOrCall,
            true => Proof::ExitCode,
            false => Proof::Receipt,
        };
        Some(Approach {
            proof,
            has_lead_in: is_call && starts_run,
        })
    }

    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        if assignment.round == Round::LeadIn {
            return self.lead_in(bed, assignment).await;
        }
        let (position, server) = (assignment.position, assignment.server());
        match assignment.task {
            Task::Login(_) => self.start_process(bed, server).await?,
            Task::Call(_) if self.process.is_some() => {}
            Task::Call(_) => return Err(self.unreached(bed)),
            Task::Disconnect => return bed.programs.run(Verb::Disconnect, server).await,
            Task::Status { .. } | Task::Logout | Task::Capabilities | Task::Setup { .. } => {
                return Err(
                    anyhow!("a client that stores no login can only log in and call").into(),
                );
            }
        }
        self.reached = Some(position);
        self.run_until(bed, self.steps[position].next_call).await
    }

    fn annotate(&mut self, bed: &Testbed, record: &mut StepRecord, failed: bool) {
        self.daemon.annotate(record);
        let RunStep {
            step, next_call, ..
        } = &self.steps[record.position];
        let may_retry = step.call().is_some_and(|call| call.retry_for.is_some());
        let last_words = std::mem::take(&mut self.last_words);
        if self.reached != Some(record.position) {
            return record.output.insert_str(0, &last_words);
        }
        if self.process.is_some() {
            return;
        }
        if failed && self.sent_call_early(bed, record) {
            record.ending = without_store(
                "the client lists and calls tools at once, so one request got the faults of two steps",
            );
        } else if failed && may_retry && record.ending.stop().is_none() {
            record.ending = without_store("the client exited, and has no login to try again with");
        } else if next_call.is_some() {
            self.last_words = record.output.clone();
            let used_token = bed.exchanges_from(record.first_seq).iter().any(uses_login);
            // A process that hangs once this step's work is done is on its way to the next.
            self.early_end = Some(match record.ending.clone() {
                Ending::Stopped(_) if used_token && !failed && !self.has_run_tool(bed) => {
                    std::mem::take(&mut record.ending)
                }
                Ending::Stopped(stop) => Ending::Failed(stop.to_string()),
                ending => ending,
            });
        }
    }

    async fn interrupt(&mut self, bed: &Testbed, which: Open) {
        if which == Open::ForTask {
            return;
        }
        if self.process.take().is_some() {
            bed.end_commands().await;
        }
        bed.programs.observer.gate.open_until(None);
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        self.interrupt(bed, Open::Session).await;
        self.daemon.stop(bed).await
    }
}
