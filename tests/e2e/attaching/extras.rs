//! What a profile can add: more ports, a shared cache, paths to ignore, and extras for a feature.

use crate::common::{HEALTHY, Workshop};

fn with_prepare(head: &str, script: &str, words: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.script(
        "prepare.sh",
        &format!("reference mcp add $1 $2; shift 2; {script}"),
    );
    let prepare =
        format!("prepare = 'sh {{{{dir}}}}/prepare.sh {{{{server}}}} {{{{url}}}} {words}'");
    workshop.host_profile(head, &[&prepare]);
    workshop
}

#[test]
fn ports_differ_and_the_cache_is_shared_and_removed() {
    let script = r#"[ $1 != $2 ] && [ $2 != $3 ] && echo run >>"$4/count" && cp "$4/count" "$5""#;
    let words = "{{port}} {{port2}} {{port9}} {{cache}} {{dir}}";
    let workshop = with_prepare("credentials = ['.refhost']", script, words);
    workshop.write("again.toml", HEALTHY);
    let run = workshop.run(&["healthy.toml", "again.toml", "--jobs=1", "--no-sharing"]);
    run.assert(&["pass", "pass"], &[]);
    assert!(
        std::fs::read_to_string(workshop.path("count"))
            .unwrap()
            .lines()
            .count()
            >= 2
    );
    workshop.assert_nothing_left();
}

#[test]
fn extras_apply_only_where_their_feature_is_needed() {
    let head = "when.dpop = { args = '--dpop \"two words\"', env.MODE = 'bound' }";
    let script = r#"seen=$1; shift; echo "$AUTHSTAGE_SCENARIO $# $MODE" >>"$seen/seen""#;
    let workshop = with_prepare(head, script, "{{dir}} {{extra_args}}");
    workshop.write("bound.toml", format!("needs = ['dpop']\n{HEALTHY}"));
    (workshop.run(&["healthy.toml", "bound.toml", "--no-sharing"])).assert(&["pass", "pass"], &[]);
    let seen = std::fs::read_to_string(workshop.path("seen")).unwrap();
    assert!(
        seen.contains("healthy 0 \n") && seen.contains("bound 2 bound\n"),
        "{seen}"
    );
}

#[test]
fn only_what_is_ignored_goes_unscanned_and_the_report_says_so() {
    let run = |glob: &str| {
        let workshop = Workshop::new();
        workshop.script(
            "login.sh",
            "reference mcp login $1; mkdir -p ~/big/a; cat ~/.refhost/oauth/*.json >~/big/a/copy",
        );
        let head = format!("credentials = ['.refhost']\nignore = ['{glob}']");
        workshop.host_profile(&head, &["login = 'sh {{dir}}/login.sh {{server}}'"]);
        workshop.run(&["healthy.toml"])
    };
    let ignoring = run("big/**");
    ignoring.assert(&["pass"], &[]);
    assert!(
        ignoring.scenarios()[0]["notes"]
            .to_string()
            .contains("big/**")
    );
    run("big/b").assert(&["fail"], &["leak/file"]);
}

#[test]
fn keys_that_do_not_go_together_are_explained() {
    for (head, call, words) in [
        (
            "when.dpop.args = '--dpop'",
            "x",
            "put `{{extra_args}}` into a command",
        ),
        ("when.dpopp.env.A = 'b'", "x", "does not belong in `when`"),
        ("", "x --a={{extra_args}}", "a word of its own"),
        ("", "x {{prompt}}", "give the client `{{model_url}}`"),
        ("", "x {{browser_url}}", "needs `browser = "),
        ("ignore = ['../up']", "x", "relative to the home"),
    ] {
        let workshop = Workshop::new();
        workshop.host_profile(head, &[&format!("call = '{call}'")]);
        let (code, text) = workshop.text(&["verify", "scenario.toml"]);
        assert!(code == 2 && text.contains(words), "{head} {call}: {text}");
    }
}
