//! The text of records.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use mtqe_estimate::{Estimate, Fields, RecordField, ValueType};
use serde_json::value::RawValue;

use super::fields::{self, FILE_FIELD};
use super::json::{push_decimal, push_string};
use super::typed::TypedRecord;
use crate::formats::delimited::cells::quote_cell;
use crate::formats::delimited::formula;
use crate::{ErrorKind, Field, Format, Location, Row, Value};

#[derive(Debug, thiserror::Error)]
#[error(
    "{location} of the input has a field {name:?} that the first row lacks, so the header has no column for it; \
     write jsonl instead"
)]
struct NewFieldError {
    location: Location,
    name: String,
}

/// Formats rows and their estimates. A pass-through field named like a result field gets the prefix `input_`.
pub(crate) struct Formatter {
    format: Format,
    fields: Fields,
    /// The fields that follow the pass-through ones.
    result_fields: Vec<RecordField>,
    /// Empty unless there are several.
    files: Vec<String>,
    /// The fields of the last row, and the names under which they are written.
    input_names: Vec<Arc<str>>,
    output_names: Vec<String>,
    /// The pass-through columns of a table, once its header is written.
    columns: Option<Vec<String>>,
    /// For each of `columns`, the index of its field in the last row.
    field_indices: Vec<Option<usize>>,
    text: String,
}

impl Formatter {
    /// `translation_files` are named in the records if there are several.
    pub fn new(format: Format, translation_files: &[PathBuf], fields: Fields) -> Self {
        let named_files = if translation_files.len() > 1 { translation_files } else { &[] };
        let files = named_files.iter().map(|path| path.display().to_string()).collect();
        let (input_names, output_names, field_indices, text) = Default::default();
        // A binary format has the fields of a text format.
        let format = match format {
            Format::Parquet => Format::Jsonl,
            Format::Xlsx => Format::Tsv,
            text_format => text_format,
        };
        let result_fields = RecordField::list_present(fields, format == Format::Jsonl).collect();
        Self {
            format,
            fields,
            result_fields,
            files,
            input_names,
            output_names,
            columns: None,
            field_indices,
            text,
        }
    }

    /// Writes only the fields of each row.
    pub fn without_estimates(format: Format) -> Self {
        Self { result_fields: Vec::new(), ..Self::new(format, &[], Fields::default()) }
    }

    /// [`Formatter::select_fields`] and [`Formatter::append_row`] for one row.
    pub fn format_row(&mut self, row: &Row, results: &[Estimate]) -> Result<&str, ErrorKind> {
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        self.select_fields(&mut text, row)?;
        self.append_row(&mut text, row, results);
        self.text = text;
        Ok(&self.text)
    }

    pub fn is_header_pending(&self) -> bool {
        self.separator().is_some() && self.columns.is_none()
    }

    /// Prepares for rows that have the field names of `row`. Appends a table's header to `text` the first time.
    pub fn select_fields(&mut self, text: &mut String, row: &Row) -> Result<(), ErrorKind> {
        self.assign_output_names(field_names(row));
        let Some(separator) = self.separator() else { return Ok(()) };
        let file_field = self.file_field();
        let columns = self.columns.get_or_insert_with(|| {
            let pass_through = self.output_names.iter().map(String::as_str);
            push_record(
                text,
                separator,
                pass_through.chain(file_field).chain(self.result_fields.iter().map(|field| field.name())),
            );
            self.output_names.clone()
        });
        // JSONL records may each have keys of their own, in any order.
        self.field_indices = vec![None; columns.len()];
        for (index, name) in self.output_names.iter().enumerate() {
            let same_index = (columns.get(index) == Some(name)).then_some(index);
            let Some(column) = same_index.or_else(|| columns.iter().position(|column| column == name)) else {
                let error = NewFieldError { location: row.location.clone(), name: name.clone() };
                return Err(ErrorKind::Row(error.into()));
            };
            self.field_indices[column] = Some(index);
        }
        Ok(())
    }

    /// Appends the records of `row`, which has the field names given to [`Formatter::select_fields`].
    ///
    /// # Panics
    /// Unless there is one result for each of the row's translations.
    pub fn append_row(&self, text: &mut String, row: &Row, results: &[Estimate]) {
        assert_eq!(results.len(), row.translations.len(), "each translation needs one result");
        match self.separator() {
            Some(separator) => self.push_table(text, separator, row, results),
            None if self.format == Format::Jsonl => self.push_jsonl(text, row, results),
            None => push_plain(text, results),
        }
    }

    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    pub fn result_fields(&self) -> &[RecordField] {
        &self.result_fields
    }

    /// The names of the last row's pass-through fields.
    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    pub fn output_names(&self) -> &[String] {
        &self.output_names
    }

