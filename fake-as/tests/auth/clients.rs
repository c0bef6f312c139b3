//! Registration, client authentication and redirect matching.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

#[tokio::test]
async fn registration_refuses_bad_metadata_and_fills_in_the_defaults() {
    let bench = Bench::start(json!({ "registration_token": true })).await;
    for uri in [
        "http://stranger.test/cb",
        "/cb",
        "https://a.test/#x",
        "javascript:0",
    ] {
        let (status, body) = bench.register(json!({ "redirect_uris": [uri] })).await;
        assert_eq!(
            (status, text(&body["error"])),
            (400, "invalid_redirect_uri"),
            "{uri}"
        );
    }
    assert_eq!(
        bench.register(json!({ "redirect_uris": [] })).await.1["error"],
        "invalid_redirect_uri"
    );
    assert_eq!(
        bench.register(json!({ "grant_types": "x" })).await.1["error"],
        "invalid_client_metadata"
    );
    assert_eq!(
        answer(bench.post("/register", &[])).await.1["error"],
        "invalid_client_metadata"
    );

    let bare = json!({ "token_endpoint_auth_method": null, "grant_types": null, "redirect_uris": ["app://cb"] });
    let (status, client) = bench.register(bare).await;
    assert_eq!(
        (status, &client["client_secret_expires_at"]),
        (201, &json!(0))
    );
    assert_eq!(client["token_endpoint_auth_method"], "client_secret_basic");
    assert_eq!(client["grant_types"], json!(["authorization_code"]));
    let read = |token: &str| {
        answer(
            bench
                .http
                .get(text(&client["registration_client_uri"]))
                .bearer_auth(token),
        )
    };
    assert_eq!(
        read(text(&client["registration_access_token"])).await.1,
        client
    );
    assert_eq!(read("made-up").await.0, 401);
}

#[tokio::test]
async fn a_confidential_client_must_prove_itself() {
    let settings =
        json!({ "auth_methods": ["post"], "secret_symbols": true, "secret_lifetime": 100 });
    let bench = Bench::start(settings).await;
    let (_, client) = bench.register(json!({})).await;
    assert_eq!(client["token_endpoint_auth_method"], "client_secret_post");
    let (id, secret) = (text(&client["client_id"]), text(&client["client_secret"]));
    let ask = |changed: Params| {
        bench.post(
            "/introspect",
            &merged(&[("token", "t"), ("client_id", id)], changed),
        )
    };

    for wrong in ["", "made-up"] {
        let (status, body) = answer(ask(&[("client_secret", wrong)])).await;
        assert_eq!((status, text(&body["error"])), (401, "invalid_client"));
    }
    let reply = ask(&[])
        .basic_auth(id, Some("made-up"))
        .send()
        .await
        .unwrap();
    assert_eq!(reply.status(), 401);
    assert!(
        reply.headers()["www-authenticate"]
            .as_bytes()
            .starts_with(b"Basic")
    );

    assert_eq!(answer(ask(&[("client_secret", secret)])).await.0, 200);
    assert_eq!(bench.tolerated(), []);
    assert_eq!(
        answer(ask(&[("client_secret", secret)]).basic_auth(id, Some(secret)))
            .await
            .0,
        200
    );
    let expected = [
        Deviation::UnencodedBasic,
        Deviation::TwoAuthMethods,
        Deviation::OtherAuthMethod,
    ];
    assert_eq!(bench.tolerated(), expected);

    bench.wait(100);
    assert_eq!(
        answer(ask(&[("client_secret", secret)])).await.1["error"],
        "invalid_client"
    );
}

#[tokio::test]
async fn a_url_is_a_client_id_only_with_cimd_and_is_never_fetched() {
    let (unseen, described) = (
        "https://app.test/client.json",
        "https://app.test/described.json",
    );
    let document = json!({ "client_id": described, "redirect_uris": ["https://app.test/cb"] });
    let bench = Bench::start(json!({ "cimd": true, "client_documents": [document] })).await;
    for (id, redirect, status) in [
        (unseen, CALLBACK, 302),
        (unseen, "https://app.test/cb", 400),
        (described, "https://app.test/cb", 302),
        (described, CALLBACK, 400),
        ("https://app.test", CALLBACK, 400),
        ("http://app.test/client.json", CALLBACK, 400),
        ("https://app.test/a/../client.json", CALLBACK, 400),
    ] {
        let reply = bench
            .visit(&[("client_id", id), ("redirect_uri", redirect)])
            .await;
        assert_eq!(reply.status(), status, "{id} {redirect}");
    }
    let without = Bench::start(json!({})).await;
    assert_eq!(without.visit(&[("client_id", unseen)]).await.status(), 400);
}

#[tokio::test]
async fn a_loopback_port_may_differ_unless_the_settings_refuse_it() {
    for (refuse, status) in [(json!([]), 302), (json!(["other-port"]), 400)] {
        let bench = Bench::start(json!({ "refuse": refuse })).await;
        let reply = bench
            .visit(&[("redirect_uri", "http://127.0.0.1:8/callback")])
            .await;
        assert_eq!(reply.status(), status);
    }
}

#[test]
fn no_spelling_of_a_redirect_leads_anywhere_but_the_registered_place() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let bench = runtime.block_on(Bench::start(json!({})));
    let property = |middle: String| {
        let uri = format!("http://127.0.0.1{middle}/callback");
        let reply = runtime.block_on(bench.visit(&[("redirect_uri", &uri)]));
        let is_port = |digits: &str| digits.is_empty() || digits.parse::<u16>().is_ok();
        let is_same_place = middle.is_empty() || middle.strip_prefix(':').is_some_and(is_port);
        prop_assert_eq!(
            reply.status().as_u16(),
            if is_same_place { 302 } else { 400 }
        );
        Ok(())
    };
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config)
        .run(&r":?[0-9]{0,6}[:@./\\?#aé]{0,2}[0-9]?", property)
        .unwrap();
}
