//! Answers questions about the JSON Schema that a type derives.

use serde_json::Value;

/// What a schema allows at one place of a document: a value that fits any of the alternatives.
pub(super) struct Allowed<'a> {
    /// The whole schema, in which references are looked up.
    root: &'a Value,
    alternatives: Vec<&'a Value>,
}

impl<'a> Allowed<'a> {
    pub fn at_root(root: &'a Value) -> Self {
        Self::any_of(root, [root])
    }

    /// Follows references and unions. It leaves out `null`, which only says that a key is optional.
    fn any_of(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut alternatives = Vec::new();
        for schema in schemas {
            let target = schema["$ref"]
                .as_str()
                .and_then(|to| root.pointer(to.strip_prefix('#')?));
            let members = items(&schema["anyOf"]).chain(items(&schema["oneOf"]));
            let inner = Vec::from_iter(members.chain(target));
            if !inner.is_empty() {
                alternatives.extend(Self::any_of(root, inner).alternatives);
            } else if schema["type"] != "null" {
                alternatives.push(schema);
            }
        }
        Self { root, alternatives }
    }

    pub fn is_nothing(&self) -> bool {
        self.alternatives.is_empty()
    }

    pub fn is_anything(&self) -> bool {
        self.alternatives
            .iter()
            .any(|schema| schema.get("type").is_none())
    }

    /// The alternatives whose type and range `value` has.
    pub fn fitting(&self, value: &Value) -> Self {
        let all = self.alternatives.iter().copied();
        Self::any_of(self.root, all.filter(|schema| fits(schema, value)))
    }

    /// What is allowed as an item of a list.
    pub fn for_item(&self) -> Self {
        Self::any_of(
            self.root,
            self.alternatives.iter().map(|schema| &schema["items"]),
        )
    }

    /// What is allowed under a key of a table. For an unknown key, that is nothing.
    pub fn for_key(&self, key: &str) -> Self {
        let schemas = self.alternatives.iter().filter_map(|schema| {
            let is_in_map = self.map_keys(schema).is_none_or(|keys| keys.contains(&key));
            match (
                schema["properties"].get(key),
                schema.get("additionalProperties"),
            ) {
                (Some(named), _) => Some(named),
                (None, Some(other)) if is_in_map && *other != false => Some(other),
                (None, _) => None,
            }
        });
        Self::any_of(self.root, schemas)
    }

    /// The keys that a table is known to take.
    pub fn keys(&self) -> Vec<&'a str> {
        let mut keys = Vec::new();
        for schema in &self.alternatives {
            let named = schema["properties"].as_object().into_iter().flatten();
            keys.extend(named.map(|(key, _)| key.as_str()));
            keys.extend(self.map_keys(schema).into_iter().flatten());
        }
        keys
    }

    /// The keys of a map, if they are the words of an enum.
    fn map_keys(&self, schema: &'a Value) -> Option<Vec<&'a str>> {
        Self::any_of(self.root, schema.get("propertyNames")).words()
    }

    /// Whether serde passes over a key that the table does not know.
    pub fn ignores_unknown_keys(&self) -> bool {
        self.alternatives
            .iter()
            .any(|schema| schema.get("additionalProperties").is_none())
    }

    /// The words to choose among, if nothing else is allowed.
    pub fn words(&self) -> Option<Vec<&'a str>> {
        let mut words = Vec::new();
        for schema in &self.alternatives {
            let listed = items(&schema["enum"]).chain(schema.get("const"));
            let listed = Vec::from_iter(listed.filter_map(Value::as_str));
            if listed.is_empty() {
                return None;
            }
            words.extend(listed);
        }
        (!words.is_empty()).then_some(words)
    }

    /// The allowed type in plain words, for the types that serde calls by their names in Rust.
    pub fn type_in_words(&self) -> Option<String> {
        let [schema] = self.alternatives[..] else {
            return None;
        };
        let words = match (
            types(schema).next()?,
            &schema["minimum"],
            &schema["maximum"],
        ) {
            // HTTP statuses are the only 16-bit numbers in our files.
            ("integer", ..) if schema["format"] == "uint16" => "a status, such as 503".into(),
            ("integer", Value::Null, _) => "a whole number".into(),
            ("integer", min, Value::Null) => format!("a whole number, {min} or more"),
            ("integer", min, max) => format!("a whole number from {min} to {max}"),
            ("number", ..) => "a number".into(),
            ("array", ..) => "a list".into(),
            // A table with fixed keys has words of its own, from `#[serde(expecting)]`.
            ("object", ..) if schema.get("properties").is_none() => "a table".into(),
            _ => return None,
        };
        Some(words)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A schema's `type` is one name or a list of names.
fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let given = &schema["type"];
    items(given).chain([given]).filter_map(Value::as_str)
}

fn fits(schema: &Value, value: &Value) -> bool {
    let is_in_range = value.as_f64().is_none_or(|number| {
        schema["minimum"].as_f64().is_none_or(|min| number >= min)
            && schema["maximum"].as_f64().is_none_or(|max| number <= max)
    });
    let has_type = |name| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    is_in_range && types(schema).any(has_type)
}
