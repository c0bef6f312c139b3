//! How many logins, registrations, refreshes and resends one step needed, and at what pace.

use std::collections::HashSet;
use std::mem::discriminant;
use std::time::Duration;

use super::track::Track;
use crate::departure::{Departure, Kind};
use crate::history::{Callback, Op, Outcome, Purpose, Request, StepStart};

/// A timer may fire a little early.
const TIMER_SLACK: Duration = Duration::from_millis(100);
/// More different messages than this are one loop that gives each resend a new id.
const MOST_AT_ONCE: usize = 200;
/// A token that is said to live this long is outside any sensible margin for refreshing early.
const LONG_LIFE: Duration = Duration::from_secs(30 * 60);
/// A client may register as it connects, and again once it knows the port of its callback.
const REGISTRATIONS: usize = 2;
/// RFC 8628 §3.5: what each `slow_down` adds to the time between polls.
const SLOW_DOWN: Duration = Duration::from_secs(5);

pub fn excesses(step: &StepStart, track: &Track<'_>) -> Vec<Departure> {
    let sent = &track.sent[..];
    // A login that an earlier step left unfinished may go on beside this step's.
    let starts_afresh = (track.previous.as_ref()).is_none_or(|previous| !previous.failed);
    let of_calls = Vec::from_iter(sent.iter().copied().filter(|sent| sent.is_call()));
    let of_stream = Vec::from_iter(sent.iter().copied().filter(|sent| sent.op == Op::Stream));
    let callers = callers_in(sent).max(step.callers);
    let is_alone = step.callers <= 1 && step.accounts.len() <= 1;
    let found = [
        resends(Kind::ResendLoop, &of_calls, callers),
        (resends(Kind::StreamLoop, &of_stream, step.callers))
            .or_else(|| resends(Kind::ManyStreamResends, &of_stream, step.callers)),
        early_retry(sent, is_alone),
        fast_poll(sent),
        is_alone.then(|| needless_refresh(sent)).flatten(),
        (is_alone && starts_afresh)
            .then(|| repeated_login(step, sent))
            .flatten(),
    ];
    found.into_iter().flatten().collect()
}

/// How many different messages were refused at their first try. Each may be sent again.
fn callers_in(sent: &[&Request]) -> usize {
    let new_tokens = HashSet::<_>::from_iter(sent.iter().filter_map(|sent| sent.issued.access));
    let is_first_try = |sent: &&&Request| {
        sent.had_token_refused() && sent.bearer.is_some_and(|old| !new_tokens.contains(&old))
    };
    let bodies = sent
        .iter()
        .filter(is_first_try)
        .filter_map(|sent| match sent.op {
            Op::Call { body, .. } => Some(body),
            _ => None,
        });
    match HashSet::<_>::from_iter(bodies).len() {
        count @ 2..=MOST_AT_ONCE => count,
        _ => 1,
    }
}

/// The limit is that of the rule's own test.
fn resends(kind: Kind, sent: &[&Request], callers: usize) -> Option<Departure> {
    let refused = Vec::from_iter(sent.iter().filter(|sent| sent.had_token_refused()));
    refused.get(1)?;
    let limit = kind.rule()?.count.as_ref()?.max? * callers.max(1);
    let (first_too_many, count) = (refused.get(limit)?, refused.len());
    let title = &first_too_many.title;
    let message = format!("the client sent {title} {count} times, and got a 401 each time");
    Some(first_too_many.departure(kind, message).proved())
}

/// Another caller cannot know what one was told, so only a client that is alone is proved wrong.
fn early_retry(sent: &[&Request], is_alone: bool) -> Option<Departure> {
    sent.iter().enumerate().find_map(|(index, limited)| {
        // A second revocation is of another token.
        let wait = limited.retry_after.filter(|_| limited.op != Op::Revoke)?;
        let next = sent[index + 1..].iter().find(|next| {
            let is_alike =
                discriminant(&next.op) == discriminant(&limited.op) && next.path == limited.path;
            is_alike && next.rpc() == limited.rpc() && Some(next.arrived) > limited.replied
        })?;
        let waited = next.at.saturating_sub(limited.at);
        (waited + TIMER_SLACK < wait).then(|| {
            let (title, seconds) = (&next.title, wait.as_secs());
            let message =
                format!("{title} was sent again before the {seconds} s of Retry-After had passed");
            let departure = next.departure(Kind::RetryAfterIgnored, message);
            (departure.actual(format!("{} ms", waited.as_millis()))).proved_if(is_alone)
        })
    })
}

