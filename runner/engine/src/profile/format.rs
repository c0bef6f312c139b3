//! The keys of a profile.

use std::collections::BTreeMap;
use std::path::PathBuf;

use authstage_judge::Store;
use authstage_judge::record::Verb;
use authstage_scenarios::model::{Ability, Control, Scenario, Via};
use authstage_wire::placeholder::{Fill, Values, names};
use schemars::JsonSchema;
use serde::Deserialize;

use super::command::{Argv, Command, Commands, Pattern};
use super::fixed_url::FixedUrl;
use super::request::WebRequest;

/// How to drive one client. A profile needs one command; everything else is optional.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Default: the name of the file.
    pub name: Option<String>,
    pub description: Option<String>,
    /// The version that the profile was tried with.
    pub version: Option<String>,
    /// How to install the client, shown when its program is missing.
    pub install: Option<String>,
    /// The value of `{{server}}`. Default: `stage`.
    pub server: Option<String>,
    /// The URL that is compiled into the client. The stage answers under it, through its proxy.
    pub url: Option<FixedUrl>,
    /// Globs for where secrets may rest, relative to the sandbox home. `[]`: it keeps nothing.
    pub credentials: Option<Vec<String>>,
    /// Globs for what the scan passes over, relative to the sandbox home.
    pub ignore: Vec<String>,
    /// Gives each sandbox a session bus with a Secret Service, whose items are the client's store.
    pub keyring: bool,
    pub browser: BrowserKind,
    /// Optional abilities that it has.
    pub features: Vec<Ability>,
    /// Usual abilities that it does without: `refresh`, `dcr`, `refresh-on-401`, `resource-metadata`, `handshake`.
    pub lacks: Vec<Ability>,
    /// The JSON of the client ID metadata document that it publishes, to be checked against its logins.
    pub client_metadata: Option<String>,
    /// Runs one scenario at a time, for a client with a fixed callback port.
    pub serial: bool,
    /// A provider's preset, by its name or its file, to put under every scenario as `--provider` does.
    pub provider: Option<String>,
    /// Settings of the authorization server, put under every scenario's own.
    #[serde(rename = "as")]
    pub auth: authstage_fake_as::Settings,
    /// The same for the resource.
    pub mcp: authstage_fake_mcp::Settings,
    pub env: BTreeMap<String, String>,
    /// Variables that turn its debug logging on, for the scenario that looks for leaks there.
    pub debug: BTreeMap<String, String>,
    /// What is added only where a scenario needs a feature, such as `dpop`, or the revision `2026-07-28`.
    pub when: BTreeMap<String, Extras>,
    /// Files to write under the sandbox home first.
    pub files: BTreeMap<String, String>,
    #[schemars(extend("propertyNames" = generator.subschema_for::<Verb>()))]
    pub commands: BTreeMap<Verb, Commands>,
    /// A web application, which is running while the commands are.
    pub service: Option<Service>,
    /// For `setup` and `disconnect`.
    pub extension: Option<Extension>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BrowserKind {
    /// Follows redirects and keeps cookies, but runs no scripts.
    #[default]
    StandIn,
    /// A headless Chromium for each user, which `{{browser_url}}` leads to.
    Chromium,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Extras {
    /// They take the place of the word `{{extra_args}}` in a command.
    pub args: Argv,
    /// They win over those of `[env]`.
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// The host's config file, relative to the sandbox home.
    pub config: String,
    /// The name of the host's program, which a stand-in takes.
    pub host: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// A program that stays in the foreground, and listens on `{{port}}`.
    pub run: Argv,
    /// Output that means ready. Without it, the port answering does.
    pub ready: Option<Pattern>,
}

impl Profile {
    pub fn command(&self, verb: Verb) -> Option<&Command> {
        self.commands.get(&verb)?.0.first()
    }

    pub fn list(&self, verb: Verb) -> &[Command] {
        self.commands.get(&verb).map_or(&[], |commands| &commands.0)
    }

    pub fn is_web(&self) -> bool {
        self.service.is_some()
            || self
                .all_commands()
                .any(|(verb, command)| command.is_web() && verb != Verb::Prepare)
    }

    /// The port of a service that is not told one, as the first `open` or `http` names it.
    pub fn fixed_port(&self) -> Option<u16> {
        self.service
            .as_ref()
            .filter(|_| !self.tells_service("port"))?;
        let requests = self
            .all_commands()
            .filter(|(_, command)| command.is_web() && !command.mentions("port"));
        requests.into_iter().find_map(|(_, command)| {
            WebRequest::of(command, &sample_values(command).with("port", ""))
                .ok()?
                .url
                .port()
        })
    }

    /// Whether a placeholder can reach the service as it starts.
    pub fn tells_service(&self, name: &str) -> bool {
        let words = self.service.iter().flat_map(|service| &service.run.0);
        let setting_up = self
            .list(Verb::Prepare)
            .iter()
            .flat_map(|command| &command.run.0);
        let mut texts = words
            .chain(setting_up)
            .chain(self.env.values())
            .chain(self.files.values())
            .chain((self.when.values()).flat_map(|it| it.args.0.iter().chain(it.env.values())));
        texts.any(|text| names(text).any(|used| used == name))
    }

    pub fn has(&self, verb: Verb) -> bool {
        self.commands.contains_key(&verb)
    }

    /// Whether the profile has a command that reaches the server on this path.
    pub fn has_path(&self, via: Via) -> bool {
        let verbs = match via {
            Via::Host => &[Verb::Login, Verb::Call, Verb::Connect, Verb::Setup][..],
            Via::Bridge => &[Verb::Bridge],
        };
        verbs.iter().any(|verb| self.has(*verb))
    }

    /// Where the profile says that secrets may rest, given the values for each server.
    pub fn store(&self, servers: &[Values]) -> Result<Store, globset::Error> {
        let fill = |text: &String| Vec::from_iter(servers.iter().map(|values| values.fill(text)));
        let globs = self
            .credentials
            .as_ref()
            .map(|globs| globs.iter().flat_map(fill).collect());
        let config = self.extension.iter().map(|extension| &extension.config);
        let own_files = self.files.keys().chain(config).flat_map(fill);
        Store::new(globs, own_files.map(PathBuf::from).collect())
    }

    pub fn has_placeholder(&self, name: &str) -> bool {
        let in_commands = self
            .all_commands()
            .flat_map(|(_, command)| command.templates());
        self.tells_service(name)
            || in_commands
                .flat_map(|text| names(text))
                .any(|used| used == name)
    }

    /// The extras that a scenario calls for.
    pub fn extras_for(&self, scenario: &Scenario) -> Extras {
        let features = scenario.needs.iter().map(<&str>::from);
        let revisions = scenario.mcp.revisions.iter().map(|it| it.name());
        let wanted = Vec::from_iter(features.chain(revisions));
        let mut all = Extras::default();
        for (_, extras) in (self.when.iter()).filter(|(key, _)| wanted.contains(&key.as_str())) {
            all.args.0.extend(extras.args.0.clone());
            all.env.extend(extras.env.clone());
        }
        all
    }

    /// Whether the client may keep its login somewhere other than in a file.
    pub fn has_desktop(&self) -> bool {
        self.keyring || self.browser == BrowserKind::Chromium
    }

    /// Whether a call can be told which server it is for. A client that learns its server only from
    /// its config cannot be asked to call another.
    pub fn tells_servers_apart(&self) -> bool {
        let asks = |verb| {
            matches!(
                verb,
                Verb::Call | Verb::Connect | Verb::Bridge | Verb::Start
            )
        };
        let commands = self.all_commands().filter(|(verb, _)| asks(*verb));
        let texts = commands
            .flat_map(|(_, command)| command.templates())
            .chain(self.service.iter().flat_map(|service| &service.run.0))
            .chain(self.env.values());
        texts
            .flat_map(|text| names(text))
            .any(|name| ["server", "url", "prompt"].contains(&name))
    }

    /// The settings that go under every scenario's own.
    pub fn settings(&self) -> Control {
        let mut mcp = self.mcp.clone();
        if let Some(url) = &self.url {
            mcp.path = url.path().into();
        }
        Control {
            auth: self.auth.clone(),
            mcp,
        }
    }

    pub fn server(&self) -> &str {
        self.server.as_deref().unwrap_or("stage")
    }

    /// Every command, with its key.
    pub fn all_commands(&self) -> impl Iterator<Item = (Verb, &Command)> {
        self.commands
            .iter()
            .flat_map(|(verb, commands)| commands.0.iter().map(|command| (*verb, command)))
    }
}

/// Stand-ins for the placeholders of a command, with which its form can be checked.
pub(super) fn sample_values(command: &Command) -> Values {
    let all = command.templates().flat_map(|text| names(text));
    let values = all.fold(Values::default(), |values, name| values.with(name, "/"));
    values.with("port", "1")
}
