//! Makes a scenario of a HAR file, or a provider's preset of metadata documents.
//!
//! No text of the input is copied. What is written is our own words, numbers, and words from the
//! closed lists of [`vocabulary`], so no secret, host or personal detail can come through.

mod episodes;
mod har;
mod metadata;
mod steps;
#[cfg(test)]
mod tests;
mod tokens;
mod vocabulary;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use authstage_scenarios::model::{Loaded, Provider};
use authstage_scenarios::text::Source;
use serde::Deserialize;
use serde_json::{Map, Value, json};

const MAX_BYTES: u64 = 256 << 20;

pub struct Imported {
    pub text: String,
    pub is_preset: bool,
    /// What could not be carried over, each as a sentence.
    pub left_out: Vec<String>,
    pub warning: Option<&'static str>,
}

/// The keys of a file, as they are gathered.
#[derive(Default)]
struct Draft {
    auth: Map<String, Value>,
    mcp: Map<String, Value>,
    needs: BTreeSet<&'static str>,
    faults: Vec<Value>,
    left_out: BTreeSet<String>,
    warning: Option<&'static str>,
}

impl Draft {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.auth.insert(key.into(), value.into());
    }

    fn leave_out(&mut self, what: impl Into<String>) {
        self.left_out.insert(what.into());
    }

    /// The keys of `own`, with those that a scenario and a preset have in common.
    fn toml(&self, mut own: Value) -> Result<String> {
        (own["needs"], own["fault"]) = (json!(self.needs), json!(self.faults));
        (own["as"], own["mcp"]) = (json!(self.auth), json!(self.mcp));
        drop_empty(&mut own);
        Ok(toml::to_string(&own)?)
    }

    fn finish(self, origin: &str, body: &str, is_preset: bool) -> Imported {
        let notes = self
            .left_out
            .iter()
            .map(|what| format!("# Not carried over: {what}\n"));
        Imported {
            text: format!("# Made from {origin}.\n{}{body}", String::from_iter(notes)),
            is_preset,
            warning: self.warning,
            left_out: self.left_out.into_iter().collect(),
        }
    }
}

/// Leaves out the lists and tables that have nothing in them, so that the file shows only what matters.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(table) => table.retain(|_, inner| {
            drop_empty(inner);
            *inner != json!([]) && *inner != json!({})
        }),
        _ => {}
    }
}

pub fn from_files(paths: &[PathBuf]) -> Result<Imported> {
    let mut texts = Vec::new();
    for path in paths {
        texts.push((
            path.display().to_string(),
            read(path).with_context(|| path.display().to_string())?,
        ));
    }
    from_texts(&texts)
}

fn read(path: &Path) -> Result<String> {
    let file = File::open(path)?;
    let too_large = "it is larger than 256 MiB; record only the part in which the login goes wrong";
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large);
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Each text comes with its name.
fn from_texts(texts: &[(String, String)]) -> Result<Imported> {
    #[derive(Deserialize)]
    struct Kind {
        log: Option<har::Log>,
    }
    let mut documents = Vec::new();
    for (name, text) in texts {
        // The parser's own message could quote a secret.
        let unreadable = |error: serde_json::Error| {
            let (line, column) = (error.line(), error.column());
            let why = if error.is_eof() {
                "it ends too soon"
            } else if error.is_data() {
                "its JSON is not laid out as a HAR file or metadata is"
            } else {
                "it is neither a HAR file nor metadata in JSON"
            };
            anyhow::anyhow!("{name}: {why} (line {line}, column {column})")
        };
        match serde_json::from_str::<Kind>(text).map_err(unreadable)?.log {
            Some(log) if texts.len() == 1 => return scenario(log).with_context(|| name.clone()),
            Some(_) => bail!(
                "{name} is a HAR file, which makes a scenario by itself: give no other --from"
            ),
            None => documents.push((
                name,
                serde_json::from_str::<Value>(text).map_err(unreadable)?,
            )),
        }
    }
    let mut draft = Draft::default();
    for (name, document) in documents {
        ensure!(
            metadata::carry_over(&document, None, &mut draft),
            "{name} has no OAuth in it: metadata has `token_endpoint` or `resource`, and a HAR file has `log`"
        );
    }
    draft.leave_out("how the provider treats refresh tokens, which its metadata does not say");
    let body = draft.toml(json!({ "modelled_on": "a provider's metadata" }))?;
    Provider::parse(&Source::new("the preset", &body))?;
    Ok(draft.finish("metadata documents", &body, true))
}

fn scenario(log: har::Log) -> Result<Imported> {
    let (exchanges, mut draft) = (har::exchanges(log), Draft::default());
    let episodes = episodes::read(&exchanges, &mut draft);
    ensure!(
        !episodes.is_empty(),
        "it has no OAuth in it: no request to a token endpoint, and no authorization response"
    );
    let own = steps::write(&episodes, &mut draft);
    let body = draft.toml(own)?;
    Loaded::parse("the scenario", Source::new("the scenario", &body))?;
    Ok(draft.finish(
        "a HAR file. The steps are those that its requests suggest",
        &body,
        false,
    ))
}
