//! What a strict server must turn down, and what it lets pass.

use super::*;

#[tokio::test]
async fn a_bad_client_or_redirect_gets_a_page_and_no_redirect() {
    let bench = Bench::start(json!({})).await;
    let cases: [Params; 7] = [
        &[("client_id", "made-up")],
        &[("client_id", "")],
        &[("redirect_uri", "http://127.0.0.1:7/other")],
        &[("redirect_uri", "http://localhost:7/callback")],
        &[("redirect_uri", "http://127.0.0.1:7@stranger.test/callback")],
        &[("redirect_uri", "http://127.0.0.1:7/callback#x")],
        &[("redirect_uri", CALLBACK), ("redirect_uri", CALLBACK)],
    ];
    for changed in cases {
        let reply = bench.visit(changed).await;
        assert_eq!(
            (reply.status().as_u16(), reply.headers().get("location")),
            (400, None),
            "{changed:?}"
        );
    }
}

#[tokio::test]
async fn other_authorization_errors_go_back_with_the_state_and_issuer() {
    let bench = Bench::start(json!({ "iss": "advertised", "consent": "deny" })).await;
    let cases: [(Params, &str); 7] = [
        (&[], "access_denied"),
        (&[("response_type", "token")], "unsupported_response_type"),
        (&[("response_type", "")], "invalid_request"),
        (&[("code_challenge_method", "S1")], "invalid_request"),
        (&[("scope", "read"), ("scope", "write")], "invalid_request"),
        (&[("resource", "/mcp")], "invalid_target"),
        (
            &[("resource", "https://localhost:1/mcp#x")],
            "invalid_target",
        ),
    ];
    for (changed, error) in cases {
        let callback = bench.authorize(changed).await;
        assert_eq!(
            (callback["error"].as_str(), callback.get("code")),
            (error, None)
        );
        assert_eq!(
            [&callback["state"], &callback["iss"]],
            ["a b&c", bench.server.issuer()]
        );
    }
}

#[tokio::test]
async fn a_lesser_deviation_is_recorded_unless_the_settings_refuse_it() {
    let cases: [(Params, Deviation, &str); 8] = [
        (
            &[("code_challenge", "")],
            Deviation::NoPkce,
            "invalid_request",
        ),
        (
            &[("code_challenge_method", "")],
            Deviation::PlainPkce,
            "invalid_request",
        ),
        (&[("state", "")], Deviation::NoState, "invalid_request"),
        (&[("scope", "")], Deviation::NoScope, "invalid_scope"),
        (
            &[("scope", "admin")],
            Deviation::UnknownScope,
            "invalid_scope",
        ),
        (&[("resource", "")], Deviation::NoResource, "invalid_target"),
        (
            &[("resource", "https://localhost:1")],
            Deviation::OtherResource,
            "invalid_target",
        ),
        (
            &[("resource", "HTTPS://LOCALHOST:1/mcp/")],
            Deviation::RespelledResource,
            "invalid_target",
        ),
    ];
    let lenient = Bench::start(json!({})).await;
    let strict = Bench::start(json!({ "refuse": cases.map(|(_, deviation, _)| deviation) })).await;
    for (changed, deviation, error) in cases {
        assert!(lenient.authorize(changed).await.contains_key("code"));
        assert_eq!(lenient.tolerated(), [deviation]);
        assert_eq!(strict.authorize(changed).await["error"], error);
    }
    let legal: [Params; 3] = [
        &[("redirect_uri", "")],
        &[("unknown", "1")],
        &[("resource", RESOURCE); 2],
    ];
    for changed in legal {
        assert!(strict.authorize(changed).await.contains_key("code"));
    }
}

