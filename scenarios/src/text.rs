//! Reads the TOML files that people write, with errors that point at the line.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The size past which a file is refused.
pub const MAX_BYTES: u64 = 1 << 20;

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
            self.error_in(span, error.message(), hint)
        })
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

/// "did you mean `x`?", if one of the candidates is close to `word`.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    // Comparing takes time in proportion to both lengths, and nothing known is this long.
    let word = Some(word.to_lowercase()).filter(|word| word.len() <= 200)?;
    let scored = candidates.into_iter().map(|candidate| {
        let ends_alike = candidate.rsplit('/').next() == word.rsplit('/').next();
        (
            if ends_alike {
                1.0
            } else {
                strsim::normalized_damerau_levenshtein(&word, candidate)
            },
            candidate,
        )
    });
    let (_, best) = scored
        .filter(|(score, _)| *score >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{best}`?"))
}

/// Reads the word and the choices out of serde's "unknown field `a`, expected one of `b`, `c`".
fn suggest_for(message: &str) -> Option<String> {
    let mut quoted = message
        .strip_prefix("unknown ")?
        .split('`')
        .skip(1)
        .step_by(2)
        .peekable();
    let word = quoted.next()?;
    if quoted.peek().is_some() {
        return did_you_mean(word, quoted);
    }
    // serde lists no choices for a table that flattens a request pattern.
    let schemas = [
        schemars::schema_for!(authstage_wire::Trigger),
        schemars::schema_for!(crate::Count),
    ];
    let keys = schemas
        .iter()
        .filter_map(|schema| schema.get("properties")?.as_object())
        .flat_map(|keys| keys.keys());
    did_you_mean(word, keys.map(String::as_str))
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let cannot_read = |error| format!("cannot read the file: {error}");
    // Opening a FIFO would wait for a writer.
    if !path.metadata().map_err(cannot_read)?.is_file() {
        return Err("this is not a regular file".into());
    }
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(cannot_read)?;
    file.take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(cannot_read)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!(
            "the file is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        ));
    }
    Ok(bytes)
}

/// The text of a file in UTF-8 or UTF-16, without its byte order mark and with Unix line ends.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err("the file is UTF-32; save it as UTF-8".into());
        }
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = 1 + bytes[..error.utf8_error().valid_up_to()]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count();
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?,
    };
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| "the file is broken UTF-16; save it as UTF-8".into())
}
