//! `[[case]]` tables and `builds_on`, as a user writes them.

use authstage_scenarios::model::{Catalogue, Selection};
use proptest::prelude::*;
use tempfile::TempDir;

const COMMON: &str = r#"needs = ["refresh"]
as = { grace = 5, dcr = false }

[[step]]
do = "login"

[[step]]
do = "call"
rule = "refresh/login-lost"
"#;

/// What a folder that has only `acme/table.toml` holds.
fn select(cases: &str) -> Selection {
    let folder = TempDir::new().unwrap();
    std::fs::create_dir(folder.path().join("acme")).unwrap();
    std::fs::write(
        folder.path().join("acme/table.toml"),
        format!("{COMMON}{cases}"),
    )
    .unwrap();
    let mut catalogue = Catalogue::built_in();
    catalogue.add_folder(folder.path()).unwrap();
    catalogue.select(&["acme".into()]).unwrap()
}

/// The one error, with the text of its line.
#[track_caller]
fn error_of(cases: &str) -> (String, String) {
    let broken = select(cases).broken;
    let [error] = &broken[..] else {
        panic!("{broken:?}")
    };
    let text = format!("{COMMON}{cases}");
    let line = text.lines().nth(error.line.unwrap() - 1).unwrap();
    (error.message.clone(), line.to_owned())
}

#[test]
fn each_case_is_the_rest_of_the_file_with_its_own_keys_laid_over_it() {
    let selection = select(
        "[[case]]\nname = 'plain'\nsummary = 'One'
        [[case]]\nname = 'other'\nsummary = 'Two'\nneeds = ['store']\nas.grace = 9
        rule = 'refresh/slow-recovery'\nstep.1.outcome = 'any'",
    );
    let [plain, other] = &selection.scenarios[..] else {
        panic!("{:?}", selection.broken)
    };
    assert_eq!([&plain.name, &other.name], ["acme/plain", "acme/other"]);
    assert_eq!(
        (plain.scenario.auth.grace, plain.scenario.needs.len()),
        (5, 1)
    );

    let (scenario, source) = (&other.scenario, &other.source);
    assert_eq!(
        (scenario.auth.grace, scenario.auth.dcr, scenario.needs.len()),
        (9, false, 2)
    );
    assert_eq!(scenario.named_rules()[0].as_str(), "refresh/slow-recovery");
    assert!(!scenario.steps[0].terms().goal.is_success());
    assert_eq!(source.line("step.1.do"), (8, "do = \"call\""));
    assert_eq!(
        source.line("step.1.rule").1.trim(),
        "rule = 'refresh/slow-recovery'"
    );
    assert_eq!(source.line("needs.1").1, "needs = ['store']");
}

#[test]
fn a_mistake_is_shown_at_the_line_where_it_was_written() {
    for (line, words) in [
        ("as.grac = 1", "did you mean `grace`"),
        ("step.3.outcome = 'any'", "from 1 to 2"),
        ("step.2.outcom = 'any'", "unknown field `outcom`"),
        ("rule = 'refresh/lost'", "unknown rule"),
        ("needs = ['stor']", "did you mean `store`"),
        ("builds_on = ['acme/missing']", "no scenario has this name"),
        ("builds_on = ['a']", "cannot build on itself"),
        (
            "builds_on = ['combinations/tenant+jwt']",
            "a `builds_on` of its own",
        ),
    ] {
        let (message, shown) = error_of(&format!("[[case]]\nname = 'a'\nsummary = 's'\n{line}"));
        assert!(message.contains(words), "{message}");
        assert_eq!(shown, line);
    }
}

#[test]
fn a_case_needs_a_name_of_its_own() {
    for (cases, words) in [
        ("[[case]]\nsummary = 's'", "needs a `name`"),
        ("[[case]]\nname = '../up'", "needs a `name`"),
        (
            "[[case]]\nname = 'a'\n[[case]]\nname = 'a'",
            "the same name",
        ),
        ("[case]\nname = 'a'", "`[[case]]` tables"),
    ] {
        assert!(error_of(cases).0.contains(words), "{cases}");
    }
}

#[test]
fn a_broken_case_leaves_the_others_alone_and_a_common_mistake_is_told_once() {
    let cases = "[[case]]\nname = 'a'\nsummary = 's'\n[[case]]\nname = 'b'\nsummary = 's'\n";
    let selection = select(&format!("{cases}via = 'nowhere'"));
    assert_eq!((selection.scenarios.len(), selection.broken.len()), (1, 1));
    assert_eq!(
        error_of(&format!("nonsense = 1\n{cases}")).1,
        "nonsense = 1"
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_case_loads_or_is_blamed_at_a_line_of_its_file(
        key in "(step|step\\.[0-3]|step\\.1\\.fault|rule|as|as\\.grace|needs|fault|case|summary)",
        value in "(1|'x'|\\[\\]|\\[1\\]|\\{\\}|\\[\\{\\}\\]|\\{ 1 = 2 \\})",
    ) {
        let cases = format!("[[case]]\nname = 'a'\n{key} = {value}");
        let selection = select(&cases);
        prop_assert_eq!(selection.scenarios.len() + selection.broken.len(), 1);
        for error in selection.broken {
            prop_assert!(error.line.is_some_and(|line| line <= COMMON.lines().count() + 3));
        }
    }
}
