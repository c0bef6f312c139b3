//! A login that was good at the server, and that the client dropped or did not use.

use authstage_scenarios::model::StepKind;
use authstage_wire::{Effect, Endpoint, EventKind, Exchange, SecretKind, Standing};
use serde_json::Value;

use super::cause::Cause;
use super::misreading;
use super::refresh_errors::stale_token;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::evidence::TakenStep;
use crate::grant::GrantEvent;
use crate::rotation::{cost_grant, was_replaced};
use crate::store::Role;
use crate::traffic::{
    arrived_whole, is_login, issued, issued_token, outcome, refusal, served, titled, tries_refresh,
    went_badly,
};

const UNUSED_STORE_ADVICE: &str = "Load the stored login at every start, and keep it past the life of its access token: the refresh token is still good.";

/// The last login before a symptom, and what was sent since.
#[derive(Clone, Copy)]
struct LastLogin<'a> {
    symptom: Symptom<'a>,
    login: &'a Exchange,
    since: &'a [Exchange],
}

pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    let before = symptom.before();
    let (login, since) = before[before.iter().rposition(is_login)?..].split_first()?;
    let last_login = LastLogin {
        symptom,
        login,
        since,
    };
    if symptom.step.kind() != StepKind::Call || last_login.has_ended() {
        return None;
    }
    let last_refresh = since.iter().rfind(|it| tries_refresh(it));
    match last_refresh.filter(|it| symptom.is_in_step(it)) {
        Some(refresh) if arrived_whole(refresh) && issued_token(refresh) => {
            let not_taken = || symptom.login.and(misreading::of_odd_reply(refresh));
            last_login.not_resent(refresh).or_else(not_taken)
        }
        Some(refresh) => last_login.login_after(refresh),
        None => (last_login.dropped(last_refresh))
            .or_else(|| last_login.stuck(last_refresh?))
            .or_else(|| last_login.stuck_before_refresh())
            .or_else(|| last_login.not_refreshed())
            .or_else(|| {
                last_login
                    .unused()
                    .filter(|_| !last_refresh.is_some_and(is_final))
            }),
    }
}

impl<'a> LastLogin<'a> {
    /// Whether a correct client would have no login either.
    fn has_ended(self) -> bool {
        let Symptom { evidence, step, .. } = self.symptom;
        let end = self.since.last().map_or(0, |it| it.seq).max(step.first_seq);
        let is_within = |seq: u64| (self.login.seq + 1..=end).contains(&seq);
        let by_stage = evidence.run.events.iter().any(|event| {
            let ends_grant = |change| GrantEvent::of_change(change) == Some(GrantEvent::Revoked);
            is_within(event.seq)
                && matches!(event.kind, EventKind::Changed(change) if ends_grant(change))
        });
        // A client that revokes its own grant unasked has dropped it.
        let mut requests = self
            .since
            .iter()
            .filter(|it| it.request.endpoint != Endpoint::Revoke);
        let by_server = by_stage || requests.any(cost_grant);
        let by_user = evidence.performed().any(|it| {
            is_within(it.first_seq)
                && GrantEvent::of_action(&it.step().action) == Some(GrantEvent::Removed)
        });
        by_server || by_user
    }

    /// Whether the store had a refresh token of this login after a step. None if that could not be seen.
    fn was_stored(self, step: &TakenStep<'_>) -> Option<bool> {
        let run = self.symptom.evidence.run;
        let files = step.disk.files.iter();
        let stores = files.filter(|file| run.store.role(file, &step.disk) != Role::Other);
        let own: Vec<_> = self
            .since
            .iter()
            .chain([self.login])
            .flat_map(issued)
            .collect();
        let mut stored = stores.flat_map(|it| it.secrets());
        let is_there = stored.any(|it| it.kind == SecretKind::RefreshToken && own.contains(&it));
        (is_there || (run.has_store() && step.disk.unscanned.is_empty())).then_some(is_there)
    }

    /// The steps that ran the client, from the login's up to that of the symptom.
    fn earlier_steps(self) -> impl DoubleEndedIterator<Item = &'a TakenStep<'a>> {
        self.symptom.evidence.performed().filter(move |it| {
            let is_between =
                Some(it.position) >= self.login.step && it.position < self.symptom.step.position;
            is_between && it.step().task().is_some()
        })
    }

