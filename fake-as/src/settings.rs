//! The `[as]` table of a scenario.

use std::collections::BTreeMap;

use authstage_wire::{Deviation, Wanted, check_path, check_scopes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::choices::{
    AccessToken, AuthMethod, Consent, Dpop, GrantType, Iss, MetadataLocation, Refresh, Reuse,
    Signing, TokenFormat,
};
use crate::clients::{Client, check_redirect_uri};

/// How the authorization server behaves. The default is a correct, ordinary server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "AsSettings")]
pub struct Settings {
    /// Whether refresh tokens are issued, and what a refresh does to one.
    pub refresh: Refresh,
    /// What becomes of a rotated refresh token that is presented again.
    pub reuse: Reuse,
    /// The seconds for which `grace-same` and `grace-new` forgive a reuse.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "authstage_wire::seconds::Written")]
    pub grace: u64,
    /// Issues a refresh token only if the authorization request has these parameters.
    pub refresh_only_with: BTreeMap<String, Wanted>,
    /// The seconds for which an access token really works.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "authstage_wire::seconds::Written")]
    pub lifetime: u64,
    /// The `expires_in` that clients are told, if it is not `lifetime`.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub advertised_lifetime: Option<u64>,
    /// The seconds after a login at which its refresh tokens stop working. If it is not given, never.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub refresh_lifetime: Option<u64>,
    /// The seconds after which a refresh token that has not been used stops working. If it is not given, never.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub refresh_idle: Option<u64>,
    /// The form of access tokens.
    pub access_token: AccessToken,
    /// How JWT access tokens and ID tokens are signed.
    pub signing: Signing,
    /// How token replies are written.
    pub token_format: TokenFormat,
    /// What the user says.
    pub consent: Consent,
    /// A new login revokes the same client's earlier ones.
    pub single_login: bool,
    /// Refuses a refresh under a client id other than the one that logged in.
    pub bind_client: bool,
    /// Deviations to refuse, where the default is to record them and go on.
    pub refuse: Vec<Deviation>,
    /// The ways to authenticate that are on offer. Without `none`, registration issues a secret.
    pub auth_methods: Vec<AuthMethod>,
    /// The grant types on offer, besides refresh.
    pub grants: Vec<GrantType>,
    /// Whether tokens are bound to a key with DPoP.
    pub dpop: Dpop,
    /// The issuer's path, such as "/tenant".
    pub issuer_path: String,
    /// The path above `/authorize`, `/token` and the rest. If it is not given, it varies with the seed.
    pub endpoint_prefix: Option<String>,
    /// Serves on the resource's origin, as revision 2025-03-26 expects.
    pub on_resource_origin: bool,
    /// Where the metadata is served. An empty list serves none.
    pub metadata: Vec<MetadataLocation>,
    /// Whether authorization responses name the issuer (RFC 9207).
    pub iss: Iss,
    /// The `scopes_supported` of the metadata. With `openid`, ID tokens and userinfo are on offer.
    pub scopes: Vec<String>,
    /// Scopes that are left out of every grant.
    pub withheld_scopes: Vec<String>,
    /// Offers dynamic registration.
    pub dcr: bool,
    /// Registration also issues a registration access token (RFC 7592).
    pub registration_token: bool,
    /// The seconds for which a secret from registration works. If it is not given, for ever.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub secret_lifetime: Option<u64>,
    /// Client secrets start with characters that Basic authentication must form-encode.
    pub secret_symbols: bool,
    /// Takes an HTTPS URL as a client id. Nothing is ever fetched: a URL that `client_documents`
    /// does not describe is a public client that may redirect only to loopback.
    pub cimd: bool,
    /// Client ID metadata documents, each with its `client_id` and `redirect_uris`.
    pub client_documents: Vec<Value>,
    /// A client that exists before any request.
    pub pre_registered: Option<PreRegistered>,
    /// The seconds that a device must leave between polls.
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "authstage_wire::seconds::Written")]
    pub device_interval: u64,
    /// How many polls are answered `authorization_pending` before the user decides elsewhere.
    pub device_pending: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            refresh: Refresh::Rotate,
            reuse: Reuse::Revoke,
            grace: 60,
            refresh_only_with: BTreeMap::new(),
            lifetime: 3600,
            advertised_lifetime: None,
            refresh_lifetime: None,
            refresh_idle: None,
            access_token: AccessToken::Opaque,
            signing: Signing::Es256,
            token_format: TokenFormat::Json,
            consent: Consent::Approve,
            single_login: false,
            bind_client: false,
            refuse: Vec::new(),
            auth_methods: vec![AuthMethod::None, AuthMethod::Basic, AuthMethod::Post],
            grants: vec![GrantType::AuthorizationCode],
            dpop: Dpop::Off,
            issuer_path: String::new(),
            endpoint_prefix: None,
            on_resource_origin: false,
            metadata: vec![MetadataLocation::Oauth],
            iss: Iss::None,
            scopes: Vec::new(),
            withheld_scopes: Vec::new(),
            dcr: true,
            registration_token: false,
            secret_lifetime: None,
            secret_symbols: false,
            cimd: false,
            client_documents: Vec::new(),
            pre_registered: None,
            device_interval: 1,
            device_pending: 1,
        }
    }
}

