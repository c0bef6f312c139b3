//! A grant is good for the resources that were asked for, and for no other.

use super::*;

const FOREIGN: &str = "https://other.test/mcp";

#[tokio::test]
async fn neither_a_code_nor_a_refresh_token_buys_a_token_for_another_host() {
    let bench = Bench::start(json!({})).await;
    let code = &bench.authorize(&[]).await["code"];
    let (status, refusal) = answer(bench.redeem(code, &[("resource", FOREIGN)])).await;
    assert_eq!((status, text(&refusal["error"])), (400, "invalid_target"));

    for asked_for in [RESOURCE, ""] {
        let tokens = bench.log_in(&[("resource", asked_for)]).await;
        let refusal = bench.refresh(&tokens, &[("resource", FOREIGN)]).await;
        assert_eq!(refusal["error"], "invalid_target");
        // The refusal has not spent the token.
        assert!(bench.refresh(&tokens, &[]).await["access_token"].is_string());
    }
}

#[tokio::test]
async fn another_spelling_on_the_same_origin_is_only_a_deviation() {
    let bench = Bench::start(json!({})).await;
    let tokens = bench.log_in(&[]).await;
    let renewed = bench
        .refresh(&tokens, &[("resource", "https://localhost:1")])
        .await;
    assert!(renewed["access_token"].is_string());
    assert_eq!(bench.tolerated(), [Deviation::OtherResource]);
}
