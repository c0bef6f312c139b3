//! The reference part of docs/settings.md comes from the settings' own doc comments and the presets.
//! `UPDATE_DOCS=1` rewrites it.

use authstage_scenarios::model::providers;
use schemars::{JsonSchema, schema_for};
use serde_json::{Value, json};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
const MARK: &str = "<!-- `UPDATE_DOCS=1 cargo test --workspace --test e2e docs::` writes the rest of this page. -->\n";

fn description(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

/// The definition that a key's value, list items or optional value refer to.
fn definition<'a>(root: &'a Value, key: &Value) -> Option<&'a Value> {
    let places = [key, &key["items"], &key["anyOf"][0]];
    let reference = places.into_iter().find_map(|it| it["$ref"].as_str())?;
    root.pointer(reference.strip_prefix('#')?)
}

/// The values of an enum, each with its description if it has one.
fn choices(schema: &Value) -> Vec<String> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let plain = list("enum")
        .chain(schema.get("const"))
        .filter_map(Value::as_str);
    let described = plain.map(|name| match schema.get("const") {
        Some(_) => format!("`{name}`: {}", description(schema)),
        None => format!("`{name}`"),
    });
    described.chain(list("oneOf").flat_map(choices)).collect()
}

/// A row for each key, and for each key of a table within.
fn rows(root: &Value, table: &Value, prefix: &str) -> String {
    let mut text = String::new();
    for (name, key) in table["properties"].as_object().into_iter().flatten() {
        let inner = definition(root, key).unwrap_or(&Value::Null);
        let default = match &key["default"] {
            Value::Null | Value::Object(_) => String::new(),
            value => format!("`{}`", value.to_string().replace(',', ", ")),
        };
        assert!(!description(key).is_empty(), "{name} has no doc comment");
        let meaning = [vec![description(key)], choices(inner)]
            .concat()
            .join("<br>");
        text += &format!("| `{prefix}{name}` | {default} | {meaning} |\n");
        text += &rows(root, inner, &format!("{name}."));
    }
    text
}

fn section<T: JsonSchema>(name: &str) -> String {
    let schema = json!(schema_for!(T));
    let rows = rows(&schema, &schema, "");
    format!("\n## `[{name}]`\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}")
}

fn presets() -> String {
    let mut text =
        "\n## Presets\n\n| Name | Modelled on | Quirks, with their evidence |\n|---|---|---|\n"
            .to_owned();
    for (name, provider) in providers() {
        let quirks = provider
            .quirks
            .iter()
            .map(|it| format!("{} ({})", it.what, it.evidence));
        let quirks = quirks.collect::<Vec<_>>().join("<br>");
        text += &format!("| `{name}` | {} | {quirks} |\n", provider.modelled_on);
    }
    text
}

#[test]
fn the_settings_page_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let generated = [
        format!("{introduction}{MARK}"),
        section::<authstage_fake_as::Settings>("as"),
        section::<authstage_fake_mcp::Settings>("mcp"),
        section::<authstage_wire::TlsSettings>("tls"),
        section::<authstage_wire::Network>("network"),
        section::<authstage_fake_as::TokenShape>("tokens"),
        section::<authstage_scenarios::model::Second>("second"),
        section::<authstage_scenarios::model::Given>("given"),
        presets(),
    ]
    .concat();
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(PAGE, generated).unwrap(),
        None => assert!(page == generated, "docs/settings.md is out of date: {MARK}"),
    }
}
