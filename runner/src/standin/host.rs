//! The host that an extension's `setup` and `disconnect` talk to.

use std::path::PathBuf;
use std::sync::Arc;

use authstage_scenarios::HostKind;
use parking_lot::Mutex;

use super::Response;
use crate::launcher::Launcher;
use crate::profile::Verb;

/// Answers the probe as the scenario says, and passes the rest on to the profile's commands.
pub struct Host {
    pub name: String,
    /// Where its stand-in is. It is on PATH only for the extension.
    pub folder: PathBuf,
    launcher: Arc<Launcher>,
    kind: Mutex<HostKind>,
    calls: Mutex<Vec<Vec<String>>>,
}

impl Host {
    pub fn new(name: String, folder: PathBuf, launcher: Arc<Launcher>) -> Self {
        Self {
            name,
            folder,
            launcher,
            kind: Mutex::default(),
            calls: Mutex::default(),
        }
    }

    pub fn become_kind(&self, kind: HostKind) {
        *self.kind.lock() = kind;
    }

    /// The arguments of each call since the last time that this was asked.
    pub fn take_calls(&self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.calls.lock())
    }

    pub(super) fn answer(&self, args: Vec<String>) -> Response {
        let words: Vec<&str> = args
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
            .collect();
        let response = match (*self.kind.lock(), words.as_slice()) {
            (HostKind::New, ["mcp", "capabilities"]) => {
                Response::print("{\"remote_oauth\": true}\n")
            }
            (HostKind::SaysFalse, ["mcp", "capabilities"]) => {
                Response::print("{\"remote_oauth\": false}\n")
            }
            (HostKind::InvalidJson, ["mcp", "capabilities"]) => {
                Response::print("capabilities: \"remote_oauth\": true\n")
            }
            (HostKind::New, ["mcp", "login", server]) => self.pass_on(Verb::Login, server),
            (HostKind::New, ["mcp", "status", server]) => self.pass_on(Verb::Status, server),
            (HostKind::New, ["mcp", "logout", server]) => self.pass_on(Verb::Logout, server),
            _ => Response::Exit {
                code: 1,
                stdout: String::new(),
                stderr: format!("{}: unknown command\n", self.name),
            },
        };
        self.calls.lock().push(args);
        response
    }

    fn pass_on(&self, verb: Verb, server: &str) -> Response {
        let Some(command) = self.launcher.client.profile.command(verb) else {
            return Response::print("");
        };
        let program = self.launcher.program(
            command,
            &self.launcher.values.clone().with("server", server),
        );
        Response::Exec {
            argv: program.argv,
            env: program.env,
        }
    }
}
