//! Finds what is wrong with a scenario that parses: it must be able to fail, and mean what it says.

use authstage_wire::{Fault, Pattern};

use super::check::Test;
use super::expect::Expect;
use super::rules::{Rule, RuleId, built_in_rule, built_in_rule_ids};
use super::scenario::ScenarioFile;
use super::second::Resource;
use super::step_table::StepTable;
use super::step_words::StepKind;
use super::users::DEFAULT_USER;
use crate::text::{FileError, Source, did_you_mean};

const MAX_STEPS: u32 = 1000;
const MAX_AT_ONCE: u32 = 32;
/// In seconds.
pub const MAX_SLEEP: u32 = 365 * 86_400;
const MAX_WAIT_SECONDS: f64 = 3600.0;

type Checked = Result<(), FileError>;

pub(crate) fn validate(scenario: &ScenarioFile, source: &Source) -> Checked {
    let file = Validator { scenario, source };
    file.require(
        !scenario.summary.trim().is_empty(),
        "summary",
        "the summary is empty",
    )?;
    (scenario.check_settings()).map_err(|(table, why)| source.error(table, why, None))?;
    if let Some(control) = &scenario.control {
        file.accept("control", control.auth.check().and(control.mcp.check()))?;
    }
    for id in scenario.rules.keys() {
        file.require(
            built_in_rule(id).is_none(),
            &format!("rules.{id}"),
            "a built-in rule has this id",
        )?;
    }
    for (key, patterns) in [
        ("meets", &scenario.meets),
        ("applies_if", &scenario.applies_if),
    ] {
        file.accept(key, patterns.iter().try_for_each(Pattern::check))?;
    }
    file.faults("fault", &scenario.faults)?;
    file.expects("expect", &scenario.expects)?;
    for (index, step) in scenario.steps.iter().enumerate() {
        file.step(&format!("step.{index}"), step)?;
    }
    file.calls_after_sleep()?;
    file.steps_as_a_whole()
}

struct Validator<'a> {
    scenario: &'a ScenarioFile,
    source: &'a Source,
}

