//! Bugs of the web application, in keeping its users apart and its tokens from the browser.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use reqwest::{Method, Request};
use url::Url;

use super::Bug;
use crate::mcp::Endpoint;
use crate::oauth::{Login, Store};
use crate::{Error, Result, Settings};

pub fn store_for(user: &str, store_of: impl Fn(&str) -> Store) -> Store {
    static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if Bug::OneLoginForAll.is_on() {
        return store_of("everybody");
    }
    if !Bug::BorrowsAnotherLogin.is_on() {
        return store_of(user);
    }
    let mut known = KNOWN.lock();
    // A user's first request is a login, which goes to their own store.
    if known.insert(user.into()) {
        return store_of(user);
    }
    let mut stores = [user]
        .into_iter()
        .chain(known.iter().map(String::as_str))
        .map(&store_of);
    stores
        .find(|it| matches!(it.load(), Ok(Some(_))))
        .unwrap_or_else(|| store_of(user))
}

/// Who a call is made for.
pub async fn caller(user: String, settings: &Settings, url: &Url) -> String {
    static CURRENT: Mutex<String> = Mutex::new(String::new());
    if !Bug::CurrentUserIsGlobal.is_on() {
        return user;
    }
    *CURRENT.lock() = user;
    if let Ok(probe) = Endpoint::with_headers(settings, url.clone(), Default::default()) {
        let _ = probe.challenge().await;
    }
    CURRENT.lock().clone()
}

pub(super) fn share_session(request: &mut Request) {
    static FIRST: OnceLock<HeaderValue> = OnceLock::new();
    let ends_it = request.method() == Method::DELETE;
    let session = request.headers_mut().get_mut("mcp-session-id");
    if let Some(session) = session.filter(|_| Bug::OneSessionForAll.is_on()) {
        let first = FIRST.get_or_init(|| session.clone());
        *session = if ends_it {
            HeaderValue::from_static("none")
        } else {
            first.clone()
        };
    }
}

pub fn before_users_login(settings: &Settings) {
    forget_everybody_if(Bug::LoginEvictsOthers.is_on(), settings);
}

pub fn after_users_logout(settings: &Settings) {
    forget_everybody_if(Bug::LogoutIsForAll.is_on(), settings);
}

pub fn after_users_call(settings: &Settings, outcome: &Result<String>) {
    let is_dead = matches!(outcome, Err(Error::LoginNeeded(_)));
    forget_everybody_if(is_dead && Bug::DeadGrantIsForAll.is_on(), settings);
}

fn forget_everybody_if(is_time: bool, settings: &Settings) {
    if is_time {
        let _ = settings.web_folder().map(std::fs::remove_dir_all);
    }
}

/// A reply in place of the status.
pub fn show_token(login: Option<&Login>) -> Option<Response> {
    let token = login?.tokens.access_token.expose();
    if Bug::TokenInCookie.is_on() {
        Some(
            (
                [(SET_COOKIE, format!("mcp={token}; HttpOnly"))],
                "connected",
            )
                .into_response(),
        )
    } else if Bug::TokenInRedirect.is_on() {
        Some(Redirect::to(&format!("/#token={token}")).into_response())
    } else {
        (Bug::TokenInStatusPage.is_on()).then(|| format!("connected with {token}").into_response())
    }
}
