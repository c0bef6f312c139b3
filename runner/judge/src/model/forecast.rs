//! What a step or a fault may cost a correct client, for whoever writes a scenario before it runs.

use authstage_scenarios::model::Action;
use authstage_wire::{Endpoint, Fault, Moment};

use super::grant::{Grant, Loss, Move};
use crate::history::Happening;

/// Whether a step may cost a correct client, which keeps a store, its login.
pub fn step_may_cost_login(action: &Action, can_refresh: bool) -> bool {
    is_lost_after(
        Happening::of_action(action).map(Move::Happened),
        can_refresh,
    )
}

/// The same for a fault that fires during a call.
pub fn fault_may_cost_login(fault: &Fault, can_refresh: bool) -> bool {
    is_lost_after(worst_moves(fault), can_refresh)
}

/// The worst that a history could show of a step in which the fault fires.
fn worst_moves(fault: &Fault) -> impl Iterator<Item = Move> {
    let on = &fault.on.pattern;
    let may_meet_refresh = on.endpoint.is_none_or(|at| at == Endpoint::Token)
        && (on.grant.as_deref()).is_none_or(|grant| grant == "refresh_token")
        && on.rpc.is_none();
    let is_on_call = (on.rpc.is_some() || on.endpoint == Some(Endpoint::Mcp))
        && on.method.as_deref() != Some("GET");
    let patch = fault.patch.as_ref();
    let status =
        (fault.reply.as_ref().map(|reply| reply.status)).or(patch.and_then(|patch| patch.status));
    let spoils_reply =
        fault.drop == Some(Moment::After) || fault.stream.is_some() || patch.is_some();
    let is_final = status.is_some_and(|status| matches!(status, 400..=407 | 409..=428));
    let follows_refresh = (fault.kill).is_some_and(|at| at == Moment::After || !may_meet_refresh);
    let moves = [
        follows_refresh.then_some(Move::Refreshed),
        (fault.change.and_then(Happening::of_change)).map(Move::Happened),
        (may_meet_refresh && spoils_reply).then_some(Move::Lost(Loss::ReplyLost)),
        (may_meet_refresh && is_final).then_some(Move::Lost(Loss::RefreshRefused)),
        (is_on_call && status == Some(401)).then_some(Move::Lost(Loss::Refused)),
        fault.kill.map(|_| Move::Happened(Happening::Killed)),
    ];
    moves.into_iter().flatten()
}

fn is_lost_after(moves: impl IntoIterator<Item = Move>, can_refresh: bool) -> bool {
    let mut grant = Grant::new(true);
    grant.make(Move::LoggedIn { can_refresh }, Some(0));
    moves.into_iter().for_each(|next| grant.make(next, Some(1)));
    grant.loss().is_some()
}
