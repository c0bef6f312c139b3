//! A host with a command for each task, and maybe a daemon behind them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use authstage_judge::record::{Planned, Proof, SkipReason, StepRecord, Verb};
use authstage_scenarios::model::{Ability, Login, Scenario, Step, StepKind, Task, Via};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::web_tasks;
use crate::clients::client::Client;
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::{Attempt, all_of};

pub fn shape(spec: &Arc<ClientSpec>, _: &Scenario, via: Via) -> Option<Box<dyn Client>> {
    (via == Via::Host && spec.profile.has_path(via)).then(|| Box::new(Commands::new(spec)) as _)
}

pub struct Commands {
    spec: Arc<ClientSpec>,
    /// How often everything had been killed when `start` last ran. None while it is stopped.
    started_after_kills: Option<u64>,
    /// The last `start` did not succeed, so the next task runs it again.
    is_down: bool,
    /// The step at hand ran `start`.
    has_run_start: bool,
    /// The positions of the calls that would need the daemon before the login that it follows.
    early_calls: Vec<usize>,
    /// How many steps each user has called in.
    calls_made: HashMap<String, usize>,
}

impl Commands {
    pub fn new(spec: &Arc<ClientSpec>) -> Self {
        Self {
            spec: spec.clone(),
            started_after_kills: None,
            is_down: false,
            has_run_start: false,
            early_calls: Vec::new(),
            calls_made: HashMap::new(),
        }
    }

    pub async fn start_daemon(&mut self, bed: &Testbed) -> Attempt {
        if self.is_down {
            end_foreground(bed).await;
        }
        let kills = Some(bed.processes().kills());
        if std::mem::replace(&mut self.started_after_kills, kills) == kills && !self.is_down {
            return Ok(());
        }
        // Set beforehand, since the loop drops this future if the daemon never gets ready.
        (self.is_down, self.has_run_start) = (true, true);
        bed.programs.run(Verb::Start).await?;
        self.is_down = false;
        Ok(())
    }

    /// Each user's calls say who made them.
    async fn call(&mut self, bed: &Testbed, position: usize, callers: u32) -> Attempt {
        self.start_daemon(bed).await?;
        let users = bed.users.lock().clone();
        // Users say the same things in turn, so that a reply which is cached for all of them shows.
        let made = self.calls_made.entry(users.join(" ")).or_default();
        let turn = std::mem::replace(made, *made + 1);
        let has_users = self.spec.profile.features.contains(&Ability::Users);
        let texts = call_texts(if has_users { turn } else { position }, callers);
        let mut calls = Vec::new();
        for user in &users {
            calls.extend(texts.iter().map(|text| match users.len() {
                1 => (user, text.clone()),
                _ => (user, format!("{text}-{user}")),
            }));
        }
        let all_at_once = || async {
            let calls = calls
                .iter()
                .map(|(user, text)| bed.programs.call(text, bed.values_of(user)));
            all_of(join_all(Vec::from_iter(calls)).await)
        };
        match (&calls[..], self.spec.profile.is_web()) {
            (_, false) => all_at_once().await,
            ([(user, text)], true) => web_tasks::call(bed, user, text).await,
            (_, true) => web_tasks::signed_in(bed, all_at_once).await,
        }
    }

    async fn log_in(&self, bed: &Testbed, user: &str, position: usize) -> Attempt {
        bed.browser.set_user(user);
        let text = &call_texts(position, 1)[0];
        match (self.can(Verb::Login), self.spec.profile.is_web()) {
            (true, true) => web_tasks::log_in(bed, user).await,
            (true, false) => {
                bed.programs
                    .run_with(Verb::Login, &bed.values_of(user))
                    .await
            }
            (false, true) => web_tasks::log_in_by_call(bed, user, text).await,
            (false, false) => bed.programs.call(text, bed.values_of(user)).await,
        }
    }

