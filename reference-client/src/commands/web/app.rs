//! The application's state: who each browser is, and the logins that wait for a callback.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use url::Url;

use crate::encoding::{query_param, random_text};
use crate::oauth::{Consent, Relay};
use crate::{Bug, Error, Result, Settings};

pub struct App {
    pub settings: Settings,
    redirect_uri: Url,
    /// The user of each session.
    sessions: Mutex<HashMap<String, String>>,
    /// The logins that wait for a callback, by their `state`.
    pending: Mutex<HashMap<String, Pending>>,
}

#[derive(Clone)]
pub struct Visitor {
    pub session: String,
    pub user: String,
}

/// Work for one user, which may stop to ask for consent.
struct Job {
    visitor: Visitor,
    task: JoinHandle<Result<String>>,
    consents: mpsc::UnboundedReceiver<Consent>,
}

struct Pending {
    job: Job,
    response: oneshot::Sender<Url>,
}

/// What the browser gets.
pub enum Outcome {
    Consent(Url),
    Text(String),
}

impl App {
    pub fn new(settings: Settings, port: u16) -> Self {
        Self {
            settings,
            redirect_uri: Url::parse(&format!("http://localhost:{port}/callback"))
                .expect("it is a URL"),
            sessions: Mutex::default(),
            pending: Mutex::default(),
        }
    }

    /// Starts a session for `user`, who needs no password, and returns its id.
    pub fn sign_in(&self, user: String) -> String {
        let session = random_text();
        self.sessions.lock().insert(session.clone(), user);
        session
    }

    pub fn visitor(&self, session: &str) -> Option<Visitor> {
        let user = self.sessions.lock().get(session)?.clone();
        Some(Visitor {
            session: session.into(),
            user,
        })
    }

    /// Starts work with settings under which a login goes through the visitor's browser.
    pub async fn begin<F>(
        &self,
        visitor: Visitor,
        work: impl FnOnce(Settings) -> F,
    ) -> Result<Outcome>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        // A login that this user has abandoned still holds its lock, so it is cancelled first.
        let is_abandoned = |pending: &Pending| {
            pending.job.visitor.user == visitor.user || Bug::OnePendingLogin.is_on()
        };
        self.pending
            .lock()
            .retain(|_, pending| !is_abandoned(pending));
        let (sender, consents) = mpsc::unbounded_channel();
        let relay = Relay {
            redirect_uri: self.redirect_uri.clone(),
            consents: sender,
        };
        let task = tokio::spawn(work(Settings {
            relay: Some(relay),
            ..self.settings.clone()
        }));
        self.advance(Job {
            visitor,
            task,
            consents,
        })
        .await
    }

    /// Passes an authorization response on, if it has come to the browser that asked for it.
    pub async fn resume(&self, visitor: &Visitor, query: &str) -> Result<Outcome> {
        let mut response = self.redirect_uri.clone();
        response.set_query(Some(query));
        let state = state_of(&response);
        let is_own = |pending: &Pending| {
            pending.job.visitor.session == visitor.session || Bug::CallbackByStateAlone.is_on()
        };
        let found = self
            .pending
            .lock()
            .extract_if(|key, pending| *key == state && is_own(pending))
            .next();
        let (_, pending) = found.ok_or_else(|| {
            Error::Invalid("this browser began no such login; log in again".into())
        })?;
        let _ = pending.response.send(response);
        self.advance(pending.job).await
    }

    async fn advance(&self, mut job: Job) -> Result<Outcome> {
        tokio::select! {
            done = &mut job.task => done.map_err(|cause| Error::Local(cause.to_string()))?.map(Outcome::Text),
            Some(Consent { page, response }) = job.consents.recv() => {
                self.pending.lock().insert(state_of(&page), Pending { job, response });
                Ok(Outcome::Consent(page))
            }
        }
    }
}

fn state_of(url: &Url) -> String {
    query_param(url, "state").unwrap_or_default()
}
