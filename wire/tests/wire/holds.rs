use std::time::Duration;

use super::*;

const NEVER: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn together_releases_all_at_once_and_then_stays_open() {
    let bench = Bench::start().await;
    bench.wire.faults().set_cap(NEVER);
    bench.arm(json!({ "on": {}, "hold": { "together": 3 } }));
    let early = [(); 2].map(|()| tokio::spawn(bench.post("/token").send()));
    bench.until(2, is_fired).await;
    assert_eq!(bench.work(), 0);
    assert_eq!(bench.status("/token").await, 200);
    for request in early {
        assert_eq!(request.await.unwrap().unwrap().status(), 200);
    }
    assert_eq!(bench.status("/token").await, 200);
}

#[tokio::test]
async fn a_client_that_takes_turns_pays_the_cap_once() {
    let bench = Bench::start().await;
    bench.wire.faults().set_cap(Duration::from_millis(10));
    bench.arm(json!({ "on": {}, "hold": { "together": 5 } }));
    assert_eq!(bench.status("/token").await, 200);
    bench.wire.faults().set_cap(NEVER);
    assert_eq!(bench.status("/token").await, 200);
}

#[tokio::test]
async fn until_waits_for_a_later_answer_that_matches() {
    let bench = Bench::start().await;
    bench.wire.faults().set_cap(NEVER);
    let until = json!({ "endpoint": "register", "status": 200 });
    bench.arm(json!({ "on": { "endpoint": "token" }, "hold": { "at": "after", "until": until } }));
    bench.status("/register").await;
    let held = tokio::spawn(bench.post("/token").send());
    bench.until(1, is_fired).await;
    bench.status("/register?status=400").await;
    bench.status("/register").await;
    held.await.unwrap().unwrap();
    let exchanges = bench.wire.journal().exchanges();
    assert!(exchanges[1].replied_seq > exchanges[3].replied_seq);
}

#[tokio::test]
async fn a_timed_hold_waits_at_least_that_long() {
    let bench = Bench::start().await;
    bench.arm(json!({ "on": {}, "hold": { "ms": 30 } }));
    let start = std::time::Instant::now();
    assert_eq!(bench.status("/token").await, 200);
    assert!(start.elapsed() >= Duration::from_millis(30));
}

#[tokio::test]
async fn a_hang_up_is_undelivered_and_disarming_lets_go() {
    let bench = Bench::start().await;
    let id = bench.arm(json!({ "on": {}, "hold": { "at": "after" } }));
    let [quitter, waiter] = [(); 2].map(|()| tokio::spawn(bench.post("/token").send()));
    bench.until(2, is_fired).await;
    quitter.abort();
    bench.until(1, is_undelivered).await;
    bench.wire.faults().disarm(id);
    assert_eq!(waiter.await.unwrap().unwrap().status(), 200);
    let exchanges = bench.wire.journal().exchanges();
    assert_eq!(exchanges.iter().filter(|it| it.delivered).count(), 1);
}

#[tokio::test]
async fn stopping_the_listener_ends_a_held_request() {
    let bench = Bench::start().await;
    bench.arm(json!({ "on": {}, "hold": {} }));
    let held = tokio::spawn(bench.post("/token").send());
    bench.until(1, is_fired).await;
    bench.listening.stop();
    assert!(held.await.unwrap().is_err());
}
