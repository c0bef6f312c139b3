//! What became of a client's problems between two of its runs.

use serde::Serialize;

use crate::problem::Problem;
use crate::{Fix, FixState, RunResult};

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
        let mut changes = Self::default();
        for old in &before {
            match Fix::of(old, earlier, later, &after).state {
                FixState::Fixed => changes.fixed.push(old.clone()),
                FixState::NotTested => changes.not_retested.push(old.clone()),
                FixState::Remains => {}
            }
        }
        for new in after {
            let was_tested = |name: &&str| earlier.reached(name).is_some();
            if before.iter().any(|old| old.is_same_as(&new)) {
                changes.unchanged.push(new);
            } else if new.scenarios.iter().any(was_tested) {
                changes.new.push(new);
            } else {
                changes.not_tested_before.push(new);
            }
        }
        Some(changes)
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
