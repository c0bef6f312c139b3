//! The notes that reports understand. The released result has no fields for them, so they are
//! stored as sentences, which only this file spells.

use std::fmt;

use crate::{Finding, ScenarioResult};

const NOT_CHECKED: &str = " was not checked: ";
const NOT_REACHED: &str = "its point was not reached: ";
const ADAPTED: &str = "adapted: ";
const IN_STEP: &str = " in step ";
const FOLLOWS: &str = " follows from ";

/// One note of a scenario or a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remark<'a> {
    NotChecked {
        what: &'a str,
        why: &'a str,
    },
    /// Why the client did not get as far as what the scenario is about.
    NotReached(&'a str),
    Adapted(&'a str),
    /// The finding of the rule `symptom` is only a result of that of `cause`.
    Follows {
        symptom: &'a str,
        step: Option<usize>,
        cause: &'a str,
    },
    Other(&'a str),
}

impl<'a> Remark<'a> {
    pub fn of(note: &'a str) -> Self {
        let not_checked = || {
            let (what, why) = note.split_once(NOT_CHECKED)?;
            Some(Self::NotChecked { what, why })
        };
        (note.strip_prefix(ADAPTED).map(Self::Adapted))
            .or_else(|| note.strip_prefix(NOT_REACHED).map(Self::NotReached))
            .or_else(|| Self::follows(note))
            .or_else(not_checked)
            .unwrap_or(Self::Other(note))
    }

    fn follows(note: &'a str) -> Option<Self> {
        let (effect, cause) = note.split_once(FOLLOWS)?;
        let (symptom, step) = match effect.split_once(IN_STEP) {
            Some((symptom, number)) => {
                (symptom, Some(number.parse::<usize>().ok()?.checked_sub(1)?))
            }
            None => (effect, None),
        };
        (!symptom.contains(' ') && !cause.contains(' ')).then_some(Self::Follows {
            symptom,
            step,
            cause,
        })
    }
}

impl fmt::Display for Remark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotChecked { what, why } => write!(f, "{what}{NOT_CHECKED}{why}"),
            Self::NotReached(why) => write!(f, "{NOT_REACHED}{why}"),
            Self::Adapted(how) => write!(f, "{ADAPTED}{how}"),
            Self::Follows {
                symptom,
                step,
                cause,
            } => {
                let step = step.map(|index| format!("{IN_STEP}{}", index + 1));
                write!(f, "{symptom}{}{FOLLOWS}{cause}", step.unwrap_or_default())
            }
            Self::Other(note) => f.write_str(note),
        }
    }
}

impl ScenarioResult {
    pub(crate) fn remarks(&self) -> impl Iterator<Item = Remark<'_>> {
        self.notes.iter().map(|note| Remark::of(note))
    }

    /// The notes, but for those that tie findings together, which a report shows by its layout.
    pub(crate) fn plain_notes(&self) -> impl Iterator<Item = &str> {
        let notes = self.notes.iter().map(|note| note.as_str());
        notes.filter(|note| !matches!(Remark::of(note), Remark::Follows { .. }))
    }

    /// The finding that explains this one, if it is only a symptom.
    pub(crate) fn cause_of(&self, finding: &Finding) -> Option<&Finding> {
        let rule = self.remarks().find_map(|remark| match remark {
            Remark::Follows {
                symptom,
                step,
                cause,
            } if finding.rule == symptom && finding.step == step => Some(cause),
            _ => None,
        })?;
        self.findings.iter().find(|it| it.rule == rule)
    }

    /// The findings that follow from this one.
    pub(crate) fn symptoms_of<'a>(
        &'a self,
        cause: &'a Finding,
    ) -> impl Iterator<Item = &'a Finding> {
        let follows = |it: &&Finding| self.cause_of(it).is_some_and(|it| it.rule == cause.rule);
        self.findings.iter().filter(follows)
    }

    /// The findings that follow from no other.
    pub(crate) fn causes(&self) -> impl Iterator<Item = &Finding> {
        (self.findings.iter()).filter(|finding| self.cause_of(finding).is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_remark_reads_back_as_itself() {
        let follows = |step| Remark::Follows {
            symptom: "a/b",
            step,
            cause: "c/d",
        };
        let remarks = [
            Remark::NotChecked {
                what: "a/b",
                why: "c/d follows from nothing",
            },
            Remark::NotReached("a/b was not checked: no"),
            Remark::Adapted("it is slow"),
            follows(None),
            follows(Some(0)),
            Remark::Other("the rest follows from this"),
            Remark::Other("a/b in step 0 follows from c/d"),
        ];
        for remark in remarks {
            assert_eq!(Remark::of(&remark.to_string()), remark);
        }
    }
}
