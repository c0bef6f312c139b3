//! The scenario and profile files that users write.

use crate::common::{HEALTHY, Workshop};

#[track_caller]
fn assert_rejected(text: &str, line: usize, cause: &str) {
    let (code, said) = Workshop::new()
        .write("bad.toml", text)
        .text(&["verify", "bad.toml"]);
    assert!(
        code == 2 && said.contains(cause) && said.contains(&format!("bad.toml:{line}:")),
        "{text}\n{said}"
    );
}

#[test]
fn a_mistake_in_a_scenario_is_shown_at_its_line() {
    let cases = [
        ("outcom = 'any'", 6, "did you mean `outcome`?"),
        ("[[step]]\ndo = 'logn'", 7, "did you mean `login`?"),
        (
            "rule = 'refresh/login-lots'",
            6,
            "did you mean `refresh/login-lost`?",
        ),
        (
            "expect = ['reused-token']",
            6,
            "did you mean `refresh/reused-token`?",
        ),
        (
            "[[fault]]\non = { endpont = 'token' }\ndrop = 'after'",
            7,
            "did you mean `endpoint`?",
        ),
        (
            "[[expect]]\nrule = 'refresh/login-lost'\ncount = { endpoint = 'token', mxa = 1 }",
            8,
            "did you mean `max`?",
        ),
        (
            "[[expect]]\nrule = 'refresh/login-lost'\ncount = { endpoint = 'token' }",
            8,
            "can never fail",
        ),
        ("expect = ['client/hang']", 6, "no test of its own"),
        ("outcome = 'failure'", 6, "name the `rule`"),
        (
            "expect = [{ rule = 'refresh/needless', count = { grant = 'refresh', max = 0 } }]",
            6,
            "not a grant type",
        ),
        ("host = 'old'", 6, "means nothing to `call`"),
        ("calls = 1000", 6, "from 1 to 32"),
        ("patience = -1", 6, "from 0 to"),
        ("[as]\nrefresh = 'rotating'", 7, "did you mean `rotate`?"),
        ("[as]\nrefresh = true", 7, "`rotate`"),
        ("[[step]]\ndo = 'wait-for-expiry'", 7, "advertised_lifetime"),
        ("outcome = “any”", 6, "U+201C"),
    ];
    for (addition, line, cause) in cases {
        assert_rejected(&format!("{HEALTHY}{addition}\n"), line, cause);
    }
    assert_rejected(
        "summary = 's'\n[[step]]\ndo = 'restart'",
        2,
        "any client would pass",
    );
}

#[test]
fn a_mistake_in_a_profile_is_shown_at_its_line() {
    let cases = [
        (
            "credentials = ['{{home}}/.acme']\n[commands]\ncall = 'x'",
            1,
            "relative to the home",
        ),
        ("[commands]\ncal = 'x'", 2, "did you mean `call`?"),
        ("[commands]\ncall = 'x {{uri}}'", 2, "did you mean `url`?"),
        ("[commands]\ncall = 'x \"y'", 2, "not closed"),
        ("[commands]\ncall = []", 2, "is empty"),
        (
            "[commands]\ncall = 'x'\nstatus = { run = 'x', connected = '(' }",
            3,
            "not a regular expression",
        ),
        ("[commands]\nlogout = 'x'", 1, "needs one of the commands"),
        ("[commands]\nsetup = 'x'", 2, "[extension]"),
        (
            "credentials = ['~/.acme']\n[commands]\ncall = 'x'",
            1,
            "relative to the home",
        ),
        (
            "lacks = ['cimd']\n[commands]\ncall = 'x'",
            1,
            "it takes refresh, dcr",
        ),
        (
            "[files]\n'../x' = ''\n[commands]\ncall = 'x'",
            1,
            "inside the home",
        ),
    ];
    for (text, line, cause) in cases {
        assert_rejected(text, line, cause);
    }
}

