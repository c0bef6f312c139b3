//! What the client printed, with each leak marked.

use maud::{Markup, html};

use super::labelled;
use crate::text::{Piece, counted, pieces};
use crate::{ClientOutput, Finding};

/// Each stream that has something in it. Those with a leak start open, as do the last two.
pub(super) fn streams(outputs: &[ClientOutput], prefix: &str) -> Markup {
    let streams: Vec<_> = (1..).zip(outputs).filter(|(_, it)| it.bytes > 0).collect();
    html! {
        @for (position, &(number, output)) in streams.iter().enumerate() {
            @let leaked = |label: &str| output.leaks.iter().any(|leak| label == label_of(&leak.secret));
            details.output open[!output.leaks.is_empty() || position + 2 >= streams.len()] {
                summary { (labelled(&output.title())) " " span.quiet { (counted(output.bytes as usize, "byte")) } }
                @for (index, leak) in (1..).zip(&output.leaks) {
                    div.leak id=(leak_anchor(prefix, number, index)) tabindex="-1" {
                        p { b { "Leak" } " " (labelled(&leak.title())) }
                        pre.excerpt { (marked(&leak.text, leaked)) }
                    }
                }
                @if !output.leaks.iter().any(|leak| leak.text.contains(output.tail.trim_end())) {
                    @if !output.leaks.is_empty() { p.quiet { "The end of the stream" } }
                    pre.from-end tabindex="0" { span { (marked(&output.tail, leaked)) } }
                }
            }
        }
        @if streams.is_empty() { p.empty { "The client printed nothing." } }
    }
}

/// A link to the excerpt that a finding is about, if it is about a leak in the output.
pub(super) fn leak_link(
    finding: &Finding,
    outputs: &[ClientOutput],
    prefix: &str,
) -> Option<Markup> {
    // The finding of a leak in the output quotes the line that the excerpt has.
    let line = finding.actual.as_deref()?;
    let place = finding.fingerprint.place.as_deref()?;
    let outputs = (1..).zip(outputs);
    let leaks = outputs.flat_map(|(number, output)| {
        let leaks = (1..).zip(&output.leaks);
        leaks.map(move |(index, leak)| (leak_anchor(prefix, number, index), output, leak))
    });
    // A finding does not name its excerpt, so take the first of those that agree with it most.
    let (id, ..) = leaks
        .filter(|(.., leak)| finding.leaked.contains(&leak.secret) && leak.text.contains(line))
        .min_by_key(|(_, output, _)| {
            (
                !place.contains(&*output.stream),
                output.step != finding.step,
            )
        })?;
    Some(html! { a href={ "#" (id) } { "the leak in the output" } })
}

/// Marks the labels of secrets that were really found, and not text that only looks like one.
pub(super) fn marked(text: &str, leaked: impl Fn(&str) -> bool) -> Markup {
    html! {
        @for piece in pieces(text.trim_end()) {
            @match piece {
                Piece::Label(label) if leaked(label) => mark { (label) },
                Piece::Label(text) | Piece::Text(text) => (text),
            }
        }
    }
}

pub(super) fn label_of(secret: &str) -> String {
    format!("‹{secret}›")
}

fn leak_anchor(prefix: &str, stream: usize, leak: usize) -> String {
    format!("{prefix}:leak-{stream}-{leak}")
}
