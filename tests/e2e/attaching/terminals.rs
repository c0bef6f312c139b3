//! Scripts for full-screen programs, and clients that only connect.

use super::assert_says;
use crate::common::Workshop;

const OPENING: &str = r#"{ wait = 'Type a command', send = "/auth {{server}}\r" }"#;
const ENDING: &str = "{ wait = 'Logged in|Login failed' }";

fn program(style: &str, keys: &str) -> Workshop {
    let workshop = Workshop::new();
    let login = format!(
        "login = {{ run = 'node {{{{dir}}}}/screen.mjs {{{{scenario}}}} {style}', {keys} }}"
    );
    workshop
        .write("screen.mjs", include_str!("../../clients/screen.mjs"))
        .host_profile("credentials = ['.refhost/oauth/**']", &[&login]);
    workshop
}

fn script() -> String {
    format!("script = [{OPENING}, {{ wait = 'Go on\\?', send = 'y' }}, {ENDING}]")
}

#[test]
fn a_script_waits_for_the_screen_and_then_types() {
    let workshop = program("plain", &script());
    workshop
        .run(&["healthy.toml", "consent/wrong-state"])
        .assert(&["pass"; 2], &[]);
    workshop.assert_nothing_left();
}

#[test]
fn a_prompt_that_is_redrawn_can_be_answered_once() {
    let keys = format!(
        "script = [{OPENING}, {ENDING}], answers = [{{ on = 'Go on\\?', send = 'y', once = true }}]"
    );
    program("plain", &keys)
        .run(&["healthy.toml"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_failure_shows_the_last_screen_and_the_line_that_was_waited_for() {
    let workshop = program("plain", &script().replace("/auth", "/oops"));
    let phrases = ["No such command: /oops stage", "line 2 of `script`"];
    assert_says(&workshop, &["doctor", "--timeout", "4"], 1, &phrases);
    assert_says(
        &workshop,
        &["run", "healthy.toml", "--timeout", "4"],
        1,
        &phrases,
    );
}

#[test]
fn a_last_line_that_never_matches_is_named_though_the_login_worked() {
    let workshop = program("plain", &script().replace("Logged in", "Loged in"));
    let phrases = ["line 3 of `script`", "Logged in"];
    assert_says(&workshop, &["doctor", "--timeout", "4"], 1, &phrases);
    assert_says(
        &workshop,
        &["run", "healthy.toml", "--timeout", "4"],
        1,
        &phrases,
    );
}

#[test]
fn doctor_is_not_content_with_a_login_that_fails_once_it_has_its_token() {
    let workshop = Workshop::new();
    workshop.script(
        "login.sh",
        "reference mcp login stage; echo out of memory; exit 1",
    );
    workshop.host_profile("", &["login = 'sh {{dir}}/login.sh'"]);
    assert_says(&workshop, &["doctor"], 1, &["BROKEN", "| out of memory"]);
}

#[test]
fn a_token_that_was_drawn_over_is_still_a_leak() {
    program("flashes", &script())
        .run(&["healthy.toml"])
        .assert(&["fail"], &["leak/terminal"]);
}

#[test]
fn any_request_that_is_served_with_a_token_shows_a_connection() {
    let workshop = Workshop::new();
    let send = r#"send() {
        token=$(grep -ho '"access_token": *"[^"]*' "$HOME"/.refhost/oauth/*.json | sed 's/.*"//')
        printf 'authorization: Bearer %s%s' "$token" "$2" | curl -s -H @- -H 'content-type: application/json' \
            -H 'accept: application/json, text/event-stream' "$URL" -d "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"$1\"}"
    }"#;
    for (requests, verdict) in [
        ("send ping", "pass"),
        ("send ping spoilt", "fail"),
        ("send ping; send tools/list spoilt", "fail"),
        ("true", "fail"),
    ] {
        let profile = "credentials = ['.refhost/oauth/**']\nenv.URL = '{{url}}'";
        workshop
            .script("connect.sh", &format!("{send}\n{requests}"))
            .host_profile(profile, &["call", "connect = 'sh {{dir}}/connect.sh'"]);
        assert_eq!(
            workshop.run(&["healthy.toml"]).verdicts(),
            [verdict],
            "{requests}"
        );
    }
}
