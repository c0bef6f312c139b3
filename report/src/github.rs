//! Annotations for GitHub Actions. The step summary is [`markdown`](crate::markdown()).

use std::path::Path;

use crate::changes::Changes;
use crate::problem::{Problem, count_of};
use crate::text::some_of;
use crate::{RunResult, ScenarioResult};

const MAX_NAMES: usize = 20;

/// A workflow command for each new problem, and for each thing that went wrong with the run itself.
///
/// GitHub shows ten of each level for a step, so the worst come first.
pub fn annotations(runs: &[RunResult]) -> String {
    // Of two runs of one client, only the later is still true.
    let outdated = usize::from(Changes::among(runs).is_some());
    runs[outdated..].iter().map(commands_for).collect()
}

fn commands_for(run: &RunResult) -> String {
    let mut commands = String::new();
    for (title, text) in run.mishaps() {
        commands += &command("error", &[("title", title)], text);
    }
    for (reason, scenarios) in run.breakdowns() {
        let names: Vec<_> = scenarios
            .iter()
            .map(|scenario| scenario.name.as_str())
            .collect();
        let title = format!("{}: the harness broke", some_of(&names, 1));
        commands += &command("error", &[("title", &title)], reason);
    }
    let problems = run.problems();
    for problem in problems.iter().filter(|problem| !problem.known) {
        commands += &annotation(problem, run.info.strict);
    }
    let skips =
        (run.skips().into_iter()).map(|(why, names)| format!("Skipped {}: {why}", names.len()));
    let gaps = (run.gaps().into_iter()).map(|gap| format!("{}: {}", gap.kind, gap.told(3)));
    let left_open: Vec<_> = gaps.chain(skips).collect();
    if !left_open.is_empty() {
        let title = format!("{}, and what the run does not show", count_of(&problems));
        commands += &command("notice", &[("title", &title)], &left_open.join("\n"));
    }
    commands
}

fn annotation(problem: &Problem<'_>, strict: bool) -> String {
    let (ScenarioResult { rerun, .. }, finding) = problem.example;
    let title = format!("{} in {}", problem.rule, problem.reach());
    let mut properties = vec![("title", title.as_str())];
    // A built-in scenario is no file of the user's repository.
    let location =
        (finding.location.as_ref()).filter(|place| Path::new(place.file.as_str()).is_file());
    let line = location
        .map(|place| place.line.to_string())
        .unwrap_or_default();
    if let Some(location) = location {
        properties.extend([("file", location.file.as_str()), ("line", &line)]);
    }
    let mut message = format!("{} ({})", finding.message, finding.grounds());
    let names = some_of(&problem.scenarios, MAX_NAMES);
    let fields = [
        ("expected", finding.expected.as_deref()),
        ("actual", finding.actual.as_deref()),
        ("hint", problem.hint),
        ("remark", finding.remark()),
        ("in", Some(&names)),
        ("rerun", rerun.as_deref()),
    ];
    for (name, value) in fields {
        message.extend(value.map(|value| format!("\n{name}: {value}")));
    }
    let level = if problem.fails_run(strict) {
        "error"
    } else {
        "warning"
    };
    command(level, &properties, &message)
}

fn command(name: &str, properties: &[(&str, &str)], message: &str) -> String {
    let escape = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let properties: Vec<_> = properties
        .iter()
        .map(|(key, value)| {
            format!(
                "{key}={}",
                escape(value).replace(':', "%3A").replace(',', "%2C")
            )
        })
        .collect();
    format!("::{name} {}::{}\n", properties.join(","), escape(message))
}
