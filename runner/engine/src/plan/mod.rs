//! Fits a scenario's steps to one client, or says what the client lacks.

pub mod adapt;
pub mod habits;

use std::sync::Arc;
use std::time::Duration;

use authstage_judge::LearnedStore;
use authstage_judge::record::{Planned, SkipReason, Verb};
use authstage_scenarios::model::{
    Ability, Action, Callers, Patience, Scenario, ServerAction, Step, StepKind, Via,
};
use authstage_wire::Fault;

use crate::clients::SHAPES;
use crate::clients::client::Client;
use crate::plan::adapt::lack_of;
use crate::plan::habits::{Habit, Habits};
use crate::profile::spec::{Attachment, ClientSpec};

pub struct Plan {
    pub via: Via,
    /// With repeats unrolled, and without the steps that this client leaves out.
    pub steps: Vec<Planned>,
    pub needs_store: bool,
    /// A refresh is provoked by a short life, and not by a 401.
    pub(crate) refreshes_by_clock: bool,
    /// The client's longest pause on a healthy stage, if that is known.
    pub(crate) pause: Duration,
    /// The callback port that it takes when it can, for a `hold-port` before any login.
    pub(crate) usual_port: Option<u16>,
    /// No other run may have a client going meanwhile.
    pub(crate) runs_alone: bool,
    pub(crate) is_unwatchable: bool,
    /// The watch also tells which files are read back.
    pub(crate) follows_reads: bool,
    pub(crate) learned_store: LearnedStore,
    pub(crate) client: Box<dyn Client>,
}

impl Plan {
    /// A client that has both paths takes the other if the preferred one does not fit.
    pub fn new(
        scenario: &Scenario,
        spec: &Arc<ClientSpec>,
        https: bool,
        habits: &Habits,
    ) -> Result<Self, SkipReason> {
        let on = |via| {
            let client = SHAPES.iter().find_map(|shape| shape(spec, scenario, via))?;
            Some(
                Fit {
                    spec,
                    client,
                    via,
                    https,
                    habits,
                }
                .plan(scenario),
            )
        };
        let by_default = if spec.profile.has(Verb::Call) {
            Via::Host
        } else {
            Via::Bridge
        };
        let prefers_host =
            scenario.via.unwrap_or(by_default) == Via::Host || scenario.has_step(StepKind::Setup);
        match (on(Via::Host), on(Via::Bridge)) {
            (Some(Ok(host)), _) if prefers_host => Ok(host),
            (_, Some(Ok(bridge))) => Ok(bridge),
            (host, bridge) => host
                .or(bridge)
                .unwrap_or(Err(SkipReason::of(Ability::Connect))),
        }
    }
}

/// Whether a scenario takes the client's usual callback port, which other scenarios would want too.
pub fn holds_usual_port(scenario: &Scenario) -> bool {
    scenario
        .steps
        .first()
        .is_some_and(|step| step.kind() == StepKind::HoldPort)
}

/// About how many seconds a scenario may spend waiting by the clock.
pub fn stated_wait(scenario: &Scenario) -> u64 {
    let holds = scenario.all_faults().filter_map(|it| it.hold.as_ref()?.ms);
    let of_step = |step: &Step| match (&step.action, step.terms().patience) {
        (Action::Wait { seconds }, _) => seconds.unwrap_or_default().into(),
        (Action::Server(ServerAction::WaitForExpiry), _) => {
            scenario.auth.advertised_lifetime.unwrap_or_default()
        }
        (_, Patience::AtLeast(seconds)) if !step.terms().faults.is_empty() => seconds as u64,
        _ => 0,
    };
    let waits = holds.map(|ms| ms / 1000);
    (waits.chain(scenario.steps.iter().map(of_step))).fold(0, u64::saturating_add)
}

/// Whether a fault edits a token's lifetime in a reply, which could hide a short life from the client.
fn sets_lifetime(fault: &Fault) -> bool {
    let Some(patch) = &fault.patch else {
        return false;
    };
    let mut keys = patch.set.keys().chain(&patch.null).chain(&patch.remove);
    keys.any(|key| key.ends_with("expires_in"))
}

/// A client on one of its paths.
struct Fit<'a> {
    spec: &'a ClientSpec,
    client: Box<dyn Client>,
    via: Via,
    https: bool,
    habits: &'a Habits,
}

