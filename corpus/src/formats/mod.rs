//! The file formats of rows and of results.
//!
//! A new table format is one file that implements the items of [`traits`], and one entry in [`FORMATS`].

pub(crate) mod aligned;
pub(crate) mod binary;
pub(crate) mod classes;
pub(crate) mod columns;
pub(crate) mod delimited;
pub(crate) mod format;
pub mod json_array;
pub(crate) mod json_object;
pub(crate) mod jsonl;
pub(crate) mod localization;
pub(crate) mod metricx;
pub(crate) mod numbers;
pub(crate) mod record;
pub(crate) mod results;
pub(crate) mod submission;
pub(crate) mod table;
pub(crate) mod traits;

/// The first format that detects a file reads it. Delimited text accepts any file, so it is last.
const FORMATS: &[traits::FileFormat] = &[
    #[cfg(feature = "parquet")]
    binary::parquet::FORMAT,
    #[cfg(feature = "xlsx")]
    binary::xlsx::FORMAT,
    localization::bilingual::FORMAT,
    jsonl::FORMAT,
    delimited::FORMAT,
];
