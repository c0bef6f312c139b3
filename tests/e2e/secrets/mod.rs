//! A secret that is fixed before the run, by a scenario or by the user, is in no report.

mod commands;
mod confinement;
mod everywhere;

use crate::common::Workshop;

const FIXED_SECRET: &str = "my-own-fixed-secret-Zq81xKw7";

/// Writes scenarios whose client secret is known beforehand.
fn with_fixed_secret(workshop: &Workshop, count: u32) {
    let settings =
        format!("endpoint_prefix = ''\npre_registered = {{ secret = '{FIXED_SECRET}' }}");
    for name in 1..=count {
        let text = format!("summary = 's'\n[as]\n{settings}\n[[step]]\ndo = 'login'");
        workshop.write(&format!("own/{name}.toml"), text);
    }
}

/// Runs them with every report, and returns the result once no report holds the secret.
fn run_without_fixed_secret(workshop: &Workshop, args: &[&str]) -> serde_json::Value {
    let run = ["run", "--scenarios", "own", "[1-9]*", "-j1", "--out", "out"];
    let (_, printed) = workshop.text(&[&run, args].concat());
    assert!(!printed.contains(FIXED_SECRET), "{printed}");
    for file in walkdir::WalkDir::new(workshop.path("out")) {
        let path = file.unwrap().into_path();
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        assert!(!text.contains(FIXED_SECRET), "{}", path.display());
    }
    serde_json::from_slice(&std::fs::read(workshop.path("out/result.json")).unwrap()).unwrap()
}

#[test]
fn the_diagnosis_of_an_early_stop_is_redacted() {
    let workshop = Workshop::new();
    // More than can be under way at once, so that some are left when the run stops.
    with_fixed_secret(&workshop, 24);
    let query = "response_type=code&client_id=pre-registered-client&redirect_uri={{client_secret}}";
    let login = format!("login = 'curl -s -o /dev/null {{{{issuer}}}}/authorize?{query}'");
    workshop.host_profile("", &[&login]);
    let result = run_without_fixed_secret(&workshop, &[]);
    let diagnosis = result["diagnosis"].as_str().unwrap();
    assert!(diagnosis.contains("‹client-secret#1›"), "{diagnosis}");
}

#[test]
fn a_command_line_that_holds_it_is_redacted_in_the_name_and_the_rerun() {
    let workshop = Workshop::new();
    with_fixed_secret(&workshop, 1);
    let command = format!("false {FIXED_SECRET}");
    let env = format!("AUTHSTAGE_NOTE={FIXED_SECRET}");
    let result = run_without_fixed_secret(&workshop, &["--command", &command, "--env", &env]);
    let rerun = result["scenarios"][0]["rerun"].as_str().unwrap();
    assert_eq!(rerun.matches("‹client-secret›").count(), 2, "{rerun}");
}

#[test]
fn it_is_found_at_the_end_of_a_long_body() {
    let workshop = Workshop::new();
    with_fixed_secret(&workshop, 1);
    let post = "printf '%70000s' \"$1\" | curl -s -o /dev/null --data-binary @- \"$2\"";
    workshop
        .host_profile(
            "",
            &["login = 'sh {{dir}}/login.sh {{client_secret}} {{url}}'"],
        )
        .script("login.sh", &format!("{post}; reference mcp login stage"));
    let result = run_without_fixed_secret(&workshop, &[]);
    assert_eq!(
        result["scenarios"][0]["findings"][0]["rule"],
        "leak/wrong-party"
    );
}
