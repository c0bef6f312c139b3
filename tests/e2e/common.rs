//! Runs the `scenario` binary in a scratch folder, as a user would.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

pub const SCENARIO: &str = env!("CARGO_BIN_EXE_scenario");

/// The smallest scenario: a login and a call.
pub const HEALTHY: &str = "summary = 'works'\n[[step]]\ndo = 'login'\n[[step]]\ndo = 'call'\n";

/// A working folder, and a TMPDIR of its own so that leftovers show.
pub struct Workshop {
    root: TempDir,
    pub tmp: PathBuf,
}

impl Workshop {
    pub fn new() -> Self {
        Self::with_tmp("tmp")
    }

    pub fn with_tmp(name: &str) -> Self {
        let root = TempDir::new().unwrap();
        let tmp = root.path().join(name);
        fs::create_dir_all(&tmp).unwrap();
        let workshop = Self { root, tmp };
        workshop.write("healthy.toml", HEALTHY);
        workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes a shell script, in which `reference` runs the reference client. Run it with `sh`.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        self.write(
            name,
            format!("#!/bin/sh\nreference() {{ '{SCENARIO}' reference \"$@\"; }}\n{body}\n"),
        );
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Writes `scenario.toml`: the reference host, with these lines added to or replacing its commands.
    pub fn host_profile(&self, head: &str, commands: &[&str]) -> &Self {
        let own = [
            "prepare = '{{scenario}} reference mcp add {{server}} {{url}}'",
            "login = '{{scenario}} reference mcp login {{server}}'",
            "call = '{{scenario}} reference mcp call {{server}} {{tool}} {{args}}'",
        ];
        let key = |line: &str| line.split(' ').next().unwrap().to_owned();
        let kept = own
            .into_iter()
            .filter(|line| commands.iter().all(|given| key(given) != key(line)));
        let lines: Vec<&str> = kept
            .chain(commands.iter().copied().filter(|line| line.contains('=')))
            .collect();
        self.write(
            "scenario.toml",
            format!("{head}\n[commands]\n{}\n", lines.join("\n")),
        )
    }

    pub fn command(&self, args: &[&str]) -> std::process::Command {
        self.command_of(SCENARIO.into(), args)
    }

    /// A subcommand that needs a client gets the reference client, unless the test has one of its own.
    fn command_of(&self, program: PathBuf, args: &[&str]) -> std::process::Command {
        let flags = ["--client", "--stdio", "--command"];
        let lacks_client = matches!(args.first(), Some(&"run" | &"explore" | &"doctor"))
            && !self.path("scenario.toml").exists()
            && !(args.iter()).any(|word| flags.iter().any(|flag| word.starts_with(flag)));
        let mut command = std::process::Command::new(program);
        command
            .args(args)
            .args(lacks_client.then_some("--client=reference"))
            .current_dir(self.root.path())
            .env("TMPDIR", &self.tmp)
            .env_remove("GITHUB_ACTIONS");
        command
    }

    pub fn scenario(&self, args: &[&str]) -> assert_cmd::assert::Assert {
        assert_cmd::Command::from_std(self.command(args)).assert()
    }

    /// `scenario run … --format json`.
    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(
            self.scenario(&[&["run", "--format", "json"], args].concat())
                .get_output(),
        )
    }

    /// The same as an ordinary user, even where the tests run as root.
    pub fn run_unprivileged(&self, args: &[&str]) -> Run {
        if !rustix::process::geteuid().is_root() {
            return self.run(args);
        }
        // The build folder may be closed to other users, so they get the program here.
        let copy = self.path("scenario");
        let prepare = format!(
            "chmod -R a+rwX . && find . -name '*.sh' -exec sed -i 's|{SCENARIO}|{}|' {{}} + && \
             (ln '{SCENARIO}' scenario || cp '{SCENARIO}' scenario)",
            copy.display()
        );
        assert_cmd::Command::new("sh")
            .args(["-c", &prepare])
            .current_dir(self.root.path())
            .assert()
            .success();
        let mut command = self.command_of(copy, &[&["run", "--format", "json"], args].concat());
        Run::of(&command.uid(65534).gid(65534).output().unwrap())
    }

    /// The exit code, and stdout and stderr together.
    pub fn text(&self, args: &[&str]) -> (i32, String) {
        let output = self.scenario(args).get_output().clone();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// Fails if a temporary file, or a process that ran in a sandbox of this workshop, is left.
    pub fn assert_nothing_left(&self) {
        let files: Vec<_> = fs::read_dir(&self.tmp)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        assert_eq!(files, Vec::<PathBuf>::new());
        let home = format!("HOME={}", self.tmp.display());
        let is_ours = |process: &Path| {
            fs::read(process.join("environ"))
                .is_ok_and(|environment| String::from_utf8_lossy(&environment).contains(&home))
        };
        let processes = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        assert_eq!(
            processes
                .filter(|process| is_ours(process))
                .collect::<Vec<_>>(),
            Vec::<PathBuf>::new()
        );
    }
}

/// A finished run, from its JSON result.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub json: Value,
}

impl Run {
    pub fn of(output: &std::process::Output) -> Self {
        let json = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("no JSON result: {output:?}"));
        Self {
            code: output.status.code().unwrap(),
            json,
        }
    }

    pub fn scenarios(&self) -> &[Value] {
        self.json["scenarios"].as_array().unwrap()
    }

    pub fn verdicts(&self) -> Vec<&str> {
        self.scenarios()
            .iter()
            .map(|scenario| scenario["verdict"].as_str().unwrap())
            .collect()
    }

    pub fn findings(&self) -> impl Iterator<Item = &Value> {
        self.scenarios()
            .iter()
            .flat_map(|scenario| scenario["findings"].as_array().unwrap())
    }

    /// Every rule that was broken, each once, sorted.
    pub fn rules(&self) -> Vec<&str> {
        let rules: std::collections::BTreeSet<_> = self
            .findings()
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect();
        rules.into_iter().collect()
    }

    /// Fails, showing why, unless the scenarios ended with exactly these verdicts and broken rules.
    #[track_caller]
    pub fn assert(&self, verdicts: &[&str], rules: &[&str]) -> &Self {
        let why: Vec<_> = self
            .scenarios()
            .iter()
            .map(|scenario| ["name", "reason", "findings", "output"].map(|key| &scenario[key]))
            .collect();
        assert_eq!(
            (&self.verdicts()[..], &self.rules()[..]),
            (verdicts, rules),
            "{}",
            serde_json::to_string_pretty(&why).unwrap()
        );
        self
    }
}
