//! Switchable bugs, which prove that scenarios catch what they claim to. Do not copy any of this.
//!
//! A bug that alters a request or a reply is a row of a table in [`http`]. Most others live in a
//! wrapper around one of the client's traits, and with no bug on, each `wrap_` function returns the
//! correct part unwrapped. The rest are `Bug::is_on` branches at the place where they act.

mod agent;
mod browser;
mod bug;
mod cache;
mod flows;
mod host;
mod http;
mod keyring;
mod output;
mod recovery;
mod settings;
mod store;
mod web;

use std::cell::RefCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use url::Url;

pub use agent::miswrite_turn;
pub use browser::{wrap_browser, wrap_desktop};
pub use bug::{Bug, bugs};
pub use cache::{cache_list, cached_answer};
pub use flows::{misorder_locations, wrap_flows};
pub use host::wrap_host;
pub use http::{misconfigure_client, wrap_transport};
pub use keyring::wrap_keyring;
pub use output::wrap_output;
pub use recovery::wrap_recovery;
pub use settings::{misread_settings, tidy_url};
pub use store::wrap_store;
pub use web::wrap_accounts;

use crate::oauth::Login;

thread_local! {
    /// The client runs on one thread, so each unit test can switch on bugs of its own.
    static SWITCHED_ON: RefCell<Vec<Bug>> = const { RefCell::new(Vec::new()) };
}

/// The login that this process last loaded, saved or refreshed, for the bugs that misuse it.
static LAST_LOGIN: Mutex<Option<Login>> = Mutex::new(None);

pub fn switch_on(bugs: Vec<Bug>) {
    SWITCHED_ON.set(bugs);
}

impl Bug {
    pub fn is_on(self) -> bool {
        any_on(&[self])
    }
}

fn any_on(bugs: &[Bug]) -> bool {
    SWITCHED_ON.with_borrow(|on| on.iter().any(|bug| bugs.contains(bug)))
}

fn none_on() -> bool {
    SWITCHED_ON.with_borrow(Vec::is_empty)
}

/// The path of a file in the host's folder, where bugs keep what must outlive a process.
fn host_file(name: &str) -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("HOME").unwrap_or_default()).join(".refhost");
    let _ = fs::create_dir_all(&folder);
    folder.join(name)
}

/// The first value that any process offered under `name`, which may be this `value`.
fn first_remembered(name: &str, value: &str) -> String {
    fs::read_to_string(host_file(name)).unwrap_or_else(|_| {
        let _ = fs::write(host_file(name), value);
        value.to_owned()
    })
}

fn set_mode(path: &Path, mode: u32) {
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
}

/// Resolves `path` against `url`. The result is empty if `url` is not a URL.
fn join_url(url: &str, path: &str) -> String {
    let joined = Url::parse(url).and_then(|url| url.join(path));
    joined.map(String::from).unwrap_or_default()
}

/// Blocks the whole client, so that not even its own timeouts can end the wait.
fn hang() -> ! {
    loop {
        std::thread::park();
    }
}