impl Fit<'_> {
    fn plan(mut self, scenario: &Scenario) -> Result<Plan, SkipReason> {
        let mut needs = scenario.needs.clone();
        needs.extend(scenario.given.needs());
        needs.extend(scenario.has_step(StepKind::Setup).then_some(Ability::Setup));
        let needs_tls =
            scenario.has_bad_certificate() || scenario.network.http2 || scenario.network.proxy;
        needs.extend(needs_tls.then_some(Ability::Https));
        needs.extend(
            scenario
                .needs_resource_metadata()
                .then_some(Ability::ResourceMetadata),
        );
        // One process cannot be made to wait for a short life to run out.
        let cannot_wait = self.spec.keeps_nothing() && !self.client.login_lasts();
        let provokes_by_401 = scenario.has_step(StepKind::ProvokeRefresh)
            && (cannot_wait || scenario.all_faults().any(sets_lifetime));
        needs.extend(provokes_by_401.then_some(Ability::RefreshOn401));
        let mut steps = Vec::new();
        for (index, step) in scenario.steps.iter().enumerate() {
            let forgets_login = step.kind() == StepKind::Restart && !self.has(Ability::Store);
            if forgets_login || step.only_if.is_some_and(|ability| !self.has(ability)) {
                continue;
            }
            let logs_in_by_use = step.kind() == StepKind::Login && !self.has(Ability::Login);
            // Before any login, a port is held with no other scenario running, so it may be a fixed one.
            let is_first_hold = index == 0 && step.kind() == StepKind::HoldPort;
            // Nor need an application that runs throughout have a store, unless it is restarted.
            let runs_on =
                self.spec.profile.is_web() && !self.client.stops_to_turn() && step.task().is_some();
            needs.extend(step.needs().into_iter().filter(|need| match need {
                Ability::FreePort => !is_first_hold,
                Ability::Store => !runs_on,
                _ => true,
            }));
            needs.extend(logs_in_by_use.then_some(Ability::Connect));
            let planned = Planned {
                index,
                step: step.clone(),
            };
            steps.extend(std::iter::repeat_n(
                planned,
                step.repeat.unwrap_or(1) as usize,
            ));
        }
        if self.spec.profile.is_web() {
            let in_processes = |it: &Planned| {
                matches!(
                    it.step.call().map(|it| it.callers),
                    Some(Callers::InNewProcesses(_))
                )
            };
            let misfits = [
                (needs.contains(&Ability::Setup), "an extension"),
                (needs.contains(&Ability::Bridge), "a stdio bridge"),
                (steps.iter().any(in_processes), "several processes"),
            ];
            if let Some((_, what)) = misfits.into_iter().find(|(is_so, _)| *is_so) {
                return Err(SkipReason::unmet(format!(
                    "this scenario is about {what}, and the client is one web application"
                )));
            }
        }
        if let Some(missing) = needs.iter().find(|ability| !self.has(**ability)) {
            let by_habit = self.habits.against(*missing);
            let because = format!("this scenario needs `{missing}`");
            return Err(
                by_habit.map_or_else(|| SkipReason::of(*missing), |it| lack_of(it, &because))
            );
        }
        if !steps
            .iter()
            .any(|planned| planned.step.kind().reaches_stage())
        {
            return Err(SkipReason::unmet(
                "every step that would run the client is left out for it",
            ));
        }
        let needs_store = needs.contains(&Ability::Store);
        self.client.accept(&steps)?;
        Ok(Plan {
            via: self.via,
            steps,
            needs_store,
            refreshes_by_clock: !self.has(Ability::RefreshOn401),
            pause: self.habits.pause,
            usual_port: None,
            is_unwatchable: self.habits.found.contains(&Habit::Unwatchable),
            follows_reads: false,
            learned_store: self.habits.store.clone(),
            runs_alone: self.habits.found.contains(&Habit::FixedPort),
            client: self.client,
        })
    }

    fn has(&self, ability: Ability) -> bool {
        let (profile, can) = (&self.spec.profile, |verb| self.client.can(verb));
        match ability {
            _ if self.habits.against(ability).is_some() => false,
            Ability::Store => !self.spec.keeps_nothing(),
            Ability::Call => can(Verb::Call),
            Ability::Connect => can(Verb::Call) || can(Verb::Connect),
            Ability::Receipt => can(Verb::Call) && self.spec.attachment != Attachment::Command,
            Ability::FreePort => !profile.serial,
            Ability::Servers => profile.tells_servers_apart(),
            Ability::Users => {
                profile.features.contains(&ability) && self.client.tells_users_apart()
            }
            Ability::Web => profile.is_web(),
            Ability::Native => !profile.is_web(),
            Ability::Parallel => self.client.takes_calls_at_once(),
            Ability::HeaderSecret => profile.has_placeholder("header_secret"),
            Ability::Scope => profile.has_placeholder("scope"),
            Ability::RedirectUri => profile.has_placeholder("redirect_uri"),
            Ability::ClientMetadata => profile.client_metadata.is_some(),
            Ability::Https => self.https,
            Ability::Host => self.via == Via::Host,
            Ability::Bridge => self.via == Via::Bridge,
            Ability::Login => can(Verb::Login),
            Ability::Logout => can(Verb::Logout),
            Ability::Status => can(Verb::Status),
            Ability::Capabilities => can(Verb::Capabilities),
            Ability::Setup => profile.has(Verb::Setup),
            Ability::Disconnect => can(Verb::Disconnect),
            usual if usual.is_usual() => !profile.lacks.contains(&usual),
            feature => profile.features.contains(&feature),
        }
    }
}
