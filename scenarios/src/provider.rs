//! Presets that make the stage bend the specs as a real provider is said to.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use authstage_wire::Fault;
use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::text::did_you_mean;
use crate::{Ability, Scenario};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/providers");

/// Settings and faults that are modelled on one provider. None was observed first-hand.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// The provider's own name.
    pub modelled_on: String,
    /// What the preset reproduces.
    pub quirks: Vec<Quirk>,
    #[serde(default)]
    pub needs: Vec<Ability>,
    #[serde(default, rename = "as")]
    pub auth: authstage_fake_as::Settings,
    #[serde(default)]
    pub mcp: authstage_fake_mcp::Settings,
    #[serde(default, rename = "fault")]
    pub faults: Vec<Fault>,
}

/// One way in which a provider is unusual.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quirk {
    pub what: String,
    pub evidence: Evidence,
}

/// Where a quirk is known from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Evidence {
    /// The provider's own documentation.
    Documentation,
    /// Someone else's public report, which may be out of date.
    Report,
}

/// Every preset, by the name that `provider` and `--provider` take.
pub fn providers() -> &'static BTreeMap<String, Provider> {
    static ALL: LazyLock<BTreeMap<String, Provider>> =
        LazyLock::new(|| FILES.files().map(parse).collect());
    &ALL
}

fn parse(file: &include_dir::File<'_>) -> (String, Provider) {
    let name = file.path().with_extension("").display().to_string();
    // The files are compiled in, and every test run parses them.
    let provider =
        toml::from_slice(file.contents()).unwrap_or_else(|error| panic!("{name}: {error}"));
    (name, provider)
}

impl Provider {
    /// Looks a preset up. The error suggests the nearest name, or lists them all.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        providers().get(name).ok_or_else(|| {
            let names = || providers().keys().map(String::as_str);
            let all = || format!("there are {}", names().collect::<Vec<_>>().join(", "));
            let hint = did_you_mean(name, names()).unwrap_or_else(all);
            format!("unknown provider `{}`; {hint}", name.escape_debug())
        })
    }

    /// Puts the preset under a scenario, whose own settings win where they are not the default.
    pub fn apply(&self, scenario: &mut Scenario) {
        scenario.auth = overlaid(&self.auth, &scenario.auth);
        scenario.mcp = overlaid(&self.mcp, &scenario.mcp);
        for need in &self.needs {
            if !scenario.needs.contains(need) {
                scenario.needs.push(*need);
            }
        }
        // A quirk is there throughout, whether or not the steps come across it.
        for fault in &self.faults {
            let fault = Fault {
                optional: true,
                ..fault.clone()
            };
            if !scenario.faults.contains(&fault) {
                scenario.faults.push(fault);
            }
        }
        // The quirks are what is on trial, so the control run must do without them.
        scenario.control.get_or_insert_default();
    }
}

fn overlaid<T: Clone + Default + Serialize + DeserializeOwned>(preset: &T, own: &T) -> T {
    let (mut merged, default) = (json!(preset), json!(T::default()));
    for (key, value) in json!(own).as_object().into_iter().flatten() {
        if *value != default[key] {
            merged[key] = value.clone();
        }
    }
    serde_json::from_value(merged).unwrap_or_else(|_| own.clone())
}

#[cfg(test)]
mod tests {
    use crate::text::Source;
    use crate::{Catalogue, Loaded};

    use super::*;

    fn load(head: &str) -> Result<Scenario, String> {
        let text = format!("summary = 's'\nstep = [{{ do = 'login' }}]\n{head}");
        let loaded = Loaded::parse("test", Source::new("test.toml", text));
        loaded
            .map(|it| it.scenario)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn every_preset_is_valid_and_has_its_three_scenarios() {
        let catalogue = Catalogue::built_in();
        for (name, provider) in providers() {
            assert!(!provider.quirks.is_empty(), "{name} gives no evidence");
            for kind in ["login", "refresh", "dead-token"] {
                let entry = catalogue.get(&format!("providers/{name}-{kind}")).unwrap();
                assert_eq!(entry.load().unwrap().scenario.auth, provider.auth);
            }
        }
    }

    #[test]
    fn a_scenario_overrides_its_preset_and_survives_being_written_out() {
        let scenario = load("provider = 'okta'\n[as]\ngrace = 5").unwrap();
        let preset = &providers()["okta"];
        assert_eq!(
            (scenario.auth.grace, scenario.auth.reuse),
            (5, preset.auth.reuse)
        );
        assert_eq!(
            Loaded::from_scenario("again", &scenario).unwrap().scenario,
            scenario
        );
    }

    #[test]
    fn an_unknown_provider_gets_a_suggestion() {
        let error = load("provider = 'githb'").unwrap_err();
        assert!(
            error.contains("unknown provider `githb`") && error.contains("`github`"),
            "{error}"
        );
    }
}
