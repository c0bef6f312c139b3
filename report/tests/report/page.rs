//! What the HTML report says. What it does in a browser is tested in tests/browser.

use authstage_report::*;

use crate::sample::{self, Journal, run_of, scenario};

fn text(text: impl AsRef<str>) -> Redacted {
    sample::scanner().redact(text.as_ref())
}

fn finding(rule: &str) -> Finding {
    let mut finding = sample::finding(rule, Level::Error, &format!("it broke {rule}"));
    finding.hint = Some(text(format!("mend {rule}")));
    finding
}

fn failing(name: &'static str, findings: Vec<Finding>) -> ScenarioResult {
    ScenarioResult {
        findings,
        ..scenario(name, Verdict::Fail)
    }
}

fn symptom(rule: &str, cause: &str) -> Finding {
    let mut symptom = finding(rule);
    symptom.cause = Some(text(cause));
    symptom
}

fn page(scenarios: Vec<ScenarioResult>) -> String {
    sample::page(&[run_of(scenarios)])
}

/// From the first `start` to the next `end`.
fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = page.split_once(start).expect(start);
    rest.split_once(end).expect(end).0
}

#[track_caller]
fn assert_in_order(page: &str, parts: &[&str]) {
    let body = page.split_once("<body>").map_or(page, |(_, body)| body);
    parts.iter().fold(body, |rest, part| {
        let found = rest.split_once(part);
        found.unwrap_or_else(|| panic!("no {part} in {rest}")).1
    });
}

/// A trace of answered requests, numbered from 1, with `per_step` in each step.
fn requests(count: u64, per_step: u64, keep: &[u64]) -> Trace {
    let mut journal = Journal::default();
    for id in 1..=count {
        journal.step = ((id - 1) / per_step) as usize;
        journal.token_request(id, "", &[]);
        journal.reply(id, 200, "");
    }
    Trace::from_events_keeping(&journal.events, &sample::scanner(), keep)
}

fn lost_login(name: &'static str) -> ScenarioResult {
    let lost = symptom("refresh/login-lost", "refresh/guessed");
    failing(name, vec![lost, finding("refresh/guessed")])
}

#[test]
fn problems_come_first_and_worst_first() {
    let mut known = finding("leak/file");
    known.known = Some("upstream".into());
    let page = page(vec![
        failing("a/known", vec![known]),
        scenario("a/warned", Verdict::Warn),
        lost_login("a/one"),
        lost_login("a/two"),
    ]);
    assert_in_order(
        &page,
        &[
            "3 problems: 1 error, 1 warning, 1 known",
            "<b>error</b> <code>refresh/guessed",
            "2 scenarios",
            "it broke refresh/guessed",
            "mend refresh/guessed",
            "Symptoms",
            "refresh/login-lost",
            "Example",
            "href=\"#1:a/one\"",
            "Also in",
            ">a/two</a>",
            "<b>warning</b> <code>retry/loop",
            "<b>known error</b> <code>leak/file",
            "upstream",
            "class=\"suites\"",
        ],
    );
}

#[test]
fn a_problem_names_every_scenario_that_it_reaches() {
    let names = (0..9).map(|number| format!("a/n{number}"));
    let scenarios = names.clone().map(|name| ScenarioResult {
        name: text(name),
        ..lost_login("a/")
    });
    let page = page(scenarios.collect());
    let problem = between(&page, "<li class=\"problem\"", "</li>");
    for name in names {
        assert_eq!(problem.matches(&format!(">{name}</a>")).count(), 1);
    }
}

#[test]
fn a_cause_leads_and_holds_its_symptoms() {
    let mut chain = lost_login("a/one");
    let failed_call = symptom("client/call-failed", "refresh/login-lost");
    chain.findings.insert(0, failed_call);
    let page = page(vec![chain]);
    assert_eq!(page.matches("<article class=\"finding\"").count(), 1);
    assert_in_order(
        &page,
        &[
            "<article class=\"finding\"",
            "it broke refresh/guessed",
            "class=\"symptom\"",
            "it broke client/call-failed",
            "class=\"symptom\"",
            "it broke refresh/login-lost",
        ],
    );
    assert!(!page.contains("mend refresh/login-lost") && !page.contains("follows from"));
}

