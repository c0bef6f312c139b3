//! Calls that are made at once, as the wire shows them.

use serde_json::{Value, json};

use super::{Served, User, assert_has};

/// Sends a ping with each id, under a token that has expired.
async fn refused(stage: &Served, minted: &Value, ids: impl IntoIterator<Item = usize>) {
    for id in ids {
        let request = stage.http.post(stage.get("mcp_url"));
        let request = request.bearer_auth(minted["access_token"].as_str().unwrap());
        let ping = json!({ "jsonrpc": "2.0", "id": id, "method": "ping" });
        assert_eq!(request.json(&ping).send().await.unwrap().status(), 401);
    }
}

async fn expired(stage: &Served) -> Value {
    stage.api("POST /reset").await;
    let minted = stage.api("POST /mint").await;
    stage.api("POST /expire").await;
    minted
}

async fn problems(stage: &Served) -> String {
    stage.api("GET /problems").await["problems"].to_string()
}

#[tokio::test]
async fn many_calls_that_are_each_refused_once_are_no_loop() {
    let user = User::new();
    let stage = user.serve(&[]);
    refused(&stage, &expired(&stage).await, 0..30).await;
    assert_eq!(problems(&stage).await, "[]");
    for resends in [vec![1; 30], Vec::from_iter(0..210)] {
        refused(&stage, &expired(&stage).await, resends).await;
        assert_has(&problems(&stage).await, "retry/unbounded");
    }
}
