//! The outputs of a quality-estimation model: one table that describes them, and the types that hold their values.
//! The engine fills these types, and `corpus` writes them.

#![forbid(unsafe_code)]

mod estimate;
mod label_name;
mod output;
mod record;
mod spec;
mod value;

pub use label_name::is_lower_better_label;
pub use mtqe_checks::{Check, CheckSet, Issue, Severity};
pub use output::{Estimate, Fields, Output};
pub use record::{RecordField, ValueType};
pub use spec::{Direction, Granularity, OutputKind, OutputSpec, SelectionMetric};
pub use value::{CometScores, ErrorSpan, OutputMut, OutputRef, Scalar, Span, Spans, Verdict};
