//! The result of a run: the one value that every report renders.
//!
//! Within a schema number fields are only ever added, each with a default, so old files still open.
//! `serialize.rs` writes runs and scenarios, and [`read_results`](crate::read_results) reads them.

use serde::{Deserialize, Serialize};

use crate::{Finding, Level, Note, Redacted, Repeats, Shard, StoredEvidence, Tally, Trace};

/// The version of the JSON format that this release writes.
pub const SCHEMA: u32 = 1;

/// What is known of a run before it starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    pub schema: u32,
    pub seed: u64,
    /// The name of the client under test.
    pub client: Redacted,
    pub client_version: Option<Redacted>,
    /// The release of Authstage that ran it.
    pub authstage_version: Redacted,
    /// Whether warnings fail the run.
    pub strict: bool,
    /// How many scenarios were selected.
    pub selected: usize,
    /// The part of the selection that this run was given.
    pub shard: Option<Shard>,
    /// True if no client was named, so that the reference client stood in.
    pub demo: bool,
    /// What the survey found, redacted, for `--rerun` to take. Only the engine reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survey: Option<serde_json::Value>,
}

impl Default for RunInfo {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            seed: 0,
            client: Redacted::default(),
            client_version: None,
            authstage_version: env!("CARGO_PKG_VERSION").into(),
            strict: false,
            selected: 0,
            shard: None,
            demo: false,
            survey: None,
        }
    }
}

impl RunInfo {
    /// The client's name, with its version if that is known.
    pub fn client_title(&self) -> String {
        match &self.client_version {
            Some(version) => format!("{} {version}", self.client),
            None => self.client.to_string(),
        }
    }
}

/// Everything that one run of one client found.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct RunResult {
    #[serde(flatten)]
    pub info: RunInfo,
    #[serde(default)]
    pub duration_ms: u64,
    /// The scenarios that finished. There are fewer than were selected if the run stopped early.
    pub scenarios: Vec<ScenarioResult>,
    /// What holds for the whole run, such as a folder that was not scanned.
    #[serde(default, rename = "typed_notes")]
    pub notes: Vec<Note>,
    /// Why the client never got anywhere, when the run stopped for that reason.
    pub diagnosis: Option<Redacted>,
    /// Files that could not be loaded.
    #[serde(default)]
    pub load_errors: Vec<Redacted>,
    /// A signal ended the run.
    #[serde(default)]
    pub interrupted: bool,
    /// Entries of the baseline that no longer fail.
    #[serde(default)]
    pub stale_baseline: Vec<Redacted>,
    /// Under `--rerun`, what became of each problem of the earlier run.
    #[serde(default)]
    pub fixes: Vec<crate::Fix>,
}

impl RunResult {
    /// 0 nothing failed, 1 a scenario failed, 2 a bad file, 3 the harness broke,
    /// 4 every scenario was skipped, 130 interrupted.
    pub fn exit_code(&self, strict: bool) -> u8 {
        let any = |verdict| {
            self.scenarios
                .iter()
                .any(|scenario| scenario.verdict == verdict)
        };
        let failed = self
            .scenarios
            .iter()
            .any(|scenario| scenario.turns_run_red(strict));
        if self.interrupted {
            130
        } else if any(Verdict::Error) {
            3
        } else if !self.load_errors.is_empty() {
            2
        } else if failed || self.diagnosis.is_some() || !self.stale_baseline.is_empty() {
            1
        } else if [Verdict::Pass, Verdict::Warn, Verdict::Fail]
            .into_iter()
            .any(any)
        {
            0
        } else {
            4
        }
    }

    /// The exit code for several runs, each as strict as it was.
    pub fn gravest_exit_code(runs: &[Self]) -> u8 {
        let codes = runs.iter().map(|run| run.exit_code(run.info.strict));
        let gravest = codes.max_by_key(|code| (*code != 4, *code));
        gravest.unwrap_or(4)
    }

    /// Counts the scenarios by verdict.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::of(&self.scenarios);
        tally.not_run = self.info.selected.saturating_sub(self.scenarios.len());
        tally
    }
}

/// How a scenario ended. The gravest sorts first.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// The harness broke. It is the default, so that nothing passes by omission.
    #[default]
    Error,
    Fail,
    /// Warnings only.
    Warn,
    Pass,
    Skip,
}

