//! Edits JSON at a pointer.

use serde_json::{Map, Value};

/// [`put`] recurses, so a file may name no pointer with more steps than this.
const MAX_STEPS: usize = 128;

/// Refuses a pointer that goes deeper than any JSON that can be parsed.
pub fn check(key: &str) -> Result<(), String> {
    match key.starts_with('/') && key.matches('/').count() > MAX_STEPS {
        true => Err(format!("a JSON pointer has at most {MAX_STEPS} steps")),
        false => Ok(()),
    }
}

/// The keys along a JSON pointer. Text with no first slash is one key.
pub fn steps(key: &str) -> Vec<String> {
    match key.strip_prefix('/') {
        Some(pointer) => (pointer.split('/'))
            .map(|step| step.replace("~1", "/").replace("~0", "~"))
            .collect(),
        None => vec![key.to_owned()],
    }
}

/// Sets a value, making the objects on the way to it, or removes one.
pub fn put(json: &mut Value, steps: &[String], value: Option<Value>) {
    let Some((step, rest)) = steps.split_first() else {
        *json = value.unwrap_or_default();
        return;
    };
    let removes_here = rest.is_empty() && value.is_none();
    match json {
        Value::Array(items) => match step.parse().ok().filter(|&at: &usize| at < items.len()) {
            Some(at) if removes_here => drop(items.remove(at)),
            Some(at) => put(&mut items[at], rest, value),
            None if rest.is_empty() => items.extend(value),
            None => {}
        },
        Value::Object(map) if removes_here => drop(map.shift_remove(step)),
        Value::Object(map) if value.is_some() || map.contains_key(step) => {
            put(map.entry(step).or_insert(Value::Null), rest, value);
        }
        _ if value.is_some() => {
            *json = Map::new().into();
            put(json, steps, value);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #[test]
        fn what_is_put_is_found_by_serde_and_can_be_removed(key in "(/(a|b|~0|~1|~01|é|)){1,5}") {
            let mut json = json!({ "a": { "b": 1 }, "kept": [1, 2] });
            put(&mut json, &steps(&key), Some("new".into()));
            prop_assert_eq!(json.pointer(&key), Some(&json!("new")));
            put(&mut json, &steps(&key), None);
            prop_assert_eq!(json.pointer(&key), None);
            prop_assert_eq!(&json["kept"], &json!([1, 2]));
        }
    }

    #[test]
    fn removing_an_item_spares_its_array() {
        let mut json = json!({ "args": ["a", "b"] });
        put(&mut json, &steps("/args/0"), None);
        put(&mut json, &steps("/absent/key"), None);
        assert_eq!(json, json!({ "args": ["b"] }));
    }
}
