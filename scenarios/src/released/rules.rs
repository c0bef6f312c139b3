use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::convert::convert;
use super::expect::Rule;
use crate::model;
use crate::shared::RuleId;

/// Every built-in rule, by id. One whose check is newer than [`Check`](super::Check) has none here.
pub fn rule_book() -> &'static BTreeMap<RuleId, Rule> {
    static BOOK: LazyLock<BTreeMap<RuleId, Rule>> = LazyLock::new(|| {
        let released = |(id, rule): (&RuleId, &model::Rule)| {
            let unchecked = || {
                convert(&model::Rule {
                    check: None,
                    race: None,
                    ..rule.clone()
                })
            };
            Some((id.clone(), convert(rule).or_else(|_| unchecked()).ok()?))
        };
        model::rule_book().iter().filter_map(released).collect()
    });
    &BOOK
}
