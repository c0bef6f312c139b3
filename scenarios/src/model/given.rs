//! What the user has set in the client.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ability::Ability;

/// Settings of the client's own, which reach it through the profile's placeholders.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table such as { scope = \"files:read\" }")]
pub struct Given {
    /// The value of `{{scope}}`.
    pub scope: Option<String>,
    /// The path of `{{redirect_uri}}`, which is on 127.0.0.1 at a free port.
    pub redirect_path: Option<String>,
    /// A query, without its `?`, at the end of the `{{url}}` that the client is given.
    pub url_query: Option<String>,
    /// How far the client's clock is ahead, such as "5m", or behind, such as "-5m".
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "Option<authstage_wire::seconds::Written>")]
    pub clock_offset: Option<i32>,
    /// Variables that turn debug logging on. The profile's `[debug]` are set too, and a leak that needs them is a warning.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub debug: BTreeMap<String, String>,
}

impl Given {
    pub fn needs(&self) -> impl Iterator<Item = Ability> {
        let scope = self.scope.as_ref().map(|_| Ability::Scope);
        let redirect = self.redirect_path.as_ref().map(|_| Ability::RedirectUri);
        scope.into_iter().chain(redirect)
    }

    /// Says which value could not stand in a URL or a config file.
    pub fn check(&self) -> Result<(), String> {
        let scopes = self.scope.iter().flat_map(|scope| scope.split(' '));
        authstage_wire::check_scopes("scope", &Vec::from_iter(scopes.map(String::from)))?;
        if (self.debug.iter()).any(|(name, value)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        }) {
            return Err("`debug` must hold variables, such as { DEBUG = \"*\" }".into());
        }
        if self
            .clock_offset
            .is_some_and(|seconds| seconds.unsigned_abs() > 86_400)
        {
            return Err(
                "`clock_offset` is at most a day, past which no certificate would be valid".into(),
            );
        }
        let is_plain = |text: &String| {
            text.bytes()
                .all(|byte| byte.is_ascii_graphic() && !b"?#\"'\\".contains(&byte))
        };
        if !self
            .redirect_path
            .iter()
            .all(|path| path.starts_with('/') && is_plain(path))
        {
            return Err("`redirect_path` must be a path, such as \"/done\"".into());
        }
        match self.url_query.iter().all(is_plain) {
            true => Ok(()),
            false => {
                Err("`url_query` must be like \"team=a\", with no `?`, `#`, space or quote".into())
            }
        }
    }
}
