//! Follows a stage's journal on a thread of its own: redacts it, judges it, and passes it on.
//!
//! The servers never wait for it. When they outrun it, it skips events and says how many.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use authstage_report::trace::Entry;
use authstage_report::{Finding, Terminal, is_leak_rule};
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::broadcast::{self, error::RecvError};

use super::traffic::Traffic;
use authstage_judge::live::recent;
use authstage_judge::live::{Review, counts_loop};
use authstage_leak_scan::Scanner;
use authstage_stage::Stage;

const TICK: Duration = Duration::from_millis(40);
/// The monitor rests this many times as long as it worked.
const REST: u32 = 4;
/// More events than this in one tick are a flood, of which only the start is shown.
const BURST: u64 = 1500;
/// A flood is over when a tick has no more events than this.
const CALM: u64 = 50;
const SKIP_NOTICES: Duration = Duration::from_secs(1);
/// A loop's finding counts its requests, so the log waits for this much quiet before it tells of one,
const LOOP_QUIET: Duration = Duration::from_secs(1);
/// but no longer than this.
const LOOP_WAIT: Duration = Duration::from_secs(5);
const FOLLOWER_BACKLOG: usize = 1024;

/// One item of the live log. As JSON, it is an object with one key.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum News {
    /// A request, once it is answered and again if the answer is lost, or another event.
    Entry(#[schemars(with = "Map<String, Value>")] Entry),
    Finding(#[schemars(with = "Map<String, Value>")] Box<Finding>),
    /// This many events came too fast for the monitor, or for this follower.
    Skipped(u64),
    /// The stage is stopping.
    Closed {},
}

impl News {
    /// Prints the item, and says whether more may follow.
    pub fn print(&self, terminal: &mut Terminal) -> std::io::Result<bool> {
        match self {
            Self::Entry(entry) => terminal.entry(entry)?,
            Self::Finding(finding) => terminal.finding(finding)?,
            Self::Skipped(events) => {
                // It holds nothing but a number.
                let notice = format!("({events} events came too fast, and were skipped)");
                terminal.remark(&Scanner::default().redact(notice))?;
            }
            Self::Closed {} => return Ok(false),
        }
        Ok(true)
    }
}

/// What a follower received, with having fallen behind as news too. None at the end.
pub fn next_news(received: Result<Arc<News>, RecvError>) -> Option<Arc<News>> {
    match received {
        Ok(item) => Some(item),
        Err(RecvError::Lagged(missed)) => Some(Arc::new(News::Skipped(missed))),
        Err(RecvError::Closed) => None,
    }
}

/// Watches one stage until it is dropped.
pub struct Monitor {
    stage: Stage,
    seen: Mutex<Seen>,
    news: broadcast::Sender<Arc<News>>,
}

/// What the monitor has made of the journal.
#[derive(Default)]
pub struct Seen {
    pub traffic: Traffic,
    pub review: Review,
    /// How many events were skipped.
    pub skipped: u64,
    /// Rises whenever there is something new to show.
    pub version: u64,
    /// How often the stage has been reset.
    pub resets: u64,
    /// The first leak of each rule, which a reset does not forgive.
    pub leaks: Vec<Finding>,
    next_seq: u64,
    flood: Option<Flood>,
    untold: Option<Untold>,
}

/// Findings about loops that may still be running.
struct Untold {
    findings: Vec<Finding>,
    since: Instant,
    last_event: Instant,
}

struct Flood {
    unannounced: u64,
    announced: Instant,
}

impl Monitor {
    pub fn start(stage: Stage) -> Arc<Self> {
        let monitor = Arc::new(Self {
            stage,
            seen: Mutex::default(),
            news: broadcast::Sender::new(FOLLOWER_BACKLOG),
        });
        let weak = Arc::downgrade(&monitor);
        std::thread::spawn(move || watch(&weak));
        monitor
    }

    /// The news from now on.
    pub fn follow(&self) -> broadcast::Receiver<Arc<News>> {
        self.news.subscribe()
    }

    /// Catches up with the journal, and returns the result.
    pub fn now(&self) -> MutexGuard<'_, Seen> {
        self.catch_up(false)
    }

    /// Forgets the traffic and the findings.
    pub fn reset(&self) {
        let mut seen = self.seen.lock();
        self.announce_loops(&mut seen);
        *seen = Seen {
            version: seen.version + 1,
            resets: seen.resets + 1,
            next_seq: seen.next_seq,
            leaks: std::mem::take(&mut seen.leaks),
            ..Seen::default()
        };
    }

    /// Passes on the last events, and tells followers that there will be no more.
    pub fn close(&self) {
        let mut seen = self.now();
        self.announce_loops(&mut seen);
        self.announce_skips(&mut seen);
        self.tell(News::Closed {});
    }

    /// Only a whole tick can show that a flood is over.
    fn catch_up(&self, is_tick: bool) -> MutexGuard<'_, Seen> {
        let mut seen = self.seen.lock();
        let journal = self.stage.journal();
        let end = journal.next_seq();
        let backlog = end - seen.next_seq;
        let taken = match seen.flood {
            Some(_) if backlog > CALM => 0,
            _ => backlog.min(BURST),
        };
        if is_tick && backlog <= CALM {
            self.announce_skips(&mut seen);
            seen.flood = None;
        }
        let mut events = journal.page(seen.next_seq, taken as usize);
        events.retain(|event| event.seq < end);
        seen.next_seq = end;
        if !events.is_empty() {
            self.show(&events, &mut seen);
        }
        // A full journal may have dropped some of those that were asked for.
        let shown = events.len() as u64;
        if backlog > shown {
            self.skip(backlog - shown, &mut seen);
        }
        let is_due =
            |it: &Untold| it.last_event.elapsed() >= LOOP_QUIET || it.since.elapsed() >= LOOP_WAIT;
        if seen.untold.as_ref().is_some_and(is_due) {
            self.announce_loops(&mut seen);
        }
        seen
    }

    fn show(&self, events: &[authstage_wire::Event], seen: &mut Seen) {
        let (journal, ledger, now) = (self.stage.journal(), self.stage.ledger(), Instant::now());
        let secrets = recent::for_events(ledger, events);
        let found = seen.review.take(events, journal.long_bodies(), ledger);
        found.iter().for_each(|it| seen.traffic.keep_request_of(it));
        for event in events {
            if let Some(entry) = seen.traffic.record(event, secrets.scanner()) {
                self.tell(News::Entry(entry));
            }
        }
        for finding in found {
            let is_first = seen.leaks.iter().all(|leak| leak.rule != finding.rule);
            if is_first && is_leak_rule(&finding.rule) {
                seen.leaks.push(finding.clone());
            }
            if counts_loop(&finding.rule) {
                let untold = seen.untold.get_or_insert(Untold {
                    findings: Vec::new(),
                    since: now,
                    last_event: now,
                });
                untold.findings.push(finding);
            } else {
                self.tell(News::Finding(finding.into()));
            }
        }
        if let Some(untold) = &mut seen.untold {
            untold.last_event = now;
        }
        seen.version += 1;
    }

    fn announce_loops(&self, seen: &mut Seen) {
        let Some(Untold { findings, .. }) = seen.untold.take() else {
            return;
        };
        for latest in seen.review.findings() {
            if (findings.iter()).any(|it| it.rule == latest.rule && it.request == latest.request) {
                self.tell(News::Finding(latest.into()));
            }
        }
    }

    fn skip(&self, events: u64, seen: &mut Seen) {
        seen.skipped += events;
        let flood = seen.flood.get_or_insert_with(|| Flood {
            unannounced: 0,
            announced: Instant::now(),
        });
        flood.unannounced += events;
        if flood.announced.elapsed() >= SKIP_NOTICES {
            self.announce_skips(seen);
        }
    }

    fn announce_skips(&self, seen: &mut Seen) {
        if let Some(flood) = seen.flood.as_mut().filter(|flood| flood.unannounced > 0) {
            self.tell(News::Skipped(std::mem::take(&mut flood.unannounced)));
            flood.announced = Instant::now();
            seen.version += 1;
        }
    }

    fn tell(&self, news: News) {
        // Nobody need be listening.
        let _ = self.news.send(Arc::new(news));
    }
}

fn watch(monitor: &Weak<Monitor>) {
    let mut rest = TICK;
    loop {
        std::thread::sleep(rest);
        let Some(monitor) = monitor.upgrade() else {
            return;
        };
        let started = Instant::now();
        drop(monitor.catch_up(true));
        rest = (started.elapsed() * REST).clamp(TICK, SKIP_NOTICES);
    }
}
