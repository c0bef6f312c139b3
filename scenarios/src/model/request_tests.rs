//! The tests of a rule that match requests against patterns.

use authstage_wire::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default::is_default;

/// Bounds on the number of requests that match. The runner's own requests never count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Count {
    #[serde(flatten)]
    pub pattern: Pattern,
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Since,
    #[serde(default, skip_serializing_if = "is_default")]
    pub min: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max: Option<usize>,
    /// The headline if there are fewer than `min`. Default: one that spells out the pattern.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_missing: Option<String>,
}

/// Where counting starts, within the step or the scenario.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Since {
    #[default]
    Start,
    /// After the first request that a fault fired on.
    Fault,
}

/// Every request that matches `of` also matches `must`. With no such request, the scenario skips.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Each {
    pub of: Pattern,
    pub must: Pattern,
}
