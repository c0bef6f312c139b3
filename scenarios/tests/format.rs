//! What the loader makes of a file.

use authstage_fake_as::Reuse;
use authstage_scenarios::model::{Catalogue, Loaded, ScenarioFile, SettingsTables, providers};
use authstage_scenarios::text::{Mismatch, Source};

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
    added.settings.fill_from(preset.settings().unwrap());
    added.scenario.set_settings(&added.settings).unwrap();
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
fn no_built_in_scenario_gets_a_warning() {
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
fn a_deviation_that_the_server_never_sees_is_a_warning_in_refuse() {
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
fn a_placeholder_counts_where_it_is_filled_and_not_in_a_comment() {
    assert_eq!(warnings(&format!("# {{{{second_url}}}}\n{LOGIN}")), [""; 0]);
    for part in [
        "meets = [{ params.resource = 'URL' }]",
        "expect = [{ rule = 'refresh/needless', each = { of = {}, must.json.'/a'.has = ['URL'] } }]",
        "fault = [{ on = {}, reply = { status = 200, json.a = [{ b = 'URL' }] } }]",
        "fault = [{ on = {}, patch.headers.location = 'URL' }]",
        "fault = [{ on = {}, hold.until.headers.referer = 'URL' }]",
    ] {
        let found = warnings(&format!(
            "{LOGIN}\n{}",
            part.replace("URL", "{{second_url}}")
        ));
        assert_eq!(
            found,
            ["`{{second_url}}` has no value without `[second]`"],
            "{part}"
        );
    }
}

#[test]
fn a_refusal_names_the_line_and_what_belongs_there() {
    for (mistake, cause) in [
        ("as.grace = -1", "to 18446744073709551615, not -1"),
        (
            "as.device_pending = -1",
            "expected a whole number, 0 or more",
        ),
        ("as.scopes = 'a'", "expected a list"),
        ("as.refresh_only_with = 1", "expected a table"),
        ("mcp.replies = 1", "expected `json` or `sse`"),
        (
            "mcp.sse.notifications = 256",
            "expected a whole number from 0 to 255",
        ),
        (
            "mcp.replies = 'ssse'",
            "unknown value `ssse`, expected `json` or `sse` (did you mean `sse`?)",
        ),
        (
            "meets = [{ params.a.lack = [] }]",
            "unknown field `lack`, expected `has` or `lacks` (did you mean `lacks`?)",
        ),
        ("rules.'a.b'.level = 'eror'", "(did you mean `error`?)"),
        // An ignored key is not why the file is refused.
        (
            "meets = [{ x = 1, status = '200' }]",
            "expected a status, such as 503",
        ),
        ("tokens = 1", "expected a table such as { pad = 4000 }"),
    ] {
        let error = Loaded::parse("test", source(&format!("{LOGIN}\n{mistake}"))).unwrap_err();
        assert!(
            error.line == Some(3) && error.message.ends_with(cause),
            "{error}"
        );
    }
}

#[test]
fn the_schema_blames_nothing_in_a_valid_file() {
    for entry in Catalogue::built_in().entries() {
        let document = entry.load().unwrap().source.parse().unwrap();
        assert_eq!(
            Mismatch::first::<ScenarioFile>(&document),
            None,
            "{}",
            entry.name
        );
    }
}

#[test]
fn every_built_in_scenario_is_the_same_once_written_and_read_again() {
    for entry in Catalogue::built_in().entries() {
        let loaded = entry.load().unwrap();
        let again = Loaded::generated("again", &ScenarioFile::parse(&loaded.source).unwrap());
        assert_eq!(again.unwrap().scenario, loaded.scenario);
        let settings = loaded.settings.read().unwrap();
        assert_eq!(
            (settings.auth, settings.mcp),
            (loaded.scenario.auth, loaded.scenario.mcp)
        );
    }
}

#[test]
fn merged_settings_that_cannot_be_read_are_an_error() {
    let tables: SettingsTables = toml::from_str("as.grace = 'long'").unwrap();
    let error = tables.read().unwrap_err();
    assert!(
        error.starts_with("in `[as]`: ") && error.contains("long"),
        "{error}"
    );
}

#[test]
fn a_longer_list_is_no_conflict_and_another_value_is() {
    let tables = |text| toml::from_str::<SettingsTables>(text).unwrap();
    let own = tables("mcp = { scopes = ['a', 'b'], metadata = 'path' }");
    let conflict = |wanted| own.first_conflict(&tables(wanted));
    assert_eq!(conflict("mcp = { scopes = ['b'], sessions = false }"), None);
    assert_eq!(conflict("mcp.scopes = ['c']").unwrap(), "mcp.scopes");
    assert_eq!(conflict("mcp.metadata = 'root'").unwrap(), "mcp.metadata");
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
    // These only warn: of a SHOULD, and of a login that fails at a server which bends a spec.
    assert!(has("consent/wrong-state") && has("network/loopback-issuer"));
    assert!(has("providers/slack-login") && !has("providers/slack-dead-token"));
    assert!(has("hostile/as-certificate-untrusted") && has("storage/file-modes"));
    assert!(has("leaks/debug-logging") && !has("consent/slower-user"));

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("core")).unwrap();
    std::fs::write(folder.path().join("core/mine.toml"), source(LOGIN).text).unwrap();
    catalogue.add_folder(folder.path()).unwrap();
    assert_eq!(names(&catalogue), ["core/mine"]);
}
