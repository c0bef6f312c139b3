//! Finds where a document departs from its type's schema.
//!
//! serde decides whether a document is valid. The schema only explains a refusal, because it has
//! the keys and words of each place as lists, where serde's error has them in a sentence or not at all.

use schemars::{JsonSchema, schema_for};
use serde_json::Value;

use super::schema::Allowed;
use super::suggest::did_you_mean;

/// A key or a value that the schema has no place for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The keys and indexes that lead to it.
    pub path: Vec<String>,
    /// True if the last key of the path is at fault, and false if its value is.
    pub is_in_key: bool,
    pub message: String,
    pub hint: Option<String>,
}

impl Mismatch {
    /// The first part of `document` that keeps it from being a `T`, if the schema shows one.
    pub fn first<T: JsonSchema>(document: &Value) -> Option<Self> {
        Search::run::<T>(document, Wanted::Errors, 1).pop()
    }

    /// The first keys of `document` that reading it as a `T` passes over.
    pub(super) fn ignored_keys<T: JsonSchema>(document: &Value, limit: usize) -> Vec<Self> {
        Search::run::<T>(document, Wanted::IgnoredKeys, limit)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Errors,
    IgnoredKeys,
}

struct Search {
    wanted: Wanted,
    limit: usize,
    path: Vec<String>,
    found: Vec<Mismatch>,
}

impl Search {
    fn run<T: JsonSchema>(document: &Value, wanted: Wanted, limit: usize) -> Vec<Mismatch> {
        let mut search = Self {
            wanted,
            limit,
            path: Vec::new(),
            found: Vec::new(),
        };
        search.visit(document, &Allowed::at_root(schema_for!(T).as_value()));
        search.found
    }

    fn visit(&mut self, value: &Value, allowed: &Allowed) {
        if value.is_null() || allowed.is_anything() {
            return;
        }
        let fitting = allowed.fitting(value);
        match value {
            Value::Object(table) if !fitting.is_nothing() => {
                for (key, child) in table {
                    self.path.push(key.clone());
                    match fitting.for_key(key) {
                        for_key if for_key.is_nothing() => self.note_unknown_key(key, &fitting),
                        for_key => self.visit(child, &for_key),
                    }
                    self.path.pop();
                }
            }
            Value::Array(items) if !fitting.is_nothing() => {
                let for_item = fitting.for_item();
                for (index, item) in items.iter().enumerate() {
                    self.path.push(index.to_string());
                    self.visit(item, &for_item);
                    self.path.pop();
                }
            }
            _ if self.wants(Wanted::Errors) => self.check_value(value, allowed),
            _ => {}
        }
    }

    fn check_value(&mut self, value: &Value, allowed: &Allowed) {
        let (message, hint) = match (allowed.words(), value.as_str(), allowed.type_in_words()) {
            (Some(words), Some(word), _) if words.contains(&word) => return,
            (Some(words), Some(word), _) => (
                format!(
                    "unknown value `{}`, expected {}",
                    word.escape_debug(),
                    one_of(&words)
                ),
                did_you_mean(word, words),
            ),
            (Some(words), None, _) => (format!("expected {}", one_of(&words)), None),
            (None, _, Some(kind)) if allowed.fitting(value).is_nothing() => {
                (format!("expected {kind}"), None)
            }
            (None, ..) => return,
        };
        self.note(false, message, hint);
    }

    fn note_unknown_key(&mut self, key: &str, table: &Allowed) {
        let (shown, is_ignored) = (key.escape_debug(), table.ignores_unknown_keys());
        let message = if is_ignored && self.wants(Wanted::IgnoredKeys) {
            format!("unknown key `{shown}` is ignored")
        } else if !is_ignored && self.wants(Wanted::Errors) {
            format!(
                "unknown field `{shown}`, expected {}",
                one_of(&table.keys())
            )
        } else {
            return;
        };
        self.note(true, message, did_you_mean(key, table.keys()));
    }

    fn wants(&self, kind: Wanted) -> bool {
        self.wanted == kind && self.found.len() < self.limit
    }

    fn note(&mut self, is_in_key: bool, message: String, hint: Option<String>) {
        self.found.push(Mismatch {
            path: self.path.clone(),
            is_in_key,
            message,
            hint,
        });
    }
}

fn one_of(words: &[&str]) -> String {
    match words {
        [only] => format!("`{only}`"),
        [one, other] => format!("`{one}` or `{other}`"),
        _ => format!("one of `{}`", words.join("`, `")),
    }
}
