//! Reads `tests/catalogue/catches.txt`.

use std::collections::BTreeSet;

use authstage_reference_client::{bugs, habits};

const TABLE: &str = include_str!("../../catalogue/catches.txt");
pub const NO_BUG: &str = "none";

pub struct Row {
    /// The bugs and habits that are on, joined by `+`.
    pub client: &'static str,
    pub scenario: &'static str,
    pub rule: &'static str,
    /// The rule is only reported, so the row shows no catch.
    pub is_note: bool,
    /// The wire shows the rule to be broken, and the scenario's verdict is left alone.
    pub is_observed: bool,
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
    pub only_in_combination: Vec<&'static str>,
}

pub fn table() -> Table {
    let known = BTreeSet::from_iter(
        [bugs(), habits()]
            .concat()
            .into_iter()
            .map(|(name, _)| name),
    );
    let mut table = Table::default();
    for line in TABLE
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let words = Vec::from_iter(line.split_whitespace());
        let (client, scenario, rule, mark) = match words[..] {
            [bug, "only-in-combination"] if known.contains(bug) => {
                table.only_in_combination.push(bug);
                continue;
            }
            [bug, scenario, rule] => (bug, scenario, rule, ""),
            [bug, scenario, rule, mark @ ("note" | "observed")] => (bug, scenario, rule, mark),
            _ => panic!("not a row: {line}"),
        };
        let (is_note, is_observed) = (mark == "note", mark == "observed");
        assert!(
            client.split('+').all(|name| known.contains(name)) || (client == NO_BUG && is_note),
            "no such bug or habit: {line}"
        );
        table.rows.push(Row {
            client,
            scenario,
            rule,
            is_note,
            is_observed,
        });
    }
    table
}
