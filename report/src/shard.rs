//! One job's share of a run that is spread over a CI matrix.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The `index`th of `count` parts, counted from 1. It is written `2/3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Deals `items` out in turn, so that each shard gets its share of every suite.
    pub fn pick<T>(self, items: Vec<T>) -> Vec<T> {
        items
            .into_iter()
            .skip(self.index - 1)
            .step_by(self.count)
            .collect()
    }

    /// How many shards make the whole.
    pub fn count(self) -> usize {
        self.count
    }

    /// Whether these are every shard of one split.
    pub(crate) fn are_all(shards: &[Self]) -> bool {
        let is_whole = |count| (1..=count).all(|index| shards.contains(&Self { index, count }));
        shards.iter().any(|shard| is_whole(shard.count))
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .map(|(index, count)| (index.parse(), count.parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err("a shard is I/N with I from 1 to N, such as 2/3"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn only_a_part_of_a_whole_is_a_shard(index in 0..5usize, count in 0..5usize, tail in "(/|x| )?") {
            let text = format!("{index}/{count}{tail}");
            let is_legal = tail.is_empty() && (1..=count).contains(&index);
            let parsed = text.parse::<Shard>().ok().map(String::from);
            prop_assert_eq!(parsed, is_legal.then_some(text));
        }
    }
}
