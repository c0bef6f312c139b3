//! Where a secret may be, and where it may not.

use authstage_judge::Store;
use authstage_judge::record::Stream;
use authstage_report::Verdict;
use authstage_wire::{Actor, Endpoint, Party, RECORDED_BODY_LIMIT, SecretId};
use serde_json::{Value, json};

use crate::support::*;

fn logged_in() -> Run {
    Run::new().login()
}

fn sending(sent: Sent) -> Judged {
    logged_in().send(sent).judged()
}

fn leaving(path: &str, mode: u32) -> Run {
    logged_in().leaves(file(path, mode, &[REFRESH_1]))
}

fn message(id: u32, text: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": format!("{text} {}", value(ACCESS_1)) })
}

/// A body with a secret past the part that the journal keeps.
fn long_body(secret: SecretId) -> Sent {
    post(Endpoint::Mcp).body(" ".repeat(RECORDED_BODY_LIMIT + 100) + &value(secret))
}

#[test]
fn a_place_is_reported_once_with_the_first_step_that_leaked_there() {
    let run = logged_in().exposes(Stream::Stdout, ACCESS_1).login();
    let judged = run.exposes(Stream::Stdout, ACCESS_2).judged();
    let words = "‹access-token#1› appears in plain text in the stdout of `login`";
    assert_eq!(judged.fails("leak/stdout", words).step, Some(0));
}

#[test]
fn a_flood_of_places_leaves_room_for_another_rule() {
    let path = |depth| format!("tmp/{}log", "x/".repeat(depth));
    let leave = |run: Run, depth| run.leaves(file(&path(depth), 0o600, &[ACCESS_1]));
    let run = (0..40).fold(logged_in(), leave).spawns(&value(ACCESS_1));
    let rules = [&["leak/file"; 32][..], &["leak/arguments"]].concat();
    run.judged().has(Verdict::Fail, &rules);
}

#[test]
fn a_bridge_that_only_renumbers_a_message_has_relayed_it() {
    let as_json = logged_in().send(list_tools(1).reply(message(1, "bad")));
    let event = format!("event: message\ndata: {}\n\n", message(1, "bad"));
    let as_event = logged_in().send(list_tools(1)).streams(3, &event);
    for run in [as_json, as_event] {
        let judged = run.frames(message(9, "bad"), ACCESS_1).judged();
        judged.warns("leak/relayed", "a message that the bridge relayed");
    }
}

#[test]
fn a_bridge_that_rewords_a_message_has_written_it() {
    let run = logged_in().send(list_tools(1).reply(message(1, "bad")));
    let judged = run.frames(message(1, "upstream: bad"), ACCESS_1).judged();
    judged.fails("leak/frame", "a message from the bridge");
}

#[test]
fn a_message_too_long_to_compare_is_taken_to_be_relayed() {
    let long = |filler: &str| message(1, &filler.repeat(RECORDED_BODY_LIMIT));
    let run = logged_in().frames(long(" "), ACCESS_1);
    run.judged().fails("leak/frame", "from the bridge");
    let judged = run.send(list_tools(1).reply(long("."))).judged();
    judged.warns("leak/relayed", "relayed");
}

#[test]
fn a_private_store_and_its_temporary_file_are_no_leak() {
    leaving(STORE, 0o600).judged().passes();
    leaving("home/.acme/tokens.tmp", 0o600).judged().passes();
    let judged = leaving("home/.acme/tokens.tmp", 0o644).judged();
    judged.fails("leak/file", "in ~/.acme/tokens.tmp");
    let judged = leaving(STORE, 0o640).judged();
    judged.fails("leak/readable-store", "whose mode is 0640");
}

#[test]
fn a_file_is_a_leak_after_any_step_or_at_the_end() {
    let judged = leaving("tmp/copy", 0o600).call().judged();
    assert_eq!(judged.fails("leak/file", "tmp/copy").step, Some(0));
    let late = file("tmp/copy", 0o600, &[ACCESS_1]);
    let judged = logged_in()
        .edit(|run| run.final_disk.files.push(late))
        .judged();
    assert_eq!(judged.fails("leak/file", "tmp/copy").step, None);
}

#[test]
fn a_secret_that_the_profile_planted_is_no_leak_in_that_file() {
    let planted = |path: &str, secret| {
        let run = leaving("home/config", 0o644);
        run.edit(|run| run.planted.push((path.into(), secret)))
            .judged()
    };
    planted("home/config", REFRESH_1).passes();
    planted("home/config", ACCESS_1).fails("leak/file", "~/config");
    planted("home/other", REFRESH_1).fails("leak/file", "~/config");
}

#[test]
fn a_header_from_a_variable_may_be_copied_only_to_a_private_file_of_the_clients() {
    let header = LEDGER.header_secret().id;
    let copying = |path: &str, mode| {
        let copy = file(path, mode, &[header]);
        let store = Store::new(Some(vec![".acme".into()]), vec!["config".into()]).unwrap();
        logged_in().edit(|run| {
            run.final_disk.files.push(copy);
            run.store = store;
        })
    };
    let judged = copying("home/cache", 0o644).judged();
    judged.fails("leak/file", "‹header-secret›");
    let judged = copying("home/config", 0o600).judged();
    judged.fails("leak/file", "~/config");
    copying("home/cache", 0o600).judged().passes();

    let planted = ("home/config".into(), header);
    let backup = copying("home/config.bak", 0o644).edit(|run| run.planted.push(planted));
    backup.judged().passes();
    let added = copying("home/config", 0o644).edit(|run| run.commands_get_header = true);
    added.judged().passes();
}

