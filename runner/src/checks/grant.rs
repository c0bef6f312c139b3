//! A model of the grant: whether a correct client could still call without the user.
//!
//! It follows the journal, not the scenario, since what a fault costs depends on what the client
//! did. Wherever a correct client might have lost its login, the model says that it has.

use authstage_scenarios::Action;
use authstage_wire::{Change, Effect, Endpoint, EventKind, Exchange, SecretKind, Standing};
use serde_json::Value;

use super::{Checked, Scope, Violation, unless};
use crate::evidence::{Evidence, StepRecord, Stop, is_login, issued};

/// Why a correct client may need a new login.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Loss {
    #[strum(serialize = "there was no login yet")]
    NoLogin,
    #[strum(serialize = "the server ended the grant")]
    Revoked,
    #[strum(serialize = "the user removed the login")]
    Removed,
    #[strum(serialize = "the access token ran out, and there was no refresh token")]
    Expired,
    #[strum(serialize = "new tokens were in a reply that did not arrive whole")]
    ReplyLost,
    #[strum(serialize = "the client was killed, maybe before it had stored its new tokens")]
    Killed,
    #[strum(serialize = "the resource refused a token that a refresh could not better")]
    Refused,
    #[strum(serialize = "the client has no store that would outlast the trouble")]
    NoStore,
}

/// Something that bears on the grant.
#[derive(Clone, Copy)]
enum Turn<'a> {
    Request(&'a Exchange),
    Changed(Change),
    Killed,
    Began(Action),
}

/// How the grant stood just before a turn.
struct Moment<'a> {
    step: Option<usize>,
    turn: Turn<'a>,
    loss: Option<Loss>,
}

struct Model<'a> {
    evidence: &'a Evidence,
    has_store: bool,
    can_refresh: bool,
    /// With the step that brought it.
    loss: Option<(Loss, Option<usize>)>,
    /// The step in which the client was last given a token that it must store.
    last_issue: Option<usize>,
}

impl Model<'_> {
    fn take(&mut self, turn: Turn<'_>, step: Option<usize>) {
        let loss = match turn {
            Turn::Request(exchange) => self.request(exchange),
            Turn::Changed(Change::EndSession) => None,
            Turn::Changed(Change::ExpireAccessToken) => {
                (!self.can_refresh).then_some(Loss::Expired)
            }
            Turn::Changed(_) => Some(Loss::Revoked),
            Turn::Killed | Turn::Began(Action::Restart) if !self.has_store => Some(Loss::NoStore),
            Turn::Killed => (self.last_issue == step).then_some(Loss::Killed),
            Turn::Began(Action::Logout | Action::Disconnect | Action::DamageStore) => {
                Some(Loss::Removed)
            }
            Turn::Began(_) => None,
        };
        if let Some(loss) = loss {
            self.loss = Some((loss, step));
        }
    }

    fn request(&mut self, exchange: &Exchange) -> Option<Loss> {
        let has_refresh_token = issued(exchange).any(|it| it.kind == SecretKind::RefreshToken);
        let is_refresh = crate::evidence::is_refresh(exchange);
        if is_login(exchange) || (is_refresh && has_refresh_token) {
            self.last_issue = exchange.step;
            if !arrived_whole(exchange) {
                return Some(Loss::ReplyLost);
            }
        }
        if is_login(exchange) {
            (self.loss, self.can_refresh) = (None, has_refresh_token);
            return None;
        }
        if is_refresh && arrived_whole(exchange) {
            // Within the step of the loss, a sibling may still be acting on it.
            self.loss.take_if(|(_, step)| *step < exchange.step);
            self.last_issue = exchange.step;
            return None;
        }
        if !self.has_store && !exchange.faults.is_empty() {
            return Some(Loss::NoStore);
        }
        self.refusal(exchange)
    }

    /// A 401 calls for a refresh, unless the token was new or the refusal made up.
    fn refusal(&self, exchange: &Exchange) -> Option<Loss> {
        let request = &exchange.request;
        let token = request.bearer?;
        if request.endpoint != Endpoint::Mcp || exchange.status() != Some(401) {
            return None;
        }
        if !self.can_refresh {
            return Some(Loss::Expired);
        }
        let is_real = (exchange.effects.iter()).any(|it| matches!(it, Effect::Refused { .. }));
        let is_new = self.evidence.exchanges.iter().any(|earlier| {
            earlier.step == exchange.step && issued(earlier).any(|secret| secret == token)
        });
        // A new token that is revoked is not the stage's doing: the client reused a refresh token.
        let has_expired = exchange.effects.contains(&Effect::Presented {
            secret: token,
            standing: Standing::Expired,
        });
        // The GET stream is optional, so its refusal says nothing of the login.
        (request.method != "GET" && ((is_new && has_expired) || !is_real)).then_some(Loss::Refused)
    }
}

