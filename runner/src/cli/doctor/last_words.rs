//! Quotes the end of what a client sent, printed and showed in the browser.

use authstage_judge::record::{Output, RunRecord, Stream, Verb};
use authstage_wire::{Actor, Exchange};

const OUTPUT_LINES: usize = 12;
const PAGE_BYTES: usize = 2000;
const LAST_REQUESTS: usize = 8;

/// `at_work` is the command that failed, which an earlier step may have started.
pub fn of(record: &RunRecord, at_work: Option<Verb>) -> String {
    let said = outputs(record, at_work) + &page(record).unwrap_or_default();
    match said.is_empty() {
        true => requests(record) + "\nThe client printed nothing.\n",
        false => requests(record) + &said,
    }
}

/// The end of what the last run of a command printed, or its last screen. It is redacted.
pub fn printed_by(record: &RunRecord, verb: Verb) -> String {
    let last = record.commands.iter().rfind(|command| command.verb == verb);
    let step = last.and_then(|command| command.step);
    let is_own = |output: &&Output| output.verb == verb && output.shown.step == step;
    let outputs = record.outputs.iter().filter(is_own);
    Vec::from_iter(outputs.map(|output| output.shown.tail.as_str())).join("\n")
}

pub fn quoted<'a>(heading: &str, lines: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = format!("\n{heading}:\n");
    for line in lines {
        let printable = line.replace(|c: char| c.is_control() && c != '\t', "");
        text += &format!("  | {printable}\n");
    }
    text
}

fn requests(record: &RunRecord) -> String {
    let mut exchanges = Exchange::collect(&record.events);
    exchanges.retain(|exchange| exchange.actor != Actor::Runner);
    if exchanges.is_empty() {
        return String::new();
    }
    let mut text = String::from("\nlast requests:\n");
    for exchange in &exchanges[exchanges.len().saturating_sub(LAST_REQUESTS)..] {
        let (actor, request) = (exchange.actor, &exchange.request);
        let status = (exchange.status()).map_or("no reply".into(), |status| status.to_string());
        let (method, path) = (&request.method, request.url.path());
        text += &format!("  {actor} {method} {path} → {status}\n");
    }
    text
}

fn outputs(record: &RunRecord, at_work: Option<Verb>) -> String {
    let last_step = record.steps.last().map(|step| step.position);
    let matters = |output: &&Output| {
        record.steps.len() < 2
            || output.shown.step == last_step
            || Some(output.verb) == at_work
            || matches!(output.verb, Verb::Service | Verb::Start)
    };
    let quote = |output: &Output| {
        let (what, most) = match output.stream {
            Stream::Pty => ("last screen".into(), usize::MAX),
            stream => (stream.to_string(), OUTPUT_LINES),
        };
        let lines = output.shown.tail.lines();
        let skipped = lines.clone().count().saturating_sub(most);
        quoted(&format!("{what} of `{}`", output.verb), lines.skip(skipped))
    };
    record.outputs.iter().filter(matters).map(quote).collect()
}

/// The last page of a web application.
fn page(record: &RunRecord) -> Option<String> {
    if !record.is_web {
        return None;
    }
    let page = record.steps.last()?.browsing.pages.last()?;
    let leads_to = String::from_iter(page.leads_to.iter().map(|url| format!(" to {url}")));
    let heading = format!("{}, {}{leads_to}", page.title(), page.status);
    let body = record.secrets.start_of(&page.body, PAGE_BYTES);
    Some(quoted(&heading, body.lines().take(OUTPUT_LINES)))
}
