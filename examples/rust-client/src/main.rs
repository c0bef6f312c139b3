//! An MCP client on the official Rust SDK that keeps its login between runs.

mod callback;
mod store;

use std::process::ExitCode;

use anyhow::{Error, Result, bail, ensure};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::{
    AuthClient, AuthorizationManager, AuthorizationRequest, CredentialStore, OAuthClientConfig,
    OAuthState,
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
        ["login", url] => with_login(url, None).await?,
        ["call", url, tool, json] => {
            let call = CallToolRequestParams::new(tool.to_owned())
                .with_arguments(serde_json::from_str(json)?);
            with_login(url, Some(call)).await?;
        }
        ["status", url] => {
            let stored = FileStore::open(url)?.load().await?;
            match stored.and_then(|credentials| credentials.token_response) {
                Some(_) => println!("logged in"),
                None => println!("logged out"),
            }
        }
        ["logout", url] => FileStore::open(url)?.clear().await?,
        _ => bail!("usage: rust-client login|status|logout URL, or rust-client call URL TOOL JSON"),
    }
    Ok(())
}

/// Does the work; if the server asks for a login, has the user log in and starts over, once.
async fn with_login(url: &str, call: Option<CallToolRequestParams>) -> Result<()> {
    let Err(error) = session(url, restore(url).await?, call.clone()).await else {
        return Ok(());
    };
    let Some(challenge) = challenge(&error) else {
        return Err(error);
    };
    session(url, login(url, challenge).await?, call).await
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

async fn login(url: &str, challenge: &str) -> Result<AuthorizationManager> {
    let callback = Callback::listen().await?;
    let mut request = AuthorizationRequest::new(callback.url.as_str())
        .with_client_name("rust-client")
        .with_initial_scope_selection()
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
