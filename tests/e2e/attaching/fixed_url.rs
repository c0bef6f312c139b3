//! Clients whose server's URL is compiled in.

use super::assert_says;
use crate::common::{SCENARIO, Workshop};

const URL: &str = "https://api.example.test:8443/v1/mcp";

#[test]
fn an_extension_that_ignores_the_url_passes_the_eight_acceptance_scenarios() {
    let reference = include_str!("../../../runner/profiles/reference.toml");
    let workshop = Workshop::new();
    workshop.write(
        "scenario.toml",
        format!("url = '{URL}'\n{}", reference.replace("{{url}}", URL)),
    );
    workshop.run(&["acceptance"]).assert(&["pass"; 8], &[]);
    assert_says(&workshop, &["doctor"], 0, &["as an extension"]);
    let faulty = workshop.run(&[
        "native-lifecycle",
        "--env",
        "AUTHSTAGE_REFERENCE_FAULT=readable-store",
    ]);
    faulty.assert(&["fail"], &["leak/readable-store"]);
}

#[test]
fn every_shape_takes_one_from_the_command_line() {
    let [bridge, once] = ["bridge", "once"].map(|it| format!("'{SCENARIO}' reference {it}"));
    for shape in [
        ["--stdio", &bridge],
        ["--command", &once],
        ["--client", "reference-web"],
    ] {
        let run = Workshop::new().run(
            &[
                &[
                    "expired-token-refresh",
                    "transport/url-with-slash",
                    "--url",
                    URL,
                ],
                &shape[..],
            ]
            .concat(),
        );
        run.assert(&["pass", "skip"], &[]);
        assert!(
            run.scenarios()[0]["trace"]
                .to_string()
                .contains("api.example.test:8443")
        );
        assert!(run.scenarios()[0]["rerun"].as_str().unwrap().contains(URL));
    }
}

#[test]
fn a_client_that_goes_around_the_proxy_is_run_once_and_no_more() {
    let workshop = Workshop::new();
    workshop.script(
        "client.sh",
        "echo ran >> runs; echo no such host >&2; exit 1",
    );
    let args = [
        "run",
        "all",
        "--keep-going",
        "--url",
        URL,
        "--command",
        "sh client.sh",
    ];
    let phrases = [
        "sent nothing for api.example.test through the stage's proxy",
        "the real host",
        "no such host",
    ];
    assert_says(&workshop, &args, 3, &phrases);
    assert_eq!(
        std::fs::read_to_string(workshop.path("runs")).unwrap(),
        "ran\n"
    );
}

#[test]
fn a_url_that_the_proxy_cannot_serve_is_refused() {
    for (url, why) in [
        ("http://api.example.test/mcp", "https"),
        ("https://localhost/mcp", "host name"),
        ("https://127.0.0.1/mcp", "host name"),
        ("https://me@api.example.test/mcp", "user name"),
        ("api.example.test", "not a URL"),
    ] {
        assert_says(&Workshop::new(), &["run", "--url", url], 2, &[why]);
    }
    assert_says(
        &Workshop::new(),
        &["run", "--url", URL, "--http"],
        2,
        &["--http cannot go with"],
    );
}
