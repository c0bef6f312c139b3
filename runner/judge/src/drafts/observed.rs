//! What the wire proves beside the scenario's own point.

use std::collections::{HashMap, HashSet};

use authstage_scenarios::model::RuleId;

use crate::departure::Departure;
use crate::draft::{Draft, Origin};
use crate::model::Conduct;

/// A client could make up any number of parameters, and get each of them wrong.
const MAX_MISTAKES_OF_RULE: usize = 20;

/// Gives each draft the mistake of the departure that it points at, or else its rule's first.
pub(super) fn name_mistakes(drafts: &mut [Draft], conduct: &Conduct<'_>) {
    let flaws = conduct.history.requests().flat_map(|sent| &sent.flaws);
    let all = flaws.chain(&conduct.departures);
    let named = all.filter_map(|it| Some((it.mistake.as_ref()?, it.kind.rule_id()?, it)));
    let named = Vec::from_iter(named);
    for draft in drafts {
        let here = &draft.violation;
        let distance = |it: &Departure| {
            let is_elsewhere = (it.request != here.request, it.step != here.step);
            (is_elsewhere, it.message != here.message)
        };
        let of_rule = named.iter().filter(|(_, rule, _)| *rule == draft.rule);
        let nearest = of_rule.min_by_key(|(_, _, departure)| distance(departure));
        if let Some((mistake, _, _)) = nearest {
            draft.mistake = Some((*mistake).clone());
        }
    }
}

/// A draft for each mistake that the wire proves, and that `drafts` do not report. A live stage has
/// no baseline, so it tells of a habit once, and of anything else once in each step.
pub(super) fn drafts_beside(drafts: &[Draft], conduct: &Conduct<'_>, is_live: bool) -> Vec<Draft> {
    let mut told = HashMap::<RuleId, HashSet<_>>::new();
    for own in drafts.iter().filter(|draft| !draft.is_added()) {
        let mistakes = told.entry(own.rule.clone()).or_default();
        mistakes.insert(own.mistake.clone().filter(|_| !is_live));
    }
    let mut of_live_steps = HashSet::new();
    let proved = conduct.departures.iter().filter(|it| it.is_proved);
    let drafts = proved.filter_map(|departure| {
        let rule = departure.kind.rule_id()?;
        let mistake = departure.mistake.clone().filter(|_| !is_live);
        let mistakes = told.entry(rule.clone()).or_default();
        let is_new = match is_live && !departure.kind.is_habit() {
            true => of_live_steps.insert((departure.kind, departure.step)),
            false => mistakes.len() < MAX_MISTAKES_OF_RULE && mistakes.insert(mistake),
        };
        is_new.then(|| Draft::of(rule, departure.clone(), Origin::Test))
    });
    drafts.collect()
}
