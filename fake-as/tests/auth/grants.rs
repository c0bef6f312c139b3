//! Client credentials, the device flow and other forms of token reply.

use super::*;

#[tokio::test]
async fn only_a_confidential_client_gets_client_credentials() {
    let bench =
        Bench::start(json!({ "grants": ["client-credentials"], "pre_registered": {} })).await;
    let (id, secret) = bench.server.pre_registered().unwrap();
    let ask = |id: &str| {
        bench.post(
            "/token",
            &[("grant_type", "client_credentials"), ("client_id", id)],
        )
    };
    assert_eq!(
        answer(ask(&bench.client_id)).await.1["error"],
        "unauthorized_client"
    );
    let (_, tokens) = answer(ask("").basic_auth(id, secret)).await;
    assert!(bench.is_active(&tokens["access_token"]).await);
    assert_eq!(tokens.get("refresh_token"), None);
    assert_eq!(
        bench.authorize(&[]).await["error"],
        "unsupported_response_type"
    );
}

#[tokio::test]
async fn a_device_waits_for_the_user_and_is_told_to_slow_down() {
    let settings = json!({ "grants": ["device"], "consent": "manual", "refuse": ["fast-poll"], "device_interval": 100 });
    let bench = Bench::start(settings).await;
    let poll = |device: &Value| {
        let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:device_code");
        answer(bench.post(
            "/token",
            &[grant, ("device_code", text(&device["device_code"]))],
        ))
    };
    let (_, device) = answer(bench.post("/device", &[])).await;
    let (_, abandoned) = answer(bench.post("/device", &[])).await;
    assert_eq!(poll(&device).await.1["error"], "authorization_pending");
    assert_eq!(poll(&device).await.1["error"], "slow_down");
    assert_eq!(
        answer(bench.http.get(text(&device["verification_uri_complete"])))
            .await
            .0,
        200
    );
    bench.wait(100);
    assert!(poll(&device).await.1["refresh_token"].is_string());
    assert_eq!(poll(&device).await.1["error"], "invalid_grant");
    bench.wait(500);
    assert_eq!(poll(&abandoned).await.1["error"], "expired_token");
}

#[tokio::test]
async fn token_replies_can_be_forms_unless_json_is_asked_for() {
    let bench = Bench::start(json!({ "token_format": "form-unless-asked" })).await;
    for (accept, start) in [
        ("*/*", "access_token="),
        ("application/json", "{\"access_token\""),
    ] {
        let request = bench
            .redeem(&bench.authorize(&[]).await["code"], &[])
            .header("accept", accept);
        assert!(
            request
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap()
                .starts_with(start)
        );
    }
}
