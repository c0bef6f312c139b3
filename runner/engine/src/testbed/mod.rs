//! Everything that one scenario runs on: the stage, the sandbox, the browser and the processes.

pub mod awaited;
pub mod command;
pub mod debugger;
pub mod gate;
pub mod given;
pub mod holdings;
pub mod launcher;
pub mod log_files;
pub mod observer;
pub mod pace;
pub mod programs;
pub mod script;
pub mod second_values;
pub mod step_error;
mod time;
pub mod waiting;
pub mod watching;
pub mod web;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use authstage_certs::Authority;
use authstage_judge::record::Verb;
use authstage_judge::{LearnedStore, Secrets, Store};
use authstage_sandbox::standin::StandIns;
use authstage_sandbox::sys::ClientClock;
use authstage_sandbox::sys::watch::Watch;
use authstage_sandbox::{Environment, Processes, Sandbox, Trust};
use authstage_scenarios::model::{DEFAULT_USER, Loaded};
use authstage_stage::Stage;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Exchange, Network};
use futures_util::future::{OptionFuture, join_all};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::browser::Browser;
use crate::desktop::keyring::Keyring;
use crate::desktop::{Desktop, Installed, Item};
use crate::machine::port::{Reserved, reserve_port};
use crate::profile::placeholders::MORE_PORTS;
use crate::profile::spec::ClientSpec;
use crate::profile::{BrowserKind, Profile};
use crate::testbed::awaited::Awaited;
use crate::testbed::debugger::Debugger;
use crate::testbed::given::with_given;
use crate::testbed::launcher::Launcher;
use crate::testbed::observer::ClientObserver;
use crate::testbed::pace::Pace;
use crate::testbed::programs::Programs;
use crate::testbed::second_values::second_values;
use crate::testbed::watching::Watching;
use crate::testbed::web::Web;

/// What the testbeds of one run have in common.
pub struct Common {
    pub spec: Arc<ClientSpec>,
    /// The `scenario` program, which is also the supervisor and the stand-ins.
    pub own_binary: PathBuf,
    pub authority: Arc<Authority>,
    pub plain_http: bool,
    pub watching: Watching,
    pub environment: Environment,
    pub trust: Trust,
    pub installed: Installed,
    pub debugger: Option<Debugger>,
    /// The folder of `{{cache}}`, if the profile uses that.
    pub cache: Option<TempDir>,
    pub values: Values,
    /// Those that are known before any stage starts.
    pub secrets: Arc<Secrets>,
}

/// What differs from one testbed to the next, besides the scenario.
pub struct Setup {
    pub seed: u64,
    pub watching: Watching,
    pub follows_reads: bool,
    pub refreshes_by_clock: bool,
    pub learned_store: LearnedStore,
    /// True if the client has pages of its own, which the browser then visits.
    pub is_web: bool,
}

pub struct Testbed {
    pub stage: Stage,
    pub programs: Programs,
    pub browser: Browser,
    pub stand_ins: StandIns,
    pub store: Store,
    pub network: Network,
    pub watching: Watching,
    known_secrets: Arc<Secrets>,
    /// Kept from one look to the next, or each step would cost more than the one before.
    indexed: Mutex<Secrets>,
    pub pace: Arc<Pace>,
    pub is_web: bool,
    pub keyring: Option<Keyring>,
    pub debugger: Option<Debugger>,
    clock: Option<Arc<ClientClock>>,
    /// How many seconds the client's clock is ahead of the servers' date.
    clock_offset: i32,
    /// What the keyring and the browsers held at the last look, or why that could not be read.
    held: Mutex<Result<Vec<Item>, String>>,
    _ports: Vec<Reserved>,
    pub sandbox: Sandbox,
}

