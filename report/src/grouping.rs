//! Which causes of a run are one problem.
//!
//! Two bugs that are merged hide one, and one bug that is split only costs a line. So causes are
//! joined by their rule or by what the trace shows of them, and never by a guess about two rules.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Finding, is_leak_rule};

/// What the causes of one problem have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key<'a> {
    /// A rule that names a bug, and for a leak into a file, that file.
    Rule(&'a str, Option<&'a str>),
    /// The client passes on the server's words unredacted, wherever they then end up.
    Echo,
    /// Failures that no rule names, and that look alike.
    Signature(&'a str),
}

pub(crate) struct Grouping<'a> {
    /// The rules that name a bug, under each signature that their findings have.
    names: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Grouping<'a> {
    pub fn of(causes: impl Iterator<Item = &'a Finding>) -> Self {
        let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for cause in causes.filter(|cause| !cause.is_symptom) {
            if let Some(signature) = cause.signature.as_deref() {
                names.entry(signature).or_default().insert(&*cause.rule);
            }
        }
        Self { names }
    }

    pub fn key_of(&self, cause: &'a Finding) -> Key<'a> {
        let (rule, signature) = (cause.rule.as_str(), cause.signature.as_deref());
        match signature {
            _ if cause.fingerprint.echoed => Key::Echo,
            _ if is_leak_rule(rule) => Key::Rule(rule, signature),
            Some(signature) if cause.is_symptom => {
                // A failure that looks like two named bugs may be either.
                let names = self.names.get(signature).filter(|names| names.len() == 1);
                let name = names.and_then(BTreeSet::first);
                name.map_or(Key::Signature(signature), |name| Key::Rule(name, None))
            }
            Some(_) | None => Key::Rule(rule, None),
        }
    }
}
