//! Fault rules: which request goes wrong, and how.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Pattern;

/// Names an armed fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FaultId(pub u32);

/// One thing that goes wrong on cue.
///
/// The parts apply in this order: `change`; a `hold`, `kill` or `drop` set to `before`; `reply` or
/// else the server's work; `patch`; a `hold`, `kill` or `drop` set to `after`; `stream`. Every fault
/// that matches a request fires, in the order armed; the first `reply` wins.
///
/// Strings in `reply` and `patch` may hold `{{presented}}` (the secret that the request carried),
/// `{{rpc_id}}` (alone in a JSON string, it keeps the id's type), `{{real:/pointer}}` (a value of the
/// real JSON reply, in `patch`), `{{param:name}}` (a parameter of the request), `{{after:60}}` (the
/// Unix time that many seconds from now), and the stage's `{{url}}`, `{{origin}}`, `{{issuer}}`,
/// `{{resource_metadata}}`, `{{stranger}}` and `{{self}}` (the request's own URL).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table with `on` and what goes wrong")]
pub struct Fault {
    pub on: Trigger,
    /// Changes server state just before the request is served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// Answers in the server's place, so no work is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<ScriptedReply>,
    /// Alters the server's own reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// Closes the connection with no reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drop: Option<Moment>,
    /// Kills the client while it waits for this reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kill: Option<Moment>,
    /// Sends the reply's head, and then a body that never completes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<Stream>,
    /// The scenario counts even if this fault never fires.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// The requests that a fault fires on: every match, unless `nth`, `from` or `to` narrows it.
///
/// Matches are counted from 1, from when the fault is armed. Fetches of one authorization URL
/// count once and are treated alike, because some clients fetch it before the browser does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table such as { endpoint = \"token\" }")]
pub struct Trigger {
    #[serde(flatten)]
    pub pattern: Pattern,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nth: Option<u32>,
    /// The first match to fire on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<u32>,
    /// The last match to fire on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u32>,
}

/// A change to the state of the servers.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    /// Every access token issued so far expires.
    ExpireAccessToken,
    /// Every grant is revoked, with its access and refresh tokens.
    RevokeGrant,
    /// Every dynamic registration is forgotten, and its grants with it.
    ForgetClient,
    /// Every MCP session ends.
    EndSession,
    /// Every client secret from dynamic registration expires, and access tokens with them.
    ExpireClientSecret,
    /// The resource starts to trust, and name, only the second authorization server.
    MoveToSecondAs,
}

/// Before the server does its work, or after the work and before the reply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    #[default]
    Before,
    After,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table such as { status = 503 }")]
pub struct ScriptedReply {
    /// A 401 from the `mcp` endpoint gets the usual `invalid_token` challenge unless `headers` has one.
    pub status: u16,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

/// Edits to a real reply. A JSON key is a top-level name, or a pointer if it starts with `/`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table such as { remove = [\"scope\"] }")]
pub struct Patch {
    /// Patches only a reply that has this status; on any other, the fault has not fired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// JSON values to set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<String, Value>,
    /// JSON keys to set to null, which TOML cannot spell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub null: Vec<String>,
    /// JSON keys to remove.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
    /// Headers to set; an empty value removes one, and a line break starts another of that name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Parameters to set in the redirect's query; an empty value removes one, and a line break starts
    /// another of that name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub redirect: BTreeMap<String, String>,
    /// The path to give the redirect's URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirect_path: Option<String>,
    /// Pads the JSON with an extra field of this many bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pad: Option<usize>,
    /// Cuts the body short, to this many bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncate: Option<usize>,
}

/// Keeps a request waiting. With no key but `at`, it waits until the client hangs up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table such as { ms = 1000 }")]
pub struct Hold {
    pub at: Moment,
    /// Waits this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ms: Option<u64>,
    /// Waits until this many requests have reached the hold, then lets them, and any later one, go.
    /// The wait is capped, because a correct client may take turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub together: Option<u32>,
    /// Waits, with the same cap, until a request like this is answered after the held one arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Pattern>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    /// Sends filler as fast as the client reads it, up to a cap, and then stalls.
    Endless,
    /// Sends half of the body, then nothing.
    Stall,
}
