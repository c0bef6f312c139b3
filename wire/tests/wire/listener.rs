use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

async fn send_raw(bench: &Bench, bytes: &[u8]) -> String {
    let mut socket = TcpStream::connect(bench.address).await.unwrap();
    let _ = socket.write_all(bytes).await;
    let mut reply = [0; 12];
    let _ = socket.read_exact(&mut reply).await;
    String::from_utf8_lossy(&reply).into_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_was_read_is_already_recorded_as_delivered() {
    let bench = Bench::start().await;
    bench.arm(json!({ "on": { "endpoint": "register" }, "patch": { "pad": 200_000 } }));
    for path in ["/token", "/register"].repeat(20) {
        bench
            .post(path)
            .send()
            .await
            .unwrap()
            .bytes()
            .await
            .unwrap();
        assert!(bench.wire.journal().exchanges().last().unwrap().delivered);
    }
}

#[tokio::test]
async fn malformed_oversized_and_stalled_requests_do_not_stop_the_server() {
    let bench = Bench::start().await;
    let mut stalled = TcpStream::connect(bench.address).await.unwrap();
    stalled
        .write_all(b"POST /token HTTP/1.1\r\ncontent-length: 9\r\n\r\nab")
        .await
        .unwrap();
    assert_eq!(
        send_raw(&bench, b"\xff\xfe nonsense\r\n\r\n").await,
        "HTTP/1.1 400"
    );
    assert_eq!(
        send_raw(&bench, b"OPTIONS * HTTP/1.1\r\nx: \xff\r\n\r\n").await,
        "HTTP/1.1 200"
    );
    let many_headers = format!("GET / HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(200));
    assert_eq!(
        send_raw(&bench, many_headers.as_bytes()).await,
        "HTTP/1.1 431"
    );
    let big = bench
        .post("/token")
        .body(vec![b'a'; REQUEST_BODY_LIMIT + 1]);
    assert_eq!(big.send().await.unwrap().status(), 413);
    let deep = bench.post("/token").body("[".repeat(100_000));
    assert_eq!(deep.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn only_the_right_key_marks_the_browser_and_spares_a_second_try() {
    let bench = Bench::start().await;
    bench.arm(json!({ "on": {}, "reply": { "status": 500 } }));
    for (key, actor, status) in [
        (browser_key(), Actor::Browser, 200),
        ("guess", Actor::Client, 500),
    ] {
        let request = bench
            .post("/token")
            .header(BROWSER_HEADER, key)
            .header(SECOND_TRY, "1");
        assert_eq!(request.send().await.unwrap().status(), status);
        let exchange = bench.wire.journal().exchanges().pop().unwrap();
        assert_eq!(
            (exchange.actor, exchange.request.header(BROWSER_HEADER)),
            (actor, None)
        );
    }
}

#[tokio::test]
async fn an_observer_acts_before_the_request_is_recorded_or_matched() {
    struct Arming(Wire);
    impl Observer for Arming {
        fn admit<'a>(&'a self, _: &'a Request) -> BoxFuture<'a, ()> {
            self.0.journal().set_step(Some(3));
            let rule = json!({ "on": {}, "reply": { "status": 418 } });
            self.0.faults().arm(serde_json::from_value(rule).unwrap());
            Box::pin(async {})
        }
        fn kill_client(&self) -> BoxFuture<'_, ()> {
            unreachable!("no fault kills")
        }
    }
    let bench = Bench::start().await;
    bench
        .wire
        .set_observer(Some(Arc::new(Arming(bench.wire.clone()))));
    assert_eq!(bench.status("/token").await, 418);
    assert_eq!(bench.wire.journal().exchanges()[0].step, Some(3));
}

#[tokio::test]
async fn a_verifier_enters_the_ledger_unless_it_is_public_or_too_short() {
    let bench = Bench::start().await;
    let (secret, public) = ("s".repeat(43), "p".repeat(43));
    bench
        .status(&format!("/authorize?code_challenge={public}"))
        .await;
    for verifier in [&secret, &public, "short"] {
        let form = [("code_verifier", verifier)];
        bench.post("/token").form(&form).send().await.unwrap();
    }
    let secrets = bench.wire.ledger().secrets();
    assert_eq!(
        secrets.iter().map(|it| &it.value).collect::<Vec<_>>(),
        [&secret]
    );
    assert_eq!(
        bench.wire.journal().exchanges()[1].request.presented,
        [secrets[0].id]
    );
}