#[test]
fn files_open_as_people_save_them() {
    let text = HEALTHY.replace("works", "ça marche").replace('\n', "\r\n");
    let utf16 = |mark: &str, order: fn(u16) -> [u8; 2]| {
        format!("{mark}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect::<Vec<_>>()
    };
    let workshop = Workshop::new();
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
    ] {
        workshop.write("mes scénarios/é 1.toml", bytes);
        assert_eq!(
            workshop.text(&["list", "mes scénarios/é 1.toml"]),
            (0, "é 1  ça marche\n".into())
        );
    }
    workshop
        .run(&["mes scénarios/é 1.toml"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let workshop = Workshop::new();
    workshop
        .write("latin.toml", b"\n# caf\xe9\n")
        .write("no-mark.toml", b"#\0 \0a\0")
        .write("huge.toml", "#".repeat(2 << 20));
    workshop.write("deep.toml", format!("x = {}", "[".repeat(100_000)));
    assert!(
        std::process::Command::new("mkfifo")
            .arg(workshop.path("fifo.toml"))
            .status()
            .unwrap()
            .success()
    );
    let cases = [
        ("latin.toml", "line 2 is not UTF-8"),
        ("no-mark.toml", "save the file as UTF-8"),
        ("huge.toml", "larger than"),
        ("deep.toml", "recurs"),
        ("fifo.toml", "not a regular file"),
        ("none.toml", "cannot read"),
    ];
    for (file, cause) in cases {
        let (code, said) = workshop.text(&["verify", file]);
        assert!(code == 2 && said.contains(cause), "{file}: {said}");
    }
}

#[test]
fn a_folder_adds_replaces_and_ignores_and_a_broken_file_stops_nothing() {
    let workshop = Workshop::new();
    workshop
        .write("own/team/smoke.toml", HEALTHY)
        .write("own/refresh/timeout.toml", HEALTHY)
        .write("own/_draft.toml", "not toml");
    let selection = ["team", "refresh/timeout", "--scenarios", "own"];
    let run = workshop.run(&selection);
    run.assert(&["pass", "pass"], &[]);
    assert_eq!(
        (
            run.code,
            &run.scenarios()[0]["summary"],
            &run.scenarios()[1]["name"]
        ),
        (0, &"works".into(), &"team/smoke".into())
    );

    let run = workshop
        .write("own/broken.toml", "summary = 1")
        .run(&selection);
    run.assert(&["pass", "pass"], &[]);
    assert_eq!(run.code, 2);
    assert!(
        run.json["load_errors"][0]
            .as_str()
            .unwrap()
            .contains("broken.toml:1")
    );
}

#[test]
fn a_scenario_can_bring_a_rule_of_its_own() {
    let rule = "[rules.'acme/pings']\nsummary = 'It pings.'\nbasis = 'contract'\nlevel = 'error'\ncount = { rpc = 'acme/ping', min = 1 }";
    let workshop = Workshop::new();
    workshop.write(
        "own.toml",
        format!("expect = ['acme/pings']\n{HEALTHY}{rule}"),
    );
    workshop
        .run(&["own.toml"])
        .assert(&["fail"], &["acme/pings"]);
}

#[test]
fn a_fault_that_never_fires_skips_the_scenario() {
    let workshop = Workshop::new();
    workshop.write(
        "unmet.toml",
        format!("{HEALTHY}[[fault]]\non = {{ endpoint = 'introspect' }}\ndrop = 'before'"),
    );
    let run = workshop.run(&["unmet.toml"]);
    run.assert(&["skip"], &[]);
    assert!(
        run.code == 4
            && run.scenarios()[0]["reason"]
                .as_str()
                .unwrap()
                .contains("never met the fault")
    );
}

#[test]
fn new_and_init_write_files_that_work_and_overwrite_nothing() {
    let workshop = Workshop::new();
    workshop.scenario(&["new", "mine/first"]).success();
    workshop.run(&["mine/first.toml"]).assert(&["pass"], &[]);
    workshop
        .run(&["mine/first.toml", "--client", "reference:outage-ends-login"])
        .assert(&["fail"], &["refresh/login-lost", "refresh/tokens-dropped"]);
    workshop
        .scenario(&["new", "mine/first", "--from", "native-setup"])
        .code(2);

    workshop.scenario(&["init"]).success();
    workshop
        .scenario(&["verify", "scenario.toml", "mine/first.toml"])
        .success();
    let (code, said) = workshop.text(&["run"]);
    assert!(
        code == 2 && said.contains("`my-client` of the `call` command was not found"),
        "{said}"
    );
    workshop
        .host_profile("name = 'acme'", &[])
        .scenario(&["init"])
        .code(2);
    assert!(
        workshop
            .text(&["run", "healthy.toml"])
            .1
            .starts_with("Testing acme")
    );
}

#[test]
fn a_missing_built_in_program_says_how_to_install_it() {
    let output = Workshop::new()
        .command(&["run", "--client", "mcp-remote"])
        .env("PATH", "/nonexistent")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("npm install -g mcp-remote"));
}

#[test]
fn a_report_never_overwrites_an_input_or_another_report() {
    let workshop = Workshop::new();
    workshop.host_profile("", &[]);
    let result = workshop.run(&["healthy.toml"]).json.to_string();
    workshop.write("result.json", &result);
    let cases: [&[&str]; 3] = [
        &["run", "healthy.toml", "--junit", "./healthy.toml"],
        &["report", "result.json", "--html", "result.json"],
        &["run", "healthy.toml", "--junit", "same", "--html", "same"],
    ];
    for args in cases {
        let (code, said) = workshop.text(args);
        assert!(
            code == 2 && said.contains("would overwrite"),
            "{args:?}: {said}"
        );
    }
    let read = |name| std::fs::read_to_string(workshop.path(name)).unwrap();
    assert_eq!(
        (read("healthy.toml"), read("result.json")),
        (HEALTHY.into(), result)
    );
}

#[test]
fn a_value_that_may_be_the_users_own_secret_stays_out_of_reports() {
    let settings = ["MYKEY=hunter2", "OTHER=hunter2hunter2hunter2", "LOG=debug"];
    let args: Vec<&str> = settings
        .iter()
        .flat_map(|setting| ["--env", setting])
        .collect();
    let result = Workshop::new()
        .run(&[&["healthy.toml"], &args[..]].concat())
        .json
        .to_string();
    assert!(
        !result.contains("hunter2") && result.contains("--env MYKEY --env OTHER --env 'LOG=debug'"),
        "{result}"
    );
}

#[test]
fn verify_takes_a_baseline_and_a_folder_of_scenarios_may_hold_the_profile() {
    let workshop = Workshop::new();
    workshop.write(
        "_known.toml",
        "[[known]]\nrule = 'leak/file'\nreason = 'not yet'",
    );
    assert!(
        workshop
            .text(&["verify", "_known.toml"])
            .1
            .contains("a baseline")
    );
    workshop.host_profile("", &[]);
    assert_eq!(workshop.run(&["healthy", "--scenarios", "."]).code, 0);
}

#[test]
fn kinds_of_file_are_told_apart_by_their_keys_and_not_by_their_names_or_words() {
    let workshop = Workshop::new();
    let dotted = "commands.call = '{{scenario}} reference once {{url}}'\ncredentials = []\n";
    workshop
        .write("mine/scenario.toml", dotted)
        .write("mine/acme.toml", dotted)
        .write(
            "mine/known.toml",
            "[[known]]\nrule = 'leak/file'\nreason = 'later'\n",
        )
        .write(
            "mine/more/scenario.toml",
            format!(
                "# It needs no [commands] table.\n{}",
                crate::common::HEALTHY
            ),
        );
    let (code, listed) = workshop.text(&["list", "--scenarios", "mine"]);
    assert!(code == 0 && listed.contains("more/scenario"), "{listed}");
    assert!(!listed.contains("acme"), "{listed}");

    workshop
        .write("no-commands.toml", "env.DEBUG = '1'\n")
        .write(
            "no-steps.toml",
            "summary = 'works'\nneeds = []\nname = 'mine'\n",
        );
    for (file, phrase) in [
        ("mine/acme.toml", "a profile with call"),
        ("mine/more/scenario.toml", "a scenario"),
        ("no-commands.toml", "command"),
        ("no-steps.toml", "unknown field `name`"),
    ] {
        let (_, said) = workshop.text(&["verify", file]);
        assert!(said.replace(file, "").contains(phrase), "{said}");
    }
}
