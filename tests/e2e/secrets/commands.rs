//! What each command shows of the user's own secrets, and of the values that only look like one.

use serde_json::Value;

use crate::common::{HEALTHY, Run, Workshop};

const KEY: &str = "Zq81xKw7Lm3Np5Rs9Tv2Xy4B";

fn rerun(run: &Run) -> &str {
    run.scenarios()[0]["rerun"].as_str().unwrap()
}

#[test]
fn a_secret_that_the_client_prints_sends_and_stores_is_no_finding() {
    let workshop = Workshop::new();
    let careless = "echo \"key: $ACME_KEY\" | tee ~/acme.log >&2
        curl -s -o /dev/null -H \"X-Api-Key: $ACME_KEY\" \"$1\"
        reference mcp login stage";
    workshop
        .host_profile("", &["login = 'sh {{dir}}/login.sh {{url}}'"])
        .script("login.sh", careless);
    let run = workshop.run(&["healthy.toml", "--env", &format!("ACME_KEY={KEY}")]);
    run.assert(&["pass"], &[]);
    let result = run.json.to_string();
    assert!(
        result.contains("key: ‹env:ACME_KEY›") && !result.contains(KEY),
        "{result}"
    );
}

#[test]
fn a_leak_is_quoted_by_its_own_line_and_not_by_one_with_the_users_secret() {
    let workshop = Workshop::new();
    let login = "echo \"key $ACME_KEY\" >&2; echo \"header $1\" >&2; reference mcp login stage";
    workshop
        .host_profile("", &["login = 'sh {{dir}}/login.sh {{header_secret}}'"])
        .script("login.sh", login)
        .write("own.toml", format!("needs = ['header-secret']\n{HEALTHY}"));
    let run = workshop.run(&["own.toml", "--env", &format!("ACME_KEY={KEY}")]);
    run.assert(&["fail"], &["leak/stderr"]);
    assert_eq!(
        run.findings().next().unwrap()["actual"],
        "header ‹header-secret›"
    );
}

#[test]
fn a_setting_that_is_an_ordinary_word_changes_no_report() {
    let settings = [
        ("DEBUG", "1"),
        ("BROKEN", "call"),
        ("PASSWORD", "stderr"),
        ("API_KEY", "healthy"),
        ("MY_SECRET", "access-token"),
        ("AUTHSTAGE_REFERENCE_FAULT", "token-on-stderr"),
    ];
    let workshop = Workshop::new();
    let mut command = workshop.command(&[
        "run",
        "healthy.toml",
        "--client",
        "reference",
        "--format",
        "json",
    ]);
    for (name, value) in settings {
        command.env(name, value).args(["--env", name]);
    }
    let run = Run::of(&command.output().unwrap());
    run.assert(&["fail"], &["leak/stderr"]);
    assert!(!run.json.to_string().contains("‹env:"), "{}", run.json);
}

#[test]
fn a_secret_that_is_an_ordinary_word_is_hidden_beside_its_name() {
    let line = "sh -c 'env | grep ^DB_; echo no token'";
    let args = [
        "healthy.toml",
        "--command",
        line,
        "--env",
        "DB_PASSWORD=token",
        "--env",
        "DB_PIN=42",
    ];
    let run = Workshop::new().run(&args);
    let tail = run.scenarios()[0]["output"][0]["tail"].as_str().unwrap();
    let mut lines = Vec::from_iter(tail.lines());
    lines.sort_unstable();
    assert_eq!(lines, ["no token", "‹env:DB_PASSWORD›", "‹env:DB_PIN›"]);
}

#[test]
fn the_rerun_line_passes_a_secret_on_by_name_and_keeps_other_values() {
    let settings = [
        "A=https://me:hunter2@a.test/",
        &format!("B={KEY}"),
        "C_TOKEN={{client_secret}}",
        "TOKEN_STORE=keychain",
        "KEY_FILE=healthy.toml",
        "MODEL=acme-3-5-large-20241022",
    ];
    let mut args = vec!["healthy.toml", "--client", "reference"];
    args.extend(settings.iter().flat_map(|setting| ["--env", setting]));
    let run = Workshop::new().run(&args);
    let words = shlex::split(rerun(&run)).unwrap();
    let passed = words.windows(2).filter(|pair| pair[0] == "--env");
    let passed = Vec::from_iter(passed.map(|pair| pair[1].as_str()));
    assert_eq!(passed, [&["A", "B"], &settings[2..]].concat());
}

#[test]
fn no_command_shows_a_secret_of_its_own_command_line() {
    let workshop = Workshop::new();
    let secrets = format!(
        "https://me:hunter2@a.test/ https://{KEY}@b.test/ https://c.test/?api_key=swordfish"
    );
    workshop
        .script(
            "once.sh",
            "AUTHSTAGE_REFERENCE_FAULT=$BUG reference once \"$4\"",
        )
        .write("broken.toml", "[env]\nAPI_KEY = 'swordfish' oops");
    let client = format!("sh once.sh {secrets}");
    let of_client = |words: &[&'static str]| [words, &["--command", &client]].concat();
    for (args, code) in [
        (of_client(&["run", "healthy.toml"]), 0),
        (of_client(&["doctor"]), 0),
        (of_client(&["explore", "--runs", "1", "--seed", "1"]), 0),
        (vec!["run", "healthy.toml", "--client", "broken.toml"], 2),
        (vec!["exec", "--", "echo", &secrets], 0),
    ] {
        let (exit, printed) = workshop.text(&args);
        assert!(exit == code && printed.contains('‹'), "{args:?}: {printed}");
        for secret in ["hunter2", KEY, "swordfish"] {
            assert!(!printed.contains(secret), "{args:?}: {printed}");
        }
    }
}

#[test]
fn a_fixed_url_keeps_its_secrets_whether_it_is_taken_or_refused() {
    let workshop = Workshop::new();
    let with_url = |url| {
        workshop.text(&[
            "run",
            "healthy.toml",
            "--client",
            "reference",
            "--format",
            "json",
            "--url",
            url,
        ])
    };
    let (code, printed) = with_url("https://me:hunter2@mcp.acme.test/mcp");
    assert!(
        code == 2 && printed.contains("a password") && !printed.contains("hunter2"),
        "{printed}"
    );
    let (_, printed) = with_url("https://mcp.acme.test/mcp?key=swordfish");
    let result: Value = serde_json::from_str(&printed).unwrap();
    assert!(
        result["scenarios"][0]["rerun"]
            .as_str()
            .unwrap()
            .contains("?key=‹")
    );
    assert!(!printed.contains("swordfish"), "{printed}");
}

#[test]
fn exec_hides_the_callers_secrets_and_those_that_a_request_held() {
    let workshop = Workshop::new();
    let script = "curl -s -o /dev/null -H \"X-Acme: $(cat key)\" \"$AUTHSTAGE_MCP_URL\"; cat key; echo \" $ACME_TOKEN\"";
    let mut command = workshop
        .write("key", KEY)
        .command(&["exec", "-v", "--", "sh", "-c", script]);
    let output = command.env("ACME_TOKEN", "swordfish").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        str::from_utf8(&output.stdout),
        Ok("‹unknown-credential› ‹env:ACME_TOKEN›\n")
    );
}
