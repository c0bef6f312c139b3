//! `[[case]]` tables, each of which makes a scenario of its own from the rest of its file.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::{Schema, schema_for};
use serde_json::json;
use toml::{Table, Value};

use super::scenario::ScenarioFile;
use crate::text::{FileError, Move, Source};

const MAX_CASES: usize = 1000;
/// The lists that a case adds to. It replaces any other.
const ADDED_TO: [&str; 6] = [
    "fault",
    "expect",
    "needs",
    "meets",
    "applies_if",
    "builds_on",
];

/// A file that has cases.
#[derive(Debug)]
pub(super) struct CaseFile {
    name: String,
    text: Arc<str>,
    common: Table,
    /// Each case's name, and its other keys.
    cases: Vec<(String, Table)>,
}

impl CaseFile {
    /// None for a file that has no `case`.
    pub fn parse(source: &Source) -> Result<Option<Self>, FileError> {
        let mut common = source.table()?;
        let tables = match common.remove("case") {
            None => return Ok(None),
            Some(Value::Array(tables)) if (1..=MAX_CASES).contains(&tables.len()) => tables,
            Some(_) => {
                let problem = format!("`case` takes from 1 to {MAX_CASES} `[[case]]` tables");
                return Err(source.error("case", problem, None));
            }
        };
        let (mut cases, mut names) = (Vec::new(), HashSet::new());
        for (index, case) in tables.into_iter().enumerate() {
            let refuse = |problem| source.error(&format!("case.{index}.name"), problem, None);
            let Value::Table(mut keys) = case else {
                return Err(refuse("a case is a table"));
            };
            let name = match keys.remove("name") {
                Some(Value::String(name)) if is_name(&name) => name,
                _ => {
                    return Err(refuse(
                        "a case needs a `name` of letters, digits and `-_.+`",
                    ));
                }
            };
            if !names.insert(name.clone()) {
                return Err(refuse("another case of this file has the same name"));
            }
            cases.push((name, keys));
        }
        Ok(Some(Self {
            name: source.name.clone(),
            text: source.text.as_str().into(),
            common,
            cases,
        }))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().map(|(name, _)| name.as_str())
    }

    /// One case as the text of a plain scenario, whose errors point at the lines of this file.
    pub fn source_of(&self, index: usize) -> Result<Source, FileError> {
        let (mut table, mut merge) = (self.common.clone(), Merge::default());
        let from = ["case".to_owned(), index.to_string()];
        merge.record(&["name".into()], &child(&from, "name"));
        if let Err((path, problem)) = merge.scenario(&mut table, &self.cases[index].1, &from) {
            let file = Source::new(&self.name, &*self.text);
            return Err(file.error(&path.join("."), problem, None));
        }
        let text = text_of(table).map_err(|error| FileError::whole(&self.name, error))?;
        Ok(Source::derived(
            &self.name,
            text,
            self.text.clone(),
            merge.moves,
        ))
    }
}

fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.+".contains(c);
    name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain)
}

/// A scenario's keys, with those of some cases laid over them in turn.
pub(super) fn with_cases(mut table: Table, cases: &[&Table]) -> Result<Table, String> {
    for case in cases {
        let merged = Merge::default().scenario(&mut table, case, &[]);
        merged.map_err(|(_, problem)| problem)?;
    }
    Ok(table)
}

/// The text of a scenario, which begins with its summary and ends with its steps.
pub(super) fn text_of(table: Table) -> Result<String, toml::ser::Error> {
    let mut keys = Vec::from_iter(table);
    keys.sort_by_key(|(key, _)| (key != "summary", key == "step"));
    toml::to_string(&Table::from_iter(keys))
}

/// The path of the key at fault, and what is wrong with it.
type Merged = Result<(), (Vec<String>, String)>;

/// Lays a case over a scenario, and notes where each value came from.
#[derive(Default)]
struct Merge {
    moves: Vec<Move>,
}

impl Merge {
    fn scenario(&mut self, scenario: &mut Table, case: &Table, from: &[String]) -> Merged {
        // The case's `rule` comes first, so that one of its steps can still name another.
        if let Some(rule) = case.get("rule") {
            self.rule(scenario, rule, &child(from, "rule"))?;
        }
        for (key, value) in case.iter().filter(|(key, _)| *key != "rule") {
            match (key.as_str(), value) {
                ("step", Value::Table(steps)) => self.steps(scenario, steps, &child(from, key))?,
                _ => self.key(scenario, (key, value), &[], from),
            }
        }
        Ok(())
    }

