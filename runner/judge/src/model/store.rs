//! What a look at the store shows: a refresh token that was good, and is gone.

use authstage_wire::SecretKind;

use super::track::Track;
use crate::departure::{Departure, Kind};
use crate::history::{Account, Op, Purpose, Request, StepStart, StoreLook};

/// The bug of giving up a good grant after a failed refresh shows as an empty store or as a new login.
pub const GAVE_UP_AFTER_REFRESH: &str = "gave up after a failed refresh";

pub fn spent_unsaved(refresh: &Request) -> Option<Departure> {
    let Op::Refresh { token, .. } = refresh.op else {
        return None;
    };
    let message = format!(
        "the client spent ‹{}› while it could not write its store, and lost the token that replaced it",
        token?
    );
    Some(refresh.departure(Kind::SpentUnsaved, message))
}

/// Takes in the store as a step left it. `new_login` is a login of any account in that step.
pub fn look(
    track: &mut Track<'_>,
    account: &Account,
    step: &StepStart,
    store: &StoreLook,
    new_login: Option<&Request>,
) -> Option<Departure> {
    let held = track.held.as_mut()?;
    held.stored = &store.tokens & &held.tokens;
    if (held.stored.iter()).any(|token| token.kind == SecretKind::RefreshToken) {
        held.keeps_refresh_token = Some(true);
        return None;
    }
    if !store.is_whole || held.keeps_refresh_token != Some(true) {
        return None;
    }
    held.keeps_refresh_token = Some(false);
    let is_empty = held.stored.is_empty();
    if track.grant.is_over() {
        return None;
    }
    let suspect = suspect_among(&track.sent, is_empty);
    let has_refreshed = suspect.is_some_and(Request::is_ok);
    let departure = match step.accounts.contains(account) {
        false => lost_with_other(account, step, new_login),
        true if step.purpose != Purpose::Call => return None,
        true => match track.cause().map(|cause| cause.kind) {
            Some(Kind::ConcurrentRefresh) => winner_erased(&track.sent)?,
            Some(kind) if kind.names_bug() && !has_refreshed => {
                track.let_cause_last();
                return None;
            }
            Some(_) | None => match suspect? {
                refresh if refresh.is_ok() && !refresh.has_plain_reply && is_empty => {
                    reply_unused(refresh)
                }
                suspect => dropped(suspect, "was gone from the store")?,
            },
        },
    };
    track.open(departure.clone(), true);
    Some(departure)
}

/// The request after which a client may have lost its refresh token. One that only failed to keep
/// the token of a good refresh still has the access token, so an empty store points to a later call.
fn suspect_among<'h>(sent: &[&'h Request], is_store_empty: bool) -> Option<&'h Request> {
    let went_badly = |sent: &&&Request| sent.is_call() && sent.bearer.is_some() && !sent.is_ok();
    let bad_call = sent.iter().rfind(went_badly);
    let refresh = sent.iter().rfind(|sent| sent.is_refresh());
    let is_cleared = |refresh: &&&Request| {
        let new_token = refresh.issued.access.filter(|_| refresh.is_ok());
        is_store_empty && bad_call.is_some_and(|call| call.bearer == new_token)
    };
    let other = || sent.iter().rfind(|sent| sent.is_faulted && !sent.is_ok());
    let refresh = refresh.filter(|refresh| !is_cleared(refresh));
    refresh.or(bad_call).or_else(other).copied()
}

/// `how` says how it shows that the refresh token is gone. None if the request gave the client leave.
pub fn dropped(suspect: &Request, how: &str) -> Option<Departure> {
    let (title, answer) = (&suspect.title, &suspect.answer);
    let (kind, after) = match (suspect.is_ok(), suspect.issued.refresh) {
        (true, Some(_)) => (
            Kind::TokenNotKept,
            "a refresh that brought a new one".into(),
        ),
        (true, None) => (
            Kind::TokenNotKept,
            "a refresh whose reply had no new one".into(),
        ),
        (false, _) if suspect.is_refresh() && suspect.refusal().is_some() => return None,
        (false, _) => (Kind::TokensDropped, format!("{title} got {answer}")),
    };
    let departure = suspect.departure(kind, format!("a good refresh token {how} after {after}"));
    Some(match kind == Kind::TokensDropped && suspect.is_refresh() {
        true => departure.signed(GAVE_UP_AFTER_REFRESH),
        false => departure,
    })
}

/// A client may have failed on a token reply that a fault changed, and so never had its tokens.
pub fn reply_unused(issuer: &Request) -> Departure {
    let title = &issuer.title;
    let message =
        format!("the reply to {title} arrived whole, but the client did not use its token");
    issuer.departure(Kind::TokenReplyUnused, message)
}

fn winner_erased(sent: &[&Request]) -> Option<Departure> {
    let loser = sent
        .iter()
        .rfind(|sent| sent.is_refresh() && !sent.is_ok())?;
    let message = "a good refresh token was gone from the store after a refresh that had lost a race was refused";
    Some(loser.departure(Kind::WinnerErased, message))
}

fn lost_with_other(account: &Account, step: &StepStart, new_login: Option<&Request>) -> Departure {
    if let Some(login) = new_login {
        return replaced(account, login, "was gone from the store");
    }
    let other_user = step
        .accounts
        .iter()
        .find(|other| other.user != account.user);
    let (kind, message) = match other_user {
        Some(other) => (
            Kind::EndedWithOtherUser,
            format!(
                "{}'s login was gone from the store after a step that was {}'s",
                account.user, other.user
            ),
        ),
        None => (
            Kind::EndedWithOtherServer,
            "the login at one server was gone from the store after a step at the other".into(),
        ),
    };
    Departure {
        step: Some(step.position),
        ..Departure::new(kind, message)
    }
}

/// `how` says how it shows that the account's login gave way to another's.
pub fn replaced(account: &Account, other_login: &Request, how: &str) -> Departure {
    let (user, other) = (&account.user, &other_login.account.user);
    if user != other {
        let message = format!("once {other} had logged in, {user}'s login {how}");
        return other_login.departure(Kind::ReplacedByOtherUser, message);
    }
    let message =
        format!("once the client had logged in at one server, its login at the other {how}");
    other_login.departure(Kind::ReplacedByOtherServer, message)
}
