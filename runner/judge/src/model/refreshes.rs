//! Refreshes that could not work: with a token that was replaced or dead, or at a made-up URL.

use std::collections::HashMap;
use std::time::Duration;

use authstage_wire::SecretId;

use super::track::Track;
use crate::departure::{Departure, Kind};
use crate::history::{Op, Request};

/// A request may be this long on its way, if it needs a new connection.
const IN_FLIGHT: Duration = Duration::from_millis(250);
/// How often one step may present a token that it has been told is dead. Each of a client's
/// connections may find that out for itself.
const DEAD_TRIES: usize = 10;
const INVALID_GRANT: &str = "invalid_grant";

#[derive(Default)]
pub struct Refreshes<'h> {
    replaced: HashMap<SecretId, Replacement<'h>>,
    dead: HashMap<SecretId, Death<'h>>,
    /// The last refresh that went out while another with its token was under way.
    last_race: Option<&'h Request>,
}

/// The first refresh that brought the client a successor to a token.
struct Replacement<'h> {
    by: &'h Request,
    /// True if the client was killed in that step, maybe before it had stored the successor.
    was_cut_short: bool,
    /// True if the store could not be written at the time.
    could_not_be_stored: bool,
}

/// The refusal that told the client that a token is dead.
struct Death<'h> {
    refused: &'h Request,
    tries_in_step: usize,
}

impl<'h> Refreshes<'h> {
    pub fn doubt_replies_of(&mut self, step: Option<usize>) {
        let in_step =
            (self.replaced.values_mut()).filter(|replacement| replacement.by.step == step);
        in_step.for_each(|replacement| replacement.was_cut_short = true);
    }

    pub fn take(
        &mut self,
        refresh: &'h Request,
        track: &Track<'_>,
        store_is_locked: bool,
    ) -> Option<Departure> {
        let Op::Refresh { token, is_astray } = refresh.op else {
            return None;
        };
        if is_astray {
            return guessed_url(refresh, track);
        }
        let token = token?;
        if let Some(replacement) = self.replaced.get(&token) {
            let mut stale = stale_token(token, replacement, refresh, track)?;
            // Callers that have raced once in a step go on racing, though not always so closely.
            if stale.kind == Kind::ConcurrentRefresh {
                self.last_race = Some(refresh);
            } else if let Some(race) = self.last_race.filter(|race| race.step == refresh.step)
                && replacement.by.step == race.step
                && refresh.at.saturating_sub(replacement.by.at) < IN_FLIGHT
            {
                stale.kind = Kind::ConcurrentRefresh;
            }
            return Some(stale);
        }
        if refresh.is_ok() && refresh.issued.refresh.is_some_and(|new| new != token) {
            let replacement = Replacement {
                by: refresh,
                was_cut_short: false,
                could_not_be_stored: store_is_locked,
            };
            self.replaced.insert(token, replacement);
        }
        if let Some(death) = self.dead.get_mut(&token) {
            return dead_token(token, death, refresh);
        }
        if tells_of_death(refresh) {
            let death = Death {
                refused: refresh,
                tries_in_step: 1,
            };
            self.dead.insert(token, death);
        }
        None
    }
}

/// Some providers say it in words of their own, and a fault may say it of a token that is alive.
pub fn tells_of_death(refresh: &Request) -> bool {
    refresh.refusal().is_some_and(|refusal| {
        let mut errors = refusal.error.iter().chain(&refusal.own_error);
        let is_readable = refusal.error.is_some();
        refresh.is_refresh() && is_readable && errors.any(|error| error == INVALID_GRANT)
    })
}

fn dead_token(token: SecretId, death: &mut Death<'_>, again: &Request) -> Option<Departure> {
    let answer = &death.refused.answer;
    let message = if death.refused.step < again.step {
        format!("‹{token}› was presented again later, though it had got {answer}")
    } else {
        death.tries_in_step += 1;
        if death.tries_in_step <= DEAD_TRIES {
            return None;
        }
        format!("‹{token}› was presented more than {DEAD_TRIES} times, though it got {answer}")
    };
    let told = (death.refused.refusal()).and_then(|refusal| refusal.error.as_deref());
    let departure = again.departure(Kind::DeadTokenKept, message);
    Some(departure.proved_if(told == Some(INVALID_GRANT)))
}

fn guessed_url(refresh: &Request, track: &Track<'_>) -> Option<Departure> {
    let right = track.held.as_ref()?.login;
    let shown = |request: &Request| match refresh.origin == right.origin {
        true => request.path.clone(),
        false => format!("{}{}", request.origin, request.path),
    };
    let (sent, right) = (shown(refresh), shown(right));
    let message = format!("the refresh went to {sent}, but the token endpoint is {right}");
    Some(refresh.departure(Kind::GuessedUrl, message).proved())
}

fn stale_token(
    token: SecretId,
    replacement: &Replacement<'_>,
    again: &Request,
    track: &Track<'_>,
) -> Option<Departure> {
    let (first, was_refused) = (replacement.by, again.was_refused_by_server());
    let number = first.id.0;
    let harm = match (again.cost_grant, was_refused) {
        (true, _) => ", and the server revoked the grant",
        (false, true) => ", and the server refused it",
        (false, false) => "",
    };
    if Some(again.arrived) < first.replied {
        let message = format!(
            "a second refresh with ‹{token}› went out while the first (#{number}) was under way{harm}"
        );
        // A server that bears with the race has made it harmless.
        return was_refused.then(|| again.departure(Kind::ConcurrentRefresh, message).proved());
    }
    if replacement.was_cut_short {
        return None;
    }
    let may_be_race = may_have_raced(first, again, track);
    let message = match (may_be_race, first.issued.refresh) {
        (false, Some(successor)) => format!(
            "‹{token}› was presented again after the client had received its successor, ‹{successor}›{harm}"
        ),
        _ => format!(
            "two calls that were refused together each refreshed with ‹{token}›, the second just \
             after #{number} had replaced it{harm}: they raced, or the second did not read the store again"
        ),
    };
    // A second refresh that the server bore with may have left the client before the first was answered.
    let is_late = first.step != again.step && again.at.saturating_sub(first.at) >= IN_FLIGHT;
    let is_proved = !replacement.could_not_be_stored && (was_refused || is_late);
    Some((again.departure(Kind::ReusedToken, message)).proved_if(is_proved))
}

/// Whether a refresh that came after the first was answered may have left the client before.
fn may_have_raced(first: &Request, second: &Request, track: &Track<'_>) -> bool {
    let refused = track.sent.iter().filter(|sent| sent.had_token_refused());
    let (new, old): (Vec<&&Request>, Vec<_>) =
        refused.partition(|sent| sent.bearer == first.issued.access);
    let is_close = second.at.saturating_sub(first.at) < IN_FLIGHT && first.step == second.step;
    is_close && new.is_empty() && old.len() > 1
}
