//! A run in a form that can be stored, and judged again with no client.

use authstage_scenarios::model::Scenario;
use serde::{Deserialize, Serialize};

use crate::control_run::ControlRun;
use crate::judgement::{Judgement, judge};
use crate::record::RunRecord;

/// Everything that the judge was given for one verdict. It holds the stage's secrets unredacted.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replay {
    /// The scenario as it ran, with the provider's settings and those that the survey chose.
    pub scenario: Scenario,
    pub record: RunRecord,
    /// The run on a healthy stage, if the verdict needed one.
    pub control: Option<RunRecord>,
}

impl Replay {
    /// The name of the file in a kept sandbox.
    pub const FILE: &str = "record.json";

    pub fn judge(&self) -> Judgement {
        let control = self.control.as_ref().map(ControlRun::of);
        judge(&self.scenario, &self.record, control.as_ref())
    }
}
