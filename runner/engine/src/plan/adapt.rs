//! Puts the profile's settings, a provider's and those of the client's habits under a scenario.
//! A setting that the scenario states is never changed.

use authstage_fake_as::Refresh;
use authstage_judge::Judgement;
use authstage_judge::record::SkipReason;
use authstage_report::{StepOutcome, is_leak_rule};
use authstage_scenarios::model::{
    Control, Loaded, Provider, Scenario, ScenarioFile, SettingsTables, StepKind, Via,
};

use crate::plan::habits::{Habit, Habits};
use crate::profile::FixedUrl;
use crate::profile::official::Official;
use crate::profile::spec::ClientSpec;

/// What goes under a scenario's own settings. Each field wins over those after it.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    pub provider: Option<&'a Provider>,
    pub spec: &'a ClientSpec,
    pub habits: &'a Habits,
}

impl Layers<'_> {
    /// The scenario as it is to be run, unless it states a setting that the client cannot work with.
    pub fn adapt(self, written: &Loaded) -> Result<Loaded, SkipReason> {
        let mut loaded = written.clone();
        let Loaded {
            scenario, settings, ..
        } = &mut loaded;
        if let Some(provider) = self.provider
            && scenario.provider.is_none()
        {
            settings.fill_from(provider.settings().map_err(unfit)?);
            provider.add_needs_and_faults(scenario);
        }
        self.fill_from_client(settings, &written.scenario)
            .map_err(unfit)?;
        scenario.set_settings(settings).map_err(unfit)?;
        Official::of(self.spec, &written.scenario).narrow(scenario);
        if let Some(url) = &self.spec.profile.url {
            fit_to_url(scenario, &written.scenario, url)?;
        }
        for habit in self.habits.bearing_on(&written.scenario) {
            let is_owner = habit.about().owner == Some(written.name.as_str());
            let wanted = habit.settings().tables().map_err(unfit)?;
            if !is_owner && let Some(key) = settings.first_conflict(&wanted) {
                return Err(lack_of(
                    habit,
                    &format!("this scenario sets `{key}` otherwise"),
                ));
            }
        }
        scenario.check_settings().map_err(|(_, why)| unfit(why))?;
        Ok(loaded)
    }

    /// The control run of a scenario as it was written. It shows that the client works without the
    /// provider's quirks, so it gets only the client's own settings.
    pub fn control_run(self, written: &Scenario, via: Via) -> Result<ScenarioFile, String> {
        let mut file = written.control_run(via);
        let (auth, mcp) = (file.auth.clone(), file.mcp.clone());
        let mut settings = Control { auth, mcp }.tables()?;
        self.fill_from_client(&mut settings, written)?;
        file.set_settings(&settings)?;
        Ok(file)
    }

    /// Adds the settings of the profile, then those of the habits, then those of the official suite.
    fn fill_from_client(
        self,
        settings: &mut SettingsTables,
        written: &Scenario,
    ) -> Result<(), String> {
        settings.fill_from(self.spec.profile.settings().tables()?);
        for habit in self.habits.bearing_on(written) {
            settings.fill_from(habit.settings().tables()?);
        }
        settings.fill_from(Official::of(self.spec, written).settings().tables()?);
        Ok(())
    }
}

fn unfit(why: String) -> SkipReason {
    SkipReason::unmet(format!(
        "its settings conflict with those of the profile or the provider: {why}"
    ))
}

/// Gives the scenario the query of the client's fixed URL, unless it cannot be run at that URL.
fn fit_to_url(
    scenario: &mut Scenario,
    written: &Scenario,
    url: &FixedUrl,
) -> Result<(), SkipReason> {
    // For a resource at the root, the metadata's two well-known paths are the same one.
    let names_metadata_path = |text: &&str| text.contains("oauth-protected-resource");
    let why = if scenario.second.is_some() {
        "needs a second one"
    } else if scenario.mcp.path != url.path() || scenario.given.url_query.is_some() {
        "needs another"
    } else if url.path().is_empty() && written.templates().iter().any(names_metadata_path) {
        "needs one with a path"
    } else if written.uses_placeholder("token_endpoint_by_ip") {
        "needs a server on loopback"
    } else {
        scenario.given.url_query = url.0.query().map(String::from);
        return Ok(());
    };
    Err(SkipReason::unmet(format!(
        "the client's URL is fixed, and this scenario {why}"
    )))
}

/// Why a scenario is skipped for a client with this habit.
pub fn lack_of(habit: Habit, because: &str) -> SkipReason {
    let about = habit.about();
    let owner = about
        .owner
        .map(|owner| format!("; see {owner}"))
        .unwrap_or_default();
    SkipReason::unmet(format!("the client {}, and {because}{owner}", about.does))
}

/// Why a run proves nothing, if settings that were put under it left the client no refresh token.
pub fn refresh_withheld(
    written: &Scenario,
    adapted: &Scenario,
    judgement: &Judgement,
) -> Option<SkipReason> {
    let (own, used) = (&written.auth, &adapted.auth);
    let is_adapted =
        (own.refresh, &own.refresh_only_with) != (used.refresh, &used.refresh_only_with);
    let rules = || judgement.findings().map(|finding| finding.rule.as_str());
    (is_adapted && rules().any(|rule| rule == "refresh/not-asked-for") && !rules().any(is_leak_rule))
        .then(|| SkipReason::unmet("under the settings of the profile or of `--provider`, the login brings no refresh token"))
}

/// Why a run proves nothing, if the short life that stands in for an expiry kept the client from
/// logging in. With no refresh token, a client may well take such a token for expired.
pub fn life_too_short(
    scenario: &Scenario,
    refreshes_by_clock: bool,
    judgement: &Judgement,
) -> Option<SkipReason> {
    let is_shortened = refreshes_by_clock && scenario.has_step(StepKind::ProvokeRefresh);
    let first = judgement.steps.first();
    let could_not_log_in = first.is_some_and(|step| step.outcome == StepOutcome::Failed);
    let has_leak = judgement.findings().any(|it| is_leak_rule(&it.rule));
    (is_shortened && scenario.auth.refresh == Refresh::None && could_not_log_in && !has_leak).then(|| {
        SkipReason::unmet(
            "no refresh can be provoked: the client refreshes only by its clock, and does not use a short-lived token",
        )
    })
}
