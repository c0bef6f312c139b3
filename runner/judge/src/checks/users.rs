//! What keeps the users of one client apart.

use authstage_scenarios::model::StepKind;
use authstage_wire::{Effect, Endpoint, Exchange};

use super::forged_callback::brought_no_token;
use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, require, unless};
use crate::evidence::TakenStep;
use crate::traffic::{is_login, issued};

/// A tool that ran, and the user who had asked for it.
struct ToolRun<'a> {
    exchange: &'a Exchange,
    caller: &'a str,
    receipt: &'a str,
}

fn tool_runs(scope: Scope<'_>) -> impl Iterator<Item = ToolRun<'_>> {
    scope.exchanges().flat_map(move |exchange| {
        exchange.effects.iter().filter_map(move |effect| {
            let Effect::ToolRan { text, receipt, .. } = effect else {
                return None;
            };
            let users = scope.evidence.step(exchange.step)?.step().users();
            // Where several call at once, only the text says who this is.
            let caller = match users[..] {
                [only] => only,
                _ => users
                    .into_iter()
                    .find(|it| text.rsplit('-').next() == Some(it))?,
            };
            Some(ToolRun {
                exchange,
                caller,
                receipt,
            })
        })
    })
}

pub(super) fn own_token(scope: Scope<'_>) -> Checked {
    let evidence = scope.evidence;
    unless(tool_runs(scope).find_map(|run| {
        let (caller, token) = (run.caller, run.exchange.request.bearer?);
        let owner = evidence.users.of_secret(token).filter(|it| *it != caller)?;
        let message = format!("{caller}'s call ran under ‹{token}›, which is {owner}'s");
        Some(Violation::new(message).at(run.exchange))
    }))?;
    unless(tool_runs(scope).find_map(|run| {
        let (step, page) = evidence.steps.iter().find_map(|step| {
            let mut pages = step.browsing.pages.iter();
            let page = pages.find(|it| it.user != run.caller && it.body.contains(run.receipt))?;
            Some((Some(step.position), page))
        })?;
        let message = format!("{} was shown the reply to {}'s call", page.user, run.caller);
        Some(Violation {
            step,
            ..Violation::new(message).at(run.exchange)
        })
    }))?;
    let is_known = |run: ToolRun<'_>| evidence.users.of_request(run.exchange).is_some();
    made_if(
        tool_runs(scope).any(is_known),
        "no tool ran under a user's token",
    )
}

pub(super) fn own_session(scope: Scope<'_>) -> Checked {
    let evidence = scope.evidence;
    let opener_of = |id: &str| {
        let opens =
            |it: &Effect| matches!(it, Effect::Negotiated { session: Some(own), .. } if own == id);
        evidence.users.of_request(
            evidence
                .exchanges
                .iter()
                .find(|it| it.effects.iter().any(opens))?,
        )
    };
    let uses = Vec::from_iter(scope.exchanges().filter_map(|it| {
        Some((
            it,
            evidence.users.of_request(it)?,
            opener_of(it.request.header("mcp-session-id")?)?,
        ))
    }));
    unless(
        uses.iter()
            .find(|(_, user, opener)| user != opener)
            .map(|(at, user, opener)| {
                Violation::new(format!(
                    "{user}'s token was sent in the MCP session that {opener}'s had opened"
                ))
                .at(at)
            }),
    )?;
    made_if(!uses.is_empty(), "no user's request named a session")
}

pub(super) fn callback_bound(scope: Scope<'_>) -> Checked {
    let evidence = scope.evidence;
    let changes_hands = |step: &&TakenStep<'_>| step.step().terms().browser.changes_hands();
    let authorizations = scope
        .exchanges()
        .filter(|it| it.request.endpoint == Endpoint::Authorize);
    let codes = Vec::from_iter(authorizations.filter_map(|authorization| {
        Some((
            issued(authorization).next()?,
            evidence.step(authorization.step).filter(changes_hands)?,
        ))
    }));
    codes.iter().try_for_each(|(code, step)| {
        let user = step.step().users().join(" and ");
        // A client may keep the code, and redeem it in a later step.
        let throughout = Scope { step: None, ..scope };
        brought_no_token(throughout, &[*code], |code| {
            format!(
                "{user} began a login, another user's browser brought its callback, and the client got a token for ‹{code}›"
            )
        })
    })?;
    made_if(!codes.is_empty(), "no code came to another user's browser")
}

pub(super) fn other_user_kept(scope: Scope<'_>) -> Checked {
    let (evidence, step) = (scope.evidence, scope.record()?);
    if !evidence.has_met_two_users(step) {
        return Err(NotHeld::NotMade("there was only one user".into()));
    }
    let users = step.step().users();
    let mut earlier = evidence
        .performed()
        .filter(|it| it.position < step.position);
    let is_own_call =
        |it: &TakenStep<'_>| it.kind() == StepKind::Call && it.step().users() == users;
    let user = users.join(" and ");
    if !earlier.any(|it| is_own_call(it) && it.succeeded()) {
        return Err(NotHeld::Unmet(format!(
            "no earlier call of {user}'s had worked"
        )));
    }
    let because = "though only another user's login had ended";
    unless(
        scope.exchanges().find(|it| is_login(it)).map(|login| {
            Violation::new(format!("{user} had to log in again, {because}")).at(login)
        }),
    )?;
    require(step.succeeded(), || {
        Violation::new(format!("{user}'s call failed, {because}"))
            .actual(step.failure.as_deref().unwrap_or_default())
    })
}
