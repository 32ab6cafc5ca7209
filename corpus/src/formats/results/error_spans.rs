//! The `error_spans` field, and the same spans as COMET writes them. Offsets count code points.

use std::ops::Range;

use mtqe_estimate::ErrorSpan;
use serde::{Deserialize, Serialize};

use crate::round_to_output_precision;

/// `text` is the translation from `start` to `end`.
#[derive(Serialize, Deserialize)]
pub(crate) struct ErrorSpanRecord {
    pub text: String,
    pub start: usize,
    pub end: usize,
    pub severity: String,
    pub confidence: f64,
}

/// Converts byte offsets to code points, in linear time if they are sorted.
pub(crate) struct CharacterCounter<'a> {
    text: &'a str,
    byte_offset: usize,
    character_offset: usize,
}

impl<'a> CharacterCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, byte_offset: 0, character_offset: 0 }
    }

    pub fn count_to(&mut self, end: usize) -> usize {
        match self.text.get(self.byte_offset..end) {
            Some(skipped) => self.character_offset += skipped.chars().count(),
            None => self.character_offset -= self.text[end..self.byte_offset].chars().count(),
        }
        self.byte_offset = end;
        self.character_offset
    }

    fn convert_range(&mut self, bytes: Range<usize>) -> [usize; 2] {
        [bytes.start, bytes.end].map(|offset| self.count_to(offset))
    }
}

pub(crate) fn list_error_records(spans: &[ErrorSpan], translation: &str) -> Vec<ErrorSpanRecord> {
    let mut counter = CharacterCounter::new(translation);
    let to_record = |span: &ErrorSpan| {
        let bytes = span.trim_range(translation);
        let [start, end] = counter.convert_range(bytes.clone());
        let confidence = round_to_output_precision(span.confidence);
        ErrorSpanRecord {
            text: translation[bytes].into(),
            start,
            end,
            severity: span.severity.clone(),
            confidence,
        }
    };
    spans.iter().map(to_record).collect()
}

/// With COMET's key order, and the offsets of its tokenizer, which may include the space before a word.
pub(crate) fn list_comet_errors(spans: &[ErrorSpan], translation: &str) -> serde_json::Value {
    let mut counter = CharacterCounter::new(translation);
    let to_json = |span: &ErrorSpan| {
        let ([start, end], text) =
            (counter.convert_range(span.bytes.clone()), &translation[span.trim_range(translation)]);
        serde_json::json!({ "text": text, "confidence": span.confidence, "severity": span.severity, "start": start, "end": end })
    };
    spans.iter().map(to_json).collect()
}
