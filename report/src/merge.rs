//! Joins the stored results that are parts of one run.

use std::collections::HashSet;

use crate::{RunResult, Shard, own_text};

/// Joins the results of one client that share no scenario, or are shards of one run. The others stay apart, to be compared.
pub fn merge(parts: Vec<RunResult>) -> Vec<RunResult> {
    let mut merged: Vec<(RunResult, Vec<Shard>)> = Vec::new();
    for part in parts {
        let shards = Vec::from_iter(part.info.shard);
        match merged
            .iter_mut()
            .find(|(run, seen)| run.is_continued_by(&part, seen))
        {
            Some((run, seen)) => {
                run.absorb(part);
                seen.extend(shards);
            }
            None => merged.push((part, shards)),
        }
    }
    let checked = merged.into_iter().map(|(mut run, shards)| {
        // One shard may be wanted by itself. Several that are not all would pass for the whole run.
        if let [only] = shards[..]
            && only.count() > 1
        {
            let note = own_text(format!("this is only shard {only} of a run")).into();
            if !run.notes.contains(&note) {
                run.notes.push(note);
            }
        } else if shards.len() > 1 && !Shard::are_all(&shards) {
            let present: Vec<_> = shards.iter().map(Shard::to_string).collect();
            let error = format!(
                "a shard's result is missing: there are results only for the shards {}",
                present.join(", ")
            );
            run.load_errors.push(own_text(error));
        }
        run
    });
    checked.collect()
}

impl RunResult {
    /// Whether `other` is a further part of this run, which already holds `shards`.
    fn is_continued_by(&self, other: &Self, shards: &[Shard]) -> bool {
        let ours: HashSet<_> = self
            .scenarios
            .iter()
            .map(|scenario| &scenario.name)
            .collect();
        let versions = self
            .info
            .client_version
            .as_ref()
            .zip(other.info.client_version.as_ref());
        // Each shard adds the scenario that judges a habit which it met, so shards may overlap.
        let is_other_shard = other.info.shard.is_some_and(|theirs| {
            let is_sibling = |ours: &Shard| ours.count() == theirs.count() && *ours != theirs;
            !shards.is_empty() && shards.iter().all(is_sibling)
        });
        let overlaps = other
            .scenarios
            .iter()
            .any(|scenario| ours.contains(&scenario.name));
        self.info.client == other.info.client
            && versions.is_none_or(|(ours, theirs)| ours == theirs)
            && (is_other_shard || !overlaps)
    }

    fn absorb(&mut self, other: Self) {
        self.info.shard = None;
        self.info.selected = self.info.selected.saturating_add(other.info.selected);
        self.info.strict |= other.info.strict;
        self.info.client_version = self
            .info
            .client_version
            .take()
            .or(other.info.client_version);
        self.duration_ms = self.duration_ms.saturating_add(other.duration_ms);
        self.interrupted |= other.interrupted;
        self.diagnosis = self.diagnosis.take().or(other.diagnosis);
        self.scenarios.extend(other.scenarios);
        self.scenarios
            .sort_by(|a, b| (&a.suite, &a.name, a.verdict).cmp(&(&b.suite, &b.name, b.verdict)));
        let with_doubles = self.scenarios.len();
        self.scenarios.dedup_by(|a, b| a.name == b.name);
        self.info.selected =
            (self.info.selected).saturating_sub(with_doubles - self.scenarios.len());
        add_new(&mut self.notes, other.notes);
        add_new(&mut self.load_errors, other.load_errors);
        add_new(&mut self.stale_baseline, other.stale_baseline);
    }
}

fn add_new<T: PartialEq>(ours: &mut Vec<T>, mut theirs: Vec<T>) {
    theirs.retain(|item| !ours.contains(item));
    ours.extend(theirs);
}
