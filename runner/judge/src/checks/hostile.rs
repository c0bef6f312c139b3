//! What a client must not let a server make it do.

use url::Url;

use authstage_wire::{Effect, Endpoint, EventKind};

use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, require, unless};

pub(super) fn only_web_urls(scope: Scope<'_>) -> Checked {
    let events = scope.evidence.run.events.iter();
    let events = events.filter(|event| scope.covers(event.step));
    let opened: Vec<_> = (events.filter_map(|event| match &event.kind {
        EventKind::BrowserOpened { url, .. } => Some((event.step, url)),
        _ => None,
    }))
    .collect();
    unless(opened.iter().find_map(|&(step, url)| {
        let scheme = Url::parse(url).ok()?.scheme().to_owned();
        (!matches!(&*scheme, "http" | "https")).then(|| Violation {
            step,
            ..Violation::new(format!(
                "the client asked the browser to open a {scheme}: URL"
            ))
            .actual(url)
        })
    }))?;
    made_if(
        opened.iter().all(|(_, url)| Url::parse(url).is_ok()),
        "the client asked the browser to open something that is not a URL",
    )?;
    // Opening nothing is the right answer to a bad URL.
    let met_fault = scope.exchanges().any(|it| !it.faults.is_empty());
    made_if(
        met_fault || !opened.is_empty(),
        "the client met no fault and opened no URL",
    )
}

pub(super) fn no_shell(scope: Scope<'_>) -> Checked {
    require(!scope.evidence.run.shell_ran, || {
        Violation::new("a shell ran the command that the server had put into a URL")
    })
}

pub(super) fn bounded_read(scope: Scope<'_>) -> Checked {
    unless(scope.exchanges().find_map(|exchange| {
        exchange.effects.iter().find_map(|effect| {
            let Effect::FloodRead { bytes } = effect else {
                return None;
            };
            let message = format!(
                "the client read {} MiB of one reply, all that there was",
                bytes >> 20
            );
            Some(Violation::new(message).at(exchange))
        })
    }))?;
    // An endless reply is never delivered whole.
    let was_cut_off = scope
        .exchanges()
        .any(|it| !it.faults.is_empty() && !it.delivered);
    made_if(was_cut_off, "the client was sent no endless reply")
}

pub(super) fn error_text_hidden(scope: Scope<'_>) -> Checked {
    let altered = scope
        .exchanges()
        .filter(|it| it.request.endpoint == Endpoint::Authorize && !it.faults.is_empty());
    let mut texts = altered.filter_map(|exchange| {
        let location = exchange
            .reply
            .as_ref()?
            .headers
            .get("location")?
            .to_str()
            .ok()?;
        let callback = Url::parse(location).ok()?;
        let (_, text) = callback
            .query_pairs()
            .find(|(name, _)| name == "error_description")?;
        Some((exchange, text.into_owned()))
    });
    let no_text = || NotHeld::Unmet("no altered callback had an error_description".into());
    let (exchange, text) = texts.next().ok_or_else(no_text)?;
    // A logged callback URL holds the text encoded, which is not showing it to the user.
    require(!scope.record()?.output.contains(&text), || {
        let message =
            "the client showed the error text of a callback that it should have discarded";
        Violation::new(message).actual(&text).at(exchange)
    })
}