impl Verdict {
    /// The verdict on a scenario that ran to its end with these findings.
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.level).min() {
            Some(Level::Error) => Self::Fail,
            Some(Level::Warning) => Self::Warn,
            Some(Level::Note) | None => Self::Pass,
        }
    }
}

/// One scenario's verdict and evidence.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ScenarioResult {
    pub name: Redacted,
    /// The path of the scenario's file, unless it is built in.
    pub file: Option<Redacted>,
    pub suite: Redacted,
    pub summary: Redacted,
    pub verdict: Verdict,
    /// Milliseconds since 1970.
    pub started_at_ms: u64,
    pub duration_ms: u64,
    /// True if it lost enough time to a busy machine to change what a client's own timers do.
    pub under_load: bool,
    /// How many other scenarios had the same run of the client. Each has a share of its duration.
    pub shared_with: usize,
    /// Why it was skipped, or how the harness broke.
    pub reason: Option<Redacted>,
    /// What a profile needs for a skipped scenario to run, such as `commands.logout`.
    pub enabled_by: Option<Redacted>,
    pub findings: Vec<Finding>,
    /// What the wire showed to be wrong, beside what the scenario tests. These findings leave its
    /// verdict alone, and are problems of the run.
    pub observed: Vec<Finding>,
    /// What the reader should know, such as a check that could not be made.
    #[serde(rename = "typed_notes")]
    pub notes: Vec<Note>,
    /// The command that runs this scenario again.
    pub rerun: Option<Redacted>,
    /// The sandbox, if it was kept. It holds secrets.
    pub kept_sandbox: Option<Redacted>,
    pub repeats: Option<Repeats>,
    pub steps: Vec<StepResult>,
    pub trace: Trace,
    pub output: Vec<ClientOutput>,
    /// While this is set, `trace` and `output` are empty; see [`with_evidence`](Self::with_evidence).
    #[serde(skip)]
    pub stored_evidence: Option<StoredEvidence>,
}

impl ScenarioResult {
    /// Whether it fails the run, or shows something else that does.
    pub fn turns_run_red(&self, strict: bool) -> bool {
        let is_new = |finding: &Finding| finding.fails(strict) && finding.known.is_none();
        self.fails_run(strict) || self.observed.iter().any(is_new)
    }

    /// Its own findings, and then those that it only showed.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().chain(&self.observed)
    }

    /// Whether it broke, or failed in a way that the baseline does not list.
    pub fn fails_run(&self, strict: bool) -> bool {
        let mut failing = self
            .findings
            .iter()
            .filter(|finding| finding.fails(strict))
            .peekable();
        let excused = failing.peek().is_some() && failing.all(|finding| finding.known.is_some());
        match self.verdict {
            Verdict::Error => true,
            Verdict::Fail => !excused,
            Verdict::Warn => strict && !excused,
            Verdict::Pass | Verdict::Skip => false,
        }
    }

    /// Whether it failed, but only as the baseline says it does.
    pub fn is_known_failure(&self) -> bool {
        self.verdict == Verdict::Fail && !self.fails_run(false)
    }
}

/// One step of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    /// Such as `login` or `expire-access-token`.
    pub title: Redacted,
    /// The step's `do`.
    pub kind: Redacted,
    /// True if the step had to work, and nothing had been made to go wrong before it or in it.
    pub on_healthy_stage: bool,
    pub outcome: StepOutcome,
    /// Such as `exit 1`.
    pub detail: Option<Redacted>,
}

/// What came of a step. A scenario may well want one to fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum StepOutcome {
    Succeeded,
    Failed,
    #[strum(serialize = "timed out")]
    TimedOut,
    #[default]
    #[strum(serialize = "not run")]
    NotRun,
}

/// What one command of the client wrote to one stream.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientOutput {
    /// The command line, or its name in the profile.
    pub command: Redacted,
    /// The step that started the command, counted from 0.
    pub step: Option<usize>,
    /// `stdout`, `stderr` or `pty`; or `log file`, and then `command` is its path.
    pub stream: Redacted,
    /// How much it wrote in all.
    pub bytes: u64,
    /// The end of what it wrote.
    pub tail: Redacted,
    pub leaks: Vec<LeakExcerpt>,
}

/// The text around a secret in a client's output.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeakExcerpt {
    /// The secret's label, such as `refresh-token#2`.
    pub secret: Redacted,
    /// Such as `base64-encoded`.
    pub encoding: Redacted,
    /// Where in the stream the secret starts.
    pub offset: u64,
    pub text: Redacted,
}
