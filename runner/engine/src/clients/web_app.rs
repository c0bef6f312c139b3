//! A web application, which its users reach through their browsers.

use async_trait::async_trait;
use authstage_judge::record::{Planned, StepRecord, Verb};
use authstage_scenarios::model::{Ability, Callers, Login, Scenario, Task, Via};
use authstage_wire::placeholder::Values;

use super::client::{Approach, Assignment, Client, Shape};
use super::commands::{log_in_as, proof_of, verb_of};
use super::daemon::Daemon;
use super::service::Service;
use super::users::{Turns, call_at_once, log_in_all};
use super::web_tasks;
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::Attempt;

pub fn shape(spec: &ClientSpec, _: &Scenario, _: Via) -> Option<Shape> {
    let profile = &spec.profile;
    let starts_with_server = profile.service.is_some()
        && ["url", "server", "issuer"]
            .iter()
            .any(|name| profile.tells_service(name));
    let ruled_out = [Ability::Native, Ability::Bridge, Ability::Setup];
    profile.is_web().then(|| Shape {
        stops_to_turn: starts_with_server || profile.has(Verb::Start),
        // Its user sees a login through as a part of the task, and gives up by closing a tab.
        logs_in_unattended: false,
        dies_with_task: false,
        ..Shape::new("a web application", &ruled_out, |spec, _, steps| {
            if steps.iter().any(needs_new_processes) {
                return None;
            }
            Some(Box::new(WebApp {
                service: spec.profile.service.as_ref().map(Service::new),
                site: Site::default(),
            }))
        })
    })
}

fn needs_new_processes(planned: &Planned) -> bool {
    let callers = planned.step.call().map(|call| call.callers);
    matches!(callers, Some(Callers::InNewProcesses(_)))
}

struct WebApp {
    /// None if the profile runs the application with `start`.
    service: Option<Service>,
    site: Site,
}

/// The application as its users meet it.
#[derive(Default)]
struct Site {
    daemon: Daemon,
    turns: Turns,
}

impl Site {
    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        let (actor, actors) = (assignment.actor(), assignment.actors);
        self.daemon.start(bed, &actor.server).await?;
        match assignment.task {
            Task::Login(Login {
                server: Some(server),
                ..
            }) => log_in_as(bed, actor, server).await,
            Task::Login(_) if bed.profile().has(Verb::Login) => {
                log_in_all(bed, actors, |actor| web_tasks::log_in(bed, actor)).await
            }
            Task::Login(_) => {
                let text = &call_texts(assignment.position, 1)[0];
                let log_in = |actor| web_tasks::log_in_by_call(bed, actor, text);
                log_in_all(bed, actors, log_in).await
            }
            Task::Call(call) => {
                let calls = self.turns.calls(bed, assignment, call.callers.count());
                match &calls[..] {
                    [(actor, text)] => web_tasks::call(bed, actor, text).await,
                    _ => web_tasks::signed_in(bed, actors, || call_at_once(bed, &calls)).await,
                }
            }
            Task::Status { .. }
            | Task::Logout
            | Task::Capabilities
            | Task::Setup { .. }
            | Task::Disconnect => {
                let (verb, values) = (verb_of(assignment.task), actor.values());
                let command = || bed.programs.run(verb, &values);
                let attempt = web_tasks::signed_in(bed, actors, command).await;
                web_tasks::settle(bed).await;
                attempt
            }
        }
    }
}

#[async_trait]
impl Client for WebApp {
    async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        match &mut self.service {
            Some(service) => service.prepare(bed, server).await,
            None => bed.programs.run(Verb::Prepare, server).await,
        }
    }

    fn approach(&self, bed: &Testbed, _: Assignment<'_>) -> Option<Approach> {
        Some(Approach::direct(proof_of(bed.profile())))
    }

    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        let task = self.site.perform(bed, assignment);
        match &mut self.service {
            Some(service) => service.serve(bed, assignment.server(), task).await,
            None => task.await,
        }
    }

    /// The pages that the application showed are its output.
    fn annotate(&mut self, _: &Testbed, record: &mut StepRecord, _: bool) {
        self.site.daemon.annotate(record);
        record.service = self.service.as_mut().and_then(Service::take_trouble);
        let pages = record.browsing.pages.iter();
        let texts = pages.flat_map(|page| page.locations.iter().chain([&page.body]));
        record.output.extend(texts.map(|text| format!("\n{text}")));
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        let stopped = self.site.daemon.stop(bed).await;
        if let Some(service) = &mut self.service {
            service.stop(bed).await;
        }
        stopped
    }
}
