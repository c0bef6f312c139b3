//! A bridge or a daemon may answer "try again", and log in behind the scenes. Its user gives their
//! consent, waits for the login to end, and asks again.

use std::time::Duration;

use authstage_judge::traffic::{is_login, issued_token, receipts};
use authstage_scenarios::model::BrowserMode;
use authstage_wire::{Endpoint, Exchange};
use tokio::task::block_in_place;

use crate::machine::slot::Slot;
use crate::step_loop::watchdog::Watchdog;
use crate::testbed::Testbed;
use crate::testbed::waiting::Limits;

/// A login that a step needs is waited for this many times as long as silence usually is.
const PATIENCES_IF_NEEDED: u32 = 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// The time after a client's answer to a task that it did not get done.
pub struct Aftermath<'a> {
    pub bed: &'a Testbed,
    pub slot: &'a Slot,
    /// Those of the task.
    pub limits: Limits,
    /// Where the journal stood when the task began.
    pub first_seq: u64,
    /// Where it stood when the client answered.
    pub answered_seq: u64,
}

impl Aftermath<'_> {
    /// Waits for a login to end, if one may be under way. If one does, this gives the longest pause
    /// that the client made in it.
    pub async fn until_login(&self) -> Option<Duration> {
        if !self.may_be_logging_in() {
            return None;
        }
        let bed = self.bed;
        let if_needed = PATIENCES_IF_NEEDED * bed.pace.default_patience();
        let is_over = || {
            self.has_logged_in()
                || (self.limits.browser == BrowserMode::Abandon && bed.browser.seen().mode_applied)
        };
        let mut watchdog = self.watchdog(self.limits.patience.unwrap_or(if_needed));
        let all_ended = async {
            while block_in_place(|| bed.processes().any_alive()) {
                bed.pace.after(BETWEEN_LOOKS).await;
            }
        };
        if !is_over() {
            tokio::select! {
                () = watchdog.until_quiet(is_over) => {}
                () = all_ended => {}
            }
        }
        self.has_logged_in()
            .then_some(watchdog.clocks.longest_quiet)
    }

    /// Gives the client time to take in its tokens, until it has been quiet for `silence`.
    pub async fn settle(&self, silence: Duration) {
        self.watchdog(silence).until_quiet(|| false).await;
    }

    fn watchdog(&self, patience: Duration) -> Watchdog<'_> {
        let limits = Limits {
            patience: Some(patience),
            ..self.limits
        };
        Watchdog::start(self.bed, self.slot, limits)
    }

    fn has_logged_in(&self) -> bool {
        self.bed.exchanges_from(self.first_seq).iter().any(is_login)
    }

    /// False where the wire shows that the answer was about something else than a missing login.
    fn may_be_logging_in(&self) -> bool {
        let mut before = self.bed.exchanges_from(0);
        before.retain(|exchange| exchange.seq < self.answered_seq);
        let in_task = || (before.iter()).filter(|exchange| exchange.seq >= self.first_seq);
        let was_answered = |exchange: &&Exchange| {
            (exchange.replied_seq).is_some_and(|replied| replied < self.answered_seq)
        };
        let got_further = in_task()
            .filter(was_answered)
            .any(|exchange| is_login(exchange) || receipts(exchange).next().is_some());
        let has_good_token = in_task()
            .rfind(|exchange| exchange.request.rpc().is_some() || issued_token(exchange))
            .filter(was_answered)
            .is_some_and(|last| !matches!(last.status(), Some(401 | 403)));
        let is_server_down = (before.iter().filter(was_answered))
            .rfind(|exchange| exchange.request.endpoint == Endpoint::Token)
            .is_some_and(|request| matches!(request.status(), Some(429 | 500..)));
        !(got_further || has_good_token || is_server_down)
    }
}
