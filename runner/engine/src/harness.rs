//! Runs one scenario on one client: plan, take the steps, gather the record, have it judged.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use authstage_certs::Authority;
use authstage_judge::record::{SkipReason, StepRecord};
use authstage_judge::traffic::was_reached;
use authstage_judge::{
    ControlRun, Diagnosis, Judgement, Secrets, blank_result, judge, skipped_result,
};
use authstage_report::{Note, Redacted, ScenarioResult};
use authstage_sandbox::{Environment, Trust};
use authstage_scenarios::model::{Ability, Loaded, Provider, Via};
use authstage_stage::stage::PROXIED_NAMES;
use tokio_util::sync::CancellationToken;

use crate::machine::slot::{RunningClients, Slot};
use crate::plan::adapt::{Layers, refresh_withheld};
use crate::plan::habits::Habits;
use crate::plan::{Plan, holds_usual_port};
use crate::profile::spec::ClientSpec;
use crate::recording::control_runs::{Control, ControlRuns};
use crate::recording::follow::Follower;
use crate::recording::proxy_proof::ProxyProof;
use crate::recording::recorder::{NoRecord, Recorded, Recorder, RunContext};
use crate::survey::trials::Trials;
use crate::survey::{Question, Survey, is_store_unclear, lost_its_port, questions};
use crate::testbed::Common;
use crate::testbed::watching::Watching;

/// How a run treats every scenario.
#[derive(Debug, Clone)]
pub struct Options {
    /// How long one step may take.
    pub timeout: Duration,
    /// Serves plain HTTP on loopback.
    pub plain_http: bool,
    /// Leaves each sandbox in place.
    pub keep: bool,
    pub watching: Watching,
    /// A preset to put under every scenario that names none.
    pub provider: Option<&'static Provider>,
}

/// A scenario's result, with what its caller needs in order to go on.
#[derive(Debug, Default)]
pub struct ScenarioRun {
    pub result: ScenarioResult,
    /// Why the client never got a token, if it failed for that reason.
    pub diagnosis: Option<Diagnosis>,
    /// The faults of steps that fired, each as the index of its step and its own.
    pub fired: Vec<(usize, usize)>,
    pub client_version: Option<Redacted>,
}

impl ScenarioRun {
    fn of(result: ScenarioResult) -> Self {
        Self {
            result,
            ..Self::default()
        }
    }
}

/// One client, ready to be put through scenarios.
pub struct Harness {
    pub options: Options,
    recorder: Recorder,
    survey: Survey,
    control_runs: ControlRuns,
    as_service: Option<Box<Harness>>,
}

impl Harness {
    /// `secrets` are those that the scenarios state. They are redacted in all that it gives out.
    pub fn new(
        spec: ClientSpec,
        options: Options,
        authority: Authority,
        own_binary: PathBuf,
        secrets: Secrets,
    ) -> anyhow::Result<Self> {
        Self::sharing(
            spec,
            options,
            authority.into(),
            own_binary,
            secrets.into(),
            CancellationToken::new(),
        )
    }

    fn sharing(
        mut spec: ClientSpec,
        options: Options,
        authority: Arc<Authority>,
        own_binary: PathBuf,
        secrets: Arc<Secrets>,
        interrupt: CancellationToken,
    ) -> anyhow::Result<Self> {
        let as_service = spec.as_service.take().map(|spec| {
            Self::sharing(
                *spec,
                options.clone(),
                authority.clone(),
                own_binary.clone(),
                secrets.clone(),
                interrupt.clone(),
            )
            .map(Box::new)
        });
        let trust = Trust::start_writing(authority.ca_pem()).with_context(|| {
            format!(
                "cannot write the CA under {}",
                std::env::temp_dir().display()
            )
        })?;
        let mut environment = Environment::inherited();
        trust.offer(&mut environment);
        Ok(Self {
            recorder: Recorder {
                timeout: options.timeout,
                interrupt,
                running_clients: RunningClients::default(),
                proxy_proof: ProxyProof::default(),
                common: Common {
                    values: spec
                        .values(&own_binary)
                        .with("ca", trust.ca_file().to_string_lossy()),
                    spec: Arc::new(spec),
                    own_binary,
                    authority,
                    plain_http: options.plain_http,
                    watching: options.watching.clone(),
                    environment,
                    trust,
                    secrets,
                },
            },
            options,
            survey: Survey::default(),
            control_runs: ControlRuns::default(),
            as_service: as_service.transpose()?,
        })
    }

    /// Ends the scenarios that are running, cleanly and with no result.
    pub fn interrupt(&self) -> &CancellationToken {
        &self.recorder.interrupt
    }

    pub fn client(&self) -> &Arc<ClientSpec> {
        &self.recorder.common.spec
    }

    /// The secrets that the scenarios state.
    pub fn secrets(&self) -> &Secrets {
        &self.recorder.common.secrets
    }

    /// Redacts text that came from no stage, such as a name or a command line.
    pub fn redact(&self, text: impl AsRef<[u8]>) -> Redacted {
        self.recorder.common.secrets.redact(text)
    }

