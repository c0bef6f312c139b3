//! Whose login a fact is about.

use authstage_scenarios::model::DEFAULT_USER;

/// One user at one resource. Each has a login of its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub user: String,
    /// The resource's URL, on a stage that has two.
    pub resource: Option<String>,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            user: DEFAULT_USER.into(),
            resource: None,
        }
    }
}
