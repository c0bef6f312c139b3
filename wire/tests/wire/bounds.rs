use super::*;

#[test]
fn a_full_journal_keeps_its_first_and_latest_events_and_counts_the_rest() {
    for (count, url) in [(50_000, String::new()), (1000, "x".repeat(100_000))] {
        let journal = Journal::default();
        for _ in 0..count {
            let (url, visited) = (url.clone(), true);
            journal.record(Actor::Client, EventKind::BrowserOpened { url, visited });
        }
        let events = journal.events();
        assert!(events.len() <= 30_000 && events.len() * url.len() <= 24 << 20);
        assert_eq!(events.len() as u64 + journal.dropped(), count);
        let gap = journal.gap();
        assert_eq!(gap.end - gap.start, journal.dropped());
        assert!(events.iter().all(|event| !gap.contains(&event.seq)));
        assert_eq!(
            (events[0].seq, events[events.len() - 1].seq),
            (0, count - 1)
        );
    }
}

#[test]
fn a_journal_has_room_for_the_longest_scenario() {
    let journal = Journal::default();
    journal.make_room_for(1000);
    for _ in 0..100_000 {
        journal.record(Actor::Runner, EventKind::Noted("x".repeat(500)));
    }
    assert_eq!(journal.dropped(), 0);
}

#[tokio::test]
async fn a_big_body_is_cut_but_can_still_be_matched() {
    let bench = Bench::start().await;
    let body = json!({ "id": 1, "method": "tools/call", "params": { "name": "echo", "text": "x".repeat(500_000) } });
    bench.post("/mcp").json(&body).send().await.unwrap();
    let request = &bench.wire.journal().exchanges()[0].request;
    assert_eq!(
        (request.body.len(), request.tool()),
        (RECORDED_BODY_LIMIT, Some("echo"))
    );
}

#[test]
fn a_flood_of_one_kind_of_secret_drops_only_the_oldest_of_that_kind() {
    let ledger = Ledger::default();
    let kept = ledger.mint(SecretKind::ClientSecret);
    let tokens: Vec<_> = (0..SECRETS_PER_KIND + 5)
        .map(|_| ledger.mint(SecretKind::AccessToken))
        .collect();
    assert_eq!(
        (ledger.dropped(), ledger.secrets().len()),
        (5, SECRETS_PER_KIND + 1)
    );
    assert_eq!(
        (ledger.find(&tokens[4].value), ledger.value(tokens[4].id)),
        (None, None)
    );
    for secret in [&kept, &tokens[5]] {
        assert!(secret.value.len() >= 40);
        assert_eq!(ledger.find(&secret.value), Some(secret.id));
        assert_eq!(ledger.value(secret.id).as_ref(), Some(&secret.value));
    }
}

#[test]
fn a_table_drops_its_oldest_entry() {
    let mut table = Table::new(2);
    assert_eq!(
        [1, 2, 2, 3].map(|key| table.insert(key, ())),
        [true, true, false, true]
    );
    assert_eq!(
        table.iter().map(|(key, ())| *key).collect::<Vec<_>>(),
        [2, 3]
    );
    assert_eq!(table.dropped(), 1);
}
