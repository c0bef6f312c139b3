//! A correct OAuth MCP client, stdio bridge and extension, with switchable bugs and habits.
//!
//! To copy it, start with `oauth::Authorizer`, which keeps a login alive, and `mcp::Remedies`, which
//! decides what a 401 or a 403 leads to. Leave out `bugs`, `habits` and `switches`, and every
//! mention of them.

mod bugs;
mod clock;
mod commands;
mod config;
mod encoding;
mod error;
mod files;
mod habits;
mod host;
mod http;
mod mcp;
mod oauth;
mod output;
mod redactor;
mod secret;
mod settings;
mod switches;
#[cfg(test)]
mod tests;
mod transport;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use bugs::Bug;
pub use bugs::bugs;
use commands::Cli;
use error::{Error, Result};
pub use habits::habits;
use settings::Settings;
use switches::Switches;
pub use switches::check_combination;

/// Runs the client. `args` follow `own_command`, which is how a host would start this program.
///
/// The exit code is 0 for success, 1 for a failure and 2 for bad usage.
pub fn main(args: Vec<OsString>, own_command: Vec<OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from([OsString::from("reference")].into_iter().chain(args)) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    run(cli, &own_command).unwrap_or_else(report)
}

fn run(cli: Cli, own_command: &[OsString]) -> Result<ExitCode> {
    let Switches { bugs, habits } = Switches::from_environment()?;
    bugs::switch_on(bugs);
    let mut settings = Settings {
        habits,
        ..Settings::read(|name| std::env::var(name).ok())?
    };
    bugs::misread_settings(&mut settings);
    // Every task runs on this thread, which is the one that the bugs are switched on for.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|cause| Error::Local(format!("cannot start the runtime: {cause}")))?;
    let code = runtime.block_on(habits.around_process(async {
        let outcome = cli.run(settings, own_command).await;
        outcome.map_or_else(report, |()| ExitCode::SUCCESS)
    }));
    // A read of stdin cannot be cancelled, so do not wait for it.
    runtime.shutdown_background();
    Ok(code)
}

fn report(error: Error) -> ExitCode {
    output::terminal().failure(&error);
    ExitCode::from(1 + u8::from(matches!(error, Error::Usage(_))))
}
