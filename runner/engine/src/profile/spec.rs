//! The client under test, however it was attached.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use authstage_judge::record::Verb;
use authstage_sandbox::sys::files::is_executable;
use authstage_scenarios::text::Source;
use authstage_wire::placeholder::{Fill, Values, names};

use crate::profile::{Command, Commands, Profile};

/// A profile, with what the way of attaching it implies.
#[derive(Debug, Clone)]
pub struct ClientSpec {
    pub name: String,
    pub profile: Profile,
    /// The value of `{{dir}}`, and what a relative program path is relative to.
    pub dir: PathBuf,
    pub attachment: Attachment,
    /// The same client as a web application, for the scenarios that only one can take.
    pub as_service: Option<Box<ClientSpec>>,
}

/// How a client was attached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    Profile,
    /// `--stdio`: a bridge, run in the caller's folder.
    Stdio,
    /// `--command`: one process for login and call, run in the caller's folder.
    Command,
}

impl ClientSpec {
    /// A profile that does not come from a file, so that its `{{dir}}` is the current folder.
    pub fn from_source(source: &Source) -> Result<Self> {
        Ok(Self::new(
            &source.name,
            Profile::parse(source)?,
            current_dir()?,
            Attachment::Profile,
        ))
    }

    pub fn from_file(path: &Path) -> Result<Self> {
        let profile = Profile::parse(&Source::read(path)?)?;
        let dir = std::path::absolute(path)?
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default();
        Ok(Self::new(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
            profile,
            dir,
            Attachment::Profile,
        ))
    }

    /// A stdio bridge, from its command line.
    pub fn stdio(line: &str) -> Result<Self> {
        Self::from_line(line, Verb::Bridge, Attachment::Stdio).context("--stdio")
    }

    /// A program that logs in and calls a tool in one run, from its command line.
    pub fn command(line: &str) -> Result<Self> {
        Self::from_line(line, Verb::Call, Attachment::Command).context("--command")
    }

    fn new(fallback_name: &str, profile: Profile, dir: PathBuf, attachment: Attachment) -> Self {
        Self {
            name: profile
                .name
                .clone()
                .unwrap_or_else(|| fallback_name.to_owned()),
            profile,
            dir,
            attachment,
            as_service: None,
        }
    }

    fn from_line(line: &str, verb: Verb, attachment: Attachment) -> Result<Self> {
        let mut command = Command::from_line(line).map_err(|problem| anyhow!(problem))?;
        if !command.mentions("url") {
            command.run.0.push("{{url}}".into());
        }
        let profile = Profile {
            commands: [(verb, Commands(vec![command]))].into(),
            ..Profile::default()
        };
        Ok(Self::new(line, profile, current_dir()?, attachment))
    }

    /// Whether each process starts with no login.
    pub fn keeps_nothing(&self) -> bool {
        let has_no_files = self.profile.credentials.as_ref().is_some_and(Vec::is_empty);
        self.attachment == Attachment::Command || (has_no_files && !self.profile.has_desktop())
    }

    /// The placeholders that do not depend on a scenario.
    pub fn values(&self, own_binary: &Path) -> Values {
        Values::default()
            .with("dir", self.dir.to_string_lossy())
            .with("scenario", own_binary.to_string_lossy())
            .with("server", self.profile.server())
    }

    /// Fails, saying how to install it, if a command's program is missing.
    pub fn check_programs(&self, own_binary: &Path) -> Result<()> {
        let values = self.values(own_binary);
        let path = self.search_path(&values);
        let commands = self
            .profile
            .all_commands()
            .map(|(verb, command)| (verb, &command.run));
        let service = self
            .profile
            .service
            .iter()
            .map(|service| (Verb::Service, &service.run));
        for (verb, run) in commands.chain(service) {
            let Some(program) = run.0.first().map(|word| values.fill(word)) else {
                continue;
            };
            let depends_on_scenario = names(&program)
                .chain(names(&path.to_string_lossy()))
                .next()
                .is_some();
            if !depends_on_scenario && self.find_program(&program, &path).is_none() {
                let install = self
                    .profile
                    .install
                    .as_ref()
                    .map(|how| format!("; install it with: {how}"));
                let no_shell = program
                    .contains('=')
                    .then(|| "; no shell runs, so set variables with `--env`".to_owned());
                bail!(
                    "the program `{}` of the `{verb}` command was not found, or is not executable{}",
                    program.escape_debug(),
                    install.or(no_shell).unwrap_or_default()
                );
            }
        }
        Ok(())
    }

    /// The PATH on which the client's own programs are found. Authstage's stand-ins are not on it.
    pub fn search_path(&self, values: &Values) -> std::ffi::OsString {
        let own = self
            .profile
            .env
            .get("PATH")
            .map(|path| values.fill(path).into());
        own.or_else(|| std::env::var_os("PATH"))
            .unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into())
    }

    pub fn find_program(&self, program: &str, path: &OsStr) -> Option<PathBuf> {
        if program.contains('/') {
            return Some(self.dir.join(program)).filter(|file| is_executable(file));
        }
        std::env::split_paths(path)
            .filter_map(|folder| std::path::absolute(folder.join(program)).ok())
            .find(|file| is_executable(file))
    }
}

fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().context("cannot read the current folder")
}
