//! Fits a scenario's steps to one client, or says what the client lacks.

pub mod adapt;
pub mod habits;

use std::sync::Arc;
use std::time::Duration;

use authstage_fake_as::AuthMethod;
use authstage_judge::LearnedStore;
use authstage_judge::record::{Planned, SkipReason, Verb};
use authstage_scenarios::model::{
    Ability, Action, Patience, Scenario, ServerAction, Step, StepKind, Via,
};
use authstage_wire::Fault;

use crate::clients::client::Shape;
use crate::clients::shape_of;
use crate::plan::adapt::lack_of;
use crate::plan::habits::{Habit, Habits};
use crate::profile::spec::ClientSpec;

#[derive(Clone)]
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
    pub(crate) shape: Shape,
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
            let fit = Fit {
                spec,
                shape: shape_of(spec, scenario, via)?,
                via,
                https,
                habits,
            };
            Some(fit.plan(scenario))
        };
        let by_default = if spec.profile.has(Verb::Call) {
            Via::Host
        } else {
            Via::Bridge
        };
        let prefers_host =
            scenario.via.unwrap_or(by_default) == Via::Host || scenario.has_step(StepKind::Setup);
        let misfit = match (on(Via::Host), on(Via::Bridge)) {
            (Some(Ok(host)), _) if prefers_host => return Ok(host),
            (_, Some(Ok(plan))) | (Some(Ok(plan)), _) => return Ok(plan),
            // A path whose shape fits is the one on which the scenario could be made to run.
            (Some(Err(lack @ Misfit::Lack(_))), _) | (_, Some(Err(lack @ Misfit::Lack(_)))) => lack,
            (_, Some(Err(bridge))) if !prefers_host => bridge,
            (Some(Err(misfit)), _) | (_, Some(Err(misfit))) => misfit,
            (None, None) => Misfit::Lack(SkipReason::of(Ability::Connect)),
        };
        Err(match misfit {
            Misfit::Shape(name) => {
                SkipReason::unmet(format!("this scenario does not apply to {name}"))
            }
            Misfit::Lack(reason) => reason,
        })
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

/// Why a client cannot take a scenario on one of its paths.
enum Misfit {
    /// No key of the profile would help, short of making it another kind of client.
    Shape(&'static str),
    Lack(SkipReason),
}

/// Whether a fault edits a token's lifetime in a reply, which could hide a short life from the client.
fn sets_lifetime(fault: &Fault) -> bool {
    let Some(patch) = &fault.patch else {
        return false;
    };
    let mut keys = patch.set.keys().chain(&patch.null).chain(&patch.remove);
    keys.any(|key| key.trim_start_matches('/') == "expires_in")
}

/// A client on one of its paths.
struct Fit<'a> {
    spec: &'a Arc<ClientSpec>,
    shape: Shape,
    via: Via,
    https: bool,
    habits: &'a Habits,
}

impl Fit<'_> {
    fn plan(self, scenario: &Scenario) -> Result<Plan, Misfit> {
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
        let cannot_wait = !self.shape.login_lasts;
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
            let runs_on = !self.shape.stops_to_turn && step.task().is_some();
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
        let needs_store = needs.contains(&Ability::Store);
        needs.retain(|ability| !self.has(*ability));
        // A `setup` command would make the client an extension.
        let is_of_shape = |need: &Ability| !self.shape.allows(*need) || *need == Ability::Setup;
        if needs.iter().any(is_of_shape)
            || (cannot_wait
                && [StepKind::Sleep, StepKind::Run]
                    .iter()
                    .any(|it| scenario.has_step(*it)))
            || (self.shape.start)(self.spec, scenario, &steps).is_none()
        {
            return Err(Misfit::Shape(self.shape.name));
        }
        if let Some(missing) = needs.first() {
            return Err(Misfit::Lack(self.why_missing(*missing)));
        }
        if self.withholds_secret(scenario) {
            return Err(Misfit::Lack(SkipReason {
                reason: "the client is given its id, but not the secret that goes with it".into(),
                enabled_by: Some("{{client_secret}} in the client's settings".into()),
            }));
        }
        if !steps
            .iter()
            .any(|planned| planned.step.kind().reaches_stage())
        {
            return Err(Misfit::Lack(SkipReason::unmet(
                "none of the scenario's steps applies to this client",
            )));
        }
        Ok(Plan {
            via: self.via,
            steps,
            needs_store,
            refreshes_by_clock: !self.has(Ability::RefreshOn401),
            pause: self.habits.pause(),
            usual_port: None,
            is_unwatchable: self.habits.found.contains(&Habit::Unwatchable),
            follows_reads: false,
            learned_store: self.habits.store.clone(),
            runs_alone: self.habits.found.contains(&Habit::FixedPort),
            shape: self.shape,
        })
    }

    fn withholds_secret(&self, scenario: &Scenario) -> bool {
        let is_given = |name| self.spec.profile.has_placeholder(name);
        let has_secret = (scenario.auth.pre_registered.as_ref()).is_some_and(|client| {
            matches!(client.auth_method, AuthMethod::Basic | AuthMethod::Post)
        });
        let is_needed = scenario.needs.iter().any(|need| need.is_feature());
        is_needed
            && has_secret
            && is_given("client_id")
            && !is_given("client_secret")
            && !is_given("context")
    }

    fn why_missing(&self, ability: Ability) -> SkipReason {
        match self.habits.against(ability) {
            Some(habit) => lack_of(habit, &format!("this scenario needs `{ability}`")),
            // The profile has `credentials` already, and says by it that there is no store.
            None if ability == Ability::Store => SkipReason {
                enabled_by: None,
                ..SkipReason::of(ability)
            },
            None => SkipReason::of(ability),
        }
    }

    fn has(&self, ability: Ability) -> bool {
        let profile = &self.spec.profile;
        let can_call = self.shape.relays_calls || profile.has(Verb::Call);
        match ability {
            _ if !self.shape.allows(ability) || self.habits.against(ability).is_some() => false,
            Ability::Host
            | Ability::Bridge
            | Ability::Web
            | Ability::Native
            | Ability::Parallel => true,
            Ability::Store => !self.spec.keeps_nothing(),
            Ability::Call | Ability::Receipt => can_call,
            Ability::Connect => can_call || profile.has(Verb::Connect),
            Ability::FreePort => !profile.serial,
            Ability::Keyring => profile.keyring,
            Ability::Servers => profile.tells_servers_apart(),
            Ability::HeaderSecret => profile.has_placeholder("header_secret"),
            Ability::Scope => profile.has_placeholder("scope"),
            Ability::RedirectUri => profile.has_placeholder("redirect_uri"),
            Ability::ClientMetadata => profile.client_metadata.is_some(),
            Ability::Https => self.https,
            Ability::Login => profile.has(Verb::Login),
            Ability::Logout => profile.has(Verb::Logout),
            Ability::Status => profile.has(Verb::Status),
            Ability::Capabilities => profile.has(Verb::Capabilities),
            Ability::Setup => profile.has(Verb::Setup),
            Ability::Disconnect => profile.has(Verb::Disconnect),
            usual if usual.is_usual() => !profile.lacks.contains(&usual),
            feature => profile.features.contains(&feature),
        }
    }
}
