//! What a scenario can ask of a client.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that a scenario or a step may need of a client.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ability {
    /// Uses refresh tokens. Assumed unless the profile `lacks` it.
    Refresh,
    /// Registers itself dynamically. Assumed unless the profile `lacks` it.
    Dcr,
    /// Refreshes when a token is refused, and not only by its clock. Assumed unless the profile
    /// `lacks` it, or the survey finds otherwise.
    #[serde(rename = "refresh-on-401")]
    #[strum(serialize = "refresh-on-401")]
    RefreshOn401,
    /// Finds the authorization server through the resource's metadata. Assumed likewise.
    ResourceMetadata,
    /// Speaks a revision that has `initialize`. Assumed likewise.
    Handshake,

    /// Uses a client ID metadata document.
    Cimd,
    /// Takes a client id, and maybe a secret, from its configuration.
    PreRegistered,
    ClientCredentials,
    PrivateKeyJwt,
    JwtBearer,
    TokenExchange,
    Device,
    Dpop,
    Openid,
    /// Serves several users, each with a login of their own.
    Users,
    /// Is a web application: its profile has `[service]`, or logs in by `open` or `http`.
    Web,
    /// Is no web application, so opens a browser and listens for a callback on the user's machine.
    Native,
    /// Takes several calls at once in one process: a bridge, a service or a daemon.
    Parallel,

    /// Keeps its credentials from one process to the next.
    Store,
    /// Has a profile with `keyring = true`.
    Keyring,
    /// Has some way to reach the server: `call`, `bridge` or `connect`.
    Connect,
    /// Can call a tool.
    Call,
    /// Shows the tool's reply, which an adapter for the official suite need not.
    Receipt,
    /// Takes a free port for its callback, so is not `serial`.
    FreePort,
    /// Has `{{server}}` or `{{url}}` in a command or in `[env]`, so can be told which server is meant.
    Servers,
    /// Is given `{{header_secret}}`, to send to its MCP server.
    HeaderSecret,
    /// Is given `{{scope}}`, as the scopes to ask for.
    Scope,
    /// Is given `{{redirect_uri}}`, as where to listen for its callback.
    RedirectUri,
    /// Has a profile with `client_metadata`.
    ClientMetadata,
    /// Runs against HTTPS, so not under `--http`.
    Https,
    /// Speaks MCP itself, so is not a bridge.
    Host,
    Bridge,
    Login,
    Logout,
    Status,
    Capabilities,
    Setup,
    Disconnect,
}

impl Ability {
    /// Whether a client has it unless its profile `lacks` it.
    pub fn is_usual(self) -> bool {
        matches!(
            self,
            Self::Refresh
                | Self::Dcr
                | Self::RefreshOn401
                | Self::ResourceMetadata
                | Self::Handshake
        )
    }

    /// Whether a client has it only if its profile's `features` says so.
    pub fn is_feature(self) -> bool {
        matches!(
            self,
            Self::Cimd
                | Self::PreRegistered
                | Self::ClientCredentials
                | Self::PrivateKeyJwt
                | Self::JwtBearer
                | Self::TokenExchange
                | Self::Device
                | Self::Dpop
                | Self::Openid
                | Self::Users
        )
    }
}

/// Which of a client's two programs makes the calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    Host,
    Bridge,
}
