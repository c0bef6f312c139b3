//! Authstage's result value, and every report that renders it.
//!
//! All text in a [`RunResult`] is [`Redacted`], so no renderer can be handed a secret.
//! Each still escapes that text for its own format.

mod baseline;
mod changes;
mod comparison;
mod files;
mod finding;
mod fingerprint;
mod gap;
pub mod github;
mod har;
mod harm;
pub mod html;
mod json;
mod junit;
mod kin;
mod markdown;
mod merge;
mod point;
mod problem;
mod remark;
mod repeat;
mod reporter;
mod result;
mod shard;
mod shelf;
mod stored;
mod tally;
mod terminal;
mod text;
pub mod trace;
mod upgrade;
mod wording;

pub use authstage_leak_scan::Redacted;
pub use baseline::{Baseline, KnownFailure, UpdateError};
pub use files::ReportFile;
pub use finding::{Basis, Finding, Level, Location};
pub use fingerprint::{Fingerprint, place_pattern};
pub use har::har;
#[doc(hidden)]
pub use harm::{HARMS, Harm};
pub use json::{Json, JsonLines};
pub use junit::junit;
#[doc(hidden)]
pub use kin::{FAMILIES, IMPLIED};
pub use markdown::{markdown, markdown_from};
pub use merge::merge;
#[doc(hidden)]
pub use point::{is_hang, is_judged_everywhere};
#[doc(hidden)]
pub use problem::one_for_each_problem;
#[doc(hidden)]
pub use remark::Remark;
pub use repeat::Repeats;
pub use reporter::{Progress, Reporter};
pub use result::{
    ClientOutput, LeakExcerpt, RunInfo, RunResult, SCHEMA, ScenarioResult, StepOutcome, StepResult,
    Verdict,
};
pub use shard::Shard;
pub use shelf::Shelf;
pub use stored::{ReadError, read_results, write_results, write_results_from};
pub use tally::Tally;
pub use terminal::Terminal;
#[doc(hidden)]
pub use text::defuse;
pub use trace::Trace;

/// Marks text as safe that this crate built from its own words and from redacted parts.
fn own_text(text: impl AsRef<str>) -> Redacted {
    authstage_leak_scan::Scanner::default().redact(text.as_ref())
}
