//! The variables that a client sees: an allow-list of the caller's, then the sandbox's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use authstage_leak_scan::is_secret_name;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::home::{Sandbox, XDG_FOLDERS};

/// A socket that cannot exist, which keeps a client out of the user's keyring.
pub(crate) const NO_BUS: &str = "/dev/null/no-bus";
const LOOPBACK: &str = "localhost,127.0.0.1,::1";
/// The options that every JVM reads, since Java heeds no variable for its home, proxy or roots.
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// Passed on as they are, but for those with the name of a secret. A trailing `*` stands for anything.
const INHERITED: &[&str] = &[
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TERM",
    "TZ",
    "USER",
    "LOGNAME",
    "SHELL",
    "LD_LIBRARY_PATH",
    "DYLD_*",
    "RUST_BACKTRACE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "CARGO_*",
    "RUSTUP_*",
    "RUSTC*",
    "RUSTFLAGS",
    "CC",
    "CXX",
    "PKG_CONFIG_PATH",
    "npm_config_*",
    "NPM_CONFIG_*",
    "NODE_PATH",
    "NVM_*",
    "FNM_*",
    "VOLTA_*",
    "PNPM_HOME",
    "COREPACK_*",
    "BUN_*",
    "DENO_DIR",
    "UV_*",
    "PIP_*",
    "PIPX_*",
    "PYENV_*",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "VIRTUAL_ENV",
    "CONDA_*",
    "ASDF_*",
    "MISE_*",
    "RBENV_*",
    "GEM_*",
    "GOPATH",
    "GOROOT",
    "GOCACHE",
    "GOMODCACHE",
    "GOPROXY",
    "GOFLAGS",
    "JAVA_HOME",
    JAVA_OPTIONS,
    "MAVEN_ARGS",
    "MAVEN_USER_HOME",
    "JBANG_DIR",
    "GRADLE_USER_HOME",
    "DOTNET_ROOT",
    "NUGET_PACKAGES",
];

/// Where a tool keeps its things unless a variable says otherwise.
#[derive(Clone, Copy)]
enum Base {
    Home,
    Cache,
    Config,
    Data,
}

/// Caches, roots and settings that must stay the real ones, or `npx`, `uvx`, `cargo run` and
/// version managers' shims would start from nothing in every scenario.
const TOOL_FOLDERS: &[(&str, Base, &str)] = &[
    ("CARGO_HOME", Base::Home, ".cargo"),
    ("RUSTUP_HOME", Base::Home, ".rustup"),
    ("npm_config_cache", Base::Home, ".npm"),
    ("npm_config_userconfig", Base::Home, ".npmrc"),
    ("COREPACK_HOME", Base::Cache, "node/corepack"),
    ("NVM_DIR", Base::Home, ".nvm"),
    ("VOLTA_HOME", Base::Home, ".volta"),
    ("BUN_INSTALL", Base::Home, ".bun"),
    ("DENO_DIR", Base::Cache, "deno"),
    ("UV_CACHE_DIR", Base::Cache, "uv"),
    ("UV_CONFIG_FILE", Base::Config, "uv/uv.toml"),
    ("UV_PYTHON_INSTALL_DIR", Base::Data, "uv/python"),
    ("UV_TOOL_DIR", Base::Data, "uv/tools"),
    ("PIP_CACHE_DIR", Base::Cache, "pip"),
    ("PIP_CONFIG_FILE", Base::Config, "pip/pip.conf"),
    ("PYENV_ROOT", Base::Home, ".pyenv"),
    ("PYTHONUSERBASE", Base::Home, ".local"),
    ("RBENV_ROOT", Base::Home, ".rbenv"),
    ("ASDF_DATA_DIR", Base::Home, ".asdf"),
    ("MISE_DATA_DIR", Base::Data, "mise"),
    ("MISE_CONFIG_DIR", Base::Config, "mise"),
    ("GOPATH", Base::Home, "go"),
    ("GOCACHE", Base::Cache, "go-build"),
    ("MAVEN_USER_HOME", Base::Home, ".m2"),
    ("JBANG_DIR", Base::Home, ".jbang"),
    ("GRADLE_USER_HOME", Base::Home, ".gradle"),
    ("NUGET_PACKAGES", Base::Home, ".nuget/packages"),
];

/// How a client is told of a proxy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProxyHints {
    /// By the `*_PROXY` variables, which is all that a user behind one has set.
    UsualVariables,
    /// Also by the switches without which Node and Java ignore those variables.
    EveryRuntime,
}

impl ProxyHints {
    pub fn new(variables_only: bool) -> Self {
        match variables_only {
            true => Self::UsualVariables,
            false => Self::EveryRuntime,
        }
    }
}