#[test]
fn findings_that_follow_from_each_other_are_still_shown() {
    let mut circle = lost_login("a/one");
    circle.findings[1].cause = Some("refresh/login-lost".into());
    assert_eq!(
        page(vec![circle])
            .matches("<article class=\"finding\"")
            .count(),
        2
    );
}

#[test]
fn the_request_that_a_cause_marks_is_not_folded() {
    let mut scenario = lost_login("a/one");
    (scenario.trace, scenario.steps) = (requests(15, 5, &[]), vec![StepResult::default(); 3]);
    (scenario.findings[0].step, scenario.findings[0].request) = (Some(2), Some(12));
    scenario.findings[1].request = Some(7);
    assert_in_order(
        &page(vec![scenario]),
        &[
            "<details><summary class=\"step\"><b>1",
            "<details open><summary class=\"step\"><b>2",
            "class=\"row offending\" id=\"1:a/one:7\"",
            "class=\"row\" id=\"1:a/one:12\"",
            "symptom: refresh/login-lost",
        ],
    );
}

#[test]
fn it_says_what_was_left_open_and_whether_each_point_held() {
    let unchecked = Note::NotChecked {
        what: "storage/token-left".into(),
        why: "no store".into(),
    };
    let mut run = run_of(vec![
        failing("a/broke", vec![finding("retry/loop")]),
        failing("a/cut", vec![finding("client/hang")]),
        ScenarioResult {
            notes: vec![
                unchecked,
                Note::Adapted {
                    how: "it is slow".into(),
                },
            ],
            ..failing("a/held", vec![finding("leak/file")])
        },
        ScenarioResult {
            reason: Some("no port".into()),
            ..scenario("a/error", Verdict::Error)
        },
        ScenarioResult {
            enabled_by: Some("commands.logout".into()),
            ..scenario("a/skip", Verdict::Skip)
        },
    ]);
    run.notes.push("a folder was too large".into());
    let page = sample::page(&[run]);
    assert_in_order(
        between(&page, "<section class=\"gaps\">", "</section>"),
        &[
            "No verdict",
            "no port",
            ">a/error<",
            "Not reached",
            "cut short by client/hang",
            ">a/cut<",
            "Not checked",
            "storage/token-left: no store",
            ">a/held<",
            "Adapted",
            "it is slow",
            ">a/held<",
            "Skipped",
            "commands.logout",
            ">a/skip<",
            "a folder was too large",
        ],
    );
    for (name, point) in [("broke", "broke"), ("cut", "not reached"), ("held", "held")] {
        let summary = between(&page, &format!("id=\"1:a/{name}\""), "</summary>");
        assert!(summary.contains(&format!(">point {point}<")), "{summary}");
    }
}

#[test]
fn two_runs_of_one_client_show_what_changed() {
    let with = |name, rule| failing(name, vec![finding(rule)]);
    let earlier = run_of(vec![
        with("a/one", "x/fixed"),
        with("a/two", "x/stays"),
        with("a/gone", "x/unknown"),
        crate::sample::scenario("a/three", Verdict::Pass),
    ]);
    let mended = crate::sample::scenario("a/one", Verdict::Pass);
    let mut later = run_of(vec![
        mended,
        with("a/two", "x/stays"),
        with("a/three", "x/new"),
    ]);
    assert_in_order(
        &sample::page(&[earlier.clone(), later.clone()]),
        &[
            "Problems: 1 new, 1 fixed, 1 unchanged, 1 not tested again",
            "The verdicts differ in 2 of 4 scenarios",
            "New: 1",
            "x/new",
            "#2:a/three",
            "Fixed: 1",
            "<b>fixed error</b> <code>x/fixed",
            "#1:a/one",
            "Unchanged: 1",
            "x/stays",
            "#2:a/two",
            "Not tested again: 1",
            "x/unknown",
            "#1:a/gone",
        ],
    );
    later.info.client = "other".into();
    let page = sample::page(&[earlier, later]);
    assert!(!page.contains("Fixed: "));
    assert_in_order(
        &page,
        &["id=\"run-1\"", "3 problems", "id=\"run-2\"", "2 problems"],
    );
}

