//! The tables of the protocol are whole: they have each field, error code and setting that the fakes know.

use std::collections::BTreeSet;
use std::path::Path;

use authstage_scenarios::model::{
    Catalogue, covered_errors, covered_fields, covered_settings, file_schema,
};
use regex::Regex;
use serde_json::Value;

use crate::common::Workshop;

/// A stage on which the fakes send every field that they can.
const EVERYTHING: &str = r#"
summary = "Every option is on"
needs = ["refresh"]
step = [{ do = "login" }, { do = "provoke-refresh" }, { do = "call" }]
mcp.scopes = ["openid"]

[as]
auth_methods = ["basic", "private-key-jwt"]
grants = ["authorization-code", "client-credentials", "device", "jwt-bearer", "token-exchange"]
scopes = ["openid"]
dpop = "on"
iss = "advertised"
registration_token = true

[[case]]
name = "registered"

[[case]]
name = "by-document"
as.cimd = true
"#;

#[test]
fn each_field_that_the_fakes_send_is_in_the_table_of_variations() {
    let run = Workshop::new().write("everything.toml", EVERYTHING).run(&[
        "everything.toml",
        "--client",
        "reference",
    ]);
    run.assert(&["pass"; 2], &[]);
    let entries =
        (run.scenarios().iter()).flat_map(|it| it["trace"]["entries"].as_array().unwrap());
    let mut sent = BTreeSet::new();
    for entry in entries.filter(|entry| entry["reply"]["status"].as_u64() < Some(400)) {
        let document = match entry["endpoint"].as_str() {
            Some("resource-metadata") => "resource-metadata",
            Some("as-metadata") => "server-metadata",
            Some("register") => "registration",
            Some("token") => "token",
            _ => "callback",
        };
        let fields: Vec<String> = match (document, entry["kind"].as_str()) {
            ("callback", Some("callback")) => {
                let url = url::Url::parse(entry["url"].as_str().unwrap()).unwrap();
                url.query_pairs().map(|(name, _)| name.into()).collect()
            }
            ("callback", _) => continue,
            _ => {
                let body: Value =
                    serde_json::from_str(entry["reply"]["body"].as_str().unwrap()).unwrap();
                body.as_object().unwrap().keys().cloned().collect()
            }
        };
        sent.extend(fields.into_iter().map(|field| (document, field)));
    }
    assert_eq!(BTreeSet::from_iter(sent.iter().map(|it| it.0)).len(), 5);
    let covered = covered_fields();
    sent.retain(|(document, field)| !covered[document].contains(&field.as_str()));
    assert_eq!(
        sent,
        BTreeSet::new(),
        "add these to scenarios/protocol/variations.toml"
    );
}

#[test]
fn each_error_code_that_the_fakes_send_is_in_the_table_of_errors() {
    let code = Regex::new(r#""((?:in|un)[a-z]+_[a-z_]+|[a-z]+_(?:denied|pending|down|error|unavailable)|expired_token|use_dpop_nonce)""#).unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = ["fake-as/src", "fake-mcp/src"]
        .into_iter()
        .flat_map(|it| std::fs::read_dir(root.join(it)).unwrap());
    let sources =
        String::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
    let mut known = BTreeSet::from_iter(
        code.captures_iter(&sources)
            .map(|it| it.extract::<1>().1[0]),
    );
    assert!(known.contains("invalid_grant") && known.contains("slow_down"));
    // These only look like error codes.
    known.retain(|word| !["introspection_endpoint", "input_required"].contains(word));
    for (code, elsewhere) in covered_errors() {
        known.remove(code);
        assert!(
            elsewhere.is_none_or(|name| Catalogue::built_in().get(name).is_some()),
            "{elsewhere:?}"
        );
    }
    assert_eq!(
        known,
        BTreeSet::new(),
        "add these to scenarios/protocol/errors.toml"
    );
}

#[test]
fn each_setting_is_combined_or_left_out_for_a_reason() {
    let schema = file_schema().to_value();
    let keys_of = |(server, name): (&'static str, &str)| {
        let keys = schema["$defs"][name]["properties"]
            .as_object()
            .unwrap()
            .keys();
        keys.map(move |key| format!("{server}.{key}"))
    };
    let settings = [("as", "AsSettings"), ("mcp", "McpSettings")]
        .into_iter()
        .flat_map(keys_of);
    assert_eq!(
        BTreeSet::from_iter(settings),
        covered_settings(),
        "see scenarios/protocol/combinations.toml"
    );
}

#[test]
fn a_generated_case_can_be_explained_written_out_baselined_and_rerun() {
    let (workshop, name) = (Workshop::new(), "variations/token.others.null");
    let (_, page) = workshop.text(&["explain", name]);
    assert!(page.contains("RFC 6749 §5.1"), "{page}");
    let (_, page) = workshop.text(&["explain", "variations/token.scope.null"]);
    assert!(
        page.contains(&format!("builds on: variations/none, {name}")),
        "{page}"
    );

    assert_eq!(workshop.text(&["new", "own", "--from", name]).0, 0);
    let client = ["--client", "reference:rejects-nulls", "--strict"];
    let run = |more: &[&str]| workshop.run(&[&client[..], more].concat());
    run(&["own.toml"]).assert(&["warn"], &["providers/null-field"]);

    assert_eq!(run(&["variations/token.*", "--out", "out"]).code, 1);
    let again = run(&["--rerun", "out"]);
    assert!(again.scenarios().iter().any(|it| it["name"] == name));
    assert!(again.verdicts().iter().all(|verdict| *verdict == "warn"));

    run(&[
        "variations/token.*",
        "--baseline",
        "known.toml",
        "--update-baseline",
    ]);
    assert_eq!(
        run(&["variations/token.*", "--baseline", "known.toml"]).code,
        0
    );
}

#[test]
fn a_revision_can_be_chosen_for_every_scenario() {
    let selected = ["refresh/server-503", "transport/handshake"];
    let options = ["--client", "reference", "--revision", "2026-07-28"];
    let run = Workshop::new().run(&[&selected[..], &options].concat());
    run.assert(&["pass", "skip"], &[]);
    let scenario = run.scenarios()[0].to_string();
    assert!(scenario.contains("agreed on revision 2026-07-28") && !scenario.contains("initialize"));
    assert!(scenario.contains("--revision 2026-07-28"));
}
