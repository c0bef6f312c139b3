//! What a stage can have in front of its servers.

use authstage::Stage;
use authstage::reqwest::{Certificate, Client, ClientBuilder, Method, Proxy, Version};
use authstage::wire::EventKind;
use serde_json::{Value, json};

async fn behind(network: Value) -> Stage {
    let network = serde_json::from_value(network).unwrap();
    Stage::builder().network(network).start().await.unwrap()
}

fn trusting(stage: &Stage) -> ClientBuilder {
    let ca = Certificate::from_pem(stage.ca_pem().as_bytes()).unwrap();
    Client::builder().no_proxy().tls_certs_only([ca])
}

fn metadata_url(stage: &Stage) -> String {
    format!("{}/.well-known/oauth-authorization-server", stage.issuer())
}

#[tokio::test]
async fn the_proxy_reaches_the_stage_by_its_names_and_nothing_else() {
    let stage = behind(json!({ "proxy": true })).await;
    let proxy = Proxy::all(stage.proxy_url().unwrap()).unwrap();
    let http = trusting(&stage).proxy(proxy).build().unwrap();
    assert_eq!(stage.mcp_url(), "https://mcp.authstage.test/mcp");
    assert_eq!(
        http.post(stage.mcp_url()).send().await.unwrap().status(),
        401
    );
    let metadata = http.get(metadata_url(&stage)).send().await.unwrap();
    assert_eq!(
        metadata.json::<Value>().await.unwrap()["issuer"],
        "https://auth.authstage.test"
    );

    let other = Stage::start().await.unwrap();
    for _ in 0..2 {
        assert!(http.post(other.mcp_url()).send().await.is_err());
        let plain = http.get("http://elsewhere.test/").send().await.unwrap();
        assert_eq!(plain.status(), 403);
    }
    assert!(other.journal().exchanges().is_empty());
    let events = stage.journal().events();
    let refusals = events
        .iter()
        .filter(|event| matches!(event.kind, EventKind::ProxyRefused { .. }));
    assert_eq!(refusals.count(), 2);
}

#[test]
fn only_the_scenario_that_asks_whether_a_proxy_is_honoured_gives_a_runtime_no_help() {
    let workshop = crate::common::Workshop::new();
    let script = r#"test -n "$HTTPS_PROXY" && echo usual
        test -n "$NODE_USE_ENV_PROXY" && echo node
        case "$JAVA_TOOL_OPTIONS" in *https.proxyHost*) echo java; esac"#;
    workshop.script("hints.sh", script);
    for (args, hints) in [
        (&["network/proxy-honoured"][..], "usual\n"),
        (&["network/proxy-throughout"], "usual\nnode\njava\n"),
    ] {
        let run = workshop.run(&[args, &["--command", "sh hints.sh"]].concat());
        assert_eq!(run.scenarios()[0]["output"][0]["tail"], hints, "{args:?}");
        let (_, printed) = workshop.text(&[&["exec"], args, &["--", "sh", "hints.sh"]].concat());
        assert!(printed.starts_with(&format!("{hints}note:")), "{printed}");
    }
    let fixed = [
        "network/proxy-honoured",
        "--command",
        "sh hints.sh",
        "--url",
        "https://mcp.acme.test/mcp",
    ];
    let run = workshop.run(&fixed);
    let reason = run.scenarios()[0]["reason"].as_str().unwrap();
    assert!(reason.contains("it said: java"), "{reason}");
}

#[tokio::test]
async fn a_reply_is_compressed_only_for_a_client_that_offers_it() {
    for (is_on, offer, encoding) in [
        (true, "gzip", Some("gzip")),
        (true, "br, deflate", Some("deflate")),
        (true, "identity", None),
        (false, "gzip", None),
    ] {
        let stage = behind(json!({ "compression": is_on })).await;
        let http = trusting(&stage).no_gzip().build().unwrap();
        let request = http
            .get(metadata_url(&stage))
            .header("accept-encoding", offer);
        let reply = request.send().await.unwrap();
        let header = reply.headers().get("content-encoding");
        assert_eq!(header.map(|it| it.to_str().unwrap()), encoding, "{offer}");
        assert_eq!(reply.json::<Value>().await.is_ok(), encoding.is_none());
        let recorded = stage.journal().exchanges().remove(0).reply.unwrap();
        assert!(recorded.body.starts_with(b"{"));
    }
}

#[tokio::test]
async fn the_firewall_stops_a_request_that_names_no_product() {
    let stage = behind(json!({ "firewall": true })).await;
    let http = trusting(&stage).build().unwrap();
    for (agent, status) in [
        (None, 403),
        (Some("Python-urllib/3.13"), 403),
        (Some("acme/1"), 200),
    ] {
        let mut request = http.get(metadata_url(&stage));
        if let Some(agent) = agent {
            request = request.header("user-agent", agent);
        }
        assert_eq!(request.send().await.unwrap().status(), status, "{agent:?}");
    }
}

#[tokio::test]
async fn http2_is_on_offer_only_when_set() {
    for (is_on, version) in [(true, Version::HTTP_2), (false, Version::HTTP_11)] {
        let stage = behind(json!({ "http2": is_on })).await;
        let either = trusting(&stage).build().unwrap();
        let reply = either.get(metadata_url(&stage)).send().await.unwrap();
        assert_eq!((reply.version(), reply.status().as_u16()), (version, 200));
        let old = trusting(&stage).http1_only().build().unwrap();
        assert_eq!(
            old.post(stage.mcp_url()).send().await.unwrap().status(),
            401
        );
    }
}

#[tokio::test]
async fn cors_lets_in_pages_on_loopback_and_shows_them_the_challenge() {
    for (cors, page, is_let_in) in [
        (json!(true), "http://localhost:6274", true),
        (json!(true), "http://127.0.0.1:5173", true),
        (json!(true), "https://localhost.page.test", false),
        (json!(true), "null", false),
        (Value::Null, "http://localhost:6274", false),
    ] {
        let stage = behind(json!({ "cors": cors })).await;
        let from_page = |method| {
            stage
                .client()
                .request(method, stage.mcp_url())
                .header("origin", page)
        };
        let preflight = from_page(Method::OPTIONS)
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "authorization");
        let preflight = preflight.send().await.unwrap();
        let reply = from_page(Method::POST).send().await.unwrap();
        for headers in [preflight.headers(), reply.headers()] {
            let allowed = headers.get("access-control-allow-origin");
            assert_eq!(allowed.is_some_and(|it| it == page), is_let_in, "{page}");
        }
        if is_let_in {
            assert_eq!(
                preflight.headers()["access-control-allow-headers"],
                "authorization"
            );
            let exposed = reply.headers()["access-control-expose-headers"]
                .to_str()
                .unwrap();
            assert!(exposed.contains("www-authenticate"), "{exposed}");
            assert_eq!(reply.status(), 401);
        }
    }
}