/// Whether a token reply reached the client with nothing cut out of it.
pub(super) fn arrived_whole(exchange: &Exchange) -> bool {
    let is_readable = |body: &[u8]| {
        exchange.faults.is_empty()
            || serde_json::from_slice::<Value>(body).is_ok_and(|json| {
                let has = |key: &str| json[key].is_string();
                let needs_both = issued(exchange).any(|it| it.kind == SecretKind::RefreshToken);
                has("access_token") && (has("refresh_token") || !needs_both)
            })
    };
    let reply = exchange.reply.as_ref().filter(|_| exchange.delivered);
    reply.is_some_and(|reply| reply.status == 200 && is_readable(&reply.body))
}

/// Every turn in order, and how the grant stood after the last one that `wanted` lets through.
fn history(
    evidence: &Evidence,
    wanted: impl Fn(Option<usize>) -> bool,
) -> (Vec<Moment<'_>>, Option<Loss>) {
    let steps = evidence.steps().iter().filter(|record| !record.left_out);
    let began = steps.map(|record| {
        let turn = Turn::Began(record.planned.step.action);
        (record.first_seq, Some(record.position), turn)
    });
    let requests = (evidence.exchanges.iter()).map(|it| (it.seq, it.step, Turn::Request(it)));
    let others = evidence.events.iter().filter_map(|event| match event.kind {
        EventKind::Changed(change) => Some((event.seq, event.step, Turn::Changed(change))),
        EventKind::ClientKilled => Some((event.seq, event.step, Turn::Killed)),
        _ => None,
    });
    let mut turns: Vec<_> = began.chain(requests).chain(others).collect();
    turns.retain(|(_, step, _)| wanted(*step));
    turns.sort_by_key(|(seq, ..)| *seq);

    let mut model = Model {
        evidence,
        has_store: evidence.disks().any(|(_, disk)| disk.holds_token()),
        can_refresh: false,
        loss: Some((Loss::NoLogin, None)),
        last_issue: None,
    };
    let mut moments = Vec::new();
    for (_, step, turn) in turns {
        let loss = model.loss.map(|(loss, _)| loss);
        moments.push(Moment { step, turn, loss });
        model.take(turn, step);
    }
    (moments, model.loss.map(|(loss, _)| loss))
}

/// Why a correct client, too, might have failed this `unless_lost` call.
pub fn excuse(evidence: &Evidence, record: &StepRecord) -> Option<Loss> {
    let has_failed = record.failure.is_some() && record.stop != Some(Stop::Storm);
    (record.planned.step.unless_lost && has_failed).then_some(())?;
    let step = Some(record.position);
    let (moments, at_end) = history(evidence, |it| it.is_some() && it <= step);
    // The runner ends a client that hangs, and that is no excuse for having hung.
    let at_end = at_end.filter(|_| record.stop.is_none());
    let mut during = moments.iter().filter(|moment| moment.step == step);
    during.find_map(|moment| moment.loss).or(at_end)
}

pub(super) fn login_only_when_lost(scope: Scope<'_>) -> Checked {
    let (moments, _) = history(scope.evidence, |_| true);
    unless(moments.iter().find_map(|moment| {
        let Turn::Request(exchange) = moment.turn else {
            return None;
        };
        let record = scope.evidence.step(moment.step)?;
        let step = &record.planned.step;
        let in_scope = scope.step.is_none_or(|it| it.position == record.position);
        let is_unasked = step.action == Action::Call && !step.fresh && is_login(exchange);
        // Callers that find the grant gone at the same time may each log in.
        let shares_loss = step.callers() > 1
            && (moments.iter()).any(|other| other.step == moment.step && other.loss.is_some());
        (in_scope && is_unasked && moment.loss.is_none() && !shares_loss).then(|| {
            Violation::new(
                "the client sent the user through a new login, though the grant was good",
            )
            .at(exchange)
        })
    }))
}
