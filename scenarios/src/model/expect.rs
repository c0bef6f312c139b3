//! One entry of an `expect` list.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::check::{Check, Test};
use super::is_default::is_default;
use super::request_tests::{Count, Each};
use super::rules::{Rule, RuleId};

/// A rule to judge: its id alone for the rule's own test, or a table that gives another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Expect {
    pub rule: RuleId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<Check>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<Count>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub each: Option<Each>,
}

impl Expect {
    /// Expects a rule under its own test.
    pub fn new(rule: impl Into<RuleId>) -> Self {
        Self {
            rule: rule.into(),
            check: None,
            count: None,
            each: None,
        }
    }

    pub(crate) fn own_tests(&self) -> Vec<Test<'_>> {
        Test::among(self.check, &self.count, &self.each)
    }

    /// The test given here, or else the rule's own.
    pub fn test<'a>(&'a self, rule: &'a Rule) -> Option<Test<'a>> {
        self.own_tests().pop().or_else(|| rule.test())
    }
}

impl Serialize for Expect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.own_tests().is_empty() {
            self.rule.serialize(serializer)
        } else {
            Self::serialize(self, serializer)
        }
    }
}

// An untagged enum would lose the position and the cause of an error inside the table.
impl<'de> Deserialize<'de> for Expect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct IdOrTable;

        impl<'de> Visitor<'de> for IdOrTable {
            type Value = Expect;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a rule id, or a table with `rule`")
            }

            fn visit_str<E: de::Error>(self, id: &str) -> Result<Expect, E> {
                Ok(Expect::new(id))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Expect, A::Error> {
                Expect::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(IdOrTable)
    }
}

impl JsonSchema for Expect {
    fn schema_name() -> Cow<'static, str> {
        "Expect".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let rule = generator.subschema_for::<RuleId>();
        json_schema!({
            "description": "A rule to judge: its id alone for the rule's own test, or a table that gives another.",
            "anyOf": [rule, {
                "type": "object",
                "properties": {
                    "rule": rule,
                    "check": generator.subschema_for::<Check>(),
                    "count": generator.subschema_for::<Count>(),
                    "each": generator.subschema_for::<Each>(),
                },
                "required": ["rule"],
                "additionalProperties": false,
            }],
        })
    }
}
