//! Takes the model of the grant through a run. It follows the journal, not the scenario, since what
//! a fault costs depends on what the client did.

use authstage_wire::{Effect, Endpoint, EventKind, Exchange, SecretKind, Standing};

use crate::evidence::{Evidence, TakenStep};
use crate::grant::{Grant, GrantEvent, Loss};
use crate::record::Stop;
use crate::traffic::{arrived_whole, is_login, is_refresh, issued};

/// How the grant stood just before something happened.
pub struct Moment<'a> {
    pub step: Option<usize>,
    pub exchange: Option<&'a Exchange>,
    pub loss: Option<Loss>,
}

/// Every moment of the steps that `wanted` lets through, and how the grant stood after the last.
pub fn history<'a>(
    evidence: &'a Evidence<'_>,
    wanted: impl Fn(Option<usize>) -> bool,
) -> (Vec<Moment<'a>>, Option<Loss>) {
    let began = evidence.performed().map(|it| {
        (
            it.first_seq,
            Some(it.position),
            None,
            GrantEvent::of_action(&it.step().action),
        )
    });
    let requests = (evidence.exchanges.iter())
        .map(|it| (it.seq, it.step, Some(it), grant_event_of(it, evidence)));
    let others = evidence.run.events.iter().filter_map(|event| {
        let grant_event = match event.kind {
            EventKind::Changed(change) => GrantEvent::of_change(change),
            EventKind::ClientKilled => Some(GrantEvent::Killed),
            _ => return None,
        };
        Some((event.seq, event.step, None, grant_event))
    });
    let mut all: Vec<_> = began.chain(requests).chain(others).collect();
    all.retain(|(_, step, ..)| wanted(*step));
    all.sort_by_key(|(seq, ..)| *seq);

    let (mut grant, mut moments) = (Grant::new(evidence.run.has_store()), Vec::new());
    for (_, step, exchange, grant_event) in all {
        let loss = grant.loss();
        moments.push(Moment {
            step,
            exchange,
            loss,
        });
        let brought_tokens = matches!(
            grant_event,
            Some(GrantEvent::LoggedIn { .. } | GrantEvent::Refreshed | GrantEvent::ReplyLost)
        );
        let is_faulted = exchange.is_some_and(|it| !it.faults.is_empty()) && !brought_tokens;
        for grant_event in grant_event
            .into_iter()
            .chain(is_faulted.then_some(GrantEvent::Faulted))
        {
            grant.take(grant_event, step);
        }
    }
    (moments, grant.loss())
}

/// Why a correct client, too, might have failed this `unless_lost` call.
pub fn excuse(evidence: &Evidence<'_>, taken: &TakenStep<'_>) -> Option<Loss> {
    let stop = taken.ending.stop();
    let has_failed = taken.failure.is_some() && stop != Some(Stop::Storm);
    (taken.step().call()?.unless_lost && has_failed).then_some(())?;
    let step = Some(taken.position);
    let (moments, at_end) = history(evidence, |it| it.is_some() && it <= step);
    // The engine ends a client that hangs, and that is no excuse for having hung.
    let at_end = at_end.filter(|_| stop.is_none());
    let mut during = moments.iter().filter(|moment| moment.step == step);
    during.find_map(|moment| moment.loss).or(at_end)
}

fn grant_event_of(exchange: &Exchange, evidence: &Evidence<'_>) -> Option<GrantEvent> {
    let can_refresh = issued(exchange).any(|it| it.kind == SecretKind::RefreshToken);
    if is_login(exchange) || is_refresh(exchange) {
        return match (is_login(exchange), arrived_whole(exchange)) {
            (true, true) => Some(GrantEvent::LoggedIn { can_refresh }),
            (false, true) => Some(GrantEvent::Refreshed),
            (is_login, false) => (is_login || can_refresh).then_some(GrantEvent::ReplyLost),
        };
    }
    refusal(exchange, evidence)
}

/// A 401 calls for a refresh, unless the token was new or the refusal made up.
fn refusal(exchange: &Exchange, evidence: &Evidence<'_>) -> Option<GrantEvent> {
    let request = &exchange.request;
    let token = request.bearer?;
    if request.endpoint != Endpoint::Mcp || exchange.status() != Some(401) {
        return None;
    }
    let is_real = (exchange.effects.iter()).any(|it| matches!(it, Effect::Refused { .. }));
    let is_new = evidence.exchanges.iter().any(|earlier| {
        earlier.step == exchange.step && issued(earlier).any(|secret| secret == token)
    });
    // A new token that is revoked is not the stage's doing: the client reused a refresh token.
    let has_expired = exchange.effects.contains(&Effect::Presented {
        secret: token,
        standing: Standing::Expired,
    });
    // The GET stream is optional, so its refusal says nothing of the login.
    let is_final = request.method != "GET" && ((is_new && has_expired) || !is_real);
    Some(if is_final {
        GrantEvent::Refused
    } else {
        GrantEvent::Expired
    })
}
