use authstage_report::Verdict::{Fail, Pass, Skip, Warn};
use authstage_report::*;

use crate::sample::{run_of, scenario};

fn exit_code(entry: &str, verdicts: [Verdict; 2], looked_for: bool) -> u8 {
    let baseline: Baseline =
        toml::from_str(&format!("[[known]]\nreason = 'later'\n{entry}")).unwrap();
    let mut run = run_of(vec![scenario("a", verdicts[0]), scenario("b", verdicts[1])]);
    baseline.apply(&mut run, &|_| looked_for);
    run.exit_code(false)
}

#[test]
fn a_known_failure_passes_and_a_new_one_fails() {
    assert_eq!(exit_code("scenario = 'a'", [Fail, Pass], true), 0);
    assert_eq!(exit_code("scenario = 'a'", [Fail, Fail], true), 1);
    assert_eq!(exit_code("rule = 'retry/loop'", [Fail, Fail], true), 0);
    assert_eq!(
        exit_code(
            "scenario = 'a'\nrule = 'another'\nflaky = true",
            [Fail, Pass],
            true
        ),
        1
    );
    assert_eq!(exit_code("scenario = 'a'", [Verdict::Error, Pass], true), 3);
}

#[test]
fn an_entry_is_stale_only_when_the_run_shows_it() {
    assert_eq!(exit_code("scenario = 'a'", [Pass, Pass], false), 1);
    assert_eq!(exit_code("scenario = 'a'", [Warn, Pass], false), 1);
    assert_eq!(exit_code("rule = 'retry/loop'", [Pass, Pass], true), 1);
    assert_eq!(exit_code("rule = 'retry/loop'", [Pass, Pass], false), 0);
    assert_eq!(exit_code("scenario = 'a'", [Skip, Pass], true), 0);
    assert_eq!(
        exit_code("scenario = 'not-selected'", [Pass, Pass], true),
        0
    );
    assert_eq!(
        exit_code("scenario = 'a'\nflaky = true", [Pass, Pass], true),
        0
    );
}

#[test]
fn a_pass_on_a_busy_machine_makes_no_entry_stale() {
    let baseline: Baseline = toml::from_str("[[known]]\nreason = 'x'\nscenario = 'a'").unwrap();
    let mut run = run_of(vec![scenario("a", Pass)]);
    run.scenarios[0].under_load = true;
    baseline.apply(&mut run, &|_| true);
    assert_eq!(run.exit_code(false), 0);

    run.scenarios[0].add_repeat(scenario("a", Pass), false);
    baseline.apply(&mut run, &|_| true);
    assert_eq!(run.exit_code(false), 1);
}

fn updated(text: &str) -> String {
    let mut run = run_of(vec![
        scenario("fixed", Pass),
        scenario("old", Fail),
        scenario("new", Fail),
    ]);
    let mut baseline: Baseline = toml::from_str(text).unwrap();
    let text = baseline.update(text, &run, &|_| true).unwrap();
    toml::from_str::<Baseline>(&text)
        .unwrap()
        .apply(&mut run, &|_| true);
    assert_eq!(run.exit_code(false), 0, "{text}");
    text
}

#[test]
fn an_update_keeps_what_people_wrote() {
    let text = updated(
        "# Ours.\n\n# Goes with its entry.\n[[known]]\nscenario = 'fixed'\nreason = 'x'\n\n\
         # Stays.\n[[known]]\nscenario = 'old'\nreason = 'upstream' # too\n\n\
         [[known]]\nscenario = 'elsewhere'\nreason = 'y'\n",
    );
    insta::assert_snapshot!(text);
    assert_eq!(updated(&text), text);
}

#[test]
fn an_update_starts_from_any_valid_file() {
    assert!(updated("").starts_with("# Failures"));
    assert!(updated("# Nothing yet.\n").starts_with("# Nothing yet.\n\n[[known]]"));
    assert!(updated("known = [{ scenario = 'old', reason = 'inline' }]").contains("inline"));
    assert!(updated("known = []").contains("[[known]]"));
}

#[test]
fn a_stale_entry_takes_only_its_own_comments_with_it() {
    let stale = "# Gone.\n[[known]]\nscenario = 'fixed'\nreason = 'x'\n";
    let kept = "[[known]]\nscenario = 'old'\nreason = 'y'\n";
    let text = updated(&format!(
        "{kept}\n# A section.\n\n{stale}\n# Its own.\n{kept}\n# [[known]]\n# rule = 'a/b'\n\n{stale}# The end.\n"
    ));
    assert!(
        text.starts_with(&format!("{kept}\n# A section.\n\n# Its own.\n{kept}")),
        "{text}"
    );
    assert!(
        text.ends_with("\n\n# [[known]]\n# rule = 'a/b'\n# The end.\n"),
        "{text}"
    );
    assert!(!text.contains("Gone"), "{text}");
    assert_eq!(updated(&text), text);
}

#[test]
fn an_update_keeps_the_comments_of_an_inline_list() {
    let text = updated(
        "# Ours.\nknown = [ # Opens.\n  # Above.\n  { scenario = 'old', # Within.\n reason = 'y' }, # Beside.\n  \
         { scenario = 'fixed', reason = 'x' }, # Gone.\n  # Last.\n] # Closes.\n# The end.\n",
    );
    let start = "# Ours.\n# Opens.\n# Last.\n# Closes.\n\n# Above.\n# Beside.\n# Within.\n[[known]]\nscenario = 'old'\nreason = 'y'\n";
    assert!(
        text.starts_with(start) && text.ends_with("# The end.\n"),
        "{text}"
    );
    assert!(!text.contains("Gone"), "{text}");
    assert!(updated("# None yet.\nknown = []\n").starts_with("# None yet.\n\n[[known]]"));
}
