//! Clients whose pages run in a real browser.

use crate::common::{Run, Workshop};

const LOGOUT: &str = "summary = 'ends'\nstep = [{ do = 'login' }, { do = 'restart' }, { do = 'call' }, { do = 'logout', expect = ['storage/token-left'] }]";

fn page(head: &str) -> Workshop {
    let workshop = Workshop::new();
    let profile = format!(
        "{head}\ncredentials = []\nlacks = ['refresh']
        service.run = 'node {{{{dir}}}}/page.mjs {{{{port}}}}'
        [commands]
        login.open = '/login?url={{{{url}}}}'
        call.open = '/call?url={{{{url}}}}'
        logout.open = '/logout'"
    );
    (workshop.write("page.mjs", include_str!("../../clients/page.mjs")))
        .write("scenario.toml", profile)
        .write("logout.toml", LOGOUT);
    workshop
}

fn run_with(bug: &str, scenario: &str) -> Run {
    page("browser = 'chromium'").run(&[scenario, &format!("--env=BUG={bug}")])
}

fn says(run: &Run, words: &str) -> bool {
    (run.findings()).any(|finding| finding["message"].as_str().unwrap().contains(words))
}

#[test]
fn a_page_keeps_its_login_in_its_storage_and_nothing_is_left() {
    let workshop = page("browser = 'chromium'");
    let run = workshop.run(&[
        "logout.toml",
        "consent/markup-in-description",
        "--env=BUG=session",
    ]);
    run.assert(&["pass", "pass"], &[]);
    workshop.assert_nothing_left();
}

#[test]
fn a_token_that_outlasts_the_logout_is_found_in_the_storage() {
    let run = run_with("keeps", "logout.toml");
    run.assert(&["fail"], &["storage/token-left"]);
    assert!(says(&run, "the page's storage (alice/localStorage/token)"));
}

#[test]
fn a_token_in_the_console_a_cookie_or_the_address_is_a_leak() {
    for (bug, rule, place) in [
        ("console", "leak/page", "console"),
        ("cookie", "leak/page", "cookies"),
        ("fragment", "leak/url", "a URL"),
    ] {
        let run = run_with(bug, "healthy.toml");
        run.assert(&["fail"], &[rule]);
        assert!(says(&run, place), "{bug}");
    }
}

#[test]
fn markup_that_a_script_inserts_is_found_and_the_stand_in_claims_nothing() {
    let name = "consent/markup-in-description";
    run_with("markup", name).assert(&["fail"], &["consent/page-unescaped"]);

    let workshop = Workshop::new();
    workshop.host_profile("env.AUTHSTAGE_REFERENCE_FAULT = 'markup-by-script'", &[]);
    let run = workshop.run(&[name]);
    run.assert(&["skip"], &[]);
    assert!(
        run.scenarios()[0]["reason"]
            .to_string()
            .contains("needs its scripts")
    );
}

#[test]
fn doctor_tries_a_real_browser_for_a_page_that_needs_scripts() {
    let (code, text) = page("").text(&["doctor"]);
    assert!(
        code == 1 && text.contains("\nbrowser = \"chromium\"\n"),
        "{text}"
    );
}

#[test]
fn the_browser_follows_the_proxy_and_refuses_a_bad_certificate() {
    let workshop = page("browser = 'chromium'");
    let steps = |login: &str| format!("summary = 's'\nstep = [{{ do = 'login', {login} }}]\n");
    workshop.write("proxied.toml", steps("") + "network.proxy = true");
    let refused = steps("outcome = 'failure', rule = 'client/login-failed', patience = 0.5");
    workshop.write("expired.toml", refused + "tls.resource = 'expired'");
    workshop
        .run(&["proxied.toml", "expired.toml"])
        .assert(&["pass", "pass"], &[]);
}

#[test]
fn a_missing_browser_is_named() {
    let workshop = page("browser = 'chromium'");
    let output = workshop
        .command(&["run"])
        .env("AUTHSTAGE_CHROMIUM", "nowhere")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("AUTHSTAGE_CHROMIUM names"));
}