    /// None if the run was interrupted. A failure of the harness is a result too.
    pub async fn run(
        &self,
        loaded: &Loaded,
        seed: u64,
        slot: &Slot,
        follower: Option<Follower<'_>>,
        user_pause: Duration,
    ) -> Option<ScenarioRun> {
        let started = Instant::now();
        let context = RunContext {
            seed,
            slot,
            follower,
            keep: self.options.keep,
            user_pause,
        };
        let mut run = match self.taking(loaded).try_run(loaded, context).await {
            Ok(run) => run,
            Err(NoRecord::Interrupted) => return None,
            Err(NoRecord::Broken(reason)) => self.broken(loaded, reason),
        };
        run.result.duration_ms = started.elapsed().as_millis() as u64;
        Some(run)
    }

    /// The harness to run a scenario on: that of the client as a service, if the scenario needs one.
    fn taking(&self, loaded: &Loaded) -> &Self {
        let of_steps = loaded.scenario.steps.iter().flat_map(|step| step.needs());
        let mut needs = of_steps.chain(loaded.scenario.needs.iter().copied());
        let needs_service = needs.any(|need| matches!(need, Ability::Users | Ability::Web));
        self.as_service
            .as_deref()
            .filter(|_| needs_service)
            .unwrap_or(self)
    }

    /// Why the client is not run again, if it has a fixed URL and went around the proxy.
    pub fn bypass(&self) -> Option<&Diagnosis> {
        self.recorder.proxy_proof.bypass()
    }

    pub(crate) fn broken(&self, loaded: &Loaded, reason: Redacted) -> ScenarioRun {
        ScenarioRun::of(ScenarioResult {
            reason: Some(reason),
            ..blank_result(loaded, &self.recorder.common.secrets)
        })
    }

    /// Runs a scenario, and again if that leads the survey to a habit which was in its way,
    /// or if chance took its port.
    async fn try_run(
        &self,
        written: &Loaded,
        context: RunContext<'_>,
    ) -> Result<ScenarioRun, NoRecord> {
        let mut habits = self.survey.habits(Some(context.slot)).await;
        let mut may_be_chance = true;
        loop {
            let layers = self.layers(&habits);
            let planned = layers
                .adapt(written)
                .and_then(|loaded| Ok((self.plan(&loaded, &habits)?, loaded)));
            let (mut plan, loaded) = match planned {
                Ok(planned) => planned,
                Err(skip) => {
                    return Ok(ScenarioRun::of(skipped_result(
                        written,
                        &skip,
                        self.secrets(),
                    )));
                }
            };
            let via = plan.via;
            if holds_usual_port(&loaded.scenario) {
                let mut trials = Trials {
                    recorder: &self.recorder,
                    via,
                    context: context.aside(),
                    habits: habits.clone(),
                };
                plan.usual_port = trials.run(&[], &[]).await?.usual_port();
            }
            let recorded = self.recorder.record(&loaded, plan, context).await?;
            self.survey.note_ports(&recorded.record);
            let mut judgement = judge(&loaded.scenario, &recorded.record, None);
            if let Some(bypass) = self.bypass() {
                let said = recorded
                    .record
                    .outputs
                    .iter()
                    .filter_map(|output| output.shown.tail.lines().last());
                let said = String::from_iter(said.map(|line| format!("; it said: {line}")));
                return Ok(self.broken(written, self.redact(format!("{}{said}", bypass.seen))));
            }
            let mut control_record = None;
            if judgement.needs_control {
                let control = self.control_run(written, layers, via, context).await?;
                judgement = judge(&loaded.scenario, &recorded.record, Some(&control.run));
                control_record = control.record;
            }
            let mut raised = questions(
                self.client(),
                &loaded.scenario,
                &recorded.record,
                &judgement,
            );
            raised.retain(|question| {
                *question != Question::Port || self.recorder.running_clients.has_overlapped()
            });
            let learned = match raised.is_empty() {
                true => habits.clone(),
                false => {
                    self.survey
                        .answer(&raised, &self.recorder, via, context)
                        .await?
                }
            };
            if learned == habits
                && !(lost_its_port(&loaded.scenario, &recorded.record, &judgement)
                    && std::mem::take(&mut may_be_chance))
            {
                if let Some(skip) =
                    refresh_withheld(&written.scenario, &loaded.scenario, &judgement)
                {
                    return Ok(ScenarioRun::of(skipped_result(
                        written,
                        &skip,
                        self.secrets(),
                    )));
                }
                let adapted = layers.bearing_on(&written.scenario);
                let adapted = adapted.filter(|habit| habit.about().owner != Some(&written.name));
                judgement.notes.extend(adapted.map(|habit| Note::Adapted {
                    how: self.redact(habit.describe()),
                }));
                if let Err(error) = recorded.keep(&loaded.scenario, control_record.as_deref()) {
                    let note = format!("the record could not be kept: {error}");
                    judgement.notes.push(self.redact(note).into());
                }
                return Ok(write_up(&loaded, &recorded, judgement));
            }
            habits = learned;
            recorded.discard();
        }
    }

