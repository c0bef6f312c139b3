//! Puts the profile's settings, a provider's and those of the client's habits under a scenario.
//! A setting that the scenario states is never changed.

use authstage_judge::record::Lack;
use authstage_judge::{Judgement, is_leak_rule};
use authstage_scenarios::model::{Loaded, Provider, Scenario, ScenarioFile, Via};
use authstage_scenarios::text::Source;

use crate::habits::{Habit, Habits};
use crate::official::Official;
use crate::profile::FixedUrl;
use crate::spec::ClientSpec;

#[derive(Clone, Copy)]
pub struct Layers<'a> {
    pub spec: &'a ClientSpec,
    pub provider: Option<&'static Provider>,
    pub habits: &'a Habits,
}

impl Layers<'_> {
    /// The scenario as it is to be run, unless it states a setting that the client cannot work with.
    pub fn adapt(self, loaded: &Loaded) -> Result<Loaded, Lack> {
        let (mut scenario, source) = (loaded.scenario.clone(), &loaded.source);
        if let Some(provider) = self.provider.filter(|_| scenario.provider.is_none()) {
            provider.apply(&mut scenario, source);
        }
        self.put_under(&mut scenario, source, &loaded.scenario);
        Official::of(self.spec, &loaded.scenario).narrow(&mut scenario);
        if let Some(url) = &self.spec.profile.url {
            fit_to_url(&mut scenario, source, url)?;
        }
        for habit in self.bearing_on(&loaded.scenario) {
            let is_owner = habit.about().owner == Some(loaded.name.as_str());
            if let Some(key) = habit
                .settings()
                .overridden_in(&scenario)
                .filter(|_| !is_owner)
            {
                return Err(lack_of(
                    habit,
                    &format!("this scenario sets `{key}` otherwise"),
                ));
            }
        }
        scenario.check_settings().map_err(|(_, why)| {
            Lack::unmet(format!(
                "its settings do not go with those put under it: {why}"
            ))
        })?;
        Ok(Loaded {
            scenario,
            ..loaded.clone()
        })
    }

    /// The control run of a scenario as it was written. The provider's quirks are on trial, so it has none.
    pub fn control_run(self, written: &Scenario, via: Via) -> ScenarioFile {
        let mut file = written.control_run(via);
        self.put_under(&mut file, &Source::new("", ""), written);
        file
    }

    pub fn bearing_on(self, scenario: &Scenario) -> impl Iterator<Item = Habit> {
        (self.habits.found.iter().copied()).filter(|habit| habit.bears_on(scenario))
    }

    fn put_under<S>(self, scenario: &mut Scenario<S>, source: &Source, written: &Scenario) {
        self.spec.profile.settings().put_under(scenario, source);
        for habit in self.bearing_on(written) {
            habit.settings().put_under(scenario, source);
        }
        let official = Official::of(self.spec, written);
        official.settings().put_under(scenario, source);
    }
}

fn fit_to_url(scenario: &mut Scenario, source: &Source, url: &FixedUrl) -> Result<(), Lack> {
    let names = |text: &str| source.text.contains(text);
    let misfits = [
        (scenario.second.is_some(), "needs a second one"),
        (
            scenario.mcp.path != url.path() || scenario.given.url_query.is_some(),
            "needs another",
        ),
        (
            url.path().is_empty() && names("oauth-protected-resource"),
            "needs one with a path",
        ),
        (
            names("{{token_endpoint_by_ip}}"),
            "needs a server on loopback",
        ),
    ];
    if let Some((_, why)) = misfits.into_iter().find(|(is_so, _)| *is_so) {
        return Err(Lack::unmet(format!(
            "the client's URL is fixed, and this scenario {why}"
        )));
    }
    scenario.given.url_query = url.0.query().map(String::from);
    Ok(())
}

/// Why a scenario is skipped for a client with this habit.
pub fn lack_of(habit: Habit, because: &str) -> Lack {
    let about = habit.about();
    let owner = about
        .owner
        .map(|owner| format!("; see {owner}"))
        .unwrap_or_default();
    Lack::unmet(format!("the client {}, and {because}{owner}", about.does))
}

/// Why a run proves nothing, if settings that were put under it left the client no refresh token.
pub fn refresh_withheld(
    written: &Scenario,
    adapted: &Scenario,
    judgement: &Judgement,
) -> Option<Lack> {
    let (own, used) = (&written.auth, &adapted.auth);
    let is_adapted =
        (own.refresh, &own.refresh_only_with) != (used.refresh, &used.refresh_only_with);
    let rules = || judgement.findings().map(|it| it.rule.as_str());
    (is_adapted && rules().any(|it| it == "refresh/not-asked-for") && !rules().any(is_leak_rule))
        .then(|| Lack::unmet("under the settings of the profile or of `--provider`, the login brings no refresh token"))
}
