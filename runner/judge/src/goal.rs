//! Whether a step reached its goal. The wire decides, since real clients exit 0 after failing.

use authstage_scenarios::model::{Action, Goal, Level, Scenario, Since, Task, Test};
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Exchange, Reply};

use crate::record::{Ending, Proof, StepRecord, Stop, TaskOutput};
use crate::traffic::{is_login, issued_token, receipts, served};

/// What the engine must know of a step in order to go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// It fell short of its goal. The scenario may well want it to.
    pub failed: bool,
    /// There is no point in taking the rest.
    pub ends_scenario: bool,
}

/// `exchanges` must hold those of the step's last attempt, in order.
pub fn progress(scenario: &Scenario, record: &StepRecord, exchanges: &[Exchange]) -> Progress {
    let failed = shortfall(record, exchanges).is_some();
    Progress {
        failed,
        ends_scenario: ends_scenario(scenario, record, failed),
    }
}

/// Whether the requests so far break a rule of the whole scenario by their count, as an error.
pub fn is_past_count(scenario: &Scenario, values: &Values, exchanges: &[Exchange]) -> bool {
    scenario.expects.iter().any(|expect| {
        let rule = scenario
            .rule(&expect.rule)
            .filter(|rule| rule.level == Level::Error);
        let Some(Test::Count(count)) = rule.and_then(|rule| expect.test(rule)) else {
            return false;
        };
        let pattern = values.fill_pattern(&count.pattern);
        let seen = exchanges.iter().filter(|it| pattern.matches(it)).count();
        count.since == Since::Start && count.max.is_some_and(|max| seen > max)
    })
}

pub(crate) fn ends_scenario(scenario: &Scenario, record: &StepRecord, failed: bool) -> bool {
    let step = &record.planned.step;
    match (&record.ending, &step.terms().goal) {
        (Ending::Inapplicable(_) | Ending::Stopped(Stop::TimedOut(_) | Stop::Storm), _) => true,
        (Ending::LeftOut, _) | (_, Goal::Any) => false,
        (_, Goal::Failure { .. }) => !failed,
        (_, Goal::Success { rule, .. }) => {
            let rule = rule.as_ref().and_then(|id| scenario.rule(id));
            let only_warns = rule.is_some_and(|rule| rule.level != Level::Error);
            failed && !(step.call().is_some() && only_warns)
        }
    }
}

/// Why the step did not reach its goal, if it did not.
pub(crate) fn shortfall(record: &StepRecord, exchanges: &[Exchange]) -> Option<String> {
    let task = match &record.planned.step.action {
        Action::Run(task, _) => task,
        Action::Command(..) => return record.complaint(),
        _ => return None,
    };
    if matches!(record.ending, Ending::LeftOut | Ending::Inapplicable(_)) {
        return None;
    }
    let complaint = record.complaint();
    if record.start_failed {
        return Some(format!(
            "the daemon did not start: {}",
            complaint.unwrap_or_default()
        ));
    }
    let missing = match task {
        Task::Login(_) => missing_from_login(record, &of_last_attempt(record, exchanges)),
        Task::Call(_) => missing_from_call(record, &of_last_attempt(record, exchanges)),
        // With no login, it may well exit with a failure.
        Task::Status { connected } => {
            let stop = record.ending.stop().map(|stop| stop.to_string());
            return stop.or(wrong_status(record, *connected));
        }
        Task::Capabilities => return complaint.or(denies_oauth(record)),
        Task::Logout | Task::Setup { .. } => return complaint,
        // It may rightly exit with a failure, over a conflict.
        Task::Disconnect => None,
    }?;
    Some(complaint.map_or_else(|| missing.to_owned(), |why| format!("{missing}: {why}")))
}

fn of_last_attempt<'a>(record: &StepRecord, exchanges: &'a [Exchange]) -> Vec<&'a Exchange> {
    let since = &exchanges[exchanges.partition_point(|it| it.seq < record.first_seq)..];
    let is_own = |exchange: &&Exchange| exchange.step == Some(record.position);
    let is_for_its_server = |it: &&Exchange| {
        record
            .aim
            .as_ref()
            .is_none_or(|aim| !aim.is_about_other(&it.request))
    };
    since
        .iter()
        .take_while(is_own)
        .filter(is_for_its_server)
        .collect()
}

