//! The user's own secrets: the values that a client is given, and that no report may show.

use std::path::Path;

use authstage_engine::profile::Profile;
use authstage_leak_scan::{Masks, Needle, Scanner, is_secret_name, is_stock_value, secrets_in};
use authstage_sandbox::{Environment, shell_line};
use authstage_scenarios::model::{Catalogue, Loaded, rule_book};

/// The label of a secret that has no variable to be named after.
const UNNAMED: &str = "user-secret";
/// Shorter text beside a placeholder is syntax, such as `Bearer`.
const SHORTEST_PIECE: usize = 8;

/// The secrets found so far.
#[derive(Default)]
pub struct UserSecrets {
    needles: Vec<Needle>,
    /// `NAME=value` for each variable with a secret's name, with the value.
    assignments: Vec<(Needle, String)>,
    /// The names and the rules of the run's scenarios.
    public: String,
}

impl UserSecrets {
    /// Takes in a variable that the user set for the client.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let label = format!("env:{name}");
        let parts = secrets_in(&with_scheme(name, value));
        let is_one_word = !value.contains(char::is_whitespace) && !value.contains(['=', ':', '{']);
        if is_secret_name(name) && !is_path(value) && !is_stock_word(value) {
            self.add_whole(&label, value);
            let assignment = Needle::new(&label, format!("{name}={value}"));
            self.assignments.push((assignment, value.to_owned()));
        } else if is_one_word && !parts.is_empty() {
            // Base64 and JWTs have marks in them, and not every piece between those looks random.
            self.add_whole(&label, value);
        }
        if !is_path(value) {
            parts.iter().for_each(|part| self.add(&label, part));
        }
    }

    /// Takes in a variable whose value the user kept off the command line, whatever its name.
    pub fn add_passed_on(&mut self, name: &str, value: &str) {
        self.add_whole(&format!("env:{name}"), value);
    }

    /// Takes in variables that the user did not choose. Many hold a hash or an id, so a random
    /// look alone does not count.
    pub fn add_inherited(&mut self, environment: &Environment) {
        for (name, value) in environment.to_pairs() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if is_secret_name(&name) || value.contains(['@', '=']) || value.contains("://") {
                self.add_variable(&name, &value);
            }
        }
    }

    /// Takes in a command line, a URL or the text of a file.
    pub fn add_text(&mut self, text: &str) {
        secrets_in(text)
            .iter()
            .for_each(|part| self.add(UNNAMED, part));
    }

    /// Takes in all that a profile gives to its client.
    pub fn add_profile(&mut self, profile: &Profile) {
        for (name, value) in profile.env.iter().chain(&profile.debug) {
            self.add_variable(name, value);
        }
        let url = profile.url.as_ref().map(ToString::to_string);
        for text in profile.files.values().chain(&url).chain(&profile.install) {
            self.add_text(text);
        }
        if let Some(service) = &profile.service {
            self.add_text(&shell_line(&service.run.0));
        }
        for (_, command) in profile.all_commands() {
            self.add_text(&shell_line(&command.run.0));
            command.templates().for_each(|text| self.add_text(text));
            for (name, value) in &command.headers {
                self.add_text(&format!("{name}: {value}"));
            }
        }
    }

    /// Keeps a scenario's name and rules readable, even if a secret is one of their words.
    pub fn spare(&mut self, loaded: &Loaded) {
        self.public.extend([" ", &loaded.name]);
        for rule in loaded.scenario.named_rules() {
            self.public.extend([" ", rule.as_str()]);
        }
    }

    /// A value that is too short to search for, or is a word that reports are made of, is hidden
    /// only where it follows its variable's name.
    pub fn into_masks(mut self) -> Masks {
        if self.needles.is_empty() && self.assignments.is_empty() {
            return Masks::default();
        }
        let public = self.public + &own_words();
        let alone = Scanner::masking(Masks::sparing(self.needles.clone(), &public));
        let still_shown = (self.assignments.into_iter())
            .filter(|(_, value)| !value.contains("{{") && alone.redact(value) == value.as_str());
        self.needles
            .extend(still_shown.map(|(assignment, _)| assignment));
        Masks::sparing(self.needles, &public)
    }

    /// What a placeholder stands for comes from the stage, so only the text around one is the user's.
    fn add_whole(&mut self, label: &str, value: &str) {
        if !value.contains("{{") {
            return self.add(label, value);
        }
        let pieces = value
            .split("{{")
            .map(|piece| piece.rsplit("}}").next().unwrap_or(piece));
        let words = pieces.flat_map(|piece| piece.split(|next: char| !next.is_alphanumeric()));
        if !value.contains(['/', '"']) {
            for word in words.filter(|word| word.len() >= SHORTEST_PIECE) {
                self.add(label, word);
            }
        }
    }

    fn add(&mut self, label: &str, value: &str) {
        let value = value.trim();
        let is_known = self.needles.iter().any(|known| known.value == value);
        if !is_known && !is_stock_value(value) && !is_path(value) && !value.contains("{{") {
            self.needles.push(Needle::new(label, value));
        }
    }
}

/// A number under a secret's name may be a PIN, but a single digit is a switch.
fn is_stock_word(value: &str) -> bool {
    is_stock_value(value) && (value.len() < 2 || value.contains(char::is_alphabetic))
}

/// Whether it names a file or a folder that exists, or is a list of which one does.
fn is_path(value: &str) -> bool {
    let is_list = value.starts_with('/') && std::env::split_paths(value).any(|path| path.exists());
    is_list || Path::new(value).exists()
}

/// A proxy may be given as `user:password@host`.
fn with_scheme(name: &str, value: &str) -> String {
    match name.to_lowercase().ends_with("proxy") && !value.contains("://") {
        true => format!("http://{value}"),
        false => value.to_owned(),
    }
}

/// What every report may say: the built-in scenarios' names, the rule book, and the stage's address.
fn own_words() -> String {
    let mut words = String::from(" https://localhost http://127.0.0.1 stdout stderr authstage");
    for entry in Catalogue::built_in().entries() {
        words.extend([" ", &entry.name]);
    }
    for (id, rule) in rule_book() {
        words.extend([" ", id.as_str(), " ", &rule.summary, " ", &rule.hint]);
    }
    words
}
