//! The manual, followed as a reader would.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{User, assert_has};
use crate::sample::shuffled;

pub const REPRODUCING: &str = include_str!("../../../docs/reproducing.md");
const START: &str = include_str!("../../../docs/start.md");
const BUG_REPORTS: &str = include_str!("../../../docs/bug-reports.md");
const DEBUGGING: &str = include_str!("../../../docs/debugging.md");
const SCENARIOS: &str = include_str!("../../../docs/scenarios.md");

fn blocks(page: &'static str, language: &str) -> impl Iterator<Item = &'static str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A page's commands, each held to the exit code that its comment states.
fn script(page: &'static str) -> String {
    let checked = |line: &str| match line.split_once("# exits ") {
        Some((command, code)) => format!("code=0; {command} || code=$?; test $code = {code}\n"),
        None => format!("{line}\n"),
    };
    let commands = blocks(page, "sh").flat_map(str::lines).map(checked);
    format!("set -x\n{}", commands.collect::<String>())
}

#[test]
fn the_walk_through_reproduces_both_bugs() {
    let user = User::new();
    let mut serve = user.spawn(&["serve"]);
    let banner = serve.read_until("Ctrl-C");
    for line in blocks(REPRODUCING, "console").flat_map(str::lines).skip(1) {
        assert_has(&banner, line.split("http").next().unwrap());
    }

    let output = user.sh(0, &script(REPRODUCING));
    let (_, log) = serve.stop();
    assert_eq!(blocks(REPRODUCING, "text").count(), 2);
    for shown in blocks(REPRODUCING, "text").flat_map(str::lines) {
        assert_has(&output, shown);
        assert_has(&log, shown);
    }
}

/// Follows docs/start.md, with these scenarios wherever it runs `core`.
fn follow_the_five_steps(scenarios: &str) {
    let user = User::new();
    let acme = user.home().join("acme");
    let client = r#"#!/bin/sh
        export AUTHSTAGE_REFERENCE_FAULT=outage-ends-login AUTHSTAGE_REFERENCE_TIMEOUT=4
        exec scenario reference "$@""#;
    std::fs::write(&acme, client).unwrap();
    std::fs::set_permissions(&acme, PermissionsExt::from_mode(0o755)).unwrap();
    let profile = blocks(START, "toml").next().unwrap();
    std::fs::write(user.home().join("scenario.toml"), profile).unwrap();

    let steps = script(START).replace("run core ", &format!("run {scenarios} "));
    let output = user.sh(0, &format!("PATH=$HOME:$PATH\n{steps}"));
    assert_has(&output, blocks(START, "text").next().unwrap().trim_end());
}

#[test]
fn on_a_sample_of_core_the_five_steps_lead_to_a_green_gate() {
    let listing = User::new().sh(0, "scenario list core --format json");
    let core: Vec<serde_json::Value> = serde_json::from_str(&listing).unwrap();
    let names = core.iter().map(|listed| listed["name"].as_str().unwrap());
    let sample = shuffled("scenarios of core", names)[..12].join(" ");
    // The first shows the bug that the page describes.
    follow_the_five_steps(&format!("refresh/server-503 {sample}"));
}

#[test]
#[ignore = "`.ci/long manual` runs it"]
fn the_five_steps_lead_to_a_green_gate() {
    follow_the_five_steps("core");
}

#[test]
fn the_reference_client_passes_each_example_of_a_scenario() {
    let user = User::new();
    let folder = user.home().join("mine");
    std::fs::create_dir(&folder).unwrap();
    let mut examples = blocks(SCENARIOS, "toml").filter(|it| it.starts_with("summary"));
    std::fs::write(folder.join("outage.toml"), examples.next().unwrap()).unwrap();
    user.sh(0, &script(SCENARIOS));

    for example in examples {
        std::fs::write(user.home().join("example.toml"), example).unwrap();
        let is_for_users = example.contains("user =");
        let client = ["reference", "reference-web"][usize::from(is_for_users)];
        let run = format!("scenario run example.toml --strict --client {client}");
        assert_has(&user.sh(0, &run), "1 passed");
    }

    let cases = blocks(SCENARIOS, "toml").find(|it| it.contains("[[case]]"));
    std::fs::write(user.home().join("gateway.toml"), cases.unwrap()).unwrap();
    let run = "scenario run gateway.toml --strict --client reference";
    assert_has(&user.sh(0, run), "2 passed");
}

#[test]
fn a_bug_report_becomes_a_scenario_in_each_way() {
    let user = User::new();
    std::fs::create_dir(user.home().join("mine")).unwrap();
    let metadata = r#"{"token_endpoint": "https://acme.test/t", "code_challenge_methods_supported": ["S256"]}"#;
    let files = [
        (
            "mine/night.toml",
            blocks(BUG_REPORTS, "toml").next().unwrap(),
        ),
        ("user.har", &crate::bug_reports::har_of_outage()),
        ("metadata.json", metadata),
    ];
    for (name, text) in files {
        std::fs::write(user.home().join(name), text).unwrap();
    }
    assert_has(&user.sh(0, &script(BUG_REPORTS)), "bug-17");
}

#[test]
fn debugging_ends_with_a_fixed_problem() {
    let output = User::new().sh(0, &script(DEBUGGING));
    assert_has(&output, blocks(DEBUGGING, "text").next().unwrap());
}

/// The fragments that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let is_kept = |it: &char| it.is_alphanumeric() || "-_".contains(*it);
    let words = headings.map(|it| it.trim_start_matches(['#', ' ']).replace(' ', "-"));
    words
        .map(|it| it.chars().filter(is_kept).collect())
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = ["docs", "docs/contributing"].map(|name| std::fs::read_dir(root.join(name)));
    let docs = folders.into_iter().flat_map(Result::unwrap);
    let mut pages: Vec<PathBuf> = docs.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|it| it == "md"));
    pages.extend(
        [
            "README.md",
            "CONTRIBUTING.md",
            "CHANGELOG.md",
            "tests/README.md",
            "tests/interop/README.md",
        ]
        .map(|it| root.join(it)),
    );

    let link = Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    let mut broken = Vec::new();
    for page in &pages {
        let text = std::fs::read_to_string(page).unwrap();
        for (whole, [file, anchor]) in link.captures_iter(&text).map(|it| it.extract()) {
            let target = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(&anchor.into())
            {
                broken.push(format!("{}: {whole}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
