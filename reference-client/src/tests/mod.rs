//! The client against wiremock, which shares nothing with this project's fake servers.

mod bridge;
mod bugs;
mod habits;
mod login;
pub mod pauses;
mod refresh;
mod revisions;
mod setup;

use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;
use wiremock::matchers::{method, path};
use wiremock::{Mock, MockServer, Request, Respond, ResponseTemplate};

use crate::mcp::{Endpoint, Prompt, ToolClient, rpc};
use crate::oauth::{Login, Store, store};
use crate::{Error, Result, Settings, Switches};

const FIRST_ACCESS: &str = "first-access-5d1c7e90b3a4";
const FIRST_REFRESH: &str = "first-refresh-92f0a6c1e8d7";
const SECOND_ACCESS: &str = "second-access-04be31f7c9a2";
const SECOND_REFRESH: &str = "second-refresh-c68d20e5b17f";

/// One healthy origin that plays both servers, and a home for the client.
struct World {
    server: MockServer,
    home: TempDir,
    settings: Settings,
}

fn settings(variables: &[(&str, &str)]) -> Result<Settings> {
    Settings::read(|name| {
        let name = name.trim_start_matches("AUTHSTAGE_REFERENCE_");
        variables
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| (*value).to_owned())
    })
}

fn reply(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

fn tokens(access: &str, refresh: &str) -> ResponseTemplate {
    reply(
        200,
        json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}),
    )
}

fn param(request: &Request, name: &str) -> String {
    let mut pairs = request
        .url
        .query_pairs()
        .chain(url::form_urlencoded::parse(&request.body));
    pairs
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
        .unwrap_or_default()
}

/// Redirects with `query`, in which `STATE` stands for the right state.
fn redirect_with(query: &'static str) -> impl Respond {
    move |request: &Request| {
        let query = query.replace("STATE", &param(request, "state"));
        ResponseTemplate::new(302).insert_header(
            "location",
            format!("{}?{query}", param(request, "redirect_uri")),
        )
    }
}

/// An MCP server that takes only the `accepted` token.
fn mcp(accepted: &'static str) -> impl Respond {
    move |request: &Request| {
        if request
            .headers
            .get("authorization")
            .is_none_or(|value| *value != format!("Bearer {accepted}"))
        {
            return ResponseTemplate::new(401);
        }
        let message: Value = request.body_json().unwrap_or_default();
        let result = match rpc::method(&message) {
            "initialize" => json!({"protocolVersion": "2025-06-18"}),
            "tools/list" => json!({"tools": [{"name": "echo"}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "done"}]}),
            rpc::INITIALIZED => return ResponseTemplate::new(202),
            _ => return ResponseTemplate::new(405),
        };
        reply(200, rpc::success(&message["id"], result)).insert_header("mcp-session-id", "session")
    }
}

impl World {
    async fn new() -> Self {
        let home = TempDir::new().unwrap();
        let variables = [
            ("HOME", home.path().to_str().unwrap()),
            ("ALLOW_HTTP", "1"),
            ("HEADLESS", "1"),
        ];
        let mut settings = settings(&variables).unwrap();
        // The system's roots are slow to parse, and plain HTTP needs none.
        let ca = home.path().join("ca.pem");
        let certificate = rcgen::generate_simple_self_signed(["unused".into()])
            .unwrap()
            .cert;
        std::fs::write(&ca, certificate.pem()).unwrap();
        settings.ca = Some(ca);

        let world = Self {
            server: MockServer::start().await,
            home,
            settings,
        };
        let resource =
            json!({"resource": world.url(), "authorization_servers": [world.server.uri()]});
        world
            .usually(
                "/.well-known/oauth-protected-resource/mcp",
                reply(200, resource),
            )
            .await;
        world
            .usually(
                "/.well-known/oauth-authorization-server",
                reply(200, world.metadata()),
            )
            .await;
        world
            .usually("/register", reply(201, json!({"client_id": "client"})))
            .await;
        world
            .usually(
                "/authorize",
                redirect_with("code=code-7be4410d93c2&state=STATE"),
            )
            .await;
        world
            .usually("/token", |request: &Request| {
                match &*param(request, "grant_type") {
                    "refresh_token" => tokens(SECOND_ACCESS, SECOND_REFRESH),
                    _ => tokens(FIRST_ACCESS, FIRST_REFRESH),
                }
            })
            .await;
        world.usually("/mcp", mcp(FIRST_ACCESS)).await;
        world
    }

