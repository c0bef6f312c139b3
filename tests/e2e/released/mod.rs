//! What users stored with a release, or wrote from its manual, must keep working.
//!
//! `lists/` and the top of `files/` are of commit 8a7e0a7, and `files/830b174/` is of that commit.
//! Each was made by its release's binary or checked with it. Never change one to make a test pass.

mod command_line;
mod control_api;
mod examples;
mod stored;
mod stored_830b174;

use std::path::{Path, PathBuf};

use serde_json::Value;

fn frozen(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/released")
        .join(name)
}

fn read(name: &str) -> String {
    let text = std::fs::read_to_string(frozen(name)).unwrap();
    assert!(!text.trim().is_empty(), "{name} is empty");
    text
}

fn rows(name: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    read(name).lines().map(parse).collect()
}

/// Fails unless everything in `old` is in `new`, whose objects may have more keys.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, at: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                assert!(new.contains_key(key), "{at}/{key} is gone");
                assert_kept(value, &new[key], &format!("{at}/{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "{at}");
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{at}/{index}"));
            }
        }
        _ => assert_eq!(old, new, "{at}"),
    }
}
