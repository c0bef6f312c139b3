//! The host's config file, as a host reads it and as a user edits it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use authstage_judge::record::Config;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::pointer;
use serde_json::{Value, json};

use crate::testbed::Testbed;
use crate::testbed::step_error::{Attempt, StepError};

/// How a host would reach the server, given the managed entry.
pub enum Managed {
    Direct,
    Bridge {
        words: Vec<String>,
        env: Vec<(String, String)>,
    },
}

pub fn read(bed: &Testbed) -> Config {
    let profile = bed.profile();
    let file = path(bed).and_then(|path| bed.sandbox.read(&path));
    let mut rest: Value = file.as_ref().map_or_else(
        || json!({}),
        |(bytes, _)| serde_json::from_slice(bytes).unwrap_or_default(),
    );
    let servers = rest.get_mut("mcpServers").and_then(Value::as_object_mut);
    let entry = servers.and_then(|servers| servers.shift_remove(profile.server()));
    Config {
        entry,
        rest,
        mode: file.map(|(_, mode)| mode),
    }
}

/// Takes the managed entry out of the config that the profile's `[files]` wrote.
pub fn clear_managed_entry(bed: &Testbed) -> Result<()> {
    let config = read(bed);
    config.entry.map_or(Ok(()), |_| write(bed, &config.rest))
}

pub fn edit(bed: &Testbed, set: &BTreeMap<String, Value>, remove: &[String]) -> Result<()> {
    let server = bed.profile().server();
    let Config {
        entry,
        rest: mut whole,
        ..
    } = read(bed);
    let values = Values(bed.stage.placeholders()).with("server", server);
    let managed = entry.map(|entry| ("/mcpServers/{{server}}", Some(entry)));
    let set = set
        .iter()
        .map(|(at, value)| (at.as_str(), Some(values.fill_json(value))));
    let removed = remove.iter().map(|at| (at.as_str(), None));
    for (at, value) in managed.into_iter().chain(set).chain(removed) {
        let steps: Vec<_> = pointer::steps(at)
            .iter()
            .map(|key| values.fill(key))
            .collect();
        pointer::put(&mut whole, &steps, value);
    }
    write(bed, &whole)
}

fn write(bed: &Testbed, config: &Value) -> Result<()> {
    let path = path(bed).context("the profile has no `[extension]`")?;
    bed.sandbox
        .write(&path, &format!("{config:#}\n"))
        .context("cannot write the host's config")
}

fn path(bed: &Testbed) -> Option<String> {
    let extension = bed.profile().extension.as_ref()?;
    Some(bed.programs.launcher.values.fill(&extension.config))
}

/// Reads the managed entry as a host would, and refuses one that points away from the stage.
pub fn managed(bed: &Testbed) -> Attempt<Managed> {
    let entry = read(bed)
        .entry
        .ok_or_else(|| StepError::failed("the config has no entry for the server"))?;
    let texts = |value: &Value| {
        value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let variables = entry["env"].as_object().into_iter().flatten();
    let env: Vec<_> = variables
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
        .collect();
    let args = texts(&entry["args"]);
    let named = args
        .iter()
        .map(String::as_str)
        .chain(entry["url"].as_str())
        .chain(env.iter().map(|(_, value)| value.as_str()));
    let mut urls = named
        .filter_map(|word| url::Url::parse(&word[word.find("http")?..]).ok())
        .filter(url::Url::has_host);
    if let Some(url) = urls.find(|url| !bed.stage.owns(url)) {
        return Err(StepError::failed(format!(
            "the managed entry names {url}, which is not the stage's, so it was not started; give `setup` the address as `{{{{url}}}}`, or state a fixed one as the profile's `url`"
        )));
    }
    Ok(match entry["command"].as_str() {
        Some(program) => Managed::Bridge {
            words: [program.to_owned()].into_iter().chain(args).collect(),
            env,
        },
        None => Managed::Direct,
    })
}
