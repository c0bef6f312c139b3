//! Watches a step while the client works, and says when to stop waiting.

use std::time::{Duration, Instant};

use authstage_scenarios::{BrowserMode, Step};
use authstage_wire::{Effect, SecretKind};
use url::Url;

use super::rig::Rig;
use crate::evidence::Stop;
use crate::slot::Slot;

const TICK: Duration = Duration::from_millis(20);
/// `client/request-storm` states this number.
const STORM_REQUESTS: u64 = 500;
/// After this much quiet behind a fault, the client is taken to be waiting, and not working.
const IDLE: Duration = Duration::from_millis(100);
/// How long an opener may lag behind a printed URL.
const OPENER_LAG: Duration = Duration::from_millis(400);

pub(super) struct Watchdog<'a> {
    pub rig: &'a Rig,
    pub slot: &'a Slot,
    pub step: &'a Step,
    pub timeout: Duration,
    /// How long this client's slowest healthy step took.
    pub pace: Duration,
    /// Whether the step's faults have fired. None if it has none.
    pub faults_met: &'a (dyn Fn() -> Option<bool> + Sync),
    /// The journal's count of requests when the step began.
    pub requests_before: u64,
}

impl Watchdog<'_> {
    pub async fn bark(&self) -> Stop {
        let journal = self.rig.stage.journal();
        let started = Instant::now();
        let first_seq = journal.next_seq();
        let (mut last_seq, mut last_event) = (first_seq, started);
        let mut start_up = None;
        let mut printed = PrintedUrl::default();
        loop {
            tokio::time::sleep(TICK).await;
            self.rig.processes().sample_arguments(self.rig.wings.step());
            printed.follow(self.rig, first_seq);
            if journal.next_seq() != last_seq {
                (last_seq, last_event) = (journal.next_seq(), Instant::now());
                start_up.get_or_insert(started.elapsed());
            }
            if self.is_storm() {
                return Stop::Storm;
            }
            if started.elapsed() >= self.timeout {
                return Stop::TimedOut(self.timeout);
            }
            let Some(start_up) = start_up.filter(|_| self.has_met_trouble()) else {
                continue;
            };
            if self.step.browser == BrowserMode::Abandon {
                return Stop::Abandoned;
            }
            let quiet = last_event.elapsed();
            let pace = self.pace.max(start_up);
            if quiet > IDLE.max(pace)
                && (self.step.patience.is_some() || (self.faults_met)().is_some())
            {
                self.slot.lend();
            }
            if self
                .step
                .patience
                .is_some_and(|seconds| quiet > Duration::from_secs_f64(seconds).max(2 * pace))
            {
                return Stop::OutOfPatience;
            }
        }
    }

    pub fn is_storm(&self) -> bool {
        let callers = u64::from(self.step.callers());
        self.rig.stage.journal().requests() - self.requests_before > STORM_REQUESTS * callers
    }

    fn has_met_trouble(&self) -> bool {
        let browser_has_acted = matches!(
            self.step.browser,
            BrowserMode::Follow | BrowserMode::BadThenGood
        ) || self.rig.browser.seen().mode_applied;
        browser_has_acted && (self.faults_met)() != Some(false)
    }
}

/// The fallback for a client that prints the authorization URL and runs no opener.
#[derive(Default)]
struct PrintedUrl {
    output_seen: u64,
    found: Option<(Url, Instant)>,
}

impl PrintedUrl {
    fn follow(&mut self, rig: &Rig, first_seq: u64) {
        if rig.browser.has_opener() {
            return;
        }
        let output = rig.processes().output_bytes();
        if std::mem::replace(&mut self.output_seen, output) != output {
            let newest = newest_url(rig)
                .filter(|url| self.found.as_ref().is_none_or(|(known, _)| known != url));
            self.found = newest
                .map(|url| (url, Instant::now()))
                .or(self.found.take());
        }
        if let Some((url, _)) = self
            .found
            .take_if(|(_, since)| since.elapsed() > OPENER_LAG)
        {
            // An adapter fetches the URL that it prints, and reads the redirect itself.
            let exchanges = rig.exchanges_from(first_seq);
            let has_code = |effect: &Effect| matches!(effect, Effect::Presented { secret, .. } if secret.kind == SecretKind::Code);
            let mut since_fetch = exchanges
                .iter()
                .skip_while(|exchange| exchange.request.url != url);
            if !since_fetch.any(|exchange| exchange.effects.iter().any(has_code)) {
                rig.browser.open_printed(url);
            }
        }
    }
}

fn newest_url(rig: &Rig) -> Option<Url> {
    let running = rig
        .processes()
        .started()
        .into_iter()
        .filter(|process| process.exit().is_none());
    let text: String = running.map(|process| process.recent_text()).collect();
    let starts = text
        .rmatch_indices("http")
        .take(50)
        .map(|(start, _)| &text[start..]);
    let words = starts.filter_map(|rest| {
        rest.split(|c: char| c.is_whitespace() || "\"'<>\\".contains(c))
            .next()
    });
    let mut urls = words.filter_map(|word| Url::parse(word.trim_end_matches(['.', ',', ')'])).ok());
    urls.find(|url| url.query().is_some() && rig.stage.is_authorization_url(url))
}
