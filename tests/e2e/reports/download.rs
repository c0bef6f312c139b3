//! How the GitHub Action gets its binary.

use std::path::Path;
use std::process::Command;

use assert_cmd::assert::{Assert, OutputAssertExt};
use tempfile::TempDir;

const ARCHIVE: &str = "authstage-x86_64-unknown-linux-gnu.tar.gz";

/// A repository whose first commit is released as `v1.2.3`, and whose second is not.
struct Upstream(TempDir);

impl Upstream {
    fn new() -> Self {
        let upstream = Self(TempDir::new().unwrap());
        upstream.sh(&format!(
            r#"git init -q us/authstage && cd us/authstage
            git config user.name Test && git config user.email test@authstage.test
            echo 'version = "1.2.3"' > Cargo.toml
            git commit -qm first --allow-empty && git tag -am release v1.2.3
            git commit -qm second --allow-empty
            mkdir -p releases/download/v1.2.3 && cd releases/download/v1.2.3
            echo released > scenario && tar -czf {ARCHIVE} scenario
            shasum -a 256 {ARCHIVE} > {ARCHIVE}.sha256"#
        ));
        upstream
    }

    fn sh(&self, script: &str) -> String {
        let mut sh = Command::new("sh");
        sh.args(["-ec", script]).current_dir(&self.0);
        let done = sh.env("HOME", self.0.path()).assert().success();
        String::from_utf8_lossy(&done.get_output().stdout)
            .trim()
            .into()
    }

    /// How the script ended, what it told later steps, and whether there is a binary.
    fn download(&self, pinned: &str, inputs: &[(&str, &str)]) -> (Assert, String, bool) {
        let (job, root) = (TempDir::new().unwrap(), self.0.path());
        let action = format!("_actions/us/authstage/{pinned}");
        self.sh(&format!(
            "mkdir -p {action} && cp us/authstage/Cargo.toml {action}"
        ));
        let done = Command::new("bash")
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.github/action/download.sh"))
            .envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")])
            .env("GITHUB_SERVER_URL", format!("file://{}", root.display()))
            .env("GITHUB_REPOSITORY", "them/client")
            .env("GITHUB_ACTION_PATH", root.join(action))
            .env("RUNNER_TEMP", job.path())
            .env("GITHUB_OUTPUT", job.path().join("outputs"))
            .envs(inputs.iter().copied())
            .assert();
        let read = |name| std::fs::read_to_string(job.path().join(name)).unwrap_or_default();
        let has_binary = read("authstage/bin/scenario") == "released\n";
        (done, read("outputs"), has_binary)
    }
}

#[test]
fn a_release_is_downloaded_and_any_other_commit_is_left_to_be_built() {
    let upstream = Upstream::new();
    let commit = |name| upstream.sh(&format!("git -C us/authstage rev-parse {name}"));
    for (pinned, version, is_release) in [
        ("v1.2.3", "", true),
        (&*commit("HEAD~"), "", true),
        ("main", "1.2.3", true),
        (&*commit("HEAD"), "", false),
        ("main", "", false),
        ("fix/a-branch", "", false),
    ] {
        let (done, outputs, has_binary) = upstream.download(pinned, &[("INPUT_VERSION", version)]);
        done.success();
        assert_eq!(outputs, format!("found={is_release}\n"), "{pinned}");
        assert_eq!(has_binary, is_release, "{pinned}");
    }
}

#[test]
fn an_archive_that_cannot_be_trusted_stops_the_job() {
    let upstream = Upstream::new();
    let refuses = |input: (&str, &str), cause: &str| {
        let (done, outputs, has_binary) = upstream.download("v1.2.3", &[input]);
        let said = String::from_utf8_lossy(&done.code(2).get_output().stdout).into_owned();
        assert!(said.contains(cause), "{said}");
        assert_eq!((&*outputs, has_binary), ("", false));
    };
    refuses(("INPUT_SHA256", &"0".repeat(64)), "not the one expected");
    refuses(("INPUT_VERSION", "9.9.9"), "v9.9.9 has no authstage-");
    refuses(("INPUT_VERSION", "../v1.2.3"), "not like 1.2.3");
    let archive = format!("us/authstage/releases/download/v1.2.3/{ARCHIVE}");
    upstream.sh(&format!("echo >> {archive}"));
    refuses(("INPUT_VERSION", ""), "not the one expected");
    upstream.sh(&format!("rm {archive}.sha256"));
    refuses(("INPUT_VERSION", ""), "has no checksum");
}
