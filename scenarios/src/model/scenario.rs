//! A scenario, with its steps as they are written or typed. It holds no source positions.

use std::collections::BTreeMap;

use authstage_fake_as::TokenShape;
use authstage_wire::{Fault, Network, Pattern, TlsSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ability::{Ability, Via};
use super::expect::Expect;
use super::given::Given;
use super::is_default::is_default;
use super::rules::{Rule, RuleId, built_in_rule};
use super::second::Second;
use super::settings::{Control, SettingsTables};
use super::step::Step;
use super::step_table::{BadKey, StepTable};
use super::step_words::{Outcome, StepKind};

/// A scenario as it is read from a file, or written to one.
pub type ScenarioFile = Scenario<StepTable>;

/// One thing that goes wrong on a stage, the steps that lead a client into it, and what must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub struct Scenario<S = Step> {
    /// One line that says what must hold.
    pub summary: String,
    /// A provider's preset, by its name or its file, whose settings and faults go under this file's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    /// What the client must be able to do; without it the scenario is skipped. What the steps
    /// plainly need, such as a `logout` command, does not have to be listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<Ability>,
    /// The path to keep to, for a client that has both.
    #[serde(default, skip_serializing_if = "is_default")]
    pub via: Option<Via>,
    /// The nearest scenario of the official conformance suite, told to `--command` adapters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub official: Option<String>,
    /// The grant that the client is asked to use, as `{{grant}}`. Default: `authorization_code`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant: Option<String>,
    /// Requests that show that the client has the optional behaviour under test, such as a
    /// revision. One that never sends them is skipped, however its steps ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applies_if: Vec<Pattern>,
    /// Requests that show that the client met what the scenario is about, where no fault does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub meets: Vec<Pattern>,
    /// Scenarios that test a part of this one. Unless the client gets through them, this one is
    /// skipped, since it would only show the same problem again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub builds_on: Vec<String>,
    /// True if it may share a run with other such scenarios that set other keys of the servers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub combines: bool,
    /// Rules judged over the whole scenario.
    #[serde(default, rename = "expect", skip_serializing_if = "is_default")]
    pub expects: Vec<Expect>,
    /// The authorization server.
    #[serde(default, rename = "as", skip_serializing_if = "is_default")]
    pub auth: authstage_fake_as::Settings,
    /// The MCP resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mcp: authstage_fake_mcp::Settings,
    /// The certificates that the two servers present.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tls: TlsSettings,
    /// What stands between the client and the servers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Network,
    /// What codes and tokens look like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: TokenShape,
    /// A second resource, for the steps that say `at = "second"`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub second: Option<Second>,
    /// What the user has set in the client.
    #[serde(default, skip_serializing_if = "is_default")]
    pub given: Given,
    /// The healthy stage on which the client must work before a refusal counts. Default: this
    /// stage without its faults and bad certificates or, if it has none, the default stage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub control: Option<Control>,
    /// Faults that are armed from the start.
    #[serde(default, rename = "fault", skip_serializing_if = "is_default")]
    pub faults: Vec<Fault>,
    #[serde(rename = "step")]
    pub steps: Vec<S>,
    /// Counts the scenario's warnings as errors, so that a bug fails it without `--strict`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strict: bool,
    /// Rules of this file's own, by id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: BTreeMap<RuleId, Rule>,
}

impl<S> Scenario<S> {
    /// Looks a rule up in this file, then in the rule book.
    pub fn rule(&self, id: &RuleId) -> Option<&Rule> {
        self.rules.get(id).or_else(|| built_in_rule(id))
    }

    /// Whether a client needs the resource's metadata to find the authorization server, because the
    /// scenario could not be run with that server on the resource's origin.
    pub fn needs_resource_metadata(&self) -> bool {
        let (auth, usual) = (&self.auth, authstage_fake_as::Settings::default().metadata);
        let is_elsewhere =
            !auth.metadata.is_empty() && !auth.metadata.iter().any(|place| usual.contains(place));
        is_elsewhere
            || self.second.is_some()
            || !auth.issuer_path.is_empty()
            || self.tls.auth != TlsSettings::default().auth
    }

    /// Replaces the settings of both servers with what these tables say.
    pub fn set_settings(&mut self, tables: &SettingsTables) -> Result<(), String> {
        let Control { auth, mcp } = tables.read()?;
        (self.auth, self.mcp) = (auth, mcp);
        Ok(())
    }

