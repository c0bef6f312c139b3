//! Turns a profile's commands into programs for one stage and sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use authstage_scenarios::Loaded;
use serde_json::json;

use crate::client::{Client, Shape};
use crate::process::Program;
use crate::profile::Command;
use crate::sandbox::{Environment, Sandbox};
use crate::stage::Stage;
use crate::standin::Desk;
use crate::template::Values;

/// The revision that the runner speaks as a host, and tells adapters to speak.
pub const REVISION: &str = "2025-11-25";
/// Placeholders for what a stage may provision. Each is empty on a stage that does not.
pub const CREDENTIALS: [&str; 11] = [
    "client_id",
    "client_secret",
    "private_key_pem",
    "signing_algorithm",
    "valid_jwt",
    "wrong_audience_jwt",
    "expired_jwt",
    "idp_client_id",
    "idp_id_token",
    "idp_issuer",
    "idp_token_endpoint",
];
/// Starts the text of every call, which is each caller's own.
pub const CALL_TEXT: &str = "call-";
const DEFAULT_OFFICIAL: &str = "auth/metadata-default";

/// What all of a scenario's commands share.
pub struct Launcher {
    pub client: Arc<Client>,
    pub values: Values,
    environment: Environment,
    stand_ins: PathBuf,
    cwd: PathBuf,
}

impl Launcher {
    /// `values` and `environment` are the run's; the stage's and the sandbox's are added to them.
    pub fn new(
        client: Arc<Client>,
        loaded: &Loaded,
        stage: &Stage,
        sandbox: &Sandbox,
        values: Values,
        mut environment: Environment,
    ) -> Self {
        let official = loaded
            .scenario
            .official
            .as_deref()
            .unwrap_or(DEFAULT_OFFICIAL);
        let mut context = json!(stage.credentials());
        context["name"] = official.into();
        environment.confine_to(sandbox);
        environment.set("AUTHSTAGE_SCENARIO", &loaded.name);
        if client.shape == Shape::Command {
            environment
                .set("MCP_CONFORMANCE_SCENARIO", official)
                .set("MCP_CONFORMANCE_PROTOCOL_VERSION", REVISION);
            if !stage.credentials().is_empty() {
                environment.set("MCP_CONFORMANCE_CONTEXT", context.to_string());
            }
        }
        let credential = |name: &str| stage.credentials().get(name).cloned().unwrap_or_default();
        let values = CREDENTIALS
            .into_iter()
            .fold(values, |values, name| values.with(name, credential(name)))
            .with("url", stage.mcp_url())
            .with("issuer", stage.issuer())
            .with("home", sandbox.home().to_string_lossy())
            .with("tool", "echo")
            .with("client_metadata_url", stage.client_metadata_url())
            .with(
                "grant",
                loaded
                    .scenario
                    .grant
                    .as_deref()
                    .unwrap_or("authorization_code"),
            )
            .with("context", context.to_string());
        let cwd = if client.shape == Shape::Profile {
            sandbox.work()
        } else {
            client.dir.clone()
        };
        Self {
            client,
            values: with_text(values, "hello"),
            environment,
            stand_ins: sandbox.bin(),
            cwd,
        }
    }

    /// A command with its placeholders filled and its program found.
    pub fn program(&self, command: &Command, values: &Values) -> Program {
        let words = command.run.0.iter().map(|word| values.fill(word)).collect();
        Program {
            pty: command.pty,
            ..self.program_of(words, values, None)
        }
    }

    /// The same for words that are already filled in, with one more folder first on PATH.
    pub fn program_of(
        &self,
        words: Vec<String>,
        values: &Values,
        first_on_path: Option<&Path>,
    ) -> Program {
        let path = self.client.search_path(values);
        let found = words
            .first()
            .and_then(|program| self.client.find_program(program, &path));
        let mut argv: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        if let Some(found) = found {
            argv[0] = found.into();
        }
        let mut environment = self.environment.clone();
        Desk::offer_browser(&self.stand_ins, &mut environment);
        for (name, value) in &self.client.profile.env {
            environment.set(name, values.fill(value));
        }
        environment
            .set("PATH", path)
            .set("PWD", &self.cwd)
            .prepend_path(&self.stand_ins);
        if let Some(folder) = first_on_path {
            environment.prepend_path(folder);
        }
        Program {
            argv,
            env: environment.to_pairs(),
            cwd: self.cwd.clone().into(),
            pty: false,
        }
    }
}

/// What one caller of one step has `echo` say. Both count from 1.
pub fn call_text(step: usize, caller: u32) -> String {
    format!("{CALL_TEXT}{step}-{caller}")
}

/// Sets the text that `echo` is called with.
pub fn with_text(values: Values, text: &str) -> Values {
    values
        .with("text", text)
        .with("args", json!({ "text": text }).to_string())
}
