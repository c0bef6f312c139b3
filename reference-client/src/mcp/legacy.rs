//! The HTTP+SSE transport of 2024-11-05: messages are posted, and all answers come on one stream.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout_at;
use url::Url;

use super::sse::{Cursor, EventStream};
use super::{Endpoint, Inbox, Prompt, rpc};
use crate::transport::peer;
use crate::{Bug, Error, Result};

/// Callers by the id of their request, or `None` once the stream has ended.
type Waiting = Arc<Mutex<Option<HashMap<String, oneshot::Sender<Value>>>>>;

pub struct Legacy {
    post_url: Url,
    waiting: Waiting,
    reader: JoinHandle<()>,
}

impl Legacy {
    pub async fn open(endpoint: &Endpoint, inbox: Inbox, prompt: Prompt) -> Result<Self> {
        let response = endpoint
            .send(&endpoint.request(Method::GET, None, prompt))
            .await?;
        let mut stream = EventStream::new(&endpoint.http, response, Cursor::default());
        let mut post_url = stream
            .next(endpoint.deadline())
            .await?
            .filter(|event| event.name == "endpoint")
            .and_then(|event| endpoint.url.join(&event.data).ok())
            .ok_or_else(|| {
                Error::Invalid("the server's stream does not start with an endpoint".into())
            })?;
        if Bug::DropsEndpointQuery.is_on() {
            post_url.set_query(None);
        }
        // Every message carries the access token, which must not reach another origin.
        if post_url.origin() != endpoint.url.origin() && !Bug::TrustsLegacyEndpoint.is_on() {
            return Err(Error::Invalid(format!(
                "the server wants messages sent to another origin, {}",
                peer(&post_url)
            )));
        }
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let reader = tokio::spawn(read(stream, waiting.clone(), inbox));
        Ok(Self {
            post_url,
            waiting,
            reader,
        })
    }

    /// Sends a message, and returns the response if it is a request.
    pub async fn exchange(
        &self,
        endpoint: &Endpoint,
        message: &Value,
        prompt: Prompt,
    ) -> Result<Option<Value>> {
        let key = rpc::request_id(message).map(Value::to_string);
        let (caller, answer) = oneshot::channel();
        match self.waiting.lock().as_mut() {
            Some(waiting) => {
                waiting.retain(|_, caller| !caller.is_closed());
                waiting.extend(key.clone().map(|key| (key, caller)));
            }
            None => return Err(Error::SessionEnded),
        }
        let mut request = endpoint.request(Method::POST, Some(message), prompt);
        request.url = &self.post_url;
        match endpoint.send(&request).await {
            Err(error) if error.status() == Some(404) => return Err(Error::SessionEnded),
            outcome => outcome?,
        };
        if key.is_none() {
            return Ok(None);
        }
        match timeout_at(endpoint.deadline(), answer).await {
            Ok(Ok(answer)) => Ok(Some(answer)),
            Ok(Err(_)) => Err(Error::Invalid(
                "the MCP server's stream ended with no answer".into(),
            )),
            Err(_) => Err(Error::Timeout(peer(&endpoint.url))),
        }
    }
}

impl Drop for Legacy {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

async fn read(mut stream: EventStream, waiting: Waiting, inbox: Inbox) {
    while let Ok(Some(event)) = stream.next_without_deadline().await {
        let messages = event
            .is_message()
            .then(|| rpc::parse(event.data.as_bytes()).ok());
        for message in messages.flatten().unwrap_or_default() {
            if message.get("method").is_some() {
                let _ = inbox.send(message).await;
            } else if let Some(waiting) = waiting.lock().as_mut()
                && let Some(caller) = waiting.remove(&message["id"].to_string())
            {
                let _ = caller.send(message);
            }
        }
    }
    *waiting.lock() = None;
}
