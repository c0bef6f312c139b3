//! Fits a scenario's abstract steps to the shape of one client, or says what the client lacks.

use std::ops::Range;

use authstage_scenarios::{Ability, Action, Outcome, Scenario, Step, Via};

use crate::client::{Client, Shape};
use crate::profile::Verb;

/// A client that keeps nothing sends `tools/list` and `tools/call`, so one run has room for two calls.
const CALLS_IN_ONE_RUN: usize = 2;

/// Why a scenario says nothing about a client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lack {
    pub reason: String,
    /// What would let the scenario run.
    pub enabled_by: Option<String>,
}

impl Lack {
    /// A working client that never met what the scenario is about.
    pub fn unmet(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            enabled_by: None,
        }
    }

    pub fn of(ability: Ability) -> Self {
        let command = |key: &str| {
            (
                format!("the client has no `{key}` command"),
                format!("commands.{key}"),
            )
        };
        let (reason, enabled_by) = match ability {
            usual if usual.is_usual() => (
                format!("the profile lacks `{usual}`"),
                format!("lacks without \"{usual}\""),
            ),
            feature if feature.is_feature() => (
                format!("the profile does not have the feature `{feature}`"),
                format!("features = [\"{feature}\"]"),
            ),
            Ability::Store => (
                "the client keeps no credentials between runs".into(),
                "credentials".into(),
            ),
            Ability::Connect | Ability::Call => command("call"),
            Ability::Receipt => (
                "the client need not show a tool's reply".into(),
                "commands.call".into(),
            ),
            Ability::Host => ("the client is only a bridge".into(), "commands.call".into()),
            Ability::FreePort => (
                "the client's callback port is fixed".into(),
                "serial = false".into(),
            ),
            Ability::Https => (
                "the stage serves plain HTTP".into(),
                "a run without --http".into(),
            ),
            other => command(&other.to_string()),
        };
        Self {
            reason,
            enabled_by: Some(enabled_by),
        }
    }
}

/// A step to take, with its position in the scenario file.
#[derive(Debug, Clone, Default)]
pub struct Planned {
    pub index: usize,
    pub step: Step,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub via: Via,
    /// With repeats unrolled, and without the steps that this client leaves out.
    pub steps: Vec<Planned>,
    /// For a client that keeps nothing: the steps that each of its runs stands for.
    pub runs: Vec<Range<usize>>,
    pub needs_store: bool,
    /// Whether the steps go through an extension's `setup`.
    pub is_extension: bool,
}

impl Plan {
    pub fn new(scenario: &Scenario, client: &Client, https: bool) -> Result<Self, Lack> {
        let has = |verb| client.profile.has(verb);
        let has_host = [Verb::Login, Verb::Call, Verb::Connect, Verb::Setup]
            .into_iter()
            .any(has);
        let preferred = scenario.via.unwrap_or(if has(Verb::Call) {
            Via::Host
        } else {
            Via::Bridge
        });
        let is_extension = scenario
            .steps
            .iter()
            .any(|step| step.action == Action::Setup);
        let on = |via| {
            Fit {
                client,
                via,
                https,
                is_extension,
            }
            .plan(scenario)
        };
        match (has_host, has(Verb::Bridge)) {
            (true, true) if preferred == Via::Host || is_extension => {
                on(Via::Host).or_else(|lack| on(Via::Bridge).map_err(|_| lack))
            }
            (true, true) => on(Via::Bridge).or_else(|_| on(Via::Host)),
            (false, _) => on(Via::Bridge),
            (true, false) => on(Via::Host),
        }
    }
}

/// A client on one of its paths.
struct Fit<'a> {
    client: &'a Client,
    via: Via,
    https: bool,
    is_extension: bool,
}

impl Fit<'_> {
    fn plan(&self, scenario: &Scenario) -> Result<Plan, Lack> {
        let mut needs = scenario.needs.clone();
        needs.extend(self.is_extension.then_some(Ability::Setup));
        needs.extend(scenario.has_bad_certificate().then_some(Ability::Https));
        let mut steps = Vec::new();
        for (index, step) in scenario.steps.iter().enumerate() {
            let forgets_login = step.action == Action::Restart && !self.has(Ability::Store);
            if forgets_login || step.only_if.is_some_and(|ability| !self.has(ability)) {
                continue;
            }
            needs.extend(step.needs());
            needs.extend(
                (step.action == Action::Login && !self.has(Ability::Login))
                    .then_some(Ability::Connect),
            );
            steps.extend((0..step.repeat.unwrap_or(1)).map(|_| Planned {
                index,
                step: step.clone(),
            }));
        }
        if let Some(missing) = needs.iter().find(|ability| !self.has(**ability)) {
            return Err(Lack::of(*missing));
        }
        if !steps
            .iter()
            .any(|planned| planned.step.action.reaches_stage())
        {
            return Err(Lack::unmet(
                "every step that would run the client is left out for it",
            ));
        }
        let runs = if self.is_one_run() {
            runs_of(&steps).ok_or_else(|| Lack::of(Ability::Store))?
        } else {
            Vec::new()
        };
        Ok(Plan {
            via: self.via,
            steps,
            runs,
            needs_store: needs.contains(&Ability::Store),
            is_extension: self.is_extension,
        })
    }

    fn is_one_run(&self) -> bool {
        self.via == Via::Host && self.client.keeps_nothing() && !self.is_extension
    }

    fn has(&self, ability: Ability) -> bool {
        let profile = &self.client.profile;
        let on_host = |verb| self.via == Via::Host && !self.is_one_run() && profile.has(verb);
        match ability {
            Ability::Store => !self.client.keeps_nothing(),
            Ability::Call => {
                self.via == Via::Bridge || self.is_extension || profile.has(Verb::Call)
            }
            Ability::Connect => self.has(Ability::Call) || profile.has(Verb::Connect),
            Ability::Receipt => self.has(Ability::Call) && self.client.shape != Shape::Command,
            Ability::FreePort => !profile.serial,
            Ability::Https => self.https,
            Ability::Host => self.via == Via::Host,
            Ability::Bridge => self.via == Via::Bridge,
            Ability::Login => on_host(Verb::Login),
            Ability::Logout => on_host(Verb::Logout),
            Ability::Status => on_host(Verb::Status),
            Ability::Capabilities => on_host(Verb::Capabilities),
            Ability::Setup => profile.has(Verb::Setup),
            Ability::Disconnect => profile.has(Verb::Disconnect),
            usual if usual.is_usual() => !profile.lacks.contains(&usual),
            feature => profile.features.contains(&feature),
        }
    }
}

/// Groups steps into runs that each start with a login. None if a call needs an earlier run's tokens.
fn runs_of(steps: &[Planned]) -> Option<Vec<Range<usize>>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (position, Planned { step, .. }) in steps.iter().enumerate() {
        if step.action == Action::Login
            || (step.action == Action::Call && (step.fresh || runs.is_empty()))
        {
            runs.push(position..position + 1);
        } else if step.action == Action::Call {
            let run = runs.last_mut()?;
            let so_far = || {
                steps[run.start..position]
                    .iter()
                    .map(|planned| &planned.step)
            };
            let calls = || so_far().filter(|step| step.action == Action::Call);
            // A call that may fail may end the process, and its faults are meant for a real tool call.
            let goes_on =
                calls().all(|call| call.outcome == Outcome::Success && call.faults.is_empty());
            let can_cue =
                so_far().all(|step| step.action.reaches_stage() || step.action.is_server_side());
            (goes_on && can_cue && calls().count() < CALLS_IN_ONE_RUN).then_some(())?;
            run.end = position + 1;
        }
    }
    Some(runs)
}
