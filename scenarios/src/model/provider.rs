//! Presets that make the stage bend the specs as a real provider is said to.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use authstage_fake_as::Refresh;
use authstage_wire::Fault;
use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ability::Ability;
use super::scenario::{Control, Scenario};
use crate::shared::Quirk;
use crate::text::{Source, did_you_mean};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/providers");

/// Settings and faults that are modelled on one provider. None was observed first-hand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

    /// Puts the preset under a scenario. A setting of the scenario's wins if `source` states it, or
    /// if it is not the default.
    pub fn apply<S>(&self, scenario: &mut Scenario<S>, source: &Source) {
        let (auth, mcp) = (self.auth.clone(), self.mcp.clone());
        Control { auth, mcp }.put_under(scenario, source);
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

impl Control {
    /// Gives a scenario these settings, where it has the default and `source` does not state it.
    pub fn put_under<S>(&self, scenario: &mut Scenario<S>, source: &Source) {
        if *self != Self::default() {
            let file: toml::Table = source.parse().unwrap_or_default();
            let own = scenario.auth.clone();
            scenario.auth = overlaid(&self.auth, &own, file.get("as"));
            scenario.mcp = overlaid(&self.mcp, &scenario.mcp, file.get("mcp"));
            // What a second use of a rotated token costs means nothing where none is rotated.
            if own.refresh != Refresh::Rotate {
                scenario.auth.reuse = own.reuse;
            }
        }
    }

    /// The first of these settings that a scenario has otherwise. A longer list will do.
    pub fn overridden_in<S>(&self, scenario: &Scenario<S>) -> Option<String> {
        let tables = |auth, mcp| json!({ "as": auth, "mcp": mcp });
        let default = Self::default();
        let (default, actual) = (
            tables(&default.auth, &default.mcp),
            tables(&scenario.auth, &scenario.mcp),
        );
        let wanted = tables(&self.auth, &self.mcp);
        ["as", "mcp"].into_iter().find_map(|table| {
            let (key, _) = wanted[table].as_object()?.iter().find(|(key, wanted)| {
                let (actual, default) = (&actual[table][key], &default[table][key]);
                let lists = wanted.as_array().zip(actual.as_array());
                let has_all = lists
                    .is_some_and(|(wanted, actual)| wanted.iter().all(|it| actual.contains(it)));
                *wanted != default && *wanted != actual && !has_all
            })?;
            Some(format!("{table}.{key}"))
        })
    }
}

pub(crate) fn overlaid<T>(preset: &T, own: &T, stated: Option<&toml::Value>) -> T
where
    T: Clone + Default + Serialize + DeserializeOwned,
{
    let (mut merged, default) = (json!(preset), json!(T::default()));
    for (key, value) in json!(own).as_object().into_iter().flatten() {
        if *value != default[key] || stated.is_some_and(|table| table.get(key).is_some()) {
            merged[key] = value.clone();
        }
    }
    serde_json::from_value(merged).unwrap_or_else(|_| own.clone())
}
