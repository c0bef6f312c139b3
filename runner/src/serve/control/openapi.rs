//! Describes the control API in OpenAPI 3.1.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::operations::{self, JSON, Operation};

pub(super) fn document() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for operation in &operations::all() {
        paths[operation.path][operation.method.as_str().to_lowercase()] =
            describe(operation, &mut schemas);
    }
    let error = json!({
        "type": "object",
        "properties": { "error": { "type": "string" } },
        "required": ["error"],
    });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Authstage control API", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "controlKey": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "controlKey": { "type": "http", "scheme": "bearer" } },
            "responses": {
                "Error": {
                    "description": "The request was turned down, and changed nothing",
                    "content": { JSON: { "schema": error } },
                },
            },
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn describe(operation: &Operation, schemas: &mut SchemaGenerator) -> Value {
    let number = json!({ "type": "integer", "minimum": 0 });
    let in_path = (operation.path.contains("{id}"))
        .then(|| json!({ "name": "id", "in": "path", "required": true, "schema": number }));
    let in_query = operation.query.map(
        |(name, meaning)| json!({ "name": name, "in": "query", "description": meaning, "schema": number }),
    );
    let mut described = json!({
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": in_path.into_iter().chain(in_query).collect::<Vec<_>>(),
        "responses": {
            "200": {
                "description": "Done",
                "content": { operation.media_type: { "schema": (operation.reply)(schemas) } },
            },
            "4XX": { "$ref": "#/components/responses/Error" },
        },
    });
    if let Some(body) = operation.body {
        described["requestBody"] = json!({ "content": { JSON: { "schema": body(schemas) } } });
    }
    described
}
