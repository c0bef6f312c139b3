//! The scenarios that each provider's preset brings.

use std::sync::LazyLock;

use serde::Deserialize;
use toml::Table;

use super::case::{Case, read};
use crate::model::provider::{Provider, providers};

static TEMPLATES: LazyLock<Templates> =
    LazyLock::new(|| read(include_str!("../../../protocol/providers.toml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Templates {
    template: Vec<Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    name: String,
    /// Follows "The client".
    does: String,
    scenario: Table,
    /// What differs at a provider whose login breaks no spec.
    #[serde(default)]
    if_legal: Table,
}

pub(super) fn cases() -> Vec<Case> {
    let of_provider = |(name, provider): (&'static String, &'static Provider)| {
        TEMPLATES.template.iter().map(move |template| {
            let (does, model) = (&template.does, &provider.modelled_on);
            let summary = format!("The client {does} at a server modelled on {model}");
            let mut layers = vec![&template.scenario];
            layers.extend(provider.login_is_legal.then_some(&template.if_legal));
            let source = "`scenario explain` lists the preset's quirks, with their evidence.";
            Case::new(format!("{name}-{}", template.name), summary, source, layers)
                .with("provider", name.as_str())
        })
    };
    providers().iter().flat_map(of_provider).collect()
}
