//! What the client's processes did.

use authstage_report::ClientOutput;
use authstage_sandbox::{Exit, Stream};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::secrets::Sighting;

/// The keys of `[commands]`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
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
    /// The `run` of `[service]`.
    #[serde(skip)]
    Service,
    /// The command of `scenario exec`, which no profile has.
    #[serde(skip)]
    Exec,
}

/// Reads and writes every [`Verb`]. Its own `Deserialize` takes only those that a profile may have.
mod any_verb {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::Verb;

    pub fn serialize<S: Serializer>(verb: &Verb, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(verb)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Verb, D::Error> {
        let name = String::deserialize(deserializer)?;
        name.parse().map_err(de::Error::custom)
    }
}

/// One command that was started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommandRecord {
    #[serde(with = "any_verb")]
    pub verb: Verb,
    /// The step that started it.
    pub step: Option<usize>,
    pub exit: Option<Exit>,
}

/// A secret in a command's output.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exposure {
    pub sighting: Sighting,
    pub step: Option<usize>,
    /// The JSON-RPC message around it, if this is a bridge's stdout.
    pub frame: Option<Value>,
}

/// What one command wrote to one stream.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Output {
    #[serde(with = "any_verb")]
    pub verb: Verb,
    pub stream: Stream,
    pub exposures: Vec<Exposure>,
    /// The first line of a bridge's stdout that is not JSON-RPC, redacted.
    pub stray_line: Option<String>,
    /// Whether a bridge gave its host a list of tools with `echo` in it.
    pub lists_echo: bool,
    /// Bytes past the limit, which were not scanned.
    pub lost: u64,
    pub shown: ClientOutput,
}

/// A secret in the arguments of a process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExposedArgument {
    /// The arguments, with spaces between them.
    #[serde(serialize_with = "authstage_wire::body_text::serialize")]
    pub line: Bytes,
    pub step: Option<usize>,
    pub sighting: Sighting,
}
