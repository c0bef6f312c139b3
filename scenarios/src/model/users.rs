//! The users that a step is taken by.

use authstage_wire::user::is_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who takes a step that names nobody.
pub const DEFAULT_USER: &str = "alice";
const MAX_AT_ONCE: usize = 8;

/// One user, or several who take the step at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, or an array of names")]
pub enum Users {
    One(String),
    Several(Vec<String>),
}

impl Users {
    /// The names, or what is wrong with them.
    pub fn names(&self) -> Result<Vec<String>, String> {
        let names = match self {
            Self::One(name) => vec![name.clone()],
            Self::Several(names) => names.clone(),
        };
        if !(1..=MAX_AT_ONCE).contains(&names.len()) {
            return Err(format!("name from 1 to {MAX_AT_ONCE} users"));
        }
        for (index, name) in names.iter().enumerate() {
            if !is_name(name) {
                return Err(format!(
                    "{name:?} cannot name a user: use up to 32 lower-case letters and digits, with a letter first"
                ));
            }
            if names[..index].contains(name) {
                return Err(format!("`{name}` is named twice"));
            }
        }
        Ok(names)
    }
}
