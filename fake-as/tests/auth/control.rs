//! What a user or a scenario can do to the server from outside.

use authstage_fake_as::{ConsentPage, Decision, Mint, PendingConsent};
use authstage_wire::{SECRETS_PER_KIND, Standing};

use super::*;

#[tokio::test]
async fn each_change_ends_what_it_names() {
    for (change, refresh_error) in [
        (Change::ExpireAccessToken, Value::Null),
        (Change::RevokeGrant, json!("invalid_grant")),
        (Change::ForgetClient, json!("invalid_client")),
    ] {
        let bench = Bench::start(json!({})).await;
        let tokens = bench.log_in(&[]).await;
        bench.wire.apply(change);
        assert_ne!(
            bench.server.snapshot().grants[0].tokens[0].standing,
            Standing::Valid
        );
        assert_eq!(bench.refresh(&tokens, &[]).await["error"], refresh_error);
    }
    let bench = Bench::start(json!({ "single_login": true })).await;
    let (first, second) = (bench.log_in(&[]).await, bench.log_in(&[]).await);
    assert!(!bench.is_active(&first["refresh_token"]).await);
    assert!(bench.is_active(&second["refresh_token"]).await);
}

#[tokio::test]
async fn manual_consent_waits_for_one_answer() {
    struct Page;
    impl ConsentPage for Page {
        fn render(&self, pending: &PendingConsent) -> String {
            pending.ticket.clone()
        }
    }
    let bench = Bench::start(json!({ "consent": "manual" })).await;
    assert!(
        bench
            .visit(&[])
            .await
            .text()
            .await
            .unwrap()
            .contains("<form")
    );
    let pending = bench.server.pending_consents().pop().unwrap();
    assert_eq!(pending.scopes, ["read", "write"]);
    let location = bench
        .server
        .decide(&pending.ticket, Decision::Deny)
        .unwrap();
    assert!(location.contains("error=access_denied"));

    bench.server.set_consent_page(Arc::new(Page));
    for (decision, has_state) in [("approve", true), ("wrong-state", false)] {
        let ticket = bench
            .visit(&[("state", "mine")])
            .await
            .text()
            .await
            .unwrap();
        let post = || {
            bench
                .http
                .post(&pending.action)
                .form(&[("ticket", &*ticket), ("decision", decision)])
        };
        let reply = post().send().await.unwrap();
        let location = reply.headers()["location"].to_str().unwrap();
        assert_eq!(
            (location.contains("code="), location.contains("state=mine")),
            (true, has_state)
        );
        assert_eq!(post().send().await.unwrap().status(), 400);
    }
    assert_eq!(bench.server.pending_consents(), []);
}

#[tokio::test]
async fn minted_tokens_work_show_as_a_family_and_end_with_a_reset() {
    let bench = Bench::start(json!({})).await;
    let minted = json!(bench.server.mint(&Mint::default()).unwrap());
    let second = bench.refresh(&minted, &[("client_id", "")]).await;
    let tokens = &bench.server.snapshot().grants[0].tokens;
    let standings: Vec<_> = tokens.iter().map(|token| token.standing).collect();
    assert_eq!(
        standings,
        [
            Standing::Valid,
            Standing::Valid,
            Standing::Rotated,
            Standing::Valid
        ]
    );
    assert_eq!(tokens[3].parent, Some(tokens[2].id));
    bench.server.reset();
    assert_eq!(
        bench.refresh(&second, &[("client_id", "")]).await["error"],
        "invalid_grant"
    );
}

#[tokio::test]
async fn the_token_tables_are_bounded_and_say_what_they_dropped() {
    let bench = Bench::start(json!({ "refresh": "none" })).await;
    for _ in 0..SECRETS_PER_KIND + 3 {
        bench.server.mint(&Mint::default()).unwrap();
    }
    let snapshot = bench.server.snapshot();
    assert_eq!(snapshot.grants.len(), SECRETS_PER_KIND);
    assert_eq!(snapshot.dropped, [("access_tokens", 3)].into());
}
