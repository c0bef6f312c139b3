//! What the runs so far have shown, which the runs to come need not find out again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use authstage_judge::Judgement;
use authstage_report::{Breach, Finding};
use authstage_scenarios::model::Loaded;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub(super) type Breaches = BTreeSet<Breach>;

pub(super) fn breaches_of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Breaches {
    findings.into_iter().map(Finding::breach).collect()
}

/// The rules that the client broke in one run.
#[derive(Clone, Default)]
pub(super) struct Broken {
    found: Breaches,
    observed: Breaches,
}

impl Broken {
    pub fn in_run(judgement: &Judgement) -> Self {
        Self {
            found: breaches_of(judgement.findings()),
            observed: breaches_of(&judgement.observed),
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
    pub fn without(mut self, reported: &Breaches) -> Self {
        self.observed.retain(|seen| !reported.contains(seen));
        self
    }
}

/// The rules, of those judged everywhere, that the client broke in what a scenario builds on.
#[derive(Debug)]
pub(super) struct Inherited {
    from_any: Breaches,
    from_all: Breaches,
}

#[derive(PartialEq, Eq)]
pub(super) enum Footing {
    /// The client got through it, and broke only these rules, which are judged everywhere.
    Held(Breaches),
    Skipped,
    Flawed,
}

#[derive(Default)]
pub(super) struct Shown {
    /// How the client fared in each scenario that another builds on.
    pub foundations: Mutex<BTreeMap<String, Footing>>,
    /// What has been observed in the run of a single scenario, and so is reported.
    pub observed: Mutex<Breaches>,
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

#[cfg(test)]
mod tests {
    use authstage_report::{Basis, Level};

    use super::*;

    fn observing(mistakes: &[&'static str]) -> Broken {
        let finding = |mistake: &&'static str| {
            let rule = "grants/badly-formed".into();
            let mut finding = Finding::new(rule, Level::Warning, Basis::Spec, "".into());
            finding.fingerprint.mistake = Some((*mistake).into());
            finding
        };
        Broken {
            observed: breaches_of(&Vec::from_iter(mistakes.iter().map(finding))),
            ..Broken::default()
        }
    }

    #[test]
    fn a_shared_run_is_split_for_a_new_mistake_under_a_reported_rule() {
        let usual = observing(&["undefined-prompt"]);
        let inherited = Inherited {
            from_any: Breaches::new(),
            from_all: Breaches::new(),
        };
        let holds = |mistakes| {
            let shown = observing(mistakes).without(&usual.observed);
            shown.holds_for_all(&usual, &inherited)
        };
        assert!(holds(&["undefined-prompt"]));
        assert!(!holds(&["undefined-prompt", "undefined-audience"]));
    }
}
