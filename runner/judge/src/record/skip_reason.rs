//! Why a scenario says nothing about a client.

use authstage_scenarios::model::Ability;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkipReason {
    pub reason: String,
    /// What the profile lacks that would let the scenario run. It is never a change of shape.
    pub enabled_by: Option<String>,
}

impl SkipReason {
    /// A working client that never met what the scenario is about.
    pub fn unmet(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            enabled_by: None,
        }
    }

    pub fn of(ability: Ability) -> Self {
        let command = |key: &str| {
            (
                format!("the client has no `{key}` command"),
                format!("commands.{key}"),
            )
        };
        let (reason, enabled_by) = match ability {
            usual if usual.is_usual() => (
                format!("the profile lacks `{usual}`"),
                format!("lacks without \"{usual}\""),
            ),
            feature if feature.is_feature() => (
                format!("the profile does not have the feature `{feature}`"),
                format!("features = [\"{feature}\"]"),
            ),
            Ability::Store => (
                "the client keeps no credentials between runs".into(),
                "credentials".into(),
            ),
            Ability::Connect | Ability::Call | Ability::Receipt => command("call"),
            Ability::Host
            | Ability::Bridge
            | Ability::Web
            | Ability::Native
            | Ability::Parallel => {
                return Self::unmet("this scenario is about another kind of client");
            }
            Ability::Servers => (
                "nothing tells the client which of two servers is meant".into(),
                "{{server}} or {{url}} in its `login` and `call` commands".into(),
            ),
            Ability::HeaderSecret => (
                "the profile gives the client no header to send".into(),
                "{{header_secret}} in a header".into(),
            ),
            Ability::Scope => (
                "the profile gives the client no scopes to ask for".into(),
                "{{scope}} in the client's settings".into(),
            ),
            Ability::RedirectUri => (
                "the profile gives the client no redirect URI".into(),
                "{{redirect_uri}} in the client's settings".into(),
            ),
            Ability::ClientMetadata => (
                "the profile does not give the client's metadata document".into(),
                "client_metadata".into(),
            ),
            Ability::Keyring => ("the sandbox has no keyring".into(), "keyring = true".into()),
            Ability::FreePort => return Self::unmet("the client's callback port is fixed"),
            Ability::Https => (
                "the stage serves plain HTTP".into(),
                "a run without --http".into(),
            ),
            other => command(&other.to_string()),
        };
        Self {
            reason,
            enabled_by: Some(enabled_by),
        }
    }
}
