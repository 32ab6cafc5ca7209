use std::sync::{Arc, LazyLock};

use mtqe_checks::CheckOptions;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Error, Location};

/// One source sentence with its translations, from any kind of input.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub source: String,
    /// One for each translation file, or for each candidate in it. A table has one.
    pub translations: Vec<String>,
    /// Additional translations of the source: one for each file of [`Amts`](crate::Amts), then each command.
    pub amts: Vec<String>,
    /// The human translations that were requested.
    pub references: Vec<String>,
    /// What a [`RowWriter`](crate::RowWriter) needs to copy the row, for each of
    /// [`Input::paths`](crate::Input::paths): in a text format, its unparsed lines.
    pub raw_texts: Vec<String>,
    pub location: Location,
    /// Every field of the input in order, for pass-through to the output.
    pub fields: Vec<Field>,
    /// The languages that the file declares for this row, and the checks that do not apply to it.
    pub check_options: Option<Arc<CheckOptions>>,
    /// The line of each translation in its own file, if the files are matched by key or time. Otherwise empty.
    pub translation_lines: Vec<u64>,
    /// In TMX, a digest of the row's languages and of its unit's other variants. Rows that differ in it are distinct.
    pub unit_digest: Option<u64>,
    /// `Some` if the row could not be parsed, and its input keeps such rows. Its texts are then empty.
    pub malformed: Option<Box<MalformedRow>>,
}

/// See [`Input::keep_malformed_rows`](crate::Input::keep_malformed_rows).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MalformedRow {
    /// The error, with its file and location.
    pub message: String,
    /// In place of [`Row::raw_texts`]. They may be invalid UTF-8.
    pub raw_parts: Vec<Vec<u8>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Field {
    pub name: Arc<str>,
    pub value: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Value {
    /// Placeholder for [`Row::source`].
    Source,
    /// Placeholder for [`Row::translations`].
    Translation,
    Text(String),
    /// A JSON value other than a string, unparsed, so that long numbers keep their digits.
    Json(Box<RawValue>),
}

impl Row {
    /// A row whose only fields are `src` and `mt`.
    pub fn new(source: String, translations: Vec<String>, line: u64) -> Self {
        static FIELDS: LazyLock<[Field; 2]> = LazyLock::new(|| {
            [("src", Value::Source), ("mt", Value::Translation)]
                .map(|(name, value)| Field { name: name.into(), value })
        });
        Self {
            source,
            translations,
            amts: Vec::new(),
            references: Vec::new(),
            raw_texts: Vec::new(),
            location: Location::Line(line),
            fields: FIELDS.to_vec(),
            check_options: None,
            translation_lines: Vec::new(),
            unit_digest: None,
            malformed: None,
        }
    }

    /// Also adds them as the fields `ref`, `ref2` and so on.
    pub(crate) fn with_references(mut self, references: Vec<String>) -> Self {
        self.fields.extend(references.iter().enumerate().map(|(index, text)| Field {
            name: get_reference_name(index).into(),
            value: Value::Text(text.clone()),
        }));
        Self { references, ..self }
    }

    pub(crate) fn from_error(error: &Error, raw_parts: Vec<Vec<u8>>) -> Self {
        let malformed = Some(Box::new(MalformedRow { message: error.to_string(), raw_parts }));
        let row = Self::new(String::new(), vec![String::new()], 0);
        Self { location: error.location.clone().unwrap_or(row.location), malformed, ..row }
    }

    /// Adds what the file declares to `flags`, whose languages take precedence.
    pub fn resolve_check_options(&self, flags: &CheckOptions) -> CheckOptions {
        let Some(declared) = &self.check_options else { return flags.clone() };
        CheckOptions {
            src_lang: flags.src_lang.as_ref().or(declared.src_lang.as_ref()).cloned(),
            tgt_lang: flags.tgt_lang.as_ref().or(declared.tgt_lang.as_ref()).cloned(),
            skipped: flags.skipped.union(declared.skipped),
        }
    }

    /// The workflow state of a unit of a localization file, such as `fuzzy` or `final`.
    pub fn state(&self) -> Option<&str> {
        self.location.key()?;
        let field = self.fields.iter().find(|field| &*field.name == "state")?;
        Some(field.value.as_text()).filter(|state| !state.is_empty())
    }

    /// Returns the text of `value`, a field of this row, in the record for the index `translation`.
    pub(crate) fn resolve_text<'a>(&'a self, value: &'a Value, translation: usize) -> &'a str {
        match value {
            Value::Source => &self.source,
            Value::Translation => &self.translations[translation],
            passthrough => passthrough.as_text(),
        }
    }
}

pub(crate) fn get_reference_name(index: usize) -> String {
    if index == 0 { "ref".into() } else { format!("ref{}", index + 1) }
}

/// Returns the segment id, if one of `fields` is an id column.
pub(crate) fn find_id(fields: &[Field]) -> Option<&str> {
    let find_field = |name: &str| fields.iter().find(|field| field.name.trim().eq_ignore_ascii_case(name));
    ["id", "segid", "seg_id", "segment_id"]
        .into_iter()
        .find_map(find_field)
        .map(|field| field.value.as_text().trim())
}

impl Value {
    /// Returns a pass-through value as the text of a table cell.
    pub(crate) fn as_text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) if json.get() != "null" => json.get(),
            _ => "",
        }
    }
}