/// The environment of a process that is yet to be started.
#[derive(Debug, Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// What a client keeps of the caller's environment.
    pub fn inherited() -> Self {
        let mut environment = Self(
            std::env::vars_os()
                .filter(|(name, _)| is_inherited(name))
                .collect(),
        );
        for (name, base, relative) in TOOL_FOLDERS {
            let is_set = environment
                .0
                .keys()
                .any(|set| set.eq_ignore_ascii_case(name));
            if let Some(path) = base
                .path()
                .map(|base| base.join(relative))
                .filter(|path| !is_set && path.exists())
            {
                environment.set(name, path);
            }
        }
        environment.keep_maven_files();
        environment.bypass_proxies();
        environment
    }

    /// Maven finds its cache and its mirrors by Java's `user.home`, which a sandbox moves.
    fn keep_maven_files(&mut self) {
        let Some(folder) = Base::Home.path().map(|home| home.join(".m2")) else {
            return;
        };
        let (repository, settings) = (folder.join("repository"), folder.join("settings.xml"));
        if repository.is_dir() && !self.text(JAVA_OPTIONS).contains("-Dmaven.repo.local=") {
            self.set_java_property("maven.repo.local", repository.display());
        }
        // Maven splits this variable at spaces, and knows no quotes.
        let has_space = settings.to_string_lossy().contains(char::is_whitespace);
        if settings.is_file() && !has_space && self.text("MAVEN_ARGS").is_empty() {
            self.set("MAVEN_ARGS", format!("--settings {}", settings.display()));
        }
    }

    /// All of the caller's environment.
    pub fn whole() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// Keeps loopback traffic away from any proxy.
    pub fn bypass_proxies(&mut self) {
        let already = ["NO_PROXY", "no_proxy"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|hosts| !hosts.is_empty()));
        let hosts = already.map_or_else(String::new, |hosts| hosts + ",") + LOOPBACK;
        self.set("NO_PROXY", &hosts).set("no_proxy", &hosts);
    }

    /// Sends all but loopback traffic to this proxy.
    pub fn use_proxy(&mut self, url: &str, hints: ProxyHints) {
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
            self.set(name, url).set(name.to_lowercase(), url);
        }
        if hints == ProxyHints::EveryRuntime {
            let address = url.trim_start_matches("http://");
            let (host, port) = address.rsplit_once(':').unwrap_or_default();
            for scheme in ["http", "https"] {
                self.set_java_property(&format!("{scheme}.proxyHost"), host)
                    .set_java_property(&format!("{scheme}.proxyPort"), port);
            }
            self.set("NODE_USE_ENV_PROXY", "1");
        }
        self.set("NO_PROXY", LOOPBACK)
            .set("no_proxy", LOOPBACK)
            // No registry is behind it, so `npx` and `uvx` must do with their caches.
            .set("npm_config_prefer_offline", "true")
            .set("UV_OFFLINE", "1");
    }

    /// Points every per-user location into a sandbox.
    pub fn confine_to(&mut self, sandbox: &Sandbox) {
        let (home, tmp) = (sandbox.home(), sandbox.root().join("tmp"));
        for (name, folder) in XDG_FOLDERS {
            self.set(name, home.join(folder));
        }
        self.set_java_property("user.home", home.display())
            .set_java_property("java.io.tmpdir", tmp.display())
            .set("HOME", &home)
            .set("TMPDIR", &tmp)
            .set("XDG_RUNTIME_DIR", sandbox.root().join("run"))
            .use_bus(Path::new(NO_BUS));
    }

    /// Names the socket of the session bus.
    pub fn use_bus(&mut self, socket: &Path) {
        self.set("DBUS_SESSION_BUS_ADDRESS", bus_address(socket));
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.0
            .insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Sets a variable that the user gave. Options for Java are added to those already there, which
    /// keep it in the sandbox and make it trust the stage.
    pub fn set_for_user(&mut self, name: &str, value: &str) {
        match name {
            JAVA_OPTIONS => self.add_java_options(value),
            _ => self.set(name, value),
        };
    }

    /// Gives every JVM a system property. The last value of a name counts.
    pub(crate) fn set_java_property(&mut self, name: &str, value: impl Display) -> &mut Self {
        // The JVM joins quoted pieces as a shell does, but knows no backslash.
        let value = value.to_string().replace('"', r#""'"'""#);
        self.add_java_options(&format!("\"-D{name}={value}\""))
    }

    /// Starts from the caller's options for Java, where it has none yet.
    pub(crate) fn inherit_java_options(&mut self) {
        if let Some(options) = std::env::var_os(JAVA_OPTIONS) {
            self.0.entry(JAVA_OPTIONS.into()).or_insert(options);
        }
    }

    fn add_java_options(&mut self, options: &str) -> &mut Self {
        let all = format!("{} {options}", self.text(JAVA_OPTIONS));
        self.set(JAVA_OPTIONS, all.trim_start())
    }

    /// Empty for a variable that is not set.
    fn text(&self, name: &str) -> String {
        let value = self.0.get(OsStr::new(name));
        value.map_or_else(String::new, |value| value.to_string_lossy().into_owned())
    }

    /// Puts a folder first on PATH.
    pub fn prepend_path(&mut self, folder: &Path) {
        self.prepend("PATH", folder);
    }

    /// Puts a path first in a variable that lists some.
    pub(crate) fn prepend(&mut self, name: &str, first: &Path) {
        let mut paths = first.as_os_str().to_owned();
        if let Some(rest) = self.0.get(OsStr::new(name)) {
            paths.extend([OsStr::new(":"), rest]);
        }
        self.set(name, paths);
    }

    pub fn to_pairs(&self) -> Vec<(OsString, OsString)> {
        self.0.clone().into_iter().collect()
    }
}

impl Base {
    fn path(self) -> Option<PathBuf> {
        let (variable, relative) = match self {
            Self::Home => ("HOME", ""),
            Self::Cache => ("XDG_CACHE_HOME", ".cache"),
            Self::Config => ("XDG_CONFIG_HOME", ".config"),
            Self::Data => ("XDG_DATA_HOME", ".local/share"),
        };
        std::env::var_os(variable)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(relative)))
    }
}

/// The D-Bus address of a socket.
pub fn bus_address(socket: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'-')
        .remove(b'_')
        .remove(b'.');
    let path = percent_encode(socket.as_os_str().as_encoded_bytes(), ESCAPED);
    format!("unix:path={path}")
}

fn is_inherited(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let matches = |allowed: &&str| {
        allowed
            .strip_suffix('*')
            .map_or(name == **allowed, |prefix| name.starts_with(prefix))
    };
    // `cargo run` describes the runner's own package in these.
    let describes_runner = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    // A package tool's prefix also covers the token that it publishes with.
    INHERITED.iter().any(matches) && !describes_runner && !is_secret_name(&name)
}
