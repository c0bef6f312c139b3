//! The names by which the journal's requests are told apart.

use authstage_wire::{Endpoint, PLAIN_GRANTS};
use strum::VariantNames;

const EXTENSION_GRANTS: [&str; 3] = [
    "urn:ietf:params:oauth:grant-type:device_code",
    "urn:ietf:params:oauth:grant-type:jwt-bearer",
    "urn:ietf:params:oauth:grant-type:token-exchange",
];
/// What the MCP revisions let a client send. Of two that are as near to a typo, the last is named.
pub const RPC_METHODS: [&str; 24] = [
    "tasks/cancel",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
    "completion/complete",
    "logging/setLevel",
    "notifications/cancelled",
    "notifications/progress",
    "notifications/roots/list_changed",
    "notifications/initialized",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "subscriptions/listen",
    "server/discover",
    "ping",
    "initialize",
    "tools/list",
    "tools/call",
];

pub fn all() -> Vec<&'static str> {
    [
        Endpoint::VARIANTS,
        &PLAIN_GRANTS,
        &EXTENSION_GRANTS,
        &RPC_METHODS,
    ]
    .concat()
}
