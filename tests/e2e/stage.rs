//! The stage as a library: both fakes together, over TLS.

use authstage::stage::{Stage, StageBuilder};
use authstage_fake_as::Mint;
use authstage_wire::{Actor, Certificate, Change, EventKind, Party, TlsSettings};
use serde_json::{Value, json};
use url::Url;

fn with_auth(settings: Value) -> StageBuilder {
    Stage::builder().auth(serde_json::from_value(settings).unwrap())
}

async fn ping(stage: &Stage, token: &str) -> u16 {
    let request = stage.client().post(stage.mcp_url()).bearer_auth(token);
    let request = request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_resource_honours_what_happens_at_the_authorization_server() {
    let stage = Stage::start().await.unwrap();
    for change in [
        Change::ExpireAccessToken,
        Change::RevokeGrant,
        Change::MoveToSecondAs,
    ] {
        let token = stage.auth().mint(&Mint::default()).unwrap().access_token;
        assert_eq!(ping(&stage, &token).await, 200);
        stage.apply(change);
        assert_eq!(ping(&stage, &token).await, 401, "{change}");
    }
    stage.reset();
    for (resource, status) in [(stage.mcp_url(), 200), ("https://stranger.test/mcp", 401)] {
        let mint = Mint {
            resource: Some(resource.into()),
            ..Mint::default()
        };
        assert_eq!(
            ping(&stage, &stage.auth().mint(&mint).unwrap().access_token).await,
            status
        );
    }
}

#[tokio::test]
async fn each_origin_and_actor_is_told_apart() {
    for on_resource_origin in [false, true] {
        let stage = with_auth(json!({ "on_resource_origin": on_resource_origin }))
            .start()
            .await
            .unwrap();
        let urls = stage.placeholders();
        assert_eq!(urls["issuer"] == urls["origin"], on_resource_origin);
        for (name, party) in [
            ("resource_metadata", Party::Resource),
            ("authorization_endpoint", Party::As),
            ("second_issuer", Party::SecondAs),
            ("stranger", Party::Stranger),
        ] {
            let url = Url::parse(&urls[name]).unwrap();
            assert!(stage.owns(&url));
            assert_eq!(stage.is_authorization_url(&url), party == Party::As);
            for (http, actor) in [
                (stage.client(), Actor::Client),
                (stage.browser(), Actor::Browser),
            ] {
                http.get(url.clone()).send().await.unwrap();
                let last = stage.journal().exchanges().pop().unwrap();
                assert_eq!((last.request.party, last.actor), (party, actor));
            }
        }
        assert!(!stage.owns(&Url::parse("https://localhost:1/mcp").unwrap()));
    }
}

#[tokio::test]
async fn paths_from_settings_are_routed_literally_even_when_they_collide() {
    for path in ["", "/:id/*rest", "/token"] {
        let auth = json!({ "on_resource_origin": true, "endpoint_prefix": "", "metadata": ["oidc", "oidc-appended"] });
        let mcp = serde_json::from_value(json!({ "path": path })).unwrap();
        let stage = with_auth(auth).mcp(mcp).start().await.unwrap();
        assert_eq!(ping(&stage, "made-up").await, 401, "{path}");
        let other = stage.client().get(format!("{}/a/b", stage.issuer()));
        assert_eq!(other.send().await.unwrap().status(), 404);
    }
}

#[tokio::test]
async fn a_refused_certificate_is_recorded() {
    let tls = TlsSettings {
        auth: Certificate::Expired,
        resource: Certificate::Good,
    };
    let stage = Stage::builder().tls(tls).start().await.unwrap();
    let mut events = stage.journal().subscribe();
    assert!(stage.client().get(stage.issuer()).send().await.is_err());
    let event = events.recv().await.unwrap();
    assert!(
        matches!(
            event.kind,
            EventKind::HandshakeFailed {
                party: Party::As,
                ..
            }
        ),
        "{event:?}"
    );
    assert_eq!(ping(&stage, "made-up").await, 401);
}

#[tokio::test]
async fn the_seed_moves_the_endpoints_and_never_the_secrets() {
    let mut seen = Vec::new();
    for seed in [1, 1, 2] {
        let stage = with_auth(json!({ "pre_registered": {} }))
            .seed(seed)
            .start()
            .await
            .unwrap();
        let path = stage.auth().token_endpoint().replace(stage.issuer(), "");
        seen.push((path, stage.credentials()["client_secret"].clone()));
    }
    assert!(seen[0].0 == seen[1].0 && seen[0].0 != seen[2].0);
    assert_ne!(seen[0].1, seen[1].1);
}

#[tokio::test]
async fn dropping_the_stage_ends_its_streams() {
    let settings = serde_json::from_value(json!({ "get_stream": true })).unwrap();
    let stage = Stage::builder().mcp(settings).start().await.unwrap();
    let token = stage.auth().mint(&Mint::default()).unwrap().access_token;
    let stream = stage
        .client()
        .get(stage.mcp_url())
        .bearer_auth(token)
        .send()
        .await
        .unwrap();
    assert_eq!(stream.status(), 200);
    drop(stage);
    assert!(stream.text().await.is_err());
}

#[tokio::test]
async fn a_stage_that_cannot_start_says_why() {
    let first = Stage::builder().plain_http(true).start().await.unwrap();
    let port = Url::parse(first.mcp_url()).unwrap().port().unwrap();
    for (builder, cause) in [
        (
            Stage::builder().mcp_port(port),
            format!("cannot listen on 127.0.0.1:{port}"),
        ),
        (Stage::builder().hostname("a b"), "a b".into()),
        (with_auth(json!({ "lifetime": 0 })), "`lifetime`".into()),
    ] {
        let error = builder.start().await.err().unwrap().to_string();
        assert!(error.contains(&cause), "{error}");
    }
}
