//! Challenges, metadata, audience, scope and origin.

use super::*;

#[tokio::test]
async fn each_bad_token_gets_its_own_challenge() {
    let settings = json!({ "challenge_scopes": ["read"], "required_scopes": ["read"], "call_scopes": ["write"] });
    let bench = Bench::start(settings).await;
    let metadata = format!(
        "resource_metadata=\"{}\"",
        bench.server.metadata_url().unwrap()
    );
    let call = rpc(1, "tools/call", json!({ "name": "test-tool" }));
    for (token, status, start, scope) in [
        ("", 401, "Bearer resource_metadata", "read"),
        (
            "bad",
            401,
            "Bearer error=\"invalid_token\", error_description=\"a ?bad? token\"",
            "read",
        ),
        (
            "for-elsewhere",
            401,
            "Bearer error=\"invalid_token\"",
            "read",
        ),
        (
            "good+read",
            403,
            "Bearer error=\"insufficient_scope\"",
            "read write",
        ),
    ] {
        let reply = bench.post(token, &[], &call).await;
        let challenge = header(&reply, "www-authenticate");
        assert_eq!(reply.status(), status);
        assert!(challenge.starts_with(start), "{challenge}");
        assert!(
            challenge.ends_with(&format!("{metadata}, scope=\"{scope}\"")),
            "{challenge}"
        );
    }
    assert_eq!(
        bench
            .post("good+read", &[], &rpc(1, "tools/list", json!({})))
            .await
            .status(),
        200
    );
    assert_eq!(
        bench.post("good+read+write", &[], &call).await.status(),
        200
    );
    let in_query = bench
        .request("POST", "")
        .query(&[("access_token", "good")])
        .json(&call);
    assert_eq!(in_query.send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn the_first_401_can_wait_for_a_tool_call() {
    let bench = Bench::start(json!({ "protects": "tool-calls" })).await;
    let call = rpc(2, "tools/call", json!({ "name": "echo" }));
    let list = rpc(1, "tools/list", json!({}));
    for (body, status) in [
        (list.clone(), 200),
        (call.clone(), 401),
        (json!([list, call]), 401),
    ] {
        assert_eq!(bench.post("", &[], &body).await.status(), status);
    }
    assert!(
        !bench
            .effects()
            .iter()
            .any(|effect| matches!(effect, Effect::Served { .. }))
    );
}

#[tokio::test]
async fn a_get_is_challenged_only_without_a_token_of_this_stage() {
    let bench = Bench::start(json!({})).await;
    let ours = bench.wire.ledger().mint(SecretKind::AccessToken).value;
    for (token, status) in [("", 401), ("bad", 401), (&ours, 405)] {
        assert_eq!(
            bench.request("GET", token).send().await.unwrap().status(),
            status
        );
    }
}

#[tokio::test]
async fn a_foreign_origin_is_forbidden() {
    let bench = Bench::start(json!({})).await;
    for (origin, status) in [
        ("https://stranger.test", 403),
        ("null", 403),
        ("http://localhost:3000", 200),
    ] {
        let reply = bench
            .post("good", &[("origin", origin)], &rpc(1, "ping", json!({})))
            .await;
        assert_eq!(reply.status(), status);
    }
}

#[tokio::test]
async fn the_metadata_follows_the_settings_and_a_move() {
    let bench = Bench::start(
        json!({ "metadata": "root", "resource": "origin", "metadata_in_challenge": false }),
    )
    .await;
    let reply = bench.request("GET", "").send().await.unwrap();
    assert_eq!(header(&reply, "www-authenticate"), "Bearer realm=\"mcp\"");
    let origin = bench.server.url().strip_suffix("/mcp").unwrap();
    let url = format!("{origin}/.well-known/oauth-protected-resource");
    assert_eq!(
        bench
            .http
            .get(format!("{url}/mcp"))
            .send()
            .await
            .unwrap()
            .status(),
        404
    );
    for issuer in ["https://first.test", "https://second.test"] {
        let document: Value = bench
            .http
            .get(&url)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        assert_eq!(
            [&document["resource"], &document["authorization_servers"][0]],
            [origin, issuer]
        );
        bench.wire.apply(Change::MoveToSecondAs);
    }
}

#[test]
fn senseless_settings_are_refused_with_the_cause() {
    for (settings, cause) in [
        (json!({ "path": "mcp" }), "`path`"),
        (json!({ "revisions": [] }), "at least one"),
        (json!({ "call_scopes": ["\""] }), "not a scope"),
        (json!({ "sse": { "comments": true } }), "replies"),
        (
            json!({ "transport": "http-sse", "revisions": [STATELESS] }),
            "before 2026",
        ),
    ] {
        let error = serde_json::from_value::<Settings>(settings)
            .unwrap()
            .check()
            .unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
