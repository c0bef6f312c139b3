//! One client, ready to be surveyed and then put through scenarios.

mod examining;
pub mod running;
mod shown;
pub mod surveying;
pub mod together;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use authstage_certs::Authority;
use authstage_judge::record::SkipReason;
use authstage_judge::{Diagnosis, Secrets};
use authstage_report::Redacted;
use authstage_sandbox::{Environment, Trust, private_folder};
use authstage_scenarios::model::{Ability, Loaded, Provider, Via};
use parking_lot::Mutex;
use strum::VariantArray;
use tokio_util::sync::CancellationToken;

use crate::desktop::Installed;
use crate::machine::slot::RunningClients;
use crate::plan::habits::Habits;
use crate::profile::spec::ClientSpec;
use crate::recording::proxy_proof::ProxyProof;
use crate::recording::recorder::{NoRecord, Recorder};
use crate::recording::subject::Subject;
use crate::survey::answers::{Answers, Program, Survey};
use crate::survey::question::{Question, Questions};
use crate::survey::surveyor::{Case, Opening};
use crate::testbed::Common;
use crate::testbed::debugger::Debugger;
use crate::testbed::watching::Watching;
use shown::Shown;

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
    pub debugger: Option<Debugger>,
    /// A preset to put under every scenario that names none.
    pub provider: Option<Provider>,
}

pub struct Harness {
    pub options: Options,
    own: Arc<Subject>,
    /// The same client as a web application, for the scenarios that only one can take.
    as_service: Option<Arc<Subject>>,
    /// One for each [`Program`]. It is set before the first scenario is planned, and never changes.
    surveys: [OnceLock<Surveyed>; Program::VARIANTS.len()],
    /// Each is taken by the first run of its scenario.
    openings: Mutex<Vec<Opening>>,
    /// What `doctor` has asked so far. It plans no scenario for a verdict.
    examined: Mutex<Answers>,
    shown: Shown,
}

/// The finished survey of one program.
struct Surveyed {
    answers: Answers,
    /// The questions that bear on a scenario of this run.
    bearing: Questions,
    outcome: Result<(), NoRecord>,
}

impl Harness {
    /// `secrets` are those that the scenarios state. They are redacted in all that it gives out.
    pub fn new(
        mut spec: ClientSpec,
        options: Options,
        authority: Authority,
        own_binary: PathBuf,
        secrets: Secrets,
    ) -> anyhow::Result<Self> {
        let (authority, secrets) = (Arc::new(authority), Arc::new(secrets));
        let interrupt = CancellationToken::new();
        let subject = |spec: ClientSpec| {
            let trust = Trust::start_writing(authority.ca_pem()).with_context(|| {
                let folder = std::env::temp_dir();
                format!("cannot write the CA under {}", folder.display())
            })?;
            let mut environment = Environment::inherited();
            trust.offer(&mut environment);
            let cache = spec
                .profile
                .has_placeholder("cache")
                .then(private_folder)
                .transpose()?;
            let cache_path = cache.as_ref().map(|folder| folder.path().to_string_lossy());
            let recorder = Recorder {
                timeout: options.timeout,
                interrupt: interrupt.clone(),
                running_clients: RunningClients::default(),
                proxy_proof: ProxyProof::default(),
                common: Common {
                    values: spec
                        .values(&own_binary)
                        .with("ca", trust.ca_file().to_string_lossy())
                        .with("cache", cache_path.unwrap_or_default()),
                    cache,
                    debugger: options.debugger.clone(),
                    installed: Installed::for_profile(&spec.profile)?,
                    spec: Arc::new(spec),
                    own_binary: own_binary.clone(),
                    authority: authority.clone(),
                    plain_http: options.plain_http,
                    watching: options.watching.clone(),
                    environment,
                    trust,
                    secrets: secrets.clone(),
                },
            };
            anyhow::Ok(Arc::new(Subject::new(recorder, options.provider.clone())))
        };
        Ok(Self {
            as_service: spec
                .as_service
                .take()
                .map(|spec| subject(*spec))
                .transpose()?,
            own: subject(spec)?,
            options,
            surveys: Default::default(),
            openings: Mutex::default(),
            examined: Mutex::default(),
            shown: Shown::default(),
        })
    }

    /// Ends the scenarios that are running, cleanly and with no result.
    pub fn interrupt(&self) -> &CancellationToken {
        &self.own.recorder.interrupt
    }

    pub fn client(&self) -> &Arc<ClientSpec> {
        &self.own.common().spec
    }

    /// The secrets that the scenarios state.
    pub fn secrets(&self) -> &Secrets {
        &self.own.common().secrets
    }

    /// Redacts text that came from no stage, such as a name or a command line.
    pub fn redact(&self, text: impl AsRef<[u8]>) -> Redacted {
        self.secrets().redact(text)
    }

    /// Why the client is not run again, if it has a fixed URL and went around the proxy.
    pub fn bypass(&self) -> Option<&Diagnosis> {
        Some(&self.own.recorder.proxy_proof.bypass()?.diagnosis)
    }

    /// Why the profile alone rules a scenario out, if it does.
    pub fn why_skipped(&self, written: &Loaded) -> Option<SkipReason> {
        self.case_of(written).err()
    }

    /// The habits that the scenarios of this run were fitted to.
    pub fn habits(&self) -> Habits {
        let surveys = self.surveys.iter().filter_map(OnceLock::get);
        let examined = self.examined.lock().to(Question::VARIANTS);
        surveys.fold(examined, |all, survey| {
            all.and(&survey.answers.to(&survey.bearing))
        })
    }

    /// Every answer of the survey, for a later run to take.
    pub fn survey_taken(&self) -> Survey {
        let answers =
            |program: &Program| Some((*program, self.surveyed(*program)?.answers.clone()));
        Survey(Program::VARIANTS.iter().filter_map(answers).collect())
    }

    /// The program that a scenario runs, and the questions about it that bear on the scenario.
    fn case_of(&self, written: &Loaded) -> Result<(Program, Case), SkipReason> {
        let of_steps = written.scenario.steps.iter().flat_map(|step| step.needs());
        let mut needs = of_steps.chain(written.scenario.needs.iter().copied());
        let service = match needs.any(|need| matches!(need, Ability::Users | Ability::Web)) {
            true => self.as_service.as_ref(),
            false => None,
        };
        let subject = service.unwrap_or(&self.own);
        let fitted = subject.fit(written, &Habits::default())?;
        let program = match (service, fitted.plan.via) {
            (Some(_), _) => Program::Service,
            (None, Via::Host) => Program::Host,
            (None, Via::Bridge) => Program::Bridge,
        };
        let questions =
            Question::bearing_on(subject.common(), &fitted.loaded.scenario, &fitted.plan);
        Ok((program, Case { fitted, questions }))
    }

    fn subject(&self, program: Program) -> &Arc<Subject> {
        match (program, &self.as_service) {
            (Program::Service, Some(service)) => service,
            _ => &self.own,
        }
    }

    fn surveyed(&self, program: Program) -> Option<&Surveyed> {
        self.surveys[program as usize].get()
    }

    /// A program that the survey did not get through with cannot be given a verdict.
    fn answers(&self, program: Program) -> Result<&Answers, NoRecord> {
        match self.surveyed(program) {
            Some(survey) => survey.outcome.clone().map(|()| &survey.answers),
            None => Err(NoRecord::Broken("the client has not been surveyed".into())),
        }
    }
}
