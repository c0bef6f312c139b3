//! One conversation with an MCP server, over whichever transport the server has.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::legacy::Legacy;
use super::stateless::{self, MirroredHeaders};
use super::streamable::{SESSION_HEADER, Streamable, VERSION_HEADER};
use super::{Endpoint, Inbox, Prompt, rpc};
use crate::encoding::random_text;
use crate::habits::{Habit, OLD_REVISION};
use crate::{Bug, Error, Result, bugs, output};

/// How long messages wait for the server's stream to open, so that nothing they cause is missed.
const STREAM_HEAD_START: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ROUNDS: usize = 10;

pub struct Connection {
    endpoint: Arc<Endpoint>,
    inbox: Inbox,
    prompt: Prompt,
    /// Locked while a session is being replaced, so that this happens once.
    session: tokio::sync::Mutex<Arc<Session>>,
    /// A session in which a 401 was final. Some servers take only the token that opened a
    /// session, so the next message starts another.
    refused: Mutex<Option<Arc<Session>>>,
    mirror: Mutex<MirroredHeaders>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

struct Session {
    /// The parameters of `initialize`, kept to start over with.
    hello: Value,
    channel: Channel,
}

impl Session {
    fn has_id(&self) -> bool {
        matches!(&self.channel, Channel::Streamable(headers) if headers.contains_key(SESSION_HEADER))
    }
}

/// Which of MCP's transports a session uses.
enum Channel {
    /// Holds the headers that name the session and its revision.
    Streamable(HeaderMap),
    Stateless,
    Legacy(Legacy),
}

impl Connection {
    pub fn new(endpoint: Endpoint, inbox: Inbox, prompt: Prompt) -> Self {
        let (hello, channel) = match endpoint.habits.has(Habit::Only2026) {
            true => (rpc::hello(stateless::REVISION), Channel::Stateless),
            false => (Value::Null, Channel::Streamable(HeaderMap::new())),
        };
        Self {
            endpoint: endpoint.into(),
            inbox,
            prompt,
            session: Arc::new(Session { hello, channel }).into(),
            refused: Mutex::default(),
            mirror: Mutex::default(),
            listener: Mutex::default(),
        }
    }

