//! A change to the profile or the options that may get a client further.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use authstage_engine::profile::{Answer, BrowserKind, Command, Pattern};
use authstage_engine::{Attachment, ClientSpec};
use authstage_fake_as::Settings;
use authstage_judge::record::Verb;
use authstage_scenarios::model::Ability;
use serde_json::{Map, Value};

use crate::cli::attach::Attach;

/// The stage's proxy answers for this name, which no real host can have.
const URL_OFF_LOOPBACK: &str = "https://mcp.example.test/mcp";

#[derive(Debug, Clone, PartialEq)]
pub enum Cure {
    /// The stage is fitted to the client's habits, as `run` would do by itself.
    Habits,
    Terminal(Verb),
    Answer {
        verb: Verb,
        prompt: String,
        keys: &'static str,
    },
    /// `start` stays in the foreground, and these words of its output mean that it is ready.
    Ready(String),
    Keyring,
    Chromium,
    PlainHttp,
    /// For a client that refuses a server on loopback.
    UrlOffLoopback,
    Server(&'static ServerCure),
}

/// Something more that the authorization server offers in every scenario.
#[derive(Debug, PartialEq)]
pub struct ServerCure {
    /// Follows "trying".
    pub title: &'static str,
    /// Lines for the profile's `[as]`.
    pub settings: &'static str,
    pub feature: Option<Ability>,
    pub lacks: Option<Ability>,
}

impl Cure {
    /// True if the user has to make this change.
    pub fn is_for_user(&self) -> bool {
        *self != Self::Habits
    }

    /// True if no option can make this change.
    pub fn needs_profile(&self) -> bool {
        !matches!(self, Self::Habits | Self::PlainHttp | Self::UrlOffLoopback)
    }

    /// The command that it changes.
    pub fn verb(&self) -> Option<Verb> {
        match self {
            Self::Terminal(verb) | Self::Answer { verb, .. } => Some(*verb),
            Self::Ready(_) => Some(Verb::Start),
            _ => None,
        }
    }

    pub fn alter_options(&self, attach: &mut Attach) {
        match self {
            Self::PlainHttp => attach.http = true,
            Self::UrlOffLoopback => attach.url = Some(URL_OFF_LOOPBACK.into()),
            _ => {}
        }
    }

    pub fn alter_client(&self, client: &mut ClientSpec) -> Result<()> {
        if self.needs_profile() {
            turn_into_profile(client);
        }
        match self {
            Self::Terminal(verb) => command_of(client, *verb)?.pty = true,
            Self::Answer { verb, prompt, keys } => {
                command_of(client, *verb)?.answers.push(Answer {
                    on: pattern_for(prompt)?,
                    send: (*keys).into(),
                    once: true,
                })
            }
            Self::Ready(words) => {
                command_of(client, Verb::Start)?.ready = Some(pattern_for(words)?)
            }
            Self::Keyring => client.profile.keyring = true,
            Self::Chromium => client.profile.browser = BrowserKind::Chromium,
            Self::Server(cure) => {
                let profile = &mut client.profile;
                profile.auth = with_lines(&profile.auth, cure.settings)?;
                add_new(&mut profile.features, cure.feature);
                add_new(&mut profile.lacks, cure.lacks);
            }
            Self::Habits | Self::PlainHttp | Self::UrlOffLoopback => {}
        }
        Ok(())
    }
}

impl fmt::Display for Cure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Habits => f.write_str("a stage that is fitted to its habits"),
            Self::Terminal(verb) => write!(f, "a terminal for `{verb}`"),
            Self::Answer { prompt, keys, .. } => match keys.strip_suffix('\r') {
                Some("") => write!(f, "Enter at \"{prompt}\""),
                Some(text) => write!(f, "`{text}` and Enter at \"{prompt}\""),
                None => write!(f, "`{keys}` at \"{prompt}\""),
            },
            Self::Ready(words) => write!(f, "\"{words}\" as the sign that `start` is ready"),
            Self::Keyring => f.write_str("a keyring"),
            Self::Chromium => f.write_str("a real browser"),
            Self::PlainHttp => f.write_str("plain HTTP"),
            Self::UrlOffLoopback => f.write_str("a URL that is not on loopback"),
            Self::Server(cure) => f.write_str(cure.title),
        }
    }
}

/// Such as "a terminal for `login`, then Enter at "Go on?"".
pub fn in_words<'a>(cures: impl IntoIterator<Item = &'a Cure>) -> String {
    Vec::from_iter(cures.into_iter().map(Cure::to_string)).join(", then ")
}

/// Settings with the keys of some lines of TOML replaced.
pub fn with_lines(settings: &Settings, lines: &str) -> Result<Settings> {
    let mut keys: Map<String, Value> = serde_json::from_value(serde_json::to_value(settings)?)?;
    keys.extend(toml::from_str::<Map<String, Value>>(lines)?);
    Ok(serde_json::from_value(keys.into())?)
}

/// Makes a client that was named by `--command` or `--stdio` the profile that will be printed, so
/// that what is tried is what the user gets. A profile's commands run in the sandbox, and so need
/// `{{dir}}` in order to find the files of the current folder.
fn turn_into_profile(client: &mut ClientSpec) {
    match std::mem::replace(&mut client.attachment, Attachment::Profile) {
        Attachment::Profile => return,
        Attachment::Command => client.profile.credentials = Some(Vec::new()),
        Attachment::Stdio => {}
    }
    let commands = (client.profile.commands.values_mut()).flat_map(|commands| &mut commands.0);
    for word in commands.flat_map(|command| command.run.0.iter_mut().skip(1)) {
        let path = client.dir.join(&*word);
        // A folder may happen to have the name of a subcommand.
        let names_path = path.is_file() || (path.is_dir() && word.contains(['/', '.']));
        if names_path && Path::new(word).is_relative() {
            word.insert_str(0, "{{dir}}/");
        }
    }
}

fn command_of(client: &mut ClientSpec, verb: Verb) -> Result<&mut Command> {
    let commands = client.profile.commands.get_mut(&verb);
    let command = commands.and_then(|commands| commands.0.first_mut());
    command.with_context(|| format!("the profile no longer has `{verb}`"))
}

fn pattern_for(words: &str) -> Result<Pattern> {
    Pattern::try_from(regex::escape(words)).map_err(anyhow::Error::msg)
}

fn add_new(abilities: &mut Vec<Ability>, ability: Option<Ability>) {
    abilities.extend(ability.filter(|ability| !abilities.contains(ability)));
}
