//! What a command of the client's is for.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serializer, de};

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
    /// The user's own command in a `run` step.
    #[serde(skip)]
    Run,
}

/// Writes a verb into a record, for `#[serde(with)]`.
pub(super) fn serialize<S: Serializer>(verb: &Verb, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(verb)
}

/// Reads any verb from a record. The type's own `Deserialize` takes only those of a profile.
pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Verb, D::Error> {
    let name = String::deserialize(deserializer)?;
    name.parse().map_err(de::Error::custom)
}
