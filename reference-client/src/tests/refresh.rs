use super::*;

const REFRESHES: &str = "grant_type=refresh_token";

#[tokio::test]
async fn racing_processes_share_one_refresh() {
    let world = World::expired().await;
    let (first, second, third) = tokio::join!(world.call(), world.call(), world.call());
    assert_eq!(
        [first.unwrap(), second.unwrap(), third.unwrap()],
        ["done"; 3]
    );
    assert_eq!(world.count(REFRESHES).await, 1);
    assert_eq!(world.stored_refresh_token().unwrap(), SECOND_REFRESH);
}

#[tokio::test]
async fn a_token_near_its_end_is_refreshed_before_use() {
    let world = World::new().await;
    let mut login = world.log_in().await.unwrap();
    login.tokens.issued_at_ms -= 3_600_000;
    login.tokens.expires_at_ms = Some(crate::clock::now_ms() + 59_000);
    world.store().save(&login).unwrap();
    let current = world
        .endpoint()
        .authorizer()
        .unwrap()
        .current()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(current.tokens.access_token.expose(), SECOND_ACCESS);
}

#[tokio::test]
async fn a_reply_with_no_refresh_token_keeps_the_old_one() {
    let world = World::expired().await;
    world
        .once(
            REFRESHES,
            reply(200, json!({"access_token": SECOND_ACCESS})),
        )
        .await;
    world.call().await.unwrap();
    assert_eq!(world.stored_refresh_token().unwrap(), FIRST_REFRESH);
}

#[tokio::test]
async fn a_passing_failure_keeps_the_login() {
    for response in [
        reply(503, json!({"error": "invalid_grant"})),
        ResponseTemplate::new(429).insert_header("retry-after", "3600"),
        ResponseTemplate::new(200).set_body_string("{\"access_tok"),
        ResponseTemplate::new(307).insert_header("location", "/elsewhere"),
    ] {
        let world = World::expired().await;
        world.once(REFRESHES, response).await;
        world.call().await.unwrap_err();
        assert_eq!(
            (
                world.count(REFRESHES).await,
                world.count("/elsewhere").await
            ),
            (1, 0)
        );
        assert_eq!(world.call().await.unwrap(), "done");
    }
}

#[tokio::test]
async fn a_short_retry_after_is_waited_out() {
    let world = World::expired().await;
    world
        .once(
            REFRESHES,
            ResponseTemplate::new(429).insert_header("retry-after", "0"),
        )
        .await;
    assert_eq!(world.call().await.unwrap(), "done");
}

#[tokio::test]
async fn a_dead_grant_is_retired() {
    for (status, code) in [
        (400, "invalid_grant"),
        (403, "invalid_grant"),
        (200, "bad_refresh_token"),
        (401, "invalid_client"),
    ] {
        let world = World::expired().await;
        world
            .once(REFRESHES, reply(status, json!({"error": code})))
            .await;
        assert_says(world.call().await.unwrap_err(), "mcp login");
        assert_eq!(world.stored_refresh_token(), None, "{code}");
    }
}

#[tokio::test]
async fn invalid_grant_spares_a_token_that_was_stored_meanwhile() {
    let world = World::expired().await;
    let (store, mut winner) = (world.store(), world.store().load().unwrap().unwrap());
    winner.tokens.access_token = SECOND_ACCESS.into();
    winner.tokens.refresh_token = Some(SECOND_REFRESH.into());
    world
        .now("/token", move |_: &Request| {
            store.save(&winner).unwrap();
            reply(400, json!({"error": "invalid_grant"}))
        })
        .await;
    assert_eq!(world.call().await.unwrap(), "done");
    assert_eq!(world.stored_refresh_token().unwrap(), SECOND_REFRESH);
}

#[tokio::test]
async fn a_second_401_is_final() {
    let world = World::new().await;
    world.log_in().await.unwrap();
    world.now("/mcp", ResponseTemplate::new(401)).await;
    assert_says(world.call().await.unwrap_err(), "401");
    assert_eq!(
        (
            world.count("server/discover").await,
            world.count(REFRESHES).await
        ),
        (2, 1)
    );
}

#[tokio::test]
async fn static_headers_are_sent_and_their_401_is_final() {
    let world = World::new().await;
    let call_with = async |token: &str| {
        let headers = [(
            reqwest::header::AUTHORIZATION,
            format!("Bearer {token}").parse().unwrap(),
        )];
        let endpoint =
            Endpoint::with_headers(&world.settings, world.url(), headers.into_iter().collect())?;
        ToolClient::call_once(&world.settings, endpoint, Prompt::Whenever, |_| async {
            Ok(("echo".into(), json!({})))
        })
        .await
    };
    assert_says(call_with("wrong").await.unwrap_err(), "401");
    assert_eq!(world.count("/").await, 1);
    assert_eq!(call_with(FIRST_ACCESS).await.unwrap(), "done");
}