impl Settings {
    /// Says what is wrong with settings that no server could follow.
    pub fn check(&self) -> Result<(), String> {
        check_path("issuer_path", &self.issuer_path)?;
        let prefix = self.endpoint_prefix.as_deref();
        check_path("endpoint_prefix", prefix.unwrap_or_default())?;
        check_scopes("scopes", &self.scopes)?;
        check_scopes("withheld_scopes", &self.withheld_scopes)?;
        if self.lifetime == 0 {
            return Err(
                "`lifetime` is at least 1; to tell clients 0, use `advertised_lifetime`".into(),
            );
        }
        if self.auth_methods.is_empty() || self.grants.is_empty() {
            return Err("`auth_methods` and `grants` each need at least one entry".into());
        }
        if self.reuse != Reuse::Revoke && self.refresh != Refresh::Rotate {
            return Err(
                "`reuse` is about rotated tokens, so it needs `refresh = \"rotate\"`".into(),
            );
        }
        if !self.cimd && !self.client_documents.is_empty() {
            return Err("`client_documents` needs `cimd = true`".into());
        }
        for document in &self.client_documents {
            Client::from_document(document)
                .map_err(|why| format!("in `client_documents`: {why}"))?;
        }
        self.pre_registered
            .iter()
            .try_for_each(PreRegistered::check)
    }

    pub(crate) fn advertised(&self) -> u64 {
        self.advertised_lifetime.unwrap_or(self.lifetime)
    }

    pub(crate) fn offers_openid(&self) -> bool {
        self.scopes.iter().any(|scope| scope == "openid")
    }
}

/// A client that the operator of the server set up. It may use every grant on offer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreRegistered {
    /// The client id.
    pub id: String,
    /// How it authenticates. A secret or a key is made for it as needed.
    pub auth_method: AuthMethod,
    /// A secret to use in place of a fresh one.
    pub secret: Option<String>,
    /// Where it may be redirected. An empty list allows any loopback URL.
    pub redirect_uris: Vec<String>,
}

impl Default for PreRegistered {
    fn default() -> Self {
        Self {
            id: "pre-registered-client".into(),
            auth_method: AuthMethod::Basic,
            secret: None,
            redirect_uris: Vec::new(),
        }
    }
}

impl PreRegistered {
    fn check(&self) -> Result<(), String> {
        if self.id.is_empty() || self.secret.as_deref() == Some("") {
            return Err("a pre-registered client's `id` and `secret` cannot be empty".into());
        }
        if self.secret.is_some() && !self.auth_method.uses_secret() {
            return Err(
                "a pre-registered `secret` needs `auth_method` \"basic\" or \"post\"".into(),
            );
        }
        (self.redirect_uris.iter()).try_for_each(|uri| check_redirect_uri(uri))
    }
}
