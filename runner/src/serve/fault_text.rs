//! Reads a fault that was typed: TOML as in a scenario file, or one JSON object.

use std::error::Error;

use authstage_scenarios::text::Source;
use authstage_wire::Fault;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// What the parsers call a type, and what a user does.
const PLAIN_WORDS: [(&str, &str); 8] = [
    ("invalid type: ", "found "),
    ("invalid value: ", "found "),
    ("expected u16", "expected a status, such as 503"),
    ("expected u32", "expected a whole number, 0 or more"),
    ("expected u64", "expected a whole number, 0 or more"),
    ("expected usize", "expected a whole number, 0 or more"),
    ("expected a sequence", "expected a list"),
    ("expected a map", "expected a table"),
];

/// A fault that was copied with its `[[fault]]` line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Headed {
    fault: Vec<Fault>,
}

/// The same under `[[step.fault]]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InStep {
    step: Headed,
}

/// The error says where the text is wrong, and what belongs there.
pub fn parse(text: &str) -> Result<Fault, String> {
    let in_plain_words = |why: String| {
        (PLAIN_WORDS.iter()).fold(why, |why, (theirs, ours)| why.replace(theirs, ours))
    };
    let fault = match text.trim_start().starts_with('{') {
        true => from_json(text),
        false => from_toml(text),
    };
    fault.map_err(in_plain_words)
}

/// axum's reader names the key that an error is under.
fn from_json(text: &str) -> Result<Fault, String> {
    let read = axum::Json::from_bytes(text.as_bytes());
    let cause = |why: &dyn Error| why.source().unwrap_or(why).to_string();
    read.map(|json| json.0).map_err(|why| {
        let why = cause(&why);
        // serde_json says no more than this where a key takes one of a few words.
        let key = why.split_once(": expected value").map(|(key, _)| key);
        key.and_then(|key| Some(format!("{key}: {}", complaint_as_toml(text)?)))
            .unwrap_or(why)
    })
}

fn complaint_as_toml(json: &str) -> Option<String> {
    let table: toml::Table = serde_json::from_str(json).ok()?;
    let source = Source::new("the fault", toml::to_string(&table).ok()?);
    source.parse::<Fault>().err().map(|why| why.message)
}

fn from_toml(text: &str) -> Result<Fault, String> {
    let has_line = |header: &str| text.lines().any(|it| it.trim_start().starts_with(header));
    let mut faults = match (has_line("[[fault]]"), has_line("[[step.fault]]")) {
        (true, _) => toml::<Headed>(text)?.fault,
        (_, true) => toml::<InStep>(text)?.step.fault,
        _ => vec![toml(text)?],
    };
    let only = faults.pop().filter(|_| faults.is_empty());
    only.ok_or_else(|| "give one fault at a time".into())
}

fn toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let parsed = Source::new("the fault", text).parse();
    parsed.map_err(|why| format!("line {}: {}", why.line.unwrap_or(1), why.message))
}
