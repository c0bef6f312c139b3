//! The profile format: how to drive one client.

mod command;
mod validate;

use std::collections::BTreeMap;

use authstage_scenarios::Ability;
use authstage_scenarios::text::{FileError, Source};
use schemars::JsonSchema;
use serde::Deserialize;

pub use command::{Answer, Command, Commands, Line, Pattern};
pub use validate::unknown_placeholders;

/// How to drive one client. A profile needs one command; everything else is optional.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Default: the name of the file.
    pub name: Option<String>,
    pub description: Option<String>,
    /// The version that the profile was tried with.
    pub version: Option<String>,
    /// How to install the client, shown when its program is missing.
    pub install: Option<String>,
    /// The value of `{{server}}`. Default: `stage`.
    pub server: Option<String>,
    /// Globs for where secrets may rest, relative to the sandbox home. `[]`: it keeps nothing.
    pub credentials: Option<Vec<String>>,
    /// Optional abilities that it has.
    pub features: Vec<Ability>,
    /// Usual abilities that it does without: `refresh`, `dcr`.
    pub lacks: Vec<Ability>,
    /// Runs one scenario at a time, for a client with a fixed callback port.
    pub serial: bool,
    pub env: BTreeMap<String, String>,
    /// Files to write under the sandbox home first.
    pub files: BTreeMap<String, String>,
    pub commands: BTreeMap<Verb, Commands>,
    /// For `setup` and `disconnect`.
    pub extension: Option<Extension>,
}

/// The keys of `[commands]`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Prepare,
    Login,
    Status,
    Call,
    Connect,
    Logout,
    Bridge,
    Setup,
    Disconnect,
    Start,
    Stop,
    Capabilities,
    /// The command of `scenario exec`, which no profile has.
    #[serde(skip)]
    Exec,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// The host's config file, relative to the sandbox home.
    pub config: String,
    /// The name of the host's program, which a stand-in takes.
    pub host: String,
}

impl Profile {
    /// Parses and validates the text of a profile.
    pub fn parse(source: &Source) -> Result<Self, FileError> {
        let profile = source.parse()?;
        validate::validate(&profile, source)?;
        Ok(profile)
    }

    pub fn command(&self, verb: Verb) -> Option<&Command> {
        self.commands.get(&verb)?.0.first()
    }

    pub fn has(&self, verb: Verb) -> bool {
        self.commands.contains_key(&verb)
    }

    pub fn server(&self) -> &str {
        self.server.as_deref().unwrap_or("stage")
    }

    /// Every command, with its key.
    pub fn all_commands(&self) -> impl Iterator<Item = (Verb, &Command)> {
        self.commands
            .iter()
            .flat_map(|(verb, commands)| commands.0.iter().map(|command| (*verb, command)))
    }
}
