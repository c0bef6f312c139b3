//! The logins of all accounts, moved on one fact at a time.

use std::collections::{BTreeMap, HashMap};

use authstage_wire::SecretId;

use super::authorizations::Authorizations;
use super::grant::{Loss, Move};
use super::omissions::{self, Trouble};
use super::refreshes::Refreshes;
use super::track::{Previous, Track};
use super::{claims, counts, store};
use crate::departure::{Departure, Kind};
use crate::history::{
    Account, Fact, Happening, History, Op, Purpose, Request, StepEnd, StepStart, Whom,
};

pub struct Logins<'h> {
    history: &'h History,
    tracks: BTreeMap<Account, Track<'h>>,
    /// The step that is running. Between steps it is a blank one.
    step: StepStart,
    /// The journal's number for the step of the last request.
    last_step: Option<usize>,
    store_is_locked: bool,
    /// While this is so, a correct client may fail a call or ask for a login.
    store_is_shut: bool,
    /// The request that was given each access token.
    issuers: HashMap<SecretId, &'h Request>,
    authorizations: Authorizations<'h>,
    refreshes: Refreshes<'h>,
}

impl<'h> Logins<'h> {
    pub fn new(history: &'h History) -> Self {
        Self {
            history,
            tracks: BTreeMap::new(),
            step: StepStart::default(),
            last_step: None,
            store_is_locked: false,
            store_is_shut: false,
            issuers: HashMap::new(),
            authorizations: Authorizations::default(),
            refreshes: Refreshes::default(),
        }
    }

    /// Takes the next fact, and returns the departures that it shows.
    pub fn apply(&mut self, fact: &'h Fact) -> Vec<Departure> {
        match fact {
            Fact::Began(step) => self.begin(step),
            Fact::Happened(happening, whom) => self.happen(*happening, whom),
            Fact::Sent(request) => return self.take(request),
            Fact::Ended(end) => return self.end(end),
        }
        Vec::new()
    }

    /// Why a correct client might need its user now, if it might.
    pub fn may_be_lost(&self, who: &Account) -> Option<Loss> {
        (self.tracks.get(who)).map_or(Some(Loss::NoLogin), |track| track.grant.loss())
    }

    /// The first departure of an account since it last stood well.
    ///
    /// Where the login may be lost, this includes a move that is wrong only if it was not. A scenario
    /// that says that a step must work knows more than the model, and takes such a move for its cause.
    pub fn cause(&self, who: &Account) -> Option<&Departure> {
        self.tracks.get(who)?.cause()
    }

