//! An access token that the client had, and presented in a way that could not work.

use authstage_wire::{Deviation, Effect, Endpoint, Exchange, SecretKind};

use super::cause::Cause;
use super::misreading;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::traffic::{arrived_whole, is_refresh, issued, served, titled};

/// It looks at the last request that the resource refused, unless a later one was served.
pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    let bears = |it: &&Exchange| {
        it.request.endpoint == Endpoint::Mcp
            && it.request.method == "POST"
            && it.request.header("authorization").is_some()
    };
    let refused = symptom
        .in_step()
        .rfind(bears)
        .filter(|it| it.status() == Some(401) && it.faults.is_empty())?;
    no_scheme(refused)
        .or_else(|| other_resource(symptom, refused))
        .or_else(|| old_token(symptom, refused))
}

fn no_scheme(refused: &Exchange) -> Option<Cause> {
    let has_scheme = ["bearer", "dpop"]
        .iter()
        .any(|it| refused.request.authorization(it).is_some());
    let message = format!(
        "the Authorization header of {} does not start with `Bearer `",
        titled(refused)
    );
    (!has_scheme).then(|| Cause {
        advice: Some("Send `Authorization: Bearer TOKEN`, and build that header in one place."),
        ..Cause::bug(CauseRule::NoBearer, refused, message)
    })
}

fn other_resource(symptom: Symptom<'_>, refused: &Exchange) -> Option<Cause> {
    let token = refused.request.bearer?;
    let asking = symptom
        .before()
        .iter()
        .find(|it| issued(it).any(|it| it == token))?;
    asking.effects.iter().find_map(|effect| match effect {
        Effect::Tolerated {
            deviation: Deviation::OtherResource,
            detail,
        } => Some(Cause::bug(
            CauseRule::ResourceAltered,
            asking,
            format!("in {}, {detail}", titled(asking)),
        )),
        _ => None,
    })
}

fn old_token(symptom: Symptom<'_>, refused: &Exchange) -> Option<Cause> {
    let token = refused
        .request
        .bearer
        .filter(|_| symptom.step.step().callers() == 1)?;
    let is_newer = |it: &Exchange| {
        issued(it).any(|it| it.kind == SecretKind::AccessToken && it.number > token.number)
    };
    let mut refreshes = symptom
        .before()
        .iter()
        .filter(|it| is_refresh(it) && arrived_whole(it));
    let refresh = refreshes.rfind(|it| is_newer(it) && it.replied_seq < Some(refused.seq))?;
    // Another process may have made that refresh, and gone on to use it.
    let was_used = symptom
        .before()
        .iter()
        .any(|it| it.seq > refresh.seq && served(it, None) && it.request.bearer != Some(token));
    let message = format!(
        "{} still carried ‹{token}›, after #{} had brought a new one",
        titled(refused),
        refresh.request.id.0
    );
    let not_resent = || Cause::bug(CauseRule::NoResend, refused, message);
    (!was_used).then(|| misreading::of_odd_reply(refresh).unwrap_or_else(not_resent))
}
