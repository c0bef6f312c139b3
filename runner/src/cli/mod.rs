//! The command line of the `scenario` program.

mod attach;
mod baseline;
mod choice;
mod ctl;
mod debug;
mod demo;
mod doctor;
mod exec;
mod explain;
mod explore;
mod failure;
mod list;
mod lookout;
mod machine;
mod output;
mod repeats;
mod report;
mod rounds;
mod run;
mod scaffold;
mod serve;
mod staging;
mod verify;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use authstage_scenarios::model::{Catalogue, Selection};
use clap::{Args, CommandFactory, Parser, Subcommand};
use tokio_util::sync::CancellationToken;

use crate::clients::REFERENCE;
use authstage_sandbox::standin::act_if_standing_in;
use authstage_sandbox::sys::{SUPERVISE, on_termination, supervise};
use failure::{Failure, Outcome, printable};
use machine::{block_on, block_on_client};

const EXAMPLES: &str = "\
Examples:
  scenario run                                       see a demo, on the correct client that is built in
  scenario init                                      describe your own client in scenario.toml
  scenario doctor                                    check that it can log in and call a tool
  scenario run core --strict                         run the suite for pull requests
  scenario run all --stdio 'npx mcp-remote {{url}}'  run everything on a stdio bridge, with no profile
  scenario explain refresh/two-processes             read what a scenario does, and why

A scenario is one test. A stage is the fake servers that it runs against.
A profile is a file that says how to make your client log in and call a tool.

Exit codes: 0 nothing failed, 1 the client has a problem, 2 bad usage, a bad file or a missing program,
3 Authstage itself failed, 4 every scenario was skipped, 130 interrupted.";

/// Tests the OAuth side of an MCP client against fake servers, and says what it got wrong.
#[derive(Debug, Parser)]
#[command(name = "scenario", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run scenarios against a client
    Run(Box<run::Run>),
    /// Merge stored results, compare them, or render them again
    Report(report::Report),
    /// List scenarios, rules, built-in clients or the reference client's bugs
    List(Box<list::List>),
    /// Explain a scenario or a rule
    Explain(explain::Explain),
    /// Search for bugs with random scenarios, and save a short scenario for each bug
    Explore(Box<explore::Explore>),
    /// Check that a client can log in and call a tool, and suggest a fix if it cannot
    Doctor(Box<doctor::Doctor>),
    /// Start the fake servers and a live page, to reproduce a bug by hand
    Serve(Box<serve::Serve>),
    /// Run a command against the fake servers, and fail if it fails or leaks a secret
    Exec(Box<exec::Exec>),
    /// Control the fake servers that `serve` or `exec` started
    Ctl(ctl::Ctl),
    /// Write a starter profile, which tells Authstage how to run your client
    Init(scaffold::Init),
    /// Write a starter scenario, or import a HAR file or a provider's metadata
    New(scaffold::New),
    /// Check scenario, profile and baseline files without running them
    Verify(verify::Verify),
    /// Print the JSON Schema of scenario or profile files, for an editor
    Schema(verify::Schema),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Run the correct client that is built in (see `scenario reference --help`)
    Reference,
}

/// Runs the program under whichever of its names it was started.
pub fn main() -> ExitCode {
    if let Some(code) = act_if_standing_in() {
        return code;
    }
    // These two start for every command of every scenario, so they skip the parser.
    let mut args = std::env::args_os().skip(1);
    let outcome = match args.next().as_ref().and_then(|first| first.to_str()) {
        Some(SUPERVISE) => return supervise(),
        Some(REFERENCE) => match own_binary() {
            Ok(binary) => {
                return authstage_reference_client::main(
                    args.collect(),
                    vec![binary.into(), OsString::from(REFERENCE)],
                );
            }
            Err(failure) => Err(failure),
        },
        _ => {
            if std::env::temp_dir().as_os_str().is_empty() {
                let _ = tempfile::env::override_temp_dir(Path::new("/tmp"));
            }
            Cli::parse().command.execute()
        }
    };
    outcome.map_or_else(Failure::report, ExitCode::from)
}

impl Command {
    fn execute(self) -> Outcome {
        match self {
            Self::Run(run) => block_on_client(run.execute()),
            Self::Report(report) => report.execute(),
            Self::Completions { shell } => completions(shell),
            Self::List(list) => block_on(list.execute()),
            Self::Explain(explain) => explain.execute(),
            Self::Explore(explore) => block_on_client(explore.execute()),
            Self::Doctor(doctor) => block_on_client(doctor.execute()),
            Self::Serve(serve) => block_on(serve.execute()),
            Self::Exec(exec) => block_on_client(exec.execute()),
            Self::Ctl(ctl) => block_on(ctl.execute()),
            Self::Init(init) => init.execute(),
            Self::New(new) => new.execute(),
            Self::Verify(verify) => verify.execute(),
            Self::Schema(schema) => schema.execute(),
            Self::Reference => Err(Failure::usage(anyhow::anyhow!(
                "`reference` must be the first argument"
            ))),
        }
    }
}

/// Where scenarios come from, besides the built-in catalogue.
#[derive(Debug, Args)]
struct Folders {
    /// Add the scenario files in this folder; a file replaces a built-in scenario of the same name
    #[arg(long = "scenarios", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl Folders {
    fn catalogue(&self) -> Result<Catalogue, Failure> {
        let mut catalogue = Catalogue::built_in();
        self.folders
            .iter()
            .try_for_each(|folder| catalogue.add_folder(folder))
            .map_err(Failure::usage)?;
        Ok(catalogue)
    }

    fn select(&self, selectors: &[String]) -> Result<Selection, Failure> {
        self.catalogue()?.select(selectors).map_err(Failure::usage)
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "scenario", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(0)
}

fn at_least_one<T: std::str::FromStr>(text: &str) -> Result<T, &'static str> {
    text.parse().map_err(|_| "give a whole number, 1 or more")
}

fn own_binary() -> Result<PathBuf, Failure> {
    Ok(std::env::current_exe().context("cannot find the path of the `scenario` program")?)
}

/// Cancels `interrupt` on Ctrl-C, SIGTERM or a hang-up, so that a run can clean up and report.
fn cancel_on_signal(interrupt: &CancellationToken) -> Result<(), Failure> {
    let interrupt = interrupt.clone();
    Ok(on_termination(move || interrupt.cancel()).context("cannot listen for signals")?)
}

/// Writes text to stdout, made harmless to a terminal and to a CI runner.
fn print(text: &str) -> Result<(), Failure> {
    write_out(&printable(text))
}

/// Writes a value to stdout, with an escape for each character that [`print`] would change.
fn print_json(value: &serde_json::Value) -> Result<(), Failure> {
    let mut json = String::new();
    for character in format!("{value:#}\n").chars() {
        let starts_command = character == '#' && json.ends_with('#');
        let is_unprintable =
            character > '~' && !printable(&character.to_string()).contains(character);
        if starts_command || is_unprintable {
            let units = character.encode_utf16(&mut [0; 2]).to_vec();
            json.extend(units.iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            json.push(character);
        }
    }
    write_out(&json)
}

/// A reader that has seen enough, as `head` does, is no error. The subcommand goes on, so that its
/// exit code still says what it found.
fn write_out(text: &str) -> Result<(), Failure> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written.context("cannot write to stdout")?),
    }
}
