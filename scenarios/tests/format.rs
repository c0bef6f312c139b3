//! What the loader makes of a file, in the model and in the released types.

use authstage_fake_as::Reuse;
use authstage_scenarios as released;
use authstage_scenarios::model::{Catalogue, Loaded, Provider, providers, rule_book};
use authstage_scenarios::text::Source;

fn source(rest: &str) -> Source {
    Source::new("test.toml", format!("summary = 's'\n{rest}"))
}

fn load(rest: &str) -> Loaded {
    Loaded::parse("test", source(rest)).unwrap()
}

fn warnings(rest: &str) -> Vec<String> {
    let warnings = load(rest).warnings().into_iter();
    warnings.map(|warning| warning.message).collect()
}

const LOGIN: &str = "step = [{ do = 'login' }]";

#[test]
fn every_preset_is_valid_and_has_its_three_scenarios() {
    let catalogue = Catalogue::built_in();
    for (name, provider) in providers() {
        assert!(!provider.quirks.is_empty(), "{name} gives no evidence");
        for kind in ["login", "refresh", "dead-token"] {
            let entry = catalogue.get(&format!("providers/{name}-{kind}")).unwrap();
            assert_eq!(entry.load().unwrap().scenario.auth, provider.auth);
        }
    }
}

#[test]
fn a_stated_setting_wins_over_the_preset_even_if_it_is_the_default() {
    let preset = &providers()["okta"];
    assert_ne!(preset.auth.reuse, Reuse::Revoke);
    let other = load(&format!("{LOGIN}\nprovider = 'okta'\n[as]\ngrace = 5")).scenario;
    assert_eq!((other.auth.grace, other.auth.reuse), (5, preset.auth.reuse));
    let stated = load(&format!(
        "{LOGIN}\nprovider = 'okta'\n[as]\nreuse = 'revoke'"
    ));
    assert_eq!(stated.scenario.auth.reuse, Reuse::Revoke);

    let mut added = load(&format!("{LOGIN}\n[as]\nreuse = 'revoke'"));
    (Provider::named("okta").unwrap()).apply(&mut added.scenario, &added.source);
    assert_eq!(added.scenario.auth, stated.scenario.auth);
}

#[test]
fn a_presets_rule_for_reuse_is_dropped_where_nothing_is_rotated() {
    let fixed = load(&format!(
        "{LOGIN}\nprovider = 'okta'\n[as]\nrefresh = 'fixed'"
    ));
    assert_eq!(fixed.scenario.auth.reuse, Reuse::Revoke);
}

#[test]
fn an_unknown_provider_gets_a_suggestion() {
    let error = Loaded::parse("test", source(&format!("{LOGIN}\nprovider = 'githb'")));
    let error = error.unwrap_err().to_string();
    assert!(
        error.contains("unknown provider `githb`") && error.contains("`github`"),
        "{error}"
    );
}

#[test]
fn no_built_in_scenario_says_anything_in_vain() {
    for entry in Catalogue::built_in().entries() {
        assert_eq!(entry.load().unwrap().warnings(), []);
    }
}

#[test]
fn every_built_in_step_reads_back_from_json_unchanged() {
    for entry in Catalogue::built_in().entries() {
        let scenario = entry.load().unwrap().scenario;
        let stored = (scenario.steps, scenario.needs);
        let json = serde_json::to_string(&stored).unwrap();
        assert_eq!(
            stored,
            serde_json::from_str(&json).unwrap(),
            "{}",
            entry.name
        );
    }
}

#[test]
fn a_deviation_that_the_server_never_sees_is_refused_in_vain() {
    let found = warnings(&format!(
        "{LOGIN}\n[as]\nrefuse = ['no-state', 'no-version-header']"
    ));
    assert!(
        matches!(&found[..], [only] if only.contains("`no-version-header`")),
        "{found:?}"
    );
}

