//! The HTTP seam: a transport that applies the rows of the bugs that are on.
//!
//! Rows act in the order of the tables. Which of them apply is decided before any has edited the
//! request, so that one bug cannot hide a request from another.

mod extra_requests;
mod leaks;
mod outgoing;
mod replies;
mod requests;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{ClientBuilder, Request, Response};
use serde_json::Value;
use tokio::time::Instant;

use super::Bug;
use crate::oauth::{Fields, Tokens};
use crate::transport::{Network, Reply, Transport};
use crate::{Error, Result, Settings};
use outgoing::Outgoing;

/// A bug, the requests that it applies to, and what it does to them or to their replies.
type Row = (Bug, fn(&Outgoing) -> bool, Action);

enum Action {
    /// Changes how the HTTP client is built, which affects every request.
    Configure(fn(ClientBuilder) -> ClientBuilder),
    IgnoreDeadline,
    IgnoreSizeLimit,
    EditRequest(fn(&mut Outgoing)),
    /// Takes the sending over, so as to send more requests or none.
    Intercept(for<'a> fn(Next<'a>, Outgoing) -> Sending<'a>),
    /// Acts on the status and headers of a reply, before its body is read.
    OnHead(fn(&mut Response)),
    /// Acts on a reply that has been read in full.
    OnReply(fn(&mut Reply)),
    /// Fails with this message on each reply that the function picks.
    Reject(&'static str, fn(&Reply) -> bool),
    /// Edits the fields of a successful reply.
    EditFields(fn(&mut Fields)),
    /// Acts on the tokens in a usable token reply.
    OnTokens(fn(&Tokens)),
    /// Fails with this message on each usable token reply that the function picks.
    RejectTokens(&'static str, fn(&Fields) -> bool),
    /// Edits each chunk of an event stream.
    EditChunk(fn(&str) -> String),
    /// Replaces the error of a request that got no complete reply.
    EditError(fn(Error) -> Error),
}

type Sending<'a> = Pin<Box<dyn Future<Output = Result<Response>> + Send + 'a>>;

fn rows_switched_on() -> impl Iterator<Item = &'static Row> {
    let tables = [
        requests::ROWS,
        extra_requests::ROWS,
        leaks::ROWS,
        replies::ROWS,
    ];
    tables.into_iter().flatten().filter(|(bug, ..)| bug.is_on())
}

pub fn misconfigure_client(builder: ClientBuilder) -> ClientBuilder {
    rows_switched_on().fold(builder, |builder, (.., action)| match action {
        Action::Configure(configure) => configure(builder),
        _ => builder,
    })
}

pub fn wrap_transport(network: Network, settings: &Settings) -> Arc<dyn Transport> {
    let rows = Vec::from_iter(rows_switched_on());
    if rows.is_empty() {
        return Arc::new(network);
    }
    Arc::new(BuggyTransport {
        network,
        rows,
        settings: Arc::new(settings.clone()),
    })
}

struct BuggyTransport {
    network: Network,
    rows: Vec<&'static Row>,
    settings: Arc<Settings>,
}

#[async_trait]
impl Transport for BuggyTransport {
    async fn send(&self, request: Request, deadline: Instant) -> Result<Response> {
        let mut request = Outgoing::parse(request, self.settings.clone());
        let rows = self.rows.iter().filter(|(_, applies, _)| applies(&request));
        let actions = Actions(rows.map(|(.., action)| action).collect());
        for action in &actions.0 {
            if let Action::EditRequest(edit) = action {
                edit(&mut request);
            }
        }
        let next = Next {
            network: &self.network,
            rows: &self.rows,
            deadline: actions.deadline(deadline),
        };
        let sent = next.send(request).await;
        let mut response = sent.map_err(|error| actions.edit_error(error))?;
        for action in &actions.0 {
            if let Action::OnHead(act) = action {
                act(&mut response);
            }
        }
        response.extensions_mut().insert(actions);
        Ok(response)
    }

    async fn read(&self, response: Response, mut limit: usize, deadline: Instant) -> Result<Reply> {
        let actions = Actions::of(&response);
        if actions.has(|action| matches!(action, Action::IgnoreSizeLimit)) {
            limit = usize::MAX;
        }
        let deadline = actions.deadline(deadline);
        let read = self.network.read(response, limit, deadline).await;
        let mut reply = read.map_err(|error| actions.edit_error(error))?;
        for action in actions.0 {
            action.apply_to(&mut reply)?;
        }
        Ok(reply)
    }

    async fn chunk(&self, response: &mut Response, deadline: Instant) -> Result<Option<Vec<u8>>> {
        let actions = Actions::of(response);
        let deadline = actions.deadline(deadline);
        let mut chunk = self.network.chunk(response, deadline).await?;
        for action in actions.0 {
            if let (Action::EditChunk(edit), Some(bytes)) = (action, &mut chunk) {
                *bytes = edit(&String::from_utf8_lossy(bytes)).into_bytes();
            }
        }
        Ok(chunk)
    }
}

impl Action {
    fn apply_to(&self, reply: &mut Reply) -> Result<()> {
        let fields = || Fields::of("a request", reply).ok();
        let tokens = || Tokens::from_fields(&fields()?).ok();
        match *self {
            Self::OnReply(act) => act(reply),
            Self::OnTokens(act) => tokens().iter().for_each(act),
            Self::EditFields(edit) => {
                if let Some(mut fields) = fields().filter(|fields| !fields.values.is_empty()) {
                    edit(&mut fields);
                    reply.body = Value::Object(fields.values).to_string().into();
                }
            }
            Self::Reject(message, picks) if picks(reply) => {
                return Err(Error::Invalid(message.into()));
            }
            Self::RejectTokens(message, picks)
                if tokens().is_some() && fields().as_ref().is_some_and(picks) =>
            {
                return Err(Error::Invalid(message.into()));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The actions that apply to one request. They travel with its response until the body is read.
#[derive(Clone, Default)]
struct Actions(Vec<&'static Action>);

impl Actions {
    fn of(response: &Response) -> Self {
        response.extensions().get().cloned().unwrap_or_default()
    }

    fn has(&self, is_wanted: fn(&Action) -> bool) -> bool {
        self.0.iter().copied().any(is_wanted)
    }

    fn deadline(&self, deadline: Instant) -> Instant {
        match self.has(|action| matches!(action, Action::IgnoreDeadline)) {
            true => deadline + Duration::from_secs(86_400),
            false => deadline,
        }
    }

    fn edit_error(&self, error: Error) -> Error {
        self.0.iter().fold(error, |error, action| match action {
            Action::EditError(edit) => edit(error),
            _ => error,
        })
    }
}

/// What lies between an intercepting row and the server: the later such rows, then the network.
#[derive(Clone, Copy)]
struct Next<'a> {
    network: &'a Network,
    rows: &'a [&'static Row],
    deadline: Instant,
}

impl<'a> Next<'a> {
    fn send(mut self, request: Outgoing) -> Sending<'a> {
        while let Some((_, applies, action)) = self.rows.split_off_first() {
            if let Action::Intercept(intercept) = action
                && applies(&request)
            {
                return intercept(self, request);
            }
        }
        self.network.send(request.build(), self.deadline)
    }

    async fn read(self, response: Response) -> Result<Reply> {
        let limit = crate::mcp::LARGEST_MESSAGE;
        self.network.read(response, limit, self.deadline).await
    }
}
