use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::*;

const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

#[tokio::test]
async fn a_login_is_stored_privately_and_used() {
    let world = World::new().await;
    assert_says(world.call().await.unwrap_err(), "needs a login");
    world.log_in().await.unwrap();
    assert_eq!(world.call().await.unwrap(), "done");

    let file = world.store().path().unwrap().to_owned();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700));
}

#[tokio::test]
async fn a_bad_callback_is_explained_and_never_redeemed() {
    for (query, words) in [
        ("code=c&state=other", "`state`"),
        ("code=c", "`state`"),
        ("state=STATE", "has no code"),
        ("error=access_denied&state=STATE", "access_denied"),
        (
            "error=access_denied&state=STATE&iss=https://other.test",
            "another issuer",
        ),
    ] {
        let world = World::new().await;
        world.now("/authorize", redirect_with(query)).await;
        assert_says(world.log_in().await.unwrap_err(), words);
        assert_eq!(world.count("/token").await, 0, "{query}");
    }
}

#[tokio::test]
async fn unsafe_metadata_stops_the_login_before_it_registers() {
    for (key, value, words) in [
        ("issuer", json!("https://other.test"), "another issuer"),
        (
            "token_endpoint",
            json!("http://other.test/token"),
            "not HTTPS",
        ),
        (
            "token_endpoint",
            json!("https://user:pass@other.test/token"),
            "user name",
        ),
        ("token_endpoint", json!(7), "malformed"),
        (
            "authorization_endpoint",
            json!("javascript:alert(1)"),
            "not HTTPS",
        ),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("padding", json!("x".repeat(1 << 20)), "over 1 MiB"),
    ] {
        let world = World::new().await;
        let mut metadata = world.metadata();
        metadata[key] = value;
        world.now(SERVER_METADATA, reply(200, metadata)).await;
        assert_says(world.log_in().await.unwrap_err(), words);
        assert_eq!(world.count("/register").await, 0, "{key}");
    }
}

#[tokio::test]
async fn broken_discovery_and_registration_are_explained() {
    let foreign = json!({"resource": "https://other.test/mcp", "authorization_servers": []});
    for (at, response, words) in [
        (
            RESOURCE_METADATA,
            reply(200, foreign),
            "is for https://other.test/mcp",
        ),
        (RESOURCE_METADATA, ResponseTemplate::new(503), "unavailable"),
        (
            RESOURCE_METADATA,
            ResponseTemplate::new(302).insert_header("location", RESOURCE_METADATA),
            "too many times",
        ),
        (
            SERVER_METADATA,
            ResponseTemplate::new(404),
            "publishes no metadata",
        ),
        (
            "/register",
            reply(400, json!({"error": "invalid_redirect_uri"})),
            "registration: invalid_redirect_uri",
        ),
        ("/register", reply(201, json!({})), "no `client_id`"),
        (
            "/token",
            reply(200, json!({"access_token": "a\nb"})),
            "cannot be sent",
        ),
    ] {
        let world = World::new().await;
        world.now(at, response).await;
        assert_says(world.log_in().await.unwrap_err(), words);
        assert!(world.store().load().unwrap().is_none());
    }
}

#[tokio::test]
async fn a_stalled_server_times_out() {
    let mut world = World::new().await;
    world.settings.timeout = Duration::from_millis(50);
    world
        .now(
            RESOURCE_METADATA,
            ResponseTemplate::new(200).set_delay(Duration::from_secs(600)),
        )
        .await;
    assert_says(world.log_in().await.unwrap_err(), "did not answer in time");
}

#[tokio::test]
async fn a_misnamed_token_is_not_quoted() {
    let world = World::new().await;
    world
        .now(
            "/token",
            reply(200, json!({"accessToken": "never-seen-before"})),
        )
        .await;
    let message = world.log_in().await.unwrap_err().to_string();
    assert!(
        message.contains("access_token") && !message.contains("never-seen"),
        "{message}"
    );
}

#[tokio::test]
async fn bent_token_replies_are_understood() {
    let form = format!("access_token={FIRST_ACCESS}&token_type=bearer&expires_in=3600");
    let nested = json!({"access_token": FIRST_ACCESS, "token_type": "user", "expires_in": "3600"});
    for response in [
        ResponseTemplate::new(200).set_body_raw(form, "application/x-www-form-urlencoded"),
        reply(
            200,
            json!({"ok": true, "id_token": null, "authed_user": nested}),
        ),
    ] {
        let world = World::new().await;
        world.now("/token", response).await;
        let tokens = world.log_in().await.unwrap().tokens;
        assert_eq!(tokens.access_token.expose(), FIRST_ACCESS);
        assert_eq!(tokens.expires_at_ms, Some(tokens.issued_at_ms + 3_600_000));
    }
}

#[tokio::test]
async fn a_step_up_keeps_earlier_scopes_and_is_not_repeated() {
    let world = World::new().await;
    let resource = json!({"resource": world.url(), "authorization_servers": [world.server.uri()], "scopes_supported": ["read"]});
    world.now(RESOURCE_METADATA, reply(200, resource)).await;
    world.log_in().await.unwrap();
    let challenge = r#"Bearer error="insufficient_scope", scope="write""#;
    world
        .now(
            "/mcp",
            ResponseTemplate::new(403).insert_header("www-authenticate", challenge),
        )
        .await;
    assert_says(world.call().await.unwrap_err(), "403");
    assert_eq!(world.count("/authorize").await, 2);
    assert_eq!(
        world.store().load().unwrap().unwrap().scopes,
        ["read", "write"]
    );
}

#[tokio::test]
async fn logout_forgets_the_tokens_even_if_revocation_fails() {
    let world = World::new().await;
    world.log_in().await.unwrap();
    world.now("/revoke", ResponseTemplate::new(500)).await;
    world
        .endpoint()
        .authorizer()
        .unwrap()
        .log_out()
        .await
        .unwrap();
    assert_eq!(
        (
            world.count(FIRST_REFRESH).await,
            world.count(FIRST_ACCESS).await
        ),
        (1, 1)
    );
    assert!(world.store().load().unwrap().is_none());
}

#[tokio::test]
async fn a_corrupt_store_asks_for_a_login_that_then_works() {
    let world = World::new().await;
    world.log_in().await.unwrap();
    let file = world.store().path().unwrap().to_owned();
    std::fs::write(file, "{\"url").unwrap();
    assert_says(world.call().await.unwrap_err(), "mcp login");
    world.log_in().await.unwrap();
    assert_eq!(world.call().await.unwrap(), "done");
}

#[tokio::test]
async fn a_token_is_not_sent_to_a_new_url_under_the_same_name() {
    let world = World::new().await;
    world.log_in().await.unwrap();
    let moved = Endpoint::with_oauth(
        &world.settings,
        world.url().join("/other").unwrap(),
        None,
        world.store(),
    );
    assert!(
        moved
            .unwrap()
            .authorizer()
            .unwrap()
            .current()
            .await
            .unwrap()
            .is_none()
    );
}
