//! The options that `serve` and `exec` share, and the stage that they describe.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use authstage_fake_as::GrantType;
use authstage_report::Terminal;
use authstage_scenarios::model::{Provider, Scenario, SettingsTables};
use authstage_wire::Observer;
use clap::{Args, ValueEnum};
use tokio::task::JoinHandle;

use super::failure::Failure;
use super::{Folders, own_binary};
use crate::serve::control::Control;
use crate::serve::monitor::next_news;
use crate::serve::shell::Shell;
use crate::serve::{ConsentPage, LiveStage, cert_dir};
use crate::user_secrets::UserSecrets;
use authstage_sandbox::{Environment, ProxyHints};
use authstage_stage::Stage;

/// The leak scan cannot tell a shorter secret from innocent text.
const SHORTEST_SECRET: usize = 10;
/// How long the log may take over its last lines. Its reader may have stopped reading.
const LAST_LINES: Duration = Duration::from_millis(500);

#[derive(Debug, Args)]
pub struct Staging {
    /// Use the server settings and faults of this scenario, by its name or its file
    #[arg(value_name = "SCENARIO")]
    scenario: Option<String>,
    #[command(flatten)]
    folders: Folders,
    /// Make the authorization server behave like this provider, such as okta
    #[arg(long, value_name = "NAME|FILE")]
    provider: Option<String>,
    /// What the user says to a login; `manual` shows a page and waits [default: approve]
    #[arg(long, value_enum, value_name = "MODE")]
    consent: Option<ConsentMode>,
    /// Register a client beforehand; with no secret, it is a public one
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// That client's secret, with which it may also use the client-credentials grant
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// Also serve a fake language model, which tells an agent to call the tool
    #[arg(long)]
    model: bool,
    /// Vary the paths of the endpoints
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The MCP server's port [default: a free one]
    #[arg(
        long,
        visible_alias = "port",
        value_name = "PORT",
        help_heading = "Network"
    )]
    mcp_port: Option<u16>,
    /// The authorization server's port [default: a free one]
    #[arg(long, value_name = "PORT", help_heading = "Network")]
    as_port: Option<u16>,
    /// The port of the control API and the live page [default: a free one]
    #[arg(long, value_name = "PORT", help_heading = "Network")]
    control_port: Option<u16>,
    /// Serve plain HTTP, for a client that cannot be given a CA
    #[arg(long, conflicts_with = "cert_dir", help_heading = "Network")]
    http: bool,
    /// Do not let pages on loopback read the servers' replies
    #[arg(long, help_heading = "Network")]
    no_cors: bool,
    /// Keep the CA in this folder, so that you need to trust it only once
    #[arg(long, value_name = "DIR", help_heading = "Network")]
    cert_dir: Option<PathBuf>,
    /// The address to listen on, such as 0.0.0.0 in a container
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into(), help_heading = "Network")]
    bind: IpAddr,
    /// The host in every URL and certificate [default: localhost]
    #[arg(long, value_name = "NAME", help_heading = "Network")]
    hostname: Option<String>,
}

/// The values of `--consent`, which are spelt like those of `consent` in `[as]`.
#[derive(Debug, Clone, Copy, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum ConsentMode {
    Approve,
    Deny,
    Manual,
}

/// A stage with everything around it. Dropping it ends them all.
pub struct Staged {
    pub live: Arc<LiveStage>,
    pub control: Control,
    pub shell: Shell,
}

impl Staging {
    pub async fn start(&self, observer: Option<Arc<dyn Observer>>) -> Result<Staged, Failure> {
        self.start_hiding(UserSecrets::default(), observer).await
    }

