//! Descriptions of requests, shared by fault rules and expectations.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, Deviation, Endpoint, Party, SecretKind, Standing};

/// Matches a request when every key that is given matches.
///
/// `status`, `standing`, `deviation`, `refused` and `faulted` are known only once a request is
/// answered, so they serve in expectations and in `hold.until`, not in a fault's `on`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[serde(expecting = "a table such as { endpoint = \"token\" }")]
pub struct Pattern {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<Endpoint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub party: Option<Party>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<Actor>,
    /// The HTTP method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The URL's path, exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The `grant_type` of a token request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// The JSON-RPC method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Whether the Authorization header carries an access token that this stage issued, live or
    /// not. A fault on the `mcp` endpoint takes it as true unless told otherwise, so that a probe
    /// does not use the fault up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authenticated: Option<bool>,
    /// Query or form parameters.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, Wanted>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Wanted>,
    /// Values in a JSON body, by JSON pointer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub json: BTreeMap<String, Wanted>,
    /// The request presents a secret of this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub presents: Option<SecretKind>,
    /// The status of the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// How the presented code or token stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// A deviation that the server tolerated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviation: Option<Deviation>,
    /// The OAuth or bearer error code with which the server itself turned the request down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// Whether a fault fired on the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faulted: Option<bool>,
}

/// What a parameter, header or JSON value must be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a string, true, false, or a table with `has` or `lacks`")]
pub enum Wanted {
    /// Present with any value, or absent.
    Present(bool),
    Equal(String),
    /// A JSON array, or a list split at spaces and commas, with all of `has` and none of `lacks`.
    Items {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        has: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        lacks: Vec<String>,
    },
}
