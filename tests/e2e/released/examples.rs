//! The examples of the released manual and API reference, each as a test.

#[tokio::test]
async fn a_stage_in_a_test() -> Result<(), Box<dyn std::error::Error>> {
    use authstage::{Fault, Pattern, Stage, json};

    let stage = Stage::start().await?;
    stage.arm(Fault::on(Pattern::rpc("initialize")).nth(1).reply(503));

    // The code under test gets the URL, a token and an HTTP client that trusts the stage.
    let (http, token) = (stage.client(), stage.mint().access_token);
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "mine", "version": "1"}});
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let send = || {
        http.post(stage.mcp_url())
            .bearer_auth(&token)
            .json(&initialize)
            .send()
    };
    assert_eq!(send().await?.status(), 503);
    assert_eq!(send().await?.status(), 200);
    stage.expire();
    assert_eq!(send().await?.status(), 401);

    stage.assert_requests(&Pattern::rpc("initialize"), 3..=3);
    assert_eq!(stage.findings(), []);
    Ok(())
}

#[tokio::test]
async fn one_server_alone() -> Result<(), Box<dyn std::error::Error>> {
    use authstage::fake_as::{AuthServer, Place, Settings};
    use authstage::wire::{Listener, Party, Wire};

    let (wire, listener) = (Wire::default(), Listener::loopback(None).await?);
    let server = AuthServer::new(&wire, Settings::default(), Place::at(listener.origin()))?;
    let _listening = listener.serve(&wire, Party::As, server.clone());

    let http = authstage::reqwest::Client::builder().no_proxy().build()?;
    assert_eq!(
        http.post(server.token_endpoint()).send().await?.status(),
        400
    );
    assert_eq!(wire.journal().requests(), 1);
    Ok(())
}

#[tokio::test]
async fn a_refresh_that_tries_twice() -> Result<(), Box<dyn std::error::Error>> {
    use authstage::{Fault, Pattern, Stage};

    let stage = Stage::start().await?;
    let refreshes = Pattern::grant("refresh_token");
    stage.arm(Fault::on(refreshes.clone()).nth(1).reply(503));

    // The code under test: a refresh that tries twice.
    let token = stage.mint().refresh_token.unwrap();
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &token),
        ("client_id", "minted-by-hand"),
    ];
    for _ in 0..2 {
        stage
            .client()
            .post(stage.auth().token_endpoint())
            .form(&form)
            .send()
            .await?;
    }

    stage.assert_requests(&refreshes, 2..=2);
    stage.assert_requests(&refreshes.answered(200), 1..);
    Ok(())
}

#[tokio::test]
async fn settings_for_the_builder() -> Result<(), Box<dyn std::error::Error>> {
    use authstage::fake_as::{Refresh, Settings};

    let settings = Settings {
        refresh: Refresh::None,
        ..Settings::default()
    };
    let stage = authstage::Stage::builder().auth(settings).start().await?;
    assert!(stage.mint().refresh_token.is_none());
    Ok(())
}

#[tokio::test]
async fn a_stage_of_a_scenario() -> Result<(), Box<dyn std::error::Error>> {
    let stage = authstage::Stage::of_scenario("retry/endless-401").await?;
    let call = stage
        .client()
        .post(stage.mcp_url())
        .bearer_auth(stage.mint().access_token);
    assert_eq!(call.send().await?.status(), 401);
    Ok(())
}

#[tokio::test]
async fn a_fault_in_toml() -> Result<(), Box<dyn std::error::Error>> {
    let stage = authstage::Stage::start().await?;
    let id = stage.arm_toml(
        r#"
    on = { endpoint = "as-metadata" }
    patch = { remove = ["code_challenge_methods_supported"] }
"#,
    );
    let url = format!("{}/.well-known/oauth-authorization-server", stage.issuer());
    assert!(
        !stage
            .client()
            .get(url)
            .send()
            .await?
            .text()
            .await?
            .contains("S256")
    );
    assert_eq!(stage.faults().fired(id), 1);
    Ok(())
}

#[tokio::test]
#[should_panic(expected = "there were 0")]
async fn too_few_requests() {
    use authstage::{Pattern, Stage};
    let stage = Stage::start().await.unwrap();
    stage.assert_requests(&Pattern::grant("refresh_token"), 1..);
}

#[tokio::test]
#[should_panic(expected = "access-token#1")]
async fn a_leaked_token() {
    let stage = authstage::Stage::start().await.unwrap();
    stage.assert_no_leak(format!("using {}", stage.mint().access_token));
}

#[tokio::test]
async fn the_other_names_of_the_manual() -> Result<(), Box<dyn std::error::Error>> {
    #[allow(unused_imports)]
    use authstage::wire::TokenChecker;
    use authstage::{Change, Pattern, Stage};

    let builder = Stage::builder().mcp(Default::default()).plain_http(false);
    let stage = builder.mcp_port(0).as_port(0).start().await?;
    assert!(stage.ca_pem().contains("CERTIFICATE"));
    assert!(stage.authorize(stage.issuer()).await.is_err());

    let token = stage.mint().refresh_token.unwrap();
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &token),
        ("client_id", "minted-by-hand"),
    ];
    for status in [200, 400] {
        let refresh = stage.client().post(stage.auth().token_endpoint());
        assert_eq!(refresh.form(&form).send().await?.status(), status);
    }
    stage.apply(Change::RevokeGrant);
    stage.clock().advance(std::time::Duration::from_secs(60));
    assert_eq!(stage.requests(&Pattern::grant("refresh_token")).len(), 2);
    let mut findings = stage.findings().into_iter();
    assert!(findings.any(|finding| finding.rule == "refresh/reused-token"));
    assert_eq!(stage.redact(&token), "‹refresh-token#1›");
    stage.assert_no_leak(stage.traffic().as_str());

    stage.reset();
    assert_eq!(stage.journal().requests(), 0);
    Ok(())
}
