//! `scenario init` and `scenario new`: files to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use authstage_scenarios::model::Catalogue;
use clap::{Args, ValueEnum};

use super::attach::LOCAL_PROFILE;
use super::failure::{Failure, Outcome};
use super::print;
use crate::clients::REFERENCE;
use crate::import;
use authstage_sandbox::shell_line;

const SCENARIO: &str = include_str!("../../templates/scenario.toml");

#[derive(Debug, Args)]
pub struct Init {
    #[arg(default_value = LOCAL_PROFILE)]
    file: PathBuf,
    /// What kind of program the client is
    #[arg(long, value_enum, default_value_t = Shape::Commands)]
    shape: Shape,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Shape {
    /// A command-line program with commands to log in and to call
    Commands,
    /// A stdio bridge to a remote server
    Bridge,
    /// One process that logs in, calls a tool and keeps nothing
    OneShot,
    /// A web application or a gateway
    #[value(alias = "web")]
    Service,
    /// A full-screen terminal program
    Terminal,
    /// An extension that edits an agent host's config
    Extension,
    /// An agent, which calls a tool when its model asks
    Agent,
    /// A page that logs in from the browser
    Page,
}

impl Shape {
    fn template(self) -> &'static str {
        match self {
            Self::Commands => include_str!("../../templates/profile.toml"),
            Self::Bridge => include_str!("../../templates/bridge.toml"),
            Self::OneShot => include_str!("../../templates/one-shot.toml"),
            Self::Service => include_str!("../../templates/service.toml"),
            Self::Terminal => include_str!("../../templates/terminal.toml"),
            Self::Agent => include_str!("../../templates/agent.toml"),
            Self::Page => include_str!("../../templates/page.toml"),
            Self::Extension => include_str!("../../templates/extension.toml"),
        }
    }
}

#[derive(Debug, Args)]
pub struct New {
    /// The file to write; `.toml` is added if it is missing
    name: String,
    /// A built-in scenario to copy, a HAR file to import, or a provider's metadata (repeat --from for each document)
    #[arg(long, value_name = "SCENARIO|FILE")]
    from: Vec<String>,
}

impl Init {
    pub fn execute(self) -> Outcome {
        create(&self.file, self.shape.template()).map_err(Failure::usage)?;
        let file = self.file.display().to_string();
        let next = if file == LOCAL_PROFILE {
            vec!["scenario", "doctor"]
        } else {
            vec!["scenario", "doctor", "--client", &file]
        };
        print(&format!(
            "Wrote {file}. Put your client's commands in it, then run: {}\n",
            shell_line(&next)
        ))?;
        Ok(0)
    }
}

impl New {
    pub fn execute(self) -> Outcome {
        let stem = self.name.strip_suffix(".toml").unwrap_or(&self.name);
        if stem.is_empty() || stem.ends_with('/') {
            return Err(Failure::usage(anyhow!(
                "give the scenario a name, such as `refresh/slow-gateway`"
            )));
        }
        let (catalogue, file) = (Catalogue::built_in(), format!("{stem}.toml"));
        let mut command = vec!["scenario", "run", &file];
        let mut remarks = Vec::new();
        let text = match &self.from[..] {
            [] => SCENARIO.to_owned(),
            [name] if let Some(entry) = catalogue.get(name) => {
                entry.load().map_err(Failure::usage)?.source.text
            }
            [name] if !Path::new(name).exists() => {
                return Err(Failure::usage(anyhow!(
                    "there is no built-in scenario `{name}`, and no such file; see `scenario list`"
                )));
            }
            files => {
                let files = Vec::from_iter(files.iter().map(PathBuf::from));
                let imported = import::from_files(&files).map_err(Failure::usage)?;
                if imported.is_preset {
                    command.splice(2..2, ["native-lifecycle", "--provider"]);
                }
                let left_out = imported.left_out.iter();
                remarks.extend(left_out.map(|what| format!("Not carried over: {what}.")));
                remarks.extend(imported.warning.map(String::from));
                imported.text
            }
        };
        create(file.as_ref(), &text).map_err(Failure::usage)?;
        for remark in remarks {
            print(&format!("{remark}\n"))?;
        }
        if !Path::new(LOCAL_PROFILE).exists() {
            command.extend(["--client", REFERENCE]);
        }
        print(&format!(
            "Wrote {file}. Edit it, then run: {}\n",
            shell_line(&command)
        ))?;
        Ok(0)
    }
}

/// Writes a new file, and never over one that is there.
pub(super) fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
        .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()));
    match written {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => Err(anyhow!(
            "{} already exists, and was left as it is",
            path.display()
        )),
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}
