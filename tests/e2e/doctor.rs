//! `scenario doctor`: its progress, its cures, its advice and the lines that it gives to paste.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use toml::{Table, Value};

use crate::common::{SCENARIO, Workshop};

const STORE: &str = "credentials = ['.refhost/oauth/**']";
const LOG_IN: &str = "reference mcp login stage";
const SHORT: [&str; 2] = ["--timeout", "2"];

/// The reference host, with a shell script for its `login`.
fn logging_in_by(script: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop
        .script("login.sh", script)
        .host_profile(STORE, &["login = 'sh {{dir}}/login.sh {{url}}'"]);
    workshop
}

/// Runs `doctor`, and fails unless it exits with this code and prints the phrases in this order.
#[track_caller]
fn doctor(workshop: &Workshop, args: &[&str], code: i32, phrases: &[&str]) -> String {
    let (got, text) = workshop.text(&[&["doctor"], args].concat());
    assert_eq!(got, code, "{text}");
    assert_in_order(&text, phrases);
    text
}

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    let mut rest = text;
    for phrase in phrases {
        match rest.split_once(phrase) {
            Some((_, after)) => rest = after,
            None => panic!("{phrase:?} is missing, or out of order:\n{text}"),
        }
    }
}

#[track_caller]
fn assert_lacks(text: &str, phrase: &str) {
    assert!(!text.contains(phrase), "{phrase:?} is in:\n{text}");
}

/// Puts the lines that `doctor` printed into a profile, as its user would.
#[track_caller]
fn paste(workshop: &Workshop, printed: &str, file: &str) {
    let after_lead = ["same key:\n\n", "client.toml:\n\n"].map(|lead| printed.split_once(lead));
    let (_, rest) = after_lead.into_iter().flatten().next().expect(printed);
    let (lines, _) = rest.rsplit_once("\n\n").expect(printed);
    let existing = fs::read_to_string(workshop.path(file)).unwrap_or_default();
    let mut profile: Table = existing.parse().unwrap();
    for (key, value) in lines.parse::<Table>().expect(printed) {
        match (profile.get_mut(&key), value) {
            (Some(Value::Table(table)), Value::Table(keys)) => table.extend(keys),
            (_, value) => _ = profile.insert(key, value),
        }
    }
    workshop.write(file, profile.to_string());
}

/// Fails unless `doctor` finds a cure whose lines make the client work.
#[track_caller]
fn assert_cured(workshop: &Workshop, args: &[&str], phrases: &[&str]) -> String {
    let text = doctor(workshop, args, 1, phrases);
    assert_in_order(&text, &["ok      it shows the tool's reply", "Then: "]);
    assert_lacks(&text, "The cause is not known");
    paste(workshop, &text, "scenario.toml");
    workshop.run(&["healthy.toml"]).assert(&["pass"], &[]);
    workshop.assert_nothing_left();
    text
}

/// Reads the output of `doctor` as it comes, and presses Ctrl-C at the first line with `cue`.
fn interrupted_at(workshop: &Workshop, cue: &str) -> String {
    let mut command = workshop.command(&["doctor", "--timeout", "600"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut text, mut is_running) = (String::new(), true);
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        text += &(line.unwrap() + "\n");
        if text.contains(cue) && std::mem::take(&mut is_running) {
            kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        }
    }
    assert_eq!(child.wait().unwrap().code(), Some(130), "{text}");
    workshop.assert_nothing_left();
    text
}

#[test]
fn links_show_while_the_client_runs_and_ctrl_c_keeps_what_is_known() {
    let workshop = logging_in_by("curl -s -o /dev/null -d '{}' \"$1\"; echo pondering; sleep 600");
    let text = interrupted_at(&workshop, "waiting until it finds the authorization server");
    let phrases = [
        "ok      it trusts the stage's CA",
        "STOPPED while waiting until it finds the authorization server",
        "client POST /mcp",
        "| pondering",
        "Interrupted",
    ];
    assert_in_order(&text, &phrases);
}

#[test]
fn ctrl_c_during_a_cure_keeps_the_diagnosis() {
    let workshop = logging_in_by("test -t 0 && sleep 600; echo out of tea; exit 1");
    let text = interrupted_at(&workshop, "trying  a terminal");
    let phrases = [
        "BROKEN",
        "no connection reached",
        "| out of tea",
        "Interrupted",
    ];
    assert_in_order(&text, &phrases);
    assert_lacks(&text, "did not help");
}

#[test]
fn a_terminal_is_tried_whatever_the_client_says() {
    let workshop = logging_in_by(&format!(
        "test -t 0 || {{ echo Fehler 7; exit 1; }}; {LOG_IN}"
    ));
    let line = "login = { run = \"sh {{dir}}/login.sh {{url}}\", pty = true }";
    let phrases = [
        "BROKEN",
        "trying  a terminal for `login`",
        "ok      it gets a token",
        line,
    ];
    assert_cured(&workshop, &[], &phrases);
}

