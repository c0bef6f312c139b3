//! Finds the parts of a scenario that have no effect. They are only warned of, so that a file which
//! an earlier release took still loads.

use authstage_fake_mcp::{Replies, Transport};
use authstage_wire::{Deviation, Endpoint, Fault, Patch};

use super::ability::{Ability, Via};
use super::check::{Prerequisite, Test};
use super::expect::Expect;
use super::loaded::Loaded;
use super::scenario::ScenarioFile;
use super::step::Step;
use super::step_words::{BrowserMode, StepKind};
use crate::text::FileError;

/// Each warning costs a parse of the file, to find its line.
const MAX_WARNINGS: usize = 10;

impl Loaded {
    /// The first parts of the file that do not do what they seem to, each at its line.
    pub fn warnings(&self) -> Vec<FileError> {
        let ignored = self.source.ignored_keys::<ScenarioFile>(MAX_WARNINGS);
        let mut warnings = ignored.unwrap_or_else(|error| vec![error]);
        let mut warn = |path: String, problem: &str| {
            if warnings.len() < MAX_WARNINGS {
                warnings.push(self.source.error(&path, problem, None));
            }
        };
        for (id, rule) in &self.scenario.rules {
            if rule.since.as_deref().is_some_and(|since| !is_date(since)) {
                let problem = "`since` is compared with a revision's date, such as \"2025-06-18\"";
                warn(format!("rules.{id}.since"), problem);
            }
            if Test::among(rule.check, &rule.count, &rule.each).len() > 1 {
                let problem = "only one of `check`, `count` and `each` is used";
                warn(format!("rules.{id}"), problem);
            }
        }
        let steps = self.scenario.steps.iter().enumerate();
        let in_steps =
            steps.map(|(index, step)| (format!("step.{index}.fault"), &step.terms().faults));
        for (path, faults) in in_steps.chain([("fault".into(), &self.scenario.faults)]) {
            for (index, fault) in faults.iter().enumerate() {
                if let Some(problem) = self.why_patch_has_no_effect(fault) {
                    warn(format!("{path}.{index}.patch"), problem);
                }
            }
        }
        for (index, deviation) in self.scenario.auth.refuse.iter().enumerate() {
            if is_seen_by_resource(*deviation) {
                let problem = format!(
                    "only the resource sees `{deviation}`, so the authorization server cannot refuse it"
                );
                warn(format!("as.refuse.{index}"), &problem);
            }
        }
        let steps = self.scenario.steps.iter().enumerate();
        let in_steps = steps.map(|(index, step)| (Some(index), &step.terms().expects));
        for (step, expects) in in_steps.chain([(None, &self.scenario.expects)]) {
            let path = step.map_or("expect".into(), |step| format!("step.{step}.expect"));
            for (index, expect) in expects.iter().enumerate() {
                if let Some(missing) = self.missing_for(expect, step) {
                    let problem =
                        format!("`{}` has nothing to judge without {missing}", expect.rule);
                    warn(format!("{path}.{index}"), &problem);
                }
            }
        }
        for (name, table) in self.unset_placeholders() {
            warn(
                "summary".into(),
                &format!("`{{{{{name}}}}}` has no value without {table}"),
            );
        }
        warnings
    }

    /// The placeholders that the scenario uses and gives no value, each with the setting that would.
    fn unset_placeholders(&self) -> Vec<(&'static str, &'static str)> {
        let scenario = &self.scenario;
        let settings = [
            ("second_url", "`[second]`", scenario.second.is_some()),
            ("issuer_of_second", "`[second]`", scenario.second.is_some()),
            ("scope", "`given.scope`", scenario.given.scope.is_some()),
            (
                "redirect_uri",
                "`given.redirect_path`",
                scenario.given.redirect_path.is_some(),
            ),
        ];
        let unset = settings
            .into_iter()
            .filter(|(name, _, is_set)| !is_set && scenario.uses_placeholder(name));
        unset.map(|(name, table, _)| (name, table)).collect()
    }

