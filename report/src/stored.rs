//! Reads stored results.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{RunResult, SCHEMA, own_text, upgrade};

/// Why a stored result could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("not the output of `--format json`: {}", own_text(.0.to_string()))]
    Malformed(serde_json::Error),
    #[error("the result has schema {0}, and this release reads only schema {SCHEMA}")]
    OtherSchema(u32),
    #[error("the file holds no run")]
    Empty,
}

// Not `#[from]`: as a source, the cause would be printed a second time.
impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

/// A stored document. If it has no `runs`, it is itself the result of one run.
#[derive(Deserialize)]
struct Document<Runs> {
    schema: u32,
    runs: Option<Runs>,
}

/// Parses what `--format json` wrote, and brings the results of earlier releases up to date.
pub fn read_results(json: &str) -> Result<Vec<RunResult>, ReadError> {
    let head: Document<IgnoredAny> = serde_json::from_str(json)?;
    if head.schema != SCHEMA {
        return Err(ReadError::OtherSchema(head.schema));
    }
    let has_several = head.runs.is_some();
    let mut runs = parse_runs(json, has_several)?;
    if runs.is_empty() {
        return Err(ReadError::Empty);
    }
    for (run, stored) in runs.iter_mut().zip(parse_runs(json, has_several)?) {
        upgrade::run(run, stored);
    }
    Ok(runs)
}

fn parse_runs<Run: DeserializeOwned>(
    json: &str,
    has_several: bool,
) -> serde_json::Result<Vec<Run>> {
    if has_several {
        let document: Document<Vec<Run>> = serde_json::from_str(json)?;
        Ok(document.runs.unwrap_or_default())
    } else {
        Ok(vec![serde_json::from_str(json)?])
    }
}
