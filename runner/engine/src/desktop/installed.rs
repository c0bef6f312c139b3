//! Finds the system's programs that a profile asks for.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use authstage_sandbox::sys::files::is_executable;

use crate::profile::{BrowserKind, Profile};

const CHROMIUM_VARIABLE: &str = "AUTHSTAGE_CHROMIUM";
const CHROMIUM_NAMES: [&str; 4] = [
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
];

/// Each is None unless the profile asks for it.
#[derive(Debug, Clone, Default)]
pub struct Installed {
    pub(super) chromium: Option<PathBuf>,
    /// The bus and the keyring's daemon.
    pub(super) keyring: Option<(PathBuf, PathBuf)>,
}

impl Installed {
    /// Fails, saying what to install, if a program is missing.
    pub fn for_profile(profile: &Profile) -> Result<Self> {
        let has_chromium = profile.browser == BrowserKind::Chromium;
        Ok(Self {
            chromium: has_chromium.then(chromium).transpose()?,
            keyring: profile.keyring.then(keyring).transpose()?,
        })
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let files = env::split_paths(&path).map(|folder| folder.join(name));
    (files.filter_map(|file| std::path::absolute(file).ok())).find(|file| is_executable(file))
}

fn chromium() -> Result<PathBuf> {
    let Some(given) = env::var_os(CHROMIUM_VARIABLE).filter(|path| !path.is_empty()) else {
        return CHROMIUM_NAMES.into_iter().find_map(on_path).with_context(|| {
            format!("`browser = \"chromium\"` needs Chromium or Chrome, and neither is on PATH; install the package chromium, or set {CHROMIUM_VARIABLE} to the program's path")
        });
    };
    let path = std::path::absolute(given)?;
    ensure!(
        is_executable(&path),
        "{CHROMIUM_VARIABLE} names {}, which is not a program",
        path.display()
    );
    Ok(path)
}

fn keyring() -> Result<(PathBuf, PathBuf)> {
    let find = |name| {
        on_path(name).with_context(|| {
            format!("`keyring = true` needs `{name}`, which is not on PATH; install the packages dbus-daemon and gnome-keyring")
        })
    };
    Ok((find("dbus-daemon")?, find("gnome-keyring-daemon")?))
}
