//! What becomes of a grant over its refreshes.

use authstage_scenarios::model::StepKind;
use authstage_wire::{Effect, EventKind, Exchange, SecretId, SecretKind};

use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, unless};
use crate::evidence::Evidence;
use crate::grant_history::history;
use crate::rotation::{lost_race, possible_race};
use crate::traffic::{
    arrived_whole, is_login, is_refresh, issued, outcome, refresh_token_in, refusal,
};

pub(super) fn no_unasked_login(scope: Scope<'_>) -> Checked {
    let evidence = scope.evidence;
    let in_call = |exchange: &&Exchange| {
        evidence
            .step(exchange.step)
            .is_some_and(|record| record.kind() == StepKind::Call)
    };
    let owner = |exchange| evidence.owners.of_request(exchange);
    // A scenario may leave the first login of each user at each resource to a call.
    let is_repeat = |login: &&Exchange| {
        let mut earlier = evidence
            .exchanges
            .iter()
            .take_while(|it| it.seq < login.seq);
        earlier.any(|it| {
            is_login(it)
                && evidence.owners.of_request(it) == evidence.owners.of_request(login)
                && evidence.users.of_request(it) == evidence.users.of_request(login)
        })
    };
    let aim = scope.step.and_then(|it| it.aim.as_ref());
    let logins = scope.exchanges().filter(in_call).filter(|it| is_login(it));
    let again = logins
        .filter(|it| aim.is_none_or(|aim| owner(it) == Some(&aim.url)))
        .find(is_repeat);
    unless(again.map(|exchange| {
        Violation::new(
            "the client sent the user through a new login, though the grant had been good",
        )
        .at(exchange)
    }))
}

pub(super) fn login_only_when_lost(scope: Scope<'_>) -> Checked {
    let (moments, _) = history(scope.evidence, |_| true);
    unless(moments.iter().find_map(|moment| {
        let exchange = moment
            .exchange
            .filter(|it| scope.covers(it.step) && is_login(it))?;
        let call = scope.evidence.step(moment.step)?.step().call()?;
        // Callers that find the grant gone at the same time may each log in.
        let shares_loss = call.callers.count() > 1
            && (moments.iter()).any(|other| other.step == moment.step && other.loss.is_some());
        let message = "the client sent the user through a new login, though the grant was good";
        (!call.fresh && moment.loss.is_none() && !shares_loss)
            .then(|| Violation::new(message).at(exchange))
    }))
}

pub(super) fn no_reused_token(scope: Scope<'_>) -> Checked {
    let evidence = scope.evidence;
    if refreshes(scope).next().is_none() {
        return Err(NotHeld::NotMade("the client made no refresh".into()));
    }
    unless(refreshes(scope).find_map(|(again, token)| {
        let is_successor = |it: &SecretId| it.kind == SecretKind::RefreshToken && *it != token;
        let (first, successor) = (evidence.exchanges.iter())
            .filter(|earlier| earlier.request.presented.contains(&token))
            .filter(|earlier| received_before(evidence, earlier, again))
            .find_map(|earlier| Some((earlier, issued(earlier).find(is_successor)?)))?;
        let message =
            possible_race(token, first, again, &evidence.exchanges).unwrap_or_else(|| {
                format!(
                    "‹{token}› was presented again after the client had received its successor, \
                 ‹{successor}›"
                )
            });
        Some(Violation::new(message).at(again))
    }))
}

pub(super) fn no_concurrent_refresh(scope: Scope<'_>) -> Checked {
    // A server that bears with the race has made it harmless.
    let mut refused = refreshes(scope).filter(|(it, _)| refusal(it).is_some());
    unless(refused.find_map(|(loser, _)| {
        Some(Violation::new(lost_race(loser, &scope.evidence.exchanges)?).at(loser))
    }))?;
    made_if(
        refreshes(scope).next().is_some(),
        "the client made no refresh",
    )
}

pub(super) fn no_dead_token(scope: Scope<'_>) -> Checked {
    let is_dead = |exchange: &Exchange| {
        // A fault may have made the refusal unreadable.
        let is_readable = exchange.faults.is_empty()
            || (exchange.reply.as_ref()).is_some_and(|reply| {
                serde_json::from_slice::<serde_json::Value>(&reply.body).is_ok()
            });
        is_readable && exchange.effects.iter().any(
            |effect| matches!(effect, Effect::Refused { error, .. } if error == "invalid_grant"),
        )
    };
    if !(scope.evidence.exchanges.iter()).any(|it| is_refresh(it) && is_dead(it)) {
        return Err(NotHeld::NotMade(
            "no refresh token was refused as invalid".into(),
        ));
    }
    unless(refreshes(scope).find_map(|(again, token)| {
        let refused = (scope.evidence.exchanges.iter())
            .filter(|earlier| earlier.step.is_some() && earlier.step < again.step)
            .filter(|earlier| earlier.delivered && earlier.request.presented.contains(&token))
            .find(|earlier| is_dead(earlier))?;
        let message = format!(
            "‹{token}› was presented again, in a later step than the one in which it got {}",
            outcome(refused)
        );
        Some(Violation::new(message).at(again))
    }))
}

fn refreshes(scope: Scope<'_>) -> impl Iterator<Item = (&Exchange, SecretId)> {
    scope
        .exchanges()
        .filter(|exchange| is_refresh(exchange))
        .filter_map(|exchange| Some((exchange, refresh_token_in(exchange)?)))
}

/// Whether a reply reached the client, whole and in time to be stored, before another request came.
pub fn received_before(evidence: &Evidence<'_>, earlier: &Exchange, later: &Exchange) -> bool {
    let Some(replied) = earlier.replied_seq else {
        return false;
    };
    let then_killed = evidence.run.events.iter().any(|event| {
        matches!(event.kind, EventKind::ClientKilled)
            && event.step == earlier.step
            && event.seq > earlier.seq
            && event.seq < later.seq
    });
    arrived_whole(earlier) && replied < later.seq && !then_killed
}
