//! What a client left undone, when a call failed or sent the user to a login that was not due.

use super::grant::{Login, Loss};
use super::store::{self, GAVE_UP_AFTER_REFRESH};
use super::track::{Held, Track};
use crate::departure::{Departure, Kind};
use crate::history::{History, Op, Outcome, Purpose, Request, StepEnd, StepStart};

/// What went wrong for the user.
#[derive(Clone, Copy)]
pub enum Trouble<'a> {
    Failure(&'a StepEnd),
    UndueLogin(&'a Request),
}

/// Whether a step is a call. On a live stage only a refusal after the handshake shows that.
pub fn is_call(step: &StepStart, track: &Track<'_>) -> bool {
    let follows_handshake = |sent: &&Request| {
        sent.had_token_refused() && sent.rpc().is_some_and(|rpc| rpc.starts_with("tools/"))
    };
    match step.purpose {
        Purpose::Call => true,
        Purpose::Unknown => track.sent.iter().any(follows_handshake),
        Purpose::Login | Purpose::Other => false,
    }
}

pub fn find(
    track: &Track<'_>,
    step: &StepStart,
    trouble: Trouble<'_>,
    history: &History,
) -> Option<Departure> {
    let held = track.held.as_ref().filter(|_| !track.grant.is_over())?;
    let call = Call {
        track,
        held,
        step,
        trouble,
    };
    if let Some(departure) = call.old_token() {
        return Some(departure);
    }
    match held.last_refresh.filter(|refresh| call.has(refresh)) {
        Some(refresh) if refresh.is_ok() => call.not_resent(refresh),
        Some(refresh) => call.login_after(refresh),
        None => (call.never_presented().or_else(|| call.stuck()))
            .or_else(|| call.not_refreshed(history))
            .or_else(|| call.unused()),
    }
}

/// A call of an account whose login should work.
struct Call<'a> {
    track: &'a Track<'a>,
    held: &'a Held<'a>,
    step: &'a StepStart,
    trouble: Trouble<'a>,
}

impl<'a> Call<'a> {
    fn sent(&self) -> impl DoubleEndedIterator<Item = &'a Request> + Clone + use<'a> {
        self.track.sent.iter().copied()
    }

    fn has(&self, request: &Request) -> bool {
        request.step == Some(self.step.position)
    }

