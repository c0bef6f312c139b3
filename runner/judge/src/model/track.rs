//! What the model keeps for one account.

use std::collections::HashSet;
use std::mem::discriminant;

use authstage_wire::{SecretId, Standing};

use super::grant::{Grant, Loss, Move};
use crate::departure::Departure;
use crate::history::{Op, Outcome, Request};

pub struct Track<'h> {
    pub grant: Grant,
    pub held: Option<Held<'h>>,
    /// The account's requests in this step.
    pub sent: Vec<&'h Request>,
    /// How the account's last task ended.
    pub previous: Option<Previous<'h>>,
    /// The departures since the account last stood well, in order.
    open: Vec<Open<'h>>,
}

/// The last login, and what has become of its tokens.
pub struct Held<'h> {
    pub login: &'h Request,
    pub last_refresh: Option<&'h Request>,
    /// Every token of the login and of its refreshes.
    pub tokens: HashSet<SecretId>,
    pub was_used: bool,
    /// True if the access token of the last refresh has been sent to the resource.
    pub has_used_newest: bool,
    /// Another account's login, if these tokens have not been used since.
    pub overtaken_by: Option<&'h Request>,
    /// Those of the tokens that the store had at the last look.
    pub stored: HashSet<SecretId>,
    /// None until the store has had a refresh token of this login, and then whether it still does.
    pub keeps_refresh_token: Option<bool>,
}

pub struct Previous<'h> {
    pub failed: bool,
    pub was_cut_off: bool,
    pub last: Option<&'h Request>,
}

struct Open<'h> {
    departure: Departure,
    /// True if the departure spoilt the login, so that it explains failures in later steps too.
    lasts: bool,
    /// The request that was refused, if another of its kind can still make up for it.
    refused: Option<&'h Request>,
}

impl<'h> Track<'h> {
    pub fn new(has_store: bool) -> Self {
        Self {
            grant: Grant::new(has_store),
            held: None,
            sent: Vec::new(),
            previous: None,
            open: Vec::new(),
        }
    }

    /// The first open departure that names a bug, or else the first that says where the client stopped.
    pub fn cause(&self) -> Option<&Departure> {
        let mut open = self.open.iter().map(|open| &open.departure);
        let named = open.clone().find(|departure| departure.kind.names_bug());
        named.or(open.next())
    }

    pub fn has_named_cause(&self) -> bool {
        self.cause().is_some_and(|cause| cause.kind.names_bug())
    }

