//! Sessions, versions and errors, which a correct SDK never provokes.

use super::*;

async fn error_of(reply: reqwest::Response) -> (u16, i64) {
    let status = reply.status().as_u16();
    (
        status,
        reply.json::<Value>().await.unwrap()["error"]["code"]
            .as_i64()
            .unwrap(),
    )
}

#[tokio::test]
async fn a_session_ends_on_delete_or_on_cue_and_takes_its_stream_with_it() {
    let bench = Bench::start(json!({ "get_stream": true })).await;
    for by_delete in [true, false] {
        let session = bench.initialize("2025-11-25").await;
        let send = |method| {
            bench
                .request(method, "good")
                .header("mcp-session-id", &session)
                .send()
        };
        let stream = send("GET").await.unwrap();
        match by_delete {
            true => assert_eq!(send("DELETE").await.unwrap().status(), 200),
            false => bench.wire.apply(Change::EndSession),
        }
        assert_eq!(stream.text().await.unwrap(), ": open\n\n");
        assert_eq!(send("GET").await.unwrap().status(), 404);
    }
}

#[tokio::test]
async fn sloppy_requests_are_served_and_recorded() {
    let bench = Bench::start(json!({})).await;
    let session = bench.initialize("2025-06-18").await;
    let (session, version) = (
        ("mcp-session-id", session.as_str()),
        ("mcp-protocol-version", "2025-06-18"),
    );
    let cases: [(&[_], _, _); 5] = [
        (&[version], 1, "ping"),
        (&[session], 2, "ping"),
        (
            &[session, ("mcp-protocol-version", "2025-11-25")],
            3,
            "ping",
        ),
        (&[session, version], 3, "ping"),
        (&[session, version], 4, "tools/list"),
    ];
    for (headers, id, method) in cases {
        assert_eq!(
            bench
                .post("good", headers, &rpc(id, method, json!({})))
                .await
                .status(),
            200
        );
    }
    use Deviation::*;
    assert_eq!(
        bench.tolerated(),
        [
            NoSession,
            NoVersionHeader,
            OtherVersionHeader,
            BadRpcId,
            NotInitialized
        ]
    );
}

#[tokio::test]
async fn bad_messages_get_the_errors_of_their_era() {
    let bench = Bench::start(json!({})).await;
    let ping = rpc(1, "ping", json!({}));
    for (revision, status) in [("2025-03-26", 200), ("2025-06-18", 400)] {
        let session = bench.initialize(revision).await;
        let reply = bench
            .post("good", &[("mcp-session-id", &session)], &json!([ping]))
            .await;
        assert_eq!(reply.status(), status);
    }
    for (body, expected) in [
        (json!({ "id": 1 }), (400, -32600)),
        (json!([]), (400, -32600)),
        (rpc(1, "server/discover", json!({})), (400, -32000)),
        (rpc(1, "nothing", json!({})), (200, -32601)),
        (
            rpc(1, "tools/call", json!({ "name": "nothing" })),
            (200, -32602),
        ),
        (rpc(1, "tools/call", json!(7)), (200, -32602)),
    ] {
        assert_eq!(
            error_of(bench.post("good", &[], &body).await).await,
            expected,
            "{body}"
        );
    }
    let future = bench
        .post("good", &[("mcp-protocol-version", STATELESS)], &ping)
        .await;
    assert_eq!(error_of(future).await, (400, -32000));
    let broken = bench
        .request("POST", "good")
        .header("content-type", "application/json")
        .body("{");
    assert_eq!(error_of(broken.send().await.unwrap()).await, (400, -32700));
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    assert_eq!(bench.post("good", &[], &notification).await.status(), 202);
}

#[tokio::test]
async fn a_stateless_request_must_agree_with_its_headers() {
    let bench = Bench::start(json!({ "revisions": [STATELESS] })).await;
    let ask = async |method: &str, version: &str, name: &str| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let headers = [
            ("mcp-protocol-version", version),
            ("mcp-method", method),
            ("mcp-name", name),
        ];
        bench
            .post(
                "good",
                &headers,
                &rpc(1, method, json!({ "name": "echo", "_meta": meta })),
            )
            .await
    };
    assert_eq!(
        ask("tools/call", STATELESS, "=?base64?ZWNobw==?=")
            .await
            .status(),
        200
    );
    assert_eq!(
        error_of(ask("tools/call", STATELESS, "other").await).await,
        (400, -32020)
    );
    assert_eq!(
        error_of(ask("tools/list", "2030-01-01", "").await).await,
        (400, -32022)
    );
    assert_eq!(
        error_of(ask("initialize", "2025-11-25", "").await).await,
        (400, -32022)
    );
    assert_eq!(
        error_of(ask("ping", STATELESS, "").await).await,
        (404, -32601)
    );
    let bare = bench
        .post("good", &[], &rpc(1, "tools/list", json!({})))
        .await;
    assert_eq!(error_of(bare).await, (400, -32602));
    assert_eq!(
        bench.request("GET", "good").send().await.unwrap().status(),
        405
    );
}

#[tokio::test]
async fn the_legacy_transport_answers_on_the_stream() {
    let bench = Bench::start(json!({ "transport": "http-sse" })).await;
    let ping = rpc(7, "ping", json!({}));
    assert_eq!(bench.post("good", &[], &ping).await.status(), 405);
    let mut stream = bench.request("GET", "good").send().await.unwrap();
    let url = stream.url().clone();
    let mut next_event = async || {
        let mut event = String::new();
        while !event.ends_with("\n\n") {
            event += str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
        }
        event
    };
    let opening = next_event().await;
    let address = url
        .join(
            opening
                .strip_prefix("event: endpoint\ndata: ")
                .unwrap()
                .trim(),
        )
        .unwrap();
    for (token, status) in [("bad", 401), ("good", 202)] {
        let request = bench
            .http
            .post(address.clone())
            .bearer_auth(token)
            .json(&ping);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    assert_eq!(
        next_event().await,
        "event: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":7,\"result\":{}}\n\n"
    );
}
