//! Tells many calls that are each refused once from one that is sent again and again.

use std::collections::HashSet;

use authstage_scenarios::model::{Count, Expect, Test, rule_book};
use authstage_wire::{Exchange, SecretId};

use crate::traffic::issued;

/// More different messages than this are one loop that gives each resend a new id.
const MOST_AT_ONCE: usize = 200;

/// A rule that counts the resends of one call, with room for each call that the step shows.
pub(super) fn for_each_caller(rule: &str, step: &[&Exchange]) -> Option<Expect> {
    let Test::Count(count) = rule_book().get(&rule.into())?.test()? else {
        return None;
    };
    let new_tokens: HashSet<SecretId> = step.iter().flat_map(|it| issued(it)).collect();
    let first_tries: HashSet<_> = (step.iter().filter(|it| count.pattern.matches(it)))
        .filter(|it| it.request.bearer.is_none_or(|it| !new_tokens.contains(&it)))
        .map(|it| &it.request.body)
        .collect();
    let callers = Some(first_tries.len()).filter(|it| (2..=MOST_AT_ONCE).contains(it))?;
    Some(Expect {
        count: Some(Count {
            max: count.max.map(|max| max * callers),
            ..count.clone()
        }),
        ..Expect::new(rule)
    })
}
