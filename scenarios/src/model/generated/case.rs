//! One generated scenario, before it is written out.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::model::cases::{text_of, with_cases};
use crate::model::entry::{Entry, Maker};

pub(super) struct Case {
    name: String,
    /// The clause or the evidence that it rests on.
    source: String,
    /// The parts of a table, which are laid over each other in turn.
    layers: Vec<&'static Table>,
    /// The last layer.
    own: Table,
}

impl Case {
    pub fn new(name: String, summary: String, source: &str, layers: Vec<&'static Table>) -> Self {
        Self::of_layers(&name, source, layers).with("summary", summary)
    }

    /// A case whose summary is in one of its layers.
    pub fn of_layers(name: &str, source: &str, layers: Vec<&'static Table>) -> Self {
        Self {
            name: name.replace('_', "-").to_lowercase(),
            source: source.to_owned(),
            layers,
            own: Table::new(),
        }
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.own.insert(key.into(), value.into());
        self
    }

    pub fn into_entry(self, suite: &str) -> Entry {
        let name = self.name.clone();
        let make = move || {
            let table = with_cases(Table::new(), &[&self.layers[..], &[&self.own]].concat())?;
            let text = text_of(table).map_err(|error| error.to_string())?;
            Ok(format!("# {}\n{text}", self.source))
        };
        Entry::generated(suite, &name, Maker(Arc::new(make)))
    }
}

/// Reads a table of the protocol. They are compiled in, and every test run reads them.
pub(super) fn read<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| panic!("in scenarios/protocol: {error}"))
}

pub(super) fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Table(
        entries
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
    )
}
