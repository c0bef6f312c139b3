//! A stage under sustained load.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{User, answer, assert_has};

const WORKERS: usize = 8;
/// More than the ledger and the token table keep.
const TOKENS: usize = 10_400;

#[tokio::test]
async fn every_table_stays_bounded_and_says_what_it_dropped() {
    let user = User::new();
    let stage = user.serve(&[
        "--http",
        "--client-id",
        "load",
        "--client-secret",
        "long-enough",
    ]);
    let metadata = stage.metadata().await;
    let ask = async || {
        let request = stage
            .http
            .post(metadata["token_endpoint"].as_str().unwrap());
        let request = request.basic_auth("load", Some("long-enough"));
        let (_, reply) = answer(request.form(&[("grant_type", "client_credentials")])).await;
        reply["access_token"].as_str().unwrap().to_owned()
    };
    let first = ask().await;
    let work = async |_| {
        for _ in 0..TOKENS / WORKERS {
            ask().await;
        }
    };
    join_all((0..WORKERS).map(work)).await;

    let dropped = stage.api("GET /status").await["dropped"].clone();
    assert_eq!(
        (&dropped["access_tokens"], &dropped["ledger"]),
        (&401.into(), &401.into())
    );
    assert!(
        dropped["journal"].as_u64() > Some(TOKENS as u64),
        "{dropped}"
    );
    assert_eq!(
        (stage.call(&first).await, stage.call(&ask().await).await),
        (401, 200)
    );
    assert_eq!(stage.api("GET /grants").await["total"], 10_000);

    // The journal keeps its start for longer than the ledger keeps the secrets in it.
    let start = stage.api("GET /journal").await.to_string();
    assert!(!start.contains(&first));
    assert_has(&start, "‹dropped-secret›");
    assert_has(
        &stage.api("GET /view").await.to_string(),
        "Dropped to stay bounded",
    );

    // One control that retires ten thousand tokens outruns the log on any machine.
    stage.api("POST /revoke").await;
    let findings: Value = stage.api("GET /findings").await;
    assert!(findings["unjudged"].as_u64() > Some(0), "{findings}");
    assert_has(&user.sh(0, "scenario ctl findings"), "came too fast");
    assert_has(&user.sh(2, "scenario ctl save"), "reset");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
async fn bodies_of_many_small_values_do_not_pile_up_in_memory() {
    let user = User::new();
    let stage = user.serve(&["--http"]);
    let token = stage.mint().await;
    // 60 KB as text, and over 2 MB once parsed.
    let params = json!({ "name": "echo", "arguments": { "text": "a", "more": vec![0; 30_000] } });
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    for _ in 0..150 {
        let request = stage.http.post(stage.get("mcp_url")).bearer_auth(&token);
        let request = request.header("content-type", "application/json");
        request.body(call.clone()).send().await.unwrap();
    }
    stage.api("GET /findings").await;
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", stage.running.child.id())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak_kib < 200 << 10, "{peak_kib} KiB");
}
