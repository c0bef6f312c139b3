//! An MCP client on the official Rust SDK that keeps its login between runs.

mod callback;
mod store;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Error, Result, bail, ensure};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::{
    AuthClient, AuthorizationManager, AuthorizationRequest, CredentialStore, OAuthClientConfig,
    OAuthState, WWWAuthenticateParams,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use callback::Callback;
use store::FileStore;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match run(&arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: &[&str]) -> Result<()> {
    match *arguments {
        ["login", url] => {
            // Without the store, so that the server challenges even a user who has logged in.
            let Err(error) = session(url, AuthorizationManager::new(url).await?, None).await else {
                return Ok(());
            };
            match challenge(&error) {
                Some(challenge) => session(url, login(url, challenge, vec![]).await?, None).await?,
                None => return Err(error),
            }
        }
        ["call", url, tool, json] => {
            let request = CallToolRequestParams::new(tool.to_owned());
            call(url, request.with_arguments(serde_json::from_str(json)?)).await?;
        }
        ["status", url] => match FileStore::open(url)?.load().await? {
            Some(stored) if stored.token_response.is_some() => println!("logged in"),
            _ => println!("logged out"),
        },
        ["logout", url] => FileStore::open(url)?.clear().await?,
        _ => bail!("usage: rust-client login|status|logout URL, or rust-client call URL TOOL JSON"),
    }
    Ok(())
}

/// Calls a tool. If there is no login, or it lacks a scope, has the user log in and starts over.
async fn call(url: &str, request: CallToolRequestParams) -> Result<()> {
    let Err(error) = session(url, restore(url).await?, Some(request.clone())).await else {
        return Ok(());
    };
    let Some(challenge) = challenge(&error) else {
        return Err(error);
    };
    let asked = WWWAuthenticateParams::parse(challenge, &url.parse()?);
    let scopes = match FileStore::open(url)?.load().await? {
        Some(stored) if asked.is_insufficient_scope() => {
            let more = asked.scope.iter().flat_map(|scope| scope.split(' '));
            let all = stored
                .granted_scopes
                .into_iter()
                .chain(more.map(Into::into));
            Vec::from_iter(BTreeSet::from_iter(all))
        }
        Some(stored) if stored.token_response.is_some() => {
            bail!("the server refuses the stored login: run `login`")
        }
        _ => vec![],
    };
    session(url, login(url, challenge, scopes).await?, Some(request)).await
}

fn challenge(error: &Error) -> Option<&str> {
    match error.downcast_ref::<ClientInitializeError>() {
        Some(error) => error.auth_challenge(),
        None => error.downcast_ref::<ServiceError>()?.auth_challenge(),
    }
}

async fn session(
    url: &str,
    manager: AuthorizationManager,
    call: Option<CallToolRequestParams>,
) -> Result<()> {
    let transport = StreamableHttpClientTransport::with_client(
        AuthClient::new(reqwest::Client::new(), manager),
        StreamableHttpClientTransportConfig::with_uri(url),
    );
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: None,
    };
    let client = ().serve_with_lifecycle(transport, lifecycle).await?;
    client.list_all_tools().await?;
    if let Some(call) = call {
        let result = client.call_tool(call).await?;
        for block in result.content.iter().filter_map(|block| block.as_text()) {
            println!("{}", block.text);
        }
        ensure!(result.is_error != Some(true), "the tool failed");
    }
    client.cancel().await?;
    Ok(())
}

async fn manager(url: &str) -> Result<AuthorizationManager> {
    let mut manager = AuthorizationManager::new(url).await?;
    manager.set_credential_store(FileStore::open(url)?);
    Ok(manager)
}

/// Picks up the stored login, if there is one.
async fn restore(url: &str) -> Result<AuthorizationManager> {
    let mut manager = manager(url).await?;
    // The SDK stores a client's id but not its secret.
    if manager.initialize_from_store().await?
        && let (Some(id), Some(secret)) = (setting("MCP_CLIENT_ID"), setting("MCP_CLIENT_SECRET"))
    {
        manager.configure_client(OAuthClientConfig::new(id, url).with_client_secret(secret))?;
    }
    Ok(manager)
}

/// With no `scopes`, the SDK chooses them.
async fn login(url: &str, challenge: &str, scopes: Vec<String>) -> Result<AuthorizationManager> {
    let callback = Callback::listen().await?;
    let mut request = AuthorizationRequest::new(callback.url.as_str())
        .with_client_name("rust-client")
        .with_initial_scope_selection()
        .with_scopes(scopes)
        .with_challenge(challenge);
    request.client_id = setting("MCP_CLIENT_ID");
    request.client_secret = setting("MCP_CLIENT_SECRET");
    request.client_metadata_url = setting("MCP_CLIENT_METADATA_URL");

    let mut state = OAuthState::Unauthorized(manager(url).await?);
    state.start_authorization(request).await?;
    let page = state.get_authorization_url().await?.parse()?;
    let redirect = callback.visit(&page).await?;
    state.handle_callback_url(redirect.as_str()).await?;
    state
        .into_authorization_manager()
        .ok_or_else(|| Error::msg("the login did not finish"))
}

/// An environment variable, unless it is empty.
fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
