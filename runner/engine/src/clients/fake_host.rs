//! The host that an extension's `setup` and `disconnect` talk to.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use authstage_judge::record::Verb;
use authstage_sandbox::standin::Response;
use authstage_scenarios::model::HostKind;
use parking_lot::Mutex;

use crate::testbed::Testbed;
use crate::testbed::launcher::Launcher;

/// Answers the probe as the scenario says, and passes the rest on to the profile's commands.
pub struct FakeHost {
    name: String,
    kind: Mutex<HostKind>,
    calls: Mutex<Vec<Vec<String>>>,
}

impl FakeHost {
    pub fn new(name: String) -> Self {
        Self {
            name,
            kind: Mutex::default(),
            calls: Mutex::default(),
        }
    }

    /// Where its stand-in is.
    pub fn folder(bed: &Testbed) -> PathBuf {
        bed.sandbox.bin().join("host")
    }

    pub fn install(self: &Arc<Self>, bed: &Testbed) -> io::Result<()> {
        let (host, launcher) = (self.clone(), bed.programs.launcher.clone());
        let answer = move |args| host.answer(&launcher, args);
        bed.stand_ins
            .install(&Self::folder(bed), &[&self.name], answer)
    }

    pub fn become_kind(&self, kind: HostKind) {
        *self.kind.lock() = kind;
    }

    /// The arguments of each call since the last time that this was asked.
    pub fn take_calls(&self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.calls.lock())
    }

    fn answer(&self, launcher: &Launcher, args: Vec<String>) -> Response {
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
            (HostKind::New, ["mcp", "login", server]) => pass_on(launcher, Verb::Login, server),
            (HostKind::New, ["mcp", "status", server]) => pass_on(launcher, Verb::Status, server),
            (HostKind::New, ["mcp", "logout", server]) => pass_on(launcher, Verb::Logout, server),
            _ => Response::Exit {
                code: 1,
                stdout: String::new(),
                stderr: format!("{}: unknown command\n", self.name),
            },
        };
        self.calls.lock().push(args);
        response
    }
}

fn pass_on(launcher: &Launcher, verb: Verb, server: &str) -> Response {
    let Some(command) = launcher.spec.profile.command(verb) else {
        return Response::print("");
    };
    let program = launcher.program(command, &launcher.values.clone().with("server", server));
    Response::Exec {
        argv: program.argv,
        env: program.env,
    }
}
