//! The options that say which client to test, and how.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use authstage_certs::Authority;
use authstage_fake_mcp::Revision;
use authstage_report::Note;
use authstage_scenarios::model::{Ability, Loaded, Provider, Scenario};
use authstage_scenarios::text::Source;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use super::failure::Failure;
use super::{cancel_on_signal, own_binary};
use crate::clients::{self, REFERENCE};
use crate::user_secrets::UserSecrets;
use authstage_engine::profile::FixedUrl;
use authstage_engine::{
    Attachment, ClientSpec, Debugger, Harness, Options, WatchMode, Watching, check_free,
    unknown_placeholders,
};
use authstage_judge::Secrets;
use authstage_leak_scan::Scanner;
use authstage_sandbox::{Environment, shell_line};
use authstage_stage::stage::PROXIED_NAMES;

const ON_MACOS: &str = "On macOS, the client may open your real browser and reach your real Keychain. To rule that out, run Authstage in a Linux container.";
/// The profile that is used when no client is named.
pub const LOCAL_PROFILE: &str = "scenario.toml";
const DEFAULT_TIMEOUT: f64 = 30.0;
const MAX_TIMEOUT: f64 = 86_400.0;

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Client")]
pub struct Attach {
    /// A profile file, or a name from `scenario list --clients`; `reference:BUG` switches a bug on [default: ./scenario.toml]
    #[arg(long, value_name = "NAME|FILE", group = "shape")]
    client: Option<String>,
    /// The command of a stdio bridge; the server's URL replaces {{url}}, or else is appended
    #[arg(long, value_name = "CMD", group = "shape")]
    stdio: Option<String>,
    /// A command that logs in, calls a tool and exits; it gets the URL as with --stdio
    #[arg(long, value_name = "CMD", group = "shape")]
    command: Option<String>,
    /// Set an environment variable for the client; NAME alone passes on your own value
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Also run the scenarios for an optional feature that the client has; `cimd` is a client ID metadata document
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = abilities(Ability::is_feature))]
    pub(super) features: Vec<Ability>,
    /// Skip the scenarios for a common feature that the client lacks; `dcr` is dynamic registration, and `handshake` is MCP's `initialize`
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = abilities(Ability::is_usual))]
    lacks: Vec<Ability>,
    /// Serve MCP at this URL, through a proxy, for a client that cannot be given another
    #[arg(long, value_name = "URL")]
    // Parsed later, since the parser would repeat a refused URL with its password.
    pub(super) url: Option<String>,
    /// Make the authorization server behave like this provider, such as okta, in every scenario
    #[arg(long, value_name = "NAME|FILE")]
    provider: Option<String>,
    /// Have the server speak only this revision of MCP, unless a scenario names others
    #[arg(long, value_name = "DATE", value_parser = revision())]
    revision: Option<Revision>,
    /// How long one step may take
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT, value_parser = seconds)]
    pub(super) timeout: f64,
    /// Serve plain HTTP on loopback, for a client that cannot be given a CA
    #[arg(long, conflicts_with = "ca_cert")]
    pub(super) http: bool,
    /// Sign the fake servers' certificates with this CA, which the client already trusts
    #[arg(long, value_name = "FILE", requires = "ca_key")]
    pub(super) ca_cert: Option<PathBuf>,
    /// The private key of that CA, in PEM
    #[arg(long, value_name = "FILE", requires = "ca_cert")]
    ca_key: Option<PathBuf>,
    /// Watch the client's system calls, to find leaks in short-lived files and processes
    #[arg(long, value_name = "WHEN", default_value_t, value_parser = PossibleValuesParser::new(<WatchMode as strum::VariantNames>::VARIANTS).try_map(|it| it.parse::<WatchMode>()))]
    watch: WatchMode,
    /// Refuse the client's connections to anything but loopback
    #[arg(long)]
    offline: bool,
    /// Keep the client's scratch home, with its tokens unredacted, and print its path
    #[arg(long)]
    keep: bool,
    /// Set by `run --debug`.
    #[arg(skip)]
    pub(super) debugger: Option<Debugger>,
}

impl Attach {
    /// Loads the client and makes the run's CA. Signals interrupt the harness from then on.
    pub fn harness(&self, scenarios: &[Arc<Loaded>]) -> Result<Harness, Failure> {
        self.altered_harness(scenarios, |_| Ok(()))
    }

