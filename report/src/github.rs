//! Annotations for GitHub Actions. The step summary is [`markdown`](crate::markdown()).

use std::path::Path;

use crate::{Finding, Level, RunResult, ScenarioResult, Verdict};

/// A workflow command for each new error and warning, and each problem with the run itself.
pub fn annotations(run: &RunResult) -> String {
    let mut commands = String::new();
    for (title, text) in run.mishaps() {
        commands += &command("error", &[("title", title)], text);
    }
    for scenario in &run.scenarios {
        if scenario.verdict == Verdict::Error {
            let reason = scenario.reason.as_deref().unwrap_or_default();
            let title = format!("{}: the harness broke", scenario.name);
            commands += &command("error", &[("title", &title)], reason);
        }
        let new = scenario
            .findings
            .iter()
            .filter(|finding| finding.known.is_none());
        for finding in new.filter(|finding| finding.level != Level::Note) {
            commands += &annotation(scenario, finding, run.info.strict);
        }
    }
    commands
}

fn annotation(scenario: &ScenarioResult, finding: &Finding, strict: bool) -> String {
    let title = format!("{}: {}", scenario.name, finding.rule);
    let mut properties = vec![("title", title.as_str())];
    // A built-in scenario is no file of the user's repository.
    let location = finding
        .location
        .as_ref()
        .filter(|location| Path::new(location.file.as_str()).is_file());
    let line = location
        .map(|location| location.line.to_string())
        .unwrap_or_default();
    if let Some(location) = location {
        properties.extend([("file", location.file.as_str()), ("line", &line)]);
    }
    let mut message = format!("{} ({})", finding.message, finding.grounds());
    let fields = [
        ("expected", &finding.expected),
        ("actual", &finding.actual),
        ("hint", &finding.hint),
        ("rerun", &scenario.rerun),
    ];
    for (name, value) in fields {
        message.extend(value.iter().map(|value| format!("\n{name}: {value}")));
    }
    command(
        if finding.fails(strict) {
            "error"
        } else {
            "warning"
        },
        &properties,
        &message,
    )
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
