//! What the watch sees and refuses. The clients are scripts around the reference client.

#![cfg(target_os = "linux")]

mod demands;
mod files;
mod hidden;
mod refusals;
mod signals;
mod stores;

use crate::common::{Run, Workshop};

const CREDENTIALS: &str = "credentials = ['.refhost/oauth/**']";
const TOKEN: &str =
    r#"token=$(grep -oh '"access_token": *"[^"]*' ~/.ref*/oauth/*.json | cut -d'"' -f4)"#;

/// The reference host, which runs `script` after each call, with its access token in `$token`.
fn after_call(head: &str, script: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.host_profile(head, &["call = 'sh {{dir}}/call.sh {{args}} {{dir}}'"]);
    workshop.script(
        "call.sh",
        &format!("reference mcp call stage echo \"$1\" || exit\n{TOKEN}\n{script}"),
    );
    workshop
}

/// The same, but `script` comes first, in the workshop's folder, and the call is made only if it succeeds.
fn before_call(script: &str) -> Workshop {
    let workshop = after_call(CREDENTIALS, "");
    workshop.script(
        "call.sh",
        &format!("set -e; cd \"$2\"\n{TOKEN}\n{script}\nreference mcp call stage echo \"$1\""),
    );
    workshop
}

/// One run as whoever runs the tests, and one as an ordinary user.
fn runs(make: impl Fn() -> Workshop, args: &[&str]) -> [Run; 2] {
    [make().run(args), make().run_unprivileged(args)]
}

#[track_caller]
fn assert_mentions(run: &Run, key: &str, phrase: &str) {
    let text = run.scenarios()[0][key].to_string();
    assert!(text.contains(phrase), "no `{phrase}` in {text}");
}
