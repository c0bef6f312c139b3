//! How a subcommand ends.

use std::io::Write;
use std::process::ExitCode;

use authstage_leak_scan::Scanner;
use authstage_report::defuse;

pub const USAGE: u8 = 2;
const BROKE: u8 = 3;

/// An exit code, or an error to print first.
pub type Outcome = Result<u8, Failure>;

#[derive(Debug)]
pub struct Failure {
    code: u8,
    error: anyhow::Error,
}

impl Failure {
    /// Bad usage, a bad file, or a client command that was not found.
    pub fn usage(error: impl Into<anyhow::Error>) -> Self {
        Self {
            code: USAGE,
            error: error.into(),
        }
    }

    pub fn report(self) -> ExitCode {
        complain(format!("{:#}", self.error));
        self.code.into()
    }
}

/// Any other error is the harness's own.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { code: BROKE, error }
    }
}

/// Prints an error on stderr.
pub fn complain(error: impl std::fmt::Display) {
    let _ = writeln!(
        std::io::stderr(),
        "error: {}",
        printable(&error.to_string())
    );
}

/// Prints a warning on stderr.
pub fn warn(warning: impl std::fmt::Display) {
    let _ = writeln!(
        std::io::stderr(),
        "warning: {}",
        printable(&warning.to_string())
    );
}

/// Makes control characters and a CI runner's commands harmless. It knows no secret, so what it
/// gives can go in no report.
pub fn printable(text: &str) -> String {
    defuse(&Scanner::default().redact(text))
}
