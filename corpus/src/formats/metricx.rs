//! The output of MetricX's `predict.py`.

use mtqe_estimate::Estimate;
use serde_json::value::to_raw_value;

use super::results::ResultWriter;
use crate::{Field, Format, Output, Result, Row, Sink, Value};

const PREDICTION_FIELD: &str = "prediction";

/// JSON lines with each row's fields, and its score as `prediction`. The texts have the names that MetricX reads.
pub struct MetricXWriter(ResultWriter);

impl MetricXWriter {
    pub fn new(output: Output) -> Self {
        Self(ResultWriter::without_estimates(output, Format::Jsonl))
    }
}

impl Sink for MetricXWriter {
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        let rename_field = |Field { name, value }: &Field| {
            let name = match (value, &**name) {
                (Value::Source, _) => "source".into(),
                (Value::Translation, _) => "hypothesis".into(),
                (_, "ref") => "reference".into(),
                _ => name.clone(),
            };
            Field { name, value: value.clone() }
        };
        for (translation, result) in row.translations.iter().zip(results) {
            let prediction = Value::Json(to_raw_value(&f64::from(result.main())).expect("a number is JSON"));
            let fields = row.fields.iter().filter(|field| &*field.name != PREDICTION_FIELD).map(rename_field);
            let fields = fields.chain([Field { name: PREDICTION_FIELD.into(), value: prediction }]).collect();
            let record = Row { fields, ..Row::new(row.source.clone(), vec![translation.clone()], 0) };
            self.0.write(&record, std::slice::from_ref(result))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.0.finish()
    }
}
