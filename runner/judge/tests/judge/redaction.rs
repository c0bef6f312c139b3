//! No text of a judgement holds a secret, wherever the record had one.

use authstage_judge::Secrets;
use authstage_judge::record::{Ending, Planned, SkipReason};
use authstage_scenarios::model::{Action, Login, Task, Terms};
use authstage_wire::{Endpoint, EventKind, Ledger, Party, SecretKind};

use crate::support::*;

const LABEL: &str = "‹access-token#1›";

fn token() -> String {
    value(ACCESS_1)
}

/// `Debug` shows every field, so a new one is covered too. The label must be at each JSON pointer
/// into the result, which shows that the secret did get that far.
#[track_caller]
fn is_redacted(run: Run, control: Option<&Run>, places: &[&str]) {
    let judged = control.map_or_else(|| run.judged(), |control| run.judged_with(control));
    let result = run.result(control);
    let all = format!("{:#?} {result:#?}", judged.0);
    assert!(SECRETS.find(&all).is_empty(), "{all}");
    let json = serde_json::to_value(&result).unwrap();
    for place in places {
        let text = json.pointer(place).and_then(|text| text.as_str());
        assert!(text.is_some_and(|it| it.contains(LABEL)), "{place}: {all}");
    }
}

#[test]
fn a_complaint_is_redacted_in_the_finding_and_the_step() {
    let run = Run::new().step("login").complains(&token());
    is_redacted(run, None, &["/findings/0/message", "/steps/0/detail"]);
}

#[test]
fn what_was_expected_and_found_is_redacted() {
    let run = Run::new()
        .login()
        .call()
        .with("expect = ['retry/resend-differs']");
    let run = run.send(echo(1, &token()).expired());
    let run = run.send(echo(1, &format!("not {}", token())));
    is_redacted(run, None, &["/findings/0/expected", "/findings/0/actual"]);
}

#[test]
fn a_leak_is_not_leaked_again_by_its_finding() {
    let run = Run::new().login().spawns(&format!("helper {}", token()));
    let run = run.opens(&format!("https://as.test/?t={}", token()));
    let run = run.send(get(Endpoint::Mcp).presents("t", ACCESS_1));
    let places = [
        "/findings/0/actual",
        "/findings/1/actual",
        "/findings/2/actual",
    ];
    is_redacted(run, None, &places);
}

#[test]
fn the_reason_for_a_skip_is_redacted() {
    let run = Run::new()
        .step("login")
        .ends(Ending::Inapplicable(SkipReason {
            reason: token(),
            enabled_by: Some(token()),
        }));
    is_redacted(run, None, &["/reason", "/enabled_by", "/steps/0/detail"]);
}

#[test]
fn a_note_is_redacted() {
    let run = Run::new().login().stores(&[ACCESS_1]).step("logout");
    let run = run.with("expect = ['storage/token-left']");
    let run = run.edit_step(|step| step.disk.unscanned.push(token()));
    is_redacted(run, None, &["/notes/0"]);
}

#[test]
fn the_titles_of_steps_are_redacted_whether_taken_or_not() {
    let login = Task::Login(Login {
        server: Some(token()),
        if_needed: false,
    });
    let step = Action::Run(login, Terms::HEALTHY).into();
    let run = Run::new().login().with(&format!("server = '{}'", token()));
    let run = run.edit(|run| run.not_taken.push(Planned { index: 1, step }));
    is_redacted(run, None, &["/steps/0/title", "/steps/1/title"]);
}

#[test]
fn what_a_scenario_file_says_is_redacted() {
    let token = token();
    let run = Run::new().login().with(&format!(
        "expect = ['{token}']
        [rules.{token}]
        summary = '{token}'
        clause = '{token}'
        hint = '{token}'
        basis = 'spec'
        level = 'error'
        check = 'says-so'"
    ));
    let places = ["rule", "expected", "clause", "hint", "location/source"];
    let places = places.map(|field| format!("/findings/0/{field}"));
    is_redacted(run, None, &places.each_ref().map(String::as_str));
}

#[test]
fn a_diagnosis_is_redacted() {
    let (party, reason) = (Party::As, token());
    let run = Run::new().step("login");
    let run = run.event(EventKind::HandshakeFailed { party, reason });
    assert!(
        run.judged()
            .diagnosis
            .as_ref()
            .unwrap()
            .seen
            .contains(LABEL)
    );
    is_redacted(run, None, &["/findings/0/actual"]);
}

#[test]
fn a_control_run_is_redacted_with_its_own_secrets() {
    let other_stage = Ledger::default();
    other_stage.mint(SecretKind::Code);
    let run = Run::new().step("login").may_fail();
    let run = run.edit(|run| run.secrets = Secrets::of(&other_stage));
    let control = Run::new().step("login").complains(&token());
    let control = control.opens(&format!("file:///{}", token()));
    is_redacted(run, Some(&control), &["/findings/0/message", "/notes/0"]);
}

#[test]
fn a_long_text_is_cut_and_leaves_no_part_of_a_secret() {
    // Ten characters are too few to be known for a secret once the rest is gone.
    let complaint = format!("{}{}{}", ".".repeat(590), token(), ".".repeat(5000));
    let judged = Run::new()
        .login()
        .step("logout")
        .complains(&complaint)
        .judged();
    let message = &judged.fails("client/command-failed", LABEL).message;
    assert_eq!(message.trim_start_matches('.'), LABEL);
    assert_eq!(judged.steps[1].detail.as_ref(), Some(message));
}

#[test]
fn a_client_cannot_drive_the_terminal_through_a_finding() {
    let run = Run::new().login().step("logout");
    let judged = run.complains("\x1b[31mred\x07").judged();
    assert_eq!(judged.fails("client/command-failed", "red").message, "red␇");
}
