//! The application's state: who each browser is, and the logins that wait for a callback.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use url::Url;

use crate::encoding::random_text;
use crate::mcp::Endpoint;
use crate::oauth::{Consent, Relay, Store};
use crate::{Bug, Error, Result, Settings, faults};

pub struct App {
    pub settings: Settings,
    redirect_uri: Url,
    /// The user of each session.
    sessions: Mutex<HashMap<String, String>>,
    /// By `state`.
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
pub enum Next {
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

    /// It takes the user's word for it. Returns the new session.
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
    pub async fn begin<F>(&self, visitor: Visitor, work: impl FnOnce(Settings) -> F) -> Result<Next>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        // One that the user has left would keep this waiting for its lock.
        let is_left =
            |it: &Pending| it.job.visitor.user == visitor.user || Bug::OnePendingLogin.is_on();
        self.pending.lock().retain(|_, it| !is_left(it));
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
    pub async fn resume(&self, visitor: &Visitor, query: &str) -> Result<Next> {
        let mut response = self.redirect_uri.clone();
        response.set_query(Some(query));
        let state = state_of(&response);
        let is_own = |it: &Pending| {
            it.job.visitor.session == visitor.session || Bug::CallbackByStateAlone.is_on()
        };
        let found = self
            .pending
            .lock()
            .extract_if(|key, it| *key == state && is_own(it))
            .next();
        let (_, pending) = found.ok_or_else(|| {
            Error::Invalid("this browser began no such login; log in again".into())
        })?;
        let _ = pending.response.send(response);
        self.advance(pending.job).await
    }

    async fn advance(&self, mut job: Job) -> Result<Next> {
        tokio::select! {
            done = &mut job.task => done.map_err(|cause| Error::Local(cause.to_string()))?.map(Next::Text),
            Some(Consent { page, response }) = job.consents.recv() => {
                self.pending.lock().insert(state_of(&page), Pending { job, response });
                Ok(Next::Consent(page))
            }
        }
    }
}

fn state_of(url: &Url) -> String {
    let state = url.query_pairs().find(|(name, _)| name == "state");
    state
        .map(|(_, value)| value.into_owned())
        .unwrap_or_default()
}

/// Each user has a store of their own for each server, and so a lock of their own.
pub fn store(settings: &Settings, user: &str, url: &Url) -> Result<Store> {
    let folder = settings.web_folder()?;
    let store_of =
        |user: &str| Store::in_folder(&folder, &format!("{url} {user}"), settings.habits);
    Ok(faults::store_for(user, store_of))
}

pub fn endpoint(settings: &Settings, user: &str, url: Url) -> Result<Endpoint> {
    let store = store(settings, user, &url)?;
    Endpoint::with_oauth(settings, url, None, store)
}