    /// Says what is wrong with the settings, and in which table.
    pub fn check_settings(&self) -> Result<(), (&'static str, String)> {
        let second = self
            .second
            .iter()
            .try_for_each(|second| second.check(&self.mcp));
        let tables = [
            ("as", self.auth.check()),
            ("mcp", self.mcp.check()),
            ("tokens", self.tokens.check()),
            ("second", second),
            ("given", self.given.check()),
        ];
        tables
            .into_iter()
            .try_for_each(|(table, checked)| checked.map_err(|why| (table, why)))
    }

    /// Whether a server presents a bad certificate.
    pub fn has_bad_certificate(&self) -> bool {
        self.tls != TlsSettings::default()
    }
}

impl ScenarioFile {
    /// Types the steps. The error names the first that makes no sense, by its index.
    pub fn typed(self) -> Result<Scenario, (usize, BadKey)> {
        let tables = self.steps.iter().enumerate();
        let steps = tables.map(|(index, table)| table.to_step().map_err(|bad| (index, bad)));
        Ok(Scenario {
            steps: steps.collect::<Result<_, _>>()?,
            summary: self.summary,
            provider: self.provider,
            needs: self.needs,
            via: self.via,
            official: self.official,
            grant: self.grant,
            applies_if: self.applies_if,
            meets: self.meets,
            builds_on: self.builds_on,
            combines: self.combines,
            expects: self.expects,
            auth: self.auth,
            mcp: self.mcp,
            tls: self.tls,
            network: self.network,
            tokens: self.tokens,
            second: self.second,
            given: self.given,
            control: self.control,
            faults: self.faults,
            strict: self.strict,
            rules: self.rules,
        })
    }

    /// The text of the file.
    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }

    /// A login and a call on the default stage.
    pub fn healthy(via: Via) -> Self {
        let call = StepTable {
            only_if: Some(Ability::Connect),
            ..StepTable::new(StepKind::Call)
        };
        Self {
            summary: "The client works on a healthy stage".into(),
            via: Some(via),
            steps: vec![StepTable::new(StepKind::Login), call],
            ..Self::default()
        }
    }
}

impl Scenario {
    /// The scenario's faults, and then those of its steps.
    pub fn all_faults(&self) -> impl Iterator<Item = &Fault> {
        let in_steps = self.steps.iter().flat_map(|step| &step.terms().faults);
        self.faults.iter().chain(in_steps)
    }

    /// What the scenario expects of the whole run, and then what its steps expect.
    pub fn all_expects(&self) -> impl Iterator<Item = &Expect> {
        let in_steps = self.steps.iter().flat_map(|step| &step.terms().expects);
        self.expects.iter().chain(in_steps)
    }

    /// Every rule that the file names, each once.
    pub fn named_rules(&self) -> Vec<&RuleId> {
        let of_goals = self.steps.iter().flat_map(|step| step.terms().goal.rules());
        let expected = self.all_expects().map(|expect| &expect.rule);
        let mut rules: Vec<_> = of_goals.chain(expected).collect();
        rules.sort();
        rules.dedup();
        rules
    }

    /// The first user in the scenario who is not among those of `step`.
    pub fn user_beside(&self, step: &Step) -> Option<&str> {
        let tasks = self.steps.iter().filter(|step| step.task().is_some());
        tasks
            .flat_map(Step::users)
            .find(|user| !step.users().contains(user))
    }

    /// Whether any step is of this kind.
    pub fn has_step(&self, kind: StepKind) -> bool {
        self.steps.iter().any(|step| step.kind() == kind)
    }

    /// A login and a call on this scenario's stage without what goes wrong, to show that the client
    /// works there.
    pub fn control_run(&self, via: Via) -> ScenarioFile {
        let mut healthy = ScenarioFile::healthy(via);
        // A leak is put down to debug logging only if the same work shows none without it.
        let refreshes = (self.steps.iter()).any(|step| step.kind() == StepKind::ProvokeRefresh);
        if refreshes && !self.given.debug.is_empty() {
            let step = |kind, ability| StepTable {
                only_if: Some(ability),
                ..StepTable::new(kind)
            };
            let call = StepTable {
                outcome: Outcome::Any,
                ..step(StepKind::Call, Ability::Connect)
            };
            (healthy.steps).extend([step(StepKind::ProvokeRefresh, Ability::Refresh), call]);
        }
        let only_faults_differ = self.all_faults().next().is_some() || self.has_bad_certificate();
        let (auth, mcp) = match &self.control {
            Some(control) => (&control.auth, &control.mcp),
            None if only_faults_differ => (&self.auth, &self.mcp),
            None => return healthy,
        };
        let needs_feature = self.needs.iter().any(|need| need.is_feature());
        ScenarioFile {
            official: self.official.clone().filter(|_| needs_feature),
            grant: self.grant.clone(),
            auth: auth.clone(),
            mcp: mcp.clone(),
            ..healthy
        }
    }
}