    /// Opens a departure that explains a failure of this step, and if it `lasts`, of later ones.
    pub fn open(&mut self, departure: Departure, lasts: bool) {
        // Only the first of a kind can be a cause, and a loop would add them without end.
        let is_known = |open: &Open<'_>| {
            open.departure.kind == departure.kind && open.lasts >= lasts && open.refused.is_none()
        };
        if !self.open.iter().any(is_known) {
            self.open.push(Open {
                departure,
                lasts,
                refused: None,
            });
        }
    }

    pub fn open_for_step(&mut self, departure: Option<Departure>) {
        if let Some(departure) = departure {
            self.open(departure, false);
        }
    }

    /// Opens a departure that stays open until a later request of the same kind is answered.
    pub fn open_until_mended(&mut self, departure: Departure, refused: &'h Request) {
        self.open.push(Open {
            departure,
            lasts: !refused.is_call(),
            refused: Some(refused),
        });
    }

    /// Makes the departure that explains this step explain later ones too.
    pub fn let_cause_last(&mut self) {
        let named = (self.open.iter_mut()).find(|open| open.departure.kind.names_bug());
        named.into_iter().for_each(|open| open.lasts = true);
    }

    /// Closes the refusals that this request tries again.
    pub fn close_refusals_like(&mut self, request: &Request) {
        // A client that has no login to lose may try a refresh, and then go on to log in.
        let goes_on = self.grant.is_over() && !request.is_call();
        let is_alike = |refused: &Request| {
            discriminant(&refused.op) == discriminant(&request.op)
                || (goes_on && refused.is_refresh())
        };
        self.open.retain(|open| !open.refused.is_some_and(is_alike));
    }

    pub fn close_all(&mut self) {
        self.open.clear();
    }

    pub fn begin_step(&mut self) {
        self.sent.clear();
        self.open.retain(|open| open.lasts);
    }

    /// Moves the grant and its tokens on by one request.
    pub fn take(&mut self, request: &'h Request) {
        let next = self.move_of(request);
        let brought_tokens = request.issued.access.is_some();
        let faulted = (request.is_faulted && !brought_tokens).then_some(Move::Faulted);
        for next in next.into_iter().chain(faulted) {
            self.grant.make(next, request.step);
        }
        if request.is_login() && request.is_ok() {
            self.held = Some(Held::of(request));
        }
        if let Some(held) = &mut self.held {
            held.take(request);
        }
        if request.is_refresh() && request.is_ok() {
            (self.open).retain(|open| open.departure.step == request.step);
            self.open.iter_mut().for_each(|open| open.lasts = false);
        }
        self.sent.push(request);
    }

    fn move_of(&self, request: &Request) -> Option<Move> {
        let can_refresh = request.issued.refresh.is_some();
        match &request.outcome {
            Outcome::Ok if request.is_login() => Some(Move::LoggedIn { can_refresh }),
            Outcome::Ok if request.is_refresh() => Some(Move::Refreshed),
            _ if request.is_login() || (request.is_refresh() && can_refresh) => {
                Some(Move::Lost(Loss::ReplyLost))
            }
            Outcome::Refused(refusal) if request.is_refresh() => {
                let is_made_up = refusal.own_error.is_none() && request.is_faulted;
                let has_run_out = request.standing == Some(Standing::Expired);
                (is_made_up || has_run_out).then_some(Move::Lost(Loss::RefreshRefused))
            }
            _ if request.had_token_refused() => Some(self.move_after_401(request)),
            _ => None,
        }
    }

    /// A 401 calls for a refresh, unless the token was new or the refusal made up.
    fn move_after_401(&self, request: &Request) -> Move {
        // A new token that is revoked is not the stage's doing: the client reused a refresh token.
        let has_expired = request.standing == Some(Standing::Expired);
        let is_final =
            (self.has_new_token(request) && has_expired) || !request.was_refused_by_server();
        // The stream is optional, so its refusal says nothing of the login.
        match is_final && request.op != Op::Stream {
            true => Move::Lost(Loss::Refused),
            false => Move::Challenged(request.id),
        }
    }

    /// Whether a request bears a token that was issued in this step.
    pub fn has_new_token(&self, request: &Request) -> bool {
        let issues_it = |earlier: &&Request| earlier.issued.access == request.bearer;
        request.bearer.is_some() && self.sent.iter().rev().any(issues_it)
    }
}

impl<'h> Held<'h> {
    fn of(login: &'h Request) -> Self {
        Self {
            login,
            last_refresh: None,
            tokens: HashSet::new(),
            was_used: false,
            has_used_newest: false,
            overtaken_by: None,
            stored: HashSet::new(),
            keeps_refresh_token: None,
        }
    }

    fn take(&mut self, request: &'h Request) {
        let issued = [request.issued.access, request.issued.refresh];
        self.tokens.extend(issued.into_iter().flatten());
        if request.is_refresh() {
            (self.last_refresh, self.has_used_newest) = (Some(request), false);
        }
        let newest = self.last_refresh.and_then(|refresh| refresh.issued.access);
        self.has_used_newest |= newest.is_some() && request.bearer == newest;
        if request.is_refresh()
            || request
                .bearer
                .is_some_and(|token| self.tokens.contains(&token))
        {
            (self.was_used, self.overtaken_by) = (true, None);
        }
    }
}