fn fast_poll(sent: &[&Request]) -> Option<Departure> {
    let (mut interval, mut last) = (SLOW_DOWN, None::<&Request>);
    for request in sent {
        if let Op::StartDevice { interval: given } = request.op {
            interval = given;
        }
        if !matches!(request.op, Op::Poll { .. }) {
            continue;
        }
        if let Some(earlier) = last.replace(request).filter(|last| last.op == request.op) {
            // A client that polls on a fixed beat seems early after a poll that was slow to arrive.
            let gap = request.at.saturating_sub(earlier.at);
            if gap < interval / 2 {
                let (gap, due) = (gap.as_millis(), interval.as_secs());
                let message = format!("polls were {gap} ms apart, where {due} s was due");
                return Some(request.departure(Kind::FastPoll, message).proved());
            }
        }
        if request.outcome == Outcome::Transient(Some("slow_down".into())) {
            interval = interval.saturating_add(SLOW_DOWN);
        }
    }
    None
}

/// The start of a step is a reason for one refresh, and each refusal of a token for two: a stream
/// and a call may each act on it, or one refused in the step before.
fn needless_refresh(sent: &[&Request]) -> Option<Departure> {
    let refusals = sent
        .iter()
        .filter(|sent| sent.bearer.is_some() && !sent.is_ok());
    let refusals = refusals
        .filter(|sent| sent.is_call() || sent.was_challenged())
        .count();
    let refreshes = Vec::from_iter(sent.iter().filter(|sent| sent.is_refresh() && sent.is_ok()));
    let first_too_many = refreshes.get(2 * refusals + 1)?;
    let life_of = |refresh: &&&Request| refresh.issued.lifetime.filter(|_| refresh.has_plain_reply);
    let life = refreshes
        .iter()
        .map(life_of)
        .min()?
        .filter(|life| *life >= LONG_LIFE)?;
    let message = format!(
        "the client refreshed {} times in one step, though each token had {} s to live, and {refusals} had been refused",
        refreshes.len(),
        life.as_secs()
    );
    Some(
        first_too_many
            .departure(Kind::NeedlessRefresh, message)
            .proved(),
    )
}

/// More logins or registrations than a step needs in which nothing went wrong.
fn repeated_login(step: &StepStart, sent: &[&Request]) -> Option<Departure> {
    let new_tokens = HashSet::<_>::from_iter(sent.iter().filter_map(|sent| sent.issued.access));
    let is_trouble = |sent: &&Request| {
        let is_of_login = match sent.op {
            Op::Register | Op::Authorize(_) | Op::Redeem { .. } => true,
            _ => sent.bearer.is_some_and(|token| new_tokens.contains(&token)),
        };
        let is_for_more_scopes = sent.refusal().is_some_and(|refusal| refusal.status == 403);
        let is_refused = !sent.is_ok() && (is_of_login && sent.op != Op::Stream);
        sent.is_faulted
            || is_for_more_scopes
            || (is_refused && (!sent.is_call() || sent.was_challenged()))
    };
    // With two servers, a request that names neither may be for the other one.
    let has_two_servers = sent.iter().any(|sent| sent.account.resource.is_some());
    let is_task = matches!(step.purpose, Purpose::Login | Purpose::Call);
    if !is_task || step.user_interferes || has_two_servers || sent.iter().any(is_trouble) {
        return None;
    }
    let mut seen = HashSet::new();
    let logins = Vec::from_iter(sent.iter().filter(|sent| {
        matches!(&sent.op, Op::Authorize(asked) if asked.is_by_browser
            && asked.callback == Callback::Good
            && seen.insert((&asked.state, &asked.challenge)))
    }));
    let registrations = Vec::from_iter(sent.iter().filter(|sent| sent.op == Op::Register));
    let (again, kind, message) = if let Some(again) = logins.get(1) {
        let message = format!(
            "the client sent its user to the browser {} times",
            logins.len()
        );
        (again, Kind::RepeatedLogin, message)
    } else {
        let message = format!("the client registered {} times", registrations.len());
        (
            registrations.get(REGISTRATIONS)?,
            Kind::RepeatedRegistration,
            message,
        )
    };
    let message = format!("{message} in one step, though nothing had gone wrong");
    Some(again.departure(kind, message).proved())
}