    /// The store shows when the refresh token went. Without one, that it was never presented again does.
    fn dropped(self, last_refresh: Option<&'a Exchange>) -> Option<Cause> {
        let stored = self.earlier_steps().map(|it| (it, self.was_stored(it)));
        let mut after_storing = stored
            .skip_while(|(_, is_there)| *is_there != Some(true))
            .peekable();
        let is_seen_on_disk = after_storing.peek().is_some();
        let (at, seen) = if is_seen_on_disk {
            let (step, _) = after_storing.find(|(_, is_there)| *is_there == Some(false))?;
            let there = self
                .since
                .iter()
                .filter(|it| it.step == Some(step.position));
            let suspect = there.clone().rfind(|it| tries_refresh(it));
            let suspect = suspect.or_else(|| {
                there
                    .clone()
                    .rfind(|it| went_badly(it) && it.request.method == "POST")
            });
            (suspect?, "was gone from the store")
        } else {
            let has_given_up = self.symptom.step.ending.stop().is_none();
            (
                last_refresh.filter(|_| has_given_up)?,
                "was never presented again",
            )
        };
        let (rule, after) = if issued_token(at) && arrived_whole(at) {
            let has_new = issued(at).any(|it| it.kind == SecretKind::RefreshToken);
            let after = match has_new {
                true if !is_seen_on_disk => return None,
                true => "a refresh that brought a new one",
                false => "a refresh whose reply had no new one",
            };
            (CauseRule::TokenNotKept, after.into())
        } else if let Some(reuse) =
            stale_token(self.symptom, at, self.since).filter(|it| it.rule == CauseRule::ReusedToken)
        {
            return Some(reuse);
        } else if was_replaced(at) {
            let after = "a refresh that had lost a race was refused".into();
            (CauseRule::WinnerErased, after)
        } else if tries_refresh(at) && is_final(at) {
            return None;
        } else {
            (
                CauseRule::TokensDropped,
                format!("{} got {}", titled(at), outcome(at)),
            )
        };
        let message = format!("a good refresh token {seen} after {after}");
        Some(Cause::bug(rule, at, message))
    }

    /// It waits for something that a process which was cut short left behind.
    fn stuck(self, refresh: &Exchange) -> Option<Cause> {
        let is_waiting = self.symptom.step.ending.stop().is_some() && self.symptom.login.is_none();
        (is_waiting && !(arrived_whole(refresh) && issued_token(refresh))).then(|| {
            let message =
                "after a refresh that did not finish, the next call waited and sent no other";
            Cause::bug(CauseRule::StaleLock, refresh, message.into())
        })
    }

    /// The same, where that process failed before it could send its refresh.
    fn stuck_before_refresh(self) -> Option<Cause> {
        let step = self.symptom.step;
        let is_refused = |it: &&Exchange| is_401(it) && it.request.bearer.is_some();
        let refused = self.in_step().next_back().filter(is_refused)?;
        let earlier = self.earlier_steps().next_back()?;
        let last_there = (self.since.iter()).rfind(|it| it.step == Some(earlier.position));
        // A client that never refreshes would end both calls in the same way.
        let gave_up = earlier.failure.is_some() && earlier.ending.stop().is_none();
        let is_waiting = step.ending.stop().is_some() && step.browsing.opened == 0;
        (gave_up && is_waiting && last_there.filter(is_refused).is_some()).then(|| {
            let message = "after a call that failed at a 401, the next waited and sent no refresh";
            Cause::bug(CauseRule::StaleLock, refused, message.into())
        })
    }

    fn login_after(self, refresh: &Exchange) -> Option<Cause> {
        (self.symptom.login.is_some() && !is_final(refresh)).then(|| {
            let message = format!(
                "a refresh got {}, and the client started a new login though the grant was good",
                outcome(refresh)
            );
            Cause::bug(CauseRule::LoginAfterFailure, refresh, message)
        })
    }

