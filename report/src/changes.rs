//! What became of a client's problems between two of its runs.

use serde::Serialize;

use crate::point::{Point, is_judged_everywhere};
use crate::problem::Problem;
use crate::{RunResult, ScenarioResult};

#[derive(Debug, Default, Serialize)]
pub(crate) struct Changes<'a> {
    pub new: Vec<Problem<'a>>,
    pub fixed: Vec<Problem<'a>>,
    pub unchanged: Vec<Problem<'a>>,
    /// The later run did not get to look for these, so they cannot be called fixed.
    pub not_retested: Vec<Problem<'a>>,
}

impl<'a> Changes<'a> {
    /// None unless these are two runs of one client, the earlier first.
    pub fn among(runs: &'a [RunResult]) -> Option<Self> {
        let [earlier, later] = runs else { return None };
        if lineage(&earlier.info.client) != lineage(&later.info.client) {
            return None;
        }
        let (before, after) = (earlier.problems(), later.problems());
        let remains = |old: &Problem<'_>| after.iter().any(|new| is_same(old, new));
        let gone = before.iter().filter(|old| !remains(old)).cloned();
        let (fixed, not_retested) = gone.partition(|old| was_retested(old, earlier, later));
        let (unchanged, new) =
            (after.into_iter()).partition(|new| before.iter().any(|old| is_same(old, new)));
        Some(Self {
            new,
            fixed,
            unchanged,
            not_retested,
        })
    }

    /// Each group under its title. The last is left out while it is empty.
    pub fn groups(&self) -> impl Iterator<Item = (&'static str, &[Problem<'a>])> {
        let always = [
            ("New", &self.new[..]),
            ("Fixed", &self.fixed),
            ("Unchanged", &self.unchanged),
        ];
        let last = ("Not tested again", &self.not_retested[..]);
        (always.into_iter()).chain((!self.not_retested.is_empty()).then_some(last))
    }
}

/// A client's name without what tells its builds apart: a version, or the bugs after a colon.
fn lineage(name: &str) -> String {
    let letters = name
        .strip_prefix("reference:")
        .map_or(name, |_| "reference");
    letters.replace(|c: char| !c.is_alphabetic(), "")
}

/// A problem's name may change: a result from before causes were named has only the symptom, and
/// a run of other scenarios may see another side of it.
fn is_same(old: &Problem<'_>, new: &Problem<'_>) -> bool {
    let shares_scenario = || old.scenarios.iter().any(|it| new.scenarios.contains(it));
    let is_renamed = new.symptoms.contains(old.rule) || old.symptoms.contains(new.rule);
    old.rule == new.rule || (is_renamed && shares_scenario())
}

/// A new cause in one of its scenarios may only be hiding it.
fn was_retested(problem: &Problem<'_>, earlier: &RunResult, later: &RunResult) -> bool {
    let again = || {
        later
            .scenarios
            .iter()
            .filter(|it| problem.scenarios.contains(&&*it.name))
    };
    let has_new_cause = |scenario: &ScenarioResult| {
        let before = earlier
            .scenarios
            .iter()
            .filter(|it| it.name == scenario.name);
        let is_old = |rule: &str| {
            before
                .clone()
                .flat_map(|it| &it.findings)
                .any(|it| it.rule == rule)
        };
        let mut causes = scenario.causes().filter(|it| it.fails(true));
        causes.any(|it| !is_old(&it.rule) && !it.rule.starts_with("leak/"))
    };
    again().any(|it| it.point() != Point::NotReached)
        && (is_judged_everywhere(problem.rule) || !again().any(has_new_cause))
}
