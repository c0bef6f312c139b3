//! `agent`: offers a server's tools to a model, and makes the call that the model asks for.

use clap::Args;
use serde_json::{Value, json};

use super::host::endpoint;
use crate::mcp::{Prompt, ToolClient};
use crate::{Error, Result, Settings, bugs, output};

#[derive(Args)]
pub struct Command {
    /// The base of an API for chat completions, such as http://localhost:8080/v1
    #[arg(long)]
    model_url: String,
    server: String,
    prompt: String,
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let prefix = format!("{}__", self.server);
        let mut messages = vec![json!({ "role": "user", "content": self.prompt })];
        let mut tools = Vec::new();
        let (agent, said, offered) = (&self, &mut messages, &mut tools);
        let choose = move |names: Vec<String>| async move {
            let declare = |name| json!({ "type": "function", "function": { "name": format!("{prefix}{name}") } });
            offered.extend(names.into_iter().map(declare));
            let answer = agent.ask(said, offered).await?;
            let asked = &answer["tool_calls"][0]["function"];
            let name = asked["name"]
                .as_str()
                .and_then(|it| it.strip_prefix(&prefix));
            let arguments = asked["arguments"].as_str().and_then(|it| it.parse().ok());
            let call = name.map(String::from).zip(arguments);
            let call = call.ok_or_else(|| {
                Error::Invalid("the model asked for none of the server's tools".into())
            })?;
            said.push(answer);
            Ok(call)
        };
        let endpoint = endpoint(settings, &self.server)?;
        let outcome = ToolClient::call_once(settings, endpoint, Prompt::ForMoreScope, choose).await;
        if let [_, answer] = &messages[..] {
            let result = outcome
                .as_ref()
                .map_or_else(Error::to_string, String::clone);
            // A server may have echoed a token, and the model is a third party.
            let content = output::terminal().redact(&result);
            let id = &answer["tool_calls"][0]["id"];
            messages.push(json!({ "role": "tool", "tool_call_id": id, "content": content }));
            let last = self.ask(&messages, &tools).await?;
            output::print(last["content"].as_str().unwrap_or_default());
        }
        outcome.map(drop)
    }

    /// The model's next message.
    async fn ask(&self, messages: &[Value], tools: &[Value]) -> Result<Value> {
        let mut request = json!({ "model": "any", "messages": messages, "tools": tools });
        bugs::miswrite_turn(&mut request);
        let asking = async {
            let client = reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()?;
            let post = client.post(format!("{}/chat/completions", self.model_url));
            let reply = post.json(&request).send().await?.error_for_status()?;
            reply.json::<Value>().await
        };
        let reply = asking
            .await
            .map_err(|cause| Error::Local(format!("the model failed: {cause}")))?;
        Ok(reply["choices"][0]["message"].clone())
    }
}