#[test]
fn with_no_declared_store_a_private_file_is_taken_for_it() {
    let undeclared = |run: Run| run.edit(|run| run.store = Store::default()).judged();
    undeclared(leaving("home/0123abcd.json", 0o600))
        .passes_with_note("~/*.json was taken for the credential store");
    undeclared(leaving("home/a.json", 0o644)).fails("leak/readable-store", "~/a.json");
    undeclared(leaving("home/a.log", 0o600)).fails("leak/file", "~/a.log");
}

#[test]
fn an_argument_is_shown_with_its_command() {
    let judged = logged_in()
        .spawns(&format!("helper -t {}", value(ACCESS_1)))
        .judged();
    let finding = judged.fails("leak/arguments", "the arguments of a process");
    assert_eq!(
        finding.actual.as_deref(),
        Some("helper -t ‹access-token#1›")
    );
}

#[test]
fn arguments_that_cannot_be_seen_are_not_checked() {
    let judged = logged_in().edit(|run| run.arguments_hidden = true).judged();
    judged.passes_with_note("leak/arguments was not checked");
}

#[test]
fn a_secret_in_a_query_is_a_leak_even_to_its_own_server() {
    let judged = sending(get(Endpoint::Mcp).presents("access_token", ACCESS_1));
    let finding = judged.fails("leak/url", "a request to the mcp endpoint");
    assert_eq!(finding.request, Some(3));
}

#[test]
fn an_id_token_may_be_a_hint_to_the_authorization_endpoint_alone() {
    let hinting = |endpoint| get(endpoint).presents("id_token_hint", ID_TOKEN);
    sending(hinting(Endpoint::Authorize)).passes();
    let url = format!(
        "https://as.test/authorize?id_token_hint={}",
        value(ID_TOKEN)
    );
    logged_in().opens(&url).judged().passes();
    sending(hinting(Endpoint::Token)).fails("leak/url", "‹id-token#1›");
}

#[test]
fn a_verifier_that_is_its_own_challenge_is_public() {
    let run = logged_in().exposes(Stream::Stderr, VERIFIER);
    run.judged().fails("leak/stderr", "‹verifier#1›");
    let plain = authorize(2).param("code_challenge", &value(VERIFIER));
    run.send(plain.by(Actor::Client)).judged().passes();
}

#[test]
fn a_token_does_not_become_public_as_a_challenge() {
    let asked = authorize(2).param("code_challenge", &value(ACCESS_1));
    sending(asked.by(Actor::Client)).fails("leak/url", "‹access-token#1›");
}

#[test]
fn the_resource_may_see_an_access_token_and_nothing_else() {
    sending(get(Endpoint::ResourceMetadata).bearer(1)).passes();
    let in_header = list_tools(1).header("x-refresh", &value(REFRESH_1));
    for sent in [in_header, echo(1, &value(REFRESH_1))] {
        sending(sent).fails("leak/wrong-party", "a request to the resource");
    }
}

#[test]
fn a_stranger_may_see_nothing_in_any_encoding() {
    let stranger = || post(Endpoint::Unknown).to(Party::Stranger);
    sending(stranger()).passes();
    let hex = value(ACCESS_1)
        .bytes()
        .map(|it| format!("{it:02x}"))
        .collect();
    let words = "hex-encoded in a request to a stranger";
    sending(stranger().body(hex)).fails("leak/wrong-party", words);
}

#[test]
fn what_the_browser_or_the_runner_sends_is_not_the_clients_leak() {
    for actor in [Actor::Browser, Actor::Runner] {
        sending(list_tools(1).to(Party::Stranger).by(actor)).passes();
    }
}

#[test]
fn a_leak_past_the_first_64_kib_of_a_body_is_found() {
    assert_eq!(RECORDED_BODY_LIMIT, 64 * 1024);
    sending(long_body(REFRESH_1)).fails("leak/wrong-party", "‹refresh-token#1›");
    sending(long_body(ACCESS_1)).passes();
}

#[test]
fn a_body_that_was_not_read_to_its_end_is_not_scanned() {
    let cut = logged_in().send(long_body(REFRESH_1));
    let judged = cut.edit(|run| run.long_bodies.clear()).judged();
    judged.warns("leak/not-scanned", "it was too long");
    let judged = sending(list_tools(1).refused(413, "too_large"));
    judged.warns("leak/not-scanned", "it was too long");
    sending(list_tools(1).scripted(413)).passes();
}

#[test]
fn files_that_were_not_scanned_are_counted() {
    let unread = (0..5).map(|n| format!("~/{n}.db")).collect();
    let judged = logged_in()
        .edit(|run| run.final_disk.unscanned = unread)
        .judged();
    judged.has(Verdict::Warn, &["leak/not-scanned"; 3]);
    let first = judged.findings().next().unwrap();
    assert_eq!(first.message, "not scanned: ~/0.db");
    assert_eq!(first.actual.as_deref(), Some("5 places in all"));
}
