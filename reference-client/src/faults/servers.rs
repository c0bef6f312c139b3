//! Bugs in keeping the logins of several servers apart.

use std::fs;

use super::Bug;
use crate::oauth::{Challenge, Context, Login, Store};

pub fn store_key(key: &str) -> &str {
    if Bug::OneLoginSlot.is_on() {
        "login"
    } else {
        key
    }
}

/// Another server's login, to use in place of a new one.
pub async fn borrow_login(
    context: &Context,
    store: &Store,
    challenge: &Challenge,
) -> Option<Login> {
    let (Store::File(path, _), true) = (
        store,
        Bug::TokenByIssuer.is_on() || Bug::TokenByHost.is_on(),
    ) else {
        return None;
    };
    let issuer = context.discover(challenge, None).await.ok()?.server.issuer;
    let files = fs::read_dir(path.parent()?).ok()?.flatten();
    let mut logins =
        files.filter_map(|file| serde_json::from_slice::<Login>(&fs::read(file.path()).ok()?).ok());
    let is_kin = |other: &Login| match Bug::TokenByHost.is_on() {
        true => other.url.origin() == context.url.origin(),
        false => other.server.issuer == issuer,
    };
    let other = logins.find(|it| it.url != context.url && is_kin(it))?;
    Some(Login {
        url: context.url.clone(),
        ..other
    })
}

pub async fn follow_issuer(context: &Context, login: &mut Login) {
    if Bug::RefreshesAtNewIssuer.is_on()
        && let Ok(found) = context.discover(&Challenge::default(), None).await
    {
        login.server.token_endpoint = found.server.token_endpoint;
    }
}

pub fn on_dead_grant(store: &Store) {
    if let (Store::File(path, _), true) = (store, Bug::DeadGrantWipesStore.is_on()) {
        let _ = path.parent().map(fs::remove_dir_all);
    }
}
