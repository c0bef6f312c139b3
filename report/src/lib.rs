//! Authstage's result value, and every report that renders it.
//!
//! All text in a [`RunResult`] is [`Redacted`], so no renderer can be handed a secret.
//! Each still escapes that text for its own format.

mod baseline;
mod cause;
mod changes;
mod comparison;
mod evidence_file;
mod files;
mod finding;
mod fingerprint;
mod fixes;
mod gap;
pub mod github;
mod grouping;
mod har;
pub mod html;
mod json;
mod junit;
mod markdown;
mod merge;
mod note;
mod own_verdict;
mod problem;
mod repeat;
mod reporter;
mod result;
mod rule_group;
mod serialize;
mod shard;
mod stored;
mod tally;
mod terminal;
mod text;
pub mod trace;
mod upgrade;
mod wording;

pub use authstage_leak_scan::Redacted;
pub use authstage_scenarios::model::{Basis, Harm, Level};
pub use baseline::{Baseline, KnownFailure, UpdateError};
pub use cause::link_to_cause;
pub use evidence_file::{EvidenceFile, StoredEvidence};
pub use files::ReportFile;
pub use finding::{Breach, Finding, Location};
pub use fingerprint::{Fingerprint, place_pattern};
pub use har::har;
pub use json::{JsonLines, write_results};
pub use junit::junit;
pub use markdown::markdown;
pub use merge::merge;
pub use note::Note;
pub use problem::one_for_each_problem;
pub use repeat::Repeats;
pub use reporter::{Progress, Reporter};
pub use result::{
    ClientOutput, LeakExcerpt, RunInfo, RunResult, SCHEMA, ScenarioResult, StepOutcome, StepResult,
    Verdict,
};
pub use rule_group::{is_client_rule, is_judged_everywhere, is_leak_rule};
pub use shard::Shard;
pub use stored::{ReadError, read_results};
pub use tally::Tally;
pub use terminal::Terminal;
pub use text::defuse;
pub use trace::Trace;

/// Marks text as safe that this crate built from its own words and from redacted parts.
fn own_text(text: impl AsRef<str>) -> Redacted {
    authstage_leak_scan::Scanner::default().redact(text.as_ref())
}
pub use fixes::{Fix, FixState};
