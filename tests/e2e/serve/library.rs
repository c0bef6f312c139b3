//! The library, through nothing but the `authstage` crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use authstage::fake_as::{AuthMethod, PreRegistered, Settings};
use authstage::{Endpoint, Fault, Pattern, Stage};

use super::{answer, assert_has};

fn panic_of(work: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(work))
        .unwrap_err()
        .downcast()
        .unwrap()
}

#[tokio::test]
async fn a_test_logs_in_and_is_told_what_its_client_got_wrong() {
    let client = PreRegistered {
        auth_method: AuthMethod::None,
        id: "mine".into(),
        ..PreRegistered::default()
    };
    let settings = Settings {
        pre_registered: Some(client),
        ..Settings::default()
    };
    let stage = Stage::builder().auth(settings).start().await.unwrap();
    let (endpoint, back) = (
        stage.auth().authorization_endpoint(),
        "http://127.0.0.1/back",
    );
    let url = format!("{endpoint}?response_type=code&client_id=mine&redirect_uri={back}&state=s");
    assert_has(
        &stage
            .authorize(&url.replace("mine", "other"))
            .await
            .unwrap_err(),
        "400",
    );
    let callback = stage.authorize(&url).await.unwrap();
    let (_, code) = callback
        .query_pairs()
        .find(|(name, _)| name == "code")
        .unwrap();

    let token = async |form: &[(&str, &str)]| {
        let form = [form, &[("client_id", "mine")]].concat();
        answer(
            stage
                .client()
                .post(stage.auth().token_endpoint())
                .form(&form),
        )
        .await
        .1
    };
    let tokens = token(&[
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("redirect_uri", back),
    ])
    .await;
    let refresh_token = tokens["refresh_token"].as_str().unwrap();
    for _ in 0..2 {
        token(&[
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ])
        .await;
    }
    let rules: Vec<_> = stage.findings().into_iter().map(|it| it.rule).collect();
    assert_eq!(rules, ["consent/no-pkce", "refresh/reused-token"]);

    let message = panic_of(|| stage.assert_requests(&Pattern::grant("refresh_token"), ..2));
    assert_has(&message, "but there were 2");
    assert_has(&message, "‹refresh-token#1› → 400 invalid_grant");
    stage.assert_no_leak(message);
    assert_has(
        &panic_of(|| stage.assert_no_leak(tokens.to_string())),
        "‹access-token#1›",
    );
}

#[tokio::test]
async fn mistakes_in_a_test_are_named() {
    let stage = Stage::start().await.unwrap();
    let idle = Fault::on(Pattern::endpoint(Endpoint::Token));
    assert_has(&panic_of(|| _ = stage.arm(idle)), "does nothing");
    assert_has(
        &panic_of(|| _ = stage.arm_toml("on = { endpoint = 'tokn' }")),
        "tokn",
    );
    let unknown = Stage::of_scenario("retry/endless-402").await.err().unwrap();
    assert_has(&unknown.to_string(), "retry/endless-401");
}
