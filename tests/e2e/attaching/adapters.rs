//! Adapters that do no more than the official conformance suite asks of them.

use super::run_native;
use crate::common::Workshop;

const FOR_ITSELF: [&str; 2] = [
    "grants/client-credentials-basic",
    "grants/client-credentials-expiry",
];

#[test]
fn a_listing_will_do_where_the_official_suite_takes_one() {
    run_native(&FOR_ITSELF, "--command", "list", "plain").assert(&["pass"; 2], &[]);
}

#[test]
fn an_adapter_that_only_lists_must_still_replace_an_expired_token() {
    let run = run_native(&FOR_ITSELF, "--command", "list", "logs-in-once");
    assert_eq!(run.verdicts(), ["pass", "fail"]);
}

#[test]
fn a_tool_call_that_is_sent_must_work_and_one_is_wanted_everywhere_else() {
    let refused = run_native(&FOR_ITSELF[..1], "--command", "list", "calls-without-token");
    assert_eq!(refused.verdicts(), ["fail"]);
    run_native(&["healthy.toml"], "--command", "once", "only-lists")
        .assert(&["fail"], &["client/call-failed"]);
}

#[test]
fn only_an_adapter_is_spared_a_client_secret_in_the_dpop_scenarios() {
    let workshop = Workshop::new();
    let offers_basic = |client: &[&str]| {
        let run = workshop.run(&[&["grants/dpop"], client].concat());
        let trace = &run.assert(&["pass"], &[]).scenarios()[0]["trace"];
        trace.to_string().contains("client_secret_basic")
    };
    workshop.script("adapter.sh", "reference once \"$1\"");
    assert!(!offers_basic(&[
        "--command",
        "sh adapter.sh",
        "--features",
        "dpop"
    ]));
    assert!(offers_basic(&["--client", "reference"]));
}

#[test]
fn an_adapter_need_not_refresh_under_dpop_but_is_judged_if_it_does() {
    let workshop = Workshop::new();
    workshop.script("adapter.sh", "reference once \"$1\"");
    let run = |bug: &str| {
        let bug = format!("AUTHSTAGE_REFERENCE_FAULT={bug}");
        let client = [
            "--command",
            "sh adapter.sh",
            "--features",
            "dpop",
            "--env",
            &bug,
        ];
        workshop.run(&[&["grants/dpop-refresh"], &client[..]].concat())
    };
    run("never-refreshes").assert(&["skip"], &[]);
    assert_eq!(run("dpop-only-at-login").verdicts(), ["fail"]);
}

#[test]
fn a_client_that_is_not_given_the_secret_is_not_blamed_for_lacking_it() {
    let workshop = Workshop::new();
    let head = "features = ['pre-registered']\nenv.AUTHSTAGE_REFERENCE_CLIENT_ID = '{{client_id}}'";
    workshop.host_profile(head, &[]);
    let names = [
        "registration/pre-registered",
        "registration/pre-registered-public",
    ];
    let run = workshop.run(&names);
    run.assert(&["skip", "pass"], &[]);
    assert!(run.scenarios()[0].to_string().contains("{{client_secret}}"));
}