    fn rule(&mut self, scenario: &mut Table, rule: &Value, from: &[String]) -> Merged {
        let moves_before = self.moves.len();
        for (index, step) in steps_of(scenario).iter_mut().enumerate() {
            if let Some(own) = step.get_mut("rule") {
                *own = rule.clone();
                self.record(&["step".into(), index.to_string(), "rule".into()], from);
            }
        }
        if self.moves.len() == moves_before {
            let problem = "a case's `rule` replaces that of the steps, and no step has one";
            return Err((from.to_vec(), problem.into()));
        }
        Ok(())
    }

    /// `changes` has a table for each step that differs, under the step's number.
    fn steps(&mut self, scenario: &mut Table, changes: &Table, from: &[String]) -> Merged {
        let steps = steps_of(scenario);
        for (number, change) in changes {
            let (from, count) = (child(from, number), steps.len());
            let index = number
                .parse::<usize>()
                .ok()
                .and_then(|it| it.checked_sub(1));
            let step = index.and_then(|index| Some((index, steps.get_mut(index)?)));
            let (Some((index, Value::Table(step))), Value::Table(change)) = (step, change) else {
                let problem = format!(
                    "a case changes a step by its number, from 1 to {count}, as in `step.1.outcome = \"any\"`"
                );
                return Err((from, problem));
            };
            let to = ["step".to_owned(), index.to_string()];
            change
                .iter()
                .for_each(|entry| self.key(step, entry, &to, &from));
        }
        Ok(())
    }

    fn key(
        &mut self,
        table: &mut Table,
        (key, value): (&String, &Value),
        to: &[String],
        from: &[String],
    ) {
        let (to, from) = (child(to, key), child(from, key));
        match (table.get_mut(key), value) {
            (Some(Value::Table(own)), Value::Table(more)) => {
                more.iter()
                    .for_each(|entry| self.key(own, entry, &to, &from));
            }
            (Some(Value::Array(own)), Value::Array(more)) if ADDED_TO.contains(&key.as_str()) => {
                for (index, item) in more.iter().enumerate() {
                    if !own.contains(item) {
                        self.record(&child(&to, own.len()), &child(&from, index));
                        own.push(item.clone());
                    }
                }
            }
            _ => {
                table.insert(key.clone(), value.clone());
                self.record(&to, &from);
            }
        }
    }

    fn record(&mut self, to: &[String], from: &[String]) {
        let (to, from) = (to.to_vec(), from.to_vec());
        self.moves.push(Move { to, from });
    }
}

fn steps_of(scenario: &mut Table) -> &mut [Value] {
    let steps = scenario.get_mut("step").and_then(Value::as_array_mut);
    steps.map_or(&mut [], Vec::as_mut_slice)
}

fn child(path: &[String], key: impl ToString) -> Vec<String> {
    [path, &[key.to_string()]].concat()
}

/// The JSON Schema of a scenario file, which may have cases.
pub fn file_schema() -> Schema {
    let mut schema = schema_for!(ScenarioFile);
    let required = schema.remove("required");
    let mut keys = schema.as_value()["properties"].clone();
    keys["name"] = json!({ "type": "string", "description": "The scenario's name, which takes the place of the file's." });
    keys["rule"] =
        json!({ "type": "string", "description": "Replaces the rule of each step that has one." });
    keys["step"] = json!({
        "description": "All the steps, or changes to some of them by their numbers.",
        "anyOf": [keys["step"], { "type": "object", "additionalProperties": { "type": "object" } }],
    });
    if let Some(properties) = schema.get_mut("properties") {
        properties["case"] = json!({
            "description": "Each case is a scenario of its own: the rest of the file, with these keys laid over it.",
            "type": "array",
            "items": { "type": "object", "properties": keys, "required": ["name"], "additionalProperties": false },
        });
    }
    schema.insert("if".into(), json!({ "required": ["case"] }));
    schema.insert("else".into(), json!({ "required": required }));
    schema
}
