//! Prints the links as they pass, and what is being waited for in between.

use std::fmt::Display;
use std::time::{Duration, Instant};

use authstage_judge::Link;
use parking_lot::Mutex;

use crate::cli::print;

/// How long the user may see nothing before being told why.
const FIRST_REMINDER: Duration = Duration::from_secs(3);
const NEXT_REMINDER: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// What a client that has passed every link has still to do.
pub const EXITS: &str = "it exits when it is done";

pub struct Chain(Mutex<Shown>);

struct Shown {
    /// The links that have not passed yet, in order.
    ahead: Vec<Link>,
    /// The last link that was shown as broken.
    broken: Option<String>,
    /// When the last line was printed, other than a reminder.
    last_news: Instant,
    /// How long after that line the next reminder is due.
    reminder: Duration,
}

impl Chain {
    pub fn new(links: Vec<Link>) -> Self {
        Self(Mutex::new(Shown {
            ahead: links,
            broken: None,
            last_news: Instant::now(),
            reminder: FIRST_REMINDER,
        }))
    }

    /// Shows the links up to this one as passed, each only once.
    pub fn pass(&self, furthest: Option<Link>) {
        let mut shown = self.0.lock();
        let count = shown.ahead.partition_point(|link| Some(*link) <= furthest);
        for link in Vec::from_iter(shown.ahead.drain(..count)) {
            shown.news("ok", link);
        }
    }

    /// Drops a link that a cure has made needless.
    pub fn leave_out(&self, needless: Link) {
        self.0.lock().ahead.retain(|link| *link != needless);
    }

    /// Shows a link as broken, unless that was the last to be.
    pub fn break_at(&self, link: String) {
        let mut shown = self.0.lock();
        if shown.broken.as_ref() != Some(&link) {
            shown.news("BROKEN", &link);
            shown.broken = Some(link);
        }
    }

    pub fn step(&self, label: &str, what: impl Display) {
        self.0.lock().news(label, what);
    }

    pub fn interrupted(&self) {
        let awaited = self.awaited();
        self.step("STOPPED", format!("while waiting {awaited}"));
    }

    /// Does the work, and names the next link whenever nothing has been printed for a while.
    pub async fn awaiting_links<T>(&self, work: impl Future<Output = T>) -> T {
        self.reminding(|| self.awaited(), work).await
    }

    /// The same for work that passes no link. `what` follows "waiting".
    pub async fn awaiting<T>(&self, what: &str, work: impl Future<Output = T>) -> T {
        self.reminding(|| what.to_owned(), work).await
    }

    fn awaited(&self) -> String {
        // Only a connection shows that the client has started.
        let shown = self.0.lock();
        match shown.ahead.iter().find(|link| **link != Link::Start) {
            Some(link) => format!("until {link}"),
            None => format!("until {EXITS}"),
        }
    }

    async fn reminding<T>(&self, what: impl Fn() -> String, work: impl Future<Output = T>) -> T {
        let mut work = Box::pin(work);
        loop {
            match tokio::time::timeout(BETWEEN_LOOKS, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.remind(&what()),
            }
        }
    }

    fn remind(&self, what: &str) {
        let mut shown = self.0.lock();
        let waited = shown.last_news.elapsed();
        if waited >= shown.reminder {
            shown.reminder = waited + NEXT_REMINDER;
            line("waiting", format!("{what} ({} s)", waited.as_secs()));
        }
    }
}

impl Shown {
    fn news(&mut self, label: &str, what: impl Display) {
        (self.last_news, self.reminder) = (Instant::now(), FIRST_REMINDER);
        line(label, what);
    }
}

fn line(label: &str, what: impl Display) {
    // An output that cannot be written to fails the report, which follows the chain.
    let _ = print(&format!("  {label:<7} {what}\n"));
}