#[tokio::test]
async fn a_forged_token_request_is_refused_and_does_not_spoil_the_code() {
    let bench = Bench::start(json!({})).await;
    let (_, other) = bench.register(json!({})).await;
    let code = &bench.authorize(&[]).await["code"];
    let cases: [(Params, &str); 12] = [
        (&[("code", "made-up")], "invalid_grant"),
        (&[("code", "")], "invalid_request"),
        (&[("code", code), ("code", code)], "invalid_request"),
        (&[("code_verifier", CHALLENGE)], "invalid_grant"),
        (&[("code_verifier", "")], "invalid_grant"),
        (
            &[("redirect_uri", "http://127.0.0.1:8/callback")],
            "invalid_grant",
        ),
        (&[("client_id", text(&other["client_id"]))], "invalid_grant"),
        (&[("client_id", "made-up")], "invalid_client"),
        (&[("client_id", "")], "invalid_client"),
        (&[("client_secret", "made-up")], "invalid_client"),
        (&[("grant_type", "password")], "unsupported_grant_type"),
        (&[("resource", "nonsense")], "invalid_target"),
    ];
    for (changed, error) in cases {
        let (status, body) = answer(bench.redeem(code, changed)).await;
        assert_eq!((status, text(&body["error"])), (400, error), "{changed:?}");
    }
    let as_json = bench
        .http
        .post(bench.url("/token"))
        .json(&json!({ "code": code }));
    assert_eq!(answer(as_json).await.1["error"], "invalid_request");
    assert_eq!(answer(bench.http.get(bench.url("/token"))).await.0, 405);

    let reply = bench
        .redeem(code, &[("redirect_uri", "")])
        .send()
        .await
        .unwrap();
    assert_eq!(reply.status(), 200);
    assert_eq!(reply.headers()["cache-control"], "no-store");
}

#[tokio::test]
async fn a_code_works_once_and_only_a_valid_replay_revokes() {
    let bench = Bench::start(json!({})).await;
    let code = &bench.authorize(&[]).await["code"];
    let (_, tokens) = answer(bench.redeem(code, &[])).await;
    for (verifier, survives) in [(CHALLENGE, true), (VERIFIER, false)] {
        let (_, body) = answer(bench.redeem(code, &[("code_verifier", verifier)])).await;
        assert_eq!(body["error"], "invalid_grant");
        assert_eq!(bench.is_active(&tokens["access_token"]).await, survives);
    }

    let code = &bench.authorize(&[]).await["code"];
    bench.wait(600);
    assert_eq!(
        answer(bench.redeem(code, &[])).await.1["error"],
        "invalid_grant"
    );
}

#[tokio::test]
async fn pkce_cannot_be_added_late_and_a_short_verifier_is_recorded() {
    let bench = Bench::start(json!({})).await;
    let code = &bench.authorize(&[("code_challenge", "")]).await["code"];
    assert_eq!(
        answer(bench.redeem(code, &[])).await.1["error"],
        "invalid_grant"
    );

    let plain = [
        ("code_challenge", "short"),
        ("code_challenge_method", "plain"),
    ];
    let code = &bench.authorize(&plain).await["code"];
    assert_eq!(
        answer(bench.redeem(code, &[("code_verifier", "short")]))
            .await
            .0,
        200
    );
    assert_eq!(bench.tolerated(), [Deviation::MalformedVerifier]);
}

#[test]
fn senseless_settings_are_refused_with_the_cause() {
    for (settings, cause) in [
        (json!({ "issuer_path": "tenant" }), "`issuer_path`"),
        (json!({ "endpoint_prefix": "/a?b" }), "`endpoint_prefix`"),
        (json!({ "scopes": ["a b"] }), "not a scope"),
        (json!({ "lifetime": 0 }), "advertised_lifetime"),
        (json!({ "auth_methods": [] }), "at least one"),
        (json!({ "refresh": "fixed", "reuse": "refuse" }), "rotate"),
        (
            json!({ "cimd": true, "client_documents": [1] }),
            "https URL",
        ),
        (
            json!({ "pre_registered": { "auth_method": "none", "secret": "s" } }),
            "auth_method",
        ),
    ] {
        let error = serde_json::from_value::<Settings>(settings)
            .unwrap()
            .check()
            .unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
