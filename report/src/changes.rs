//! What became of a client's problems between two of its runs.

use serde::Serialize;

use crate::own_verdict::OwnVerdict;
use crate::problem::Problem;
use crate::rule_group::{is_judged_everywhere, is_leak_rule};
use crate::{RunResult, ScenarioResult};

#[derive(Debug, Default, Serialize)]
pub(crate) struct Changes<'a> {
    pub new: Vec<Problem<'a>>,
    pub fixed: Vec<Problem<'a>>,
    pub unchanged: Vec<Problem<'a>>,
    /// The later run did not get to look for these, so they cannot be called fixed.
    pub not_retested: Vec<Problem<'a>>,
    /// The earlier run did not get to look for these, so they cannot be called new.
    pub not_tested_before: Vec<Problem<'a>>,
}

impl<'a> Changes<'a> {
    /// None unless these are two runs of one client, the earlier first.
    pub fn among(runs: &'a [RunResult]) -> Option<Self> {
        let [earlier, later] = runs else { return None };
        if base_name(&earlier.info.client) != base_name(&later.info.client) {
            return None;
        }
        let (before, after) = (earlier.problems(), later.problems());
        let remains = |old: &Problem<'_>| after.iter().any(|new| is_same(old, new));
        let gone = before.iter().filter(|old| !remains(old)).cloned();
        let (fixed, not_retested) = gone.partition(|old| was_retested(old, earlier, later));
        let (unchanged, others): (_, Vec<_>) =
            (after.into_iter()).partition(|new| before.iter().any(|old| is_same(old, new)));
        let (new, not_tested_before) = (others.into_iter()).partition(|new| {
            new.scenarios
                .iter()
                .any(|name| reached(earlier, name).is_some())
        });
        Some(Self {
            new,
            fixed,
            unchanged,
            not_retested,
            not_tested_before,
        })
    }

    /// Each group under its title. The last two are left out while they are empty.
    pub fn groups(&self) -> impl Iterator<Item = (&'static str, &[Problem<'a>])> {
        let always = [
            ("New", &self.new[..]),
            ("Fixed", &self.fixed),
            ("Unchanged", &self.unchanged),
        ];
        let untested = [
            ("Not tested again", &self.not_retested[..]),
            ("Not tested before", &self.not_tested_before),
        ];
        let untested = untested.into_iter().filter(|(_, group)| !group.is_empty());
        always.into_iter().chain(untested)
    }
}

/// A client's name without what tells its builds apart: a version, or the bugs after a colon.
///
/// A version is a word of its own, so `app1` and `app2` are two clients.
fn base_name(name: &str) -> String {
    let name = name
        .strip_prefix("reference:")
        .map_or(name, |_| "reference");
    let is_version = |word: &&str| {
        let number = word.strip_prefix('v').unwrap_or(word);
        number.starts_with(|c: char| c.is_ascii_digit()) && number.contains('.')
    };
    let unpinned = name.split(' ').map(|word| match word.rsplit_once('@') {
        Some((package, _)) if !package.is_empty() => package,
        Some(_) | None => word,
    });
    let words = unpinned.flat_map(|word| word.split(['-', '_', '=', '/']));
    Vec::from_iter(words.filter(|word| !word.is_empty() && !is_version(word))).join(" ")
}

/// A scenario of a run, if the client got as far as what it is about.
fn reached<'a>(run: &'a RunResult, name: &str) -> Option<&'a ScenarioResult> {
    let scenario = run.scenarios.iter().find(|scenario| scenario.name == name);
    scenario.filter(|scenario| scenario.own_verdict() != OwnVerdict::NotReached)
}

/// A problem's name may change: a result from before causes were named has only the symptom, and
/// a run of other scenarios may see another side of it.
fn is_same(old: &Problem<'_>, new: &Problem<'_>) -> bool {
    let shares_scenario = || {
        old.scenarios
            .iter()
            .any(|name| new.scenarios.contains(name))
    };
    let is_renamed = new.symptoms.contains(old.rule) || old.symptoms.contains(new.rule);
    let [old_file, new_file] = [old, new].map(|problem| &problem.example.1.signature);
    let is_other_file = is_leak_rule(old.rule) && old_file != new_file;
    (old.rule == new.rule && !is_other_file) || (is_renamed && shares_scenario())
}

/// Whether every scenario that showed a problem was judged again. A new cause in one of them may
/// only be hiding it.
fn was_retested(problem: &Problem<'_>, earlier: &RunResult, later: &RunResult) -> bool {
    let has_new_cause = |scenario: &ScenarioResult| {
        let before = earlier
            .scenarios
            .iter()
            .filter(|old| old.name == scenario.name);
        let is_old = |rule: &str| {
            before
                .clone()
                .flat_map(|old| &old.findings)
                .any(|finding| finding.rule == rule)
        };
        let mut causes = scenario.causes().filter(|cause| cause.fails(true));
        causes.any(|cause| !is_old(&cause.rule) && !is_leak_rule(&cause.rule))
    };
    problem.scenarios.iter().all(|name| {
        reached(later, name)
            .is_some_and(|again| is_judged_everywhere(problem.rule) || !has_new_cause(again))
    })
}

#[cfg(test)]
mod tests {
    use super::base_name;

    #[test]
    fn only_a_version_is_left_out_of_a_name() {
        for (one, other) in [
            (
                "npx mcp-remote@0.1.2 {{url}}",
                "npx mcp-remote@latest {{url}}",
            ),
            ("acme-1.2", "acme-v1.10.3"),
            ("uvx acme==1.2", "uvx acme"),
            ("reference:no-state", "reference"),
        ] {
            assert_eq!(base_name(one), base_name(other));
        }
        assert_ne!(base_name("app1"), base_name("app2"));
        assert_ne!(base_name("app-1"), base_name("app-2"));
        assert_ne!(base_name("npx @acme/one"), base_name("npx @acme/two"));
    }
}
