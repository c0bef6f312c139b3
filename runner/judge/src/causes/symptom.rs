//! A failure that is to be explained, and the part of the trace that leads to it.

use authstage_wire::Exchange;

use crate::evidence::{Evidence, TakenStep};

/// Something that went wrong for the user: a step failed, or a login that was not due took place.
#[derive(Clone, Copy)]
pub struct Symptom<'a> {
    pub evidence: &'a Evidence<'a>,
    pub step: &'a TakenStep<'a>,
    /// The exchange that completed the login, if that is what went wrong.
    pub login: Option<&'a Exchange>,
    /// The client has been seen to get through such a step, so its profile will do.
    pub has_worked: bool,
}

impl<'a> Symptom<'a> {
    /// Everything up to it.
    pub(super) fn before(self) -> &'a [Exchange] {
        let all = &self.evidence.exchanges[..];
        let is_past = |it: &Exchange| match self.login {
            Some(login) => it.seq < login.seq,
            None => it.seq < self.step.first_seq || self.is_in_step(it),
        };
        &all[..all.iter().rposition(is_past).map_or(0, |last| last + 1)]
    }

    /// Those of them that are of its step.
    pub(super) fn in_step(self) -> impl DoubleEndedIterator<Item = &'a Exchange> + Clone {
        self.before().iter().filter(move |it| self.is_in_step(it))
    }

    /// Whether the client was given an id to use in place of a registration.
    pub(super) fn has_client_id(self) -> bool {
        !self.evidence.run.values.get("client_id").is_empty()
    }

    pub(super) fn is_in_step(self, exchange: &Exchange) -> bool {
        exchange.step == Some(self.step.position)
    }
}
