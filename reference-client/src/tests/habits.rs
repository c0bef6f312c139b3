//! The habits of refreshing, storing and listening.

use std::net::TcpListener;

use super::*;

const REFRESHES: &str = "grant_type=refresh_token";

#[test]
fn the_variable_refuses_what_cannot_be_on() {
    for (names, words) in [
        ("one-shot", "--client reference:one-shot"),
        ("slow", "no bug or habit `slow`"),
        ("only-2025-03-26+only-2026-07-28", "cannot be combined"),
    ] {
        assert_says(Switches::from_variable(names).unwrap_err(), words);
    }
}

#[test]
fn every_habit_is_documented_and_is_no_bug() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference-client.md");
    let page = std::fs::read_to_string(page).unwrap();
    for (name, _) in crate::habits() {
        assert!(page.contains(&format!("\n| `{name}` | ")), "{name}");
        assert!(crate::bugs().iter().all(|(bug, _)| *bug != name), "{name}");
    }
}

#[tokio::test]
async fn clock_refresh_heeds_its_clock_and_not_a_401() {
    let world = World::expired().await.with("clock-refresh");
    assert_says(world.call().await.unwrap_err(), "401");
    assert_eq!(world.count(REFRESHES).await, 0);
    assert_eq!(world.stored_refresh_token().unwrap(), FIRST_REFRESH);

    let mut login = world.store().load().unwrap().unwrap();
    login.tokens.expires_at_ms = Some(0);
    world.store().save(&login).unwrap();
    assert_eq!(world.call().await.unwrap(), "done");
    assert_eq!(world.count(REFRESHES).await, 1);
}

#[tokio::test]
async fn eager_refresh_comes_before_every_call() {
    let world = World::expired().await.with("eager-refresh");
    let before = world.requests().await.len();
    for calls in 1..=2 {
        world.call().await.unwrap();
        assert_eq!(world.count(REFRESHES).await, calls);
    }
    assert_eq!(world.requests().await[before].url.path(), "/token");

    let frames = world
        .relay(&[rpc::request(1, "tools/call", json!({}))])
        .await;
    assert_eq!(frames[0]["result"]["content"][0]["text"], "done");
    assert_eq!(world.count(REFRESHES).await, 3);
}

#[tokio::test]
async fn racing_eager_refreshes_present_a_token_once() {
    let world = World::expired().await.with("eager-refresh");
    tokio::try_join!(world.call(), world.call(), world.call()).unwrap();
    assert_eq!(world.count(FIRST_REFRESH).await, 1);
}

#[tokio::test]
async fn an_encrypted_store_works_and_shows_no_token() {
    let world = World::new().await.with("encrypted-store");
    world.log_in().await.unwrap();
    assert_eq!(world.call().await.unwrap(), "done");
    let path = world.store().path().unwrap().to_owned();
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(!text.contains(FIRST_ACCESS) && !text.contains(FIRST_REFRESH));

    std::fs::write(path, r#"{"sealed": "AAAA"}"#).unwrap();
    assert_eq!(world.stored_refresh_token(), None);
}

#[tokio::test]
async fn a_fixed_port_gives_way_only_while_it_is_taken() {
    let mut world = World::new().await.with("fixed-port");
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    world.settings.callback_port = port;
    world.log_in().await.unwrap();
    drop(holder);
    world.log_in().await.unwrap();
    world.log_in().await.unwrap();

    let requests = world.requests().await;
    let to = |at| {
        requests
            .iter()
            .filter(move |request| request.url.path() == at)
    };
    let used = Vec::from_iter(to("/authorize").map(|request| param(request, "redirect_uri")));
    let fixed = format!("http://127.0.0.1:{port}/callback");
    assert_ne!(used[0], fixed);
    assert_eq!(used[1..], [fixed.as_str(); 2]);
    let registration: Value = to("/register").next().unwrap().body_json().unwrap();
    assert_eq!(registration["redirect_uris"], json!([used[0]]));
}
