use super::*;

#[tokio::test]
async fn nth_from_and_to_choose_among_the_matches() {
    for (mut on, expected) in [
        (json!({}), [503, 503, 503, 503]),
        (json!({ "nth": 2 }), [200, 503, 200, 200]),
        (json!({ "from": 3 }), [200, 200, 503, 503]),
        (json!({ "from": 2, "to": 3 }), [200, 503, 503, 200]),
    ] {
        let bench = Bench::start().await;
        on["endpoint"] = json!("token");
        let id = bench.arm(json!({ "on": on, "reply": { "status": 503 } }));
        for status in expected {
            assert_eq!(bench.status("/register").await, 200);
            assert_eq!(bench.status("/token").await, status);
        }
        bench.wire.faults().disarm(id);
        assert_eq!(bench.status("/token").await, 200);
        let fired = expected.iter().filter(|it| **it == 503).count() as u32;
        assert_eq!(
            (bench.wire.faults().fired(id), bench.work()),
            (fired, 9 - fired)
        );
    }
}

#[tokio::test]
async fn probes_do_not_use_a_fault_up() {
    let bench = Bench::start().await;
    let token = bench.wire.ledger().mint(SecretKind::AccessToken).value;
    bench.arm(json!({ "on": { "endpoint": "mcp", "nth": 1 }, "reply": { "status": 500 } }));
    assert_eq!(bench.status("/mcp").await, 200);
    let real = bench.post("/mcp").bearer_auth(token).send().await.unwrap();
    assert_eq!(real.status(), 500);

    let id = bench
        .arm(json!({ "on": { "endpoint": "authorize", "nth": 1 }, "reply": { "status": 500 } }));
    for (query, status) in [("a", 500), ("a", 500), ("b", 302)] {
        assert_eq!(
            bench.status(&format!("/authorize?state={query}")).await,
            status
        );
    }
    assert_eq!(bench.wire.faults().fired(id), 1);
}

#[tokio::test]
async fn a_scripted_reply_fills_its_placeholders_once() {
    let bench = Bench::start().await;
    bench.wire.set_placeholder("issuer", "https://as");
    let token = bench.wire.ledger().mint(SecretKind::AccessToken).value;
    bench.arm(json!({ "on": {}, "reply": {
        "status": 401,
        "headers": { "x-said": "{{param:say}}\nsecond" },
        "json": { "id": "{{rpc_id}}", "text": "{{presented}} {{issuer}} {{param:say}} {{nothing}}" },
    } }));
    let request = bench
        .post("/mcp?say={{presented}}%0d%0ax")
        .bearer_auth(&token);
    let reply = request.json(&json!({ "id": 7 })).send().await.unwrap();
    assert_eq!(
        reply.headers()["www-authenticate"],
        "Bearer error=\"invalid_token\""
    );
    let said: Vec<_> = reply.headers().get_all("x-said").iter().collect();
    assert_eq!(said, ["{{presented}}  x", "second"]);
    let text = format!("{token} https://as {{{{presented}}}}\r\nx {{{{nothing}}}}");
    assert_eq!(
        reply.json::<Value>().await.unwrap(),
        json!({ "id": 7, "text": text })
    );
}

#[tokio::test]
async fn a_patch_edits_the_real_reply() {
    let bench = Bench::start().await;
    bench.arm(
        json!({ "on": { "endpoint": "token" }, "change": "revoke-grant", "patch": {
        "status": 201,
        "set": { "/nested/moved": "{{real:/count}}" },
        "null": ["empty"],
        "remove": ["count", "/list/0", "/not/there"],
        "headers": { "content-type": "" },
        "pad": 3,
    } }),
    );
    let reply = bench.post("/token").send().await.unwrap();
    assert_eq!(
        (reply.status().as_u16(), reply.headers().get("content-type")),
        (201, None)
    );
    let expected = json!({ "changes": 1, "list": [2], "empty": null, "nested": { "moved": 1 }, "padding": "xxx" });
    assert_eq!(reply.json::<Value>().await.unwrap(), expected);

    bench.arm(json!({ "on": { "endpoint": "register" }, "patch": { "truncate": 4 } }));
    let reply = bench.post("/register").send().await.unwrap();
    assert_eq!(reply.text().await.unwrap(), "{\"co");

    bench.arm(json!({ "on": {}, "patch": { "redirect": { "code": "", "error": "a b" } } }));
    let reply = bench.post("/authorize").send().await.unwrap();
    assert_eq!(
        reply.headers()["location"],
        "http://localhost/cb?state=s&error=a+b"
    );
}

#[tokio::test]
async fn another_status_does_not_use_up_a_conditional_patch() {
    let bench = Bench::start().await;
    let id = bench.arm(json!({ "on": { "nth": 1 }, "patch": { "if_status": 400, "status": 403 } }));
    assert_eq!(bench.status("/token").await, 200);
    assert_eq!(bench.wire.faults().fired(id), 0);
    assert_eq!(bench.status("/token?status=400").await, 403);
    assert_eq!(bench.status("/token?status=400").await, 400);
}

struct Killer(Journal);

impl Observer for Killer {
    fn admit<'a>(&'a self, _: &'a authstage_wire::Request) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    fn kill_client(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.0.record(Actor::Runner, EventKind::ClientKilled) })
    }
}

