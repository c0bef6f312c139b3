//! Sends requests from one user's browser, with that user's cookies.

use std::sync::Arc;

use authstage_judge::record::Page;
use cookie::Cookie;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{ACCEPT, CONNECTION, COOKIE, SET_COOKIE};
use reqwest::{Method, RequestBuilder, Response};
use url::Url;

use super::state::Shared;

/// In one step.
const MAX_PAGES: usize = 256;

#[derive(Clone)]
pub struct Tab {
    browser: Arc<Shared>,
    user: String,
    jar: Arc<Jar>,
}

impl Tab {
    pub(super) fn new(browser: &Arc<Shared>, user: &str) -> Self {
        let jar = browser
            .state
            .lock()
            .jars
            .entry(user.into())
            .or_default()
            .clone();
        Self {
            browser: browser.clone(),
            user: user.into(),
            jar,
        }
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        let stage = &self.browser.stage;
        let request = stage
            .browser()
            .request(method, url.clone())
            .header(CONNECTION, "close");
        // The stage shares `localhost` with the application only here, so it gets none of its cookies.
        let cookies = match stage.owns(url) {
            true => (self.browser.names_users)
                .then(|| authstage_wire::header_value(&authstage_wire::user::cookie(&self.user))),
            false => self.jar.cookies(url),
        };
        cookies
            .into_iter()
            .fold(request, |request, it| request.header(COOKIE, it))
    }

    pub fn navigate(&self, url: &Url) -> RequestBuilder {
        self.request(Method::GET, url).header(ACCEPT, "text/html")
    }

    pub async fn send(&self, request: RequestBuilder) -> reqwest::Result<Response> {
        let reply = request.send().await?;
        self.jar
            .set_cookies(&mut reply.headers().get_all(SET_COOKIE).iter(), reply.url());
        Ok(reply)
    }

    /// Replaces its cookies with those that the user's real browser has for `url`.
    pub fn with_cookies(self, cookies: Vec<Cookie<'_>>, url: &Url) -> Self {
        let jar = Arc::<Jar>::default();
        for cookie in cookies.iter().filter(|it| it.domain() == url.host_str()) {
            jar.add_cookie_str(&cookie.to_string(), url);
        }
        Self { jar, ..self }
    }

    /// Whether a URL may be a page of the client's.
    pub(super) fn is_application(&self, url: &Url) -> bool {
        self.browser.may_visit(url) && !self.browser.stage.owns(url)
    }

    /// Puts a page into the record of the step.
    pub fn show(&self, page: Page) {
        self.browser.note(|seen| {
            if seen.pages.len() < MAX_PAGES {
                seen.pages.push(Page {
                    user: self.user.clone(),
                    ..page
                });
            }
        });
    }
}