#[test]
fn the_meter_is_all_green_only_if_the_run_passed() {
    let meter = |change: fn(&mut RunResult)| {
        let mut run = run_of(vec![scenario("a/one", Verdict::Pass)]);
        change(&mut run);
        let page = sample::page(&[run]);
        let parts = between(&page, "<div class=\"meter\"", "</div>").split("data-status=\"");
        let statuses = parts.skip(1).map(|it| it.split('"').next().unwrap());
        statuses.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(meter(|_| ()), "pass");
    assert_eq!(
        meter(|run| (run.interrupted, run.info.selected) = (true, 9)),
        "error pass not-run"
    );
    assert_eq!(meter(|run| run.interrupted = true), "error pass");
    assert_eq!(
        meter(|run| run.load_errors.push("bad.toml".into())),
        "error pass"
    );
    assert_eq!(
        meter(|run| run.stale_baseline.push("a/b".into())),
        "error pass"
    );
}

#[test]
fn a_gap_in_a_long_trace_is_marked_where_it_is() {
    let draw =
        |keep| html::sequence_diagram(&requests(300, 300, keep), &[], &[], "r").into_string();
    assert_in_order(
        &draw(&[]),
        &["\"r:80\"", ">100 events left out here", "\"r:181\""],
    );
    assert_in_order(
        &draw(&[81]),
        &["\"r:81\"", ">99 events left out here", "\"r:181\""],
    );
    assert_in_order(
        &draw(&[100]),
        &[
            "\"r:80\"",
            ">19 requests left out here",
            "\"r:100\"",
            ">80 requests left out here",
            "\"r:181\"",
        ],
    );
    let whole = html::sequence_diagram(&requests(200, 200, &[]), &[], &[], "r");
    assert!(!whole.into_string().contains("left out"));
}

#[test]
fn a_step_with_a_gap_is_not_folded() {
    let mut blame = [finding("a/b")];
    blame[0].step = Some(1);
    let steps = vec![StepResult::default(); 2];
    let diagram = html::sequence_diagram(&requests(300, 290, &[]), &blame, &steps, "r");
    assert_in_order(
        &diagram.into_string(),
        &[
            "<details open><summary class=\"step\"><b>1",
            "left out here",
        ],
    );
}

#[test]
fn a_token_does_not_link_to_a_request_that_was_left_out() {
    let mut trace = Trace::from_events(&sample::race(), &sample::scanner());
    trace
        .entries
        .retain(|it| it.exchange().is_none_or(|it| it.id != 2));
    trace.dropped = 1;
    let tokens = html::token_families(&trace, "r").into_string();
    assert!(tokens.contains("#r:1") && tokens.contains("#2 traded") && !tokens.contains("#r:2"));
}

#[test]
fn a_leak_has_its_excerpt_marked_and_links_to_its_own_stream() {
    let leak = |rule, actual: &str| {
        let mut leak = finding(rule);
        (leak.leaked, leak.actual) = (vec!["code#1".into()], Some(text(actual)));
        leak.fingerprint.place = Some(text(rule));
        leak
    };
    let output = |stream: &str, line: &str| ClientOutput {
        stream: text(stream),
        bytes: 1,
        leaks: vec![LeakExcerpt {
            secret: "code#1".into(),
            text: text(line),
            ..LeakExcerpt::default()
        }],
        ..ClientOutput::default()
    };
    let findings = vec![
        leak("leak/file", "`a` ‹code#1› ‹code#2›"),
        leak("leak/stderr", "b ‹code#1›"),
    ];
    let page = page(vec![ScenarioResult {
        output: vec![
            output("stdout", "b ‹code#1›"),
            output("stderr", "a ‹code#1›"),
            output("stderr", "b ‹code#1›"),
        ],
        ..failing("a/one", findings)
    }]);
    assert_in_order(
        &page,
        &[
            "`a` <mark>‹code#1›</mark> ‹code#2›</pre>",
            "href=\"#1:a/one:leak-3-1\"",
            "id=\"1:a/one:leak-3-1\"",
            "b <mark>",
        ],
    );
    assert_eq!(page.matches("the leak in the output").count(), 1);
}

#[test]
fn a_clients_own_secret_is_warned_of_and_can_be_searched_for() {
    let page = page(vec![ScenarioResult {
        output: vec![ClientOutput {
            bytes: 1,
            tail: "key=its-own-key".into(),
            ..ClientOutput::default()
        }],
        ..scenario("a/one", Verdict::Pass)
    }]);
    assert!(between(&page, "<script class=\"packed\"", "</script>").contains("its-own-key"));
    let footer = between(&page, "<footer>", "</footer>");
    assert!(
        footer.contains("cannot recognise a secret that the client read")
            && !footer.contains("holds none")
    );
}