#[test]
fn each_command_that_needs_a_terminal_gets_one() {
    let workshop = Workshop::new();
    let commands = [
        "login = 'sh {{dir}}/on-terminal.sh login stage'",
        "call = ['sh', '{{dir}}/on-terminal.sh', 'call', 'stage', 'echo', '{\"text\": \"{{text}}\"}']",
    ];
    workshop
        .script("on-terminal.sh", "test -t 1 && reference mcp \"$@\"")
        .host_profile(STORE, &commands);
    let cures = "a terminal for `login`, then a terminal for `call`";
    assert_cured(&workshop, &[], &[cures]);
}

#[test]
fn prompts_are_answered_one_after_the_other() {
    let workshop = logging_in_by(&format!(
        "printf \"Connect to $1 now? [y/N] \"; read yes; test \"$yes\" = y || exit 1\n\
         printf 'Bitte Eingabetaste (Browser)'; read any || exit 1; {LOG_IN}"
    ));
    let cures = "`y` and Enter at \"now? [y/N]\", then Enter at \"Bitte Eingabetaste (Browser)\"";
    assert_cured(&workshop, &SHORT, &["got further with", cures]);
}

#[test]
fn a_command_line_that_needs_a_terminal_is_given_a_whole_profile() {
    let workshop = Workshop::new();
    let once = "test -t 0 && reference once \"$1\" --tool echo --args \"$2\"";
    workshop.script("once.sh", once);
    let client = ["--command", "sh once.sh {{url}} {{args}}"];
    let next = "Then: scenario doctor --client client.toml";
    let text = doctor(&workshop, &client, 1, &["{{dir}}/once.sh", next]);
    paste(&workshop, &text, "client.toml");
    doctor(&workshop, &["--client", "client.toml"], 0, &["Ready"]);
}

#[test]
fn plain_http_is_tried_where_the_ca_is_not_trusted() {
    let workshop = Workshop::new();
    let other = authstage_certs::Authority::generate().unwrap();
    let once = "export AUTHSTAGE_REFERENCE_CA=other.pem AUTHSTAGE_REFERENCE_ALLOW_HTTP=true\n\
                reference once \"$1\"";
    workshop
        .write("other.pem", other.ca_pem())
        .script("once.sh", once);
    let phrases = [
        "BROKEN  it trusts the stage's CA",
        "got further with plain HTTP",
        "Then: scenario doctor --command 'sh once.sh'",
        " --http",
    ];
    let text = doctor(&workshop, &["--command", "sh once.sh"], 1, &phrases);
    assert_lacks(&text, "ok      it trusts");
}

#[test]
fn a_client_that_refuses_loopback_is_given_another_url() {
    let workshop = logging_in_by(&format!(
        "case $1 in *localhost*|*127.0.0.1*) exit 1;; esac; {LOG_IN}"
    ));
    let phrases = [
        "ok      it gets a token",
        "--url https://mcp.example.test/mcp",
    ];
    let text = doctor(&workshop, &[], 1, &phrases);
    assert_lacks(&text, "pty");
}

#[test]
fn a_client_that_cannot_register_is_given_an_id() {
    let workshop = logging_in_by(&format!(
        "test -n \"$AUTHSTAGE_REFERENCE_CLIENT_ID\" && {LOG_IN}"
    ));
    let head = format!("{STORE}\n[env]\nAUTHSTAGE_REFERENCE_CLIENT_ID = '{{{{client_id}}}}'");
    workshop.host_profile(&head, &["login = 'sh {{dir}}/login.sh'"]);
    let lines = [
        "features = [\"pre-registered\"",
        "lacks = [\"dcr\"]",
        "[as]\npre_registered",
    ];
    let text = assert_cured(&workshop, &[], &lines);
    assert_lacks(&text, "pty");
}

#[test]
fn a_start_that_stays_in_the_foreground_is_given_a_ready() {
    let workshop = Workshop::new();
    workshop
        .script(
            "start.sh",
            "echo \"process $$ is taking calls\"; exec sleep 600",
        )
        .host_profile(STORE, &["start = 'sh {{dir}}/start.sh'"]);
    let phrases = ["BROKEN  its daemon starts", "ready = \"is taking calls\""];
    assert_cured(&workshop, &SHORT, &phrases);
}

#[test]
fn a_start_that_fails_is_named_after_the_login_that_worked() {
    let workshop = Workshop::new();
    workshop
        .script("start.sh", "echo socket path too long; exit 3")
        .host_profile(STORE, &["start = 'sh {{dir}}/start.sh'"]);
    let phrases = [
        "ok      it gets a token",
        "BROKEN  its daemon starts",
        "`start` failed (exit 3)",
        "`start` must exit 0",
        "| socket path too long",
    ];
    assert_lacks(&doctor(&workshop, &[], 1, &phrases), "Put these lines");
}

#[test]
fn a_page_that_needs_scripts_is_said_to() {
    let app = "require('http').createServer((_, reply) => {\n\
               reply.setHeader('content-type', 'text/html');\n\
               reply.end('<div id=app></div><script src=/app.js></script>');\n\
               }).listen(process.argv[2], '127.0.0.1');";
    let profile = "[service]\nrun = 'node {{dir}}/app.cjs {{port}}'\n\
                   [commands]\nlogin = { open = '/connect?url={{url}}' }";
    let workshop = Workshop::new();
    workshop
        .write("app.cjs", app)
        .write("scenario.toml", profile);
    let phrases = [
        "the reply to GET /connect has scripts",
        "runs no scripts",
        "| <div id=app>",
    ];
    doctor(&workshop, &SHORT, 1, &phrases);
}

