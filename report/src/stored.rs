//! Writes results as JSON, and reads them back.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::ser::PrettyFormatter;

use crate::changes::Changes;
use crate::json::write_json;
use crate::point::Point;
use crate::{RunResult, SCHEMA, ScenarioResult, Shelf, own_text, upgrade};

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

/// The document that holds the results of several clients.
#[derive(Deserialize)]
struct Several<Runs> {
    schema: u32,
    runs: Option<Runs>,
}

/// The same, as it is written.
#[derive(Serialize)]
struct Compared<'a> {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes<'a>>,
    runs: Vec<Whole<'a, RunResult>>,
}

/// A scenario, with what is derived from it.
#[derive(Serialize)]
pub(crate) struct WithPoint<'a> {
    #[serde(flatten)]
    scenario: &'a ScenarioResult,
    point: Point,
    /// The rules of the findings that follow from no other.
    causes: BTreeSet<&'a str>,
}

impl<'a> WithPoint<'a> {
    pub fn of(scenario: &'a ScenarioResult) -> Self {
        Self {
            scenario,
            point: scenario.point(),
            causes: scenario.causes().map(|it| it.rule.as_str()).collect(),
        }
    }
}

/// Parses what [`write_results`] or `--format json` wrote.
pub fn read_results(json: &str) -> Result<Vec<RunResult>, ReadError> {
    let head: Several<serde::de::IgnoredAny> = serde_json::from_str(json)?;
    let mut runs = match head {
        Several { schema, .. } if schema != SCHEMA => Err(ReadError::OtherSchema(schema)),
        Several { runs: None, .. } => Ok(vec![serde_json::from_str(json)?]),
        Several { .. } => {
            let runs: Option<Vec<_>> = serde_json::from_str::<Several<_>>(json)?.runs;
            runs.filter(|runs| !runs.is_empty()).ok_or(ReadError::Empty)
        }
    }?;
    runs.iter_mut().for_each(upgrade::result);
    Ok(runs)
}

/// Writes one run as `--format json` does, or several as `{"schema": 1, "runs": […]}`.
pub fn write_results(out: impl Write, runs: &[RunResult]) -> io::Result<()> {
    write_results_from(out, runs, &Shelf::default())
}

/// The same, for a run whose evidence is on a shelf.
pub fn write_results_from(out: impl Write, runs: &[RunResult], shelf: &Shelf) -> io::Result<()> {
    match runs {
        [run] => write_json(out, &Whole(run, shelf), PrettyFormatter::new()),
        _ => {
            let compared = Compared {
                schema: SCHEMA,
                changes: Changes::among(runs),
                runs: runs.iter().map(|run| Whole(run, shelf)).collect(),
            };
            write_json(out, &compared, PrettyFormatter::new())
        }
    }
}

/// Serialises as if the evidence had never been put away.
struct Whole<'a, T: ?Sized>(&'a T, &'a Shelf);

impl Serialize for Whole<'_, RunResult> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(run, shelf) = *self;
        let outline = RunResult {
            info: run.info.clone(),
            scenarios: Vec::new(),
            notes: run.notes.clone(),
            diagnosis: run.diagnosis.clone(),
            load_errors: run.load_errors.clone(),
            stale_baseline: run.stale_baseline.clone(),
            ..*run
        };
        let outline = serde_json::to_value(outline).map_err(S::Error::custom)?;
        let mut fields = serializer.serialize_map(None)?;
        for (key, value) in outline.as_object().into_iter().flatten() {
            match key.as_str() {
                "scenarios" => {
                    fields.serialize_entry("problems", &run.problems())?;
                    fields.serialize_entry("gaps", &run.gaps())?;
                    fields.serialize_entry(key, &Whole(&run.scenarios[..], shelf))?;
                }
                _ => fields.serialize_entry(key, value)?,
            }
        }
        fields.end()
    }
}

impl Serialize for Whole<'_, [ScenarioResult]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(scenarios, shelf) = *self;
        let mut list = serializer.serialize_seq(Some(scenarios.len()))?;
        for scenario in scenarios {
            let whole = shelf.whole(scenario).map_err(S::Error::custom)?;
            list.serialize_element(&WithPoint::of(&whole))?;
        }
        list.end()
    }
}
