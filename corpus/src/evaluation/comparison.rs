//! Selects the predictions that correspond to a file of gold labels, and pairs them.

use std::path::Path;

use super::error::{LabelError, MismatchError};
use super::matching::{WmtIds, pair_segments};
use super::metrics::ConfusionMatrix;
use super::options::{Options, TagLayout};
use super::readers::{self, LabelFile, LabelRequest, Labels};
use super::report::{Level, Matching};
use super::{scales, tags};
use crate::formats::columns::ColumnKind;
use crate::io::paths;
use crate::{Error, ErrorKind, Result, detect_language_pair};

pub(super) enum Comparison {
    Scores {
        predicted: Vec<f64>,
        gold: Vec<f64>,
    },
    /// The confusion matrix of each segment.
    Classes(Level, Vec<ConfusionMatrix>),
}

/// One level of one language pair. The other fields are as in [`PairResult`](super::PairResult).
pub(super) struct PairComparison {
    pub pair: String,
    pub columns: Vec<String>,
    pub gold_column: Option<String>,
    pub matched_by: Matching,
    pub excluded: usize,
    pub comparison: Comparison,
}

pub(super) fn compare_files(
    predicted_path: &Path,
    gold_path: &Path,
    options: &Options,
) -> Result<Vec<PairComparison>> {
    let extension = paths::get_content_extension(gold_path).replace('-', "_");
    let request = LabelRequest {
        kind: ColumnKind::Gold,
        column: options.gold_column.as_deref(),
        option: "--gold-column",
        system: None,
        may_be_critical: options.tags.is_none() && !extension.ends_with("tags"),
        encoding: options.encoding,
    };
    let gold = readers::read_labels(gold_path, &request)?;
    let layout = match gold.groups[0].labels {
        Labels::Tags(_, Some(declared)) => Some(declared),
        _ => options
            .tags
            .or(matches!(extension.as_str(), "source_tags" | "src_tags").then_some(TagLayout::Source)),
    };
    let kind = match (&gold.groups[0].labels, layout) {
        (Labels::Critical(_), _) => ColumnKind::PredictedCritical,
        (Labels::Scores(_), _) if scales::is_named_hter(&gold) => ColumnKind::Hter,
        (Labels::Scores(_), _) => ColumnKind::Score,
        (Labels::Tags(..), Some(TagLayout::Gaps)) => ColumnKind::GapTags,
        (Labels::Tags(..), Some(TagLayout::Source)) => ColumnKind::SourceTags,
        (Labels::Tags(..), _) => ColumnKind::MtTags,
    };
    let request = LabelRequest {
        kind,
        column: options.prediction_column.as_deref(),
        option: "--pred-column",
        system: options.system,
        may_be_critical: kind == ColumnKind::PredictedCritical,
        ..request
    };
    let predicted = readers::read_labels(predicted_path, &request)?;

    let mut results = Vec::new();
    for (pair, [predictions, labels]) in pair_languages(&predicted, &gold)? {
        let excluded = labels.count_excluded();
        for (mut comparison, matched_by) in compare_labels(predictions, labels, layout)? {
            let mut columns = predicted.columns.clone();
            match &mut comparison {
                Comparison::Scores { gold: values, .. } if values.is_empty() => {
                    return Err(Error::in_file(&gold.file, ErrorKind::Empty));
                }
                Comparison::Classes(_, counts) if counts.is_empty() => {
                    return Err(Error::in_file(&gold.file, ErrorKind::Empty));
                }
                Comparison::Scores { predicted: predictions, gold: labels }
                    if options.prediction_column.is_none() =>
                {
                    scales::check_scales(&predicted, predictions, &gold, labels)?;
                    if scales::needs_negation(&predicted, predictions, &gold, labels) {
                        predictions.iter_mut().for_each(|prediction| *prediction = -*prediction);
                        columns[0].insert(0, '-');
                    }
                }
                _ => {}
            }
            let (pair, gold_column) = (pair.clone(), gold.columns.first().cloned());
            results.push(PairComparison { pair, columns, gold_column, matched_by, excluded, comparison });
        }
    }
    Ok(results)
}

