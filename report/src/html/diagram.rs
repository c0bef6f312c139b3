//! A trace as a sequence diagram. It is plain HTML, so that it wraps and each row can open.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::message::exchange_details;
use super::timeline::{Act, Row, acts};
use super::{labelled, prose, request_anchor};
use crate::text::{counted, duration};
use crate::trace::words::labels;
use crate::trace::{Entry, EntryKind, Exchange, Role};
use crate::{Finding, StepOutcome, StepResult, Trace};

/// Draws `trace`, marking faults and the requests that `findings` name.
///
/// Each request's row gets an id that starts with `prefix`. `steps` may be empty.
pub fn sequence_diagram(
    trace: &Trace,
    findings: &[Finding],
    steps: &[StepResult],
    prefix: &str,
) -> Markup {
    diagram(trace, findings, &|_| false, steps, prefix)
}

/// The same, with a fainter mark for a finding that is only a symptom.
pub(super) fn diagram(
    trace: &Trace,
    findings: &[Finding],
    is_symptom: &dyn Fn(&Finding) -> bool,
    steps: &[StepResult],
    prefix: &str,
) -> Markup {
    let ends = trace
        .entries
        .iter()
        .filter_map(Entry::direction)
        .flat_map(|(from, to)| [from, to]);
    let usual = [Role::Client, Role::Browser, Role::As, Role::Resource];
    let diagram = Diagram {
        lanes: ends.chain(usual).collect(),
        trace,
        findings,
        is_symptom,
        prefix,
    };
    html! {
        div.diagram style={ "--lanes:" (diagram.lanes.len()) } {
            div.lanes aria-hidden="true" { @for lane in &diagram.lanes { span { b { (lane) } } } }
            @for act in acts(trace, steps) { (diagram.act(&act)) }
            @if trace.entries.is_empty() { p.aside { span { "No request reached the stage." } } }
        }
    }
}

struct Diagram<'a> {
    lanes: BTreeSet<Role>,
    trace: &'a Trace,
    findings: &'a [Finding],
    is_symptom: &'a dyn Fn(&Finding) -> bool,
    prefix: &'a str,
}

