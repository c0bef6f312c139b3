//! What the client and the user did, as the traffic suggests it.

use std::collections::BTreeMap;

use authstage_judge::live::Milestone;
use authstage_judge::traffic::callback_of;
use authstage_judge::traffic::{is_refresh, uses_login, went_badly};
use authstage_scenarios::model::{ServerAction, StepKind};
use authstage_wire::placeholder::Values;
use authstage_wire::{Endpoint, Exchange, Fault};

use super::faults::for_step;
use crate::serve::control_log::ControlLog;

/// One thing that happened, with no word on whether it should have.
pub enum Act {
    Control(ServerAction),
    Login(Attempt),
    Call(Attempt),
    /// A login that came back with no use, and the edits to a good callback that make it so.
    Denial(BTreeMap<String, String>),
    WrongState,
}

#[derive(Default)]
pub struct Attempt {
    /// Those that it met, counted from its start.
    pub faults: Vec<Fault>,
    pub has_refreshed: bool,
}

pub fn infer(exchanges: &[Exchange], log: &ControlLog, values: Values) -> Vec<Act> {
    let mut script = Script {
        log,
        values,
        acts: Vec::new(),
        open: Vec::new(),
    };
    let mut actions = log.actions.iter().peekable();
    for exchange in exchanges {
        if (script.open.last()).is_some_and(|last| last.step != exchange.step) {
            script.give_up();
        }
        while let Some((_, action)) = actions.next_if(|(seq, _)| *seq <= exchange.seq) {
            script.acts.push(Act::Control(*action));
        }
        script.request(exchange);
    }
    script.give_up();
    script.acts
}

/// The acts so far, and the requests of the one that is not yet over.
struct Script<'a> {
    log: &'a ControlLog,
    values: Values,
    acts: Vec<Act>,
    open: Vec<&'a Exchange>,
}

impl<'a> Script<'a> {
    fn request(&mut self, exchange: &'a Exchange) {
        self.open.push(exchange);
        let Some(milestone) = Milestone::of(exchange) else {
            return;
        };
        if milestone != Milestone::Called {
            self.end_call_before_login();
        }
        match milestone {
            Milestone::LoggedIn => self.succeed(StepKind::Login),
            Milestone::Called => self.succeed(StepKind::Call),
            Milestone::Denied => self.acts.push(denial(exchange)),
            Milestone::WrongState => self.acts.push(Act::WrongState),
        }
        self.open.clear();
    }

    /// A login may be how a client ends a call that failed.
    fn end_call_before_login(&mut self) {
        let calling = self.open.iter().rposition(|it| uses_login(it));
        let login = self.open.split_off(calling.map_or(0, |last| last + 1));
        self.give_up();
        self.open = login;
    }

    /// Ends the open act, which did not get as far as a token or a tool's reply.
    fn give_up(&mut self) {
        let any = |test: fn(&Exchange) -> bool| self.open.iter().any(|it| test(it));
        let has_begun = self.acts.iter().any(|it| !matches!(it, Act::Control(_)));
        let is_login = any(|it| it.request.endpoint == Endpoint::Authorize) || !has_begun;
        match self.open.iter().rfind(|it| uses_login(it)) {
            Some(last) if went_badly(last) || is_refresh(last) => self.close(StepKind::Call),
            Some(_) if any(|it| is_refresh(it) || !it.faults.is_empty()) => {
                self.succeed(StepKind::Call);
            }
            Some(_) => self.open.clear(),
            None if is_login && any(went_badly) => self.close(StepKind::Login),
            // A client that has dropped its tokens comes with none.
            None if !is_login && any(|it| it.status() == Some(401)) => self.close(StepKind::Call),
            None => {}
        }
    }

    fn succeed(&mut self, kind: StepKind) {
        // Only a 401 must be got over at once. After anything else, this may be a second try.
        let stumbled =
            |it: &&Exchange| !it.faults.is_empty() && went_badly(it) && it.status() != Some(401);
        if self.open.iter().any(stumbled) {
            self.close(kind);
        }
        self.close(kind);
    }

    fn close(&mut self, kind: StepKind) {
        let requests = std::mem::take(&mut self.open);
        let faults = self.log.faults.iter();
        let attempt = Attempt {
            faults: faults
                .filter_map(|(id, it)| for_step(*id, it, &self.values, &requests))
                .collect(),
            has_refreshed: requests.iter().any(|it| is_refresh(it)),
        };
        self.acts.push(match kind {
            StepKind::Login => Act::Login(attempt),
            _ => Act::Call(attempt),
        });
    }
}

fn denial(exchange: &Exchange) -> Act {
    let denied = || BTreeMap::from([("error".into(), "access_denied".into())]);
    let mut edits = callback_of(exchange).unwrap_or_else(denied);
    if edits.remove("code").is_none() {
        edits.insert("code".into(), String::new());
    }
    edits.retain(|name, _| name == "code" || name == "error");
    Act::Denial(edits)
}
