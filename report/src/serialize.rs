//! The JSON of a run and of a scenario: their own fields, and those that are derived from them.
//!
//! The derived fields are ignored when a result is read, so they cannot disagree with the rest.

use std::collections::BTreeSet;

use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{Finding, Note, RunResult, ScenarioResult};

impl Serialize for RunResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // With every field named here, the compiler points out one that is added and not written.
        let Self {
            info,
            duration_ms,
            scenarios,
            notes,
            diagnosis,
            load_errors,
            interrupted,
            stale_baseline,
            fixes,
        } = self;
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in json!(info).as_object().into_iter().flatten() {
            map.serialize_entry(key, value)?;
        }
        map.serialize_entry("duration_ms", duration_ms)?;
        map.serialize_entry("problems", &self.problems())?;
        map.serialize_entry("gaps", &self.gaps())?;
        map.serialize_entry("scenarios", scenarios)?;
        map.serialize_entry("notes", &sentences(notes, &[]))?;
        map.serialize_entry("typed_notes", notes)?;
        map.serialize_entry("diagnosis", diagnosis)?;
        map.serialize_entry("load_errors", load_errors)?;
        map.serialize_entry("interrupted", interrupted)?;
        map.serialize_entry("stale_baseline", stale_baseline)?;
        if !fixes.is_empty() {
            map.serialize_entry("fixes", fixes)?;
        }
        map.end()
    }
}

impl Serialize for ScenarioResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            name,
            file,
            suite,
            summary,
            verdict,
            started_at_ms,
            duration_ms,
            under_load,
            shared_with,
            reason,
            enabled_by,
            findings,
            observed,
            notes,
            rerun,
            kept_sandbox,
            repeats,
            steps,
            trace,
            output,
            stored_evidence: _,
        } = &*self.with_evidence().map_err(S::Error::custom)?;
        let causes = BTreeSet::from_iter(self.causes().map(|cause| &cause.rule));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", name)?;
        map.serialize_entry("file", file)?;
        map.serialize_entry("suite", suite)?;
        map.serialize_entry("summary", summary)?;
        map.serialize_entry("verdict", verdict)?;
        map.serialize_entry("started_at_ms", started_at_ms)?;
        map.serialize_entry("duration_ms", duration_ms)?;
        map.serialize_entry("under_load", under_load)?;
        map.serialize_entry("shared_with", shared_with)?;
        map.serialize_entry("reason", reason)?;
        map.serialize_entry("enabled_by", enabled_by)?;
        map.serialize_entry("findings", findings)?;
        map.serialize_entry("observed", observed)?;
        map.serialize_entry("notes", &sentences(notes, findings))?;
        map.serialize_entry("typed_notes", notes)?;
        map.serialize_entry("rerun", rerun)?;
        map.serialize_entry("kept_sandbox", kept_sandbox)?;
        map.serialize_entry("repeats", repeats)?;
        map.serialize_entry("steps", steps)?;
        map.serialize_entry("trace", trace)?;
        map.serialize_entry("output", output)?;
        map.serialize_entry("point", &self.own_verdict())?;
        map.serialize_entry("causes", &causes)?;
        map.end()
    }
}

/// The field `notes`, which is for people: each note, and what each symptom follows from.
pub(crate) fn sentences(notes: &[Note], findings: &[Finding]) -> Vec<String> {
    let links = findings.iter().filter_map(|finding| {
        let (symptom, cause) = (&finding.rule, finding.cause.as_ref()?);
        Some(match finding.step.map(|index| index.saturating_add(1)) {
            Some(step) => format!("{symptom} in step {step} follows from {cause}"),
            None => format!("{symptom} follows from {cause}"),
        })
    });
    // The links stand after the notes on single checks, and before those on the whole scenario.
    let is_on_scenario =
        |note: &Note| matches!(note, Note::NotReached { .. } | Note::Adapted { .. });
    let position = notes.iter().position(is_on_scenario).unwrap_or(notes.len());
    let mut sentences = Vec::from_iter(notes.iter().map(Note::to_string));
    sentences.splice(position..position, links);
    sentences
}
