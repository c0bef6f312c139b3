//! Turns a profile's commands into programs for one stage and sandbox.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use authstage_fake_model::{MODEL_NAME, Prompt};
use authstage_judge::record::CALL_TEXT;
use authstage_sandbox::standin::{StandIns, path_without_openers};
use authstage_sandbox::{Environment, Program, ProxyHints, Sandbox};
use authstage_scenarios::model::{Ability, Action, DEFAULT_USER, Damage, Loaded, Scenario};
use authstage_stage::Stage;
use authstage_wire::placeholder::{Fill, Values};
use parking_lot::Mutex;
use serde_json::json;

use crate::profile::Command;
use crate::profile::placeholders::{CREDENTIALS, is_extra_args};
use crate::profile::spec::{Attachment, ClientSpec};

/// The revision that the engine speaks as a host, and tells adapters to speak unless the stage has a later one.
pub const REVISION: &str = "2025-11-25";
const DEFAULT_OFFICIAL: &str = "auth/metadata-default";
/// `{{header_secret}}` where it is no secret. Some clients refuse a header that is empty.
pub const NO_HEADER_SECRET: &str = "unused";

/// What all of a scenario's commands share.
pub struct Launcher {
    pub spec: Arc<ClientSpec>,
    /// Those for the first resource.
    pub values: Values,
    /// The PATH of a step that has no opener.
    bare_path: Mutex<Option<OsString>>,
    heeds_modes: bool,
    /// Set over the profile's own variables.
    variables: Vec<(String, String)>,
    extra_args: Vec<String>,
    environment: Environment,
    stand_ins: PathBuf,
    cwd: PathBuf,
}

impl Launcher {
    /// Adds the stage's and the scenario's own to `values` and `environment`.
    pub fn new(
        spec: Arc<ClientSpec>,
        loaded: &Loaded,
        stage: &Stage,
        sandbox: &Sandbox,
        values: Values,
        mut environment: Environment,
    ) -> Self {
        let scenario = &loaded.scenario;
        let official = scenario.official.as_deref().unwrap_or(DEFAULT_OFFICIAL);
        let mut context = json!(stage.credentials());
        context["name"] = official.into();
        environment.set("AUTHSTAGE_SCENARIO", &loaded.name);
        if let Some(proxy) = stage.proxy_url() {
            // A client with a fixed URL that missed the proxy would talk to the real host.
            let variables_only =
                scenario.network.proxy_variables_only && spec.profile.url.is_none();
            environment.use_proxy(proxy, ProxyHints::new(variables_only));
        }
        if spec.attachment == Attachment::Command {
            environment.set("MCP_CONFORMANCE_SCENARIO", official).set(
                "MCP_CONFORMANCE_PROTOCOL_VERSION",
                revision_for_adapters(scenario),
            );
            if !stage.credentials().is_empty() {
                environment.set("MCP_CONFORMANCE_CONTEXT", context.to_string());
            }
        }
        let header_secret = match scenario.needs.contains(&Ability::HeaderSecret) {
            true => stage.ledger().header_secret().value,
            false => NO_HEADER_SECRET.into(),
        };
        let file = loaded
            .path
            .as_deref()
            .and_then(|path| std::path::absolute(path).ok());
        let here = file.as_deref().and_then(Path::parent).unwrap_or(&spec.dir);
        let credential = |name: &str| stage.credentials().get(name).cloned().unwrap_or_default();
        let values = CREDENTIALS
            .into_iter()
            .fold(values, |values, name| values.with(name, credential(name)))
            .with("issuer", stage.issuer())
            .with("model_url", stage.model_url().unwrap_or_default())
            .with("model", MODEL_NAME)
            .with("here", here.to_string_lossy())
            .with("home", sandbox.home().to_string_lossy())
            .with("tool", &scenario.mcp.tool)
            .with("user", DEFAULT_USER)
            .with("header_secret", header_secret)
            .with("client_metadata_url", stage.client_metadata_url())
            .with(
                "grant",
                scenario.grant.as_deref().unwrap_or("authorization_code"),
            )
            .with("context", context.to_string());
        let cwd = if spec.attachment == Attachment::Profile {
            sandbox.work()
        } else {
            spec.dir.clone()
        };
        let values = with_text(values, "hello");
        let own_debug = spec
            .profile
            .debug
            .iter()
            .filter(|_| !scenario.given.debug.is_empty());
        let extras = spec.profile.extras_for(scenario);
        let variables = (extras
            .env
            .iter()
            .chain(&scenario.given.debug)
            .chain(own_debug))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
        let unwritable = Action::DamageStore(Some(Damage::Unwritable));
        Self {
            spec,
            variables,
            extra_args: extras.args.0,
            values,
            bare_path: Mutex::default(),
            heeds_modes: scenario.steps.iter().any(|it| it.action == unwritable),
            environment,
            stand_ins: sandbox.bin(),
            cwd,
        }
    }

    /// Whether the programs that are started from now on find one that opens a URL.
    pub fn provide_opener(&self, is_there: bool) -> io::Result<()> {
        let bare = || {
            path_without_openers(
                &self.spec.search_path(&self.values),
                &self.stand_ins.join("bare"),
            )
        };
        *self.bare_path.lock() = (!is_there).then(bare).transpose()?;
        Ok(())
    }

    /// A command with its placeholders filled and its program found.
    pub fn program(&self, command: &Command, values: &Values) -> Program {
        let words = command
            .run
            .0
            .iter()
            .flat_map(|word| match is_extra_args(word) {
                true => &self.extra_args[..],
                false => std::slice::from_ref(word),
            });
        let words = words.map(|word| values.fill(word)).collect();
        Program {
            pty: command.has_terminal(),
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
        let path = self.spec.search_path(values);
        let found = words
            .first()
            .and_then(|program| self.spec.find_program(program, &path));
        let mut argv: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        if let Some(found) = found {
            argv[0] = found.into();
        }
        let mut environment = self.environment.clone();
        let bare_path = self.bare_path.lock().clone();
        if bare_path.is_none() {
            StandIns::offer_browser(&self.stand_ins, &mut environment);
        }
        let added = self.variables.iter().map(|(name, value)| (name, value));
        for (name, value) in self.spec.profile.env.iter().chain(added) {
            environment.set_for_user(name, &values.fill(value));
        }
        match bare_path {
            Some(bare) => _ = environment.set("PATH", bare),
            None => environment.set("PATH", path).prepend_path(&self.stand_ins),
        }
        environment.set("PWD", &self.cwd);
        if let Some(folder) = first_on_path {
            environment.prepend_path(folder);
        }
        Program {
            argv,
            env: environment.to_pairs(),
            cwd: self.cwd.clone().into(),
            pty: false,
            heeds_modes: self.heeds_modes,
        }
    }
}

fn revision_for_adapters(scenario: &Scenario) -> &'static str {
    let newest = scenario.mcp.revisions.iter().max();
    newest.map_or(REVISION, |it| it.name().max(REVISION))
}

/// What each caller of the step at a position has `echo` say.
pub fn call_texts(position: usize, callers: u32) -> Vec<String> {
    (1..=callers)
        .map(|caller| format!("{CALL_TEXT}{}-{caller}", position + 1))
        .collect()
}

/// Sets the text that `echo` is called with.
pub fn with_text(values: Values, text: &str) -> Values {
    let prompt = Prompt {
        tool: values.get("tool").into(),
        server: values.get("server").into(),
        text: text.into(),
    };
    values
        .with("prompt", prompt.to_string())
        .with("text", text)
        .with("args", json!({ "text": text }).to_string())
}
