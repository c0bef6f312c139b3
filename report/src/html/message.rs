//! A request and its reply, opened up.

use maud::{Markup, html};
use serde_json::Value;

use super::labelled;
use crate::trace::{Exchange, Message};

pub(super) fn exchange_details(exchange: &Exchange) -> Markup {
    let (address, query) = exchange.url.split_once('?').unwrap_or((&exchange.url, ""));
    html! {
        div.opened {
            h4 { (exchange.method) " " (labelled(address)) }
            @if !query.is_empty() { pre { (labelled(&form_fields(query))) } }
            (message(&exchange.request))
            h4 { (labelled(&exchange.outcome())) }
            @if let Some(reply) = &exchange.reply { (message(&reply.message)) }
            @if !exchange.effects.is_empty() {
                h4 { "On the server" }
                ul { @for effect in &exchange.effects { li { (labelled(effect)) } } }
            }
        }
    }
}

fn message(message: &Message) -> Markup {
    html! {
        dl.headers { @for (name, value) in &message.headers { dt { (name) } dd { (labelled(value)) } } }
        @if !message.body.is_empty() { pre { (labelled(&readable_body(message))) } }
        @if message.truncated { p.quiet { "Shortened. The whole body has " (message.body_bytes) " bytes." } }
    }
}

fn readable_body(message: &Message) -> String {
    let content_type = message.header("content-type").unwrap_or_default();
    if content_type.starts_with("application/x-www-form-urlencoded") {
        return form_fields(&message.body);
    }
    // Parsing loses duplicate keys and decodes escapes, so it is used only where it changes nothing.
    match serde_json::from_str::<Value>(&message.body) {
        Ok(json) if json.to_string().as_str() == message.body.trim() => format!("{json:#}"),
        _ => message.body.to_string(),
    }
}

/// One decoded field a line.
fn form_fields(encoded: &str) -> String {
    let fields = url::form_urlencoded::parse(encoded.as_bytes());
    let lines: Vec<_> = fields
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    crate::own_text(lines.join("\n")).to_string()
}
