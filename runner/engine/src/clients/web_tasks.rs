//! What the user of a web application does, where a program would do it unasked.

use std::time::Duration;

use authstage_judge::record::{Page, Verb};
use authstage_judge::traffic::{issued_token, receipts};
use authstage_scenarios::model::BrowserMode;
use authstage_wire::{Endpoint, Exchange};

use super::client::Actor;
use crate::profile::Command;
use crate::testbed::Testbed;
use crate::testbed::step_error::Attempt;

/// An application that has been idle for this long has stored what it was given.
const SETTLED: Duration = Duration::from_millis(40);
/// How often the user consents for one call.
const MAX_CONSENTS: usize = 2;

/// Waits for what the application does after its reply.
pub async fn settle(bed: &Testbed) {
    bed.browser.until_idle().await;
    bed.pace.until_quiet(SETTLED).await;
}

pub async fn log_in(bed: &Testbed, actor: &Actor) -> Attempt {
    let first_seq = bed.stage.journal().next_seq();
    bed.programs.run(Verb::Login, &actor.values()).await?;
    until_login_ends(bed, first_seq).await;
    Ok(())
}

pub async fn log_in_by_call(bed: &Testbed, actor: &Actor, text: &str) -> Attempt {
    let first_seq = bed.stage.journal().next_seq();
    let called = bed.programs.call(text, actor.values()).await;
    match last_page(bed).and_then(|page| bed.programs.web.offer_in(&page)) {
        Some(url) => bed.programs.web.follow(url.as_str(), &actor.user).await?,
        None => called?,
    }
    until_login_ends(bed, first_seq).await;
    Ok(())
}

/// An application may answer first, and only then open the browser or redeem the code.
async fn until_login_ends(bed: &Testbed, first_seq: u64) {
    let has_ended = || {
        let is_abandoned =
            bed.browser.mode() == BrowserMode::Abandon && bed.browser.seen().mode_applied;
        is_abandoned
            || last_page(bed).is_some_and(|page| page.is_error())
            || bed.exchanges_from(first_seq).iter().any(issued_token)
    };
    let ended = async {
        settle(bed).await;
        while !has_ended() {
            settle(bed).await;
        }
    };
    tokio::select! {
        () = ended => {}
        () = bed.pace.until_quiet(bed.pace.wait_after_reply()) => {}
    }
}

/// Runs a command, and again after a new sign-in if the application turned the user away. Many keep
/// their sessions in memory, and so forget them at a restart.
pub async fn signed_in<F: Future<Output = Attempt>>(
    bed: &Testbed,
    actors: &[Actor],
    command: impl Fn() -> F,
) -> Attempt {
    let (programs, first_seq) = (&bed.programs, bed.stage.journal().next_seq());
    let attempt = command().await;
    let sign_in = sign_in(bed.profile().list(Verb::Login));
    let is_turned_away = last_page(bed).is_some_and(|it| matches!(it.status, 300..=403));
    if !is_turned_away || sign_in.is_empty() || !bed.exchanges_from(first_seq).is_empty() {
        return attempt;
    }
    for actor in actors {
        programs
            .run_list(Verb::Call, sign_in, &actor.values())
            .await?;
    }
    command().await
}

/// Calls, and again once the user has given a first consent, or consent to more scope.
pub async fn call(bed: &Testbed, actor: &Actor, text: &str) -> Attempt {
    let (programs, values) = (&bed.programs, actor.values());
    let (first_seq, mut challenges_met) = (bed.stage.journal().next_seq(), Vec::new());
    loop {
        let command = || programs.call(text, values.clone());
        let called = signed_in(bed, std::slice::from_ref(actor), command).await;
        let exchanges = bed.exchanges_from(first_seq);
        let offer = last_page(bed).and_then(|page| programs.web.offer_in(&page));
        let is_first_use = offer.is_some() && !bed.exchanges_from(0).iter().any(issued_token);
        let challenge = scope_challenge(&exchanges).or(is_first_use.then(String::new));
        let is_new =
            |it: &String| !challenges_met.contains(it) && challenges_met.len() < MAX_CONSENTS;
        let Some(challenge) = challenge.filter(is_new) else {
            return called;
        };
        challenges_met.push(challenge);
        let login_seq = bed.stage.journal().next_seq();
        match offer {
            Some(url) => programs.web.follow(url.as_str(), &actor.user).await?,
            None if !bed.profile().has(Verb::Login) => return called,
            None => programs.run(Verb::Login, &values).await?,
        }
        until_login_ends(bed, login_seq).await;
        // Some applications take the call up again by themselves.
        let (since, page) = (
            bed.exchanges_from(login_seq),
            last_page(bed).unwrap_or_default(),
        );
        if since
            .iter()
            .flat_map(receipts)
            .any(|it| page.body.contains(it))
        {
            return Ok(());
        }
    }
}

/// The commands that `login` starts with, as far as they have nothing to do with the MCP server.
fn sign_in(login: &[Command]) -> &[Command] {
    let names_server = |it: &Command| it.mentions("url") || it.mentions("server");
    let gives_address = |it: &Command| {
        let mut opened = login.iter().flat_map(|it| &it.open);
        opened.any(|url| {
            it.capture
                .keys()
                .any(|name| url.starts_with(&format!("{{{{{name}}}}}")))
        })
    };
    let before_last = &login[..login.len().saturating_sub(1)];
    let count = before_last
        .iter()
        .take_while(|it| it.is_web() && !names_server(it) && !gives_address(it))
        .count();
    &login[..count]
}

/// The challenge of the last request with a token, if the resource refused that for want of scope.
fn scope_challenge(exchanges: &[Exchange]) -> Option<String> {
    let is_call = |it: &&Exchange| {
        it.request.endpoint == Endpoint::Mcp
            && it.request.method == "POST"
            && it.request.bearer.is_some()
    };
    let reply = exchanges.iter().rfind(is_call)?.reply.as_ref()?;
    let challenge = reply.headers.get("www-authenticate")?.to_str().ok()?;
    (reply.status == 403 && challenge.contains("insufficient_scope")).then(|| challenge.to_owned())
}

fn last_page(bed: &Testbed) -> Option<Page> {
    bed.browser.seen().pages.pop()
}
