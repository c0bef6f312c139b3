//! Each login's tokens, a generation to a row.

use maud::{Markup, html};

use super::{labelled, request_link};
use crate::Trace;
use crate::trace::{Family, Token};

/// Draws what was issued, rotated, reused and revoked, with links into the diagram at `prefix`.
pub fn token_families(trace: &Trace, prefix: &str) -> Markup {
    let link = |request| {
        let is_kept = trace.dropped == 0 || trace.exchanges().any(|(_, it)| it.id == request);
        html! { @if is_kept { (request_link(prefix, request)) } @else { "#" (request) } }
    };
    html! {
        @for (number, family) in (1..).zip(&trace.families) {
            figure.family {
                @if trace.families.len() > 1 { figcaption { "Login " (number) } }
                (generations(family, &link))
                @if let Some(reason) = &family.revoked { p.revoked { b { "Revoked: " } (labelled(reason)) } }
            }
        }
        @if trace.dropped_tokens > 0 { p.quiet { (trace.dropped_tokens) " older tokens were left out." } }
    }
}

fn generations(family: &Family, link: &dyn Fn(u64) -> Markup) -> Markup {
    let siblings = |a: &Token, b: &Token| a.parent == b.parent && a.issued_by == b.issued_by;
    html! {
        ol {
            @for generation in family.tokens.chunk_by(siblings) {
                li {
                    p.origin {
                        @if let Some(request) = generation[0].issued_by { (link(request)) " " }
                        @match &generation[0].parent {
                            Some(parent) => { "traded " (parent) " for" },
                            None => "issued",
                        }
                    }
                    div.tokens { @for token in generation { (chip(token, link)) } }
                }
            }
        }
    }
}

fn chip(token: &Token, link: &dyn Fn(u64) -> Markup) -> Markup {
    let standing = if token.was_reused() {
        "reused"
    } else {
        token.standing.as_str()
    };
    html! {
        div.token data-standing=(standing) {
            b { (token.label) }
            span {
                (token.standing)
                @if !token.late_uses.is_empty() {
                    @if token.was_reused() { ", reused in" } @else { ", tried in" }
                    @for request in token.late_uses.iter().filter_map(|late| late.request) {
                        " " (link(request))
                    }
                }
            }
        }
    }
}
