//! Follows the chain of a login and a call through the evidence, to the first link that broke.

mod advice;
mod facts;
mod link;

use authstage_leak_scan::Redacted;

use crate::evidence::Evidence;
use crate::record::RunRecord;
use advice::{NO_CAUSE, PREPARE_ADVICE, row_for};
use facts::Facts;
pub use link::Link;

/// The link that broke, what was seen, and what to change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnosis {
    pub link: Link,
    pub seen: Redacted,
    pub advice: &'static str,
}

impl Diagnosis {
    /// False if the evidence shows only where the client stopped, and not why.
    pub fn has_cause(&self) -> bool {
        self.advice != NO_CAUSE
    }
}

/// None if the client got through every step that was taken.
pub fn diagnose(run: &RunRecord) -> Option<Diagnosis> {
    diagnose_evidence(&Evidence::of(run))
}

pub(crate) fn diagnose_evidence(evidence: &Evidence<'_>) -> Option<Diagnosis> {
    let secrets = &evidence.run.secrets;
    if let Some(cause) = &evidence.run.unprepared {
        return Some(Diagnosis {
            link: Link::Start,
            seen: secrets.redact(cause),
            advice: PREPARE_ADVICE,
        });
    }
    let facts = Facts::of(evidence)?;
    let row = row_for(&facts)?;
    Some(Diagnosis {
        link: row.link,
        seen: secrets.redact((row.seen)(&facts)),
        advice: row.advice,
    })
}
