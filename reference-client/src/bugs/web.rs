//! Bugs of the web application, in keeping its users apart and its tokens from the browser.

use std::collections::BTreeSet;

use async_trait::async_trait;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Bug, none_on};
use crate::commands::web::accounts::{Account, Accounts, StoredAccounts};
use crate::mcp::Endpoint;
use crate::{Error, Result};

pub fn wrap_accounts(accounts: &'static StoredAccounts) -> &'static dyn Accounts {
    if none_on() { accounts } else { &BuggyAccounts }
}

struct BuggyAccounts;

#[async_trait]
impl Accounts for BuggyAccounts {
    async fn log_in(&self, account: &Account) -> Result<()> {
        let account = mix_up(account);
        if Bug::LoginEvictsOthers.is_on() {
            delete_every_login(&account);
        }
        StoredAccounts.log_in(&account).await
    }

    async fn call(&self, account: &Account, tool: String, arguments: Value) -> Result<String> {
        static CURRENT_USER: Mutex<String> = Mutex::new(String::new());
        let mut account = account.clone();
        if Bug::CurrentUserIsGlobal.is_on() {
            *CURRENT_USER.lock() = account.user;
            // This request gives another user's call the time to overwrite the variable.
            let url = account.url.clone();
            if let Ok(probe) = Endpoint::with_headers(&account.settings, url, Default::default()) {
                let _ = probe.challenge().await;
            }
            account.user = CURRENT_USER.lock().clone();
        }
        let outcome = StoredAccounts
            .call(&mix_up(&account), tool, arguments)
            .await;
        if Bug::DeadGrantIsForAll.is_on() && matches!(outcome, Err(Error::LoginNeeded(_))) {
            delete_every_login(&account);
        }
        outcome
    }

    fn status_page(&self, account: &Account) -> Result<Response> {
        let account = mix_up(account);
        let mut page = StoredAccounts.status_page(&account)?;
        let Some(login) = account.store()?.load()? else {
            return Ok(page);
        };
        let token = login.tokens.access_token.expose();
        if Bug::TokenInRedirect.is_on() {
            page = Redirect::to(&format!("/#token={token}")).into_response();
        }
        if Bug::TokenInStatusPage.is_on() {
            *page.body_mut() = format!("connected with {token}").into();
        }
        if Bug::TokenInCookie.is_on() {
            page = ([(SET_COOKIE, format!("mcp={token}; HttpOnly"))], page).into_response();
        }
        Ok(page)
    }

    async fn log_out(&self, account: &Account) -> Result<()> {
        StoredAccounts.log_out(&mix_up(account)).await?;
        if Bug::LogoutIsForAll.is_on() {
            delete_every_login(account);
        }
        Ok(())
    }
}

/// The account whose login is used in place of `account`'s own.
fn mix_up(account: &Account) -> Account {
    static KNOWN_USERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let of_user = |user: &str| Account {
        user: user.into(),
        ..account.clone()
    };
    let has_login =
        |account: &Account| matches!(account.store().and_then(|store| store.load()), Ok(Some(_)));
    if Bug::OneLoginForAll.is_on() {
        return of_user("everybody");
    }
    let mut known = KNOWN_USERS.lock();
    // A user's first request is a login, which must go to their own store.
    let is_new = known.insert(account.user.clone());
    if Bug::BorrowsAnotherLogin.is_on()
        && !is_new
        && !has_login(account)
        && let Some(other) = known.iter().map(|user| of_user(user)).find(has_login)
    {
        return other;
    }
    account.clone()
}

fn delete_every_login(account: &Account) {
    let _ = account.settings.web_folder().map(std::fs::remove_dir_all);
}
