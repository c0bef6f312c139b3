//! The parts of the live page that change.

use std::collections::BTreeMap;

use authstage_report::html::{findings, labelled, sequence_diagram};
use authstage_report::trace::EntryKind;
use authstage_report::{Finding, Level, Trace};
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Serialize;

use super::connecting;
use super::grants::grants;
use crate::serve::LiveStage;
use crate::serve::control::views::{Faults, Status};
use crate::serve::traffic::WRONG_STATE;

/// Starts the HTML id of each request's row, which findings and tokens link to.
const ROW_PREFIX: &str = "request";
/// Tokens also expire with no event, so the page is drawn again this often.
const REDRAW_SECONDS: u64 = 2;

/// The live page at one moment.
#[derive(Serialize, JsonSchema)]
pub struct View {
    version: u64,
    /// How often the stage has been reset. What was shown before a reset is of no use after it.
    resets: u64,
    /// HTML by the id of the element that it fills. Empty if `version` is the one on show.
    parts: BTreeMap<&'static str, String>,
}

impl View {
    pub fn of(live: &LiveStage, on_show: u64) -> Self {
        let seen = live.monitor.now();
        let version = 1 + seen.version + live.stage.journal().elapsed().as_secs() / REDRAW_SECONDS;
        let resets = seen.resets;
        if version == on_show {
            let parts = BTreeMap::new();
            return Self {
                version,
                resets,
                parts,
            };
        }
        let (mut trace, found) = (seen.traffic.trace(), seen.review.findings());
        let has_more = seen.review.left_out > 0;
        drop(seen);
        mark_wrong_states(&mut trace);
        let title = live.title.as_deref().unwrap_or("Live stage");
        let traffic = html! {
            @if trace.entries.is_empty() {
                p.empty { "No request yet. Give a client the MCP server's URL." }
            } @else {
                (sequence_diagram(&trace, &found, &[], ROW_PREFIX))
            }
        };
        let parts = [
            ("title", html! { (title) }),
            ("facts", facts(live)),
            ("connecting", connecting::instructions(live)),
            ("handshake", connecting::failed_handshake(live, &trace)),
            ("tally", html! { (tally(&found)) }),
            ("findings", by_rule(&found, has_more)),
            ("traffic", traffic),
            ("faults", faults(&Faults::of(live))),
            ("grants", grants(live, &trace, ROW_PREFIX)),
        ];
        let parts = parts.map(|(id, markup)| (id, markup.into_string())).into();
        Self {
            version,
            resets,
            parts,
        }
    }
}

/// Labels each consent that was sent back with a wrong `state`. No fault fired on it, so the trace
/// would show a plain approval.
fn mark_wrong_states(trace: &mut Trace) {
    for entry in &mut trace.entries {
        if let EntryKind::Request(exchange) = &mut entry.kind
            && exchange.operation.as_deref() == Some(WRONG_STATE)
        {
            exchange.faults.push("sent back with a wrong state".into());
        }
    }
}

/// Counts findings by level, such as `2 errors, 1 warning`.
fn tally(found: &[Finding]) -> String {
    let of_level = |level: Level| match found
        .iter()
        .filter(|finding| finding.level == level)
        .count()
    {
        0 => None,
        1 => Some(format!("1 {level}")),
        count => Some(format!("{count} {level}s")),
    };
    let levels = [Level::Error, Level::Warning, Level::Note].into_iter();
    let counts: Vec<_> = levels.filter_map(of_level).collect();
    if counts.is_empty() {
        "none".into()
    } else {
        counts.join(", ")
    }
}

/// The first finding of each rule in full, with its repeats folded under it.
fn by_rule(found: &[Finding], has_more: bool) -> Markup {
    let mut rules: Vec<Vec<Finding>> = Vec::new();
    for finding in found.iter().cloned() {
        match rules.iter_mut().find(|same| same[0].rule == finding.rule) {
            Some(same) => same.push(finding),
            None => rules.push(vec![finding]),
        }
    }
    html! {
        h2 { "Findings " span.count { (tally(found)) } }
        @for same in &rules {
            @let (first, repeats) = same.split_at(1);
            div.of-rule {
                (findings(first, ROW_PREFIX))
                @if !repeats.is_empty() {
                    details { summary { (repeats.len()) " more of " code { (first[0].rule) } } (findings(repeats, ROW_PREFIX)) }
                }
            }
        }
        @if has_more { p.empty { "Further repeats of these rules are left off." } }
    }
}

fn facts(live: &LiveStage) -> Markup {
    let status = Status::of(live);
    let dropped = status.dropped.iter();
    let dropped: Vec<_> = dropped
        .map(|(table, count)| format!("{table} {count}"))
        .collect();
    html! {
        dl.stats {
            div { dt { "MCP server" } dd { code { (status.mcp_url) } } }
            div {
                dt { "Issuer" }
                dd { code { (status.issuer) } @if status.issuer != live.stage.issuer() { " (the second AS)" } }
            }
            (connecting::client(live))
            div { dt { "Requests" } dd { (status.requests) } }
            @if status.clock_advanced_seconds > 0 {
                div { dt { "Clock" } dd { "+" (status.clock_advanced_seconds) " s" } }
            }
            @if !dropped.is_empty() {
                div { dt { "Dropped to stay bounded" } dd { (dropped.join(", ").replace('_', " ")) } }
            }
        }
    }
}

fn faults(armed: &Faults) -> Markup {
    html! {
        @if armed.faults.is_empty() { p.empty { "None is armed." } }
        @for fault in &armed.faults {
            div.armed id={ "armed-" (fault.id) } {
                p {
                    (labelled(&fault.description)) " "
                    @match fault.fired {
                        0 => span.quiet { "not yet fired" },
                        times => span.tag.fault { "fired " (times) "×" },
                    }
                }
                button data-method="DELETE" data-path={ "/faults/" (fault.id) }
                    aria-label={ "Clear fault " (fault.id) } { "Clear" }
            }
        }
    }
}
