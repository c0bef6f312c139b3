//! Reads the TOML files that people write, with errors that point at the line.

mod derived;
mod encoding;
mod mismatch;
mod schema;
mod suggest;

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(crate) use derived::Move;
pub use encoding::{MAX_BYTES, decode};
pub use mismatch::Mismatch;
pub use suggest::did_you_mean;

use derived::Written;
use encoding::read_bytes;

/// Why a file could not be used. It displays as a snippet of the file, where there is a place to show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileError {
    pub file: String,
    /// Counted from 1.
    pub line: Option<usize>,
    pub message: String,
    rendered: String,
}

impl FileError {
    /// An error about the file as a whole.
    pub fn whole(file: &str, message: impl fmt::Display) -> Self {
        let rendered = format!("{}: {message}", file.escape_debug());
        Self {
            file: file.to_owned(),
            line: None,
            message: message.to_string(),
            rendered,
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for FileError {}

/// The text of a file, kept beside its value so that a key can be traced to its line.
#[derive(Debug, Clone, Default)]
pub struct Source {
    /// The path to show.
    pub name: String,
    pub text: String,
    /// The file as it was written, if `text` was put together from parts of it.
    written: Option<Written>,
}

impl Source {
    /// What a path in the file is relative to.
    pub fn folder(&self) -> &Path {
        Path::new(&self.name).parent().unwrap_or(Path::new(""))
    }

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            written: None,
        }
    }

    /// A text that was put together from parts of the file `written`, at whose lines it points.
    pub(crate) fn derived(name: &str, text: String, written: Arc<str>, moves: Vec<Move>) -> Self {
        Self {
            written: Some(Written {
                text: written,
                moves,
            }),
            ..Self::new(name, text)
        }
    }

    /// Whether `text` was put together from parts of the file, as that of a case is.
    pub fn is_derived(&self) -> bool {
        self.written.is_some()
    }

    /// The text whose lines are shown.
    fn shown(&self) -> &str {
        self.written
            .as_ref()
            .map_or(&self.text, |written| &written.text)
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let name = path.display().to_string();
        let text = read_bytes(path).and_then(|bytes| decode(&bytes));
        text.map(|text| Self::new(&name, text))
            .map_err(|cause| FileError::whole(&name, cause))
    }

    /// Reads the text as a `T`. The error suggests the nearest key or value for an unknown one.
    pub fn parse<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, FileError> {
        let error = match self.deserialize() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        match Mismatch::first::<T>(&self.deserialize()?) {
            Some(mismatch) => Err(self.error_of(mismatch)),
            None => Err(error),
        }
    }

    /// The top-level table, whatever its keys are.
    pub fn table(&self) -> Result<toml::Table, FileError> {
        self.deserialize()
    }

    pub(crate) fn deserialize<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        toml::from_str(&self.text).map_err(|error| {
            let span = match &self.written {
                Some(_) => self.span("name"),
                None => error.span().unwrap_or(0..0),
            };
            let hint = self.typography_hint(span.start);
            self.error_in(span, error.message(), hint)
        })
    }

    /// A warning for each of the first keys that reading the text as a `T` passes over.
    pub(crate) fn ignored_keys<T: JsonSchema>(
        &self,
        limit: usize,
    ) -> Result<Vec<FileError>, FileError> {
        let ignored = Mismatch::ignored_keys::<T>(&self.deserialize()?, limit);
        Ok(ignored.into_iter().map(|key| self.error_of(key)).collect())
    }

    fn error_of(&self, mismatch: Mismatch) -> FileError {
        let (key, value) = self.spans(mismatch.path.iter().map(String::as_str));
        let span = if mismatch.is_in_key { key } else { value };
        let hint = mismatch.hint.or_else(|| self.typography_hint(span.start));
        self.error_in(span, &mismatch.message, hint)
    }

    /// An error at a dotted path such as `step.2.do`, or at the nearest parent that exists.
    pub fn error(&self, path: &str, message: impl fmt::Display, hint: Option<String>) -> FileError {
        self.error_in(self.span(path), &message.to_string(), hint)
    }

    /// The number and the text of the line that holds a dotted path.
    pub fn line(&self, path: &str) -> (usize, &str) {
        self.line_at(self.span(path).start)
    }

    fn line_at(&self, offset: usize) -> (usize, &str) {
        let before = self
            .shown()
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count();
        (
            before + 1,
            self.shown().lines().nth(before).unwrap_or_default(),
        )
    }

    fn span(&self, dotted: &str) -> Range<usize> {
        let (_, value) = self.spans(dotted.split('.'));
        value
    }

    /// Where the key and the value at a path are written, or those of the nearest parent that exists.
    fn spans<'a>(&self, path: impl Iterator<Item = &'a str>) -> (Range<usize>, Range<usize>) {
        let mut path = Vec::from_iter(path.map(String::from));
        if let Some(written) = &self.written {
            path = written.place_of(path);
        }
        let Ok(root) = DeTable::parse(self.shown()) else {
            return (0..0, 0..0);
        };
        let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
        let (mut key_span, mut value) = (0..0, &root);
        for part in path.iter().map(String::as_str) {
            let child = match value.get_ref() {
                DeValue::Table(table) => table
                    .get_key_value(part)
                    .map(|(key, child)| (key.span(), child)),
                DeValue::Array(items) => {
                    let item = part.parse().ok().and_then(|index: usize| items.get(index));
                    item.map(|item| (item.span(), item))
                }
                _ => None,
            };
            let Some(child) = child else { break };
            (key_span, value) = child;
        }
        (key_span, value.span())
    }

    fn typography_hint(&self, offset: usize) -> Option<String> {
        let (_, line) = self.line_at(offset);
        let odd = line
            .chars()
            .find(|c| "“”‘’\u{a0}\u{200b}\u{feff}".contains(*c))?;
        Some(format!(
            "the line holds U+{:04X}; TOML takes only plain quotes and spaces",
            u32::from(odd)
        ))
    }

    fn error_in(&self, span: Range<usize>, message: &str, hint: Option<String>) -> FileError {
        let snippet = Snippet::source(self.shown())
            .path(&self.name)
            .annotation(AnnotationKind::Primary.span(span.clone()));
        let help = hint
            .iter()
            .map(|hint| Level::HELP.message(hint.escape_debug().to_string()));
        let group = Level::ERROR
            .no_name()
            .primary_title(message)
            .element(snippet)
            .elements(help);
        FileError {
            file: self.name.clone(),
            line: Some(self.line_at(span.start).0),
            message: hint.map_or_else(|| message.to_owned(), |hint| format!("{message} ({hint})")),
            rendered: Renderer::plain().render(&[group]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_key_is_traced_to_its_line(comments in prop::collection::vec("[é“a ]{0,4}", 1..5)) {
            let step = |comment| format!("[[step]] #{comment}\ndo = 'login'\n");
            let source = Source::new("file", comments.iter().map(step).collect::<String>());
            for index in 0..comments.len() {
                let found = source.line(&format!("step.{index}.do"));
                prop_assert_eq!(found, (2 * index + 2, "do = 'login'"));
            }
        }

        #[test]
        fn any_broken_file_is_blamed_at_one_of_its_lines(
            text in "(summary|step|do|\\[|\\]|=|\\.|'|\"|\\{|é|“|`|\n| |\t|1){0,16}",
        ) {
            let error = Source::new("file", &text).parse::<crate::model::ScenarioFile>().err();
            if let Some(error) = error {
                prop_assert!(error.line.is_some_and(|line| line <= text.split('\n').count()));
                prop_assert!(error.to_string().contains("file"));
            }
        }
    }
}
