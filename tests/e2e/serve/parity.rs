//! A live stage and a scenario report the same problems from the same traffic.

use std::collections::BTreeSet;

use serde_json::Value;

use super::saving::VERBS;
use super::{JOIN, User};

const BY_HAND: &str = "login; call; ctl expire; call; ctl expire; call; login; call";
const AS_SCENARIO: &str = "summary = 'Two refreshes and a second login'
step = [
    { do = 'login' }, { do = 'call' },
    { do = 'expire-access-token' }, { do = 'call' },
    { do = 'expire-access-token' }, { do = 'call' },
    { do = 'login' }, { do = 'call' },
]";

fn rules(listed: &Value) -> BTreeSet<String> {
    let listed = listed.as_array().unwrap().iter();
    listed
        .map(|it| it["rule"].as_str().unwrap().into())
        .collect()
}

/// The rules that a client breaks in a run, at `serve`, and under `exec`.
async fn told_of(bug: &str) -> [BTreeSet<String>; 3] {
    let user = User::new();
    std::fs::write(user.home().join("own.toml"), AS_SCENARIO).unwrap();
    let with_bug = format!("export AUTHSTAGE_REFERENCE_FAULT={bug}");
    let run = format!(
        "scenario run own.toml --client reference --env AUTHSTAGE_REFERENCE_FAULT={bug} \
         --format json 2>/dev/null || true"
    );
    let run: Value = serde_json::from_str(&user.sh(0, &run)).unwrap();

    let script = format!("{JOIN}{VERBS}\n{with_bug}\n{BY_HAND}");
    let live = {
        let stage = user.serve(&[]);
        user.sh(0, &script);
        stage.api("GET /findings").await
    };

    let user = User::new();
    std::fs::write(user.home().join("script.sh"), script).unwrap();
    let printed = user.sh(0, "scenario exec -- sh -e script.sh || true");
    let of_line = |line: &str| {
        let rest = (line.strip_prefix("error[")).or(line.strip_prefix("warning["))?;
        Some(rest.split_once(']')?.0.to_owned())
    };
    [
        rules(&run["problems"]),
        rules(&live["findings"]),
        printed.lines().filter_map(of_line).collect(),
    ]
}

#[tokio::test]
async fn run_serve_and_exec_name_the_same_problems() {
    for (bug, rules) in [
        ("", &[][..]),
        ("registers-for-refresh", &["refresh/other-client"]),
        ("fixed-state", &["consent/state-reused"]),
        (
            "no-resource",
            &["discovery/no-resource", "refresh/no-resource"],
        ),
        ("token-in-query", &["leak/url"]),
    ] {
        for (told, by) in told_of(bug).await.iter().zip(["run", "serve", "exec"]) {
            assert_eq!(Vec::from_iter(told), rules, "{bug}, by {by}");
        }
    }
}
