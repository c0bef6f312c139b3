//! Options. They come from the environment, where other users cannot read the secrets among them.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde::Deserialize;
use url::Url;

use crate::habits::Habits;
use crate::oauth::Relay;
use crate::secret::Secret;
use crate::{Error, Result};

const PREFIX: &str = "AUTHSTAGE_REFERENCE_";

#[derive(Debug, Clone)]
pub struct Settings {
    pub home: Option<PathBuf>,
    /// A PEM file of the only roots to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The time limit of each request to an authorization server or for metadata.
    pub timeout: Duration,
    /// The time limit of each reply from the MCP server.
    pub call_timeout: Duration,
    /// How long the user has to give consent.
    pub login_timeout: Duration,
    /// Permits plain HTTP on loopback, for an MCP server that is itself on plain HTTP.
    pub allow_http: bool,
    /// Reads the authorization redirect directly, for servers that ask the user nothing.
    pub headless: bool,
    /// Uses DPoP whenever the authorization server offers it, not only when the resource asks.
    pub prefer_dpop: bool,
    /// Keeps logins in the Secret Service, and not in files.
    pub keyring: bool,
    /// The newest protocol revision to try.
    pub protocol: Option<String>,
    pub callback_port: u16,
    /// A redirect URI on loopback that was registered beforehand. It overrides `callback_port`.
    pub redirect_uri: Option<Url>,
    /// Set by the web application, which reaches the user's browser and receives the callback itself.
    pub relay: Option<Relay>,
    /// The scopes to ask for in a first login, in place of those that the server names.
    pub scope: Option<String>,
    /// Headers that only the MCP server is sent, such as a gateway's API key.
    pub headers: HeaderMap,
    pub grant: Grant,
    pub credentials: Credentials,
    /// The authorization server that `credentials` belong to. No other server is sent them.
    pub client_issuer: Option<String>,
    pub client_metadata_url: Option<String>,
    pub habits: Habits,
}

/// How a login gets its first token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Grant {
    #[default]
    AuthorizationCode,
    DeviceCode,
    ClientCredentials,
    JwtBearer,
    TokenExchange,
}

impl Grant {
    pub fn needs_user(self) -> bool {
        matches!(self, Self::AuthorizationCode | Self::DeviceCode)
    }

    /// The `grant_type` that the MCP server's authorization server sees.
    pub fn wire_name(self) -> &'static str {
        match self {
            Self::AuthorizationCode => "authorization_code",
            Self::DeviceCode => "urn:ietf:params:oauth:grant-type:device_code",
            Self::ClientCredentials => "client_credentials",
            Self::JwtBearer | Self::TokenExchange => "urn:ietf:params:oauth:grant-type:jwt-bearer",
        }
    }
}

/// What was arranged with the authorization server beforehand. The keys are those of the
/// official conformance suite's context.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Credentials {
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub private_key_pem: Option<Secret>,
    pub signing_algorithm: Option<jsonwebtoken::Algorithm>,
    #[serde(alias = "valid_jwt")]
    pub assertion: Option<Secret>,
    pub idp_client_id: Option<String>,
    pub idp_id_token: Option<Secret>,
    pub idp_token_endpoint: Option<String>,
}

impl Credentials {
    /// Parses the JSON in the variable `name`.
    pub fn parse(name: &str, json: &str) -> Result<Self> {
        // The parser's own message could quote a secret.
        serde_json::from_str(json).map_err(|cause| {
            let column = cause.column();
            Error::Usage(format!(
                "{name} is not a JSON object of credentials (see column {column})"
            ))
        })
    }
}

impl Settings {
    /// Reads the settings through `variable`. An empty value counts as unset.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let get = |name: &str| variable(&format!("{PREFIX}{name}")).filter(|text| !text.is_empty());
        let wrong =
            |name: &str, wanted: &str| Error::Usage(format!("{PREFIX}{name} must be {wanted}"));
        let flag = |name| match get(name).as_deref() {
            None | Some("0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(_) => Err(wrong(name, "true or false")),
        };
        let seconds = |name, default: f64| {
            get(name)
                .map_or(Some(default), |text| text.parse().ok())
                .filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0)
                .map(Duration::from_secs_f64)
                .ok_or_else(|| wrong(name, "a number of seconds, above 0 and at most 86400"))
        };

        let mut credentials = match get("CREDENTIALS") {
            Some(json) => Credentials::parse(&format!("{PREFIX}CREDENTIALS"), &json)?,
            None => Credentials::default(),
        };
        credentials.client_id = get("CLIENT_ID").or(credentials.client_id);
        credentials.client_secret = get("CLIENT_SECRET")
            .map(Secret::from)
            .or(credentials.client_secret);

        let grant = get("GRANT").map_or(Ok(Grant::default()), |name| {
            let short = name.trim_start_matches("urn:ietf:params:oauth:grant-type:");
            short.replace('-', "_").parse()
        });
        let grants = <Grant as strum::VariantNames>::VARIANTS;
        let header = |line: String| {
            let (name, value) = line.split_once(':')?;
            Some((
                name.parse().ok()?,
                Secret::from(value.trim()).expose().parse().ok()?,
            ))
        };
        let header = get("HEADER")
            .map(|line| header(line).ok_or_else(|| wrong("HEADER", "a header, as `Name: value`")));
        let port = get("CALLBACK_PORT").map_or(Ok(0), |text| text.parse());

        let redirect_uri = get("REDIRECT_URI").map(|text| {
            let uri = Url::parse(&text)
                .ok()
                .filter(|uri| uri.as_str().starts_with("http://127.0.0.1:"));
            uri.ok_or_else(|| wrong("REDIRECT_URI", "a URL like http://127.0.0.1:8080/callback"))
        });

        Ok(Self {
            home: variable("HOME")
                .filter(|home| !home.is_empty())
                .map(PathBuf::from),
            ca: get("CA").map(PathBuf::from),
            timeout: seconds("TIMEOUT", 30.0)?,
            call_timeout: seconds("CALL_TIMEOUT", 300.0)?,
            login_timeout: seconds("LOGIN_TIMEOUT", 300.0)?,
            allow_http: flag("ALLOW_HTTP")?,
            headless: flag("HEADLESS")?,
            prefer_dpop: flag("DPOP")?,
            keyring: flag("KEYRING")?,
            protocol: get("PROTOCOL"),
            headers: HeaderMap::from_iter(header.transpose()?),
            redirect_uri: redirect_uri.transpose()?,
            scope: get("SCOPE"),
            callback_port: port.map_err(|_| wrong("CALLBACK_PORT", "a port number"))?,
            grant: grant.map_err(|_| wrong("GRANT", &format!("one of {}", grants.join(", "))))?,
            credentials,
            client_issuer: get("CLIENT_ISSUER"),
            client_metadata_url: get("CLIENT_METADATA_URL"),
            habits: Habits::default(),
            relay: None,
        })
    }

    /// The folder of the host's config and credentials.
    pub fn host_folder(&self) -> Result<PathBuf> {
        self.in_home(".refhost")
    }

    /// The folder of the extension's state and its bridge's credentials.
    pub fn extension_folder(&self) -> Result<PathBuf> {
        self.in_home(".refbridge")
    }

    /// The folder of the web application's credentials.
    pub fn web_folder(&self) -> Result<PathBuf> {
        self.in_home(".refweb")
    }

    fn in_home(&self, name: &str) -> Result<PathBuf> {
        let folder = self.home.as_ref().map(|home| home.join(name));
        folder.ok_or_else(|| Error::Usage("HOME is not set".into()))
    }
}
