//! The questions of the survey, and the scenarios that each bears on.

use std::collections::BTreeSet;

use authstage_scenarios::model::{Ability, Scenario, StepKind};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::plan::Plan;
use crate::plan::habits::Habit;
use crate::testbed::Common;

/// In the order in which they are asked.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    Reach,
    Port,
    Pause,
    Refresh,
    Store,
    StoreFiles,
}

pub type Questions = BTreeSet<Question>;

impl Question {
    pub fn text(self) -> &'static str {
        match self {
            Self::Reach => "with which server settings can the client log in and call?",
            Self::Port => "does the client need one callback port?",
            Self::Pause => "how long does the client pause?",
            Self::Refresh => "what makes the client refresh?",
            Self::Store => "does a login outlast a restart?",
            Self::StoreFiles => "from which files is a login read back?",
        }
    }

    /// The questions whose answers the trials for this one are fitted to.
    pub fn premises(self) -> &'static [Self] {
        match self {
            Self::Reach => &[],
            Self::Port | Self::Pause | Self::Refresh | Self::Store => &[Self::Reach],
            Self::StoreFiles => &[Self::Reach, Self::Refresh],
        }
    }

    /// The questions that the profile leaves open, for a client on the path of `plan`.
    pub fn all_for(common: &Common, plan: &Plan) -> Questions {
        let (spec, profile) = (&common.spec, &common.spec.profile);
        let is_open = |question: &Self| match question {
            Self::Reach | Self::Pause => true,
            Self::Port => !profile.serial && plan.shape.allows(Ability::Native),
            Self::Refresh => !profile.lacks.contains(&Ability::Refresh),
            Self::Store => profile.credentials.is_none() && !spec.keeps_nothing(),
            Self::StoreFiles => common.watching.absent.is_none() && !spec.keeps_nothing(),
        };
        Self::VARIANTS.iter().copied().filter(is_open).collect()
    }

    /// The questions whose answers a scenario is fitted to. They depend on nothing else that a run
    /// holds, and so neither does the scenario's verdict.
    pub fn bearing_on(common: &Common, scenario: &Scenario, plan: &Plan) -> Questions {
        let uses = |ability| {
            let mut steps = scenario.steps.iter();
            scenario.needs.contains(&ability)
                || steps
                    .any(|step| step.only_if == Some(ability) || step.needs().contains(&ability))
        };
        let uses_store = uses(Ability::Store) || Habit::MemoryOnly.bears_on(scenario);
        let mut questions = Self::all_for(common, plan);
        questions.retain(|question| match question {
            Self::Reach | Self::Port | Self::Pause => true,
            Self::Refresh => {
                scenario.has_step(StepKind::ProvokeRefresh) || uses(Ability::RefreshOn401)
            }
            Self::Store => uses_store,
            // Every scenario looks for leaks, and so must tell the store from other files.
            Self::StoreFiles => uses_store || common.spec.profile.credentials.is_none(),
        });
        questions
    }
}
