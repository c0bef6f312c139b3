//! Everything that one scenario runs on: the stage, the sandbox, the browser and the processes.

pub mod awaited;
pub mod command;
pub mod gate;
pub mod given;
pub mod launcher;
pub mod log_files;
pub mod observer;
pub mod pace;
pub mod programs;
pub mod script;
pub mod second_values;
pub mod step_error;
pub mod waiting;
pub mod watching;
pub mod web;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use authstage_certs::Authority;
use authstage_judge::record::{SecretFile, Snapshot, Verb};
use authstage_judge::{LearnedStore, Secrets, Store};
use authstage_sandbox::standin::StandIns;
use authstage_sandbox::sys::watch::Watch;
use authstage_sandbox::{Budget, Environment, FoundFile, Processes, Sandbox, Scan, Trust};
use authstage_scenarios::model::Loaded;
use authstage_stage::Stage;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Exchange, Network};
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::browser::Browser;
use crate::machine::port::{Reserved, reserve_port};
use crate::profile::Profile;
use crate::profile::spec::ClientSpec;
use crate::testbed::awaited::Awaited;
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
    pub values: Values,
    /// Those that are known before any stage starts.
    pub secrets: Arc<Secrets>,
}

/// What differs from one testbed to the next, besides the scenario.
pub struct Setup {
    pub seed: u64,
    pub watching: Watching,
    pub follows_reads: bool,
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
    _port: Reserved,
    pub sandbox: Sandbox,
}

impl Testbed {
    pub async fn build(common: &Common, loaded: &Loaded, setup: Setup) -> Result<Self> {
        let sandbox = Sandbox::create().context("cannot make a sandbox in the temporary folder")?;
        let processes = Processes::start(&common.own_binary, sandbox.output());
        let processes = processes.context("cannot start the supervisor process")?;
        if setup.watching.absent.is_none() {
            let watch = Watch {
                sandbox: sandbox.root().into(),
                offline: setup.watching.offline,
                follows_reads: setup.follows_reads,
                only_refuses: setup.watching.only_refuses(),
            };
            processes
                .watch(watch)
                .await
                .context("cannot start the watch")?;
        }
        let observer = Arc::new(ClientObserver::new(processes));
        let builder = (Stage::builder().for_scenario(&loaded.scenario))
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
        let reserved = reserve_port()?;
        let port = common.spec.profile.fixed_port().unwrap_or(reserved.port);
        let values = values.with("port", port.to_string());
        let environment = common.environment.clone();
        let launcher = Launcher::new(
            common.spec.clone(),
            loaded,
            &stage,
            &sandbox,
            values,
            environment,
        );
        let (profile, values) = (&common.spec.profile, &launcher.values);
        for (path, text) in &profile.files {
            let written = sandbox.write(&values.fill(path), &values.fill(text));
            written.with_context(|| format!("cannot write `{path}` of the profile's [files]"))?;
        }
        let browser = Browser::for_client(stage.clone(), profile, setup.is_web);
        let (pace, awaited) = (Arc::<Pace>::default(), Awaited::default());
        let web = Arc::new(Web::new(browser.clone(), awaited.clone()));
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
            stage,
            browser,
            stand_ins: stand_ins.context("cannot set up the stand-in browser")?,

            programs: Programs {
                launcher: Arc::new(launcher),
                observer,
                web,
                pace: pace.clone(),
                awaited,
            },
            known_secrets: common.secrets.clone(),
            pace,
            is_web: setup.is_web,
            _port: reserved,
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

    /// The secrets that are in the sandbox now.
    pub fn look_at_disk(&self, secrets: &Secrets, budget: Budget) -> Snapshot {
        let is_store = |path: &Path| self.store.is_sealed(path);
        let scan = tokio::task::block_in_place(|| {
            Scan::listing(&self.sandbox, secrets.scanner(), budget, &is_store)
        });
        let found = scan
            .files
            .into_iter()
            .map(|file| secret_file(file, secrets));
        let (mut sealed, mut files): (Vec<_>, _) =
            found.partition(|file| file.sightings.is_empty());
        crate::testbed::log_files::mark_logs(&self.sandbox, &mut files);
        sealed.retain(|file| is_store(&file.path));
        Snapshot {
            files,
            sealed,
            logs: scan.logs,
            links: scan.links.into_iter().collect(),
            unscanned: scan.unscanned,
        }
    }
}

pub fn secret_file(file: FoundFile, secrets: &Secrets) -> SecretFile {
    SecretFile {
        path: file.path,
        mode: file.mode,
        readable: file.readable,
        sightings: secrets.sightings(file.hits),
        excerpt: file.excerpt,
        reads_as_log: false,
    }
}
