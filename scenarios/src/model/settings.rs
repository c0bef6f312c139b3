//! The settings of both servers, and how those of several origins are merged.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::is_default::is_default;

/// The settings of both servers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Control {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub auth: authstage_fake_as::Settings,
    #[serde(skip_serializing_if = "is_default")]
    pub mcp: authstage_fake_mcp::Settings,
}

/// The `[as]` and `[mcp]` keys that something sets. Unlike [`Control`], it tells a key that is set
/// to its default from one that is left out.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SettingsTables {
    #[serde(rename = "as")]
    pub auth: Table,
    pub mcp: Table,
}

impl Control {
    /// The keys whose values are not the default. It fails on a value that TOML cannot hold.
    pub fn tables(&self) -> Result<SettingsTables, String> {
        Ok(SettingsTables {
            auth: changed_keys("as", &self.auth)?,
            mcp: changed_keys("mcp", &self.mcp)?,
        })
    }
}

impl SettingsTables {
    /// Adds the keys of `lower` that are not set yet. A table in `[as]` describes one client, and
    /// is taken whole. One in `[mcp]` is a group of settings, and is filled key by key.
    pub fn fill_from(&mut self, mut lower: Self) {
        // `reuse` is valid only beside rotation, so settings that turn rotation off drop it too.
        let refresh = self.auth.get("refresh").and_then(Value::as_str);
        if refresh.is_some_and(|refresh| refresh != "rotate") {
            lower.auth.remove("reuse");
        }
        for (key, value) in lower.auth {
            self.auth.entry(key).or_insert(value);
        }
        fill_deeply(&mut self.mcp, lower.mcp);
    }

    /// The settings, with the default for each key that is not set.
    pub fn read(&self) -> Result<Control, String> {
        Ok(Control {
            auth: read_table("as", &self.auth)?,
            mcp: read_table("mcp", &self.mcp)?,
        })
    }

    /// The first key of `wanted` that is set to something else here, such as `mcp.metadata`. A list
    /// may have more items than the wanted one.
    pub fn first_conflict(&self, wanted: &Self) -> Option<String> {
        let tables = [
            ("as", &self.auth, &wanted.auth),
            ("mcp", &self.mcp, &wanted.mcp),
        ];
        for (name, own, wanted) in tables {
            for (key, wanted) in wanted {
                if own.get(key).is_some_and(|own| !covers(own, wanted)) {
                    return Some(format!("{name}.{key}"));
                }
            }
        }
        None
    }
}

fn fill_deeply(own: &mut Table, lower: Table) {
    for (key, value) in lower {
        match (own.get_mut(&key), value) {
            (Some(Value::Table(own)), Value::Table(lower)) => fill_deeply(own, lower),
            (Some(_), _) => {}
            (None, value) => _ = own.insert(key, value),
        }
    }
}

fn covers(own: &Value, wanted: &Value) -> bool {
    match (own, wanted) {
        (Value::Array(own), Value::Array(wanted)) => wanted.iter().all(|item| own.contains(item)),
        _ => own == wanted,
    }
}

fn changed_keys<T: Default + Serialize>(name: &str, settings: &T) -> Result<Table, String> {
    let write =
        |settings: &T| Table::try_from(settings).map_err(|why| format!("in `[{name}]`: {why}"));
    let (mut table, default) = (write(settings)?, write(&T::default())?);
    drop_defaults(&mut table, &default);
    Ok(table)
}

fn drop_defaults(table: &mut Table, default: &Table) {
    table.retain(|key, value| default.get(key) != Some(value));
    for (key, value) in table {
        if let (Value::Table(group), Some(Value::Table(default))) = (value, default.get(key)) {
            drop_defaults(group, default);
        }
    }
}

fn read_table<T: DeserializeOwned>(name: &str, table: &Table) -> Result<T, String> {
    T::deserialize(table.clone()).map_err(|why| format!("in `[{name}]`: {}", why.message()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_of_settings_is_filled_key_by_key() {
        let tables = |text| toml::from_str::<Control>(text).unwrap().tables().unwrap();
        let mut own = tables("mcp.sse = { terse = true, pad = 1 }");
        own.fill_from(tables("mcp.sse = { comments = true, pad = 2 }"));
        let sse = own.read().unwrap().mcp.sse;
        assert_eq!((sse.terse, sse.comments, sse.pad), (true, true, 1));
    }
}
