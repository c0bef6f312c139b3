//! The traffic as someone who works a stage by hand should see it.

use std::collections::BTreeMap;

use authstage_leak_scan::Scanner;
use authstage_report::trace::{Entry, EntryKind, Role};
use authstage_report::{Finding, Trace};
use authstage_wire::Event;

pub const WRONG_STATE: &str = "wrong-state";

/// A bounded trace that also keeps the requests that findings point to.
#[derive(Default)]
pub struct Traffic {
    trace: Trace,
    /// By request. None until it has been recorded.
    blamed: BTreeMap<u64, Option<Entry>>,
}

impl Traffic {
    /// Call it before recording the events that the finding came from, which may push its request out.
    pub fn keep_request_of(&mut self, finding: &Finding) {
        let Some(id) = finding.request else {
            return;
        };
        let known = self.trace.exchanges().find(|(_, it)| it.id == id);
        (self.blamed.entry(id)).or_insert(known.map(|(entry, _)| entry.clone()));
    }

    /// Adds an event, and returns an entry once it is worth showing.
    pub fn record(&mut self, event: &Event, scanner: &Scanner) -> Option<Entry> {
        let shown = self.trace.record(event, scanner).cloned();
        // The newest is a request that has only just arrived, and may never be answered.
        for entry in self.trace.entries.last().into_iter().chain(&shown) {
            if let Some(kept) = entry.exchange().and_then(|it| self.blamed.get_mut(&it.id)) {
                *kept = Some(entry.clone());
            }
        }
        shown.map(as_it_happened)
    }

    pub fn trace(&self) -> Trace {
        let mut trace = self.trace.clone();
        for entry in self.blamed.values().flatten() {
            if let Err(place) = trace.entries.binary_search_by_key(&entry.seq, |it| it.seq) {
                trace.entries.insert(place, entry.clone());
                trace.dropped -= 1;
            }
        }
        trace.entries = trace.entries.into_iter().map(as_it_happened).collect();
        trace
    }
}

/// Gives a real browser's request to the browser, and names the user's answer on the consent page.
///
/// The journal knows only the stand-in browser. It must go on taking any other for the client, or
/// the URLs that the client gave it would not be searched for leaks.
pub fn as_it_happened(mut entry: Entry) -> Entry {
    let EntryKind::Request(exchange) = &mut entry.kind else {
        return entry;
    };
    let request = &exchange.request;
    // A client that runs in a browser fetches for no destination. Over plain HTTP to another
    // host, a browser names none, and only asks for an upgrade.
    let is_browsing = match request.header("sec-fetch-dest") {
        Some(destination) => destination != "empty",
        None => request.header("upgrade-insecure-requests").is_some(),
    };
    if is_browsing && entry.actor == Role::Client {
        entry.actor = Role::Browser;
    }
    if exchange.endpoint == "authorize" {
        let mut form = url::form_urlencoded::parse(request.body.as_bytes());
        let decision = form
            .find(|(name, _)| name == "decision")
            .unwrap_or_default()
            .1;
        let known = ["approve", "deny", WRONG_STATE]
            .into_iter()
            .find(|it| *it == decision);
        exchange.operation = known.map(Into::into).or(exchange.operation.take());
    }
    entry
}
