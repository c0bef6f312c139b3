//! The HTML report, and the parts of it that a live page can reuse.
//!
//! Untrusted text only ever becomes a text node or a quoted attribute value, never a link.

mod diagram;
mod families;
mod message;
mod overview;
mod scenario;
mod timeline;

use std::io::{self, Write};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use diagram::sequence_diagram;
pub use families::token_families;
pub use scenario::findings;

use self::scenario::Section;
use crate::comparison::titles;
use crate::text::{Piece, pieces};
use crate::{RunResult, ScenarioResult, Shelf};

/// The style sheet for everything that this module renders, in light and dark.
pub const STYLE: &str = concat!(include_str!("page.css"), include_str!("evidence.css"));
const SCRIPT: &str = include_str!("page.js");
/// Stands for a scenario in the frame. No text can spell it, since text is escaped.
const GAP: &str = "<!--scenario-->";

/// One self-contained page. Several runs are compared in a table, then shown in turn.
pub fn page(runs: &[RunResult]) -> String {
    let mut page = Vec::new();
    // With nothing on the shelf and nothing but memory to write to, this cannot fail.
    let _ = write_page(&mut page, runs, &Shelf::default());
    String::from_utf8_lossy(&page).into_owned()
}

/// Writes the page one scenario at a time.
pub(crate) fn write_page(out: &mut dyn Write, runs: &[RunResult], shelf: &Shelf) -> io::Result<()> {
    let mut sections = Vec::new();
    let frame = frame(runs, &mut sections).into_string();
    let mut sections = sections.iter();
    for part in frame.split(GAP) {
        out.write_all(part.as_bytes())?;
        if let Some(section) = sections.next() {
            out.write_all(section.render(shelf)?.into_string().as_bytes())?;
        }
    }
    Ok(())
}

/// The page with a gap for each scenario, and the sections that fill them.
fn frame<'a>(runs: &'a [RunResult], sections: &mut Vec<Section<'a>>) -> Markup {
    let titles = titles(runs);
    let script_hash = STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{script_hash}'"
    );
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (titles.join(", ")) " · Authstage" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                main {
                    @if let [run] = runs {
                        (overview::heading(run, &titles[0]))
                        (overview::suites(run))
                    } @else {
                        (overview::comparison(runs))
                    }
                    (overview::filters(runs))
                    @for (position, (run, title)) in runs.iter().zip(&titles).enumerate() {
                        @if runs.len() > 1 { (overview::heading(run, title)) }
                        (scenario::list(run, position, sections))
                    }
                    p #no-match .empty hidden { "No scenario matches." }
                }
                footer { "Secrets appear as labels, such as " (labelled("‹refresh-token#2›")) ". This page holds none." }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

/// Redacted text, with the label of each secret picked out.
pub fn labelled(text: &str) -> Markup {
    html! {
        @for piece in pieces(text) {
            @match piece {
                Piece::Text(text) => (text),
                Piece::Label(label) => span.secret { (label) },
            }
        }
    }
}

/// Like [`labelled`], with what stands between backticks set as code.
fn prose(text: &str) -> Markup {
    let paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if paired {
            @for (position, part) in text.split('`').enumerate() {
                @if position % 2 == 1 { code { (labelled(part)) } } @else { (labelled(part)) }
            }
        } @else { (labelled(text)) }
    }
}

/// The id of a scenario's section. Distinct names get distinct ids, and most stay readable.
fn anchor(run_position: usize, scenario: &ScenarioResult) -> String {
    let mut id = format!("{}:", run_position + 1);
    for byte in scenario.name.bytes() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'/' => id.push(byte.into()),
            _ => id += &format!("_{byte:02x}"),
        }
    }
    id
}

/// The id of a request's row in the diagram whose ids start with `prefix`.
fn request_anchor(prefix: &str, request: u64) -> String {
    format!("{prefix}:{request}")
}

fn request_link(prefix: &str, request: u64) -> Markup {
    html! { a href={ "#" (request_anchor(prefix, request)) } { "#" (request) } }
}
