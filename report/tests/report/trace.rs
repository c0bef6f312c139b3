use authstage_report::Trace;
use authstage_wire::{EventKind, RequestId};

use crate::sample::{self, FIRST_TOKEN, Journal, scanner};

#[test]
fn the_family_shows_rotation_reuse_and_revocation() {
    let trace = Trace::from_events(&sample::race(), &scanner());
    let [family] = &trace.families[..] else {
        panic!("one login makes one family")
    };
    let [first, second] = &family.tokens[..] else {
        panic!("two tokens were issued")
    };
    assert!(first.was_reused() && !second.was_reused());
    assert_eq!((first.uses, first.late_uses[0].request), (2, Some(3)));
    assert_eq!(second.parent.as_ref(), Some(&first.label));
    assert_eq!(second.standing, "revoked");
}

#[test]
fn a_storm_loses_its_middle_but_not_the_offender() {
    let mut journal = Journal::default();
    for id in 1..=1000 {
        journal.token_request(id, "", &[]);
        journal.reply(id, 401, "");
    }
    let scanner = scanner();
    let whole = Trace::from_events_keeping(&journal.events, &scanner, &[500]);
    let ids: Vec<_> = whole.exchanges().map(|(_, exchange)| exchange.id).collect();
    assert_eq!(
        ids,
        (1..=80).chain([500]).chain(881..=1000).collect::<Vec<_>>()
    );
    assert_eq!(whole.dropped, 799);

    let mut live = Trace::default();
    for event in &journal.events {
        live.record(event, &scanner);
    }
    assert_eq!(live, Trace::from_events(&journal.events, &scanner));
}

#[test]
fn a_secret_survives_neither_the_size_limit_nor_a_chunked_reply() {
    let mut journal = Journal::default();
    journal.token_request(1, &format!("{}{FIRST_TOKEN}", " ".repeat(4090)), &[]);
    journal.reply(1, 200, "");
    for chunk in FIRST_TOKEN.as_bytes().chunks(25) {
        journal.push(EventKind::Streamed {
            request: RequestId(1),
            chunk: chunk.into(),
        });
    }
    let trace = Trace::from_events(&journal.events, &scanner());
    let (_, exchange) = trace.exchanges().next().unwrap();
    assert!(exchange.request.truncated);
    assert_eq!(exchange.request.body.trim(), "‹refresh-token#1›");
    assert!(
        exchange
            .reply
            .as_ref()
            .unwrap()
            .message
            .body
            .starts_with("‹refresh-token#1›")
    );
}

#[test]
fn a_credential_from_elsewhere_is_hidden_too() {
    let mut journal = Journal::default();
    journal.token_request(1, "client_secret=a-production-secret&code=undefined", &[]);
    let trace = Trace::from_events(&journal.events, &scanner());
    let (_, exchange) = trace.exchanges().next().unwrap();
    assert_eq!(
        exchange.request.body,
        "client_secret=‹unknown-credential›&code=undefined"
    );
}
