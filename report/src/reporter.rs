//! How a run tells its reports what is going on.

use std::io;

use serde::Serialize;

use crate::trace::Entry;
use crate::{Redacted, RunInfo, RunResult, ScenarioResult};

/// One moment of a run. Scenarios run in parallel, so theirs interleave.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Progress<'a> {
    RunStarted(&'a RunInfo),
    /// The survey of the client has come to a question.
    Surveying {
        question: &'static str,
    },
    ScenarioStarted {
        name: &'a Redacted,
    },
    /// Something happened on a scenario's stage; see [`Trace::record`](crate::Trace::record).
    Traced {
        name: &'a Redacted,
        entry: &'a Entry,
    },
    ScenarioFinished(&'a ScenarioResult),
    RunFinished(&'a RunResult),
}

/// Follows a run and writes one report of it.
pub trait Reporter: Send {
    /// Writes whatever `progress` adds to the report.
    fn report(&mut self, progress: Progress<'_>) -> io::Result<()>;

    /// Reports a run that is already over.
    fn replay(&mut self, run: &RunResult) -> io::Result<()> {
        self.report(Progress::RunStarted(&run.info))?;
        for scenario in &run.scenarios {
            self.report(Progress::ScenarioStarted {
                name: &scenario.name,
            })?;
            self.report(Progress::ScenarioFinished(scenario))?;
        }
        self.report(Progress::RunFinished(run))
    }
}

impl Reporter for Vec<Box<dyn Reporter>> {
    /// Tells every reporter, even after one has failed, and returns the first error.
    fn report(&mut self, progress: Progress<'_>) -> io::Result<()> {
        let outcomes: Vec<_> = self.iter_mut().map(|each| each.report(progress)).collect();
        outcomes.into_iter().collect()
    }
}
