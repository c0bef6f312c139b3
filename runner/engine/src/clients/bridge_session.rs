//! The engine as the MCP host of one bridge process.

use std::sync::Arc;

use authstage_judge::record::{RunRecord, Verb};
use authstage_sandbox::{JsonLines, Process, Program, Stdin};
use authstage_wire::{Event, EventKind};
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;

use crate::testbed::Testbed;
use crate::testbed::command::next_line;
use crate::testbed::launcher::REVISION;
use crate::testbed::step_error::{Attempt, StepError};

const INITIALIZED: &str = "notifications/initialized";
const METHOD_NOT_FOUND: i32 = -32601;

pub struct BridgeSession {
    process: Arc<Process<Verb>>,
    lines: JsonLines,
    last_id: u64,
    handshake: Handshake,
}

/// How far the bridge has let its host get.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handshake {
    NotBegun,
    Initialized,
    Listed,
}

impl BridgeSession {
    pub async fn start(bed: &Testbed, program: Program) -> Attempt<Self> {
        let process = bed
            .programs
            .spawn(Verb::Bridge, program, Stdin::Piped)
            .await?;
        Ok(Self {
            lines: JsonLines::new(process.outputs[0].clone()),
            process,
            last_id: 0,
            handshake: Handshake::NotBegun,
        })
    }

    pub fn is_connected(&self) -> bool {
        self.handshake == Handshake::Listed
    }

    pub fn is_running(&self) -> bool {
        self.process.exit().is_none()
    }

    pub async fn close(self, bed: &Testbed) {
        bed.processes().let_finish(&self.process).await;
    }

    /// Initialises the bridge and lists its tools, as a host does. After an error it can be called
    /// again, and goes on from the request that failed.
    pub async fn connect(&mut self, bed: &Testbed) -> Attempt {
        if self.handshake == Handshake::NotBegun {
            self.initialize(bed).await?;
            self.handshake = Handshake::Initialized;
        }
        if self.handshake == Handshake::Initialized {
            self.list_tools().await?;
            self.handshake = Handshake::Listed;
        }
        Ok(())
    }

    pub async fn list_tools(&mut self) -> Attempt {
        self.request_all("tools/list", vec![json!({})]).await
    }

    async fn initialize(&mut self, bed: &Testbed) -> Attempt {
        let events = bed.stage.journal().subscribe();
        let host = json!({ "name": RunRecord::HOST_NAME, "version": env!("CARGO_PKG_VERSION") });
        self.request_all(
            "initialize",
            vec![json!({ "protocolVersion": REVISION, "capabilities": {}, "clientInfo": host })],
        )
        .await?;
        self.send(&json!({ "jsonrpc": "2.0", "method": INITIALIZED }))
            .await;
        // Left to overlap, the notification and the next request would race for one fault.
        tokio::select! {
        () = notification_settled(events) => {}
        () = bed.pace.after(bed.pace.short_wait()) => {}
        }
        Ok(())
    }

    /// Connects if need be, and calls `echo` with each text, all at once.
    pub async fn call(&mut self, bed: &Testbed, texts: &[String]) -> Attempt {
        self.connect(bed).await?;
        let tool = bed.programs.launcher.values.get("tool");
        let params = |text| json!({ "name": tool, "arguments": { "text": text } });
        self.request_all("tools/call", texts.iter().map(params).collect())
            .await
    }

    async fn request_all(&mut self, method: &str, all_params: Vec<Value>) -> Attempt {
        let mut waiting = Vec::new();
        for params in all_params {
            self.last_id += 1;
            waiting.push(json!(self.last_id));
            self.send(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })).await;
        }
        let mut outcome = Ok(());
        while !waiting.is_empty() {
            let Some(line) = next_line(&self.process, &mut self.lines).await else {
                let how = self
                    .process
                    .wait()
                    .await
                    .map(|exit| format!(" ({exit})"))
                    .unwrap_or_default();
                return Err(StepError::failed(format!(
                    "the bridge ended{how} without answering {method}"
                )));
            };
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            if message.get("method").is_some() {
                self.answer(&message).await;
            } else if let Some(position) = waiting.iter().position(|id| *id == message["id"]) {
                waiting.swap_remove(position);
                if message.get("result").is_none() {
                    outcome = Err(format!(
                        "the bridge answered {method} with the error {}",
                        message["error"]
                    ));
                }
            }
        }
        outcome.map_err(StepError::failed)
    }

    async fn answer(&self, request: &Value) {
        let Some(id) = request.get("id") else { return };
        let reply = match request["method"].as_str() {
            Some("ping") => json!({ "jsonrpc": "2.0", "id": id, "result": {} }),
            _ => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "Method not found" } })
            }
        };
        self.send(&reply).await;
    }

    async fn send(&self, message: &Value) {
        self.process.send(&format!("{message}\n")).await;
    }
}

/// Returns once the resource has accepted the notification that follows the latest `initialize`, or
/// has agreed a stateless revision, which has none.
async fn notification_settled(mut events: Receiver<Event>) {
    let (mut notification, mut settled, mut initialized) = (None, false, false);
    while !(settled && events.is_empty()) {
        let Ok(event) = events.recv().await else {
            return;
        };
        match event.kind {
            EventKind::Arrived(request) if request.rpc() == Some("initialize") => {
                (settled, initialized) = (false, true)
            }
            EventKind::Arrived(request) if request.rpc() == Some(INITIALIZED) => {
                notification = Some(request.id)
            }
            EventKind::Replied { request, reply } if Some(request) == notification => {
                settled = reply.status < 300
            }
            EventKind::Effect {
                effect: authstage_wire::Effect::Negotiated { .. },
                ..
            } if !initialized => settled = true,
            _ => {}
        }
    }
}
