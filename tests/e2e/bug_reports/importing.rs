//! Scenarios and presets that are made from other people's files.

use serde_json::{Value, json};

use crate::common::Workshop;

fn token_request(second: u8, form: &str, status: u16, reply: Value) -> Value {
    json!({
        "startedDateTime": format!("2026-01-01T00:00:0{second}.000Z"),
        "time": 20,
        "request": { "method": "POST", "url": "https://login.acme.test/token", "postData": { "text": form } },
        "response": { "status": status, "content": { "text": reply.to_string() } },
    })
}

pub fn har_of_outage() -> String {
    let tokens = json!({ "access_token": "a1", "refresh_token": "r1", "token_type": "Bearer", "expires_in": 900 });
    let entries = [
        token_request(1, "grant_type=authorization_code&code=c1", 200, tokens),
        token_request(
            2,
            "grant_type=refresh_token&refresh_token=r1",
            503,
            json!({ "error": "temporarily_unavailable" }),
        ),
    ];
    json!({ "log": { "entries": entries } }).to_string()
}

#[test]
fn a_failed_refresh_becomes_a_scenario_that_only_the_faulty_client_fails() {
    let workshop = Workshop::new();
    // Firefox writes a byte order mark.
    workshop.write("user.har", format!("\u{feff}{}", har_of_outage()));
    assert_import_catches(&workshop, "user.har", "outage-ends-login");
}

#[test]
fn our_own_har_file_is_read_back() {
    let workshop = Workshop::new();
    workshop
        .scenario(&["run", "refresh/server-503", "--out=out"])
        .success();
    let har = "out/scenarios/refresh.server-503.har";
    assert_import_catches(&workshop, har, "outage-ends-login");
}

#[test]
fn metadata_becomes_a_preset_for_a_run_and_for_a_profile() {
    let workshop = Workshop::new();
    let metadata = json!({
        "issuer": "https://login.acme.test",
        "authorization_endpoint": "https://login.acme.test/a",
        "token_endpoint": "https://login.acme.test/t",
        "registration_endpoint": "https://login.acme.test/r",
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
    });
    workshop.write("as.json", metadata.to_string());
    workshop
        .scenario(&["new", "acme", "--from=as.json"])
        .success();
    let sends_secret = |more: &[&str]| {
        let (code, said) = workshop.text(&[&["run", "healthy.toml", "-v"], more].concat());
        assert_eq!(code, 0, "{said}");
        said.contains("client-secret#1")
    };
    assert!(!sends_secret(&[]));
    assert!(sends_secret(&["--provider=acme.toml"]));
    workshop.host_profile("provider = 'acme.toml'", &[]);
    assert!(sends_secret(&[]));
}

#[test]
fn a_file_that_is_too_large_or_has_no_oauth_is_refused() {
    let workshop = Workshop::new();
    let huge = std::fs::File::create(workshop.path("huge.har")).unwrap();
    huge.set_len((256 << 20) + 1).unwrap();
    workshop.write("empty.har", r#"{"log":{"entries":[]}}"#);
    workshop.write("cut.har", &har_of_outage()[..200]);
    for (file, why) in [
        ("huge.har", "256 MiB"),
        ("empty.har", "no OAuth"),
        ("cut.har", "ends too soon"),
    ] {
        let (code, said) = workshop.text(&["new", "bug", "--from", file]);
        assert!(
            code == 2 && said.contains(file) && said.contains(why),
            "{said}"
        );
    }
    assert!(!workshop.path("bug.toml").exists());
}

#[test]
fn a_client_that_refuses_a_provider_without_pkce_is_not_said_to_ignore_its_id() {
    let workshop = Workshop::new();
    workshop.write(
        "as.json",
        r#"{"token_endpoint":"https://login.acme.test/t"}"#,
    );
    let (_, said) = workshop.text(&["new", "acme", "--from=as.json"]);
    assert!(said.contains("does not advertise PKCE"), "{said}");
    let run = workshop.run(&["healthy.toml", "--provider=acme.toml"]);
    assert!(!run.rules().contains(&"registration/given-id-unused"));
    let first = run.findings().next().unwrap()["message"].as_str().unwrap();
    assert!(first.contains("PKCE"), "{first}");
}

fn assert_catches(entries: &[Value], bug: &str) {
    let workshop = Workshop::new();
    workshop.write(
        "user.har",
        json!({ "log": { "entries": entries } }).to_string(),
    );
    assert_import_catches(&workshop, "user.har", bug);
}

/// The scenario that is made of the file passes the reference client, and fails it with the bug.
#[track_caller]
fn assert_import_catches(workshop: &Workshop, har: &str, bug: &str) {
    workshop.scenario(&["new", "bug", "--from", har]).success();
    workshop.run(&["bug.toml"]).assert(&["pass"], &[]);
    let faulty = workshop.run(&["bug.toml", &format!("--client=reference:{bug}")]);
    assert_eq!(faulty.verdicts(), ["fail"]);
}

#[test]
fn a_reused_token_is_caught_though_the_file_was_sanitised() {
    let tokens = json!({ "access_token": "[REDACTED]", "refresh_token": "[REDACTED]", "token_type": "Bearer" });
    let refresh = "grant_type=refresh_token&refresh_token=[REDACTED]";
    let entries = [
        token_request(1, "grant_type=authorization_code", 200, tokens.clone()),
        token_request(2, refresh, 200, tokens),
        token_request(3, refresh, 400, json!({ "error": "invalid_grant" })),
    ];
    assert_catches(&entries, "keeps-old-refresh-token");
}

#[test]
fn a_new_login_after_a_night_becomes_a_sleep() {
    let tokens = json!({ "access_token": "a1", "refresh_token": "r1", "token_type": "Bearer", "expires_in": 900 });
    let morning = json!({
        "startedDateTime": "2026-01-01T08:00:00Z",
        "request": { "method": "GET", "url": "https://login.acme.test/authorize?response_type=code" },
    });
    let login = token_request(1, "grant_type=authorization_code", 200, tokens);
    assert_catches(&[login, morning], "store-expires");
}