    fn undue_login(&self) -> Option<&'a Request> {
        match self.trouble {
            Trouble::UndueLogin(login) => Some(login),
            Trouble::Failure(_) => None,
        }
    }

    fn was_cut_off(&self) -> bool {
        matches!(self.trouble, Trouble::Failure(end) if end.was_cut_off)
    }

    /// Whether a new login was wrong whatever the scenario expects: the client's only trouble was
    /// within this step, and no server asked it for more scopes.
    fn is_login_proved_undue(&self) -> bool {
        let is_403 = |sent: &Request| sent.refusal().is_some_and(|refusal| refusal.status == 403);
        let is_alive = matches!(
            self.track.grant.login,
            Login::Good | Login::MustRefresh { .. } | Login::MaybeLost(Loss::Refused)
        );
        is_alive && self.step.callers <= 1 && !self.has(self.held.login) && !self.sent().any(is_403)
    }

    /// A reply that a fault changed may not have been read. Its token in the store shows that it was.
    fn unless_reply_unread(&self, issuer: &Request, departure: Departure) -> Departure {
        let is_stored = |token| match self.trouble {
            Trouble::Failure(end) if self.has(issuer) => end.store.has(token) == Some(true),
            _ => self.held.stored.contains(&token),
        };
        if issuer.has_plain_reply || issuer.issued.access.is_some_and(is_stored) {
            return departure;
        }
        store::reply_unused(issuer)
    }

    /// The client sent an access token although a refresh had brought it a newer one.
    fn old_token(&self) -> Option<Departure> {
        let refused = (self.sent()).rfind(|sent| sent.is_call() && sent.bearer.is_some())?;
        let refresh = self.held.last_refresh.filter(|refresh| refresh.is_ok())?;
        let (old, new) = (refused.bearer?, refresh.issued.access?);
        let is_stale = refused.was_challenged() && !refused.is_faulted && old < new;
        // Another caller may have made that refresh.
        if !is_stale || self.step.callers > 1 || refresh.replied > Some(refused.arrived) {
            return None;
        }
        let (title, number) = (&refused.title, refresh.id.0);
        let message =
            format!("{title} still carried ‹{old}›, after #{number} had brought a new one");
        let not_resent = refused.departure(Kind::NoResend, message);
        (!self.held.has_used_newest).then(|| self.unless_reply_unread(refresh, not_resent))
    }

    fn not_resent(&self, refresh: &Request) -> Option<Departure> {
        let is_refused = |sent: &&Request| sent.was_challenged() && sent.arrived < refresh.arrived;
        let went_on = |sent: &Request| sent.is_call() && sent.bearer == refresh.issued.access;
        // A client in a loop of refreshes may be ended at any point of it.
        if self.sent().filter(|sent| sent.is_refresh()).count() > 1 || self.sent().any(went_on) {
            return None;
        }
        let refused = self.sent().rfind(is_refused)?;
        let again = self.sent().rfind(|sent| {
            sent.arrived > refresh.arrived
                && (sent.is_call(), sent.rpc()) == (refused.is_call(), refused.rpc())
                && matches!(sent.op, Op::Call { .. } | Op::Stream)
        });
        // A client that has sent no token since its login has not just failed to send the new one.
        let is_bare = |sent: &Request| sent.bearer.is_none();
        if again.is_some() && self.sent().all(is_bare) && refresh.has_plain_reply {
            let first = self.sent().find(|sent| sent.was_challenged())?;
            let message = format!(
                "{} carried no token, though the client had one",
                first.title
            );
            return Some(first.departure(Kind::NoBearer, message));
        }
        let (marked, how) = match again {
            Some(again) if again.bearer == refresh.issued.access => return None,
            Some(again) => (again, "sent it again without the new token"),
            None => (refused, "did not send it again"),
        };
        let title = &refused.title;
        let message = format!("{title} got a 401, and the client refreshed but {how}");
        Some(self.unless_reply_unread(refresh, marked.departure(Kind::NoResend, message)))
    }

    fn login_after(&self, refresh: &Request) -> Option<Departure> {
        if self.undue_login().is_none() || refresh.refusal().is_some() {
            return None;
        }
        let message = format!(
            "a refresh got {}, and the client started a new login though the grant was good",
            refresh.answer
        );
        let is_proved = self.is_login_proved_undue() && refresh.outcome != Outcome::Lost;
        let departure = refresh.departure(Kind::LoginAfterFailure, message);
        Some(departure.signed(GAVE_UP_AFTER_REFRESH).proved_if(is_proved))
    }

    /// With no store to look at, that a refresh token was never presented again shows that it is gone.
    fn never_presented(&self) -> Option<Departure> {
        let refresh = self.held.last_refresh?;
        let brought_new_one = refresh.is_ok() && refresh.issued.refresh.is_some();
        let needed_it = self.undue_login().is_some() || self.sent().any(Request::was_challenged);
        if self.held.keeps_refresh_token.is_some()
            || self.was_cut_off()
            || brought_new_one
            || !needed_it
        {
            return None;
        }
        store::dropped(refresh, "was never presented again")
    }

    /// The client waits for something that a process which was cut short left behind.
    fn stuck(&self) -> Option<Departure> {
        let Trouble::Failure(end) = self.trouble else {
            return None;
        };
        if !end.was_cut_off || end.opened_browser {
            return None;
        }
        if let Some(unfinished) = self.held.last_refresh.filter(|refresh| !refresh.is_ok()) {
            let message =
                "after a refresh that did not finish, the next call waited and sent no other";
            return Some(unfinished.departure(Kind::StaleLock, message));
        }
        // A client that never refreshes would end both calls in the same way.
        let previous = self
            .track
            .previous
            .as_ref()
            .filter(|previous| previous.failed && !previous.was_cut_off)?;
        let refused = self.sent().next_back()?;
        let message = "after a call that failed at a 401, the next waited and sent no refresh";
        (refused.had_token_refused() && previous.last?.had_token_refused())
            .then(|| refused.departure(Kind::StaleLock, message))
    }

    fn not_refreshed(&self, history: &History) -> Option<Departure> {
        let bearing = self.sent().filter(|sent| sent.bearer.is_some());
        // The stream is optional, unless the transport opens it first.
        let has_posted = bearing.clone().any(Request::is_call);
        let mut needed = bearing.filter(|sent| sent.is_call() || !has_posted);
        let refused = (needed.next_back()).filter(|last| {
            // A token that is refused while it is still good has something else wrong with it.
            let is_dead = last.presented_dead_secret() || !last.was_refused_by_server();
            last.was_challenged() && is_dead
        });
        if self.held.login.issued.refresh.is_none() {
            let has_run_out = self.track.grant.loss() == Some(Loss::Expired);
            let message = "the login brought no refresh token: the client did not ask for one as this server requires";
            return has_run_out
                .then(|| self.held.login.departure(Kind::RefreshNotAskedFor, message));
        }
        let (refused, title) = (refused?, &refused?.title);
        if self.undue_login().is_some() {
            let message = format!(
                "{title} got a 401, and the client started a new login in place of a refresh"
            );
            let is_proved = self.is_login_proved_undue() && !history.may_miss_requests;
            return Some((refused.departure(Kind::LoginInstead, message)).proved_if(is_proved));
        }
        let message = format!("{title} got a 401, and the client did not try its refresh token");
        (!history.may_miss_requests).then(|| refused.departure(Kind::NoRefresh, message))
    }

    /// The client went on as if it had never logged in.
    fn unused(&self) -> Option<Departure> {
        if (self.held.last_refresh).is_some_and(|refresh| refresh.refusal().is_some()) {
            return None;
        }
        let bare = (self.sent()).rfind(|sent| sent.was_challenged() && sent.bearer.is_none());
        if let Some(used) = self
            .sent()
            .rfind(|sent| sent.is_call() && sent.bearer.is_some())
        {
            return self.token_withdrawn(used, bare);
        }
        let marked = bare
            .or(self.undue_login())
            .filter(|_| !self.has(self.held.login))?;
        let as_if = "the client went on as if it had never logged in";
        let has_run_out = matches!(self.track.grant.login, Login::MustRefresh { .. });
        Some(
            match (self.held.stored.is_empty(), self.held.overtaken_by) {
                (false, _) if has_run_out && self.undue_login().is_some() => {
                    let message =
                        "the client started a new login, though it had a good refresh token";
                    marked.departure(Kind::LoginInstead, message)
                }
                (false, _) => {
                    let message = format!("{as_if}, though its tokens were on disk");
                    marked.departure(Kind::StoredLoginUnused, message)
                }
                (true, Some(other)) => {
                    store::replaced(&self.held.login.account, other, "was never used again")
                }
                (true, None) => {
                    let message = format!("{as_if}, and no token was found on disk");
                    let not_stored = marked.departure(Kind::NotStored, message);
                    match self.held.was_used {
                        true => not_stored,
                        false => self.unless_reply_unread(self.held.login, not_stored),
                    }
                }
            },
        )
    }

    /// The client used its token, and then sent a request without it.
    fn token_withdrawn(&self, used: &Request, bare: Option<&Request>) -> Option<Departure> {
        let bare = bare.filter(|bare| bare.is_call() && bare.arrived > used.arrived)?;
        let is_gone = match self.trouble {
            Trouble::Failure(end) => {
                end.store.is_whole && end.store.tokens.is_disjoint(&self.held.tokens)
            }
            Trouble::UndueLogin(_) => true,
        };
        if !used.is_ok() && is_gone {
            return store::dropped(used, "was given up");
        }
        let message = format!("{} carried no token, though the client had one", bare.title);
        Some(bare.departure(Kind::NoBearer, message))
    }
}
