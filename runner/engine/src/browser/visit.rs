//! One trip from an opened URL, through the stage, to the client's callback.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use authstage_judge::record::Page;
use authstage_sandbox::sys::listeners;
use authstage_scenarios::model::BrowserMode;
use authstage_stage::stage::SECOND_TRY;
use authstage_wire::{Actor, EventKind, RequestId};
use futures_util::FutureExt;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Method, Response};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::page::{self, Reach};
use super::state::Shared;
use super::tab::Tab;
use crate::desktop::chromium::{Chromium, Navigation, Route};

const MAX_REDIRECTS: usize = 8;
const RETRY_AFTER: Duration = Duration::from_millis(15);
/// How long a request that is under way may still take once its step is over.
const LAST_WORD: Duration = Duration::from_millis(200);
/// The same for a real browser, which may have its reply long before it says so.
const LAST_LOAD: Duration = Duration::from_secs(3);
/// How long a client may leave a bad or stray request unanswered before the good one follows.
const BAD_REQUEST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Visit {
    pub browser: Arc<Shared>,
    pub mode: BrowserMode,
    pub step_over: CancellationToken,
    pub printed: bool,
    pub tab: Tab,
    pub other_tab: Tab,
    /// The real browser that shows the callback, if there is one.
    pub chromium: Option<Arc<Chromium>>,
    /// Its tab that set out for the stage, and that tab's request until it is answered.
    pub tab_id: Option<String>,
    pub navigation: Mutex<Option<Navigation>>,
}

impl Visit {
    pub async fn make(mut self, url: Url) {
        let Some((authorization, callback)) = self.find_callback(url, false).await else {
            return;
        };
        self.browser
            .note(|seen| seen.callback_port = callback.port_or_known_default());
        let pause = self.browser.state.lock().user_pause;
        if !pause.is_zero() {
            self.step_over.run_until_cancelled(sleep(pause)).await;
        }
        let held = self.browser.state.lock().callbacks_held.clone();
        if let Some(held) = held {
            self.browser.at_callback.send_modify(|it| *it += 1);
            held.cancelled().await;
        }
        // Held until the callback is done.
        let mut _idle_connection = None;
        match self.mode {
            BrowserMode::Follow
            | BrowserMode::Abandon
            | BrowserMode::NoOpener
            | BrowserMode::OpenerFails
            | BrowserMode::ConsentElsewhere => {}
            BrowserMode::CallbackElsewhere => self.tab = self.other_tab.clone(),
            BrowserMode::BadThenGood => {
                self.deliver(&authorization, &callback, BAD_REQUEST_WAIT)
                    .await;
                if let Some((_, good)) = self.find_callback(authorization.clone(), true).await {
                    self.deliver(&authorization, &good, Duration::MAX).await;
                }
                return;
            }
            BrowserMode::FaviconFirst => self.stray(Method::GET, &callback, "/favicon.ico").await,
            BrowserMode::BareFirst => self.stray(Method::GET, &callback, callback.path()).await,
            BrowserMode::HeadFirst => self.stray(Method::HEAD, &callback, callback.path()).await,
            BrowserMode::OptionsFirst => {
                self.stray(Method::OPTIONS, &callback, callback.path())
                    .await
            }
            BrowserMode::IdleFirst => _idle_connection = self.connect(&callback).await,
            BrowserMode::Inspect => {
                let listeners = self.inspect(&callback).await;
                self.browser.note(|seen| seen.listeners = listeners);
            }
        }
        self.browser.note(|seen| seen.mode_applied = true);
        self.deliver(&authorization, &callback, Duration::MAX).await;
    }

    /// Follows redirects until one leads from the stage to the client. Some clients open a page of
    /// their own first, which redirects to the stage.
    async fn find_callback(&self, mut url: Url, second_try: bool) -> Option<(Url, Url)> {
        let stage = &self.browser.stage;
        for _ in 0..MAX_REDIRECTS {
            if !self.printed && !second_try && self.browser.state.lock().catch_up_with_printed(&url)
            {
                return None;
            }
            let reply = self.get(&url, second_try, Duration::MAX).await?;
            let next = url
                .join(reply.headers().get(LOCATION)?.to_str().ok()?)
                .ok()?;
            if !self.browser.may_visit(&next) {
                let refused = EventKind::Callback {
                    request: self.last_request_for(&url),
                    url: next.into(),
                    status: None,
                };
                stage.journal().record(Actor::Browser, refused);
                return None;
            }
            if stage.owns(&url) && !stage.owns(&next) {
                return Some((url, next));
            }
            url = next;
        }
        None
    }

