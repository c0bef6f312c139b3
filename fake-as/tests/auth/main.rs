//! The authorization server, tested over real connections.

mod assertions;
mod clients;
mod control;
mod grants;
mod library;
mod refresh;
mod refusals;
mod resources;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use authstage_fake_as::{AuthServer, Place, Settings};
use authstage_wire::{Change, Deviation, Effect, Listener, Listening, Party, Wire};
use serde_json::{Value, json};
use url::Url;

const RESOURCE: &str = "https://localhost:1/mcp";
const CALLBACK: &str = "http://127.0.0.1:7/callback";
/// The pair from RFC 7636, appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// Parameters. Each one replaces the usual one of its name, and an empty value counts as absent.
type Params<'a> = &'a [(&'a str, &'a str)];

struct Bench {
    wire: Wire,
    server: Arc<AuthServer>,
    http: reqwest::Client,
    /// A public client, if registration is on offer.
    client_id: String,
    _listening: Listening,
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

fn merged<'a>(usual: Params<'a>, changed: Params<'a>) -> Vec<(&'a str, &'a str)> {
    let kept = usual
        .iter()
        .filter(|(name, _)| changed.iter().all(|(it, _)| it != name));
    kept.chain(changed).copied().collect()
}

/// The status and the JSON body.
async fn answer(request: reqwest::RequestBuilder) -> (u16, Value) {
    let reply = request.send().await.unwrap();
    (
        reply.status().as_u16(),
        reply.json().await.unwrap_or_default(),
    )
}

impl Bench {
    async fn start(mut settings: Value) -> Self {
        settings["endpoint_prefix"] = json!("");
        let (wire, listener) = (Wire::default(), Listener::loopback(None).await.unwrap());
        let mut place = Place::at(listener.origin());
        place.resource = Some(RESOURCE.into());
        place.resource_scopes = vec!["read".into(), "write".into()];
        let server =
            AuthServer::new(&wire, serde_json::from_value(settings).unwrap(), place).unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let mut bench = Self {
            _listening: listener.serve(&wire, Party::As, server.clone()),
            http: http
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .unwrap(),
            client_id: String::new(),
            wire,
            server,
        };
        let (_, client) = bench.register(json!({})).await;
        bench.client_id = client["client_id"].as_str().unwrap_or_default().into();
        bench
    }

    fn url(&self, path: &str) -> String {
        Url::parse(self.server.issuer())
            .unwrap()
            .join(path)
            .unwrap()
            .into()
    }

    fn post(&self, path: &str, form: Params) -> reqwest::RequestBuilder {
        let usual = [("client_id", self.client_id.as_str())];
        self.http.post(self.url(path)).form(&merged(&usual, form))
    }

    async fn register(&self, changed: Value) -> (u16, Value) {
        let mut metadata = json!({
            "redirect_uris": [CALLBACK],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        });
        for (key, value) in changed.as_object().unwrap() {
            metadata[key] = value.clone();
        }
        answer(self.http.post(self.url("/register")).json(&metadata)).await
    }

    async fn visit(&self, changed: Params<'_>) -> reqwest::Response {
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", CALLBACK),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a b&c"),
            ("scope", "read write"),
            ("resource", RESOURCE),
        ];
        let request = self.http.get(self.url("/authorize"));
        request
            .query(&merged(&usual, changed))
            .send()
            .await
            .unwrap()
    }

    /// The parameters of the callback.
    async fn authorize(&self, changed: Params<'_>) -> HashMap<String, String> {
        let reply = self.visit(changed).await;
        assert_eq!(reply.status(), 302, "{changed:?}");
        let location = Url::parse(reply.headers()["location"].to_str().unwrap()).unwrap();
        location.query_pairs().into_owned().collect()
    }

    fn redeem(&self, code: &str, changed: Params) -> reqwest::RequestBuilder {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", CALLBACK),
            ("resource", RESOURCE),
        ];
        self.post("/token", &merged(&usual, changed))
    }

    async fn log_in(&self, changed: Params<'_>) -> Value {
        let code = &self.authorize(changed).await["code"];
        let (status, tokens) = answer(self.redeem(code, &[])).await;
        assert_eq!(status, 200, "{tokens}");
        tokens
    }

    /// The body of the reply to a refresh with the token in `tokens`.
    async fn refresh(&self, tokens: &Value, changed: Params<'_>) -> Value {
        let token = text(&tokens["refresh_token"]);
        let usual = [
            ("grant_type", "refresh_token"),
            ("refresh_token", token),
            ("resource", RESOURCE),
        ];
        answer(self.post("/token", &merged(&usual, changed)))
            .await
            .1
    }

    async fn is_active(&self, token: &Value) -> bool {
        let (_, facts) = answer(self.post("/introspect", &[("token", text(token))])).await;
        facts["active"].as_bool().unwrap()
    }

    /// What the last request was let off for.
    fn tolerated(&self) -> Vec<Deviation> {
        let effects = self.wire.journal().exchanges().pop().unwrap().effects;
        let deviation = |effect| match effect {
            Effect::Tolerated { deviation, .. } => Some(deviation),
            _ => None,
        };
        effects.into_iter().filter_map(deviation).collect()
    }

    fn wait(&self, seconds: u64) {
        self.wire.clock().advance(Duration::from_secs(seconds));
    }
}
