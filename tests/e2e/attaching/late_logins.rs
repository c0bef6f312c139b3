//! Clients that answer before their login has ended, or open the browser long after printing its URL.

use super::run_native;
use crate::common::Run;

const EXPIRY: &str = "refresh/no-refresh-token";

fn count_in_trace(run: &Run, key: &str, value: &str) -> usize {
    let entries = run.scenarios()[0]["trace"]["entries"].as_array().unwrap();
    entries.iter().filter(|entry| entry[key] == value).count()
}

#[test]
fn a_bridge_that_says_try_again_is_asked_again_once_its_login_has_ended() {
    let scenarios = [EXPIRY, "discovery/first-401-through-bridge"];
    for style in ["plain", "as-result"] {
        run_native(&scenarios, "--stdio", "bridge", style).assert(&["pass"; 2], &[]);
    }
}

#[test]
fn a_slow_login_behind_the_scenes_is_waited_for() {
    run_native(&["healthy.toml"], "--stdio", "bridge", "ponders").assert(&["pass"], &[]);
}

#[test]
fn a_bridge_that_says_try_again_for_ever_is_charged() {
    run_native(
        &[EXPIRY, "--timeout", "3"],
        "--stdio",
        "bridge",
        "logs-in-once",
    )
    .assert(&["fail"], &["refresh/no-new-login"]);
}

#[test]
fn the_user_consents_once_however_late_the_opener_runs() {
    let run = |style| run_native(&["healthy.toml"], "--command", "once", style);
    let (same, respelt) = (run("opens-late"), run("opens-late+respells"));
    for run in [&same, &respelt] {
        run.assert(&["pass"], &[]);
        assert_eq!(count_in_trace(run, "endpoint", "authorize"), 1);
        let notes = run.scenarios()[0]["notes"].to_string();
        assert!(!notes.contains("no browser"), "{notes}");
    }
    assert_eq!(count_in_trace(&same, "kind", "browser-opened"), 1);
}
