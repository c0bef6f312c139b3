//! The rule book: what a client can be accused of, on what basis, and how to mend it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use include_dir::{Dir, File, include_dir};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::{Check, Test};
use super::is_default::is_default;
use super::request_tests::{Count, Each};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// The id of a rule, such as `refresh/login-lost`.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct RuleId(String);

impl RuleId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for RuleId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Why a rule binds a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    /// A clause of MCP or of an RFC.
    Spec,
    /// The acceptance contract, or a leak.
    Contract,
    /// No spec forbids it, but a user loses a good login or a server gets hammered.
    Resilience,
    /// A real provider bends the spec and the client does not cope.
    Interop,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Level {
    Error,
    Warning,
    /// Reported, with no effect on the verdict.
    Note,
}

/// What a broken rule costs the client's user. Problems are ranked by it, and the worst sorts first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    /// A secret is exposed, or a forged message is trusted.
    Security,
    /// The client fails even where nothing is wrong.
    Unusable,
    /// The user must log in again, or cannot.
    LostLogin,
    /// The user waits for an answer that does not come.
    Hang,
    #[default]
    Other,
}

/// Something that a client must or should do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// What is expected, in one sentence.
    pub summary: String,
    pub basis: Basis,
    pub level: Level,
    /// The clause that says so. A `spec` rule must name one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clause: Option<String>,
    /// The first MCP revision that asks for it. A client that speaks an older one gets a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Option<String>,
    /// The race that can break it. Rules that name the same race are ways for that race to end, so
    /// a baseline that knows one of them knows them all, wherever the client does two things at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub race: Option<String>,
    /// What breaking the rule costs the user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub harm: Harm,
    /// True if the rule says only that something failed, or where, and so names no bug. A cause
    /// that the trace shows then gives the problem its name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub symptom: bool,
    /// How to mend a client.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hint: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<Check>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<Count>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub each: Option<Each>,
}

impl Rule {
    /// The rule's own test. One without is broken by a step's outcome, or is judged everywhere.
    pub fn test(&self) -> Option<Test<'_>> {
        Test::among(self.check, &self.count, &self.each).pop()
    }

    /// The level for a client that speaks `revision`, if that is known.
    pub fn level_for(&self, revision: Option<&str>) -> Level {
        // Revisions are dates, so they order as text.
        let too_new = self
            .since
            .as_deref()
            .is_some_and(|since| revision < Some(since));
        if too_new && self.level == Level::Error {
            Level::Warning
        } else {
            self.level
        }
    }
}

type Chapter = BTreeMap<RuleId, Rule>;

/// The rules of each file, under the prefix that their ids share with it. A short run needs few of
/// the files, and parsing them all would take a tenth of its time.
static CHAPTERS: LazyLock<BTreeMap<&str, (&File<'_>, OnceLock<Chapter>)>> = LazyLock::new(|| {
    let chapter = |file: &'static File<'_>| {
        let prefix = file.path().file_stem()?.to_str()?;
        Some((prefix, (file, OnceLock::new())))
    };
    FILES.files().filter_map(chapter).collect()
});

fn chapter(prefix: &str) -> Option<&'static Chapter> {
    let (file, rules) = CHAPTERS.get(prefix)?;
    Some(rules.get_or_init(|| parse(file)))
}

pub fn built_in_rule(id: &RuleId) -> Option<&'static Rule> {
    chapter(id.as_str().split_once('/')?.0)?.get(id)
}

/// Every built-in rule, in the order of their ids.
pub fn rule_book() -> impl Iterator<Item = (&'static RuleId, &'static Rule)> + Clone {
    CHAPTERS.keys().copied().filter_map(chapter).flatten()
}

pub fn built_in_rule_ids<'a>() -> impl Iterator<Item = &'a str> {
    rule_book().map(|(id, _)| id.as_str())
}

fn parse(file: &File<'_>) -> Chapter {
    // The files are compiled in, and every test run parses them.
    toml::from_slice(file.contents())
        .unwrap_or_else(|error| panic!("{}: {error}", file.path().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_defined_once_and_can_be_acted_on() {
        assert!(built_in_rule_ids().is_sorted_by(|one, next| one < next));
        for (id, rule) in rule_book() {
            assert!(built_in_rule(id).is_some(), "{id} is in the wrong file");
            assert!(!rule.hint.is_empty(), "{id} has no hint");
            assert!(
                rule.basis != Basis::Spec || rule.clause.is_some(),
                "{id} names no clause"
            );
            assert!(
                rule.basis != Basis::Interop || rule.level != Level::Error,
                "{id} is too harsh"
            );
        }
    }

    #[test]
    fn a_rule_newer_than_the_client_only_warns() {
        let rule: Rule =
            toml::from_str("summary = 's'\nbasis = 'spec'\nlevel = 'error'\nsince = '2025-06-18'")
                .unwrap();
        assert_eq!(rule.level_for(Some("2025-06-18")), Level::Error);
        assert_eq!(rule.level_for(Some("2025-03-26")), Level::Warning);
        assert_eq!(rule.level_for(None), Level::Warning);
    }
}
