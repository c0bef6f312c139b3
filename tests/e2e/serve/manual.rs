//! The manual, followed as a reader would. `tests/install/manual` runs the commands that build and
//! install, and `tests/packages/run` the examples in Python and TypeScript.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{User, assert_has};
use crate::sample::shuffled;

/// What the gate runs where a page runs a whole suite.
const TWO_SCENARIOS: &str = "refresh/server-503 refresh/resource-on-refresh";

struct Page(String);

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

fn page(name: &str) -> Page {
    Page(std::fs::read_to_string(docs().join(format!("{name}.md"))).unwrap())
}

impl Page {
    fn blocks<'a>(&'a self, language: &'a str) -> impl Iterator<Item = &'a str> {
        let fenced = self.0.split("```").skip(1).step_by(2);
        fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    fn first(&self, language: &'static str) -> &str {
        self.blocks(language).next().unwrap()
    }

    fn running(self, scenarios: &str, in_place_of: &[&str]) -> Self {
        let replace = |text: String, suite: &&str| {
            text.replace(&format!("run {suite} "), &format!("run {scenarios} "))
        };
        Self(in_place_of.iter().fold(self.0, replace))
    }

    /// Runs the page's commands, each held to the exit code that its comment states.
    #[track_caller]
    fn run_by(&self, user: &User) -> String {
        let checked = |line: &str| match line.split_once("# exits ") {
            Some((command, code)) => format!("code=0; {command} || code=$?; test $code = {code}\n"),
            None => format!("{line}\n"),
        };
        let commands = self.blocks("sh").flat_map(str::lines);
        let script =
            String::from_iter(commands.filter(|it| !it.starts_with("cargo ")).map(checked));
        user.sh(0, &format!("PATH=$HOME/bin:$PATH\nset -x\n{script}"))
    }

    /// Asserts that the output has each line that the page shows. A `…` stands for any text.
    #[track_caller]
    fn assert_shown_in(&self, output: &str) {
        let lines = self.blocks("text").flat_map(str::lines);
        for part in lines.flat_map(|line| line.split('…')) {
            assert_has(output, part.trim());
        }
    }
}

impl User {
    fn saves(&self, name: &str, text: &str) -> PathBuf {
        let path = self.home().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    fn has_program(&self, name: &str, script: &str) {
        let path = self.saves(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// A reader with the profile of docs/start.md. Their `acme` runs `first`, and is then the
    /// reference client, which also stands in for the other clients that the pages name.
    fn with_acme(first: &str) -> Self {
        let user = Self::new();
        user.saves("scenario.toml", page("start").first("toml"));
        user.has_program("acme", &format!("{first}\nexec scenario reference \"$@\""));
        user.has_program("npx", r#"exec scenario reference bridge "$2""#);
        user.has_program("python", r#"exec scenario reference once "$2""#);
        user
    }
}

#[test]
fn every_page_that_has_commands_is_followed() {
    let followers = [
        include_str!("manual.rs"),
        include_str!("../../install/manual"),
    ];
    for entry in std::fs::read_dir(docs()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = name.strip_suffix(".md") else {
            continue;
        };
        let is_followed = followers[0].contains(&format!("page(\"{name}\")"))
            || followers[1].contains(&format!("docs/{name}.md"));
        assert!(
            is_followed || page(name).blocks("sh").next().is_none(),
            "no test runs docs/{name}.md"
        );
    }
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    let readme = page("../README").running(TWO_SCENARIOS, &["core"]);
    readme.assert_shown_in(&readme.run_by(&User::with_acme("")));
}

#[test]
fn the_walk_through_reproduces_both_bugs() {
    let (user, page) = (User::new(), page("reproducing"));
    let mut serve = user.spawn(&["serve"]);
    let banner = serve.read_until("Ctrl-C");
    for line in page.first("console").lines().skip(1) {
        assert_has(&banner, line.split("http").next().unwrap());
    }
    page.assert_shown_in(&page.run_by(&user));
    page.assert_shown_in(&serve.stop().1);
}

/// Follows docs/start.md, with these scenarios wherever it runs `core`.
fn follow_the_five_steps(scenarios: &str) {
    let bug = "export AUTHSTAGE_REFERENCE_FAULT=outage-ends-login AUTHSTAGE_REFERENCE_TIMEOUT=4";
    let page = page("start").running(scenarios, &["core"]);
    page.assert_shown_in(&page.run_by(&User::with_acme(bug)));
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
fn doctor_gives_the_client_a_terminal() {
    let user = User::with_acme(r#"[ "$2" != login ] || [ -t 0 ] || exit 1"#);
    let page = page("attaching");
    user.saves(
        "acme.toml",
        page.first("toml").replace(".acme/", ".refhost/").as_str(),
    );
    page.assert_shown_in(&page.run_by(&user));
}

#[test]
fn each_example_of_a_profile_or_a_baseline_is_valid() {
    let user = User::new();
    for page in [page("attaching"), page("profiles"), page("ci")] {
        for example in page.blocks("toml") {
            let is_whole = example.contains("[commands") || example.contains("[[known]]");
            let rest = if is_whole {
                ""
            } else {
                "commands.call = 'acme'"
            };
            user.saves("example.toml", &format!("{example}{rest}"));
            assert_eq!(
                user.sh(0, "scenario verify example.toml").lines().count(),
                1,
                "{example}"
            );
        }
    }
}

#[test]
fn a_problem_reads_as_its_page_says() {
    let page = page("problems");
    page.assert_shown_in(&page.run_by(&User::new()));
}

#[test]
fn a_correct_client_passes_each_command_for_ci() {
    let page = page("ci").running(TWO_SCENARIOS, &["core", "all"]);
    assert_has(&page.run_by(&User::with_acme("")), "2 passed");
}

#[test]
fn the_reference_client_passes_each_example_of_a_scenario() {
    let (user, how_to, reference) = (User::new(), page("scenarios"), page("scenario-format"));
    user.saves("mine/outage.toml", how_to.first("toml"));
    how_to.run_by(&user);

    let examples = how_to
        .blocks("toml")
        .skip(1)
        .chain(reference.blocks("toml"));
    for example in examples.filter(|it| it.contains("[[step]]")) {
        user.saves("example.toml", example);
        let is_for_users = example.contains("user =");
        let client = ["reference", "reference-web"][usize::from(is_for_users)];
        let run = format!("scenario run example.toml --strict --client {client}");
        let cases = example.matches("[[case]]").count().max(1);
        assert_has(&user.sh(0, &run), &format!("{cases} passed"));
    }
}

#[test]
fn a_bug_report_becomes_a_scenario_in_each_way() {
    let (user, page) = (User::new(), page("bug-reports"));
    let metadata = r#"{"token_endpoint": "https://acme.test/t", "code_challenge_methods_supported": ["S256"]}"#;
    user.saves("mine/night.toml", page.first("toml"));
    user.saves("user.har", &crate::bug_reports::har_of_outage());
    user.saves("metadata.json", metadata);
    assert_has(&page.run_by(&user), "bug-17");
}

#[test]
fn debugging_ends_with_a_fixed_problem() {
    let (user, page) = (User::new(), page("debugging"));
    page.assert_shown_in(&page.run_by(&user));

    user.saves("step.toml", page.first("toml"));
    user.saves("mine/check-store.sh", r#"echo "looked at $1""#);
    let look = "cat step.toml >>mine/outage.toml; scenario run mine/outage.toml --client reference --debug";
    assert_has(&user.sh(0, look), "looked at stage");
}

#[test]
fn exploring_saves_a_scenario_that_fails_again() {
    assert_has(&page("exploring").run_by(&User::new()), "1 failed");
}

#[test]
fn the_commands_of_the_reference_pages_work() {
    let suites = ["leaks", "variations", "'errors/refresh.*'"];
    for page in [
        page("leaks"),
        page("generated"),
        page("reports"),
        page("reference-client"),
    ] {
        let output = page
            .running(TWO_SCENARIOS, &suites)
            .run_by(&User::with_acme(""));
        assert_has(&output, " passed");
    }
}