#[test]
fn with_no_cause_and_no_cure_the_client_is_quoted_and_nothing_is_advised() {
    // Its words ask for a terminal, which does not help.
    let workshop = logging_in_by("echo stdin is not a terminal >&2; exit 1");
    let phrases = [
        "did not help: a terminal for `login`",
        "The cause is not known",
        "| stdin is not a terminal",
    ];
    let text = doctor(&workshop, &[], 1, &phrases);
    assert_lacks(&text, "pty");
    assert_lacks(&text, "got further");
}

#[test]
fn a_silent_client_is_run_once_more_and_is_not_surveyed() {
    let workshop = logging_in_by(
        "echo >> \"$(dirname \"$0\")/runs\"; curl -s -o /dev/null -d '{}' \"$1\"; exec sleep 600",
    );
    doctor(
        &workshop,
        &SHORT,
        1,
        &["BROKEN", "The client printed nothing"],
    );
    assert_eq!(fs::read_to_string(workshop.path("runs")).unwrap(), "\n\n");
}

#[test]
fn a_failure_by_chance_is_not_put_down_to_the_cure_that_followed_it() {
    let workshop = logging_in_by(&format!(
        "mkdir \"$(dirname \"$0\")/ran\" 2> /dev/null && exit 1; {LOG_IN}"
    ));
    let text = doctor(&workshop, &[], 0, &["broke once and then passed", "Ready"]);
    assert_lacks(&text, "pty");
}

#[test]
fn a_client_that_went_around_the_proxy_gets_no_cure() {
    let workshop = logging_in_by("echo >> \"$(dirname \"$0\")/runs\"; exit 1");
    let fixed = ["--url", "https://api.example.test/mcp"];
    doctor(&workshop, &fixed, 1, &["nothing more was run"]);
    assert_eq!(fs::read_to_string(workshop.path("runs")).unwrap(), "\n");
}

#[test]
fn a_habit_is_no_broken_link() {
    let client = ["--client", "reference:only-2026-07-28"];
    let text = doctor(&Workshop::new(), &client, 0, &["habit: ", "Ready"]);
    assert_lacks(&text, "BROKEN");
}

#[test]
fn the_store_and_the_features_that_were_seen_can_be_pasted() {
    let workshop = logging_in_by(&format!(
        "{LOG_IN} && cat ~/.refhost/oauth/*.json > ~/debug.log"
    ));
    let head = "[env]\nAUTHSTAGE_REFERENCE_DPOP = 'true'\n\
                AUTHSTAGE_REFERENCE_CLIENT_ID = '{{client_id}}'";
    workshop.host_profile(head, &["login = 'sh {{dir}}/login.sh'"]);
    let lines = [
        "credentials = [\".refhost/oauth/",
        "features = [\"dpop\", \"pre-registered\"]",
        "Ready",
    ];
    let text = doctor(&workshop, &[], 0, &lines);
    paste(&workshop, &text, "scenario.toml");
    // The lines cover the store, and do not excuse the log.
    let run = workshop.run(&["healthy.toml"]);
    run.assert(&["fail"], &["leak/file"]);
    assert!(
        run.findings()
            .all(|leak| leak["message"].to_string().contains("debug.log"))
    );
    workshop.script("login.sh", LOG_IN);
    workshop
        .run(&[
            "healthy.toml",
            "grants/dpop",
            "registration/pre-registered-public",
        ])
        .assert(&["pass"; 3], &[]);
}

#[test]
fn a_command_line_gets_the_features_that_were_seen_as_options() {
    let once = format!("'{SCENARIO}' reference once");
    let document = "AUTHSTAGE_REFERENCE_CLIENT_METADATA_URL={{client_metadata_url}}";
    let client = ["--command", &once, "--env", document];
    let phrases = [
        "Ready. Next: scenario run core --strict --command",
        "--features cimd",
    ];
    assert_lacks(
        &doctor(&Workshop::new(), &client, 0, &phrases),
        "credentials",
    );
}

#[test]
fn the_credentials_cover_a_file_that_only_an_unfinished_login_leaves() {
    let workshop = Workshop::new();
    let login = "AUTHSTAGE_REFERENCE_CLIENT_ID=$1 AUTHSTAGE_REFERENCE_CLIENT_SECRET=$2 \\\n\
                 reference mcp login stage; code=$?; umask 077; mkdir -p ~/.refhost/oauth\n\
                 test $code = 0 || echo \"$2\" > ~/.refhost/oauth/client; exit $code";
    let command = "login = 'sh {{dir}}/login.sh {{client_id}} {{client_secret}}'";
    workshop
        .script("login.sh", login)
        .host_profile("[as]\npre_registered = {}", &[command]);
    doctor(
        &workshop,
        &[],
        0,
        &["credentials = ", ".refhost/oauth/client"],
    );
}
