//! A second MCP resource, and the steps that are about it.

use authstage_fake_mcp::{MetadataLocation, ResourceId, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A second MCP resource. It has the settings of the first, and its path is `/second` and then the first's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table such as { issuer = \"other\" }")]
pub struct Second {
    /// Whether it trusts the first one's authorization server, or the second.
    pub issuer: Sharing,
    /// Whether it is on the first one's origin. Another has a port or, behind the proxy, a name of its own.
    pub host: Sharing,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sharing {
    #[default]
    Same,
    Other,
}

/// The resource that a step is about.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Resource {
    #[default]
    First,
    Second,
}

impl Second {
    /// The second resource's settings, given those of the first.
    pub fn settings(first: &Settings) -> Settings {
        Settings {
            path: format!("/second{}", first.path),
            ..first.clone()
        }
    }

    /// Fails if no client could tell the two resources apart.
    pub fn check(&self, first: &Settings) -> Result<(), String> {
        let is_by_path =
            first.metadata == MetadataLocation::Path && first.resource == ResourceId::Url;
        match (first.metadata, self.host) {
            (MetadataLocation::None, _) => Err("a second resource needs resource metadata".into()),
            (_, Sharing::Same) if !is_by_path => Err(
                "two resources on one host need `metadata = \"path\"` and `resource = \"url\"`"
                    .into(),
            ),
            (_, Sharing::Same | Sharing::Other) => Ok(()),
        }
    }
}
