//! A whole history, taken through the model once.

use std::collections::{BTreeSet, HashMap};

use super::grant::Loss;
use super::logins::Logins;
use super::refreshes::tells_of_death;
use crate::departure::{Departure, Kind};
use crate::history::{Account, Fact, History, Request, StepEnd, StepStart};

/// How a client conducted itself in a run.
pub struct Conduct<'h> {
    pub history: &'h History,
    pub departures: Vec<Departure>,
    pub logins: Vec<SeenLogin<'h>>,
    steps: HashMap<usize, SeenStep<'h>>,
}

/// A login that brought tokens.
pub struct SeenLogin<'h> {
    pub request: &'h Request,
    /// True if its account had logged in before.
    pub is_repeat: bool,
    /// Why a correct client might have needed it.
    pub loss: Option<Loss>,
    pub cause: Option<Departure>,
}

pub struct SeenStep<'h> {
    pub start: &'h StepStart,
    pub end: Option<&'h StepEnd>,
    /// The requests of the step's own accounts, in its last attempt.
    pub requests: Vec<&'h Request>,
    /// What explains the step, if it failed.
    pub cause: Option<Departure>,
    /// Why a correct client might have needed its user, at some moment before the step's last fact.
    pub loss_during: Option<Loss>,
    pub loss_at_end: Option<Loss>,
}

impl<'h> Conduct<'h> {
    pub fn of(history: &'h History) -> Self {
        let mut conduct = Self {
            history,
            departures: Vec::new(),
            logins: Vec::new(),
            steps: HashMap::new(),
        };
        let (mut logins, mut step) = (Logins::new(history), None::<SeenStep<'h>>);
        let mut logged_in = BTreeSet::<&Account>::new();
        for fact in &history.facts {
            let loss_of = |logins: &Logins<'_>, step: &SeenStep<'_>| {
                (step.start.accounts.iter()).find_map(|account| logins.may_be_lost(account))
            };
            if let Some(step) = step.as_mut().filter(|_| !matches!(fact, Fact::Ended(_))) {
                step.loss_during = step.loss_during.or(loss_of(&logins, step));
            }
            let login = match fact {
                Fact::Sent(request) if request.is_login() => Some(&**request),
                _ => None,
            };
            let loss = login.and_then(|login| logins.may_be_lost(&login.account));
            conduct.departures.extend(logins.apply(fact));
            conduct.logins.extend(login.map(|request| SeenLogin {
                request,
                is_repeat: !logged_in.insert(&request.account),
                loss,
                cause: logins.cause(&request.account).cloned(),
            }));
            match (fact, &mut step) {
                (Fact::Began(start), _) => {
                    let seen = step.insert(SeenStep::new(start));
                    seen.loss_during = loss_of(&logins, seen);
                }
                (Fact::Sent(request), Some(step))
                    if step.start.accounts.contains(&request.account) =>
                {
                    step.requests.push(request);
                }
                (Fact::Ended(end), Some(seen)) => {
                    let causes = (seen.start.accounts.iter()).filter_map(|who| logins.cause(who));
                    seen.cause = causes.min_by_key(|cause| !cause.kind.names_bug()).cloned();
                    (seen.end, seen.loss_at_end) = (Some(end), loss_of(&logins, seen));
                    let ended = step.take().map(|seen| (seen.start.position, seen));
                    conduct.steps.extend(ended);
                }
                _ => {}
            }
        }
        conduct
    }

    pub fn step(&self, position: usize) -> Option<&SeenStep<'h>> {
        self.steps.get(&position)
    }

    pub fn departures_of(&self, kind: Kind) -> impl Iterator<Item = &Departure> {
        (self.departures.iter()).filter(move |departure| departure.kind == kind)
    }

    /// Whether any refresh was told that its token is dead.
    pub fn has_met_dead_token(&self) -> bool {
        self.history.requests().any(tells_of_death)
    }
}

impl<'h> SeenStep<'h> {
    fn new(start: &'h StepStart) -> Self {
        Self {
            start,
            end: None,
            requests: Vec::new(),
            cause: None,
            loss_during: None,
            loss_at_end: None,
        }
    }
}
