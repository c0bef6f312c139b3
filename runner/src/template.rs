//! `{{name}}` placeholders. Values are filled in once, so a value never expands again.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

/// Placeholder values, by name.
#[derive(Debug, Clone, Default)]
pub struct Values(BTreeMap<String, String>);

impl Values {
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Fills the placeholders that have a value, and leaves the others as they are.
    pub fn fill(&self, text: &str) -> String {
        let mut filled = String::with_capacity(text.len());
        let mut copied = 0;
        for (span, name) in placeholders(text) {
            if let Some(value) = self.0.get(name) {
                filled.push_str(&text[copied..span.start]);
                filled.push_str(value);
                copied = span.end;
            }
        }
        filled + &text[copied..]
    }

    /// Fills every string and key of a JSON value.
    pub fn fill_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.fill(text).into(),
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, item)| (self.fill(key), self.fill_json(item)))
                .collect(),
            other => other.clone(),
        }
    }
}

impl From<BTreeMap<String, String>> for Values {
    fn from(values: BTreeMap<String, String>) -> Self {
        Self(values)
    }
}

/// Each placeholder in a text: where it is, and its name.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(|(start, _)| {
        let rest = text[start..].strip_prefix("{{")?;
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        (length > 0 && rest[length..].starts_with("}}"))
            .then(|| (start..start + length + 4, &rest[..length]))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn fills_beside_json_braces_and_only_once() {
        let values = Values::default().with("a", "{{b}}").with("b", "2");
        assert_eq!(
            values.fill(r#"{"x":{{{a}}}},{{b}},{{c}},{{"#),
            r#"{"x":{{{b}}}},2,{{c}},{{"#
        );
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
