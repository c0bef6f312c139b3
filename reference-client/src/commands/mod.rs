//! The command line.

mod agent;
pub mod bridge;
mod extension;
mod host;
mod once;
pub mod web;

use std::ffi::OsString;

use clap::{Parser, Subcommand};
use serde_json::{Map, Value};
use url::Url;

use crate::{Result, Settings, bugs, output};

/// A correct OAuth MCP client: a host, a stdio bridge, an extension and a web application.
///
/// Options are variables that start with AUTHSTAGE_REFERENCE_; see docs/reference-client.md.
#[derive(Parser)]
#[command(bin_name = "scenario reference")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Act as a host that speaks OAuth itself
    #[command(subcommand)]
    Mcp(host::Command),
    /// Have a model choose the call to a server of the host's config
    Agent(agent::Command),
    /// Relay MCP between stdio and a remote server, logging in when needed
    Bridge { url: Url },
    /// Connect the host program `refhost` to a remote server
    #[command(subcommand)]
    Extension(extension::Command),
    /// Log in, list the tools and call one, keeping nothing
    Once(once::Command),
    /// Serve several users as a web application, on 127.0.0.1
    Web {
        #[arg(long)]
        port: u16,
    },
    /// List the bugs that AUTHSTAGE_REFERENCE_FAULT can switch on
    Faults,
}

impl Cli {
    pub async fn run(self, settings: Settings, own_command: &[OsString]) -> Result<()> {
        match self.command {
            Command::Mcp(command) => command.run(&settings).await,
            Command::Agent(command) => command.run(&settings).await,
            Command::Bridge { url } => bridge::run(&settings, url).await,
            Command::Extension(command) => command.run(&settings, own_command).await,
            Command::Once(command) => command.run(settings).await,
            Command::Web { port } => web::serve(settings, port).await,
            Command::Faults => {
                for (name, description) in bugs() {
                    output::print(format_args!("{name:32}{description}"));
                }
                Ok(())
            }
        }
    }
}

fn json_object(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<Map<String, Value>>(text).map(Value::Object)
}