    fn track(&mut self, who: &Account) -> &mut Track<'h> {
        let has_store = self.history.has_store;
        (self.tracks.entry(who.clone())).or_insert_with(|| Track::new(has_store))
    }

    fn begin(&mut self, step: &StepStart) {
        (self.step, self.last_step) = (step.clone(), Some(step.position));
        self.tracks.values_mut().for_each(Track::begin_step);
        for account in &step.accounts {
            let track = self.track(account);
            // The user asks for a new login, so what spoilt the old one explains nothing more.
            if step.purpose == Purpose::Login {
                track.close_all();
            }
        }
    }

    fn happen(&mut self, happening: Happening, whom: &Whom) {
        match happening {
            Happening::StoreLocked => self.store_is_locked = true,
            Happening::StoreShut => (self.store_is_locked, self.store_is_shut) = (true, true),
            Happening::StoreUnlocked => (self.store_is_locked, self.store_is_shut) = (false, false),
            Happening::Killed => self.refreshes.doubt_replies_of(self.last_step),
            _ => {}
        }
        for (account, track) in &mut self.tracks {
            let grant = track.held.as_ref().and_then(|held| held.login.issued.grant);
            let is_touched = match whom {
                Whom::Everyone => true,
                Whom::Accounts(accounts) => accounts.contains(account),
                Whom::Grants(grants) => grant.is_some_and(|grant| grants.contains(&grant)),
            };
            if is_touched {
                track.grant.make(Move::Happened(happening), self.last_step);
                if matches!(happening, Happening::Revoked | Happening::Removed) {
                    track.close_all();
                }
            }
        }
    }

    fn take(&mut self, request: &'h Request) -> Vec<Departure> {
        // An earlier attempt at a step, or what follows the last step, has no start of its own.
        if request.step != self.last_step {
            self.begin(&StepStart::default());
            self.last_step = request.step;
        }
        let mut found = Vec::from_iter(request.flaws.iter().filter(|flaw| flaw.is_proved).cloned());
        self.note_foreign_token(request);
        self.track(&request.account).close_refusals_like(request);
        found.extend(match &request.op {
            Op::Refresh { .. } => self.take_refresh(request),
            Op::Redeem { .. } | Op::Poll { .. } => self.take_redemption(request),
            _ => Vec::new(),
        });
        self.authorizations.take(request);
        found.extend(self.take_refusal(request));
        self.issuers
            .extend(request.issued.access.map(|token| (token, request)));
        let is_unsaved = self.store_is_locked && request.is_refresh() && request.is_ok();
        let track = self.track(&request.account);
        track.take(request);
        if let Some(unsaved) = store::spent_unsaved(request).filter(|_| is_unsaved) {
            track.open(unsaved, true);
        }
        found
    }

    fn take_refresh(&mut self, refresh: &'h Request) -> Vec<Departure> {
        let (has_store, is_locked) = (self.history.has_store, self.store_is_locked);
        let track =
            (self.tracks.entry(refresh.account.clone())).or_insert_with(|| Track::new(has_store));
        let found = self.refreshes.take(refresh, track, is_locked);
        match &found {
            Some(astray) if astray.kind == Kind::GuessedUrl => {
                track.open_until_mended(astray.clone(), refresh);
            }
            // A token that is dead already costs nothing more, and a server may bear with reuse.
            Some(stale) if stale.kind != Kind::DeadTokenKept && !refresh.is_ok() => {
                track.open(stale.clone(), refresh.cost_grant);
            }
            Some(_) | None => {}
        }
        Vec::from_iter(found)
    }

    fn take_redemption(&mut self, request: &'h Request) -> Vec<Departure> {
        let mut found = self.authorizations.redeem(request, self.step.purpose);
        let (step, history, is_shut) = (self.step.clone(), self.history, self.store_is_shut);
        let track = self.track(&request.account);
        if let Some(reuse) = found.iter().find(|found| found.kind == Kind::CodeReused) {
            track.open(reuse.clone(), request.cost_grant);
        }
        if !(request.is_login() && request.is_ok()) {
            return found;
        }
        let trouble = Trouble::UndueLogin(request);
        let is_undue = !is_shut && !track.grant.is_over() && omissions::is_call(&step, track);
        let omission = (is_undue && !track.has_named_cause())
            .then(|| omissions::find(track, &step, trouble, history))
            .flatten();
        found.extend(omission.clone().filter(|omission| omission.is_proved));
        track.open_for_step(omission);
        let cause = track.cause().filter(|_| is_undue).cloned();
        track.close_all();
        track.open_for_step(cause);
        for (account, other) in &mut self.tracks {
            if let Some(held) = other.held.as_mut().filter(|_| *account != request.account) {
                held.overtaken_by.get_or_insert(request);
            }
        }
        found
    }

    /// A refusal is the client's doing only while its login should work.
    fn take_refusal(&mut self, request: &'h Request) -> Option<Departure> {
        let blame = request.refusal()?.blame.as_ref()?;
        let asked_wrongly = self.token_for_other_resource(request);
        let track = self.track(&request.account);
        if request.is_refresh() && track.held.is_some() && track.grant.is_over() {
            return None;
        }
        track.open_until_mended(asked_wrongly.unwrap_or(blame).clone(), request);
        blame.is_proved.then(|| blame.clone())
    }

    /// The flaw of the request that asked for a token, if the resource refuses that token as not its own.
    fn token_for_other_resource(&self, refused: &Request) -> Option<&'h Departure> {
        if !refused.was_challenged() {
            return None;
        }
        let issuer = self.issuers.get(&refused.bearer?)?;
        (issuer.flaws.iter()).find(|flaw| flaw.kind == Kind::ResourceAltered)
    }

    /// The scan for leaks and the checks of users report such a token. Here it only explains a failure.
    fn note_foreign_token(&mut self, call: &Request) {
        let Some((token, owner)) = (call.bearer)
            .and_then(|token| Some((token, &self.issuers.get(&token)?.account)))
            .filter(|_| call.is_call())
        else {
            return;
        };
        let title = &call.title;
        if owner.resource != call.account.resource {
            let message = format!("{title} carried ‹{token}›, which is for the other server");
            let departure = call.departure(Kind::TokenOfOtherServer, message);
            self.track(&call.account).open(departure, false);
        } else if let [caller] = &self.step.accounts.clone()[..]
            && caller.user != owner.user
            && self.step.purpose == Purpose::Call
        {
            let (caller_name, owner) = (&caller.user, &owner.user);
            let message = format!("{caller_name}'s {title} carried ‹{token}›, which is {owner}'s");
            let departure = call.departure(Kind::TokenOfOtherUser, message);
            self.track(caller).open(departure, false);
        }
    }

    fn end(&mut self, end: &StepEnd) -> Vec<Departure> {
        let (step, mut found) = (&self.step, Vec::new());
        let all_sent = || self.tracks.values().flat_map(|track| &track.sent);
        let new_login = all_sent().copied().find(|sent| sent.is_login());
        let logins = claims::HadLogin {
            now: self.tracks.values().any(|track| !track.grant.is_over()),
            ever: !self.issuers.is_empty(),
        };
        let sent = Vec::from_iter(all_sent().copied());
        found.extend(claims::belied(step, end, &sent, logins));
        for (account, track) in &mut self.tracks {
            let is_own = step.accounts.contains(account);
            for excess in counts::excesses(step, track) {
                if excess.kind == Kind::ResendLoop {
                    track.open(excess.clone(), false);
                }
                found.push(excess);
            }
            if is_own && end.failed && step.purpose == Purpose::Call && !track.has_named_cause() {
                let omission = omissions::find(track, step, Trouble::Failure(end), self.history);
                found.extend(omission.clone().filter(|_| track.grant.loss().is_none()));
                track.open_for_step(omission);
            }
            if !step.accounts.is_empty() {
                let dropped = store::look(track, account, step, &end.store, new_login);
                found.extend(dropped.filter(|_| track.grant.loss().is_none()));
            }
            if is_own {
                track.previous = Some(Previous {
                    failed: end.failed,
                    was_cut_off: end.was_cut_off,
                    last: track.sent.last().copied(),
                });
            }
        }
        found
    }
}
