//! Writes records with their estimates as Parquet.

use std::sync::Arc;

use mtqe_estimate::{RecordField, ValueType};

use super::levels::decode_raw_text;
use super::schema::FileSchema;
use super::schema::json_type::{Column, JsonType};
use super::writer::FileWriter;
use crate::formats::binary::record_spool::RecordSpool;
use crate::formats::results::formatter::Formatter;
use crate::formats::results::typed::{RecordWriter, TypedRecord};
use crate::{Field, Output, Result, Row, SourceFormat};

pub(crate) fn create_record_writer(
    formatter: &mut Formatter,
    source_format: Option<&SourceFormat>,
    output: &Output,
) -> Result<Box<dyn RecordWriter>> {
    let result_columns: Vec<Column> =
        formatter.result_fields().iter().copied().map(describe_result).collect();
    if let Some(schema) =
        source_format.and_then(|format| format.schema.as_ref()?.downcast_ref::<FileSchema>())
    {
        let input_names: Vec<Arc<str>> = schema.column_names().map(Arc::from).collect();
        let names = formatter.assign_output_names(input_names.iter());
        let file = FileWriter::new(&schema.extend_columns(names, &result_columns), output)?;
        return Ok(Box::new(ExtendingWriter { file, result_columns }));
    }
    let spool = RecordSpool::create_beside(output, formatter)?;
    let types = result_columns.into_iter().map(|(_, json_type)| json_type).collect();
    Ok(Box::new(InferringWriter { spool, types }))
}

fn describe_result(field: RecordField) -> Column {
    use JsonType::{Float, Text};
    let create_list = |columns: &[(&str, JsonType)]| {
        let columns = columns.iter().map(|(name, json_type)| (Arc::from(*name), json_type.clone()));
        JsonType::List(Box::new(JsonType::Struct(columns.collect())))
    };
    let [start, end] = ["start", "end"].map(|name| (name, JsonType::INTEGER));
    let json_type = match field.value_type() {
        ValueType::Number => Float,
        ValueType::Boolean => JsonType::Boolean,
        ValueType::Tags => Text,
        ValueType::Words => create_list(&[("text", Text), start, end, ("tag", Text), ("p_bad", Float)]),
        ValueType::Gaps => create_list(&[start, end, ("tag", Text), ("p_bad", Float)]),
        ValueType::ErrorSpans => {
            create_list(&[("text", Text), start, end, ("severity", Text), ("confidence", Float)])
        }
        ValueType::Issues => {
            create_list(&[("check", Text), ("severity", Text), ("message", Text), start, end])
        }
    };
    (field.name().into(), json_type)
}

/// Appends the result columns to the rows of a Parquet input.
struct ExtendingWriter {
    file: FileWriter,
    result_columns: Vec<Column>,
}

impl RecordWriter for ExtendingWriter {
    fn write_record(&mut self, row: &Row, record: &TypedRecord, output: &mut Output) -> Result<()> {
        let mut sections = decode_raw_text(row.raw_texts[0].as_ref());
        for ((_, json_type), field) in self.result_columns.iter().zip(&record.results) {
            json_type.append_sections(Some(&field.value), &mut sections);
        }
        self.file.write_row(&sections, output)
    }

    fn write_footer(&mut self, output: &mut Output) -> Result<()> {
        self.file.write_footer(output)
    }
}

/// Infers the types of the other columns from all rows.
struct InferringWriter {
    spool: RecordSpool,
    /// One for each column of `spool`.
    types: Vec<JsonType>,
}

impl RecordWriter for InferringWriter {
    fn write_record(&mut self, _: &Row, record: &TypedRecord, output: &mut Output) -> Result<()> {
        for Field { name, value } in &record.pass_through {
            let index = self.spool.find_column(name, output)?;
            self.types.resize(self.spool.names.len(), JsonType::Null);
            self.types[index].merge_value(value, 1);
        }
        self.spool.append_record(record, output)
    }

    fn write_footer(&mut self, output: &mut Output) -> Result<()> {
        let order = self.spool.order_columns();
        self.types.resize(order.len(), JsonType::Null);
        let columns: Vec<Column> =
            order.iter().map(|&index| (self.spool.names[index].clone(), self.types[index].clone())).collect();
        let mut file = FileWriter::new(&FileSchema::from_columns(&columns), output)?;
        self.spool.replay_records(|values| {
            let mut sections = Vec::new();
            for &index in &order {
                self.types[index].append_sections(values[index].as_ref(), &mut sections);
            }
            file.write_row(&sections, output)
        })?;
        file.write_footer(output)
    }
}
