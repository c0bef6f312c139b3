//! Turns a client from one resource to the other, and edits its config as a user would.

use std::io;
use std::path::Path;

use anyhow::Context;
use authstage_judge::record::Aim;
use authstage_leak_scan::{Needle, Scanner};
use authstage_sandbox::{Budget, Scan};
use authstage_scenarios::model::{Resource, Step};
use authstage_wire::placeholder::{Fill, Values};
use serde_json::Value;

use crate::clients::client::{Actor, Client};
use crate::testbed::Testbed;
use crate::testbed::second_values::second_values;
use crate::testbed::step_error::{Attempt, StepError};

#[derive(Default)]
pub struct Servers {
    current: Resource,
    has_added_second: bool,
    is_url_edited: bool,
    /// The files that named the first URL before the client ever ran, and how often each did.
    configs: Vec<(String, usize)>,
}

impl Servers {
    /// The URL that a step is about, and that of the other resource. None on a stage with one resource.
    pub fn aim_of(&self, bed: &Testbed, step: &Step) -> Option<Aim> {
        let mut urls = [bed.stage.mcp_url(), bed.stage.second_url()?].map(String::from);
        if self.is_url_edited || step.at == Some(Resource::Second) {
            urls.reverse();
        }
        let [url, other_url] = urls;
        Some(Aim { url, other_url })
    }

    /// The users of a step, at the server that it is about.
    pub fn actors_of(&self, bed: &Testbed, step: &Step) -> Vec<Actor> {
        let server = self.values(bed, step.at.unwrap_or_default());
        let actor = |user: &str| Actor {
            user: user.into(),
            server: server.clone(),
        };
        step.users().into_iter().map(actor).collect()
    }

    pub fn is_at(&self, resource: Resource) -> bool {
        self.current == resource
    }

    pub async fn turn_to(
        &mut self,
        bed: &Testbed,
        client: &mut dyn Client,
        resource: Resource,
        stops_first: bool,
    ) -> Attempt {
        if stops_first {
            client.stop(bed).await?;
        }
        self.current = resource;
        let values = self.values(bed, resource);
        for (path, text) in &bed.profile().files {
            add_to_file(bed, &values.fill(path), &values.fill(text))?;
        }
        if resource == Resource::First || std::mem::replace(&mut self.has_added_second, true) {
            return Ok(());
        }
        match client.prepare(bed, &values).await {
            Err(StepError::Ended(_)) => {
                Err(StepError::unmet("`prepare` failed for a second server"))
            }
            outcome => outcome,
        }
    }

    /// Notes which files name the first URL. Call it when the client has been prepared, and has yet to run.
    pub fn find_configs(&mut self, bed: &Testbed) {
        let url = bed.stage.mcp_url();
        let scanner = Scanner::new(vec![Needle::new("url", url)]);
        let scan = tokio::task::block_in_place(|| Scan::of(&bed.sandbox, &scanner, Budget::QUICK));
        let paths = scan
            .files
            .iter()
            .filter_map(|file| file.path.strip_prefix("home").ok()?.to_str());
        let counted =
            paths.filter_map(|path| Some((path.to_owned(), mentions(&read(bed, path)?, url))));
        self.configs = counted.filter(|(_, count)| *count > 0).collect();
    }

    /// Replaces the first URL with the second in the client's config. The client must not be running.
    pub fn edit_url(&mut self, bed: &Testbed) -> Attempt {
        let (old, new) = (
            bed.stage.mcp_url(),
            bed.stage.second_url().unwrap_or_default(),
        );
        for (path, count) in &self.configs {
            let Some(text) = read(bed, path) else {
                return Err(StepError::unmet(format!(
                    "`{path}` is no longer a file in the sandbox"
                )));
            };
            // A new mention may be the client's note of which server its login is for. To edit that
            // would make the client send its token to the wrong server, through no fault of its own.
            if mentions(&text, old) > *count {
                return Err(StepError::unmet(
                    "the client has written the URL into its config again, so which to edit is not clear",
                ));
            }
            let edited = bed.sandbox.rewrite(
                path,
                &text.replace(old, new).replace(&escaped(old), &escaped(new)),
            );
            edited.with_context(|| format!("cannot edit `{path}`"))?;
        }
        self.is_url_edited = true;

        Ok(())
    }