    fn in_step(self) -> impl DoubleEndedIterator<Item = &'a Exchange> + Clone {
        self.since
            .iter()
            .filter(move |it| self.symptom.is_in_step(it))
    }

    fn not_refreshed(self) -> Option<Cause> {
        // A token that is refused as soon as it is issued has something else wrong with it.
        let bearing = self.in_step().filter(|it| it.request.bearer.is_some());
        // The stream is optional, unless the transport opens it first.
        let has_posted = bearing.clone().any(|it| it.request.method == "POST");
        let mut needed = bearing.filter(|it| it.request.method == "POST" || !has_posted);
        let refused = needed.rfind(|it| is_401(it));
        let refused = refused
            .filter(|_| !self.symptom.is_in_step(self.login) || self.symptom.login.is_some());
        let was_mended = |refused: &&Exchange| {
            self.in_step()
                .any(|it| it.seq > refused.seq && served(it, None))
        };
        let refused = refused.filter(|it| !was_mended(it) && !is_misaddressed(it));
        let token = issued(self.login).find(|it| it.kind == SecretKind::RefreshToken);
        if token.is_none() {
            let message = "the login brought no refresh token: the client did not ask for one as this server requires";
            let asking =
                self.symptom.before().iter().rfind(|it| {
                    it.request.endpoint == Endpoint::Authorize && it.seq < self.login.seq
                });
            let has_run_out =
                refused.is_some() || self.symptom.login.is_some() || self.symptom.has_worked;
            return has_run_out.then(|| {
                Cause::failure(
                    CauseRule::NotAskedFor,
                    asking.unwrap_or(self.login),
                    message.into(),
                )
            });
        }
        // A refresh that went around the proxy is not seen.
        let refused = refused
            .filter(|_| !self.symptom.evidence.run.network.proxy || self.symptom.login.is_some());
        let refused = refused?;
        let (rule, then) = match self.symptom.login {
            Some(_) => (
                CauseRule::LoginInstead,
                "started a new login in place of a refresh",
            ),
            None => (CauseRule::NoRefresh, "did not try its refresh token"),
        };
        let message = format!("{} got a 401, and the client {then}", titled(refused));
        Some(Cause::bug(rule, refused, message))
    }

    fn not_resent(self, refresh: &Exchange) -> Option<Cause> {
        let refused = self
            .in_step()
            .rfind(|it| it.seq < refresh.seq && is_401(it))?;
        let is_again = |it: &&Exchange| {
            it.seq > refresh.seq
                && it.request.endpoint == Endpoint::Mcp
                && (&it.request.method, it.request.rpc())
                    == (&refused.request.method, refused.request.rpc())
        };
        let has_new_token =
            |it: &Exchange| issued(refresh).any(|new| Some(new) == it.request.bearer);
        // A client in a loop of refreshes may be ended at any point of it.
        let is_looping = self.in_step().filter(|it| tries_refresh(it)).count() > 1;
        let went_on = is_looping
            || self
                .in_step()
                .any(|it| has_new_token(it) && it.request.method == "POST");
        if went_on
            || misreading::is_odd(refresh)
            || self.symptom.evidence.run.network.compression
            || self.in_step().filter(is_again).any(has_new_token)
        {
            return None;
        }
        let (at, how) = match self.in_step().rfind(is_again) {
            Some(again) => (again, "sent it again without the new token"),
            None => (refused, "did not send it again"),
        };
        let message = format!(
            "{} got a 401, and the client refreshed but {how}",
            titled(refused)
        );
        Some(Cause::bug(CauseRule::NoResend, at, message))
    }

    /// It went on as if it had never logged in.
    fn unused(self) -> Option<Cause> {
        let bare = self
            .in_step()
            .rfind(|it| is_401(it) && it.request.presented.is_empty());
        let used = self
            .in_step()
            .rfind(|it| it.request.bearer.is_some() && it.request.method == "POST");
        if let Some(used) = used {
            let bare = bare.filter(|it| it.seq > used.seq && it.request.method == "POST")?;
            if went_badly(used) && self.was_stored(self.symptom.step) == Some(false) {
                let message = format!(
                    "a good refresh token was gone from the store after {} got {}",
                    titled(used),
                    outcome(used)
                );
                return Some(Cause::bug(CauseRule::TokensDropped, used, message));
            }
            let message = format!(
                "{} carried no token, though the client had one",
                titled(bare)
            );
            return Some(Cause::failure(CauseRule::NoBearer, bare, message));
        }
        let was_ever_used = self.since.iter().any(|it| it.request.bearer.is_some());
        if !was_ever_used && let Some(cause) = misreading::of_odd_reply(self.login) {
            return Some(cause);
        }
        let at = bare
            .or(self.symptom.login)
            .filter(|_| !self.symptom.is_in_step(self.login))?;
        let is_stored = self.earlier_steps().next_back()?.disk.holds_token();
        let (seen, advice) = match is_stored {
            true if self.symptom.login.is_some() && self.symptom.has_worked => {
                let message = "the client started a new login, though it had a good refresh token";
                return Some(Cause::bug(CauseRule::LoginInstead, at, message.into()));
            }
            // Its `call` command may well look in another store than `login` wrote.
            true if !self.symptom.has_worked => return None,
            true => ("though its tokens were on disk", Some(UNUSED_STORE_ADVICE)),
            false => ("and no token was found on disk", None),
        };
        let message = format!("the client went on as if it had never logged in, {seen}");
        Some(Cause {
            advice,
            ..Cause::failure(CauseRule::NotStored, at, message)
        })
    }
}

fn is_401(exchange: &Exchange) -> bool {
    exchange.request.endpoint == Endpoint::Mcp && exchange.status() == Some(401)
}

/// The resource refused a token that has not run out, as it does one that is meant for another.
pub(super) fn is_misaddressed(exchange: &Exchange) -> bool {
    refusal(exchange).is_some() && !presents_dead_token(exchange)
}

pub(super) fn presents_dead_token(exchange: &Exchange) -> bool {
    let is_dead = |it: &Effect| matches!(it, Effect::Presented { standing, .. } if *standing != Standing::Valid);
    exchange.effects.iter().any(is_dead)
}

/// Whether a refresh was turned down in a way that will not pass.
pub(super) fn is_final(refresh: &Exchange) -> bool {
    let is_client_error = match refresh.status() {
        // Without an OAuth error, it comes from something in front of the server.
        Some(403) => refresh.reply.iter().any(|it| {
            serde_json::from_slice::<Value>(&it.body).is_ok_and(|it| it["error"].is_string())
        }),
        status => matches!(status, Some(400..=407)),
    };
    refresh.delivered && (is_client_error || refusal(refresh).is_some())
}
