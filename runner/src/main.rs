//! The `scenario` program.

mod cli;
mod clients;
mod explore;
mod import;
mod serve;
mod user_secrets;

fn main() -> std::process::ExitCode {
    cli::main()
}
