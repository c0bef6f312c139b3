//! Authstage's result value, and every report that renders it.
//!
//! All text in a [`RunResult`] is [`Redacted`], so no renderer can be handed a secret.
//! Each still escapes that text for its own format.

mod finding;
mod json;
mod reporter;
mod result;
mod terminal;
mod text;
pub mod trace;

pub use authstage_leak_scan::Redacted;
pub use finding::{Basis, Finding, Level, Location};
pub use json::{Json, JsonLines};
pub use reporter::{Progress, Reporter};
pub use result::{
    ClientOutput, LeakExcerpt, Repeats, RunInfo, RunResult, SCHEMA, ScenarioResult, StepOutcome,
    StepResult, Tally, Verdict,
};
pub use terminal::Terminal;
pub use trace::Trace;

/// Marks text as safe that this crate built from its own words and from redacted parts.
fn own_text(text: impl AsRef<str>) -> Redacted {
    authstage_leak_scan::Scanner::default().redact(text.as_ref())
}
