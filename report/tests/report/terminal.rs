use authstage_report::*;
use insta::assert_snapshot;

use crate::sample::{self, printed, run_of, scenario};

#[test]
fn a_run_with_every_verdict() {
    assert_snapshot!(printed(|mut terminal| terminal.replay(&sample::run())));
}

#[test]
fn a_run_that_went_wrong_as_a_whole() {
    let mut flaky = scenario("refresh/race", Verdict::Pass);
    flaky.add_repeat(scenario("refresh/race", Verdict::Fail), false);
    let mut known = scenario("retry/known", Verdict::Fail);
    known.findings[0].known = Some("fixed upstream".into());
    let broken = ScenarioResult {
        reason: Some("no space left".into()),
        ..scenario("retry/broken", Verdict::Error)
    };
    let mut run = run_of(vec![flaky, known, broken]);
    run.info.selected = 8;
    run.notes
        .push("The working directory was not scanned.".into());
    run.diagnosis = Some("The client does not trust the CA.\nPoint it at {{ca}}.".into());
    assert_snapshot!(printed(|mut terminal| terminal.replay(&run)));
}

#[test]
fn verbose_prints_each_entry_as_it_is_answered() {
    let follow = |mut terminal: Terminal| {
        let (mut trace, scanner, name) = (Trace::default(), sample::scanner(), &"race".into());
        sample::race()
            .iter()
            .try_for_each(|event| match trace.record(event, &scanner) {
                Some(entry) => terminal.report(Progress::Traced { name, entry }),
                None => Ok(()),
            })
    };
    assert_snapshot!(printed(|terminal| follow(terminal.verbose(true))));
    assert_eq!(printed(follow), "");
}

#[test]
fn clients_side_by_side() {
    let mut other = run_of(vec![scenario("refresh/two-processes", Verdict::Pass)]);
    other.info.client = "other".into();
    assert_snapshot!(printed(
        |mut terminal| terminal.side_by_side(&[sample::run(), other])
    ));
}

#[test]
fn a_failed_write_is_an_error() {
    let read_only = std::fs::File::open("Cargo.toml").unwrap();
    assert!(Terminal::plain(read_only).replay(&sample::run()).is_err());
}
