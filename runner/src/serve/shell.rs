//! What another process needs in order to use a stage: files, variables, and a way to find it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use authstage_fake_as::Consent;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::control::Control;
use authstage_engine::browser::Browser;
use authstage_sandbox::shell_line;
use authstage_sandbox::standin::StandIns;
use authstage_sandbox::sys::ClientClock;
use authstage_sandbox::sys::files;
use authstage_sandbox::{Environment, ProxyHints, Trust, private_folder};
use authstage_stage::Stage;
use std::sync::Arc;

pub const CONTROL_URL: &str = "AUTHSTAGE_CONTROL_URL";
pub const CONTROL_KEY: &str = "AUTHSTAGE_CONTROL_KEY";
/// Enough for OpenSSL, Go and Rust, for Python's requests, and for Node.
const USUAL_VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];
/// The extension of the file of variables that also has those of the clock.
pub const WITH_CLOCK: &str = "clock";
const ADDRESS_FILE: &str = "stage.json";
/// The browser stops trying a callback that nobody answers after one or two of these.
const BROWSER_PATIENCE: Duration = Duration::from_secs(60);

/// A private folder that lasts as long as the stage.
pub struct Shell {
    pub trust: Trust,
    /// None where the user consents in a real browser.
    pub browser: Option<Browser>,
    pub proxy_hints: ProxyHints,
    pub clock: Option<Arc<ClientClock>>,
    variables: Vec<(String, String)>,
    proxy_url: Option<String>,
    _stand_ins: Option<StandIns>,
    _tidying: JoinSet<()>,
    /// Locked while the stage runs, so that one left by a killed process shows as stale.
    address_file: Option<File>,
    folder: TempDir,
}

/// How `scenario ctl` reaches a stage of the same user.
#[derive(Serialize, Deserialize)]
pub struct StageAddress {
    pub mcp_url: String,
    pub control_url: String,
    /// The same API, at an address that needs no name lookup.
    pub local_url: String,
    pub control_key: String,
    pub env_file: PathBuf,
}

/// How a user has a client trust the stage's CA.
pub struct TrustAdvice {
    pub ca_file: PathBuf,
    /// Lines for a shell.
    pub exports: Vec<String>,
}

impl Shell {
    /// The trust files go to `cert_dir`, if there is one, where they outlive the stage.
    pub async fn prepare(
        stage: &Stage,
        control: &Control,
        cert_dir: Option<&Path>,
        own_binary: &Path,
    ) -> io::Result<Self> {
        let folder = private_folder()?;
        let trust = Trust::write_in(cert_dir.unwrap_or(folder.path()), stage.ca_pem())?;
        let is_manual = stage.auth().settings().consent == Consent::Manual;
        let browser = (!is_manual).then(|| Browser::new(stage.clone()));
        let (mut stand_ins, mut tidying) = (None, JoinSet::new());
        if let Some(browser) = &browser {
            let bin = folder.path().join("bin");
            stand_ins = Some(browser.stand_in(own_binary, &bin).await?);
            tidying.spawn(end_stale_visits(browser.clone()));
        }
        let ca_file = trust.ca_file();
        let own = [
            ("mcp_url", stage.mcp_url()),
            ("issuer", stage.issuer()),
            ("ca_file", &ca_file.to_string_lossy()),
            ("control_url", &control.url),
            ("control_key", &control.key),
        ];
        let credentials = stage.credentials().iter();
        let prompt = stage.prompt();
        let variables = (own.into_iter())
            .chain(stage.model_url().map(|url| ("model_url", url)))
            .chain(prompt.as_deref().map(|prompt| ("prompt", prompt)))
            .chain(credentials.map(|(name, value)| (name.as_str(), value.as_str())))
            .map(|(name, value)| (format!("AUTHSTAGE_{}", name.to_uppercase()), value.into()))
            .collect();
        Ok(Self {
            trust,
            browser,
            proxy_hints: ProxyHints::EveryRuntime,
            clock: ClientClock::create(folder.path().join("clock"))?.map(Arc::new),
            variables,
            proxy_url: stage.proxy_url().map(String::from),
            _stand_ins: stand_ins,
            _tidying: tidying,
            address_file: None,
            folder,
        })
    }

