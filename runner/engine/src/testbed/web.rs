//! Runs a profile's `open` and `http` commands in the users' browsers.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use authstage_judge::record::{Page, Verb};
use authstage_wire::placeholder::{Values, names};
use parking_lot::Mutex;
use url::Url;

use crate::browser::{Browser, Reach, authorization_url_in, read_page};
use crate::desktop::chromium::{Chromium, Route};
use crate::profile::placeholders::unknown_placeholders;
use crate::profile::{Capture, Command, WebRequest};
use crate::testbed::awaited::Awaited;
use crate::testbed::pace::Pace;
use crate::testbed::step_error::{Attempt, StepError};

/// How much of an application's reply a failure quotes. It is cut again once it is redacted.
const QUOTED_LINES: usize = 3;

/// A page that has been idle for this long has done what it was opened for.
const PAGE_SETTLED: Duration = Duration::from_millis(300);

pub struct Web {
    browser: Browser,
    awaited: Awaited,
    pace: Arc<Pace>,
    captured: Mutex<Vec<Captured>>,
}

/// A value that a reply gave, for the rest of the scenario.
struct Captured {
    /// None if `prepare` captured it, for everybody.
    user: Option<String>,
    server: String,
    name: String,
    value: String,
}

impl Web {
    pub fn new(browser: Browser, awaited: Awaited, pace: Arc<Pace>) -> Self {
        Self {
            browser,
            awaited,
            pace,
            captured: Mutex::default(),
        }
    }

    /// Adds what was captured for their user. What was captured at their server goes first.
    pub fn with_captured(&self, values: &Values) -> Values {
        let captured = self.captured.lock();
        let is_own = |it: &&Captured| {
            it.user
                .as_ref()
                .is_none_or(|user| user == values.get("user"))
        };
        let mut own = Vec::from_iter(captured.iter().filter(is_own));
        own.sort_by_key(|it| it.server == values.get("server"));
        own.into_iter().fold(values.clone(), |values, it| {
            values.with(&it.name, &it.value)
        })
    }

    /// Sets `{{browser_url}}` to the address of their user's real browser.
    pub async fn with_browser(&self, values: Values) -> anyhow::Result<Values> {
        Ok(match self.browser.chromium(values.get("user")).await? {
            Some(chromium) => values.with("browser_url", &chromium.url),
            None => values,
        })
    }

    /// A redirect to the stage is followed only in a login, and a link to it only at a login's end.
    pub async fn run(
        &self,
        verb: Verb,
        command: &Command,
        values: &Values,
        is_last: bool,
    ) -> Attempt {
        let (user, stage) = (values.get("user"), self.browser.stage());
        let mut needed = command
            .templates()
            .flat_map(|text| unknown_placeholders(text));
        if let Some((name, _)) = needed.find(|(name, _)| !values.0.contains_key(*name)) {
            return Err(StepError::failed(format!(
                "`{{{{{name}}}}}` has not been captured for {user}"
            )));
        }
        let request = WebRequest::of(command, values).map_err(StepError::failed)?;
        let is_given_by_application = command
            .open
            .iter()
            .any(|url| url.starts_with("{{") && names(url).next().is_some());
        if command.open.is_some() && stage.owns(&request.url) {
            return self.follow(request.url.as_str(), user).await;
        }
        if let Err(why) = request.check_address() {
            if is_given_by_application {
                self.browser.go_to(request.url.as_str(), user);
            }
            return Err(StepError::failed(why));
        }
        let title = request.title();
        let reach = if command.open.is_some() {
            Reach::Loopback
        } else {
            Reach::OneReply
        };
        let page = self
            .awaited
            .during(
                format!("the reply to {title}"),
                self.fetch(request, reach, user),
            )
            .await?;
        let logs_in = matches!(verb, Verb::Login | Verb::Prepare);
        let leads_to = page.leads_to.as_deref().and_then(|it| Url::parse(it).ok());
        let offer = self.offer_in(&page);
        match leads_to {
            Some(url) if stage.owns(&url) && logs_in => {
                return self.follow(url.as_str(), user).await;
            }
            Some(url) if stage.owns(&url) => {
                return Err(StepError::failed(format!(
                    "{title} sent the user to log in"
                )));
            }
            Some(url) if command.open.is_some() && logs_in => {
                let why = match authstage_wire::is_loopback(&url) && url.scheme() == "http" {
                    true => "too many redirects".into(),
                    false => {
                        self.browser.go_to(url.as_str(), user);
                        format!(
                            "{}, which is neither the stage nor on loopback",
                            &url[..url::Position::AfterPath]
                        )
                    }
                };
                return Err(StepError::failed(format!("{title} led to {why}")));
            }
            Some(_) | None => {}
        }
        if let Some(url) = offer.filter(|_| verb == Verb::Login && is_last) {
            return self.follow(url.as_str(), user).await;
        }
        // A login may well answer with a 401 and the URL to open.
        let captured = self.capture(verb, command, values, &page);
        match captured {
            Ok(()) if !command.capture.is_empty() => Ok(()),
            _ if page.is_error() => Err(failure(&page)),
            captured => captured,
        }
    }

