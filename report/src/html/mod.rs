//! The HTML report, and the parts of it that a live page can reuse.
//!
//! Untrusted text only ever becomes a text node or a quoted attribute value, never a link.

mod diagram;
mod families;
mod filters;
mod finding;
mod gaps;
mod message;
mod output;
mod overview;
mod packed;
mod problems;
mod scenario;
mod side_by_side;
mod status;
mod timeline;

use std::io::{self, Write};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use diagram::sequence_diagram;
pub use families::token_families;
pub use finding::findings;

use self::packed::Packer;
use self::scenario::Section;
use crate::RunResult;
use crate::changes::Changes;
use crate::comparison::{rows, titles};
use crate::text::{Piece, pieces};

/// The style sheet for the parts that this module renders, in light and dark.
pub const STYLE: &str = concat!(include_str!("page.css"), include_str!("evidence.css"));
/// What only the whole report needs.
const REPORT_STYLE: &str = concat!(include_str!("overview.css"), include_str!("list.css"));
const SCRIPT: &str = concat!(
    include_str!("unpack.js"),
    include_str!("filters.js"),
    include_str!("copy.js"),
    include_str!("address.js"),
);
/// Stands for a scenario in the frame. No text can spell it, since text is escaped.
const SLOT: &str = "<!--scenario-->";
/// A list of scenarios folds away the names past this many.
const NAMES_SHOWN: usize = 4;

/// Writes one self-contained page, a scenario at a time. Several runs are compared in a table,
/// then shown in turn.
pub fn write_page(out: &mut dyn Write, runs: &[RunResult]) -> io::Result<()> {
    let mut sections = Vec::new();
    let frame = frame(runs, &mut sections).into_string();
    let mut sections = sections.iter();
    let mut packer = Packer::default();
    for part in frame.split(SLOT) {
        out.write_all(part.as_bytes())?;
        if let Some(section) = sections.next() {
            out.write_all(section.render(&mut packer)?.into_string().as_bytes())?;
        }
    }
    Ok(())
}

/// The page with a slot for each scenario, and the sections that fill them.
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
                style { (PreEscaped(STYLE)) (PreEscaped(REPORT_STYLE)) }
            }
            body {
                main {
                    @match runs {
                        [run] => (one_run(run, &titles[0], sections)),
                        _ => (several_runs(runs, &titles, sections)),
                    }
                }
                footer {
                    "Secrets appear as labels, such as " (labelled("‹refresh-token#2›")) ". "
                    "Authstage cannot recognise a secret that the client read from a file of yours: "
                    "if the client printed it, it may be on this page."
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

fn one_run<'a>(run: &'a RunResult, title: &str, sections: &mut Vec<Section<'a>>) -> Markup {
    let (runs, problems) = (std::slice::from_ref(run), run.problems());
    html! {
        (overview::heading(run, title, 0))
        (problems::ranked(run, &problems, 0))
        (gaps::left_open(run, 0))
        h2.part { "Scenarios" }
        (overview::suites(run))
        (status::legend(runs))
        (filters::bar(runs))
        (scenario::list(run, &problems, 0, true, sections))
    }
}

fn several_runs<'a>(
    runs: &'a [RunResult],
    titles: &[String],
    sections: &mut Vec<Section<'a>>,
) -> Markup {
    let (rows, changes) = (rows(runs), Changes::among(runs));
    html! {
        (side_by_side::heading(runs, &rows, changes.as_ref()))
        @if let Some(changes) = &changes { (problems::changes(changes)) h2.part { "Scenarios" } }
        (status::legend(runs))
        (filters::bar(runs))
        (side_by_side::table(runs, &rows))
        @for (position, (run, title)) in runs.iter().zip(titles).enumerate() {
            @let problems = run.problems();
            (overview::heading(run, title, position))
            @if changes.is_none() { (problems::ranked(run, &problems, position)) }
            (gaps::left_open(run, position))
            (scenario::list(run, &problems, position, false, sections))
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

/// The id of a run's heading.
fn run_anchor(run_position: usize) -> String {
    format!("run-{}", run_position + 1)
}

/// The id of a scenario's section. Distinct names get distinct ids, and most stay readable.
fn anchor(run_position: usize, name: &str) -> String {
    let mut id = format!("{}:", run_position + 1);
    for byte in name.bytes() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'/' => id.push(byte.into()),
            _ => id += &format!("_{byte:02x}"),
        }
    }
    id
}

fn scenario_link(run_position: usize, name: &str) -> Markup {
    html! { a href={ "#" (anchor(run_position, name)) } { (name) } }
}

fn scenario_links(run_position: usize, names: &[&str]) -> Markup {
    let links =
        |names: &[&str]| html! { @for name in names { (scenario_link(run_position, name)) " " } };
    let is_long = names.len() > NAMES_SHOWN + 1;
    let (shown, folded) = names.split_at(if is_long { NAMES_SHOWN } else { names.len() });
    html! {
        @if !names.is_empty() {
            div.names {
                (links(shown))
                @if is_long { details { summary { (folded.len()) " more" } (links(folded)) } }
            }
        }
    }
}

/// The id of a request's row in the diagram whose ids start with `prefix`.
fn request_anchor(prefix: &str, request: u64) -> String {
    format!("{prefix}:{request}")
}

fn request_link(prefix: &str, request: u64) -> Markup {
    html! { a href={ "#" (request_anchor(prefix, request)) } { "#" (request) } }
}