fn missing_from_login(record: &StepRecord, exchanges: &[&Exchange]) -> Option<&'static str> {
    let users = record.planned.step.users().len();
    if users > 1 {
        let logins = exchanges.iter().filter(|it| is_login(it)).count();
        return (logins < users).then_some("not every user got a token");
    }
    if exchanges.iter().any(|exchange| served(exchange, None)) {
        return None;
    }
    if !exchanges.iter().any(|it| issued_token(it)) {
        let browsing = &record.browsing;
        return Some(
            match browsing.callback_port.is_some() && !browsing.callback_reached {
                true => {
                    "the client got no token, as it did not answer at the callback that the browser was sent to"
                }
                false => "the client got no token",
            },
        );
    }
    // Where it should have refused, getting a token at all is what counts against it.
    let must_work = record.planned.step.terms().goal.is_success();
    let gave_up = matches!(record.ending, Ending::Failed(_));
    let used_token = exchanges.iter().any(|it| it.request.bearer.is_some());
    (must_work && gave_up && !used_token)
        .then_some("a token was issued, but the client did not take it")
}

fn missing_from_call(record: &StepRecord, exchanges: &[&Exchange]) -> Option<&'static str> {
    let TaskOutput::Called {
        proof,
        receipts_shown,
    } = record.answer
    else {
        return Some("the call was not made");
    };
    let wanted = record.planned.step.callers() as usize;
    let (is_shown, is_done) = (receipts_shown >= wanted, record.ending == Ending::Done);
    let has_called = (exchanges.iter()).any(|sent| sent.request.rpc() == Some("tools/call"));
    let is_proved = match proof {
        Proof::Connection => {
            return missing_from_connect(record, exchanges);
        }
        Proof::ListingOrCall if is_done && !has_called => {
            let has_listed = (exchanges.iter()).any(|sent| served(sent, Some("tools/list")));
            return (!has_listed).then_some("the client did not list the tools");
        }
        Proof::ExitCode | Proof::ListingOrCall => is_shown || is_done,
        Proof::Receipt => is_shown,
        Proof::RpcResult => is_shown && is_done,
    };
    match exchanges.iter().flat_map(|it| receipts(it)).count() {
        0 => Some(record.model.why_no_call()),
        runs if runs < wanted => Some("the tool did not run for every caller"),
        _ => (!is_proved).then_some("the tool ran, but the client did not show its reply"),
    }
}

/// Any request with a token will do, unless the client then failed at one that it also needed.
fn missing_from_connect(record: &StepRecord, exchanges: &[&Exchange]) -> Option<&'static str> {
    if exchanges.iter().any(|it| served(it, Some("tools/list"))) {
        return None;
    }
    let Some(last) = exchanges.iter().rfind(|it| it.request.rpc().is_some()) else {
        return Some("the client sent no MCP request");
    };
    if exchanges
        .iter()
        .any(|it| it.request.rpc() == Some("tools/list"))
    {
        return Some("the client did not list the tools");
    }
    if !served(last, None) || last.status() >= Some(400) {
        return Some("the client's last MCP request was not served");
    }
    // One that understood the handshake goes on, unless the handshake is all that it ever sends.
    let is_plain_json = |reply: &Reply| reply.body.starts_with(b"{") && last.faults.is_empty();
    let is_content = record.ending == Ending::Done && last.reply.iter().any(|it| is_plain_json(it));
    let is_opening = matches!(last.request.rpc(), Some("initialize" | "server/discover"));
    (is_opening && !is_content).then_some("the client went no further than the handshake")
}

fn wrong_status(record: &StepRecord, wanted: Option<bool>) -> Option<String> {
    match (wanted?, record.answer == TaskOutput::Connected(true)) {
        (false, true) => Some("status says connected, but there is no login".into()),
        (true, false) => Some("status does not say connected, though the login is good".into()),
        (true, true) | (false, false) => None,
    }
}

fn denies_oauth(record: &StepRecord) -> Option<String> {
    let says_yes = |text: &str| {
        serde_json::from_str(text).is_ok_and(|json: serde_json::Value| json["remote_oauth"] == true)
    };
    let agrees = matches!(&record.answer, TaskOutput::Printed(text) if says_yes(text));
    (!agrees).then(|| "the probe did not print JSON with `remote_oauth: true`".into())
}