    /// The same, with a change to the client once it is loaded.
    pub fn altered_harness(
        &self,
        scenarios: &[Arc<Loaded>],
        alter: impl FnOnce(&mut ClientSpec) -> Result<()>,
    ) -> Result<Harness, Failure> {
        let binary = own_binary()?;
        let mut client = self.client(&binary).map_err(|error| self.refusal(&error))?;
        alter(&mut client)?;
        let authority = match self.ca_cert.as_ref().zip(self.ca_key.as_ref()) {
            Some((cert, key)) => load_authority(cert, key).map_err(Failure::usage)?,
            None => Authority::generate().context("cannot make a CA")?,
        };
        if let Some(url) = &client.profile.url {
            let covered = PROXIED_NAMES[1..]
                .iter()
                .chain([&url.host()])
                .try_for_each(|it| authority.check_covers(it));
            covered
                .context("the CA of --ca-cert cannot serve a fixed URL")
                .map_err(Failure::usage)?;
        }
        let given = self
            .provider
            .as_deref()
            .map(|name| Provider::find(name, "".as_ref()));
        let of_profile = || {
            Some(Provider::find(
                client.profile.provider.as_ref()?,
                &client.dir,
            ))
        };
        let provider = given.or_else(of_profile).transpose();
        let options = Options {
            provider: provider.map_err(|why| Failure::usage(anyhow::anyhow!(why)))?,
            timeout: Duration::from_secs_f64(self.timeout),
            plain_http: self.http,
            keep: self.keep,
            debugger: self.debugger.clone(),
            watching: Watching::choose(self.watch, self.offline, client.profile.url.is_some())
                .map_err(Failure::usage)?,
        };
        let of_profile = Scenario {
            auth: client.profile.auth.clone(),
            ..Scenario::default()
        };
        let secrets = Secrets::stated_in(
            scenarios
                .iter()
                .map(|loaded| &loaded.scenario)
                .chain([&of_profile]),
        )
        .hiding(self.user_secrets(&client, scenarios).into_masks());
        // The name may be the client's command line.
        client.name = secrets.redact(&client.name).to_string();
        if cfg!(target_os = "macos") {
            let _ = super::staging::on_stderr().remark(&ON_MACOS.into());
        }
        let harness = Harness::new(client, options, authority, binary, secrets)?;
        cancel_on_signal(harness.interrupt())?;
        Ok(harness)
    }

    /// The secrets in these options.
    fn secrets_given(&self) -> UserSecrets {
        let mut secrets = UserSecrets::default();
        for setting in &self.env {
            if let Some((name, value)) = setting.split_once('=') {
                secrets.add_variable(name, value);
            } else if let Ok(value) = std::env::var(setting) {
                secrets.add_passed_on(setting, &value);
            }
        }
        for text in [&self.stdio, &self.command, &self.url]
            .into_iter()
            .flatten()
        {
            secrets.add_text(text);
        }
        secrets
    }

    /// The secrets that reach the client, by any way.
    fn user_secrets(&self, client: &ClientSpec, scenarios: &[Arc<Loaded>]) -> UserSecrets {
        let mut secrets = self.secrets_given();
        secrets.add_profile(&client.profile);
        secrets.add_inherited(&Environment::inherited());
        scenarios.iter().for_each(|loaded| secrets.spare(loaded));
        secrets
    }

    /// An error may quote a line of the profile, or a command.
    fn refusal(&self, error: &anyhow::Error) -> Failure {
        let (mut secrets, message) = (self.secrets_given(), format!("{error:#}"));
        let profile = Source::read(Path::new(self.client.as_deref().unwrap_or(LOCAL_PROFILE)));
        if let Ok(profile) = profile {
            secrets.add_text(&profile.text);
        }
        let message = Scanner::masking(secrets.into_masks()).redact(message);
        Failure::usage(anyhow::anyhow!(message))
    }

    fn client(&self, own_binary: &Path) -> Result<ClientSpec> {
        let mut client = match (&self.client, &self.stdio, &self.command) {
            (Some(name), ..) => clients::named(name)?,
            (_, Some(line), _) => ClientSpec::stdio(line)?,
            (.., Some(line)) => ClientSpec::command(line)?,
            _ if Path::new(LOCAL_PROFILE).exists() => {
                ClientSpec::from_file(Path::new(LOCAL_PROFILE))?
            }
            _ => clients::named(REFERENCE)?,
        };
        self.adjust(&mut client)?;
        client
            .as_service
            .iter_mut()
            .try_for_each(|it| self.adjust(it))?;
        client.check_programs(own_binary)?;
        authstage_engine::Installed::for_profile(&client.profile)?;
        client.profile.fixed_port().map_or(Ok(()), check_free)?;
        Ok(client)
    }

