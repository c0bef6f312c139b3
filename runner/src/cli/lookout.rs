//! Which scenarios can find a rule broken.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use authstage_report::{RunResult, Verdict, is_judged_everywhere};
use authstage_scenarios::model::{Catalogue, Loaded, RuleId};

/// A rule that no scenario names is judged everywhere, or is a cause that explains a symptom.
pub fn looks_for(loaded: &Loaded, rule: &RuleId, is_named: bool) -> bool {
    let own = loaded.scenario.named_rules();
    let (group, _) = rule.as_str().split_once('/').unwrap_or_default();
    match group {
        _ if is_judged_everywhere(rule.as_str()) => true,
        _ if is_named => own.contains(&rule),
        _ => {
            loaded.suites.iter().any(|suite| suite == group)
                || own
                    .iter()
                    .any(|rule| loaded.scenario.rule(rule).is_some_and(|rule| rule.symptom))
        }
    }
}

/// Answers that for a whole catalogue, which it loads only if it must.
pub struct Lookout<'a> {
    catalogue: &'a Catalogue,
    loaded: OnceCell<Scenarios>,
}

struct Scenarios {
    by_name: HashMap<String, Loaded>,
    named_rules: HashSet<RuleId>,
}

impl<'a> Lookout<'a> {
    pub fn new(catalogue: &'a Catalogue) -> Self {
        let loaded = OnceCell::new();
        Self { catalogue, loaded }
    }

    /// Whether the scenario of this name looks for a rule.
    pub fn looks_for(&self, name: &str, rule: &str) -> bool {
        is_judged_everywhere(rule) || {
            let (scenarios, rule) = (self.scenarios(), rule.into());
            let is_named = scenarios.named_rules.contains(&rule);
            (scenarios.by_name.get(name)).is_some_and(|loaded| looks_for(loaded, &rule, is_named))
        }
    }

    /// Whether a run that did not find a rule broken shows that it holds.
    ///
    /// One scenario that names the rule is enough. A cause that none names may show in only one
    /// of many scenarios, so the run must have had them all.
    pub fn was_looked_for(&self, rule: &str, run: &RunResult) -> bool {
        if run.info.shard.is_some() || run.tally().not_run > 0 || !run.load_errors.is_empty() {
            return false;
        }
        let mut judged = (run.scenarios.iter()).filter(|ran| ran.verdict != Verdict::Skip);
        let had_all = || {
            let had = HashSet::<&str>::from_iter(run.scenarios.iter().map(|ran| &*ran.name));
            let mut names = self.scenarios().by_name.keys();
            names.all(|name| had.contains(name.as_str()) || !self.looks_for(name, rule))
        };
        judged.any(|scenario| self.looks_for(&scenario.name, rule))
            && (is_judged_everywhere(rule)
                || self.scenarios().named_rules.contains(&rule.into())
                || had_all())
    }

    fn scenarios(&self) -> &Scenarios {
        self.loaded.get_or_init(|| {
            let all = (self.catalogue.entries().into_iter()).filter_map(|entry| entry.load().ok());
            let by_name = HashMap::from_iter(all.map(|loaded| (loaded.name.clone(), loaded)));
            let named =
                (by_name.values()).flat_map(|loaded: &Loaded| loaded.scenario.named_rules());
            Scenarios {
                named_rules: named.cloned().collect(),
                by_name,
            }
        })
    }
}