    /// The authorization URL that a reply redirects to or holds.
    pub fn offer_in(&self, page: &Page) -> Option<Url> {
        let texts = page.leads_to.iter().chain([&page.body]);
        texts
            .into_iter()
            .find_map(|text| authorization_url_in(text, self.browser.stage()))
    }

    /// Takes a user through the stage and back, and fails if the application then shows an error.
    pub async fn follow(&self, url: &str, user: &str) -> Attempt {
        let before = self.browser.seen().pages.len();
        self.browser.go_to(url, user);
        self.awaited
            .during(
                "the reply to the callback".into(),
                self.browser.until_idle(),
            )
            .await;
        let pages = self.browser.seen().pages;
        let last = pages.iter().skip(before).rfind(|it| it.user == user);
        last.filter(|it| it.is_error())
            .map_or(Ok(()), |page| Err(failure(page)))
    }

    async fn fetch(&self, request: WebRequest, reach: Reach, user: &str) -> Attempt<Page> {
        let (mut tab, title) = (self.browser.tab(user), request.title());
        let chromium = self.browser.chromium(user).await?;
        match (&chromium, reach) {
            (Some(chromium), Reach::Loopback) => {
                return self.open_in(chromium, &request, user).await;
            }
            (Some(chromium), _) => tab = tab.with_cookies(chromium.cookies().await?, &request.url),
            (None, _) => {}
        }
        let headers = request.headers.values().flat_map(|it| it.to_str());
        let supplied = Vec::from_iter(
            headers
                .chain([request.url.as_str()])
                .chain(request.body.as_deref()),
        )
        .join("\n");
        let mut page = Page {
            request: Some(title.clone()),
            supplied,
            ..Page::default()
        };
        let mut sending = tab
            .request(request.method, &request.url)
            .headers(request.headers);
        if let Some(body) = request.body {
            sending = sending.body(body);
        }
        let read =
            async { read_page(&tab, tab.send(sending).await?, reach, &mut page).await }.await;
        if let Some(chromium) = chromium {
            chromium.set_cookies(&request.url, &page.cookies).await?;
        }
        if page.status > 0 {
            tab.show(page.clone());
        }
        read.map(|()| page).map_err(|error| {
            let cause =
                std::iter::successors(Some(&error as &dyn Error), |it| (*it).source()).last();
            StepError::failed(format!(
                "{title} got no whole reply: {}",
                cause.unwrap_or(&error)
            ))
        })
    }

    /// Opens a page in the user's first tab, and reads it when its scripts have done their work.
    async fn open_in(
        &self,
        chromium: &Chromium,
        request: &WebRequest,
        user: &str,
    ) -> Attempt<Page> {
        let first = chromium.tabs().await?.pop().map(|(tab, _)| Route::Tab(tab));
        let loaded = chromium
            .load(&request.url, first.unwrap_or(Route::NewTab))
            .await;
        let title = request.title();
        let (tab, mut page) =
            loaded.map_err(|why| StepError::failed(format!("{title} got no reply: {why}")))?;
        self.pace.until_quiet(PAGE_SETTLED).await;
        self.browser.until_idle().await;
        chromium.read(&tab, true, &mut page).await;
        (page.request, page.supplied) = (Some(title), request.url.to_string());
        self.browser.tab(user).show(page.clone());
        Ok(page)
    }

    fn capture(&self, verb: Verb, command: &Command, values: &Values, page: &Page) -> Attempt {
        let json: serde_json::Value = serde_json::from_str(&page.body).unwrap_or_default();
        for (name, capture) in &command.capture {
            let found = match capture {
                Capture::Pointer(pointer) => json
                    .pointer(pointer)
                    .filter(|it| !it.is_null())
                    .map(|it| it.as_str().map_or_else(|| it.to_string(), String::from)),
                Capture::Group(pattern) => [&page.body]
                    .into_iter()
                    .chain(&page.locations)
                    .chain([&page.cookies])
                    .find_map(|text| Some(pattern.0.captures(text)?.get(1)?.as_str().to_owned())),
            };
            let missing = || {
                StepError::failed(format!(
                    "{} has no `{name}` to capture: {}",
                    page.title(),
                    start_of(page)
                ))
            };
            self.captured.lock().push(Captured {
                user: (verb != Verb::Prepare).then(|| values.get("user").into()),
                server: values.get("server").into(),
                name: name.clone(),
                value: found.ok_or_else(missing)?,
            });
        }
        Ok(())
    }
}

fn failure(page: &Page) -> StepError {
    StepError::failed(format!(
        "{} was a {}: {}",
        page.title(),
        page.status,
        start_of(page)
    ))
}

fn start_of(page: &Page) -> String {
    let lines = page.body.lines().map(str::trim).filter(|it| !it.is_empty());
    Vec::from_iter(lines.take(QUOTED_LINES)).join(" ")
}
