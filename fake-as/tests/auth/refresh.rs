//! Rotation, reuse and revocation.

use super::*;

/// Logs in and refreshes once.
async fn rotated(settings: Value) -> (Bench, Value, Value) {
    let bench = Bench::start(settings).await;
    let first = bench.log_in(&[]).await;
    let second = bench.refresh(&first, &[]).await;
    assert!(bench.is_active(&second["access_token"]).await);
    (bench, first, second)
}

#[tokio::test]
async fn reuse_is_refused_and_by_default_revokes_the_family() {
    for (reuse, survives) in [("revoke", false), ("refuse", true)] {
        let (bench, first, second) = rotated(json!({ "reuse": reuse })).await;
        let unrelated = bench.log_in(&[]).await;
        assert_eq!(bench.refresh(&first, &[]).await["error"], "invalid_grant");
        assert_eq!(bench.is_active(&second["access_token"]).await, survives);
        assert_eq!(
            bench.refresh(&second, &[]).await["error"].is_null(),
            survives
        );
        assert!(bench.is_active(&unrelated["refresh_token"]).await);
    }
}

#[tokio::test]
async fn a_grace_period_forgives_only_the_previous_token_and_only_for_a_time() {
    for (reuse, is_same) in [("grace-same", true), ("grace-new", false)] {
        let (bench, first, second) = rotated(json!({ "reuse": reuse })).await;
        let again = bench.refresh(&first, &[]).await;
        assert_eq!(again == second, is_same);
        assert!(bench.is_active(&again["refresh_token"]).await);
        bench.wait(60);
        assert_eq!(bench.refresh(&first, &[]).await["error"], "invalid_grant");
        assert!(!bench.is_active(&again["refresh_token"]).await);

        let (bench, first, second) = rotated(json!({ "reuse": reuse })).await;
        bench.refresh(&second, &[]).await;
        assert_eq!(bench.refresh(&first, &[]).await["error"], "invalid_grant");
    }
}

#[tokio::test]
async fn a_token_can_outlive_rotation_until_its_successor_is_used() {
    let (bench, first, second) = rotated(json!({ "reuse": "until-successor-used" })).await;
    bench.wait(100_000);
    let third = bench.refresh(&first, &[]).await;
    assert_eq!(bench.refresh(&second, &[]).await["error"], "invalid_grant");
    let fourth = bench.refresh(&third, &[]).await;
    assert_eq!(bench.refresh(&first, &[]).await["error"], "invalid_grant");
    assert!(bench.is_active(&fourth["refresh_token"]).await);
}

#[tokio::test]
async fn refresh_tokens_can_be_fixed_omitted_absent_or_conditional() {
    for (refresh, is_returned) in [("fixed", true), ("omit", false)] {
        let (bench, first, second) = rotated(json!({ "refresh": refresh })).await;
        assert_eq!(
            second.get("refresh_token"),
            is_returned.then_some(&first["refresh_token"])
        );
        assert!(bench.refresh(&first, &[]).await["access_token"].is_string());
    }
    let bench = Bench::start(json!({ "refresh": "none" })).await;
    assert_eq!(bench.log_in(&[]).await.get("refresh_token"), None);
    let bench = Bench::start(json!({ "refresh_only_with": { "access_type": "offline" } })).await;
    assert_eq!(bench.log_in(&[]).await.get("refresh_token"), None);
    assert!(bench.log_in(&[("access_type", "offline")]).await["refresh_token"].is_string());
}

#[tokio::test]
async fn a_refresh_may_narrow_the_scope_but_never_widen_it() {
    let bench = Bench::start(json!({ "withheld_scopes": ["admin"] })).await;
    let first = bench.log_in(&[("scope", "read write admin")]).await;
    assert_eq!(first["scope"], "read write");
    assert_eq!(
        bench.refresh(&first, &[("scope", "admin")]).await["error"],
        "invalid_scope"
    );
    let second = bench
        .refresh(&first, &[("scope", "read"), ("client_id", "")])
        .await;
    assert_eq!(second["scope"], "read");
    assert_eq!(bench.refresh(&second, &[]).await["scope"], "read write");
    let forged = json!({ "refresh_token": second["access_token"] });
    assert_eq!(bench.refresh(&forged, &[]).await["error"], "invalid_grant");
}

#[tokio::test]
async fn another_client_id_is_recorded_or_refused() {
    for bind_client in [false, true] {
        let bench = Bench::start(json!({ "bind_client": bind_client })).await;
        let (tokens, (_, other)) = (bench.log_in(&[]).await, bench.register(json!({})).await);
        let reply = bench
            .refresh(&tokens, &[("client_id", text(&other["client_id"]))])
            .await;
        assert_eq!(reply["error"] == "invalid_grant", bind_client);
        assert_eq!(bench.tolerated() == [Deviation::OtherClient], !bind_client);
    }
}

#[tokio::test]
async fn revocation_takes_an_access_token_alone_and_a_refresh_token_with_its_family() {
    let (bench, first, second) = rotated(json!({})).await;
    let revoke = |token: &str| answer(bench.post("/revoke", &[("token", token)]));
    assert_eq!(revoke("made-up").await.0, 200);
    assert_eq!(revoke(text(&first["access_token"])).await.0, 200);
    assert!(!bench.is_active(&first["access_token"]).await);
    assert!(bench.is_active(&second["access_token"]).await);
    assert_eq!(revoke(text(&second["refresh_token"])).await.0, 200);
    assert!(!bench.is_active(&second["access_token"]).await);
}

#[tokio::test]
async fn a_token_lives_for_its_real_lifetime_whatever_is_advertised() {
    let bench = Bench::start(json!({ "lifetime": 1000, "advertised_lifetime": 1 })).await;
    let tokens = bench.log_in(&[]).await;
    assert_eq!(tokens["expires_in"], 1);
    for is_active in [true, false] {
        bench.wait(500);
        assert_eq!(bench.is_active(&tokens["access_token"]).await, is_active);
    }
}
