//! The host's config file, as the runner reads it and as a user edits it.

use anyhow::{Context, Result};
use authstage_scenarios::Step;
use authstage_wire::pointer;
use serde_json::{Value, json};

use super::rig::Rig;
use crate::evidence::Config;
use crate::template::Values;

/// How a host would reach the server, given the managed entry.
pub(super) enum Managed {
    Direct,
    Bridge {
        words: Vec<String>,
        env: Vec<(String, String)>,
    },
}

impl Rig {
    pub(super) fn read_config(&self) -> Config {
        let profile = &self.launcher.client.profile;
        let file = (self.config_path()).and_then(|path| self.sandbox.read(&path));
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
    pub(super) fn clear_managed_entry(&self) -> Result<()> {
        let config = self.read_config();
        config
            .entry
            .map_or(Ok(()), |_| self.write_config(&config.rest))
    }

    pub(super) fn edit_config(&self, step: &Step) -> Result<()> {
        let server = self.launcher.client.profile.server();
        let Config {
            entry,
            rest: mut whole,
            ..
        } = self.read_config();
        let values = Values::from(self.stage.placeholders()).with("server", server);
        let managed = entry.map(|entry| ("/mcpServers/{{server}}", Some(entry)));
        let set = (step.set.iter()).map(|(at, value)| (at.as_str(), Some(values.fill_json(value))));
        let removed = step.remove.iter().map(|at| (at.as_str(), None));
        for (at, value) in managed.into_iter().chain(set).chain(removed) {
            let steps: Vec<_> = pointer::steps(at)
                .iter()
                .map(|key| values.fill(key))
                .collect();
            pointer::put(&mut whole, &steps, value);
        }
        self.write_config(&whole)
    }

    fn write_config(&self, config: &Value) -> Result<()> {
        let path = (self.config_path()).context("the profile has no `[extension]`")?;
        self.sandbox
            .write(&path, &format!("{config:#}\n"))
            .context("cannot write the host's config")
    }

    fn config_path(&self) -> Option<String> {
        let extension = self.launcher.client.profile.extension.as_ref()?;
        Some(self.launcher.values.fill(&extension.config))
    }

    /// Reads the managed entry as a host would, and refuses one that points away from the stage.
    pub(super) fn managed(&self, entry: Option<&Value>) -> Result<Managed, String> {
        let entry = entry.ok_or("the config has no entry for the server")?;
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
        if let Some(url) = urls.find(|url| !self.stage.owns(url)) {
            return Err(format!(
                "the managed entry names {url}, which is not the stage's, so it was not started; give `setup` the address as `{{{{url}}}}`"
            ));
        }
        Ok(match entry["command"].as_str() {
            Some(program) => Managed::Bridge {
                words: [program.to_owned()].into_iter().chain(args).collect(),
                env,
            },
            None => Managed::Direct,
        })
    }
}
