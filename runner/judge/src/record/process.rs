//! What the client's processes did.

use authstage_report::ClientOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::secrets::Sighting;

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
    /// The `run` of `[service]`.
    #[serde(skip)]
    Service,
    /// The command of `scenario exec`, which no profile has.
    #[serde(skip)]
    Exec,
}

/// One command that was started.
#[derive(Debug, Clone)]
pub struct CommandRecord {
    pub verb: Verb,
    /// The step that started it.
    pub step: Option<usize>,
    pub exit: Option<Exit>,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// By a signal that the runner sent.
    Ended,
    /// By any other signal.
    Crashed(i32),
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Ended => f.write_str("ended by the runner"),
            Self::Crashed(signal) => write!(f, "killed by signal {signal}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
    Pty,
}

/// A secret in a command's output.
#[derive(Debug, Clone)]
pub struct Exposure {
    pub sighting: Sighting,
    pub step: Option<usize>,
    /// The JSON-RPC message around it, if this is a bridge's stdout.
    pub frame: Option<Value>,
}

/// What one command wrote to one stream.
#[derive(Debug, Clone)]
pub struct Output {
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
#[derive(Debug, Clone)]
pub struct ExposedArgument {
    /// The arguments, with spaces between them.
    pub line: Vec<u8>,
    pub step: Option<usize>,
    pub sighting: Sighting,
}
