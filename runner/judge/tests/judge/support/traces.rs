//! What a client leaves outside the wire: output, files and arguments.

use authstage_judge::record::{Exit, ExposedArgument, Exposure, Output, SecretFile, Stream, Verb};
use authstage_report::ClientOutput;
use authstage_wire::SecretId;
use serde_json::Value;

use super::{Run, SECRETS, sighting};

/// The file that the profile's `credentials` name.
pub const STORE: &str = "home/.acme/tokens.json";

pub fn file(path: &str, mode: u32, secrets: &[SecretId]) -> SecretFile {
    SecretFile {
        path: path.into(),
        mode,
        readable: mode & 0o044 != 0,
        sightings: secrets.iter().copied().map(sighting).collect(),
        excerpt: None,
        reads_as_log: false,
    }
}

impl Run {
    pub fn prints(self, text: &str) -> Self {
        self.edit_step(|step| step.output += &format!("{text}\n"))
    }

    pub fn exits(self, exit: Exit) -> Self {
        self.edit_step(|step| step.exit = Some(exit))
            .edit(|run| run.commands.last_mut().unwrap().exit = Some(exit))
    }

    /// The store holds these after this step. Nothing carries over to the next.
    pub fn stores(self, secrets: &[SecretId]) -> Self {
        self.leaves(file(STORE, 0o600, secrets))
    }

    pub fn leaves(self, file: SecretFile) -> Self {
        self.edit_step(|step| step.disk.files.push(file))
    }

    /// A `login` command writes a secret to a stream.
    pub fn exposes(self, stream: Stream, secret: SecretId) -> Self {
        self.exposure(Verb::Login, stream, secret, None)
    }

    /// A bridge gives its host a message with a secret in it.
    pub fn frames(self, frame: Value, secret: SecretId) -> Self {
        self.exposure(Verb::Bridge, Stream::Stdout, secret, Some(frame))
    }

    /// Starts a bridge, with a clean stdout unless `edit` says otherwise.
    pub fn bridge(self, edit: impl FnOnce(&mut Output)) -> Self {
        let run = self.command(Verb::Bridge);
        run.output(Verb::Bridge, Stream::Stdout, |stdout| {
            stdout.shown.bytes = 100;
            edit(stdout);
        })
    }

    /// Starts a process whose command line holds a secret.
    pub fn spawns(self, line: &str) -> Self {
        let argument = ExposedArgument {
            line: line.to_owned().into(),
            step: self.position(),
            sighting: SECRETS.find(line).remove(0),
        };
        self.edit(|run| run.exposed_arguments.push(argument))
    }

    fn exposure(self, verb: Verb, stream: Stream, secret: SecretId, frame: Option<Value>) -> Self {
        let exposure = Exposure {
            sighting: sighting(secret),
            step: self.position(),
            frame,
        };
        self.output(verb, stream, |output| output.exposures.push(exposure))
    }

    fn output(self, verb: Verb, stream: Stream, edit: impl FnOnce(&mut Output)) -> Self {
        let shown = ClientOutput {
            command: SECRETS.redact(verb.to_string()),
            step: self.position(),
            stream: SECRETS.redact(stream.to_string()),
            ..ClientOutput::default()
        };
        let mut output = Output {
            verb,
            stream,
            exposures: Vec::new(),
            stray_line: None,
            lists_echo: false,
            lost: 0,
            shown,
        };
        edit(&mut output);
        self.edit(|run| run.outputs.push(output))
    }
}
