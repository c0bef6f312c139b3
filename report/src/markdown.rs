//! A summary in GitHub's Markdown. Untrusted text appears only as code.

use crate::comparison::{rows, titles};
use crate::text::{counted, duration, one_line};
use crate::{RunResult, ScenarioResult, Verdict};

/// GitHub refuses a step summary of more than 1 MiB.
const MAX_BYTES: usize = 512 << 10;

/// The failures of one run in full, or the verdicts of several side by side.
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

    let mut notable: Vec<_> = run
        .scenarios
        .iter()
        .filter(|scenario| scenario.verdict < Verdict::Pass)
        .collect();
    notable.sort_by_key(|scenario| (!scenario.fails_run(strict), scenario.verdict));
    let rows = notable.iter().map(|scenario| {
        let headline = scenario.headline().unwrap_or_default();
        format!(
            "| {} | {} | {} |\n",
            badge(scenario),
            code(&scenario.name),
            code(&headline)
        )
    });
    let failures = notable
        .iter()
        .filter(|scenario| scenario.fails_run(strict))
        .map(|scenario| {
            let (name, details) = (code(&scenario.name), fenced(&scenario.in_full()));
            format!(
                "\n### {name}\n\n<details><summary>Evidence</summary>\n\n{details}\n</details>\n"
            )
        });
    let skips = run.skips().into_iter().map(|(why, names)| {
        format!(
            "\nSkipped {}: {}\n",
            counted(names.len(), "scenario"),
            code(&why)
        )
    });
    if !notable.is_empty() {
        text += "| Verdict | Scenario | Why |\n|---|---|---|\n";
    }
    for part in rows.chain(failures).chain(skips) {
        if text.len() + part.len() > MAX_BYTES {
            return text + "\nThe rest does not fit here; see the log.\n";
        }
        text += &part;
    }
    text
}

fn side_by_side(runs: &[RunResult]) -> String {
    let row = |first: &str, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let titles = titles(runs);
    let mut text = row("Scenario", titles.iter().map(|title| code(title)).collect());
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
