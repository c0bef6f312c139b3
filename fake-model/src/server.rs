//! The model as a server on the wire.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use authstage_wire::{
    BoxFuture, Effect, Endpoint, EventKind, ModelTurn, Notes, Party, Request, Response, Server,
    Wire,
};
use serde_json::{Value, json};

use crate::conversation::Answer;
use crate::dialects::Dialect;
use crate::script::Script;

/// The one model that is listed. A request may name any.
pub const MODEL_NAME: &str = "scripted";

const TICK: Duration = Duration::from_millis(20);
/// For how long an agent may put off connecting to its server.
const TIME_TO_CONNECT: Duration = Duration::from_secs(2);
/// For how long it may pause once it has begun, beyond twice its usual pause.
const TIME_TO_GO_ON: Duration = Duration::from_millis(500);

type Redact = Box<dyn Fn(&str) -> String + Send + Sync>;

pub struct Model {
    wire: Wire,
    description: &'static str,
    redact: Redact,
    /// Where the journal stood at the last answer to a prompt.
    answered_seq: AtomicU64,
}

/// How far the agent has come with its MCP server, since the last answer and in this step.
#[derive(Default)]
struct Progress {
    has_begun: bool,
    has_listed: bool,
}

impl Model {
    /// `description` is that of the stage's tool. What the model repeats goes through `redact`, so
    /// that it never hands the agent a secret to print.
    pub fn new(
        wire: &Wire,
        description: &'static str,
        redact: impl Fn(&str) -> String + Send + Sync + 'static,
    ) -> Self {
        Self {
            wire: wire.clone(),
            description,
            redact: Box::new(redact),
            answered_seq: AtomicU64::default(),
        }
    }

    fn progress(&self) -> Progress {
        let events = (self.wire.journal()).events_from(self.answered_seq.load(Ordering::Relaxed));
        let (step, mut progress) = (events.last().map(|it| it.step), Progress::default());
        for event in events.iter().filter(|event| Some(event.step) == step) {
            match &event.kind {
                EventKind::Arrived(request) => progress.has_begun |= request.party != Party::Model,
                EventKind::Effect {
                    effect: Effect::Served { rpc },
                    ..
                } => progress.has_listed |= rpc == "tools/list",
                _ => {}
            }
        }
        progress
    }

    fn next(&self, dialect: &Dialect, body: &Value) -> (ModelTurn, Answer) {
        let script = Script {
            description: self.description,
            has_listed: self.progress().has_listed,
        };
        script.next(&(dialect.read)(body))
    }

    /// Returns when the agent has taken its tools in, or has stopped trying to get them.
    async fn until_connected(&self) {
        let (journal, mut idle) = (self.wire.journal(), Duration::ZERO);
        let (mut seq, mut progress) = (journal.next_seq(), self.progress());
        loop {
            let patience = match progress {
                Progress {
                    has_listed: true, ..
                } => 2 * TICK,
                Progress {
                    has_begun: true, ..
                } => TIME_TO_GO_ON + 2 * self.wire.client_pause(),
                Progress { .. } => TIME_TO_CONNECT + 2 * self.wire.client_pause(),
            };
            if idle >= patience {
                return;
            }
            tokio::time::sleep(TICK).await;
            if seq != journal.next_seq() {
                (seq, progress, idle) = (journal.next_seq(), self.progress(), Duration::ZERO);
            } else if !self.wire.is_client_busy() {
                idle += TICK;
            }
        }
    }
}

impl Server for Model {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        Vec::new()
    }

    fn fallback(&self) -> Endpoint {
        Endpoint::Model
    }

    /// An agent may send its first turn before its server has connected.
    fn prepare<'a>(&'a self, request: &'a Request) -> Option<BoxFuture<'a, ()>> {
        let (turn, _) = self.next(Dialect::of(request.url.path())?, request.json.as_ref()?);
        let lacks_tool = matches!(
            turn,
            ModelTurn::Stalled | ModelTurn::Searched | ModelTurn::NotOffered
        );
        lacks_tool.then(|| Box::pin(self.until_connected()) as BoxFuture<'a, ()>)
    }

    fn serve(&self, request: &Request, notes: &mut Notes) -> Response {
        let path = request.url.path();
        let (dialect, body) = match (Dialect::of(path), &request.json) {
            (Some(dialect), Some(body)) => (dialect, body),
            // A 426 is what makes an agent give up WebSocket for HTTP.
            (Some(_), None) if request.header("upgrade").is_some() => {
                return error(426, "the scripted model does not speak WebSocket");
            }
            (Some(_), None) => return error(400, "send the scripted model a POST with plain JSON"),
            (None, _) => return about_itself(path),
        };
        let (turn, mut answer) = self.next(dialect, body);
        if let Answer::Text(text) = &mut answer {
            *text = (self.redact)(text);
        }
        if matches!(turn, ModelTurn::Answered | ModelTurn::NotOffered) {
            (self.answered_seq).store(self.wire.journal().next_seq(), Ordering::Relaxed);
        }
        notes.effect(Effect::ModelTurn(turn));
        (dialect.write)(request, &answer)
    }
}

/// The list of models and the count of tokens, each with the keys of all three vendors.
fn about_itself(path: &str) -> Response {
    let model = json!({
        "id": MODEL_NAME,
        "name": format!("models/{MODEL_NAME}"),
        "object": "model",
        "type": "model",
        "display_name": MODEL_NAME,
        "created": 1,
        "created_at": "2025-01-01T00:00:00Z",
        "owned_by": "authstage",
        "supportedGenerationMethods": ["generateContent", "countTokens"],
    });
    let counts = ["/count_tokens", "/input_tokens", ":countTokens"];
    let reply = match path {
        _ if counts.iter().any(|end| path.ends_with(end)) => {
            json!({ "input_tokens": 1, "totalTokens": 1 })
        }
        _ if path.ends_with("/models") => {
            json!({ "object": "list", "data": [model], "models": [model], "has_more": false })
        }
        _ if path.contains("/models/") && !path.contains(':') => model,
        _ => {
            let message = "the scripted model serves chat/completions, responses, messages, generateContent and models";
            return error(404, message);
        }
    };
    Response::json(200, &reply)
}

fn error(status: u16, message: &str) -> Response {
    let error = json!({ "type": "invalid_request_error", "code": status, "message": message });
    Response::json(status, &json!({ "type": "error", "error": error }))
}