    /// What an expected check needs and does not get, in the step with this index or, with none, in the
    /// whole scenario.
    fn missing_for(&self, expect: &Expect, step: Option<usize>) -> Option<Prerequisite> {
        let scenario = &self.scenario;
        let Test::Check(check) = expect.test(scenario.rule(&expect.rule)?)? else {
            return None;
        };
        let all = &scenario.steps[..];
        let (here, so_far) = step.map_or((all, all), |step| (&all[step..=step], &all[..=step]));
        let has = |steps: &[Step], kinds: &[StepKind]| {
            steps.iter().any(|step| kinds.contains(&step.kind()))
        };
        let needed = check.prerequisite()?;
        let is_there = match needed {
            Prerequisite::Call => has(here, &[StepKind::Call]),
            Prerequisite::Fault => {
                !scenario.faults.is_empty()
                    || so_far.iter().any(|step| !step.terms().faults.is_empty())
            }
            Prerequisite::Bridge => {
                let of_steps = all.iter().flat_map(Step::needs);
                let mut needs = of_steps.chain(scenario.needs.iter().copied());
                scenario.via == Some(Via::Bridge)
                    || needs.any(|need| {
                        matches!(need, Ability::Bridge | Ability::Parallel | Ability::Setup)
                    })
            }
            Prerequisite::Extension => has(here, &[StepKind::Setup, StepKind::Disconnect]),
            Prerequisite::Inspection => {
                (here.iter()).any(|step| step.terms().browser == BrowserMode::Inspect)
            }
            Prerequisite::EarlierLogout => {
                let before_last = &so_far[..so_far.len().saturating_sub(1)];
                has(before_last, &[StepKind::Logout, StepKind::Disconnect])
            }
            Prerequisite::OtherServer => so_far.iter().any(|step| step.other_server().is_some()),
            Prerequisite::OtherUser => so_far.iter().any(|step| !step.named_users.is_empty()),
            Prerequisite::Handover => here.iter().any(|step| step.terms().browser.changes_hands()),
        };
        (!is_there).then_some(needed)
    }

    fn why_patch_has_no_effect(&self, fault: &Fault) -> Option<&'static str> {
        let patch = fault.patch.as_ref()?;
        let only_a_condition = Fault {
            on: fault.on.clone(),
            optional: fault.optional,
            patch: Some(Patch {
                if_status: patch.if_status,
                ..Patch::default()
            }),
            ..Fault::default()
        };
        if *fault == only_a_condition {
            return Some("with only `if_status`, the fault does nothing");
        }
        let (mcp, on) = (&self.scenario.mcp, &fault.on.pattern);
        let may_be_call = on.rpc.as_deref().is_none_or(|rpc| rpc == "tools/call");
        let is_deferred =
            mcp.replies == Replies::Sse && (mcp.sse.ping || mcp.sse.resume_after.is_some());
        let comes_later = mcp.transport == Transport::HttpSse || (is_deferred && may_be_call);
        let is_on_mcp = on.endpoint == Some(Endpoint::Mcp) || on.rpc.is_some() || on.tool.is_some();
        (patch.edits_json() && fault.reply.is_none() && is_on_mcp && comes_later)
            .then_some("the patch cannot reach a message that follows on an open stream")
    }
}

fn is_date(text: &str) -> bool {
    let date = text.parse::<toml::value::Datetime>();
    date.is_ok_and(|date| date.time.is_none())
}

fn is_seen_by_resource(deviation: Deviation) -> bool {
    matches!(
        deviation,
        Deviation::NoSession
            | Deviation::NoVersionHeader
            | Deviation::OtherVersionHeader
            | Deviation::NarrowAccept
            | Deviation::NotInitialized
            | Deviation::BadRpcId
            | Deviation::EarlyReconnect
            | Deviation::NoClientInfo
    )
}