    pub fn trust_advice(&self) -> TrustAdvice {
        let mut all = Environment::default();
        self.trust.offer(&mut all);
        let mut usual = all.to_pairs();
        usual.retain(|(name, _)| USUAL_VARIABLES.iter().any(|usual| name == *usual));
        let export = |(name, value): (OsString, OsString)| {
            let value = shell_line(&[value.to_string_lossy()]);
            format!("export {}={value}", name.display())
        };
        TrustAdvice {
            ca_file: self.trust.ca_file(),
            exports: usual.into_iter().map(export).collect(),
        }
    }

    /// Adds all that a command needs to run on the stage, its clock included.
    pub fn offer(&self, environment: &mut Environment) {
        self.offer_stage(environment);
        self.clock.iter().for_each(|clock| clock.offer(environment));
    }

    /// Adds the stage's URLs and credentials, the CA and the stand-in browser.
    fn offer_stage(&self, environment: &mut Environment) {
        environment.bypass_proxies();
        self.trust.offer(environment);
        if let Some(proxy) = &self.proxy_url {
            environment.use_proxy(proxy, self.proxy_hints);
        }
        for (name, value) in &self.variables {
            environment.set(name, value);
        }
        if self.browser.is_some() {
            StandIns::offer_browser(&self.folder.path().join("bin"), environment);
        }
    }

    /// What a child of this program's parent needs on top of that one's environment.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut environment = Environment::default();
        if let Some(path) = std::env::var_os("PATH") {
            environment.set("PATH", path);
        }
        if let Some(libraries) = std::env::var_os("LD_PRELOAD") {
            environment.set("LD_PRELOAD", libraries);
        }
        self.offer(&mut environment);
        let text = |it: OsString| it.to_string_lossy().into_owned();
        let pairs = environment.to_pairs().into_iter();
        pairs.map(|(name, it)| (text(name), text(it))).collect()
    }

    /// Writes the variables to a file that a shell can source, and lets `scenario ctl` find the stage.
    pub fn publish(&mut self, stage: &Stage, control: &Control) -> io::Result<PathBuf> {
        // A shell outlives the stage, and would then complain of the clock's library at every command.
        let mut environment = Environment::default();
        self.offer_stage(&mut environment);
        let env_file = self.folder.path().join("env");
        fs::write(&env_file, exports(&environment))?;
        self.clock
            .iter()
            .for_each(|clock| clock.offer(&mut environment));
        fs::write(env_file.with_extension(WITH_CLOCK), exports(&environment))?;

        let address = serde_json::to_vec(&StageAddress {
            mcp_url: stage.mcp_url().to_owned(),
            control_url: control.url.clone(),
            local_url: control.local_url.clone(),
            control_key: control.key.clone(),
            env_file: env_file.clone(),
        })?;
        let mut file = File::create_new(self.folder.path().join(ADDRESS_FILE))?;
        file.lock()?;
        file.write_all(&address)?;
        self.address_file = Some(file);
        Ok(env_file)
    }
}

fn exports(environment: &Environment) -> String {
    let lines = environment.to_pairs().into_iter().map(|(name, value)| {
        let rest = if name == "PATH" { ":\"$PATH\"" } else { "" };
        let value = shell_line(&[value.to_string_lossy()]);
        format!("export {}={value}{rest}\n", name.display())
    });
    lines.collect()
}

/// The stages that this user is serving, with the same temporary folder.
pub fn running() -> Vec<StageAddress> {
    let entries = fs::read_dir(tempfile::env::temp_dir())
        .into_iter()
        .flatten();
    let read = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix("authstage-")?;
        let folder = entry.metadata().ok()?;
        (folder.is_dir() && files::is_own(&folder) && files::is_private(&folder)).then_some(())?;
        let file = File::open(entry.path().join(ADDRESS_FILE)).ok()?;
        file.try_lock_shared().err()?;
        serde_json::from_reader(io::BufReader::new(file)).ok()
    };
    entries.flatten().filter_map(read).collect()
}

async fn end_stale_visits(browser: Browser) {
    loop {
        let opened = browser.seen().opened;
        tokio::time::sleep(BROWSER_PATIENCE).await;
        if browser.seen().opened == opened {
            browser.end_step().await;
        }
    }
}
