//! A summary in GitHub's Markdown. Untrusted text appears only as code.

use std::borrow::Cow;

use crate::changes::Changes;
use crate::comparison::{rows, titles};
use crate::note::other_notes;
use crate::problem::{Problem, count_of};
use crate::text::{counted, duration, one_line, some_of};
use crate::{Level, RunResult, ScenarioResult, Verdict};

const MAX_ROWS: usize = 200;
/// GitHub refuses a step summary of more than 1 MiB.
const MAX_BYTES: usize = 512 << 10;

/// The problems of one run, or the verdicts of several side by side.
pub fn markdown(runs: &[RunResult]) -> String {
    match runs {
        [run] => summary(run),
        _ => side_by_side(runs),
    }
}

fn summary(run: &RunResult) -> String {
    let strict = run.info.strict;
    let mark = if run.exit_code(strict) == 0 {
        "✅"
    } else {
        "❌"
    };
    let mut text = format!(
        "## {mark} Authstage: {}\n\n{} in {}, seed {}\n\n",
        code(&run.info.client_title()),
        run.tally(),
        duration(run.duration_ms),
        run.info.seed
    );
    for (title, problem) in run.mishaps() {
        text += &format!("**{title}**\n\n{}\n", fenced(problem));
    }

    let problems = run.problems();
    if !problems.is_empty() {
        text += &format!("**{}**\n\n{}", count_of(&problems), table(&problems));
    }
    let gaps =
        (run.gaps().into_iter()).map(|gap| format!("\n{}: {}\n", gap.kind, code(&gap.told(3))));
    let skips = (run.skips().into_iter()).map(|(why, names)| {
        format!(
            "\nSkipped {}: {}\n",
            counted(names.len(), "scenario"),
            code(&why)
        )
    });
    let notes = other_notes(&run.notes).map(|note| format!("\nNote: {}\n", code(note)));
    let breakdowns = run.breakdowns().into_iter().map(|(reason, scenarios)| {
        let names: Vec<_> = scenarios
            .iter()
            .map(|scenario| scenario.name.as_str())
            .collect();
        format!(
            "\n**The harness broke** in {}\n\n{}",
            code(&some_of(&names, 3)),
            fenced(reason)
        )
    });
    let examples = problems
        .iter()
        .filter(|problem| problem.fails_run(strict))
        .map(|problem| {
            let (scenario, _) = problem.example;
            let scenario = scenario.with_evidence().unwrap_or(Cow::Borrowed(scenario));
            let details = format!(
                "{}\nIn: {}",
                scenario.in_full(),
                problem.scenarios.join(", ")
            );
            format!(
                "\n### {}\n\n<details><summary>Evidence</summary>\n\n{}\n</details>\n",
                code(problem.rule),
                fenced(&details)
            )
        });
    for part in breakdowns
        .chain(gaps)
        .chain(skips)
        .chain(notes)
        .chain(examples)
    {
        if text.len() + part.len() > MAX_BYTES {
            return text + "\nThe rest does not fit here; see the log.\n";
        }
        text += &part;
    }
    text
}

fn table(problems: &[Problem<'_>]) -> String {
    let rows = problems.iter().take(MAX_ROWS).map(|problem| {
        let mark = match problem.level {
            _ if problem.known => "☑️ known",
            Level::Error => "❌ error",
            Level::Warning | Level::Note => "⚠️ warning",
        };
        let (rule, hint) = (code(problem.rule), code(problem.hint.unwrap_or_default()));
        format!(
            "| {mark} | {rule} | {} | {} | {hint} |\n",
            problem.scenarios.len(),
            code(problem.message)
        )
    });
    "| Level | Problem | Scenarios | Seen | Hint |\n|---|---|---|---|---|\n".to_owned()
        + &rows.collect::<String>()
}

fn side_by_side(runs: &[RunResult]) -> String {
    let row = |first: &str, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let titles = titles(runs);
    let mut text = String::new();
    for (title, problems) in Changes::among(runs).iter().flat_map(Changes::groups) {
        text += &format!("**{title}: {}**\n\n", problems.len());
        text.extend((!problems.is_empty()).then(|| table(problems) + "\n"));
    }
    text += &row("Scenario", titles.iter().map(|title| code(title)).collect());
    text += &format!("|---{}|\n", "|---".repeat(runs.len()));
    for scenario in rows(runs) {
        let cells = scenario
            .cells
            .iter()
            .map(|cell| cell.map(badge).unwrap_or_default());
        text += &row(&code(scenario.name), cells.collect());
    }
    text += &row(
        "**In all**",
        runs.iter().map(|run| run.tally().to_string()).collect(),
    );
    for (run, client) in runs.iter().zip(&titles) {
        for (title, problem) in run.mishaps() {
            text += &format!("\n**{title}** for {}\n\n{}", code(client), fenced(problem));
        }
    }
    text
}

fn badge(scenario: &ScenarioResult) -> String {
    let mark = match scenario.verdict {
        _ if scenario.is_known_failure() => "☑️",
        Verdict::Error | Verdict::Fail => "❌",
        Verdict::Warn => "⚠️",
        Verdict::Pass => "✅",
        Verdict::Skip => "➖",
    };
    format!("{mark} {}", scenario.status())
}

/// A code span that is safe in a table cell, where neither a backtick nor a bar can be escaped reliably.
fn code(text: &str) -> String {
    match one_line(text, 300) {
        line if line.is_empty() => line,
        line => format!("`{}`", line.replace('`', "'").replace('|', "¦")),
    }
}

/// A code block whose fence is longer than any run of backticks in `text`.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}
