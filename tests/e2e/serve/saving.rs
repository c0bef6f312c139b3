//! What is done by hand, saved and replayed.

use authstage::scenarios::model::ScenarioFile;
use authstage::scenarios::text::Source;

use super::{JOIN, User, assert_has};

pub const VERBS: &str = r#"
    login() { scenario reference mcp login demo; }
    call() { scenario reference mcp call demo echo '{"text": "hi"}'; }
    ctl() { scenario ctl "$@"; }"#;

/// Does `script` by hand, and returns the saved steps, each with its outcome and number of faults.
fn save(user: &User, script: &str) -> Vec<String> {
    let _stage = user.serve(&[]);
    user.sh(
        0,
        &format!("{JOIN}{VERBS}\n{script}\nctl findings; ctl save saved.toml"),
    );
    let source = Source::read(&user.home().join("saved.toml")).unwrap();
    let steps = ScenarioFile::parse(&source).unwrap().steps;
    let brief = steps
        .iter()
        .map(|it| format!("{} {} {}", it.kind, it.outcome, it.faults.len()));
    brief.map(|step| step.replace(" success 0", "")).collect()
}

#[test]
fn an_outage_is_replayed_on_the_request_that_met_it() {
    let user = User::new();
    let steps = save(
        &user,
        r#"ctl fault 'on = { grant = "refresh_token", nth = 2 }' 'reply = { status = 503 }'
        login; ctl clock 4000; call; ctl expire; call || true; call"#,
    );
    assert_eq!(
        steps,
        [
            "login",
            "advance-clock",
            "call",
            "expire-access-token",
            "call any 1",
            "call"
        ]
    );
    assert_has(
        &user.sh(0, "scenario run saved.toml --client reference"),
        "1 passed",
    );
    let faulty = user.sh(
        1,
        "scenario run saved.toml --client reference:outage-ends-login",
    );
    assert_has(&faulty, "refresh/login-lost");
}

#[test]
fn endless_refusals_are_saved_with_the_rule_against_loops() {
    let user = User::new();
    let steps = save(
        &user,
        r#"login; ctl fault 'on = { endpoint = "mcp" }' 'reply = { status = 401 }'; call || true"#,
    );
    assert_eq!(steps, ["login", "call any 1"]);
    assert_has(
        &user.sh(0, "scenario run saved.toml --client reference"),
        "1 passed",
    );
    let faulty = user.sh(
        1,
        "scenario run saved.toml --client reference:resends-too-often",
    );
    assert_has(&faulty, "retry/unbounded");
}

#[test]
fn a_kept_dead_token_is_found_and_the_saved_file_catches_it() {
    let session = r#"login
        ctl fault 'on = { grant = "refresh_token", nth = 1 }' 'reply = { status = 400, json = { error = "invalid_grant" } }'
        ctl expire; call || true; call || true; ctl findings >found"#;
    for client in ["keeps-dead-token", ""] {
        let user = User::new();
        save(
            &user,
            &format!("export AUTHSTAGE_REFERENCE_FAULT={client}\n{session}"),
        );
        let is_found = user.sh(0, "cat found").contains("refresh/dead-token-kept");
        assert_eq!(is_found, !client.is_empty());
        assert_has(
            &user.sh(0, "scenario run saved.toml --strict --client reference"),
            "1 passed",
        );
        let faulty = user.sh(
            1,
            "scenario run saved.toml --strict --client reference:keeps-dead-token",
        );
        assert_has(&faulty, "refresh/dead-token-kept");
    }
}

#[test]
fn redeeming_a_denial_is_found_and_the_saved_file_catches_it() {
    let user = User::new();
    let _stage = user.serve(&["--consent", "deny"]);
    let session =
        "AUTHSTAGE_REFERENCE_FAULT=redeems-after-error login || ctl save saved.toml; ctl findings";
    assert_has(
        &user.sh(1, &format!("{JOIN}{VERBS}\n{session}")),
        "consent/error-ignored",
    );
    assert_has(
        &user.sh(0, "scenario run saved.toml --strict --client reference"),
        "1 passed",
    );
    let faulty = user.sh(
        1,
        "scenario run saved.toml --client reference:redeems-after-error",
    );
    assert_has(&faulty, "consent/error-ignored");
}

#[test]
fn a_refresh_that_no_control_caused_is_provoked() {
    let user = User::new();
    save(
        &user,
        "export AUTHSTAGE_REFERENCE_FAULT=eager-refresh; login; call",
    );
    assert_has(&user.sh(0, "cat saved.toml"), r#"do = "provoke-refresh""#);
}

#[test]
fn a_revocation_excuses_the_next_call_and_a_file_is_never_overwritten() {
    let user = User::new();
    let steps = save(&user, "login; call; ctl revoke; call || true; login; call");
    assert_eq!(
        steps,
        [
            "login",
            "call",
            "revoke-grant",
            "call any 0",
            "login",
            "call"
        ]
    );
    assert_has(
        &user.sh(0, "scenario run saved.toml --client reference"),
        "1 passed",
    );

    let _stage = user.serve(&[]);
    let again = format!("rm -r .refhost; {JOIN}{VERBS}\nlogin; ctl save saved.toml");
    assert_has(&user.sh(2, &again), "saved.toml already exists");
}
