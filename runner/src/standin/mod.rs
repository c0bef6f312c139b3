//! Stand-ins for the browser and the host.
//!
//! Each is a link to the `scenario` binary. Started under that name, the binary tells the runner's
//! desk how it was called, and does what the desk says. A file beside the link locates the desk,
//! so a stand-in works even for a client that scrubs its children's environment.

mod desk;
pub mod host;
mod program;

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

pub use desk::Desk;
pub use program::act_if_standing_in;

const DESK_FILE: &str = ".authstage-desk";

/// How a stand-in was called.
#[derive(Debug, Serialize, Deserialize)]
struct Call {
    key: String,
    name: String,
    args: Vec<String>,
}

/// What a stand-in is to do.
#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Exit {
        code: u8,
        stdout: String,
        stderr: String,
    },
    Exec {
        argv: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
    },
}

impl Response {
    fn print(stdout: &str) -> Self {
        Self::Exit {
            code: 0,
            stdout: stdout.to_owned(),
            stderr: String::new(),
        }
    }
}
