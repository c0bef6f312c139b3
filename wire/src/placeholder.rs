//! `{{name}}` placeholders, in faults, patterns and profiles alike.
//!
//! Text is filled in one pass, so a value is never read as a placeholder itself. A name with no
//! value stays as it is written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Pattern;
use crate::fault::spelled;

/// The names that a fault fills from its request, and that a stage therefore does not list.
pub const OF_A_REQUEST: [&str; 3] = ["rpc_id", "self", "presented"];

/// Where the values of placeholders come from.
pub trait Fill {
    fn lookup(&self, name: &str) -> Option<Value>;

    fn fill(&self, text: &str) -> String {
        let mut filled = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, name, after)) = split(rest) {
            filled.push_str(before);
            match self.lookup(name) {
                Some(value) => filled.push_str(&spelled(&value)),
                None => filled.extend(["{{", name, "}}"]),
            }
            rest = after;
        }
        filled + rest
    }

    /// Fills every string and key. A placeholder that is a whole string keeps its value's type.
    fn fill_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => match split(text) {
                Some(("", name, "")) => self.lookup(name).unwrap_or_else(|| value.clone()),
                _ => self.fill(text).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(map) => (map.iter())
                .map(|(key, value)| (self.fill(key), self.fill_json(value)))
                .collect(),
            scalar => scalar.clone(),
        }
    }

    fn fill_pattern(&self, pattern: &Pattern) -> Pattern {
        let filled = serde_json::to_value(pattern)
            .and_then(|json| serde_json::from_value(self.fill_json(&json)));
        filled.unwrap_or_else(|_| pattern.clone())
    }
}

/// Text values, by name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Values(pub BTreeMap<String, String>);

impl Values {
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// Empty for a name with no value.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl Fill for Values {
    fn lookup(&self, name: &str) -> Option<Value> {
        self.0.get(name).map(|value| value.as_str().into())
    }
}

/// The placeholders of a text whose names are plain words. Other braces may well be JSON.
pub fn names(mut text: &str) -> impl Iterator<Item = &str> {
    let all = std::iter::from_fn(move || {
        let (_, name, after) = split(text)?;
        text = after;
        Some(name)
    });
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    all.filter(move |name| !name.is_empty() && name.chars().all(is_word))
}

/// What is before the first placeholder, that one's name, and what is after.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let first_open = text.find("{{")?;
    let close = first_open + text[first_open..].find("}}")?;
    let open = text[..close].rfind("{{")?;
    Some((&text[..open], &text[open + 2..close], &text[close + 2..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn fills_beside_json_braces_and_only_once() {
        let values = Values::default().with("a", "{{b}}").with("b", "2");
        let text = r#"{"x":{{{a}}}},{{b}},{{c}},{{"y":1}},{{"#;
        assert_eq!(values.fill(text), r#"{"x":{{{b}}}},2,{{c}},{{"y":1}},{{"#);
        assert!(names(text).eq(["a", "b", "c"]));
    }

    proptest! {
        #[test]
        fn only_a_known_placeholder_changes(before in "[{}é b]*", after in "[{}é b]*", value in ".*") {
            let values = Values::default().with("a", &value);
            let filled = values.fill(&format!("{before}{{{{a}}}}{after}"));
            prop_assert_eq!(filled, format!("{before}{value}{after}"));
        }
    }
}
