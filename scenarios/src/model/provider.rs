//! Presets that make the stage bend the specs as a real provider is said to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use authstage_wire::Fault;
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use super::ability::Ability;
use super::file_kind::is_toml;
use super::scenario::Scenario;
use super::settings::{Control, SettingsTables};
use crate::text::{FileError, Source, did_you_mean};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/providers");

/// Settings and faults that are modelled on one provider. No built-in one was observed first-hand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Provider {
    /// The provider's own name.
    pub modelled_on: String,
    /// What the preset reproduces.
    #[serde(default)]
    pub quirks: Vec<Quirk>,
    /// True if its login breaks no spec, so that a client which cannot log in there gets an error.
    #[serde(default)]
    pub login_is_legal: bool,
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Quirk {
    pub what: String,
    pub evidence: Evidence,
}

/// Where a quirk is known from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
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
    /// A built-in preset, or one in a `.toml` file whose path is relative to `folder`.
    pub fn find(name: &str, folder: &Path) -> Result<Self, String> {
        if !is_toml(Path::new(name)) {
            return Self::named(name).cloned();
        }
        let read = Source::read(&folder.join(name)).and_then(|source| Self::parse(&source));
        read.map_err(|error| error.to_string())
    }

    pub fn parse(source: &Source) -> Result<Self, FileError> {
        let preset: Self = source.deserialize()?;
        let faults = (preset.faults.iter().enumerate())
            .map(|(index, it)| (format!("fault.{index}"), it.check()));
        let settings = [
            ("as".into(), preset.auth.check()),
            ("mcp".into(), preset.mcp.check()),
        ];
        for (key, checked) in settings.into_iter().chain(faults) {
            checked.map_err(|problem| source.error(&key, problem, None))?;
        }
        Ok(preset)
    }

    /// Looks a built-in preset up. The error suggests the nearest name, or lists them all.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        providers().get(name).ok_or_else(|| {
            let names = || providers().keys().map(String::as_str);
            let all = || {
                let names = Vec::from_iter(names()).join(", ");
                format!("there are {names}, and a file's name must end in `.toml`")
            };
            let hint = did_you_mean(name, names()).unwrap_or_else(all);
            format!("unknown provider `{}`; {hint}", name.escape_debug())
        })
    }

    /// The preset's settings, to go under a scenario's own.
    pub fn settings(&self) -> Result<SettingsTables, String> {
        let (auth, mcp) = (self.auth.clone(), self.mcp.clone());
        Control { auth, mcp }.tables()
    }

    /// Gives a scenario the rest of the preset: what it needs of a client, and its faults.
    pub fn add_needs_and_faults<S>(&self, scenario: &mut Scenario<S>) {
        for need in &self.needs {
            if !scenario.needs.contains(need) {
                scenario.needs.push(*need);
            }
        }
        // A preset's fault is optional, because a scenario's steps need not come across it.
        for fault in &self.faults {
            let fault = Fault {
                optional: true,
                ..fault.clone()
            };
            if !scenario.faults.contains(&fault) {
                scenario.faults.push(fault);
            }
        }
        // The control run shows that the client works without the quirks, so it gets the default stage.
        scenario.control.get_or_insert_default();
    }
}