impl Testbed {
    pub async fn build(common: &Common, loaded: &Loaded, setup: Setup) -> Result<Self> {
        let profile = &common.spec.profile;
        let mut sandbox =
            Sandbox::create().context("cannot make a sandbox in the temporary folder")?;
        sandbox.ignore(&profile.ignore)?;
        let processes = Processes::start(&common.own_binary, sandbox.output());
        let processes = processes.context("cannot start the supervisor process")?;
        let clock = time::clock_for(&loaded.scenario, setup.refreshes_by_clock, &sandbox)?;
        if setup.watching.absent.is_none() {
            let cache = common.cache.iter().map(TempDir::path);
            let watch = Watch {
                sandbox: sandbox.root().into(),
                passed_over: cache
                    .chain(clock.iter().map(|clock| clock.folder()))
                    .map(Into::into)
                    .collect(),
                offline: setup.watching.offline,
                follows_reads: setup.follows_reads,
                only_refuses: setup.watching.only_refuses(),
            };
            processes
                .watch(watch)
                .await
                .context("cannot start the watch")?;
        }
        let open_desktop =
            || Desktop::open(&common.installed, &common.own_binary, &sandbox).map(Arc::new);
        let desktop = profile.has_desktop().then(open_desktop).transpose()?;
        let mut observer = ClientObserver::new(processes);
        observer.clock = clock.clone();
        observer.desktop = desktop.clone();
        let observer = Arc::new(observer);
        let mut network = loaded.scenario.network.clone();
        // A page can read no reply that does not allow it to.
        network
            .cors
            .get_or_insert(profile.browser == BrowserKind::Chromium);
        let builder = (Stage::builder().for_scenario(&loaded.scenario))
            .network(network)
            .model(profile.has_placeholder("model_url"))
            .authority(common.authority.clone())
            .plain_http(common.plain_http)
            .fixed_url(common.spec.profile.url.clone().map(|it| it.0))
            .seed(setup.seed)
            .observer(observer.clone());
        let stage = builder.start().await.context("cannot start the stage")?;
        observer.write_to(stage.journal());

        let values = with_given(
            common.values.clone(),
            &loaded.scenario.given,
            stage.mcp_url(),
        )?;
        let mut ports = vec![reserve_port()?];
        let port = profile.fixed_port().unwrap_or(ports[0].port);
        let mut values = values.with("port", port.to_string());
        for name in MORE_PORTS
            .into_iter()
            .filter(|name| profile.has_placeholder(name))
        {
            let reserved = reserve_port()?;
            values = values.with(name, reserved.port.to_string());
            ports.push(reserved);
        }
        let browser = Browser::for_client(stage.clone(), profile, setup.is_web, desktop.clone());
        if let Some(chromium) = browser.chromium(DEFAULT_USER).await? {
            values = values.with("browser_url", &chromium.url);
        }
        let keyring = OptionFuture::from(desktop.as_ref().map(Keyring::start)).await;
        let keyring = keyring.transpose()?.flatten();
        let mut environment = common.environment.clone();
        environment.confine_to(&sandbox);
        clock.iter().for_each(|clock| clock.offer(&mut environment));
        if let Some(desktop) = desktop.filter(|_| profile.keyring) {
            environment.use_bus(&desktop.bus());
        }
        let launcher = Launcher::new(
            common.spec.clone(),
            loaded,
            &stage,
            &sandbox,
            values,
            environment,
        );
        let values = &launcher.values;
        for (path, text) in &profile.files {
            let written = sandbox.write(&values.fill(path), &values.fill(text));
            written.with_context(|| format!("cannot write `{path}` of the profile's [files]"))?;
        }
        let (pace, awaited) = (observer.pace.clone(), Awaited::default());
        let web = Arc::new(Web::new(browser.clone(), awaited.clone(), pace.clone()));
        let stand_ins = browser.stand_in(&common.own_binary, &sandbox.bin()).await;
        let trusted = common.trust.wait();
        trusted.context("cannot write the CA into the temporary folder")?;
        Ok(Self {
            network: loaded.scenario.network.clone(),
            store: profile
                .store(&[values.clone(), second_values(&stage, values)])?
                .having_learned(setup.learned_store),
            watching: setup.watching,
            indexed: common.secrets.with_ledger(stage.ledger()).into(),
            browser,
            stand_ins: stand_ins.context("cannot set up the stand-in browser")?,
            programs: Programs {
                journal: stage.journal().clone(),
                shares_stdin: common.debugger.is_some(),
                launcher: Arc::new(launcher),
                observer,
                web,
                pace: pace.clone(),
                awaited,
            },
            known_secrets: common.secrets.clone(),
            pace,
            is_web: setup.is_web,
            stage,
            keyring,
            clock,
            clock_offset: loaded.scenario.given.clock_offset.unwrap_or_default(),
            debugger: common.debugger.clone(),
            held: Ok(Vec::new()).into(),
            _ports: ports,
            sandbox,
        })
    }

    pub fn processes(&self) -> &Processes<Verb> {
        &self.programs.observer.processes
    }

    pub fn profile(&self) -> &Profile {
        &self.programs.launcher.spec.profile
    }

    /// Ends every command that is still running. A daemon or a service lives on.
    pub async fn end_commands(&self) {
        let mut running = self.processes().started();
        running.retain(|process| {
            process.exit().is_none() && !matches!(process.tag, Verb::Start | Verb::Service)
        });
        join_all(running.iter().map(|process| self.processes().end(process))).await;
    }

    /// The requests that arrived from journal position `seq` on.
    pub fn exchanges_from(&self, seq: u64) -> Vec<Exchange> {
        Exchange::collect(&self.stage.journal().events_from(seq))
    }

    pub fn secrets(&self) -> Secrets {
        self.known_secrets.with_ledger(self.stage.ledger())
    }

    /// Looks at something with the secrets so far, without indexing them all again.
    pub fn with_secrets<T>(&self, look: impl FnOnce(&Secrets) -> T) -> T {
        let mut indexed = self.indexed.lock();
        indexed.catch_up(self.stage.ledger());
        look(&indexed)
    }
}
