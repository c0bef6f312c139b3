//! The options that choose a run's reports.

use authstage_report::{Json, Reporter, Terminal};
use clap::{Args, ValueEnum};

#[derive(Debug, Args)]
#[command(next_help_heading = "Reports")]
pub struct Output {
    /// What to print on stdout
    #[arg(long, value_enum, default_value_t = Format::Pretty)]
    format: Format,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Format {
    Pretty,
    Json,
}

impl Output {
    pub fn reporter(&self) -> Box<dyn Reporter> {
        match self.format {
            Format::Pretty => Box::new(Terminal::stdout()),
            Format::Json => Box::new(Json(std::io::stdout())),
        }
    }
}
