//! A record, with the facts that every check derives from it worked out once.

use std::ops::Deref;

use authstage_scenarios::model::{Step, StepKind};
use authstage_wire::{Actor, Exchange};

use crate::goal::shortfall;
use crate::owners::Owners;
use crate::record::{Ending, Exit, RunRecord, StepRecord};
use crate::traffic::{is_consent, issued_token, outcome, titled};
use crate::users::Users;

pub struct Evidence<'a> {
    pub run: &'a RunRecord,
    /// The requests of the client and the browser.
    pub exchanges: Vec<Exchange>,
    /// What the user posted from the consent page.
    pub consents: Vec<Exchange>,
    pub steps: Vec<TakenStep<'a>>,
    pub owners: Owners<'a>,
    pub users: Users,
}

/// A step's record, and what came of it.
pub struct TakenStep<'a> {
    record: &'a StepRecord,
    /// Why it did not reach its goal. A scenario may well want it not to.
    pub failure: Option<String>,
    /// A full journal dropped some of its requests, so how it went is not known.
    pub is_lost: bool,
}

impl<'a> Evidence<'a> {
    pub fn of(run: &'a RunRecord) -> Self {
        let all = Exchange::collect(&run.events).into_iter();
        let (consents, exchanges): (Vec<_>, Vec<_>) =
            (all.filter(|it| it.actor != Actor::Runner)).partition(is_consent);
        let lost = &run.lost_events;
        let ends = run.steps.iter().skip(1).map(|next| next.first_seq);
        let steps = (run.steps.iter().zip(ends.chain([u64::MAX]))).map(|(record, end)| {
            let is_lost = record.first_seq.max(lost.start) < end.min(lost.end);
            TakenStep {
                record,
                failure: shortfall(record, &exchanges).filter(|_| !is_lost),
                is_lost,
            }
        });
        Self {
            run,
            steps: steps.collect(),
            owners: Owners::of(&run.steps, &exchanges),
            users: Users::of(&exchanges),
            exchanges,
            consents,
        }
    }

    /// The step that the journal knows by this number.
    pub fn step(&self, position: Option<usize>) -> Option<&TakenStep<'a>> {
        let found = (self.steps).binary_search_by_key(&position?, |step| step.position);
        self.steps.get(found.ok()?)
    }

    /// The steps that were not left out. The record of one that was is blank, and shows nothing.
    pub fn performed(&self) -> impl DoubleEndedIterator<Item = &TakenStep<'a>> {
        (self.steps.iter()).filter(|step| step.ending != Ending::LeftOut)
    }

    /// The steps that worked with no fault and no complaint. Reaching the goal is not enough: a
    /// login may get its token and then report an error.
    pub fn untroubled(&self) -> impl Iterator<Item = &TakenStep<'a>> {
        self.steps.iter().filter(|step| {
            let mut here = (self.exchanges.iter()).filter(|it| it.step == Some(step.position));
            step.succeeded()
                && step.ending.complaint().is_none()
                && !step.exited_badly()
                && here.all(|it| it.faults.is_empty())
        })
    }

    pub fn first_failure(&self) -> Option<&TakenStep<'a>> {
        self.steps.iter().find(|step| step.failure.is_some())
    }

    /// The last reply before a request that a fault changed, with the change, as a clause.
    pub fn last_alteration(&self, before_seq: u64) -> Option<String> {
        let mut earlier = self.exchanges.iter().filter(|sent| sent.seq < before_seq);
        let altered = earlier.rfind(|sent| !sent.faults.is_empty())?;
        let of_steps = self.run.steps.iter().flat_map(|step| &step.faults);
        let mut armed = self.run.faults.iter().chain(of_steps);
        let fault = &armed
            .find(|armed| altered.faults.contains(&armed.id))?
            .fault;
        let title = titled(altered);
        Some(match &fault.patch {
            Some(patch) => format!("the reply to {title} had been altered ({})", patch.edits()),
            None => format!("{title} had got {}", outcome(altered)),
        })
    }

    /// Whether more than one user has had a task by the end of this step.
    pub fn has_met_two_users(&self, step: &TakenStep<'_>) -> bool {
        let so_far = self.performed().filter(|it| it.position <= step.position);
        let mut users = so_far
            .filter(|it| it.step().task().is_some())
            .flat_map(|it| it.step().users());
        users
            .next()
            .is_some_and(|first| users.any(|it| it != first))
    }

    pub fn got_token(&self) -> bool {
        self.exchanges.iter().any(issued_token)
    }
}

impl TakenStep<'_> {
    pub fn step(&self) -> &Step {
        &self.planned.step
    }

    pub fn kind(&self) -> StepKind {
        self.step().kind()
    }

    pub fn exited_badly(&self) -> bool {
        matches!(self.exit, Some(Exit::Code(code)) if code != 0)
    }

    pub fn succeeded(&self) -> bool {
        self.failure.is_none() && !self.is_lost && self.ending != Ending::LeftOut
    }
}

impl Deref for TakenStep<'_> {
    type Target = StepRecord;

    fn deref(&self) -> &StepRecord {
        self.record
    }
}
