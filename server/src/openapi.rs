//! The OpenAPI description: `openapi.json`, with the properties of a record taken from the output table.

use mtqe_estimate::{Check, RecordField, ValueType};
use serde_json::{Value, json};

pub fn build_description() -> String {
    let mut description: Value = include_str!("assets/openapi.json").parse().expect("openapi.json is JSON");
    let properties = RecordField::list_json().map(|field| (field.name(), build_schema(field)));
    description["components"]["schemas"]["Record"]["properties"] = properties.collect();
    let checks = Check::ALL.into_iter().filter(|check| ![Check::Duplicate, Check::NoText].contains(check));
    description["components"]["schemas"]["Issue"]["properties"]["check"]["enum"] =
        checks.map(Check::as_str).collect();
    format!("{description:#}\n")
}

fn build_schema(field: RecordField) -> Value {
    match field.value_type() {
        ValueType::Number if field == RecordField::Rating => {
            json!({ "type": "number", "minimum": 0, "maximum": 100 })
        }
        ValueType::Number => json!({ "type": "number" }),
        ValueType::Boolean => json!({ "type": "boolean" }),
        ValueType::Words | ValueType::Gaps => {
            json!({ "type": "array", "items": { "$ref": "#/components/schemas/Span" } })
        }
        ValueType::ErrorSpans => {
            json!({ "type": "array", "items": { "$ref": "#/components/schemas/ErrorSpan" } })
        }
        ValueType::Issues => json!({ "type": "array", "items": { "$ref": "#/components/schemas/Issue" } }),
        ValueType::Tags => json!({ "type": "string" }),
    }
}