impl Validator<'_> {
    fn require(&self, holds: bool, path: &str, problem: &str) -> Checked {
        if holds {
            Ok(())
        } else {
            Err(self.source.error(path, problem, None))
        }
    }

    fn accept(&self, path: &str, checked: Result<(), String>) -> Checked {
        checked.map_err(|problem| self.source.error(path, problem, None))
    }

    /// Turns down a call that must work although the login has run out, since no client could pass it.
    fn calls_after_sleep(&self) -> Checked {
        let auth = &self.scenario.auth;
        let (mut age, mut idle) = (0_u64, 0_u64);
        for (index, step) in self.scenario.steps.iter().enumerate() {
            let slept = u64::from(step.length.unwrap_or(0)) * u64::from(step.repeat.unwrap_or(1));
            (age, idle) = (age + slept, idle + slept);
            let limits = [
                ("refresh_lifetime", auth.refresh_lifetime, age),
                ("refresh_idle", auth.refresh_idle, idle),
            ];
            let passed = limits
                .iter()
                .find(|(_, limit, time)| limit.is_some_and(|limit| *time >= limit));
            let must_work = step
                .to_step()
                .is_ok_and(|step| step.terms().goal.is_success());
            if let Some((key, ..)) = passed
                && step.kind == StepKind::Call
                && must_work
                && idle >= auth.lifetime
                && !step.unless_lost
            {
                let problem =
                    format!("no client can make this call: the sleep before it outlasts `{key}`");
                let hint = "give it outcome = \"any\", and follow it with a login, as `scenario explain time/grant-runs-out` shows";
                return Err(self.source.error(
                    &format!("step.{index}.do"),
                    problem,
                    Some(hint.into()),
                ));
            }
            if step.kind == StepKind::Login {
                age = 0;
            }
            if step.kind.reaches_stage() {
                idle = 0;
            }
        }
        Ok(())
    }

    fn steps_as_a_whole(&self) -> Checked {
        let steps = &self.scenario.steps;
        let total: u64 = steps
            .iter()
            .map(|step| u64::from(step.repeat.unwrap_or(1)))
            .sum();
        self.require(
            total <= MAX_STEPS.into(),
            "step",
            &format!("a scenario has at most {MAX_STEPS} steps, repeats included"),
        )?;
        self.require(
            steps.iter().any(|step| step.kind.reaches_stage()),
            "step",
            "no step is `login`, `call` or `setup`, so any client would pass",
        )
    }

    fn step(&self, path: &str, step: &StepTable) -> Checked {
        let at = |key: &str| format!("{path}.{key}");
        for (key, number, max) in [
            ("repeat", step.repeat, MAX_STEPS),
            ("calls", step.calls, MAX_AT_ONCE),
            ("processes", step.processes, MAX_AT_ONCE),
        ] {
            self.require(
                number.is_none_or(|n| (1..=max).contains(&n)),
                &at(key),
                &format!("`{key}` must be from 1 to {max}"),
            )?;
        }
        for (key, seconds) in [("patience", step.patience), ("retry_for", step.retry_for)] {
            let is_sane = seconds.is_none_or(|seconds| (0.0..=MAX_WAIT_SECONDS).contains(&seconds));
            self.require(
                is_sane,
                &at(key),
                &format!("`{key}` must be from 0 to {MAX_WAIT_SECONDS} seconds"),
            )?;
        }
        let waits = step.seconds.filter(|_| step.kind == StepKind::Wait);
        for (key, seconds) in [("timeout", step.timeout), ("seconds", waits.map(f64::from))] {
            self.require(
                seconds.is_none_or(|seconds| seconds > 0.0 && seconds <= MAX_WAIT_SECONDS),
                &at(key),
                &format!("`{key}` must be above 0, and at most {MAX_WAIT_SECONDS}"),
            )?;
        }
        let slept = self
            .scenario
            .steps
            .iter()
            .map(|it| u64::from(it.length.unwrap_or(0)) * u64::from(it.repeat.unwrap_or(1)));
        self.require(
            step.length.is_none() || slept.fold(0, u64::saturating_add) <= MAX_SLEEP.into(),
            &format!("{path}.for"),
            "a scenario can sleep for 365 days in all, which is what its certificates last",
        )?;
        let needs_second = step.at == Some(Resource::Second) || step.kind == StepKind::EditUrl;
        self.require(
            !needs_second || self.scenario.second.is_some(),
            &at("do"),
            "this step needs a second resource: add a `[second]` table",
        )?;
        let names = |step: &StepTable| {
            let named = step.user.as_ref().and_then(|users| users.names().ok());
            named.unwrap_or_else(|| vec![DEFAULT_USER.into()])
        };
        let logins = self
            .scenario
            .steps
            .iter()
            .filter(|step| step.kind.reaches_stage());
        self.require(
            !step.browser.changes_hands()
                || logins
                    .flat_map(names)
                    .any(|name| !names(step).contains(&name)),
            &at("browser"),
            "this needs another user's browser: name another `user` in a `login` step",
        )?;
        let life_is_short = self
            .scenario
            .auth
            .advertised_lifetime
            .is_some_and(|seconds| seconds <= 60);
        self.require(
            step.kind != StepKind::WaitForExpiry || life_is_short,
            &at("do"),
            "`wait-for-expiry` waits in real time, \
             so `[as]` needs an `advertised_lifetime` of at most 60",
        )?;
        for pointer in step.set.keys().chain(&step.remove) {
            self.require(
                pointer.starts_with('/'),
                &at("do"),
                &format!("`{pointer}` is not a JSON pointer: start it with `/`"),
            )?;
            self.accept(&at("do"), authstage_wire::pointer::check(pointer))?;
        }
        for (key, id) in [("rule", &step.rule), ("if_waiting", &step.if_waiting)] {
            id.iter()
                .try_for_each(|id| self.rule(&at(key), id).map(drop))?;
        }
        self.faults(&at("fault"), &step.faults)?;
        self.expects(&at("expect"), &step.expects)
    }

    fn faults(&self, path: &str, faults: &[Fault]) -> Checked {
        faults.iter().enumerate().try_for_each(|(index, fault)| {
            self.accept(&format!("{path}.{index}.on"), fault.on.pattern.check())?;
            self.accept(&format!("{path}.{index}"), fault.check())
        })
    }

    fn expects(&self, path: &str, expects: &[Expect]) -> Checked {
        for (index, expect) in expects.iter().enumerate() {
            let path = format!("{path}.{index}.rule");
            let rule = self.rule(&path, &expect.rule)?;
            self.require(
                expect.own_tests().len() <= 1,
                &path,
                "give only one of `check`, `count` and `each`",
            )?;
            match expect.test(rule) {
                None => self.require(
                    false,
                    &path,
                    "this rule has no test of its own: add `check`, `count` or `each`",
                )?,
                Some(Test::Count(count)) => {
                    let path = path.replace(".rule", ".count");
                    self.accept(&path, count.pattern.check())?;
                    let (min, max) = (count.min.unwrap_or(0), count.max.unwrap_or(usize::MAX));
                    self.require(
                        min > 0 || count.max.is_some(),
                        &path,
                        "a `count` needs `max`, or a `min` above 0, or it can never fail",
                    )?;
                    self.require(
                        min <= max,
                        &path,
                        "`min` is above `max`, so no client can pass",
                    )?;
                }
                Some(Test::Each(each)) => {
                    let path = path.replace(".rule", ".each");
                    self.accept(&path, each.of.check().and(each.must.check()))?;
                    let can_fail = each.must != Default::default();
                    // A misspelt key is ignored, and is the likely reason why `must` is empty.
                    if !can_fail
                        && let Some(typo) = self.source.ignored_keys::<ScenarioFile>(1)?.pop()
                    {
                        return Err(typo);
                    }
                    self.require(can_fail, &path, "`must` is empty, so it can never fail")?;
                }
                Some(Test::Check(_)) => {}
            }
        }
        Ok(())
    }

    fn rule(&self, path: &str, id: &RuleId) -> Result<&Rule, FileError> {
        self.scenario.rule(id).ok_or_else(|| {
            let known = built_in_rule_ids().chain(self.scenario.rules.keys().map(RuleId::as_str));
            let hint = did_you_mean(id.as_str(), known)
                .unwrap_or_else(|| "`scenario list --rules` shows them all".into());
            self.source
                .error(path, format!("unknown rule `{id}`"), Some(hint))
        })
    }
}
