//! The `scenario` program.

fn main() -> std::process::ExitCode {
    authstage::cli::main()
}
