//! `combinations`: each setting of the servers, alone and with each other one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;
use toml::Table;

use super::case::{Case, read};

static TABLE: LazyLock<Combinations> =
    LazyLock::new(|| read(include_str!("../../../protocol/combinations.toml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Combinations {
    scenario: Table,
    if_legal: Table,
    /// What differs where a server asks for more than the specs allow it to.
    if_bent: Table,
    /// The settings that are not combined, each with the reason.
    left_out: BTreeMap<String, String>,
    factor: Vec<Factor>,
}

/// Settings of which a server has one at a time.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Factor {
    name: String,
    choice: Vec<Choice>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    name: String,
    /// Follows "with".
    title: String,
    /// The clause that allows it. One that none does has `evidence`.
    clause: Option<String>,
    evidence: Option<String>,
    /// The factors and the choices that it cannot be combined with, or `*` for all.
    #[serde(default)]
    without: Vec<String>,
    scenario: Table,
}

/// Each key of `[as]` and `[mcp]` that the table sets or leaves out on purpose, such as `as.dcr`.
pub fn covered_settings() -> BTreeSet<String> {
    let mut keys = BTreeSet::from_iter(TABLE.left_out.keys().cloned());
    for (_, choice) in choices() {
        for server in ["as", "mcp"] {
            let settings = choice.scenario.get(server).and_then(|it| it.as_table());
            keys.extend(
                settings
                    .into_iter()
                    .flat_map(Table::keys)
                    .map(|key| format!("{server}.{key}")),
            );
        }
    }
    keys
}

pub(super) fn cases() -> Vec<Case> {
    let all = Vec::from_iter(choices());
    let mut cases = Vec::new();
    for (index, one) in all.iter().enumerate() {
        cases.push(case_of(&[one.1]));
        for other in all[index + 1..]
            .iter()
            .filter(|other| allows(one, other) && allows(other, one))
        {
            let singles = [one, other].map(|(_, choice)| format!("combinations/{}", choice.name));
            cases.push(case_of(&[one.1, other.1]).with("builds_on", singles.to_vec()));
        }
    }
    cases
}

type Chosen = (&'static Factor, &'static Choice);

fn choices() -> impl Iterator<Item = Chosen> {
    (TABLE.factor.iter())
        .flat_map(|factor| factor.choice.iter().map(move |choice| (factor, choice)))
}

fn allows((factor, choice): &Chosen, (other_factor, other): &Chosen) -> bool {
    let names = ["*", &other_factor.name, &other.name];
    factor.name != other_factor.name
        && !(choice.without.iter()).any(|name| names.contains(&name.as_str()))
}

fn case_of(choices: &[&'static Choice]) -> Case {
    let joined = |part: fn(&Choice) -> &str, between| {
        Vec::from_iter(choices.iter().map(|it| part(it))).join(between)
    };
    let summary = format!(
        "Login, refresh, call and logout work with {}",
        joined(|it| &it.title, ", and with ")
    );
    let source = joined(
        |it| {
            it.clause
                .as_ref()
                .or(it.evidence.as_ref())
                .map_or("", String::as_str)
        },
        "; ",
    );
    let mut layers = vec![&TABLE.scenario];
    layers.extend(choices.iter().map(|choice| &choice.scenario));
    layers.push(match choices.iter().all(|choice| choice.clause.is_some()) {
        true => &TABLE.if_legal,
        false => &TABLE.if_bent,
    });
    Case::new(joined(|it| &it.name, "+"), summary, &source, layers)
}
