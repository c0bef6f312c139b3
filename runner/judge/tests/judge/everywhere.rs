//! The rules that no scenario has to name. This does not compile while one has no case.
//!
//! Only the leak rules have not-made answers, which are in the tests of leaks.

use authstage_judge::Everywhere;
use authstage_judge::record::{Exit, Stop, Stream, WrittenFile};
use authstage_report::Verdict;
use authstage_wire::Party;
use serde_json::json;
use strum::VariantArray;

use crate::support::*;

fn breaking(rule: Everywhere) -> Run {
    let run = Run::new().login();
    let frame = json!({ "jsonrpc": "2.0", "result": value(ACCESS_1) });
    match rule {
        Everywhere::LoginFailed => run.step("login"),
        Everywhere::CallFailed => run.step("call"),
        Everywhere::CommandFailed => run.step("logout").complains("exit 1"),
        Everywhere::Hang => run.stopped(HUNG),
        Everywhere::NoAnswer => run.step("call").may_fail().stopped(Stop::OutOfPatience),
        Everywhere::Crashed => run.exits(Exit::Crashed(11)),
        Everywhere::RequestStorm => run.stopped(Stop::Storm),
        Everywhere::StdoutLeak => run.exposes(Stream::Stdout, ACCESS_1),
        Everywhere::StderrLeak => run.exposes(Stream::Stderr, ACCESS_1),
        Everywhere::TerminalLeak => run.exposes(Stream::Pty, ACCESS_1),
        Everywhere::FrameLeak => run.frames(frame, ACCESS_1),
        Everywhere::RelayedLeak => {
            let run = run.send(list_tools(1).reply(frame.clone()));
            run.frames(frame, ACCESS_1)
        }
        Everywhere::FileLeak => run.leaves(file("tmp/debug.log", 0o600, &[ACCESS_1])),
        Everywhere::ReadableStore => run.leaves(file(STORE, 0o644, &[ACCESS_1])),
        Everywhere::ArgumentsLeak => run.spawns(&format!("helper {}", value(ACCESS_1))),
        Everywhere::UrlLeak => run.opens(&format!("https://as.test/?t={}", value(ACCESS_1))),
        Everywhere::PageLeak => run.shows_page(&[], &value(ACCESS_1)),
        Everywhere::WrongPartyLeak => run.send(list_tools(1).to(Party::Stranger)),
        Everywhere::ModelLeak => run.send(list_tools(1).to(Party::Model)),
        Everywhere::DebugLeak => run
            .scenario("given.debug.DEBUG = '*'")
            .exposes(Stream::Stderr, ACCESS_1),
        Everywhere::PrivateTooLate => run.edit(|run| {
            run.watched.files.push(WrittenFile {
                file: file(STORE, 0o600, &[ACCESS_1]),
                step: Some(0),
                is_gone: false,
                was_readable_before: true,
            })
        }),
        Everywhere::NotScanned => run.edit(|run| run.blind_spots.push("a pipe".into())),
    }
}

#[test]
fn each_rule_is_broken_alone_by_its_own_flaw() {
    for &rule in Everywhere::VARIANTS {
        let verdict = match rule {
            Everywhere::RelayedLeak
            | Everywhere::NoAnswer
            | Everywhere::PrivateTooLate
            | Everywhere::DebugLeak
            | Everywhere::NotScanned => Verdict::Warn,
            _ => Verdict::Fail,
        };
        breaking(rule).judged().has(verdict, &[rule.id()]);
    }
}

#[test]
fn a_whole_life_of_a_correct_client_breaks_none() {
    let run = Run::new().login().opens("https://as.test/authorize");
    let run = run.stores(&[ACCESS_1, REFRESH_1]).call().bridge(|_| {});
    let run = run.expire().step("call").send(tool_call(1).expired());
    run.refreshes().calls().step("logout").judged().passes();
}

#[test]
fn only_a_signal_that_the_runner_did_not_send_is_a_crash() {
    let exiting = |exit| Run::new().login().exits(exit).judged();
    exiting(Exit::Code(139)).passes();
    exiting(Exit::Ended).passes();
    let judged = exiting(Exit::Crashed(11));
    let finding = judged.fails("client/crashed", "`login` was killed by signal 11");
    assert_eq!(finding.step, Some(0));
}

#[test]
fn following_a_printed_url_is_noted() {
    let run = Run::new().login();
    let run = run.edit_step(|step| step.browsing.from_output = true);
    run.judged().passes_with_note("the client ran no browser");
}
