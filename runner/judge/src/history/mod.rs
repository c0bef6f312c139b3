//! The history of a run: what happened, in order, as plain typed values.
//!
//! Methods, headers and bodies are read here, once. The [model](crate::model) reads only these types.

mod account;
mod exchanges;
mod fact;
mod form;
mod refusals;
mod request;
mod steps;
mod told;
mod tolerated;

pub use account::Account;
pub use fact::{Claim, Fact, Happening, Purpose, StepEnd, StepStart, StoreLook, Whom};
pub use request::{Authorization, Callback, Document, Issued, Op, Outcome, Refusal, Request};

use crate::evidence::Evidence;
use steps::AFTER_STEPS;

#[derive(Debug, Clone, Default)]
pub struct History {
    pub facts: Vec<Fact>,
    /// True if a token was ever seen on disk, or if the disk is out of sight.
    pub has_store: bool,
    /// True if the stage is behind a proxy, so that a request which went around it is not seen.
    pub may_miss_requests: bool,
}

impl History {
    pub(crate) fn of(evidence: &Evidence<'_>) -> Self {
        let requests = exchanges::read(evidence)
            .map(|(seq, request)| ((seq, AFTER_STEPS), Fact::Sent(Box::new(request))));
        let mut facts = Vec::from_iter(steps::read(evidence).into_iter().chain(requests));
        facts.sort_by_key(|(place, _)| *place);
        Self {
            facts: facts.into_iter().map(|(_, fact)| fact).collect(),
            has_store: evidence.run.has_store() || evidence.run.steps_are_inferred,
            may_miss_requests: evidence.run.network.proxy,
        }
    }

    pub fn requests(&self) -> impl DoubleEndedIterator<Item = &Request> + Clone {
        self.facts.iter().filter_map(|fact| match fact {
            Fact::Sent(request) => Some(&**request),
            Fact::Began(_) | Fact::Happened(..) | Fact::Ended(_) => None,
        })
    }
}
