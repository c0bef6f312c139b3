//! The MCP resource, tested over real connections.

mod guard;
mod protocol;
mod sdk;

use std::sync::Arc;

use authstage_fake_mcp::{McpServer, Settings, Trusted};
use authstage_wire::*;
use serde_json::{Value, json};

const STATELESS: &str = "2026-07-28";

/// Takes `good`, `good+SCOPE` and `for-elsewhere`.
struct Checker;

impl TokenChecker for Checker {
    fn check(&self, request: &Request, _: &mut Notes) -> Result<Access, Denial> {
        let mut parts = request
            .authorization("bearer")
            .ok_or(Denial::Missing)?
            .split('+');
        let audience = match parts.next() {
            Some("good") => None,
            Some("for-elsewhere") => Some("https://stranger.test/mcp".into()),
            _ => return Err(Denial::Invalid("a \"bad\" token".into())),
        };
        let scopes = parts.map(String::from).collect();
        Ok(Access { scopes, audience })
    }
}

struct Bench {
    wire: Wire,
    server: Arc<McpServer>,
    http: reqwest::Client,
    _listening: Listening,
}

fn rpc(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn header<'a>(reply: &'a reqwest::Response, name: &str) -> &'a str {
    reply.headers()[name].to_str().unwrap()
}

impl Bench {
    async fn start(settings: Value) -> Self {
        let (wire, listener) = (Wire::default(), Listener::loopback(None).await.unwrap());
        let trusted = ["https://first.test", "https://second.test"]
            .map(|issuer| Trusted::new(issuer, Arc::new(Checker)));
        let settings = serde_json::from_value(settings).unwrap();
        let server = McpServer::new(settings, listener.origin(), trusted.into()).unwrap();
        Self {
            _listening: listener.serve(&wire, Party::Resource, server.clone()),
            http: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap(),
            wire,
            server,
        }
    }

    fn request(&self, method: &str, token: &str) -> reqwest::RequestBuilder {
        let request = self
            .http
            .request(method.parse().unwrap(), self.server.url());
        let request = request.header("accept", "application/json, text/event-stream");
        if token.is_empty() {
            request
        } else {
            request.bearer_auth(token)
        }
    }

    async fn post(&self, token: &str, headers: &[(&str, &str)], body: &Value) -> reqwest::Response {
        let request = self.request("POST", token).json(body);
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        request.send().await.unwrap()
    }

    /// Opens a session, and returns its id.
    async fn initialize(&self, revision: &str) -> String {
        let reply = self
            .post(
                "good",
                &[],
                &rpc(0, "initialize", json!({ "protocolVersion": revision })),
            )
            .await;
        header(&reply, "mcp-session-id").to_owned()
    }

    fn effects(&self) -> Vec<Effect> {
        let exchanges = self.wire.journal().exchanges().into_iter();
        exchanges.flat_map(|exchange| exchange.effects).collect()
    }

    fn tolerated(&self) -> Vec<Deviation> {
        let deviation = |effect| match effect {
            Effect::Tolerated { deviation, .. } => Some(deviation),
            _ => None,
        };
        self.effects().into_iter().filter_map(deviation).collect()
    }
}
