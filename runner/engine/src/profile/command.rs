//! One command of a profile: a string, an array or a table.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use authstage_wire::placeholder::names;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A program to run and how to talk to it, or a request from the user's browser.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    #[serde(default)]
    pub run: Argv,
    /// In place of `run`: a URL that the user's browser visits, and follows to its end.
    pub open: Option<String>,
    /// In place of `run`: one request with that browser's cookies, such as `POST http://localhost:{{port}}/call`.
    pub http: Option<String>,
    /// `http`: more headers.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// `http`: a body in JSON.
    pub json: Option<String>,
    /// `http`: a form.
    pub form: Option<Form>,
    /// `open` and `http`: new placeholders, each taken from the reply.
    #[serde(default)]
    pub capture: BTreeMap<String, Capture>,
    /// Runs it on a terminal.
    #[serde(default)]
    pub pty: bool,
    /// What to type at its prompts.
    #[serde(default)]
    pub answers: Vec<Answer>,
    /// What to wait for on its screen and then type, in order. It implies `pty`.
    #[serde(default)]
    pub script: Vec<Cue>,
    /// `status`: output that means connected. Without it, exit code 0 does.
    pub connected: Option<Pattern>,
    /// `start`: output that means ready, for a daemon that stays in the foreground.
    pub ready: Option<Pattern>,
    /// JSON lines to exchange with it. The command is ended after the last.
    #[serde(default)]
    pub dialogue: Vec<Line>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub on: Pattern,
    pub send: String,
    /// Types it only the first time, for a prompt that is drawn again and again.
    #[serde(default)]
    pub once: bool,
}

/// Something that happens on the stage.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StageEvent {
    TokenIssued,
    TokenRevoked,
    ToolsListed,
    ToolRan,
    /// The scripted model has given its last word on a prompt.
    ModelAnswered,
}

/// One line of a script.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cue {
    /// Waits until the screen matches.
    pub wait: Option<Pattern>,
    /// Waits until this has happened since the command began. With `wait`, whichever comes first will do.
    pub event: Option<StageEvent>,
    /// What to type then. If the last line has none, the command is ended after it.
    pub send: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a table of fields, or a text such as \"user={{user}}\""
)]
pub enum Form {
    Fields(BTreeMap<String, String>),
    Encoded(String),
}

/// A JSON pointer, which starts with `/`, or else a regular expression with a group.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Capture {
    Pointer(String),
    Group(Pattern),
}

impl TryFrom<String> for Capture {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with('/') {
            return Ok(Self::Pointer(text));
        }
        let pattern = Pattern::try_from(text)?;
        match pattern.0.captures_len() {
            1 => Err(
                "give a JSON pointer, which starts with `/`, or a pattern with a (group)".into(),
            ),
            _ => Ok(Self::Group(pattern)),
        }
    }
}

/// One turn of a dialogue.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub send: String,
    /// Waits for a JSON line of stdout that matches.
    pub until: Option<Pattern>,
    /// New placeholders, each taken from that line by a JSON pointer.
    #[serde(default)]
    pub capture: BTreeMap<String, String>,
    /// Takes the turn again, shortly, while that line also matches this.
    pub repeat_while: Option<Pattern>,
}

/// A regular expression, matched with colour codes removed.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let cause = |error: regex::Error| {
            error
                .to_string()
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .to_owned()
        };
        Regex::new(&text)
            .map(Self)
            .map_err(|error| format!("not a regular expression: {}", cause(error)))
    }
}

/// A program and its arguments, with placeholders still in them. It is empty only in a web command.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Words")]
pub struct Argv(pub Vec<String>);

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a command line, or an array of its words"
)]
enum Words {
    /// Split as a shell would split it. No shell runs.
    Line(String),
    Array(Vec<String>),
}

impl TryFrom<Words> for Argv {
    type Error = String;

    fn try_from(words: Words) -> Result<Self, String> {
        let words = match words {
            Words::Line(line) => {
                shlex::split(&line).ok_or("the command has a quote that is not closed")?
            }
            Words::Array(words) => words,
        };
        match words.first() {
            Some(program) if !program.is_empty() => Ok(Self(words)),
            _ => Err("the command is empty".into()),
        }
    }
}

impl Command {
    /// Splits a command line as a shell would.
    pub fn from_line(line: &str) -> Result<Self, String> {
        Argv::try_from(Words::Line(line.into())).map(Self::from)
    }

    /// Every text of the command that may hold placeholders.
    pub fn templates(&self) -> impl Iterator<Item = &String> {
        let sent = self
            .answers
            .iter()
            .map(|answer| &answer.send)
            .chain(self.dialogue.iter().map(|line| &line.send));
        let typed = self.script.iter().flat_map(|cue| &cue.send);
        let form = self.form.iter().flat_map(|form| match form {
            Form::Fields(fields) => Vec::from_iter(fields.values()),
            Form::Encoded(text) => vec![text],
        });
        let request = [&self.open, &self.http, &self.json].into_iter().flatten();
        let request = request.chain(self.headers.values()).chain(form);
        self.run.0.iter().chain(sent).chain(typed).chain(request)
    }

    /// Whether it is a request from the browser, and no program.
    pub fn is_web(&self) -> bool {
        self.open.is_some() || self.http.is_some()
    }

    pub fn has_terminal(&self) -> bool {
        self.pty || !self.script.is_empty()
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        self.templates()
            .any(|text| names(text).any(|name| name == placeholder))
    }
}

impl From<Argv> for Command {
    fn from(run: Argv) -> Self {
        Self {
            run,
            ..Self::default()
        }
    }
}

/// What a key of `[commands]` holds. More than one is for `prepare`, or has an `open` or an `http`.
#[derive(Debug, Clone)]
pub struct Commands(pub Vec<Command>);

// An untagged enum would lose the position and the cause of an error inside a table.
impl<'de> Deserialize<'de> for Commands {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyForm).map(Self)
    }
}

struct AnyForm;

impl<'de> Visitor<'de> for AnyForm {
    type Value = Vec<Command>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a command line, an array of its words, or a table with `run`, `open` or `http`",
        )
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<Self::Value, E> {
        Ok(vec![Command::from_line(line).map_err(E::custom)?])
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Ok(vec![Command::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Self::Value, A::Error> {
        let items = serde_json::Value::deserialize(SeqAccessDeserializer::new(seq))?;
        let commands = if items[0].is_object() {
            Vec::deserialize(items)
        } else {
            Argv::deserialize(items).map(|argv| vec![argv.into()])
        };
        commands.map_err(de::Error::custom)
    }
}

impl JsonSchema for Commands {
    fn schema_name() -> Cow<'static, str> {
        "Commands".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [
            generator.subschema_for::<Argv>(),
            generator.subschema_for::<Command>(),
            generator.subschema_for::<Vec<Command>>(),
        ]})
    }
}
