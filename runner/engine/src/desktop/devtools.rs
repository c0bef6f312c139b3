//! A connection to a browser's DevTools protocol.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;

/// A page that shows a dialog or spins answers nothing.
const REPLY_TIME: Duration = Duration::from_secs(20);

type Pending = Mutex<HashMap<u64, oneshot::Sender<Value>>>;

pub struct DevTools {
    outgoing: mpsc::UnboundedSender<String>,
    pending: Arc<Pending>,
    last_id: AtomicU64,
}

impl DevTools {
    /// Also gives the events, which end with the connection.
    pub async fn connect(url: &str) -> Result<(Self, mpsc::UnboundedReceiver<Value>)> {
        let (mut socket, _) = tokio_tungstenite::connect_async_with_config(url, None, true).await?;
        let (outgoing, mut to_send) = mpsc::unbounded_channel::<String>();
        let (tell, events) = mpsc::unbounded_channel();
        let pending = Arc::<Pending>::default();
        let waiting = pending.clone();
        tokio::spawn(async move {
            loop {
                let received = tokio::select! {
                    text = to_send.recv() => match text {
                        Some(text) => {
                            let _ = socket.send(Message::text(text)).await;
                            continue;
                        }
                        None => break,
                    },
                    received = socket.next() => received,
                };
                let Some(Ok(received)) = received else { break };
                let message: Value =
                    serde_json::from_slice(&received.into_data()).unwrap_or_default();
                match message["id"].as_u64() {
                    Some(id) => drop(waiting.lock().remove(&id).map(|it| it.send(message))),
                    None => drop(tell.send(message)),
                }
            }
            to_send.close();
            waiting.lock().clear();
        });
        let last_id = AtomicU64::default();
        Ok((
            Self {
                outgoing,
                pending,
                last_id,
            },
            events,
        ))
    }

    /// Sends the browser a command whose result is of no use.
    pub fn tell(&self, method: &str, params: Value) {
        drop(self.send(None, method, params));
    }

    pub async fn ask(&self, method: &str, params: Value) -> Result<Value> {
        result_of(method, self.send(None, method, params)).await
    }

    /// Sends a command to one tab.
    pub async fn ask_tab(&self, tab: &str, method: &str, params: Value) -> Result<Value> {
        let target = json!({ "targetId": tab, "flatten": true });
        let session = self.ask("Target.attachToTarget", target).await?;
        let reply = self.send(session["sessionId"].as_str(), method, params);
        let result = result_of(method, reply).await;
        self.tell("Target.detachFromTarget", session);
        result
    }

    /// The value of a script's promise. The browser runs it once the tab has ended any navigation.
    pub async fn evaluate(&self, tab: &str, script: &str) -> Result<Value> {
        let params = json!({ "expression": script, "awaitPromise": true, "returnByValue": true });
        let mut reply = self.ask_tab(tab, "Runtime.evaluate", params).await?;
        match reply["exceptionDetails"]["exception"]["description"].as_str() {
            Some(thrown) => bail!("{thrown}"),
            None => Ok(reply["result"]["value"].take()),
        }
    }

    fn send(&self, session: Option<&str>, method: &str, params: Value) -> oneshot::Receiver<Value> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let (sender, reply) = oneshot::channel();
        self.pending.lock().insert(id, sender);
        if self.outgoing.send(message.to_string()).is_err() {
            self.pending.lock().remove(&id);
        }
        reply
    }
}

async fn result_of(method: &str, reply: oneshot::Receiver<Value>) -> Result<Value> {
    let reply = tokio::time::timeout(REPLY_TIME, reply).await;
    let reply = reply.with_context(|| format!("the browser did not answer {method}"))?;
    let mut reply = reply.context("the browser has ended")?;
    match reply["error"]["message"].as_str() {
        Some(why) => bail!("{method}: {why}"),
        None => Ok(reply["result"].take()),
    }
}