impl Diagram<'_> {
    /// A long step starts folded if nothing went wrong in it and something did in another.
    fn act(&self, act: &Act<'_>) -> Markup {
        let rows = html! {
            @for row in &act.rows {
                @match *row {
                    Row::Entry { entry, with_reply } => (self.entry_row(entry, with_reply)),
                    Row::LateReply(entry, exchange) => div.row { (self.reply(entry, exchange, true)) },
                    Row::Lines(lines) => (printed(lines)),
                    Row::Omission(omission) => p.aside.omission { span { (omission) } },
                }
            }
        };
        let Some((index, step)) = act.step else {
            return rows;
        };
        let blamed = self
            .findings
            .iter()
            .any(|finding| finding.step == Some(index));
        let elsewhere = |finding: &Finding| finding.step.is_some() && !blamed;
        let eventful =
            self.trace.has_race_in(Some(index)) || act.rows.iter().any(|row| self.must_show(row));
        let folded = self.findings.iter().any(elsewhere) && !eventful && act.rows.len() > 3;
        let heading = html! {
            b { (index + 1) } " " (labelled(&step.title))
            span.quiet {
                @if step.outcome != StepOutcome::Succeeded { " · " (step.outcome) }
                @if let Some(detail) = &step.detail { " · " (prose(detail)) }
                @if folded { " · " (counted(act.exchanges().count(), "request")) }
            }
        };
        html! {
            @if act.rows.is_empty() {
                p.step.blamed[blamed] { (heading) }
            } @else {
                details open[!folded] { summary.step.blamed[blamed] { (heading) } (rows) }
            }
        }
    }

    fn must_show(&self, row: &Row<'_>) -> bool {
        let exchange = match *row {
            Row::Entry { entry, .. } => entry.exchange(),
            Row::LateReply(_, exchange) => Some(exchange),
            Row::Omission(_) => return true,
            Row::Lines(_) => None,
        };
        exchange.is_some_and(|it| !it.faults.is_empty() || self.blaming(it).next().is_some())
    }

    fn blaming(&self, exchange: &Exchange) -> impl Iterator<Item = &Finding> {
        (self.findings.iter()).filter(|finding| finding.request == Some(exchange.id))
    }

    fn entry_row(&self, entry: &Entry, with_reply: bool) -> Markup {
        let Some((from, to)) = entry.direction() else {
            return html! { p.aside { span { (labelled(&entry.title())) } } };
        };
        let title = labelled(&entry.title());
        match &entry.kind {
            EntryKind::Request(exchange) => self.exchange_row(entry, exchange, with_reply),
            EntryKind::BrowserOpened { url, .. } | EntryKind::Callback { url, .. } => html! {
                details.row {
                    summary { (self.arrow(from, to, "", title)) }
                    div.opened { pre { (labelled(url)) } }
                }
            },
            _ => html! { div.row { (time(entry)) (self.arrow(from, to, "bad", title)) } },
        }
    }

    fn exchange_row(&self, entry: &Entry, exchange: &Exchange, with_reply: bool) -> Markup {
        let (symptoms, blamed): (Vec<_>, Vec<_>) =
            (self.blaming(exchange)).partition(|it| (self.is_symptom)(it));
        let label = html! {
            span.quiet { "#" (exchange.id) } " "
            @if let Some(process) = &exchange.process {
                span.tag.process title=[exchange.pid.map(|pid| format!("process {pid}"))] { (process) } " "
            }
            (labelled(&exchange.title()))
            (labelled(&labels(&exchange.presented)))
            @if !with_reply { (fault_tags(exchange)) }
            @for finding in &blamed { " " span.tag.offence { "✗ " (finding.rule) } }
            @for finding in &symptoms { " " span.tag.follows { "symptom: " (finding.rule) } }
        };
        html! {
            details.row.offending[!blamed.is_empty()].faulted[!exchange.faults.is_empty()]
                id=(request_anchor(self.prefix, exchange.id)) {
                summary {
                    (time(entry))
                    (self.arrow(entry.actor, exchange.party, "", label))
                    @if with_reply { (self.reply(entry, exchange, false)) }
                }
                (exchange_details(exchange))
            }
        }
    }

    fn reply(&self, entry: &Entry, exchange: &Exchange, late: bool) -> Markup {
        let label = html! {
            @if late { span.quiet { "#" (exchange.id) } " " }
            b { (labelled(&exchange.outcome())) }
            (labelled(&labels(&exchange.issued)))
            @if !late { (fault_tags(exchange)) }
        };
        let kind = match (exchange.delivered, exchange.went_badly()) {
            (Some(false), _) => "reply bad lost",
            _ if exchange.reply.is_none() => "reply lost",
            (_, true) => "reply bad",
            (_, false) => "reply",
        };
        self.arrow(exchange.party, entry.actor, kind, label)
    }

    fn arrow(&self, from: Role, to: Role, kind: &str, label: Markup) -> Markup {
        let lane = |role| self.lanes.range(..role).count();
        let (start, end) = (lane(from), lane(to));
        let direction = if start <= end {
            "rightward"
        } else {
            "leftward"
        };
        html! {
            span class={ "arrow " (direction) " " (kind) }
                style={ "--from:" (start.min(end)) ";--span:" (start.abs_diff(end)) } {
                span.spoken { (from) " to " (to) ": " }
                span.label { (label) }
                span.line {}
            }
        }
    }
}

fn printed(lines: &[Entry]) -> Markup {
    html! {
        @for line in lines {
            @if let EntryKind::Printed { process, text } = &line.kind {
                div.row.printed { (time(line)) p { span.tag.process { (process) } " " samp { (labelled(text)) } } }
            }
        }
    }
}

fn fault_tags(exchange: &Exchange) -> Markup {
    html! { @for fault in &exchange.faults { " " span.tag.fault { "fault: " (labelled(fault)) } } }
}

fn time(entry: &Entry) -> Markup {
    html! { span.at { (duration(entry.at_us / 1000)) } }
}
