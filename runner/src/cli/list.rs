//! `scenario list`.

use authstage_reference_client::{bugs, habits};
use authstage_scenarios::model::rule_book;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::attach::Attach;
use super::choice::Choice;
use super::failure::{Failure, Outcome, USAGE, complain};
use super::{Folders, print, print_json};
use crate::clients;

const EXAMPLES: &str = "\
Examples:
  scenario list refresh                 one suite
  scenario list --client acme.toml      what would run on this client, and what would be skipped";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct List {
    /// Scenarios, suites, globs or files [default: all]
    #[arg(value_name = "SELECTOR", group = "what")]
    selectors: Vec<String>,
    /// List the built-in clients, with the version tried
    #[arg(long, group = "what")]
    clients: bool,
    /// List the rules
    #[arg(long, group = "what")]
    rules: bool,
    /// List the bugs that `--client reference:BUG` takes
    #[arg(long, visible_alias = "faults", group = "what")]
    bugs: bool,
    /// List the unusual but legal behaviours that `--client reference:HABIT` takes
    #[arg(long, group = "what")]
    habits: bool,
    #[arg(long, value_enum, default_value_t = Format::Pretty)]
    format: Format,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    attach: Attach,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Format {
    Pretty,
    Json,
}

impl List {
    pub async fn execute(self) -> Outcome {
        if self.clients {
            self.show(&clients()?, &["name", "version", "description"])?;
        } else if self.rules {
            self.show(&rules(), &["id", "level", "basis", "summary"])?;
        } else if self.bugs || self.habits {
            let table = if self.bugs { bugs() } else { habits() };
            let row = |(name, description)| json!({ "name": name, "description": description });
            self.show(
                &table.into_iter().map(row).collect::<Vec<_>>(),
                &["name", "description"],
            )?;
        } else {
            return self.scenarios();
        }
        Ok(0)
    }

    fn scenarios(&self) -> Outcome {
        let all = ["all".to_owned()];
        let selectors = if self.selectors.is_empty() {
            &all
        } else {
            &self.selectors[..]
        };
        let chosen = self
            .choice
            .apply(&self.folders.catalogue()?, selectors, false);
        let selection = chosen.map_err(Failure::usage)?.selection;
        let harness =
            (self.attach.names_client()).then(|| self.attach.harness(&selection.scenarios));
        let harness = harness.transpose()?;
        let rows = selection.scenarios.iter().map(|loaded| {
            let scenario = &loaded.scenario;
            let mut row = json!({
                "name": loaded.name,
                "suites": loaded.suites,
                "summary": scenario.summary,
                "needs": scenario.needs,
                "rules": scenario.named_rules(),
                "official": scenario.official,
            });
            if let Some(harness) = &harness {
                let skip = harness.why_skipped(loaded);
                row["plan"] = json!(if skip.is_some() { "skip" } else { "run" });
                row["reason"] = json!(skip.as_ref().map(|skip| harness.redact(&skip.reason)));
                row["enabled_by"] = json!(skip.and_then(|skip| skip.enabled_by));
            }
            row
        });
        let rows: Vec<_> = rows.collect();
        match (&harness, self.format) {
            (Some(_), Format::Pretty) => print(&plan(rows))?,
            _ => self.show(&rows, &["name", "summary"])?,
        }
        selection.broken.iter().for_each(complain);
        Ok(if selection.broken.is_empty() {
            0
        } else {
            USAGE
        })
    }

    fn show(&self, rows: &[Value], columns: &[&str]) -> Result<(), Failure> {
        match self.format {
            Format::Json => print_json(&Value::from(rows)),
            Format::Pretty => print(&table(rows, columns)),
        }
    }
}

fn plan(mut rows: Vec<Value>) -> String {
    let skipped = rows.iter().filter(|row| row["plan"] == "skip").count();
    for row in rows.iter_mut().filter(|row| row["plan"] == "skip") {
        row["summary"] = row["reason"].take();
    }
    format!(
        "{}\n{} would run, and {skipped} would be skipped. A run also skips a scenario whose fault the client never meets.\n",
        table(&rows, &["plan", "name", "summary"]),
        rows.len() - skipped
    )
}

fn clients() -> Result<Vec<Value>, Failure> {
    let row = |name| {
        let profile = clients::named(name)?.profile;
        Ok(json!({
            "name": name,
            "version": profile.version,
            "description": profile.description,
            "install": profile.install,
        }))
    };
    clients::built_in_names().map(row).collect()
}

fn rules() -> Vec<Value> {
    let rows = rule_book().map(|(id, rule)| {
        json!({
            "id": id,
            "level": rule.level,
            "basis": rule.basis,
            "clause": rule.clause,
            "since": rule.since,
            "summary": rule.summary,
            "hint": rule.hint,
        })
    });
    rows.collect()
}

fn table(rows: &[Value], columns: &[&str]) -> String {
    let cell = |row: &Value, column: &str| row[column].as_str().unwrap_or("-").replace('\n', " ");
    let widths: Vec<usize> = columns
        .iter()
        .map(|column| {
            rows.iter()
                .map(|row| cell(row, column).chars().count())
                .max()
                .unwrap_or(0)
        })
        .collect();
    let line = |row| {
        columns
            .iter()
            .zip(&widths)
            .map(|(column, width)| {
                let cell = cell(row, column);
                let padding = (width + 2).saturating_sub(cell.chars().count());
                cell + &" ".repeat(padding)
            })
            .collect::<String>()
    };
    rows.iter()
        .map(|row| line(row).trim_end().to_owned() + "\n")
        .collect()
}