    /// The stage's reports hide `secrets`, and those of the caller's environment.
    pub async fn start_hiding(
        &self,
        mut secrets: UserSecrets,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Staged, Failure> {
        let (name, scenario) = self.scenario()?;
        let proxy_hints = ProxyHints::new(scenario.network.proxy_variables_only);
        let mut builder = (Stage::builder().for_scenario(&scenario))
            .plain_http(self.http)
            .seed(self.seed)
            .model(self.model)
            .bind(self.bind)
            .mcp_port(self.mcp_port.unwrap_or(0))
            .as_port(self.as_port.unwrap_or(0));
        if let Some(hostname) = &self.hostname {
            builder = builder.hostname(hostname);
        }
        if let Some(observer) = observer {
            builder = builder.observer(observer);
        }
        let kept = self.cert_dir.as_ref().map(std::path::absolute).transpose();
        let kept = kept.context("--cert-dir").map_err(Failure::usage)?;
        if let Some(folder) = &kept {
            let address = (!self.bind.is_unspecified()).then(|| self.bind.to_string());
            let names = Vec::from_iter(self.hostname.clone().or(address));
            let authority = cert_dir::load_or_create(folder, &names)
                .with_context(|| format!("--cert-dir {}", folder.display()));
            builder = builder.authority(Arc::new(authority.map_err(Failure::usage)?));
        }
        let stage = builder.start().await.map_err(Failure::usage)?;
        if let Some(secret) = &self.client_secret {
            secrets.add_variable("AUTHSTAGE_CLIENT_SECRET", secret);
        }
        secrets.add_inherited(&Environment::whole());
        stage.ledger().set_user_secrets(secrets.into_masks());

        let title = name.map(|name| stage.redact(name));
        let live = LiveStage::open(stage, title, scenario);
        for server in live.servers() {
            server.set_consent_page(Arc::new(ConsentPage(live.stage.ledger().clone())));
        }
        let address = SocketAddr::new(self.bind, self.control_port.unwrap_or(0));
        let control = Control::start(live.clone(), address, self.hostname.as_deref()).await;
        let control = control.with_context(|| format!("cannot listen on {address}"));
        let control = control.map_err(Failure::usage)?;
        live.control_url.get_or_init(|| control.url.clone());
        let shell = Shell::prepare(&live.stage, &control, kept.as_deref(), &own_binary()?).await;
        let mut shell = shell.context("cannot write the CA and the stand-in browser")?;
        shell.proxy_hints = proxy_hints;
        if let Some(clock) = &shell.clock {
            live.client_clock.get_or_init(|| clock.clone());
            live.set_client_clock();
        }
        if !self.http {
            live.trust.get_or_init(|| shell.trust_advice());
        }
        self.warn(&live.stage);
        Ok(Staged {
            live,
            control,
            shell,
        })
    }

    /// The stage's title and its scenario. The options win over the scenario's settings, and those over
    /// the preset of `--provider`.
    fn scenario(&self) -> Result<(Option<String>, Scenario), Failure> {
        let usage = |why: String| Failure::usage(anyhow!(why));
        let (mut name, mut scenario) = (None, Scenario::default());
        let mut settings = self.settings();
        if let Some(selector) = &self.scenario {
            let selection = self.folders.select(std::slice::from_ref(selector))?;
            if let Some(error) = selection.broken.into_iter().next() {
                return Err(Failure::usage(error));
            }
            let [loaded] = &selection.scenarios[..] else {
                let several = anyhow!(
                    "a stage takes one scenario; `scenario list {selector}` shows those that match"
                );
                return Err(Failure::usage(several));
            };
            (name, scenario) = (Some(loaded.name.clone()), loaded.scenario.clone());
            settings.fill_from(loaded.settings.clone());
        }
        if let Some(provider) = &self.provider {
            let preset = Provider::find(provider, "".as_ref()).map_err(usage)?;
            settings.fill_from(preset.settings().map_err(usage)?);
            preset.add_needs_and_faults(&mut scenario);
            name = Some(name.map_or(provider.clone(), |name| format!("{name} as {provider}")));
        }
        scenario.set_settings(&settings).map_err(usage)?;
        let cors = &mut scenario.network.cors;
        *cors = Some(!self.no_cors && cors.unwrap_or(true));
        let grants = &mut scenario.auth.grants;
        if self.client_secret.is_some() && !grants.contains(&GrantType::ClientCredentials) {
            grants.push(GrantType::ClientCredentials);
        }
        Ok((name, scenario))
    }

    /// The keys of `[as]` that the options set.
    fn settings(&self) -> SettingsTables {
        let mut settings = SettingsTables::default();
        if let Some(consent) = self.consent {
            settings
                .auth
                .insert("consent".into(), consent.to_string().into());
        }
        if let Some(id) = self.client_id.as_deref() {
            let client = match self.client_secret.as_deref() {
                Some(secret) => {
                    BTreeMap::from([("id", id), ("auth_method", "basic"), ("secret", secret)])
                }
                None => BTreeMap::from([("id", id), ("auth_method", "none")]),
            };
            settings.auth.insert("pre_registered".into(), client.into());
        }
        settings
    }

    fn warn(&self, stage: &Stage) {
        let mut terminal = on_stderr();
        if !self.bind.to_canonical().is_loopback() {
            let _ = terminal.remark(&stage.redact(format!(
                "warning: listening on {}, beyond loopback. Anyone who can reach it can get tokens, \
                 and the control key travels as plain HTTP",
                self.bind
            )));
        }
        if (self.client_secret.as_ref()).is_some_and(|secret| secret.len() < SHORTEST_SECRET) {
            let _ = terminal.remark(&stage.redact(format!(
                "warning: a client secret shorter than {SHORTEST_SECRET} characters cannot be told \
                 from other text, so it is not found in a leak"
            )));
        }
    }
}

pub fn on_stderr() -> Terminal {
    Terminal::coloured(anstream::AutoStream::auto(std::io::stderr()))
}

/// Prints the news on a thread of its own, so that a slow reader holds up nothing else.
pub struct Log(JoinHandle<()>);

impl Log {
    pub fn start(live: &LiveStage, mut terminal: Terminal) -> Self {
        let mut news = live.monitor.follow();
        Self(tokio::task::spawn_blocking(move || {
            while let Some(item) = next_news(news.blocking_recv()) {
                if !matches!(item.print(&mut terminal), Ok(true)) {
                    return;
                }
            }
        }))
    }

    pub async fn finish(self, live: &LiveStage) {
        live.monitor.close();
        let _ = tokio::time::timeout(LAST_LINES, self.0).await;
    }
}