    async fn deliver(&self, authorization: &Url, callback: &Url, limit: Duration) {
        let request = self.last_request_for(authorization);
        if let Some(chromium) = &self.chromium {
            return self.deliver_in(chromium, request, callback, limit).await;
        }
        let reply = self.get(callback, false, limit).await;
        self.note_callback(
            request,
            callback,
            reply.as_ref().map(|it| it.status().as_u16()),
        );
        let Some(reply) = reply else { return };
        let mut page = Page {
            params: callback.query_pairs().into_owned().collect(),
            ..Page::default()
        };
        let reach = if self.browser.serves_web {
            Reach::Loopback
        } else {
            Reach::Origin
        };
        tokio::select! {
            _ = timeout(limit, page::read(&self.tab, reply, reach, &mut page)) => {}
            () = self.last_word() => {}
        }
        self.tab.show(page);
    }

    async fn deliver_in(
        &self,
        chromium: &Chromium,
        request: Option<RequestId>,
        callback: &Url,
        limit: Duration,
    ) {
        // Some clients open the browser before they listen, and a real one tries only once.
        self.inspect(callback).await;
        let navigation = self.navigation.lock().take().map(Route::Redirect);
        let mut open = chromium.tabs().await.into_iter().flatten();
        let tab = open.find(|(tab, _)| Some(tab) == self.tab_id.as_ref());
        let route = navigation.or(tab.map(|(tab, _)| Route::Tab(tab)));
        let loading = timeout(
            limit,
            chromium.load(callback, route.unwrap_or(Route::NewTab)),
        );
        let loaded = tokio::select! {
            loaded = loading => loaded.ok().and_then(Result::ok),
            () = self.step_over.cancelled().then(|()| sleep(LAST_LOAD)) => None,
        };
        self.note_callback(
            request,
            callback,
            loaded.as_ref().map(|(_, page)| page.status),
        );
        if let Some((tab, mut page)) = loaded {
            chromium.read(&tab, true, &mut page).await;
            page.params = callback.query_pairs().into_owned().collect();
            self.tab.show(page);
        }
    }

    fn note_callback(&self, request: Option<RequestId>, callback: &Url, status: Option<u16>) {
        self.browser.note(|seen| {
            seen.callback_reached |= status.is_some();
            seen.mode_applied = true;
        });
        let url = callback.to_string();
        let event = EventKind::Callback {
            request,
            url,
            status,
        };
        self.browser.stage.journal().record(Actor::Browser, event);
    }

    /// Sends the callback's listener a request that is no authorization response.
    async fn stray(&self, method: Method, callback: &Url, path: &str) {
        let mut url = callback.clone();
        url.set_path(path);
        url.set_query(None);
        self.send(method, &url, false, BAD_REQUEST_WAIT).await;
    }

    async fn get(&self, url: &Url, second_try: bool, limit: Duration) -> Option<Response> {
        self.send(Method::GET, url, second_try, limit).await
    }

    /// Tries again while the connection is refused: some clients open the browser before they listen.
    async fn send(
        &self,
        method: Method,
        url: &Url,
        second_try: bool,
        limit: Duration,
    ) -> Option<Response> {
        let stage = &self.browser.stage;
        loop {
            let mut request = self
                .tab
                .request(method.clone(), url)
                .header(ACCEPT, "text/html");
            if second_try {
                request = request.header(SECOND_TRY, "1");
            }

            tokio::select! {
                sent = timeout(limit, self.tab.send(request)) => match sent.ok()? {
                    Err(error) if error.is_connect() && !stage.owns(url) => self.pause().await?,
                    sent => return sent.ok(),
                },
                () = self.last_word() => return None,
            }
        }
    }

    async fn connect(&self, url: &Url) -> Option<TcpStream> {
        // Whatever `localhost` resolves to here, a browser tries both.
        let port = url.port_or_known_default()?;
        let addresses = match url.domain() {
            Some(_) => vec![
                (Ipv4Addr::LOCALHOST, port).into(),
                (Ipv6Addr::LOCALHOST, port).into(),
            ],
            None => url.socket_addrs(|| None).ok()?,
        };
        loop {
            match TcpStream::connect(&addresses[..]).await {
                Ok(connection) => return Some(connection),
                Err(_) => self.pause().await?,
            }
        }
    }

    async fn inspect(&self, callback: &Url) -> Option<Vec<std::net::IpAddr>> {
        loop {
            let listeners = listeners(callback.port_or_known_default()?)?;
            if !listeners.is_empty() {
                return Some(listeners);
            }
            self.pause().await?;
        }
    }

    async fn last_word(&self) {
        self.step_over.cancelled().await;
        sleep(LAST_WORD).await;
    }

    /// None once the step is over.
    async fn pause(&self) -> Option<()> {
        self.step_over.run_until_cancelled(sleep(RETRY_AFTER)).await
    }

    fn last_request_for(&self, url: &Url) -> Option<RequestId> {
        self.browser
            .stage
            .journal()
            .events()
            .iter()
            .rev()
            .find_map(|event| match &event.kind {
                EventKind::Arrived(request)
                    if event.actor == Actor::Browser && request.url == *url =>
                {
                    Some(request.id)
                }
                _ => None,
            })
    }
}
