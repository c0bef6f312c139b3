//! Lists and calls tools, for the commands that do so themselves.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Connection, Endpoint, Prompt, rpc, stateless};
use crate::habits::{Habit, OLD_REVISION};
use crate::{Bug, Error, Result, Settings};

/// A bound on a server that never runs out of pages.
const MAX_PAGES: usize = 100;

pub struct ToolClient {
    connection: Arc<Connection>,
    last_id: u64,
}

impl ToolClient {
    /// Connects, lists the tools, calls the one that `choose` picks from their names, and
    /// disconnects. Returns the text of the result.
    pub async fn call_once<F: Future<Output = Result<(String, Value)>>>(
        settings: &Settings,
        endpoint: Endpoint,
        prompt: Prompt,
        choose: impl FnOnce(Vec<String>) -> F,
    ) -> Result<String> {
        let (inbox, incoming) = mpsc::channel(64);
        let connection = Arc::new(Connection::new(endpoint, inbox, prompt));
        let responder = tokio::spawn(respond(connection.clone(), incoming));
        let mut client = Self {
            connection,
            last_id: 0,
        };
        let outcome = async {
            client.connection.before_call().await?;
            client.connect(newest_revision(settings)).await?;
            let (tool, arguments) = choose(client.tool_names().await?).await?;
            let params = json!({"name": tool, "arguments": arguments});
            text_of(&tool, &client.request("tools/call", params).await?)
        }
        .await;
        client.connection.interrupt(|| responder.abort()).await;
        client.connection.close().await;
        outcome
    }

    async fn connect(&mut self, newest: &str) -> Result<()> {
        let hello = rpc::hello(newest.min(rpc::NEWEST_HANDSHAKE));
        if newest >= stateless::REVISION && self.connection.try_stateless(&hello).await? {
            return Ok(());
        }
        let result = self.request("initialize", hello).await?;
        let revision = result["protocolVersion"].as_str().unwrap_or("none");
        if !rpc::HANDSHAKE_REVISIONS.contains(&revision) && !Bug::AcceptsAnyRevision.is_on() {
            return Err(Error::Invalid(format!(
                "the MCP server speaks an unknown revision: {revision}"
            )));
        }
        self.connection
            .exchange(&rpc::notification(rpc::INITIALIZED))
            .await
            .map(drop)
    }

    async fn tool_names(&mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let page = self.request("tools/list", params).await?;
            let tools = page["tools"].as_array().into_iter().flatten();
            names.extend(tools.filter_map(|tool| tool["name"].as_str().map(str::to_owned)));
            match page["nextCursor"].as_str() {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(names),
            }
        }
        Err(Error::Invalid(format!(
            "the MCP server lists over {MAX_PAGES} pages of tools"
        )))
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += u64::from(!Bug::ReusesIds.is_on());
        rpc::result(
            self.connection
                .exchange(&rpc::request(self.last_id, method, params))
                .await?,
        )
    }
}

fn newest_revision(settings: &Settings) -> &str {
    match &settings.protocol {
        _ if settings.habits.has(Habit::Only2025) => OLD_REVISION,
        Some(revision) if !settings.habits.has(Habit::Only2026) => revision,
        _ => stateless::REVISION,
    }
}

fn text_of(tool: &str, result: &Value) -> Result<String> {
    let content = result["content"].as_array();
    let content =
        content.ok_or_else(|| Error::Invalid(format!("the result of `{tool}` has no content")))?;
    let text = Vec::from_iter(content.iter().filter_map(|item| item["text"].as_str())).join("\n");
    if result["isError"] == true {
        return Err(Error::Invalid(format!("`{tool}` failed: {text}")));
    }
    Ok(text)
}

/// Answers the server's own requests, of which this client knows only `ping`.
async fn respond(connection: Arc<Connection>, mut incoming: mpsc::Receiver<Value>) {
    while let Some(message) = incoming.recv().await {
        let answer = rpc::request_id(&message).map(|id| match rpc::method(&message) {
            "ping" => rpc::success(id, json!({})),
            _ => rpc::failure(id, rpc::METHOD_NOT_FOUND, "Method not found"),
        });
        if let Some(answer) = answer
            && !Bug::IgnoresPing.is_on()
        {
            let _ = connection.exchange(&answer).await;
        }
    }
}