    /// Answers every question of the survey, and then records a scenario without judging it.
    pub async fn survey_and_record(
        &self,
        written: &Loaded,
        via: Via,
        slot: &Slot,
    ) -> Result<Recorded, NoRecord> {
        let context = RunContext {
            seed: 0,
            slot,
            follower: None,
            keep: self.options.keep,
            user_pause: Duration::ZERO,
        };
        let record = async |habits: &Habits| {
            let unfit = |skip: SkipReason| NoRecord::Broken(self.redact(skip.reason));
            let loaded = self.layers(habits).adapt(written).map_err(unfit)?;
            let plan = self.plan(&loaded, habits).map_err(unfit)?;
            self.recorder.record(&loaded, plan, context).await
        };
        // A client that reaches nothing has no habit to find, and each try may take a whole timeout.
        let first = record(&Habits::default()).await?;
        if !was_reached(&first.record.events) {
            return Ok(first);
        }
        let mut all = vec![Question::Port, Question::Refresh, Question::Store];
        all.extend(is_store_unclear(self.client(), &first.record).then_some(Question::StoreFiles));
        let habits = self
            .survey
            .answer(&all, &self.recorder, via, context)
            .await?;
        if habits == Habits::default() {
            return Ok(first);
        }
        first.discard();
        record(&habits).await
    }

    /// Why the profile alone rules a scenario out, if it does.
    pub fn why_skipped(&self, written: &Loaded) -> Option<SkipReason> {
        let (habits, harness) = (Habits::default(), self.taking(written));
        let loaded = harness.layers(&habits).adapt(written);
        loaded
            .and_then(|loaded| harness.plan(&loaded, &habits))
            .err()
    }

    /// What the survey has found so far.
    pub async fn habits(&self) -> Habits {
        self.survey.habits(None).await
    }

    fn layers<'a>(&'a self, habits: &'a Habits) -> Layers<'a> {
        Layers {
            spec: self.client(),
            provider: self.options.provider,
            habits,
        }
    }

    fn plan(&self, loaded: &Loaded, habits: &Habits) -> Result<Plan, SkipReason> {
        let covers = |name| self.recorder.common.authority.check_covers(name).is_ok();
        if loaded.scenario.network.proxy && !PROXIED_NAMES.into_iter().all(covers) {
            return Err(SkipReason::unmet(
                "the CA of `--ca-cert` cannot vouch for the `.test` names behind the proxy",
            ));
        }
        Plan::new(
            &loaded.scenario,
            self.client(),
            !self.options.plain_http,
            &habits.adapted_in(&loaded.name),
        )
    }

    async fn control_run(
        &self,
        written: &Loaded,
        layers: Layers<'_>,
        via: Via,
        context: RunContext<'_>,
    ) -> Result<Control, NoRecord> {
        let broke = |error: anyhow::Error| {
            NoRecord::broken(self.secrets(), &error.context("no control run is possible"))
        };
        let file = layers.control_run(&written.scenario, via);
        let file = file.map_err(|why| broke(anyhow!(why)))?;
        // The habits are part of the key, since a control run that failed before one was known may work now.
        let settings = file.to_toml().map_err(|error| broke(error.into()))?;
        let settings = format!("{settings}{:?}", layers.habits.found);
        let healthy = Loaded {
            scenario: file
                .typed()
                .map_err(|(_, bad)| broke(anyhow!(bad.problem)))?,
            ..written.clone()
        };
        // Another scenario may already be making this control run, and need the job slot to finish it.
        context.slot.lend();
        let run = || async {
            let plan = self
                .plan(&healthy, layers.habits)
                .map_err(|skip| broke(anyhow!(skip.reason)))?;
            let recorded = self
                .recorder
                .record(&healthy, plan, context.aside())
                .await?;
            Ok(Control {
                run: ControlRun::of(&recorded.record),
                record: context.keep.then(|| Arc::new(recorded.record)),
            })
        };
        self.control_runs.get(settings, run).await
    }
}

fn write_up(loaded: &Loaded, recorded: &Recorded, mut judgement: Judgement) -> ScenarioRun {
    let Recorded {
        record,
        kept_sandbox,
    } = recorded;
    ScenarioRun {
        diagnosis: judgement.diagnosis.take(),
        result: ScenarioResult {
            kept_sandbox: (kept_sandbox.as_ref())
                .map(|path| record.secrets.redact(path.display().to_string())),
            ..judgement.into_result(loaded, record)
        },
        fired: record.steps.iter().flat_map(fired_faults).collect(),
        client_version: record.client_version(),
    }
}

fn fired_faults(step: &StepRecord) -> impl Iterator<Item = (usize, usize)> {
    let fired = step
        .faults
        .iter()
        .enumerate()
        .filter(|(_, armed)| armed.fired);
    fired.map(|(index, _)| (step.planned.index, index))
}
