//! Why a client did not get to the end of what it was asked to do.

use authstage_judge::record::{Ending, SkipReason};

pub type Attempt<T = ()> = Result<T, StepError>;

#[derive(Debug)]
pub enum StepError {
    /// The client's doing, which goes into the record.
    Ended(Ending),
    /// The harness's own, which leaves the scenario without a verdict.
    Harness(anyhow::Error),
}

impl StepError {
    pub fn failed(why: impl Into<String>) -> Self {
        Self::Ended(Ending::Failed(why.into()))
    }

    /// The scenario can say nothing about this client.
    pub fn unmet(why: impl Into<String>) -> Self {
        Self::Ended(Ending::Inapplicable(SkipReason::unmet(why)))
    }
}

impl From<anyhow::Error> for StepError {
    fn from(error: anyhow::Error) -> Self {
        Self::Harness(error)
    }
}

pub fn ending_of(attempt: Attempt) -> anyhow::Result<Ending> {
    match attempt {
        Ok(()) => Ok(Ending::Done),
        Err(StepError::Ended(ending)) => Ok(ending),
        Err(StepError::Harness(error)) => Err(error),
    }
}

/// The first error of attempts that were made at once. The harness's own goes before the client's.
pub fn all_of(mut attempts: Vec<Attempt>) -> Attempt {
    attempts.sort_by_key(|attempt| !matches!(attempt, Err(StepError::Harness(_))));
    attempts.into_iter().collect()
}
