//! Keeps docs/coverage.md true.

use std::collections::{BTreeMap, BTreeSet};

use authstage_scenarios::model::{Catalogue, RuleId, built_in_rule};

/// What `conformance list --client` prints under `auth/`, at the version in tests/interop/pins.
const OFFICIAL: &str = "2025-03-26-oauth-endpoint-fallback 2025-03-26-oauth-metadata-backcompat
    authorization-server-migration basic-cimd client-credentials-basic client-credentials-jwt
    dpop dpop-nonce enterprise-managed-authorization iss-normalized iss-not-advertised
    iss-supported iss-supported-missing iss-unexpected iss-wrong-issuer metadata-default
    metadata-issuer-mismatch metadata-var1 metadata-var2 metadata-var3
    offline-access-not-supported offline-access-scope pre-registration resource-mismatch
    scope-from-scopes-supported scope-from-www-authenticate scope-omitted-when-undefined
    scope-retry-limit scope-step-up token-endpoint-auth-basic token-endpoint-auth-none
    token-endpoint-auth-post wif-jwt-bearer";

/// The cells of each row of the table under a heading.
fn table(heading: &str) -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/coverage.md"))
        .unwrap();
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap();
    let rows = section
        .lines()
        .filter_map(|line| line.strip_prefix('|')?.strip_suffix('|'));
    let cells = |row: &str| row.split('|').map(|cell| cell.trim().to_owned()).collect();
    rows.skip(2).map(cells).collect()
}

fn quoted(cell: &str) -> Vec<String> {
    cell.split('`')
        .skip(1)
        .step_by(2)
        .map(String::from)
        .collect()
}

#[test]
fn each_requirement_is_judged_where_and_as_the_page_says() {
    let catalogue = Catalogue::built_in();
    let rows = table("Requirements");
    assert!(!rows.is_empty());
    let mut wrong = Vec::new();
    for row in rows {
        let [what, since, level, rules, scenarios] = &row[..] else {
            panic!("{row:?} is not five cells")
        };
        let scenarios = catalogue.select(&quoted(scenarios)).unwrap().scenarios;
        assert!(!quoted(rules).is_empty(), "{what} names no rule");
        for name in quoted(rules) {
            let id = RuleId::from(name.as_str());
            let rule = built_in_rule(&id).unwrap_or_else(|| panic!("there is no rule {id}"));
            let is_named = scenarios
                .iter()
                .any(|it| it.scenario.named_rules().contains(&&id));
            if !is_named && !name.starts_with("leak/") {
                wrong.push(format!("{what}: none of its scenarios judges {id}"));
            }
            // Authorization itself dates from 2025-03-26, so the page leaves that one out.
            let real_since = rule.since.as_deref().filter(|it| *it > "2025-03-26");
            if rule.level.to_string() != *level || real_since.unwrap_or_default() != since {
                wrong.push(format!(
                    "{what}: {id} is {} since {real_since:?}",
                    rule.level
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_official_scenario_has_a_row_that_lists_ours() {
    let mut claimed = BTreeMap::<String, BTreeSet<String>>::new();
    for entry in Catalogue::built_in().entries() {
        if let Some(official) = entry.load().unwrap().scenario.official {
            claimed
                .entry(official)
                .or_default()
                .insert(entry.name.clone());
        }
    }
    let row = |cells: Vec<String>| {
        (
            quoted(&cells[0]).concat(),
            quoted(&cells[1]).into_iter().collect(),
        )
    };
    let listed: BTreeMap<_, _> = table("The official suite").into_iter().map(row).collect();
    assert_eq!(listed, claimed);
    let official: BTreeSet<_> = OFFICIAL
        .split_whitespace()
        .map(|name| format!("auth/{name}"))
        .collect();
    assert_eq!(listed.into_keys().collect::<BTreeSet<_>>(), official);
}
