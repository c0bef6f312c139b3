//! The resource as the official Rust SDK sees it.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rmcp::model::CallToolRequestParams;
use rmcp::service::{ClientLifecycleMode, serve_client_with_lifecycle};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::*;

/// Lists the tools and calls `echo`, and returns the revision that was agreed.
async fn call_echo(bench: &Bench, text: &str) -> String {
    let config =
        StreamableHttpClientTransportConfig::with_uri(bench.server.url()).auth_header("good");
    let transport = StreamableHttpClientTransport::with_client(bench.http.clone(), config);
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![serde_json::from_value(json!(STATELESS)).unwrap()],
        legacy_version: None,
    };
    let client = serve_client_with_lifecycle((), transport, lifecycle)
        .await
        .unwrap();
    let tools = client.list_all_tools().await.unwrap();
    assert_eq!(
        tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(),
        ["echo", "test-tool"]
    );
    let arguments = serde_json::from_value(json!({ "text": text })).unwrap();
    let call = CallToolRequestParams::new("echo").with_arguments(arguments);
    let result = json!(client.call_tool(call).await.unwrap());
    client.cancel().await.unwrap();

    let (mut receipts, mut agreed) = (Vec::new(), String::new());
    for effect in bench.effects() {
        match effect {
            Effect::ToolRan { receipt, .. } => receipts.push(receipt),
            Effect::Negotiated { revision, .. } => agreed = revision,
            _ => {}
        }
    }
    assert_eq!(receipts.len(), 1);
    assert_eq!(
        result["content"][0]["text"],
        format!("{text} {}", receipts[0])
    );
    agreed
}

#[tokio::test]
async fn rmcp_calls_a_tool_in_every_revision() {
    for revision in [
        "2024-11-05",
        "2025-03-26",
        "2025-06-18",
        "2025-11-25",
        STATELESS,
    ] {
        for (replies, sessions) in [("json", true), ("sse", false)] {
            let settings = json!({ "revisions": [revision], "replies": replies, "sessions": sessions, "get_stream": true });
            let bench = Bench::start(settings).await;
            assert_eq!(call_echo(&bench, "hello").await, revision);
        }
    }
}

#[tokio::test]
async fn rmcp_resumes_answers_a_ping_and_returns_request_state() {
    for (settings, evidence) in [
        (
            json!({ "replies": "sse", "sse": { "resume_after": 10 } }),
            json!({ "headers": { "last-event-id": true }, "status": 200 }),
        ),
        (
            json!({ "replies": "sse", "sse": { "ping": true } }),
            json!({ "json": { "/result": true } }),
        ),
        (
            json!({ "revisions": [STATELESS], "input_required": true }),
            json!({ "json": { "/params/requestState": true } }),
        ),
    ] {
        let bench = Bench::start(settings).await;
        call_echo(&bench, "hello").await;
        let evidence: Pattern = serde_json::from_value(evidence).unwrap();
        assert!(
            bench
                .wire
                .journal()
                .exchanges()
                .iter()
                .any(|exchange| evidence.matches(exchange)),
            "{evidence:?}"
        );
        assert_eq!(bench.tolerated(), []);
    }
}

#[test]
fn rmcp_reads_any_text_in_any_framing() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let framings = (
        "lf|cr|crlf",
        1..40usize,
        any::<[bool; 4]>(),
        0..3u8,
        "x[\r\n :é\u{2028}a-c]*",
    );
    let property = |(
        line_end,
        chunk,
        [multi_line, terse, priming, comments],
        notifications,
        text,
    ): (String, usize, [bool; 4], u8, String)| {
        let sse = json!({
            "line_end": line_end, "chunk": chunk, "multi_line": multi_line, "comments": comments,
            "terse": terse, "priming": priming, "notifications": notifications,
        });
        let bench = runtime.block_on(Bench::start(json!({ "replies": "sse", "sse": sse })));
        prop_assert_eq!(runtime.block_on(call_echo(&bench, &text)), "2025-11-25");
        Ok(())
    };
    let config = Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config).run(&framings, property).unwrap();
}