#[tokio::test]
async fn drop_and_kill_send_nothing_before_or_after_the_work() {
    for action in ["drop", "kill"] {
        for (moment, work) in [("before", 0), ("after", 1)] {
            let bench = Bench::start().await;
            let journal = bench.wire.journal();
            bench
                .wire
                .set_observer(Some(Arc::new(Killer(journal.clone()))));
            bench.arm(json!({ "on": {}, action: moment }));
            assert!(bench.post("/token").send().await.is_err());
            let exchange = &journal.exchanges()[0];
            assert_eq!(
                (bench.work(), exchange.status(), exchange.delivered),
                (work, None, false)
            );
            let killed = journal
                .events()
                .iter()
                .any(|it| matches!(it.kind, EventKind::ClientKilled));
            assert_eq!(killed, action == "kill");
        }
    }
}

#[tokio::test]
async fn a_stream_never_completes() {
    let bench = Bench::start().await;
    let id = bench.arm(json!({ "on": {}, "stream": "stall" }));
    let mut reply = bench.post("/token").send().await.unwrap();
    assert_eq!(
        reply.chunk().await.unwrap().unwrap(),
        "{\"count\":1,\"change"
    );
    bench.wire.faults().disarm(id);
    assert!(reply.chunk().await.is_err());

    bench.arm(json!({ "on": {}, "stream": "endless" }));
    let (mut reply, mut read) = (bench.post("/token").send().await.unwrap(), 0);
    while read < FLOOD_LIMIT {
        read += reply.chunk().await.unwrap().unwrap().len();
    }
    drop(reply);
    bench
        .until(
            64,
            |it| matches!(it, EventKind::Streamed { chunk, .. } if chunk.is_empty()),
        )
        .await;
    bench.until(2, is_undelivered).await;
    let flood = Effect::FloodRead { bytes: FLOOD_LIMIT };
    assert_eq!(bench.wire.journal().exchanges()[1].effects, [flood]);
}

#[tokio::test]
async fn patterns_match_on_each_key() {
    let bench = Bench::start().await;
    let secret = bench
        .wire
        .ledger()
        .mint_after(SecretKind::ClientSecret, "a+");
    let body =
        json!({ "method": "tools/call", "params": { "name": "echo", "list": ["a"], "n": 1 } });
    let request = bench
        .post("/token?grant_type=g&scope=a+b&empty=")
        .json(&body);
    request
        .basic_auth("id", Some(secret.value))
        .send()
        .await
        .unwrap();
    let exchange = &bench.wire.journal().exchanges()[0];
    let matches = |pattern| {
        serde_json::from_value::<Pattern>(pattern)
            .unwrap()
            .matches(exchange)
    };
    for (key, right, wrong) in [
        ("endpoint", json!("token"), json!("mcp")),
        ("party", json!("as"), json!("stranger")),
        ("actor", json!("client"), json!("browser")),
        ("method", json!("post"), json!("GET")),
        ("path", json!("/token"), json!("/")),
        ("grant", json!("g"), json!("h")),
        ("rpc", json!("tools/call"), json!("ping")),
        ("tool", json!("echo"), json!("other")),
        ("authenticated", json!(false), json!(true)),
        ("presents", json!("client-secret"), json!("code")),
        ("status", json!(200), json!(400)),
        ("faulted", json!(false), json!(true)),
        ("params", json!({ "empty": false }), json!({ "scope": "a" })),
        (
            "params",
            json!({ "scope": { "has": ["b"] } }),
            json!({ "scope": { "lacks": ["a"] } }),
        ),
        (
            "headers",
            json!({ "Content-Type": true }),
            json!({ "dpop": true }),
        ),
        (
            "json",
            json!({ "/params/n": "1" }),
            json!({ "/params/list": { "has": ["b"] } }),
        ),
    ] {
        assert!(matches(json!({ key: right })), "{key}");
        assert!(!matches(json!({ key: wrong })), "{key}");
    }
}

#[test]
fn senseless_rules_are_refused_with_the_cause() {
    for (rule, cause) in [
        (json!({ "on": {} }), "does nothing"),
        (
            json!({ "on": { "nth": 0 }, "drop": "after" }),
            "count from 1",
        ),
        (
            json!({ "on": { "from": 3, "to": 2 }, "drop": "after" }),
            "never fire",
        ),
        (
            json!({ "on": { "status": 200 }, "drop": "after" }),
            "`status` is known only",
        ),
        (json!({ "on": {}, "reply": { "status": 99 } }), "99 is not"),
        (
            json!({ "on": {}, "reply": { "status": 200, "headers": { "a b": "" } } }),
            "not a header name",
        ),
        (
            json!({ "on": {}, "patch": { "headers": { "Content-Length": "1" } } }),
            "the listener sets",
        ),
        (json!({ "on": {}, "patch": {} }), "changes nothing"),
        (
            json!({ "on": {}, "patch": { "if_status": 200 }, "drop": "before" }),
            "only after",
        ),
        (json!({ "on": {}, "hold": { "together": 1 } }), "at least 2"),
    ] {
        let error = serde_json::from_value::<Fault>(rule)
            .unwrap()
            .check()
            .unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_fault_describes_itself() {
    let on = json!({ "endpoint": "token", "grant": "refresh_token", "nth": 1 });
    let fault: Fault =
        serde_json::from_value(json!({ "on": on, "reply": { "status": 503 } })).unwrap();
    assert_eq!(
        fault.describe(),
        "reply 503 on token request no. 1 (grant refresh_token)"
    );
}
