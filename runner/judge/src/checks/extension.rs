//! The bridge's stdout, and what an extension does to the host's config.

use serde_json::Value;

use authstage_scenarios::model::Prerequisite;

use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, require, unless};
use crate::record::{ConfigChange, Stream, Verb};

pub(super) fn only_json_rpc(scope: Scope<'_>) -> Checked {
    unless(scope.evidence.run.outputs.iter().find_map(|output| {
        let violation = Violation::new("the bridge wrote a line to stdout that is not JSON-RPC")
            .actual(output.stray_line.as_ref()?);
        Some(Violation {
            step: output.shown.step,
            ..violation
        })
    }))?;
    let has_written = (scope.evidence.run.outputs.iter())
        .any(|it| it.verb == Verb::Bridge && it.stream == Stream::Stdout && it.shown.bytes > 0);
    made_if(has_written, "the bridge wrote nothing to stdout")
}

pub(super) fn tools_listed(scope: Scope<'_>) -> Checked {
    if !scope
        .evidence
        .run
        .commands
        .iter()
        .any(|it| it.verb == Verb::Bridge)
    {
        return Err(NotHeld::lacking(Prerequisite::Bridge));
    }
    let is_listed = scope
        .evidence
        .run
        .outputs
        .iter()
        .any(|output| output.lists_echo);
    require(is_listed, || Violation {
        by_absence: true,
        ..Violation::new("the host got no list of tools with `echo` in it")
    })
}

pub(super) fn tool_withheld(scope: Scope<'_>) -> Checked {
    let mut outputs = scope.evidence.run.outputs.iter();
    require(!outputs.any(|output| output.lists_echo), || {
        Violation::new("the host got a list of tools with `echo` in it")
    })
}

pub(super) fn bridge_entry(scope: Scope<'_>) -> Checked {
    entry_is(scope, "a stdio entry", |entry| {
        entry["command"].is_string() && entry.get("url").is_none()
    })
}

pub(super) fn native_entry(scope: Scope<'_>) -> Checked {
    let url = scope.evidence.run.values.get("url");
    entry_is(scope, "a direct HTTP entry with OAuth", |entry| {
        let resource_fits = entry["auth"]
            .get("resource")
            .is_none_or(|resource| resource == url);
        entry["type"] == "http"
            && entry["url"] == url
            && entry["auth"]["type"] == "oauth"
            && resource_fits
            && entry.get("command").is_none()
    })
}

pub(super) fn entry_kept(scope: Scope<'_>) -> Checked {
    let ConfigChange { before, after } = config(scope)?;
    require(before.entry == after.entry, || Violation {
        expected: Some(shown(before.entry.as_ref())),
        ..Violation::new("the user's entry was changed").actual(shown(after.entry.as_ref()))
    })?;
    made_if(before.entry.is_some(), "there was no entry to keep")
}

pub(super) fn entry_removed(scope: Scope<'_>) -> Checked {
    let ConfigChange { before, after } = config(scope)?;
    let entry = after.entry.as_ref();
    require(entry.is_none(), || {
        Violation::new("the managed entry is still in the config").actual(shown(entry))
    })?;
    made_if(before.entry.is_some(), "there was no entry to remove")
}

pub(super) fn rest_of_config_kept(scope: Scope<'_>) -> Checked {
    let ConfigChange { before, after } = config(scope)?;
    require(after.rest.is_object(), || {
        Violation::new("the config is no longer a JSON object")
    })?;
    // New keys at the top level are the extension's business; `mcpServers` may come and go when empty.
    let servers = |rest: &Value| rest["mcpServers"].as_object().cloned().unwrap_or_default();
    let mut top_level = before
        .rest
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "mcpServers");
    let is_kept = servers(&before.rest) == servers(&after.rest)
        && top_level.all(|(key, value)| after.rest.get(key) == Some(value));
    require(is_kept, || Violation {
        expected: Some(before.rest.to_string()),
        ..Violation::new("something other than the managed entry changed in the config")
            .actual(after.rest.to_string())
    })
}

pub(super) fn private_config(scope: Scope<'_>) -> Checked {
    let ConfigChange { before, after } = config(scope)?;
    let open_mode = after
        .mode
        .filter(|mode| mode & 0o077 != 0 && before.entry != after.entry);
    unless(
        open_mode
            .map(|mode| Violation::new(format!("the config was written with mode {mode:04o}"))),
    )?;
    made_if(after.mode.is_some(), "no config was written")
}

pub(super) fn host_login_ran(scope: Scope<'_>) -> Checked {
    config(scope)?;
    let server = scope.evidence.run.values.get("server");
    let calls = &scope.record()?.host_calls;
    let is_login = |args: &Vec<String>| {
        args.iter()
            .filter(|arg| !arg.starts_with('-'))
            .eq(["mcp", "login", server])
    };
    require(calls.iter().any(is_login), || {
        let made: Vec<_> = calls
            .iter()
            .map(|args| format!("`{}`", args.join(" ")))
            .collect();
        let actual = if made.is_empty() {
            "the host was not run".into()
        } else {
            format!("the host was run with {}", made.join(", "))
        };
        Violation {
            by_absence: true,
            ..Violation::new(format!("setup did not run `mcp login {server}`")).actual(actual)
        }
    })
}

fn config(scope: Scope<'_>) -> Result<&ConfigChange, NotHeld> {
    let config = scope.record()?.config.as_ref();
    config.ok_or_else(|| NotHeld::lacking(Prerequisite::Extension))
}

fn entry_is(scope: Scope<'_>, what: &str, fits: impl Fn(&Value) -> bool) -> Checked {
    let entry = config(scope)?.after.entry.as_ref();
    require(entry.is_some_and(fits), || {
        Violation::new(format!("the managed entry is not {what}")).actual(shown(entry))
    })
}

fn shown(entry: Option<&Value>) -> String {
    entry.map_or_else(|| "no entry".into(), Value::to_string)
}
