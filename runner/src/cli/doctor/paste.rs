//! The lines of a profile and the options that state what helped and what was seen.

use std::collections::BTreeSet;

use authstage_engine::profile::{Command, Pattern};
use authstage_engine::{Attachment, ClientSpec};
use authstage_sandbox::shell_line;
use authstage_scenarios::model::Ability;
use toml::{Table, Value};

use super::bench::Bench;
use super::cure::{Cure, in_words};
use crate::cli::attach::Attach;

/// The name for the profile of a client that had none.
const NEW_PROFILE: &str = "client.toml";

/// What a client that works showed, and its profile does not say.
#[derive(Default)]
pub struct Observed {
    pub credentials: BTreeSet<String>,
    pub features: Vec<Ability>,
    pub sought_bus: bool,
}

pub struct Paste<'a> {
    /// The client with the cures applied.
    client: &'a ClientSpec,
    cures: &'a [Cure],
    observed: &'a Observed,
    /// The options that attach the client once the lines are pasted.
    options: Attach,
    /// True if the client was named by `--command` or `--stdio`, and a cure needs a profile.
    is_new_profile: bool,
}

impl<'a> Paste<'a> {
    pub fn new(bench: &'a Bench, observed: &'a Observed) -> Self {
        let (client, mut options) = (bench.client(), bench.options().clone());
        let has_profile = client.attachment == Attachment::Profile;
        let is_new_profile = has_profile && options.names_command_line();
        if is_new_profile {
            options.use_profile(NEW_PROFILE);
        } else if !has_profile {
            options.features.extend(&observed.features);
        }
        Self {
            client,
            cures: bench.cures(),
            observed,
            options,
            is_new_profile,
        }
    }

    /// The command line of a subcommand for the same client.
    pub fn command(&self, subcommand: &str) -> String {
        let start = ["scenario"].into_iter().chain(subcommand.split(' '));
        shell_line(&Vec::from_iter(
            start.map(String::from).chain(self.options.words()),
        ))
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        let helped = in_words(self.cures.iter().filter(|cure| cure.is_for_user()));
        if !helped.is_empty() {
            text += &format!("The client got further with {helped}.\n");
        }
        if self.cures.contains(&Cure::PlainHttp) {
            text += "`--http` skips the TLS scenarios. To run those too, give the client `{{ca}}` in its own setting, or use `--ca-cert`.\n";
        }
        if self.observed.sought_bus && !self.client.profile.keyring {
            text += "The client looked for a session bus, as one does to reach the keyring, and the sandbox has none. To test the store that its users have, put `keyring = true` at the top of its profile.\n";
        }
        if !self.observed.features.is_empty() {
            let names = Vec::from_iter(
                self.observed
                    .features
                    .iter()
                    .map(|name| format!("`{name}`")),
            );
            let names = names.join(", ");
            text += &format!(
                "The client used {names}, whose scenarios run only for a client that declares them.\n"
            );
        }
        let lines = self.profile_lines();
        if self.client.attachment == Attachment::Profile && !lines.is_empty() {
            let lead = match self.is_new_profile {
                true => {
                    format!("There is no option for that, so save this profile as {NEW_PROFILE}")
                }
                false => {
                    "Put these lines into the profile, replacing any that have the same key".into()
                }
            };
            text += &format!("{lead}:\n\n{}\n\n", lines.join("\n").trim_start());
        }
        text
    }

    fn profile_lines(&self) -> Vec<String> {
        let (profile, observed) = (&self.client.profile, self.observed);
        let of_server = Vec::from_iter(self.cures.iter().filter_map(|cure| match cure {
            Cure::Server(cure) => Some(*cure),
            _ => None,
        }));
        let mut lines = Vec::new();
        for (cure, line) in [
            (Cure::Keyring, "keyring = true"),
            (Cure::Chromium, "browser = \"chromium\""),
        ] {
            lines.extend(self.cures.contains(&cure).then(|| line.into()));
        }
        if !observed.credentials.is_empty() || (self.is_new_profile && self.client.keeps_nothing())
        {
            lines.push(format!("credentials = {}", array(&observed.credentials)));
        }
        if !observed.features.is_empty() || of_server.iter().any(|cure| cure.feature.is_some()) {
            let features = profile.features.iter().chain(&observed.features);
            lines.push(format!("features = {}", array(features)));
        }
        if of_server.iter().any(|cure| cure.lacks.is_some()) {
            lines.push(format!("lacks = {}", array(&profile.lacks)));
        }
        if !of_server.is_empty() {
            lines.push("\n[as]".into());
            lines.extend(of_server.iter().map(|cure| cure.settings.to_owned()));
        }
        let is_changed = |verb| self.cures.iter().any(|cure| cure.verb() == Some(verb));
        let mut commands = Vec::from_iter(profile.all_commands());
        commands.retain(|(verb, _)| self.is_new_profile || is_changed(*verb));
        if !commands.is_empty() {
            lines.push("\n[commands]".into());
            lines.extend(
                (commands.iter()).map(|(verb, command)| format!("{verb} = {}", table(command))),
            );
        }
        lines
    }
}

fn array(items: impl IntoIterator<Item = impl ToString>) -> Value {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).into()
}

/// A command that a cure has changed, and that therefore has no script and no dialogue.
fn table(command: &Command) -> Value {
    let pattern = |Pattern(regex): &Pattern| Value::from(regex.as_str());
    let words = &command.run.0;
    let needs_quotes = |word: &String| {
        word.is_empty() || word.contains(|c: char| c.is_whitespace() || "'\"\\#".contains(c))
    };
    let run = match words.iter().any(needs_quotes) {
        true => array(words),
        false => words.join(" ").into(),
    };
    let mut table = Table::from_iter([("run".into(), run)]);
    if command.pty {
        table.insert("pty".into(), true.into());
    }
    let answers = command.answers.iter().map(|answer| {
        Table::from_iter([
            ("on".into(), pattern(&answer.on)),
            ("send".into(), answer.send.as_str().into()),
            ("once".into(), answer.once.into()),
        ])
    });
    if !command.answers.is_empty() {
        table.insert("answers".into(), Vec::from_iter(answers).into());
    }
    table.extend((command.ready.iter()).map(|ready| ("ready".into(), pattern(ready))));
    table.into()
}