    /// Applies the options that stand in for keys of a profile.
    fn adjust(&self, client: &mut ClientSpec) -> Result<()> {
        for setting in &self.env {
            let (name, value) = match setting.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => (
                    setting.as_str(),
                    std::env::var(setting).with_context(|| {
                        format!(
                            "--env {setting} passes on your own value, so export {setting} first"
                        )
                    })?,
                ),
            };
            anyhow::ensure!(!name.is_empty(), "--env needs NAME or NAME=VALUE");
            client.profile.env.insert(name.to_owned(), value);
        }
        client.profile.features.extend(&self.features);
        client.profile.lacks.extend(&self.lacks);
        if let Some(revision) = self.revision {
            client.profile.mcp.revisions = vec![revision];
            let is_stateless = revision >= Revision::V2026_07_28;
            client
                .profile
                .lacks
                .extend(is_stateless.then_some(Ability::Handshake));
        }
        if let Some(url) = &self.url {
            let url = url.parse::<FixedUrl>().map_err(anyhow::Error::msg);
            client.profile.url = Some(url.context("--url")?);
        }
        anyhow::ensure!(
            !self.http || client.profile.url.is_none(),
            "--http cannot go with a fixed URL, which is served over HTTPS"
        );
        Ok(())
    }

    /// Whether the reference client stands in, for want of another.
    pub fn falls_back(&self) -> bool {
        !self.names_client() && !Path::new(LOCAL_PROFILE).exists()
    }

    pub fn names_client(&self) -> bool {
        self.client.is_some() || self.stdio.is_some() || self.command.is_some()
    }

    /// True if the client is named by `--stdio` or `--command`.
    pub fn names_command_line(&self) -> bool {
        self.stdio.is_some() || self.command.is_some()
    }

    /// Names a profile in place of the client that these options name.
    pub fn use_profile(&mut self, file: &str) {
        (self.client, self.stdio, self.command) = (Some(file.into()), None, None);
    }

    /// The files that these options may name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let profile = self.client.as_deref().unwrap_or(LOCAL_PROFILE).into();
        [Some(profile), self.ca_cert.clone(), self.ca_key.clone()]
            .into_iter()
            .flatten()
    }

    /// The command that runs one scenario again, on the same client.
    pub fn rerun(&self, selector: String, seed: u64, repeat: u16, strict: bool) -> String {
        let mut words = vec!["scenario".into(), "run".into(), selector];
        words.extend(self.words());
        words.extend(["--seed".into(), seed.to_string()]);
        if repeat > 1 {
            words.extend(["--repeat".into(), repeat.to_string()]);
        }
        words.extend(strict.then(|| "--strict".into()));
        shell_line(&words)
    }

    /// These options as words of a command line, to attach the same client again. They end up in
    /// reports, so a variable that holds a secret is passed on by name, and other secrets are labels.
    pub fn words(&self) -> Vec<String> {
        let scanner = Scanner::masking(self.secrets_given().into_masks());
        let shown = |text: &String| scanner.redact(text).to_string();
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("--client", self.client.clone()),
            ("--stdio", self.stdio.as_ref().map(shown)),
            ("--command", self.command.as_ref().map(shown)),
            ("--url", self.url.as_ref().map(shown)),
            ("--provider", self.provider.clone()),
            ("--revision", self.revision.map(|it| it.to_string())),
            (
                "--timeout",
                (self.timeout != DEFAULT_TIMEOUT).then(|| self.timeout.to_string()),
            ),
            (
                "--watch",
                (self.watch != WatchMode::Auto).then(|| self.watch.to_string()),
            ),
            ("--ca-cert", path(&self.ca_cert)),
            ("--ca-key", path(&self.ca_key)),
        ];
        let given = valued
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value?)));
        let repeated = self
            .env
            .iter()
            .map(|setting| match setting.split_once('=') {
                Some((name, _)) if shown(setting) != *setting => ("--env", name.to_owned()),
                _ => ("--env", setting.clone()),
            });
        let features = self
            .features
            .iter()
            .map(|ability| ("--features", ability.to_string()));
        let lacks = self
            .lacks
            .iter()
            .map(|ability| ("--lacks", ability.to_string()));
        let pairs = given.chain(repeated).chain(features).chain(lacks);
        pairs
            .flat_map(|(flag, value)| [flag.to_owned(), value])
            .chain(self.http.then(|| "--http".to_owned()))
            .chain(self.offline.then(|| "--offline".to_owned()))
            .collect()
    }
}

/// What the reader of any result from this client should know.
pub fn notes(harness: &Harness) -> Vec<Note> {
    let client = harness.client();
    let habits = harness.habits().describe().into_iter();
    let mut notes = Vec::from_iter(habits.map(|habit| Note::Adapted {
        how: harness.redact(habit),
    }));
    if client.attachment == Attachment::Profile {
        return notes;
    }
    if harness.options.watching.absent.is_some() {
        notes.push(Note::NotChecked {
            what: "your current folder".into(),
            why: "the client ran there, but it is not scanned for leaks".into(),
        });
    }
    for (name, hint) in unknown_placeholders(&client.name) {
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        let text =
            format!("`{{{{{name}}}}}` is not a placeholder, and was passed on as it is{hint}");
        notes.push(harness.redact(text).into());
    }
    notes
}

fn load_authority(cert: &Path, key: &Path) -> Result<Authority> {
    Authority::from_pem(&Source::read(cert)?.text, &Source::read(key)?.text)
        .context("--ca-cert and --ca-key")
}

fn revision() -> impl TypedValueParser<Value = Revision> {
    let names = Revision::VARIANTS.iter().map(|revision| revision.name());
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

fn abilities(belongs: fn(Ability) -> bool) -> impl TypedValueParser<Value = Ability> {
    let names = Ability::VARIANTS
        .iter()
        .filter(move |ability| belongs(**ability))
        .map(<&'static str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Ability>())
}

pub(super) fn seconds(text: &str) -> Result<f64, String> {
    let seconds = authstage_wire::seconds::parse(text).ok();
    let seconds = seconds.filter(|seconds| *seconds > 0.0 && *seconds <= MAX_TIMEOUT);
    seconds.ok_or_else(|| format!("give a number of seconds above 0, and at most {MAX_TIMEOUT}, or a length of time such as 2m"))
}