    /// Asks whether the server is stateless. If not, `initialize` has to follow.
    pub async fn try_stateless(&self, hello: &Value) -> Result<bool> {
        match self.discover(hello).await {
            Ok(found) if stateless::is_offered_in(&found) => {
                let (hello, channel) = (hello.clone(), Channel::Stateless);
                *self.session.lock().await = Session { hello, channel }.into();
                Ok(true)
            }
            Err(error) if Bug::NoHandshakeFallback.is_on() => Err(error),
            Err(error) if Bug::NoVersionRetry.is_on() && lists_revisions(&error) => Err(error),
            Ok(_) if self.has(Habit::Only2026) => Err(lacks_revision(stateless::REVISION)),
            Err(error) if self.has(Habit::Only2026) => Err(error),
            Ok(_) | Err(Error::Rpc(_)) => Ok(false),
            Err(error) if is_wrong_transport(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Runs ahead of all the requests of one tool call.
    pub async fn before_call(&self) -> Result<()> {
        match self.endpoint.authorizer() {
            Some(authorizer) => authorizer.before_call().await,
            None => Ok(()),
        }
    }

    /// Sends a message, and returns the response if it is a request.
    pub async fn exchange(&self, message: &Value) -> Result<Option<Value>> {
        if rpc::method(message) == "initialize" && rpc::request_id(message).is_some() {
            let (session, response) = self.handshake(message).await?;
            *self.session.lock().await = session.into();
            return self.check_revision(response);
        }
        if self.has(Habit::Only2025) && stateless::has_meta(message) {
            // A host of a newer revision falls back to `initialize` when its request is refused.
            let refuse = |id| rpc::failure(id, rpc::METHOD_NOT_FOUND, "Method not found");
            return Ok(rpc::request_id(message).map(refuse));
        }
        let mut session = self.session.lock().await.clone();
        let (refused, is_request) = (
            self.refused.lock().take(),
            rpc::request_id(message).is_some(),
        );
        if let Some(refused) = refused.filter(|_| !Bug::KeepsRefusedSession.is_on()) {
            session = self.replace(&refused).await?;
        }
        match self.exchange_in(&session, message).await {
            Err(error) if error.status() == Some(401) && session.has_id() && is_request => {
                *self.refused.lock() = Some(session);
                Err(error)
            }
            // The server did not act on the message, so it is safe to send again.
            Err(Error::SessionEnded) if !Bug::KeepsEndedSession.is_on() => {
                let session = self.replace(&session).await?;
                self.exchange_in(&session, message).await
            }
            outcome => outcome,
        }
    }

    /// Opens the stream on which the server sends messages of its own.
    pub async fn listen(&self) {
        let session = self.session.lock().await.clone();
        self.listen_in(&session).await;
    }

    /// Stops listening, and runs `cancel` at a moment when cancelling a request loses no token.
    pub async fn interrupt(&self, cancel: impl FnOnce()) {
        let cancel = || {
            if let Some(listener) = self.listener.lock().take() {
                listener.abort();
            }
            cancel();
        };
        match self.endpoint.authorizer() {
            Some(authorizer) => authorizer.between_refreshes(cancel).await,
            None => cancel(),
        }
    }

    /// Ends the session, without letting a stalled server hold the exit up.
    pub async fn close(&self) {
        self.interrupt(|| ()).await;
        let closing = async {
            if let Channel::Streamable(headers) = &self.session.lock().await.channel {
                let streamable = Streamable {
                    prompt: Prompt::Never,
                    ..self.streamable(headers.clone())
                };
                streamable.close().await;
            }
        };
        let giving_up = async {
            tokio::time::sleep(CLOSE_TIMEOUT + self.endpoint.habits.pause_allowance()).await;
            self.interrupt(|| ()).await;
        };
        tokio::select! { () = closing => {}, () = giving_up => {} }
    }

    async fn handshake(&self, initialize: &Value) -> Result<(Session, Option<Value>)> {
        if self.has(Habit::Only2026) {
            return self.emulate_handshake(initialize).await;
        }
        let is_old = self.has(Habit::Only2025);
        let mut initialize = initialize.clone();
        if is_old && let Some(params) = initialize["params"].as_object_mut() {
            params.insert("protocolVersion".into(), OLD_REVISION.into());
        }
        let initialize = &initialize;
        let hello = initialize["params"].clone();
        let mut streamable = self.streamable(HeaderMap::new());
        let (channel, response) = match streamable.exchange(initialize).await {
            Ok(response) => {
                let revision = response
                    .as_ref()
                    .and_then(|response| response["result"]["protocolVersion"].as_str());
                if let Some(revision) = revision.and_then(|text| HeaderValue::from_str(text).ok())
                    && !is_old
                {
                    streamable.headers.insert(VERSION_HEADER, revision);
                }
                (Channel::Streamable(streamable.headers), response)
            }
            // The caller expects a handshake, but a stateless server has none.
            Err(Error::Status {
                rpc: Some(error), ..
            }) if stateless::is_own_error(&error) && !is_old => {
                return self.emulate_handshake(initialize).await;
            }
            Err(error) if is_wrong_transport(&error) => {
                let legacy =
                    match Legacy::open(&self.endpoint, self.inbox.clone(), self.prompt).await {
                        Err(second) if is_wrong_transport(&second) => return Err(error),
                        opened => opened?,
                    };
                let response = legacy
                    .exchange(&self.endpoint, initialize, self.prompt)
                    .await?;
                (Channel::Legacy(legacy), response)
            }
            Err(error) => return Err(error),
        };
        Ok((Session { hello, channel }, response))
    }

    /// Answers `initialize` from `server/discover`.
    async fn emulate_handshake(&self, initialize: &Value) -> Result<(Session, Option<Value>)> {
        let hello = initialize["params"].clone();
        let found = self.discover(&hello).await?;
        if self.has(Habit::Only2026) && !stateless::is_offered_in(&found) {
            return Err(lacks_revision(stateless::REVISION));
        }
        let result = stateless::as_initialize_result(&found, &hello);
        let channel = Channel::Stateless;
        let session = Session { hello, channel };
        Ok((session, Some(rpc::success(&initialize["id"], result))))
    }

    /// A client of one revision cannot go on when the answer to `initialize` names another.
    fn check_revision(&self, response: Option<Value>) -> Result<Option<Value>> {
        let result = response
            .as_ref()
            .and_then(|response| response.get("result"));
        if self.has(Habit::Only2025)
            && result.is_some_and(|result| result["protocolVersion"] != OLD_REVISION)
            && !Bug::AcceptsAnyRevision.is_on()
        {
            return Err(lacks_revision(OLD_REVISION));
        }
        Ok(response)
    }

    fn has(&self, habit: Habit) -> bool {
        self.endpoint.habits.has(habit)
    }

    async fn discover(&self, hello: &Value) -> Result<Value> {
        let request = rpc::request(own_id(), "server/discover", json!({}));
        rpc::result(
            self.exchange_stateless(&stateless::with_meta(&request, hello))
                .await?,
        )
    }

    async fn exchange_in(&self, session: &Session, message: &Value) -> Result<Option<Value>> {
        match &session.channel {
            _ if stateless::has_meta(message) => self.exchange_stateless(message).await,
            Channel::Streamable(headers) => {
                self.streamable(headers.clone()).exchange(message).await
            }
            Channel::Legacy(legacy) => legacy.exchange(&self.endpoint, message, self.prompt).await,
            Channel::Stateless => match rpc::method(message) {
                rpc::INITIALIZED | "ping" => {
                    Ok(rpc::request_id(message).map(|id| rpc::success(id, json!({}))))
                }
                _ => {
                    self.exchange_in_rounds(stateless::with_meta(message, &session.hello))
                        .await
                }
            },
        }
    }

    /// A stateless server may answer with `requestState`, to have the request sent again with it. That
    /// is done here, since the caller speaks an older revision.
    async fn exchange_in_rounds(&self, mut request: Value) -> Result<Option<Value>> {
        let id = request["id"].clone();
        for _ in 0..MAX_ROUNDS {
            let Some(mut response) = self.exchange_stateless(&request).await? else {
                return Ok(None);
            };
            let result = &response["result"];
            let kind = result["resultType"].as_str().unwrap_or("complete");
            if !matches!(kind, "complete" | "input_required") && !Bug::AcceptsAnyResultType.is_on()
            {
                return Err(Error::Invalid(format!(
                    "the MCP server's result is of the unknown type `{kind}`"
                )));
            }
            if kind != "input_required" {
                response["id"] = id;
                return Ok(Some(response));
            }
            match (result.get("requestState"), result.get("inputRequests")) {
                (Some(state), None) if request["params"].is_object() => {
                    request["params"]["requestState"] = state.clone()
                }
                _ => break,
            }
            if !Bug::ReusesIds.is_on() {
                request["id"] = own_id().into();
            }
        }
        Err(Error::Invalid(
            "the MCP server needs input that this client cannot give".into(),
        ))
    }

    async fn exchange_stateless(&self, message: &Value) -> Result<Option<Value>> {
        let headers = self.mirror.lock().headers(message);
        if let Some(cached) = bugs::cached_answer(message) {
            return Ok(Some(cached));
        }
        let mut streamable = self.streamable(headers);
        let mut response = match streamable.exchange(message).await {
            // This revision cannot resume a stream, so the request is made anew.
            Err(Error::NoAnswer) if !Bug::GivesUpOnBrokenStream.is_on() => {
                let mut again = message.clone();
                if !Bug::ReusesIds.is_on() {
                    again["id"] = own_id().into();
                }
                let mut response = streamable.exchange(&again).await?;
                if let Some(response) = &mut response {
                    response["id"] = message["id"].clone();
                }
                response
            }
            outcome => outcome?,
        };
        if let Some(response) = &mut response
            && rpc::method(message) == "tools/list"
        {
            self.mirror.lock().learn(response);
            bugs::cache_list(response);
        }
        Ok(response)
    }

    /// Starts a session in place of `ended`, unless another task already has.
    async fn replace(&self, ended: &Arc<Session>) -> Result<Arc<Session>> {
        let mut current = self.session.lock().await;
        if Arc::ptr_eq(&current, ended) {
            if Bug::GoesOnWithoutSession.is_on() {
                let (hello, channel) = (ended.hello.clone(), Channel::Streamable(HeaderMap::new()));
                *current = Session { hello, channel }.into();
                return Ok(current.clone());
            }
            let initialize = rpc::request(own_id(), "initialize", ended.hello.clone());
            let (session, response) = self.handshake(&initialize).await?;
            rpc::result(response)?;
            self.exchange_in(&session, &rpc::notification(rpc::INITIALIZED))
                .await?;
            if self.listener.lock().is_some() {
                self.listen_in(&session).await;
            }
            *current = session.into();
        }
        Ok(current.clone())
    }

    async fn listen_in(&self, session: &Session) {
        let Channel::Streamable(headers) = &session.channel else {
            return;
        };
        self.interrupt(|| ()).await;
        let (endpoint, inbox, headers) =
            (self.endpoint.clone(), self.inbox.clone(), headers.clone());
        let (opened, has_opened) = oneshot::channel();
        *self.listener.lock() = Some(tokio::spawn(async move {
            let streamable = Streamable {
                endpoint: &endpoint,
                headers,
                inbox: &inbox,
                prompt: Prompt::Never,
            };
            if let Err(error) = streamable.listen(opened).await {
                output::note(format_args!(
                    "no longer listening for the server's own messages: {error}"
                ));
            }
        }));
        let _ = tokio::time::timeout(STREAM_HEAD_START, has_opened).await;
    }

    fn streamable(&self, headers: HeaderMap) -> Streamable<'_> {
        Streamable {
            endpoint: &self.endpoint,
            headers,
            inbox: &self.inbox,
            prompt: self.prompt,
        }
    }
}

/// An id that cannot collide with those of the caller.
fn own_id() -> String {
    format!("own-{}", &random_text()[..12])
}

fn lacks_revision(revision: &str) -> Error {
    Error::Invalid(format!(
        "the MCP server does not speak {revision}, the only revision of this client"
    ))
}

fn is_wrong_transport(error: &Error) -> bool {
    matches!(error.status(), Some(400 | 404 | 405))
}

fn lists_revisions(error: &Error) -> bool {
    matches!(error, Error::Status { rpc: Some(rpc), .. } if rpc["data"]["supported"].is_array())
}
