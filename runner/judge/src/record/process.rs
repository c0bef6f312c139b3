//! What the client's processes did.

use authstage_report::ClientOutput;
use authstage_sandbox::{Exit, Stream};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::verb::{self, Verb};
use crate::secrets::Sighting;

/// One command that was started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommandRecord {
    #[serde(with = "verb")]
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
    #[serde(with = "verb")]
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
