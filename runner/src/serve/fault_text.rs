//! Reads a fault that was typed: TOML as in a scenario file, or one JSON object.

use std::error::Error;

use authstage_scenarios::text::{FileError, Mismatch, Source};
use authstage_wire::Fault;
use schemars::JsonSchema;
use serde::Deserialize;

/// A fault that was copied with its `[[fault]]` line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Faults {
    fault: Vec<Fault>,
}

/// A fault that was copied with its `[[step.fault]]` line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StepFaults {
    step: Faults,
}

/// The error says where the text is wrong, and what belongs there.
pub fn parse(text: &str) -> Result<Fault, String> {
    if text.trim_start().starts_with('{') {
        return from_json(text);
    }
    let faults = from_toml(&Source::new("the fault", text))
        .map_err(|error| format!("line {}: {}", error.line.unwrap_or(1), error.message))?;
    match <[Fault; 1]>::try_from(faults) {
        Ok([fault]) => Ok(fault),
        Err(_) => Err("give one fault at a time".into()),
    }
}

fn from_json(text: &str) -> Result<Fault, String> {
    // Unlike serde_json's reader, axum's names the key that an error is under.
    let rejection = match axum::Json::from_bytes(text.as_bytes()) {
        Ok(axum::Json(fault)) => return Ok(fault),
        Err(rejection) => rejection,
    };
    let document = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let Some(mismatch) = Mismatch::first::<Fault>(&document) else {
        return Err(rejection.source().unwrap_or(&rejection).to_string());
    };
    let problem = format!("{}: {}", mismatch.path.join("."), mismatch.message);
    Err(match mismatch.hint {
        Some(hint) => format!("{problem} ({hint})"),
        None => problem,
    })
}

fn from_toml(source: &Source) -> Result<Vec<Fault>, FileError> {
    let keys = source.table()?;
    if keys.contains_key("fault") {
        Ok(source.parse::<Faults>()?.fault)
    } else if keys.contains_key("step") {
        Ok(source.parse::<StepFaults>()?.step.fault)
    } else {
        Ok(vec![source.parse()?])
    }
}