    fn values(&self, bed: &Testbed, resource: Resource) -> Values {
        let first = &bed.programs.launcher.values;
        let second = second_values(&bed.stage, first);
        match resource {
            Resource::Second => second,
            Resource::First if self.is_url_edited => second.with("server", first.get("server")),
            Resource::First => first.clone(),
        }
    }
}

/// A URL with its slashes escaped, as some programs write it in JSON.
fn escaped(url: &str) -> String {
    url.replace('/', r"\/")
}

fn mentions(text: &str, url: &str) -> usize {
    text.matches(url).count() + text.matches(&escaped(url)).count()
}

fn read(bed: &Testbed, path: &str) -> Option<String> {
    String::from_utf8(bed.sandbox.read(path)?.0).ok()
}

/// A config in JSON or TOML keeps what it has, so that it comes to list both servers.
fn add_to_file(bed: &Testbed, path: &str, text: &str) -> Attempt {
    let Some(old) = read(bed, path) else {
        return match bed.sandbox.write(path, text) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Err(StepError::unmet(
                format!("`{path}` of `[files]` was not written: {error}"),
            )),
            written => Ok(written.with_context(|| format!("cannot write `{path}`"))?),
        };
    };
    let merged = merged(Path::new(path), &old, text);
    let has_token = || bed.secrets().find(&old).len() > bed.secrets().find(text).len();
    if merged.is_none() && has_token() {
        let reason =
            format!("the client keeps its login in `{path}`, which `[files]` would overwrite");
        return Err(StepError::unmet(reason));
    }
    let written = bed.sandbox.rewrite(path, merged.as_deref().unwrap_or(text));
    Ok(written.with_context(|| format!("cannot write `{path}`"))?)
}

fn merged(path: &Path, old: &str, new: &str) -> Option<String> {
    if path
        .extension()
        .is_some_and(|extension| extension == "toml")
    {
        let both = overlay(toml::from_str(old).ok()?, toml::from_str(new).ok()?);
        return toml::to_string(&both).ok();
    }
    let both = overlay(
        serde_json::from_str(old).ok()?,
        serde_json::from_str(new).ok()?,
    );
    Some(format!("{both:#}\n"))
}

/// A list of tables is a list of servers, and grows. Any other value is replaced.
fn overlay(old: Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(mut old), Value::Object(new)) => {
            for (key, value) in new {
                let slot = old.entry(key).or_insert(Value::Null);
                *slot = overlay(slot.take(), value);
            }
            old.into()
        }
        (Value::Array(old), Value::Array(mut new)) if new.iter().all(Value::is_object) => {
            let others = Vec::from_iter(old.into_iter().filter(|item| !new.contains(item)));
            new.extend(others);
            new.into()
        }
        (_, new) => new,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_config_comes_to_list_both_servers_and_keeps_the_rest() {
        let old =
            json!({ "by-name": { "a": 1 }, "list": [{ "name": "a" }], "args": ["a"], "own": 1 });
        let new = json!({ "by-name": { "b": 2 }, "list": [{ "name": "b" }], "args": ["b"] });
        let both = json!({
            "by-name": { "a": 1, "b": 2 }, "list": [{ "name": "b" }, { "name": "a" }], "args": ["b"], "own": 1,
        });
        assert_eq!(overlay(overlay(old, new.clone()), new), both);
        let toml = merged(
            Path::new("c.toml"),
            "[mcp.a]\nurl = 'a'",
            "[mcp.b]\nurl = 'b'",
        )
        .unwrap();
        assert!(
            toml.contains("[mcp.a]") && toml.contains("[mcp.b]"),
            "{toml}"
        );
        assert_eq!(merged(Path::new("c.yaml"), "url: a", "url: b"), None);
    }
}
