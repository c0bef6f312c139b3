//! The names by which the journal's requests are told apart.

use authstage_wire::Endpoint;
use strum::VariantNames;

const GRANTS: [&str; 7] = [
    "authorization_code",
    "refresh_token",
    "client_credentials",
    "password",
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
    [Endpoint::VARIANTS, &GRANTS, &RPC_METHODS].concat()
}
