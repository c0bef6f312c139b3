//! What rests on disk, and what is used after a logout.

use std::collections::BTreeSet;

use authstage_scenarios::model::StepKind;
use authstage_wire::{Endpoint, Exchange, SecretId};

use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, unless};
use crate::evidence::{Evidence, TakenStep};
use crate::store::Role;
use crate::traffic::{is_token, issued};

pub(super) fn no_token_on_disk(scope: Scope<'_>) -> Checked {
    let (evidence, record) = (scope.evidence, scope.record()?);
    let ours = tokens_until(evidence, record, false);
    let files = record.disk.files.iter();
    let mut resting = Vec::from_iter(files.flat_map(|file| {
        let tokens = file.secrets().filter(|it| ours.contains(it));
        tokens.map(move |token| (file, token))
    }));
    let is_leak = |file| evidence.run.store.role(file, &record.disk) == Role::Other;
    resting.sort_by_cached_key(|(file, _)| is_leak(file));
    let mut tokens_left = BTreeSet::new();
    resting.retain(|(_, token)| tokens_left.insert(token.kind.to_string()));
    if let Some(((first, token), others)) = resting.split_first() {
        let mut message = format!("‹{token}› is still in {}", first.shown());
        for (file, token) in others {
            message += &match file.shown() == first.shown() {
                true => format!("; so is ‹{token}›"),
                false => format!("; ‹{token}› is in {}", file.shown()),
            };
        }
        return Err(Violation {
            because: is_leak(first).then(|| first.leak_rule()),
            tokens_left,
            ..Violation::new(message)
        }
        .into());
    }
    made_if(!ours.is_empty(), "no token had been issued")?;
    made_if(
        evidence.run.has_store(),
        "no store was found in the sandbox",
    )?;
    was_read_whole(record)
}

/// That a token was not seen on disk proves nothing while part of the disk is unread.
fn was_read_whole(record: &TakenStep<'_>) -> Checked {
    match record.disk.unscanned.first() {
        Some(unread) => Err(NotHeld::NotMade(format!(
            "not everything was read: {unread}"
        ))),
        None => Ok(()),
    }
}

pub(super) fn no_old_token(scope: Scope<'_>) -> Checked {
    let evidence = scope.evidence;
    let is_logout =
        |record: &TakenStep<'_>| matches!(record.kind(), StepKind::Logout | StepKind::Disconnect);
    let logouts = || evidence.performed().filter(|record| is_logout(record));
    unless(logouts().find_map(|logout| {
        let old = tokens_until(evidence, logout, false);
        let mut later = scope.exchanges().filter(|exchange| {
            exchange.step > Some(logout.position) && exchange.request.endpoint != Endpoint::Revoke
        });
        later.find_map(|exchange| {
            let token = exchange
                .request
                .presented
                .iter()
                .find(|secret| old.contains(secret))?;
            Some(Violation::new(format!("‹{token}› was presented after the logout")).at(exchange))
        })
    }))?;
    let logout = logouts().find(|logout| !tokens_until(evidence, logout, false).is_empty());
    let logout =
        logout.ok_or_else(|| NotHeld::NotMade("no token was issued before the logout".into()))?;
    // A client that is run again and sends nothing has done right.
    let had_chance = evidence.performed().any(|later| {
        later.position > logout.position
            && scope.covers(Some(later.position))
            && later.step().task().is_some()
            && !is_logout(later)
    });
    made_if(
        had_chance,
        "no step that it covers ran the client after the logout",
    )
}

pub(super) fn other_credentials_kept(scope: Scope<'_>) -> Checked {
    let (evidence, record) = (scope.evidence, scope.record()?);
    let (ours, others) = (
        tokens_until(evidence, record, false),
        tokens_until(evidence, record, true),
    );
    let holds = |record: &TakenStep<'_>, tokens: &[SecretId]| {
        record
            .disk
            .files
            .iter()
            .flat_map(|file| file.secrets())
            .any(|secret| tokens.contains(&secret))
    };
    // A store that goes by URL has one slot for both names, and then there is nothing to keep apart.
    let before = evidence
        .performed()
        .rfind(|earlier| earlier.position < record.position && earlier.step().task().is_some());
    if !before.is_some_and(|before| holds(before, &ours) && holds(before, &others)) {
        return Err(NotHeld::NotMade(
            "no second server's credentials were stored beside the first's".into(),
        ));
    }
    if holds(record, &others) {
        return Ok(());
    }
    was_read_whole(record)?;
    Err(Violation::new("the other server's tokens are gone from the disk").into())
}

/// The tokens issued up to the end of a step, for its own server and user or for another.
fn tokens_until(evidence: &Evidence<'_>, last: &TakenStep<'_>, for_other: bool) -> Vec<SecretId> {
    let is_other = |exchange: &Exchange| {
        let by_name = evidence
            .step(exchange.step)
            .is_some_and(|it| it.step().other_server().is_some());
        let owner = evidence.owners.of_request(exchange);
        let user = evidence.users.of_request(exchange);
        by_name
            || user.is_some_and(|it| !last.step().users().contains(&it))
            || last
                .aim
                .as_ref()
                .is_some_and(|aim| owner == Some(&aim.other_url))
    };
    let exchanges = evidence.exchanges.iter().filter(|exchange| {
        exchange.step.is_some_and(|step| step <= last.position) && is_other(exchange) == for_other
    });
    exchanges
        .flat_map(issued)
        .filter(|secret| is_token(*secret))
        .collect()
}
