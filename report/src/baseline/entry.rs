//! One entry of a baseline, and the findings that it excuses.

use std::collections::HashSet;
use std::fmt;

use serde::Deserialize;

use crate::rule_group::is_judged_everywhere;
use crate::{Finding, Redacted, ScenarioResult};

/// In a `place`, this stands for any text.
pub(super) const ANY_TEXT: &str = "**";

/// A known bug. Each key that the entry has narrows it, and one that it lacks fits anything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    pub scenario: Option<String>,
    pub rule: Option<String>,
    /// The kind of secret that leaks.
    pub secret: Option<String>,
    /// Where the secret leaks.
    pub place: Option<String>,
    /// Whether the client only repeats what the server echoed.
    pub echoed: Option<bool>,
    /// The kind of step in which the client fails.
    pub step: Option<String>,
    /// Which mistake it is, under a rule that covers several.
    pub mistake: Option<String>,
    /// The entry is for this race, whichever of its rules a run happens to break.
    pub race: Option<String>,
    /// For an entry that holds in every scenario, the one that must pass before it is stale.
    pub seen_in: Option<String>,
    /// Why the bug is put up with. This text is only for people.
    pub reason: String,
    /// True if the bug shows only sometimes, so that a pass does not make the entry stale.
    #[serde(default)]
    pub flaky: bool,
    /// True if the entry was added after this run began, so that the run cannot show it to be stale.
    #[serde(skip)]
    pub(crate) is_spared: bool,
}

impl KnownFailure {
    /// The entry for a finding. A finding of several kinds of secret needs one for each.
    ///
    /// A rule in `steady` is broken without a race too. An entry for the race would then outlive
    /// the bug, and excuse a real race.
    pub(super) fn of(
        finding: &Finding,
        secret: Option<&Redacted>,
        scenario: &ScenarioResult,
        steady: &HashSet<&str>,
    ) -> Self {
        let text = |text: &Option<Redacted>| text.as_ref().map(Redacted::to_string);
        let print = &finding.fingerprint;
        let name = Some(scenario.name.to_string());
        let cause = scenario.cause_of(finding);
        let follows_race = cause.is_some_and(|cause| cause.fingerprint.race.is_some());
        let race = text(&print.race).filter(|_| !steady.contains(finding.rule.as_str()));
        let (scenario, seen_in) = match (&race, &print.place) {
            (Some(_), _) => (None, None),
            (None, Some(_)) => (None, name),
            (None, None) => (name, None),
        };
        Self {
            scenario,
            seen_in,
            rule: Some(finding.rule.to_string()),
            secret: secret.map(Redacted::to_string),
            place: text(&print.place),
            echoed: secret.and(print.place.as_ref()).map(|_| print.echoed),
            step: text(&print.step),
            mistake: text(&print.mistake),
            reason: finding.message.to_string(),
            flaky: (finding.flaky || follows_race) && race.is_none(),
            race,
            is_spared: false,
        }
    }

    /// What keeps the entry from being used, if anything does.
    pub fn flaw(&self) -> Option<&'static str> {
        if self.scenario.is_none() && self.rule.is_none() {
            Some("an entry needs a `scenario`, a `rule` or both")
        } else if self.reason.trim().is_empty() {
            Some("an entry needs a `reason`")
        } else {
            None
        }
    }

    /// The scenario whose pass shows that the bug is gone. None for an entry of a whole rule.
    pub fn witness(&self) -> Option<&str> {
        self.scenario.as_deref().or(self.seen_in.as_deref())
    }

    pub(super) fn is_for_whole_rule(&self) -> bool {
        self.witness().is_none() && self.race.is_none()
    }

    pub(super) fn concerns(&self, scenario: &ScenarioResult) -> bool {
        let name = self.scenario.as_deref();
        name.is_none_or(|name| scenario.name == name)
    }

    /// Whether the entry is for a finding, or for the leak of one kind of `secret` in it.
    ///
    /// A whole scenario is listed for its failures; a rule is listed at any level that can fail.
    pub(super) fn covers(
        &self,
        finding: &Finding,
        secret: Option<&Redacted>,
        strict: bool,
    ) -> bool {
        let print = &finding.fingerprint;
        let is_in_place = |pattern: &str| {
            let place = print.place.as_deref().unwrap_or_default();
            match pattern.split_once(ANY_TEXT) {
                Some((start, end)) => place.starts_with(start) && place.ends_with(end),
                None => place == pattern,
            }
        };
        finding.fails(strict || self.rule.is_some())
            && (self.race.is_some() || fits(&self.rule, Some(&finding.rule)))
            && fits(&self.race, print.race.as_ref())
            && fits(&self.secret, secret)
            && fits(&self.step, print.step.as_ref())
            && fits(&self.mistake, print.mistake.as_ref())
            && self.place.as_deref().is_none_or(is_in_place)
            && self.echoed.is_none_or(|echoed| echoed == print.echoed)
    }

    /// Whether the entry is for something that a scenario showed in passing. That is one bug
    /// wherever it shows, so the entry may name any scenario.
    pub(super) fn covers_observed(&self, finding: &Finding) -> bool {
        let print = &finding.fingerprint;
        let is_of_race = self.race.is_some() && fits(&self.race, print.race.as_ref());
        let is_of_rule = self.rule.as_deref() == Some(finding.rule.as_str());
        is_of_race || (is_of_rule && fits(&self.mistake, print.mistake.as_ref()))
    }

    /// Whether an entry for a symptom also stands for this cause. One that was written before the
    /// cause had a name must go on working, but a crash or a leak is always news.
    pub(super) fn speaks_for(&self, cause: &Finding) -> bool {
        let has_fingerprint = self.race.is_some() || self.place.is_some() || self.step.is_some();
        !has_fingerprint && !is_judged_everywhere(&cause.rule)
    }
}

impl fmt::Display for KnownFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.rule, &self.scenario) {
            (Some(rule), Some(scenario)) => write!(f, "rule {rule} in {scenario}"),
            (Some(rule), None) => write!(f, "rule {rule}"),
            (None, scenario) => f.write_str(scenario.as_deref().unwrap_or_default()),
        }?;
        let keys = [&self.secret, &self.place, &self.step, &self.mistake];
        let keys = keys.into_iter().flatten().map(String::as_str);
        match Vec::from_iter(keys.chain((self.echoed == Some(true)).then_some("echoed")))[..] {
            [] => Ok(()),
            ref keys => write!(f, " ({})", keys.join(", ")),
        }
    }
}

/// Whether an entry's key fits a finding. A key that the entry lacks fits anything.
fn fits(key: &Option<String>, found: Option<&Redacted>) -> bool {
    key.is_none() || key.as_deref() == found.map(Redacted::as_str)
}

/// The parts of a finding that each need an entry: its kinds of secret, or else the whole of it.
pub(super) fn parts_of(finding: &Finding) -> impl Iterator<Item = Option<&Redacted>> {
    let secrets = &finding.fingerprint.secrets;
    (secrets.iter().map(Some)).chain(secrets.is_empty().then_some(None))
}