    /// Each begins when the one before has consented, and then the callbacks all come at once.
    async fn log_in_together(&self, bed: &Testbed, users: &[String], position: usize) -> Attempt {
        let held = bed.browser.hold_callbacks();
        let (mut logins, mut ended) = (FuturesUnordered::new(), Vec::new());
        let mut slowest = Duration::ZERO;
        for user in users {
            let (began, is_behind_another) = (bed.pace.elapsed(), !logins.is_empty());
            // A client may take one login at a time. Its silence shows that only once this login
            // has had as long as the others needed.
            let waits_its_turn = async move {
                let patience = bed.pace.default_patience();
                bed.pace.after(slowest + patience).await;
                bed.pace.until_quiet(patience).await;
            };
            logins.push(self.log_in(bed, user, position));
            tokio::select! {
                biased;
                () = bed.browser.until_next_is_held() => {}
                Some(attempt) = logins.next() => ended.push(attempt),
                () = waits_its_turn, if is_behind_another => {}
            }
            slowest = slowest.max(bed.pace.elapsed() - began);
        }
        drop(held);
        ended.extend(logins.collect::<Vec<_>>().await);
        all_of(ended)
    }
}

/// Ends a `start` that has stayed in the foreground.
async fn end_foreground(bed: &Testbed) {
    let foreground = bed.processes().latest(Verb::Start);
    if let Some(process) = foreground.filter(|process| process.exit().is_none()) {
        bed.processes().end(&process).await;
    }
}

/// The positions of the calls that come before the first login at their server.
fn calls_before_login(steps: &[Planned]) -> Vec<usize> {
    let is_early = |position: &usize| {
        let call = &steps[*position].step;
        let first_login = steps.iter().position(|Planned { step, .. }| {
            step.kind() == StepKind::Login
                && step.at.unwrap_or_default() == call.at.unwrap_or_default()
        });
        call.kind() == StepKind::Call && first_login > Some(*position)
    };
    (0..steps.len()).filter(is_early).collect()
}

#[async_trait]
impl Client for Commands {
    fn can(&self, verb: Verb) -> bool {
        self.spec.profile.has(verb)
    }

    fn accept(&mut self, steps: &[Planned]) -> Result<(), SkipReason> {
        if self.can(Verb::Start) && self.can(Verb::Login) && !self.spec.profile.is_web() {
            self.early_calls = calls_before_login(steps);
        }
        Ok(())
    }

    fn leaves_out(&self, _: &Testbed, _: &Step, position: usize) -> bool {
        self.early_calls.contains(&position)
    }

    fn stops_to_turn(&self) -> bool {
        !self.spec.profile.is_web() || self.can(Verb::Start)
    }

    fn takes_calls_at_once(&self) -> bool {
        self.spec.profile.is_web() || self.can(Verb::Start)
    }

    fn tells_users_apart(&self) -> bool {
        true
    }

    async fn perform(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        let users = bed.users.lock().clone();
        let (programs, values) = (&bed.programs, bed.values_of(&users[0]));
        // A daemon that the browser talks to is needed for the login too.
        if self.spec.profile.is_web() || (matches!(task, Task::Login(_)) && !self.can(Verb::Login))
        {
            self.start_daemon(bed).await?;
        }
        let verb = match task {
            Task::Login(Login {
                server: Some(server),
                ..
            }) => {
                return programs
                    .run_with(Verb::Login, &values.with("server", server))
                    .await;
            }
            Task::Login(_) if users.len() > 1 => {
                return self.log_in_together(bed, &users, position).await;
            }
            Task::Login(_) => return self.log_in(bed, &users[0], position).await,
            Task::Call(call) => return self.call(bed, position, call.callers.count()).await,
            Task::Status { .. } => Verb::Status,
            Task::Logout => Verb::Logout,
            Task::Capabilities => Verb::Capabilities,
            Task::Setup { .. } => Verb::Setup,
            Task::Disconnect => Verb::Disconnect,
        };
        if !self.spec.profile.is_web() {
            return programs.run_with(verb, &values).await;
        }
        let attempt = web_tasks::signed_in(bed, || programs.run_with(verb, &values)).await;
        web_tasks::settle(bed).await;
        attempt
    }

    fn proof(&self, _: usize) -> Proof {
        if self.can(Verb::Call) {
            Proof::Receipt
        } else {
            Proof::Connection
        }
    }

    fn complete(&mut self, _: &Testbed, record: &mut StepRecord, _: bool) {
        record.start_failed = std::mem::take(&mut self.has_run_start) && self.is_down;
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        if self.started_after_kills.take() != Some(bed.processes().kills()) {
            return Ok(());
        }
        let stopped = bed.programs.run(Verb::Stop).await;
        end_foreground(bed).await;
        stopped
    }
}
