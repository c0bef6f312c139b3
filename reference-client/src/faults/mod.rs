//! Switchable bugs, which prove that scenarios catch what they claim to. Do not copy any of this.
//!
//! The correct code meets it in two ways only: `Fault::is_on` skips a check, or a value passes
//! through a function here. With no fault on, each of those hands back what it was given.

mod commands;
mod fault;
mod leaks;
mod login;
mod refresh;
mod replies;
mod requests;
mod resending;
mod store;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub use commands::*;
pub use fault::Fault;
pub use login::*;
pub use refresh::*;
pub use replies::*;
pub use requests::*;
pub use resending::*;
pub use store::*;

use crate::{Error, Result, output};

const VARIABLE: &str = "AUTHSTAGE_REFERENCE_FAULT";

static ACTIVE: OnceLock<Fault> = OnceLock::new();

impl Fault {
    pub(crate) fn is_on(self) -> bool {
        active() == Some(self)
    }
}

fn active() -> Option<Fault> {
    ACTIVE.get().copied()
}

pub fn switch_on_from_environment() -> Result<()> {
    let name = std::env::var(VARIABLE).unwrap_or_default();
    if !name.is_empty() {
        let unknown = |_| {
            Error::Usage(format!(
                "{VARIABLE} names no fault: `{name}`; the `faults` command lists them"
            ))
        };
        let _ = ACTIVE.set(name.parse().map_err(unknown)?);
    }
    Ok(())
}

pub fn list() {
    for fault in Fault::all() {
        output::say(format_args!(
            "{:32}{}",
            fault.to_string(),
            fault.description()
        ));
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
    ) {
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