/// Returns the name, the predictions and the gold labels of each language pair to evaluate.
fn pair_languages<'a>(
    predicted: &'a LabelFile,
    gold: &'a LabelFile,
) -> Result<Vec<(String, [&'a Labels; 2])>> {
    let list_pairs = |file: &'a LabelFile| -> Vec<&'a str> {
        file.groups.iter().filter_map(|group| group.pair.as_deref()).collect()
    };
    let find_in_paths =
        |pairs: &[&'a str]| [gold, predicted].iter().find_map(|file| find_pair_in_path(&file.path, pairs));
    let (predicted_pairs, gold_pairs) = (list_pairs(predicted), list_pairs(gold));
    let pairs = match (&predicted_pairs[..], &gold_pairs[..]) {
        ([], [] | [_]) | ([_], []) => {
            return Ok(vec![(
                detect_language_pair(&gold.path),
                [predicted, gold].map(|file| &file.groups[0].labels),
            )]);
        }
        (_, [pair]) => vec![*pair],
        (several, []) | ([], several) => {
            let file = if gold_pairs.is_empty() { &predicted.file } else { &gold.file };
            let error = || {
                Error::in_file(
                    file,
                    LabelError::SeveralLanguagePairs(several.iter().map(|&pair| pair.into()).collect()),
                )
            };
            vec![find_in_paths(several).ok_or_else(error)?]
        }
        (_, several) => {
            find_pair_in_path(&gold.path, several).map_or(predicted_pairs.clone(), |pair| vec![pair])
        }
    };
    let select_pair = |pair: &str| {
        let find_labels = |file: &'a LabelFile| {
            file.groups
                .iter()
                .find(|group| group.pair.as_deref().is_none_or(|own| own == pair))
                .map(|group| &group.labels)
        };
        let error = || {
            let actual =
                if predicted_pairs.contains(&pair) { pair.into() } else { predicted_pairs.join(", ") };
            let expected = gold_pairs.join(", ").escape_debug().to_string();
            Error::in_file(
                &predicted.file,
                MismatchError::LanguagePair { actual, other: gold.file.clone(), expected },
            )
        };
        let (predictions, labels) = find_labels(predicted).zip(find_labels(gold)).ok_or_else(error)?;
        Ok((pair.into(), [predictions, labels]))
    };
    pairs.into_iter().map(select_pair).collect()
}

/// Finds one of `pairs`, such as `en-de`, written as `en-de`, `en_de` or `ende`. The name nearest the file wins.
fn find_pair_in_path<'a>(path: &Path, pairs: &[&'a str]) -> Option<&'a str> {
    path.iter().rev().find_map(|component| {
        let component = component.to_string_lossy().to_lowercase();
        let name = format!("-{}-", component.replace(|c: char| !c.is_alphanumeric(), "-"));
        let is_named = |pair: &&str| {
            [pair.to_string(), pair.replace('-', "")].iter().any(|word| name.contains(&format!("-{word}-")))
        };
        pairs.iter().copied().find(is_named)
    })
}

/// `layout` is that of gold tags, if it is known.
fn compare_labels(
    predicted: &Labels,
    gold: &Labels,
    layout: Option<TagLayout>,
) -> Result<Vec<(Comparison, Matching)>> {
    match (predicted, gold) {
        (Labels::Scores(predicted), Labels::Scores(gold)) => {
            let (pairs, matching) = pair_segments(predicted, gold, WmtIds::RowNumbers, |_| false)?;
            let (predicted, gold) =
                pairs.iter().map(|[prediction, label]| (prediction.value, label.value)).unzip();
            Ok(vec![(Comparison::Scores { predicted, gold }, matching)])
        }
        (Labels::Critical(predicted), Labels::Critical(gold)) => {
            let (pairs, matching) = pair_segments(predicted, gold, WmtIds::TableIds, |_| false)?;
            let counts = pairs
                .iter()
                .map(|[prediction, label]| ConfusionMatrix::from_pairs([(prediction.value, label.value)]));
            Ok(vec![(Comparison::Classes(Level::Critical, counts.collect()), matching)])
        }
        (Labels::Tags(predicted, declared), Labels::Tags(gold, _)) => {
            let levels = tags::compare_tags(predicted, *declared, gold, layout)?;
            Ok(levels
                .into_iter()
                .map(|(level, counts, matching)| (Comparison::Classes(level, counts), matching))
                .collect())
        }
        _ => {
            let error = MismatchError::LabelKind {
                actual: predicted.display_name(),
                other: gold.file().into(),
                expected: gold.display_name(),
            };
            Err(Error::in_file(predicted.file(), error))
        }
    }
}
