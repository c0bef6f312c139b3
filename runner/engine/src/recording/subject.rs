//! The client under test: fits scenarios to it, and records them and their control runs.

use std::sync::Arc;

use anyhow::anyhow;
use authstage_judge::record::{RunRecord, SkipReason};
use authstage_judge::{ControlRun, every_step_worked};
use authstage_scenarios::model::{
    Ability, Loaded, Provider, Scenario, ScenarioFile, StepKind, StepTable, Via,
};
use authstage_stage::stage::PROXIED_NAMES;

use super::control_runs::{Control, ControlRuns};
use super::recorder::{NoRecord, Recorded, Recorder, RunContext};
use crate::plan::adapt::Layers;
use crate::plan::habits::Habits;
use crate::plan::{Plan, holds_usual_port};
use crate::testbed::Common;

pub struct Subject {
    pub recorder: Recorder,
    /// A preset to put under every scenario that names none.
    provider: Option<Provider>,
    control_runs: ControlRuns,
}

/// A scenario as one client is to meet it.
#[derive(Clone)]
pub struct Fitted {
    /// With the settings that were put under it.
    pub loaded: Loaded,
    pub plan: Plan,
    /// Those that it was fitted to.
    pub habits: Habits,
}

impl Subject {
    pub fn new(recorder: Recorder, provider: Option<Provider>) -> Self {
        Self {
            recorder,
            provider,
            control_runs: ControlRuns::default(),
        }
    }

    pub fn common(&self) -> &Common {
        &self.recorder.common
    }

    pub fn fit(&self, written: &Loaded, habits: &Habits) -> Result<Fitted, SkipReason> {
        let layers = Layers {
            provider: self.provider.as_ref(),
            ..self.own_layers(habits)
        };
        self.plan(layers.adapt(written)?, habits)
    }

    /// A login and then `steps` on a healthy stage, with no provider's quirks. None if the client
    /// cannot take them.
    pub fn trial(&self, via: Via, steps: &[StepKind], habits: &Habits) -> Option<Fitted> {
        let mut file = ScenarioFile::healthy(via);
        let table = |kind: &StepKind| StepTable {
            only_if: Some(Ability::Connect),
            ..StepTable::new(*kind)
        };
        file.steps.splice(1.., steps.iter().map(table));
        let written = Loaded::generated("survey", &file).ok()?;
        let loaded = self.own_layers(habits).adapt(&written).ok()?;
        self.plan(loaded, habits).ok()
    }

    pub async fn record(
        &self,
        fitted: &Fitted,
        context: RunContext<'_>,
    ) -> Result<Recorded, NoRecord> {
        let mut plan = fitted.plan.clone();
        if holds_usual_port(&fitted.loaded.scenario) {
            plan.usual_port = self.usual_port(fitted, context.aside()).await?;
        }
        self.recorder.record(&fitted.loaded, &plan, context).await
    }

    /// The port to hold against the client. If its login fails, any will do: that failure is what matters.
    async fn usual_port(
        &self,
        fitted: &Fitted,
        context: RunContext<'_>,
    ) -> Result<Option<u16>, NoRecord> {
        let Some(login) = self.trial(fitted.plan.via, &[], &fitted.habits) else {
            return Ok(Some(0));
        };
        let recorded = self.recorder.record(&login.loaded, &login.plan, context);
        let record = recorded.await?.record;
        let port = (record.steps.iter()).find_map(|step| step.browsing.callback_port);
        Ok(port.or((!every_step_worked(&record)).then_some(0)))
    }

    /// The run that shows whether the client works on a scenario's stage made healthy.
    pub async fn control_run(
        &self,
        written: &Loaded,
        fitted: &Fitted,
        context: RunContext<'_>,
    ) -> Result<Control, NoRecord> {
        let broke = |error: anyhow::Error| {
            let error = error.context("no control run is possible");
            NoRecord::broken(&self.common().secrets, &error)
        };
        let (file, key) = self
            .control_file(&written.scenario, fitted)
            .map_err(broke)?;
        let scenario = file
            .typed()
            .map_err(|(_, bad)| broke(anyhow!(bad.problem)))?;
        let healthy = Loaded {
            scenario,
            ..written.clone()
        };
        let healthy = self.plan(healthy, &fitted.habits);
        let healthy = healthy.map_err(|skip| broke(anyhow!(skip.reason)))?;
        // Another scenario may already be making this control run, and need the job slot to finish it.
        context.slot.lend();
        let run = || async {
            let record = self.record(&healthy, context.aside()).await?.record;
            Ok(Control {
                run: ControlRun::of(&record),
                record: context.keep.then(|| Arc::new(record)),
            })
        };
        self.control_runs.get(key, run).await
    }

    /// Lets a trial of a login and a call stand for the first control run on the same stage.
    pub fn offer_as_control(&self, trial: &Fitted, record: RunRecord) {
        if let Ok((_, key)) = self.control_file(&trial.loaded.scenario, trial) {
            let control = Control {
                run: ControlRun::of(&record),
                record: Some(Arc::new(record)),
            };
            self.control_runs.offer(key, control);
        }
    }

    /// A scenario's control run, and a text that is the same for all whose control runs are.
    fn control_file(
        &self,
        written: &Scenario,
        fitted: &Fitted,
    ) -> anyhow::Result<(ScenarioFile, String)> {
        let file = (self.own_layers(&fitted.habits)).control_run(written, fitted.plan.via);
        let file = file.map_err(|why| anyhow!(why))?;
        let key = format!("{}{:?}", file.to_toml()?, fitted.habits);
        Ok((file, key))
    }

    fn own_layers<'a>(&'a self, habits: &'a Habits) -> Layers<'a> {
        Layers {
            spec: &self.common().spec,
            provider: None,
            habits,
        }
    }

    fn plan(&self, loaded: Loaded, habits: &Habits) -> Result<Fitted, SkipReason> {
        let common = self.common();
        let covers = |name| common.authority.check_covers(name).is_ok();
        if loaded.scenario.network.proxy && !PROXIED_NAMES.into_iter().all(covers) {
            return Err(SkipReason::unmet(
                "the CA of `--ca-cert` cannot sign for the `.test` names that this scenario uses",
            ));
        }
        let adapted = habits.adapted_in(&loaded.name);
        Ok(Fitted {
            plan: Plan::new(&loaded.scenario, &common.spec, !common.plain_http, &adapted)?,
            loaded,
            habits: habits.clone(),
        })
    }
}
