//! What the runs so far have shown, which the runs to come need not find out again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use authstage_judge::Judgement;
use authstage_report::{Finding, Redacted};
use authstage_scenarios::model::Loaded;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub(super) type Rules = BTreeSet<Redacted>;

pub(super) fn rules_of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Rules {
    findings.into_iter().map(|it| it.rule.clone()).collect()
}

/// The rules that the client broke in one run.
#[derive(Clone, Default)]
pub(super) struct Broken {
    found: Rules,
    observed: Rules,
}

impl Broken {
    pub fn in_run(judgement: &Judgement) -> Self {
        Self {
            found: rules_of(judgement.findings()),
            observed: rules_of(&judgement.observed),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty() && self.observed.is_empty()
    }

    /// Whether each member of a shared run would have got these findings by itself. One member's
    /// edit may have brought a finding on, or have hidden one that the others would get.
    pub fn holds_for_all(&self, unedited: &Self, inherited: &Inherited) -> bool {
        let brought = &inherited.from_any - &unedited.found;
        // A finding that a setting brings may take the place of a milder one.
        let due = match brought.is_empty() {
            true => unedited.found.clone(),
            false => &brought | &inherited.from_all,
        };
        let explained = &(&unedited.found | &unedited.observed) | &brought;
        due.is_subset(&self.found) && (&self.found | &self.observed).is_subset(&explained)
    }

    /// Leaves out what was only observed, if a run of one scenario has reported it.
    pub fn without(mut self, reported: &Rules) -> Self {
        self.observed.retain(|rule| !reported.contains(rule));
        self
    }
}

/// The rules, of those judged everywhere, that the client broke in what a scenario builds on.
#[derive(Debug)]
pub(super) struct Inherited {
    from_any: Rules,
    from_all: Rules,
}

#[derive(PartialEq, Eq)]
pub(super) enum Footing {
    /// The client got through it, and broke only these rules, which are judged everywhere.
    Held(Rules),
    Skipped,
    Flawed,
}

#[derive(Default)]
pub(super) struct Shown {
    /// How the client fared in each scenario that another builds on.
    pub foundations: Mutex<BTreeMap<String, Footing>>,
    /// The rules that have been observed in the run of a single scenario, and so are reported.
    pub observed: Mutex<Rules>,
    /// The rules that the client breaks on each ground with no edit at all.
    pub unedited: Mutex<HashMap<String, Arc<OnceCell<Broken>>>>,
}

impl Shown {
    pub fn inherited_by(&self, scenario: &Loaded) -> Inherited {
        let known = self.foundations.lock();
        let each = (scenario.foundations.iter()).filter_map(|it| match known.get(&it.name)? {
            Footing::Held(rules) => Some(rules.clone()),
            Footing::Skipped | Footing::Flawed => None,
        });
        Inherited {
            from_any: each.clone().flatten().collect(),
            from_all: each.reduce(|a, b| &a & &b).unwrap_or_default(),
        }
    }
}
