//! Rejects predictions of quality against gold HTER, and the reverse. They run in opposite directions.

use mtqe_estimate::is_lower_better_label;

use super::error::MismatchError;
use super::metrics::pearson;
use super::readers::LabelFile;
use crate::io::paths;
use crate::{Error, Result};

const QUALITY: &str = "quality scores, where higher is better";
const HTER: &str = "HTER, where lower is better";

/// A regression head may predict a little outside 0 to 1, but z-scores and ratings go beyond this range.
const PREDICTED_HTER_RANGE: std::ops::RangeInclusive<f64> = -0.5..=2.0;

/// The column's name, or else the file's.
fn get_name(file: &LabelFile) -> String {
    let file_name = || {
        paths::strip_compression_extension(&file.path).file_name().unwrap_or_default().display().to_string()
    };
    file.columns.first().cloned().unwrap_or_else(file_name).to_lowercase()
}

pub(super) fn is_named_hter(file: &LabelFile) -> bool {
    get_name(file).split(|c: char| !c.is_alphanumeric()).any(|word| matches!(word, "hter" | "ter"))
}

/// `da` is also Danish, so it counts only as a column, an extension or the task of a submission.
fn is_named_quality(file: &LabelFile) -> bool {
    let name = get_name(file);
    let last_part = name.rsplit('.').next().unwrap_or_default();
    name == "predictions_da.txt"
        || matches!(last_part, "da" | "da_score" | "z_mean" | "z_score" | "mqm_z_score")
}

/// Whether the predictions are error scores and the gold labels are quality scores, which they must be negated to match.
pub(super) fn needs_negation(
    predicted: &LabelFile,
    predictions: &[f64],
    gold: &LabelFile,
    labels: &[f64],
) -> bool {
    predicted.is_lower_better
        && (predicted.columns == ["score"] || predicted.columns == ["prediction"])
        && !is_lower_better_label(&get_name(gold))
        && (is_named_quality(gold) || is_clearly_negative(predictions, labels))
}

pub(super) fn check_scales(
    predicted: &LabelFile,
    predictions: &[f64],
    gold: &LabelFile,
    labels: &[f64],
) -> Result<()> {
    let is_in_range = |values: &[f64]| values.iter().all(|value| PREDICTED_HTER_RANGE.contains(value));
    let (actual, expected, evidence) = match (is_named_hter(predicted), is_named_hter(gold)) {
        (true, false) if is_named_quality(gold) || labels.iter().any(|&label| label < 0.0) => {
            (HTER, QUALITY, "by its name")
        }
        (false, true) if predicted.is_lower_better => return Ok(()),
        (false, true) if is_named_quality(predicted) => (QUALITY, HTER, "by its name"),
        (false, true) if predicted.columns == ["score"] => (QUALITY, HTER, "it has no hter, only a score"),
        (false, true) if is_in_range(labels) && !is_in_range(predictions) => {
            (QUALITY, HTER, "its values are far outside 0 to 1")
        }
        (false, true) if is_clearly_negative(predictions, labels) => {
            (QUALITY, HTER, "the correlation is negative")
        }
        _ => return Ok(()),
    };
    let column = predicted.columns.first().cloned().unwrap_or(predicted.column_number.to_string());
    Err(Error::in_file(
        &predicted.file,
        MismatchError::Scale { actual, evidence, other: gold.file.clone(), expected, column },
    ))
}

/// Whether Pearson's r is below 0 by three standard errors, which a merely poor model's is not.
fn is_clearly_negative(predictions: &[f64], labels: &[f64]) -> bool {
    pearson(predictions, labels).is_some_and(|r| r * (labels.len() as f64).sqrt() < -3.0)
}
