//! What the reader of a scenario or a run should know, beside its findings.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Redacted;

/// One note of a scenario or a run. `Display` gives its sentence for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Note {
    /// A check could not be made, so `what` has not been shown to hold.
    NotChecked { what: Redacted, why: Redacted },
    /// The client did not get as far as what the scenario is about.
    NotReached { why: Redacted },
    /// The stage was changed to suit a habit of the client.
    Adapted { how: Redacted },
    /// Anything else. Reports only show it.
    Other { text: Redacted },
}

impl From<Redacted> for Note {
    fn from(text: Redacted) -> Self {
        Self::Other { text }
    }
}

impl From<&'static str> for Note {
    fn from(text: &'static str) -> Self {
        Redacted::from(text).into()
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotChecked { what, why } => write!(f, "{what} was not checked: {why}"),
            Self::NotReached { why } => write!(f, "its point was not reached: {why}"),
            Self::Adapted { how } => write!(f, "adapted: {how}"),
            Self::Other { text } => f.write_str(text),
        }
    }
}

/// The texts of the [`Note::Other`] among `notes`. A report shows the rest as gaps.
pub(crate) fn other_notes(notes: &[Note]) -> impl Iterator<Item = &str> {
    notes.iter().filter_map(|note| match note {
        Note::Other { text } => Some(text.as_str()),
        Note::NotChecked { .. } | Note::NotReached { .. } | Note::Adapted { .. } => None,
    })
}
