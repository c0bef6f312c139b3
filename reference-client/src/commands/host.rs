//! `mcp …`: a host that speaks OAuth itself.

use std::sync::Arc;

use clap::Subcommand;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use url::Url;

use crate::config::{self, Auth, Config};
use crate::mcp::{Endpoint, Prompt, ToolClient};
use crate::oauth::{Authorizer, Store, store};
use crate::secret::Secret;
use crate::{Bug, Error, Result, Settings, host, output};

#[derive(Subcommand)]
pub enum Command {
    /// Say what this host can do
    Capabilities {
        #[arg(long)]
        json: bool,
    },
    /// Add an OAuth server to the config
    Add { server: String, url: Url },
    /// Log in to a server
    Login { server: String },
    /// Say whether a server is connected, expired or disconnected
    Status {
        server: String,
        #[arg(long)]
        json: bool,
    },
    /// Delete a server's tokens and revoke them
    Logout { server: String },
    /// Call a tool and print its text
    Call {
        server: String,
        tool: String,
        /// A JSON object
        #[arg(default_value = "{}", value_parser = super::json_object)]
        arguments: Value,
    },
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Capabilities { json: true } => {
                output::print_json(json!({"remote_oauth": !Bug::DeniesOauth.is_on()}))
            }
            Self::Capabilities { json: false } => output::print("remote_oauth: true"),
            Self::Add { server, url } => add(settings, &server, &url).await?,
            Self::Login { server } => {
                let endpoint = endpoint(settings, &server)?;
                authorizer(&endpoint, &server)?;
                endpoint.log_in().await?;
                output::print(format_args!("Logged in to {server}"));
            }
            Self::Status { server, json } => {
                let login = authorizer(&endpoint(settings, &server)?, &server)?.stored()?;
                let tokens = login.map(|login| login.tokens);
                output::terminal().status(&server, tokens.as_ref(), json);
            }
            Self::Logout { server } => {
                // The tokens must go even if the entry has since changed or gone.
                let endpoint = match store(settings, &server)?.load()? {
                    Some(login) => {
                        Endpoint::with_oauth(settings, login.url, None, store(settings, &server)?)?
                    }
                    None => endpoint(settings, &server)?,
                };
                authorizer(&endpoint, &server)?.log_out().await?;
                output::print(format_args!("Logged out of {server}"));
            }
            Self::Call {
                server,
                tool,
                arguments,
            } => {
                let endpoint = endpoint(settings, &server)?;
                let choose = |_| async { Ok((tool, arguments)) };
                output::print(
                    ToolClient::call_once(settings, endpoint, Prompt::ForMoreScope, choose).await?,
                );
            }
        }
        Ok(())
    }
}

async fn add(settings: &Settings, server: &str, url: &Url) -> Result<()> {
    let _lock = Config::lock(settings).await?;
    let mut config = Config::load(settings)?;
    let entry = config::native_entry(url);
    if config
        .entry(server)
        .is_some_and(|existing| *existing != entry)
    {
        return Err(Error::Usage(format!(
            "the config already has another server named `{server}`"
        )));
    }
    host::program().save_entry(&mut config, server, Some(entry))
}

fn store(settings: &Settings, server: &str) -> Result<Arc<dyn Store>> {
    Ok(store::in_folder(&settings.host_folder()?, server, settings))
}

pub(super) fn endpoint(settings: &Settings, server: &str) -> Result<Endpoint> {
    let entry = Config::load(settings)?.remote(server)?;
    if let Some(Auth::Oauth { resource }) = entry.auth {
        return Endpoint::with_oauth(settings, entry.url, resource, store(settings, server)?);
    }
    let mut headers = HeaderMap::new();
    for (name, value) in entry.headers {
        // Any header may hold an API key, so the redactor has to learn its value.
        let value = Secret::from(value);
        let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.expose().parse()) else {
            return Err(Error::Usage(format!(
                "the header `{name}` of `{server}` is not valid in HTTP"
            )));
        };
        headers.insert(name, value);
    }
    Endpoint::with_headers(settings, entry.url, headers)
}

fn authorizer<'a>(endpoint: &'a Endpoint, server: &str) -> Result<&'a Authorizer> {
    let not_oauth = || {
        Error::Usage(format!(
            "`{server}` does not use OAuth: its entry has no `auth`"
        ))
    };
    endpoint.authorizer().ok_or_else(not_oauth)
}