    /// A world in which the client has logged in, and the server has since expired its token.
    async fn expired() -> Self {
        let world = Self::new().await;
        world.log_in().await.unwrap();
        world.now("/mcp", mcp(SECOND_ACCESS)).await;
        world
    }

    /// Gives the client the bugs and habits that `names` switch on.
    fn with(mut self, names: &str) -> Self {
        let Switches { bugs, habits } = Switches::from_variable(names).unwrap();
        crate::bugs::switch_on(bugs);
        self.settings.habits = habits;
        self
    }

    async fn requests(&self) -> Vec<Request> {
        self.server.received_requests().await.unwrap()
    }

    /// What the bridge writes for `messages`.
    async fn relay(&self, messages: &[Value]) -> Vec<Value> {
        let input = String::from_iter(messages.iter().map(|message| format!("{message}\n")));
        let mut frames = Vec::new();
        let (input, write) = (std::io::Cursor::new(input), |frame| frames.push(frame));
        let stop = std::future::pending();
        crate::commands::bridge::relay(self.endpoint(), input, write, stop)
            .await
            .unwrap();
        frames
    }

    fn url(&self) -> Url {
        format!("{}/mcp", self.server.uri()).parse().unwrap()
    }

    fn metadata(&self) -> Value {
        let origin = self.server.uri();
        json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "revocation_endpoint": format!("{origin}/revoke"),
            "code_challenge_methods_supported": ["S256"],
        })
    }

    async fn usually(&self, at: &str, responder: impl Respond + 'static) {
        Mock::given(path(at))
            .respond_with(responder)
            .mount(&self.server)
            .await;
    }

    /// Overrides the usual reply.
    async fn now(&self, at: &str, responder: impl Respond + 'static) {
        Mock::given(path(at))
            .respond_with(responder)
            .with_priority(2)
            .mount(&self.server)
            .await;
    }

    /// Overrides the reply to the next POST whose body has `text`.
    async fn once(&self, text: &str, response: ResponseTemplate) {
        let mock = Mock::given(method("POST")).and(wiremock::matchers::body_string_contains(text));
        mock.respond_with(response)
            .with_priority(1)
            .up_to_n_times(1)
            .mount(&self.server)
            .await;
    }

    /// How many requests had `text` in their path or body.
    async fn count(&self, text: &str) -> usize {
        let requests = self.server.received_requests().await.unwrap();
        let has_text = |request: &&Request| {
            request.url.path().contains(text)
                || String::from_utf8_lossy(&request.body).contains(text)
        };
        requests.iter().filter(has_text).count()
    }

    fn store(&self) -> Arc<dyn Store> {
        store::in_folder(self.home.path(), "server", &self.settings)
    }

    /// A new endpoint, which shares only the store with the others, as another process would.
    fn endpoint(&self) -> Endpoint {
        Endpoint::with_oauth(&self.settings, self.url(), None, self.store()).unwrap()
    }

    async fn log_in(&self) -> Result<Login> {
        self.endpoint().log_in().await
    }

    async fn call(&self) -> Result<String> {
        let choose = |_| async { Ok(("echo".into(), json!({}))) };
        ToolClient::call_once(
            &self.settings,
            self.endpoint(),
            Prompt::ForMoreScope,
            choose,
        )
        .await
    }

    fn stored_refresh_token(&self) -> Option<String> {
        Some(
            self.store()
                .load()
                .unwrap()?
                .tokens
                .refresh_token?
                .expose()
                .into(),
        )
    }
}

#[track_caller]
fn assert_says(error: Error, words: &str) {
    assert!(
        error.to_string().contains(words),
        "`{words}` is not in: {error}"
    );
}
