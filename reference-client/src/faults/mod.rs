//! Switchable bugs, which prove that scenarios catch what they claim to. Do not copy any of this.
//!
//! The correct code meets it in two ways only: `is_on` skips a check, or a value passes
//! through a function here. With no bug on, each of those hands back what it was given.

mod bug;
mod commands;
mod consent;
mod fault;
mod leaks;
mod login;
mod network;
mod refresh;
mod replies;
mod requests;
mod resending;
mod servers;
mod store;
mod users;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub use bug::{Bug, bugs};
pub use commands::*;
pub use consent::*;
pub use fault::Fault;
pub use login::*;
pub use network::*;
pub use refresh::*;
pub use replies::*;
pub use requests::*;
pub use resending::*;
pub use servers::*;
pub use store::*;
pub use users::*;

use crate::output;

static ACTIVE: OnceLock<Fault> = OnceLock::new();
static ACTIVE_LATER: OnceLock<Vec<Bug>> = OnceLock::new();

impl Bug {
    pub(crate) fn is_on(self) -> bool {
        ACTIVE_LATER.get().is_some_and(|on| on.contains(&self))
    }
}

impl Fault {
    pub(crate) fn is_on(self) -> bool {
        active() == Some(self)
    }
}

fn active() -> Option<Fault> {
    ACTIVE.get().copied()
}

pub fn switch_on(fault: Option<Fault>, bugs: Vec<Bug>) {
    if let Some(fault) = fault {
        let _ = ACTIVE.set(fault);
    }
    let _ = ACTIVE_LATER.set(bugs);
}

pub fn list() {
    for (name, description) in bugs() {
        output::say(format_args!("{name:32}{description}"));
    }
}

/// A wait, which `fault` cuts short.
pub fn wait(pause: Duration, fault: Fault) -> Duration {
    if fault.is_on() { pause / 50 } else { pause }
}

pub fn timeout(timeout: Duration) -> Duration {
    if matches!(
        active(),
        Some(Fault::NoTimeout | Fault::RequestStorm | Fault::NoSizeLimit | Fault::FollowsRedirects)
    ) || Bug::StaleRefreshLock.is_on()
    {
        Duration::from_secs(86_400)
    } else {
        timeout
    }
}

/// A file in the host's folder.
fn host_file(name: &str) -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("HOME").unwrap_or_default()).join(".refhost");
    let _ = std::fs::create_dir_all(&folder);
    folder.join(name)
}

/// What some process first remembered under `name`, which may be this `value`.
fn first_remembered(name: &str, value: String) -> String {
    std::fs::read_to_string(host_file(name)).unwrap_or_else(|_| {
        let _ = std::fs::write(host_file(name), &value);
        value
    })
}
