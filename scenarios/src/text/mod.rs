//! Reads the TOML files that people write, with errors that point at the line.

mod encoding;
mod suggest;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use encoding::{MAX_BYTES, decode};
pub use suggest::did_you_mean;

use encoding::read_bytes;
use suggest::suggest_for;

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
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }

    /// Reads UTF-8 or UTF-16, with or without a byte order mark.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let name = path.display().to_string();
        let text = read_bytes(path).and_then(|bytes| decode(&bytes));
        text.map(|text| Self::new(&name, text))
            .map_err(|cause| FileError::whole(&name, cause))
    }

    /// Deserialises the text, suggesting the nearest key or value for an unknown one.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let hint = suggest_for(error.message()).or_else(|| self.typography_hint(span.start));
            let choices = (error.message() == "wanted string or table")
                .then(|| self.choices_at::<T>(span.clone()))
                .flatten();
            self.error_in(span, choices.as_deref().unwrap_or(error.message()), hint)
        })
    }

    /// toml lists the words that a key takes only when it is given a wrong word, so this gives it one.
    fn choices_at<T: DeserializeOwned>(&self, span: Range<usize>) -> Option<String> {
        let (before, after) = (self.text.get(..span.start)?, self.text.get(span.end..)?);
        let error = toml::from_str::<T>(&format!("{before}''{after}")).err()?;
        let choices = error.message().strip_prefix("unknown variant ``, ");
        choices.map(str::to_owned)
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
            .text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count();
        (
            before + 1,
            self.text.lines().nth(before).unwrap_or_default(),
        )
    }

    fn span(&self, path: &str) -> Range<usize> {
        let Ok(root) = DeTable::parse(&self.text) else {
            return 0..0;
        };
        let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
        let mut value = &root;
        for key in path.split('.') {
            let by_index = key
                .parse::<usize>()
                .ok()
                .and_then(|index| value.get_ref().get(index));
            let Some(child) = by_index.or_else(|| value.get_ref().get(key)) else {
                break;
            };
            value = child;
        }
        value.span()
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
        let snippet = Snippet::source(&self.text)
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
