//! A report puts each thing down to whoever did it: the client, the server or the scenario.

use crate::common::{HEALTHY, Workshop};

/// The reference client, whose `call` command is `script`, which has the functions `call` and `token`.
fn printing_client(workshop: &Workshop, script: &str) {
    let script = format!(
        r#"token() {{ grep -oh '"access_token": *"[^"]*' ~/.refhost/oauth/*.json | sed 's/.*"//'; }}
        call() {{ reference mcp call stage echo "$ARGS"; }}
        {script}"#
    );
    let call = "call = 'env ARGS={{args}} sh {{dir}}/call.sh'";
    workshop
        .host_profile("credentials = ['.refhost/oauth/**']", &[call])
        .script("call.sh", &script);
}

#[test]
fn a_token_that_was_printed_before_the_server_echoed_it_is_not_called_a_copy() {
    let workshop = Workshop::new();
    // The pause lets the line be read before the request arrives, even on a busy machine.
    printing_client(&workshop, "token >&2; sleep 2; call");
    let (code, said) = workshop.text(&["run", "leaks/echo-in-500-body"]);
    assert!(code == 1 && said.contains("error[leak/stderr]"), "{said}");
    assert!(!said.contains("copied from"), "{said}");
}

#[test]
fn a_leak_at_every_refresh_is_not_put_down_to_debug_logging() {
    let workshop = Workshop::new();
    printing_client(
        &workshop,
        r#"old=$(token); call; [ "$old" = "$(token)" ] || token >&2"#,
    );
    let (code, said) = workshop.text(&["run", "leaks/debug-logging"]);
    assert!(code == 1 && said.contains("error[leak/stderr]"), "{said}");
    assert!(!said.contains("[leak/debug]"), "{said}");
}

#[test]
fn a_failing_run_step_is_not_quoted_as_the_client() {
    let workshop = Workshop::new();
    let step = "[[step]]\ndo = 'run'\nrun = \"sh -c 'echo error: wrong store; exit 3'\"";
    workshop.write("own.toml", format!("{HEALTHY}\n{step}"));
    let (_, said) = workshop.text(&["run", "own.toml", "--client=reference"]);
    assert!(
        said.contains("the command said") && said.contains("not the client's"),
        "{said}"
    );
}

#[test]
fn a_fault_that_waits_for_a_later_request_says_so() {
    let workshop = Workshop::new();
    let fault = "[[fault]]\non = { endpoint = 'token', nth = 2 }\nreply = { status = 503 }";
    workshop.write("own.toml", format!("{HEALTHY}\n{fault}"));
    let (code, said) = workshop.text(&["run", "own.toml", "--client=reference"]);
    assert!(code == 4 && said.contains("token request no. 2"), "{said}");
}

#[test]
fn a_trace_names_only_an_error_that_the_client_was_sent() {
    let run = [
        "run",
        "refresh/dead-token-bare-401",
        "--client=reference",
        "-v",
    ];
    let (_, said) = Workshop::new().text(&run);
    assert!(
        said.contains("→ 401") && !said.contains("401 invalid_grant"),
        "{said}"
    );
}
