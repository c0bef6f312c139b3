//! `once`: one run that keeps nothing. It is also an adapter for the official conformance suite.

use clap::Args;
use serde_json::{Value, json};
use url::Url;

use crate::mcp::{Endpoint, Prompt, ToolClient};
use crate::oauth::store;
use crate::settings::{Credentials, Grant};
use crate::{Error, Result, Settings, output};

/// The client id that the suite expects where metadata documents are offered. It is never fetched.
const SUITE_METADATA_URL: &str = "https://conformance-test.local/client-metadata.json";

#[derive(Args)]
pub struct Command {
    url: Url,
    /// The tool to call [default: `test-tool` or `echo`, if the server has one]
    #[arg(long)]
    tool: Option<String>,
    /// Its arguments, as a JSON object
    #[arg(long, value_parser = super::json_object)]
    args: Option<Value>,
}

impl Command {
    pub async fn run(self, mut settings: Settings) -> Result<()> {
        if let Ok(scenario) = std::env::var("MCP_CONFORMANCE_SCENARIO") {
            adapt_to_suite(&mut settings, &scenario)?;
        }
        let endpoint = Endpoint::with_oauth(&settings, self.url, None, store::in_memory())?;
        let choose = |listed: Vec<String>| async move {
            // Calling just any tool of a real server could do harm.
            let harmless = ["test-tool", "echo"]
                .map(str::to_owned)
                .into_iter()
                .find(|tool| listed.contains(tool));
            let tool = self.tool.or(harmless).ok_or_else(|| {
                Error::Usage(format!(
                    "choose a tool with --tool; the server has: {}",
                    listed.join(", ")
                ))
            })?;
            let usual = if tool == "echo" {
                json!({"text": "hello"})
            } else {
                json!({})
            };
            Ok((tool, self.args.unwrap_or(usual)))
        };
        output::print(ToolClient::call_once(&settings, endpoint, Prompt::Whenever, choose).await?);
        Ok(())
    }
}

/// The suite has no browser and no TLS, and passes credentials in a variable of its own.
fn adapt_to_suite(settings: &mut Settings, scenario: &str) -> Result<()> {
    const CONTEXT: &str = "MCP_CONFORMANCE_CONTEXT";
    settings.headless = true;
    settings.allow_http = true;
    settings.prefer_dpop = true;
    settings
        .client_metadata_url
        .get_or_insert_with(|| SUITE_METADATA_URL.into());
    if let Ok(revision) = std::env::var("MCP_CONFORMANCE_PROTOCOL_VERSION") {
        settings.protocol.get_or_insert(revision);
    }
    if let Ok(context) = std::env::var(CONTEXT) {
        settings.credentials = Credentials::parse(CONTEXT, &context)?;
    }
    if settings.credentials.idp_id_token.is_some() {
        settings.grant = Grant::TokenExchange;
    } else if settings.credentials.assertion.is_some() {
        settings.grant = Grant::JwtBearer;
    } else if scenario.contains("client-credentials") {
        settings.grant = Grant::ClientCredentials;
    }
    Ok(())
}
