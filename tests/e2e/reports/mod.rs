//! The report options, through the binary.

mod attribution;
mod baselines;
mod causes;
mod choosing;
mod download;
mod gating;
mod outputs;
mod problems;
mod records;
mod second_look;
mod secrecy;

use std::fs;
use std::process::Output;

use assert_cmd::Command;
use assert_cmd::cargo::cargo_bin;
use serde_json::Value;
use tempfile::TempDir;

/// A scenario that takes no waiting, and a reference client that fails it.
const SCENARIO: &str = "native-401-retry";
const LEAKY: &str = "--client reference:token-on-stderr";

/// A folder to run the binary in.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The binary with these words, away from any CI service that runs the tests.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(cargo_bin!("scenario"));
        command.args(words.split_whitespace()).current_dir(&self.0);
        command
            .env_remove("GITHUB_ACTIONS")
            .env_remove("CLICOLOR_FORCE");
        command
    }

    #[track_caller]
    fn run(&self, exit_code: i32, words: &str) -> Printed {
        self.command(words)
            .assert()
            .code(exit_code)
            .get_output()
            .into()
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(path), contents).unwrap();
    }
}

struct Printed {
    out: String,
    err: String,
}

impl Printed {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl From<&Output> for Printed {
    fn from(output: &Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