#[test]
fn a_check_with_nothing_to_judge_in_its_place_is_a_warning() {
    let fault = "fault = [{ on = { endpoint = 'authorize' }, reply = { status = 500 } }]";
    // Each rule, with the step that gives it nothing and a file in which that is put right.
    for (rule, idle, head, before, own) in [
        (
            "bridge/not-json-rpc",
            "do = 'login'",
            "needs = ['bridge']",
            "",
            "do = 'login'",
        ),
        ("retry/ran-twice", "do = 'login'", "", "", "do = 'call'"),
        (
            "consent/state-ignored",
            "do = 'login'",
            fault,
            "",
            "do = 'login'",
        ),
        (
            "extension/entry-left",
            "do = 'call'",
            "",
            "{ do = 'setup' },",
            "do = 'disconnect'",
        ),
        (
            "consent/callback-exposed",
            "do = 'login'",
            "",
            "",
            "do = 'login', browser = 'inspect'",
        ),
        (
            "storage/used-after-logout",
            "do = 'call'",
            "",
            "{ do = 'logout' },",
            "do = 'call'",
        ),
        (
            "extension/other-credentials-lost",
            "do = 'call'",
            "",
            "{ do = 'login', server = 'b' },",
            "do = 'call'",
        ),
    ] {
        let found = warnings(&format!("step = [{{ {idle}, expect = ['{rule}'] }}]"));
        assert!(
            matches!(&found[..], [only] if only.contains(rule)),
            "{rule}: {found:?}"
        );
        let mended = format!("{head}\nstep = [{before}{{ {own}, expect = ['{rule}'] }}]");
        assert_eq!(warnings(&mended), [""; 0]);
    }
}

#[test]
fn a_placeholder_that_needs_a_setting_is_a_warning_without_it() {
    let steps = "expect = ['registration/given-redirect-unused']\nstep = [{ do = 'login' }]";
    let found = warnings(steps);
    assert!(
        matches!(&found[..], [only] if only.contains("given.redirect_path")),
        "{found:?}"
    );
    assert_eq!(
        warnings(&format!("given.redirect_path = '/done'\n{steps}")),
        [""; 0]
    );
}

#[test]
fn the_released_types_hold_what_the_model_reads() {
    assert_eq!(released::rule_book().len(), rule_book().len());
    assert_eq!(released::providers().len(), providers().len());
    let catalogue = Catalogue::built_in();
    for entry in released::Catalogue::built_in().entries() {
        let (old, new) = (entry.load().unwrap(), catalogue.get(&entry.name).unwrap());
        let again = Source::new("again.toml", old.scenario.to_toml().unwrap());
        let again = Loaded::parse(&entry.name, again).unwrap();
        let newer_words = [
            "provoke-refresh",
            "must_end",
            "\"wait\"",
            "-on-401\"",
            "\"resource-metadata\"]",
            "\"handshake\"",
        ];
        let new = new.load().unwrap();
        if !newer_words
            .iter()
            .any(|word| new.source.text.contains(word))
        {
            assert_eq!(again.scenario, new.scenario);
        }
    }
}

#[test]
fn the_released_types_get_a_newer_word_as_the_one_that_it_refines() {
    let catalogue = released::Catalogue::built_in();
    let steps = catalogue
        .get("refresh/server-503")
        .unwrap()
        .load()
        .unwrap()
        .scenario
        .steps;
    assert_eq!(steps[1].action, released::Action::ExpireAccessToken);
}

#[test]
fn the_released_types_refuse_a_newer_key_by_name() {
    let newer = format!(
        "{LOGIN}\nexpect = [{{ rule = 'consent/state-ignored', check = 'state-checked' }}]"
    );
    load(&newer);
    let error = released::Loaded::parse("test", source(&newer)).unwrap_err();
    assert!(error.message.contains("state-checked"), "{error}");
}

#[test]
fn a_released_scenario_made_in_memory_still_gets_its_preset() {
    let mut scenario = released::Loaded::parse("test", source(LOGIN))
        .unwrap()
        .scenario;
    (scenario.provider, scenario.auth.grace) = (Some("okta".into()), 5);
    let auth = released::Loaded::from_scenario("again", &scenario)
        .unwrap()
        .scenario
        .auth;
    assert_eq!(
        (auth.grace, auth.reuse),
        (5, providers()["okta"].auth.reuse)
    );
}

#[test]
fn core_is_chosen_by_rule_unless_the_user_has_a_suite_of_that_name() {
    let names = |catalogue: &Catalogue| {
        let chosen = catalogue.select(&["core".into()]).unwrap().scenarios;
        let mut names: Vec<_> = chosen.iter().map(|loaded| loaded.name.clone()).collect();
        names.sort();
        names
    };
    let mut catalogue = Catalogue::built_in();
    let core = names(&catalogue);
    let has = |name: &str| core.iter().any(|member| member == name);
    let listed = include_str!("../core.txt").lines();
    for name in listed.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        assert!(has(name), "{name}");
    }
    assert!(has("hostile/as-certificate-untrusted") && has("storage/file-modes"));
    assert!(has("leaks/debug-logging") && !has("consent/slower-user"));

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("core")).unwrap();
    std::fs::write(folder.path().join("core/mine.toml"), source(LOGIN).text).unwrap();
    catalogue.add_folder(folder.path()).unwrap();
    assert_eq!(names(&catalogue), ["core/mine"]);
}
