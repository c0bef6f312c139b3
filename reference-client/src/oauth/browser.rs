//! Sending the user to a page.

use std::process::Stdio;

use tokio::process::Command;
use url::Url;

use crate::{faults, output};

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// Shows a vetted URL and tries to open it. It is one argument, and no shell ever sees it.
pub fn open(url: &Url) {
    if faults::open_or_exit(OPENER, url) {
        return;
    }
    output::note(format_args!("To log in, open {url}"));
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    for opener in chosen.split(':').chain([OPENER]) {
        let mut words = opener.split_whitespace();
        let Some(program) = words.next() else {
            continue;
        };
        let mut command = Command::new(program);
        command.args(words.map(|word| word.replace("%s", url.as_str())));
        if !opener.contains("%s") {
            command.arg(url.as_str());
        }
        faults::misopen(&mut command, opener, url);
        // In the bridge, stdin and stdout carry the protocol.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if command.spawn().is_ok() {
            return;
        }
    }
}