    /// Returns the record of the translation `index`, whose estimate is `result`.
    pub fn create_typed_record(&mut self, row: &Row, index: usize, result: &Estimate) -> TypedRecord {
        let create_field = |name: &str, value| Field { name: name.into(), value };
        let copy_field = |(name, field): (&String, &Field)| match &field.value {
            json @ Value::Json(_) => create_field(name, json.clone()),
            value => create_field(name, Value::Text(row.resolve_text(value, index).into())),
        };
        let names = self.assign_output_names(field_names(row));
        let mut pass_through: Vec<Field> = names.iter().zip(&row.fields).map(copy_field).collect();
        pass_through
            .extend(self.files.get(index).map(|file| create_field(FILE_FIELD, Value::Text(file.clone()))));
        let is_json = self.format == Format::Jsonl;
        let format_result = |&field: &RecordField| {
            let mut text = String::new();
            fields::push_value(&mut text, field, result, &row.source, &row.translations[index], is_json);
            let value = match field.value_type() {
                ValueType::Tags | ValueType::ErrorSpans | ValueType::Issues if !is_json => Value::Text(text),
                _ => Value::Json(RawValue::from_string(text).expect("push_value writes JSON")),
            };
            create_field(field.name(), value)
        };
        TypedRecord { pass_through, results: self.result_fields.iter().map(format_result).collect() }
    }

    /// `Some` for a table.
    fn separator(&self) -> Option<char> {
        match self.format {
            Format::Tsv => Some('\t'),
            Format::Csv => Some(','),
            _ => None,
        }
    }

    fn push_jsonl(&self, text: &mut String, row: &Row, results: &[Estimate]) {
        for (index, result) in results.iter().enumerate() {
            let mut delimiter = '{';
            let mut push_key = |text: &mut String, name: &str| {
                text.push(std::mem::replace(&mut delimiter, ','));
                push_string(text, name);
                text.push(':');
            };
            for (name, field) in self.output_names.iter().zip(&row.fields) {
                push_key(text, name);
                match &field.value {
                    Value::Json(json) => text.push_str(json.get()),
                    value => push_string(text, row.resolve_text(value, index)),
                }
            }
            if let Some(file) = self.files.get(index) {
                push_key(text, FILE_FIELD);
                push_string(text, file);
            }
            for &field in &self.result_fields {
                push_key(text, field.name());
                fields::push_value(text, field, result, &row.source, &row.translations[index], true);
            }
            text.push_str("}\n");
        }
    }

    fn push_table(&self, text: &mut String, separator: char, row: &Row, results: &[Estimate]) {
        for (index, result) in results.iter().enumerate() {
            let pass_through = self.field_indices.iter().map(|field_index| {
                field_index.map_or("", |field_index| row.resolve_text(&row.fields[field_index].value, index))
            });
            let format_value = |&field: &RecordField| {
                let mut cell = String::new();
                fields::push_value(&mut cell, field, result, &row.source, &row.translations[index], false);
                cell
            };
            let result_cells: Vec<String> = self.result_fields.iter().map(format_value).collect();
            let result_cells = self.files.get(index).into_iter().chain(&result_cells).map(String::as_str);
            push_record(text, separator, pass_through.chain(result_cells));
        }
    }

    fn file_field<'a>(&self) -> Option<&'a str> {
        (!self.files.is_empty()).then_some(FILE_FIELD)
    }

    /// Gives each of the pass-through `names` a name that no other field of the record has.
    pub fn assign_output_names<'a>(
        &mut self,
        names: impl Iterator<Item = &'a Arc<str>> + Clone,
    ) -> &[String] {
        if names.clone().eq(&self.input_names) {
            return &self.output_names;
        }
        self.input_names = names.cloned().collect();
        // Readers match column names case-insensitively, so names must differ by more than case.
        let originals: HashSet<String> = self.input_names.iter().map(|name| name.to_lowercase()).collect();
        let reserved = fields::list_reserved_names(self.fields, self.format == Format::Jsonl)
            .into_iter()
            .filter(|_| !self.result_fields.is_empty())
            .chain(self.file_field());
        let mut taken: HashSet<String> = reserved.map(String::from).collect();
        // A counter per name avoids quadratic time when many fields share a name.
        let mut attempts: HashMap<String, usize> = HashMap::new();
        let mut rename = |original: &Arc<str>| {
            let attempt = attempts.entry(original.to_lowercase()).or_default();
            loop {
                *attempt += 1;
                let name = match *attempt {
                    1 => original.to_string(),
                    2 => format!("input_{original}"),
                    later => format!("input{}_{original}", later - 1),
                };
                let key = name.to_lowercase();
                if (*attempt == 1 || !originals.contains(&key)) && taken.insert(key) {
                    break name;
                }
            }
        };
        self.output_names = self.input_names.iter().map(&mut rename).collect();
        &self.output_names
    }
}

pub(super) fn field_names(row: &Row) -> impl Iterator<Item = &Arc<str>> + Clone {
    row.fields.iter().map(|field| &field.name)
}

fn push_plain(text: &mut String, results: &[Estimate]) {
    for (index, result) in results.iter().enumerate() {
        if index > 0 {
            text.push('\t');
        }
        push_decimal(text, result.main());
    }
    text.push('\n');
}

fn push_record<'a>(text: &mut String, separator: char, cells: impl Iterator<Item = &'a str>) {
    for cell in cells {
        let cell = formula::escape_formula(cell);
        if cell.contains([separator, '"', '\n', '\r']) {
            text.push_str(&quote_cell(&cell));
        } else {
            text.push_str(&cell);
        }
        text.push(separator);
    }
    text.pop();
    text.push('\n');
}
