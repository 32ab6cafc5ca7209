//! Reads predictions and gold labels, detecting their kind from the content.

mod records;
mod wmt;

use std::path::{Path, PathBuf};

use records::select_system;
use wmt::Content;

use super::error::LabelError;
use super::options::TagLayout;
use super::segments::Segments;
use super::tags::Tags;
use crate::datasets::totals::{TotalsRowError, find_totals_row};
use crate::formats::classes::{
    invalid_value_error, parse_critical_label, parse_critical_label_or_digit, parse_tag, parse_tags,
};
use crate::formats::columns::{ColumnKind, ColumnSpec};
use crate::formats::numbers;
use crate::formats::table::TableReader;
use crate::formats::traits::ReadRequest;
use crate::io::lines::{LineReader, NumberedText};
use crate::{Encoding, Error, ErrorKind, Result};

pub(super) enum Labels {
    Scores(Segments<f64>),
    /// With their layout, if the file declares it.
    Tags(Tags, Option<TagLayout>),
    /// `true` is ERR.
    Critical(Segments<bool>),
}

impl Labels {
    pub fn display_name(&self) -> &'static str {
        match self {
            Self::Scores(_) => "numbers",
            Self::Tags(..) => "word tags",
            Self::Critical(_) => "critical-error labels",
        }
    }

    pub fn file(&self) -> &str {
        match self {
            Self::Scores(Segments { file, .. })
            | Self::Tags(Segments { file, .. }, _)
            | Self::Critical(Segments { file, .. }) => file,
        }
    }

    pub fn count_excluded(&self) -> usize {
        match self {
            Self::Scores(segments) => segments.count_excluded(),
            Self::Tags(segments, _) => segments.count_excluded(),
            Self::Critical(segments) => segments.count_excluded(),
        }
    }
}

/// What to take from a file that holds more than one thing.
pub(super) struct LabelRequest<'a> {
    /// The column of a table. The gaps are read with the MT words, if it has them.
    pub kind: ColumnKind,
    /// The column that the user selected instead.
    pub column: Option<&'a str>,
    /// The flag that sets `column`.
    pub option: &'static str,
    /// Which of several translation files, counted from 1.
    pub system: Option<usize>,
    /// One OK or BAD on every line is a critical-error label, as in WMT22, and not a word tag.
    pub may_be_critical: bool,
    pub encoding: Encoding,
}

pub(super) struct LabelGroup {
    /// In lower case, if the file declares it.
    pub pair: Option<String>,
    pub labels: Labels,
}

pub(super) struct LabelFile {
    pub path: PathBuf,
    /// The name of the file in messages.
    pub file: String,
    /// One for each language pair. It is not empty.
    pub groups: Vec<LabelGroup>,
    /// The names of the table columns that were read.
    pub columns: Vec<String>,
    /// The 1-based column that was read from a file that is not a table.
    pub column_number: usize,
    /// Its records say that a lower score is better.
    pub is_lower_better: bool,
}

pub(super) fn read_labels(path: &Path, request: &LabelRequest) -> Result<LabelFile> {
    let mut lines = LineReader::open(path, request.encoding)?;
    let file = lines.name.clone();
    let mut result = LabelFile {
        path: path.into(),
        file: file.clone(),
        groups: Vec::new(),
        columns: Vec::new(),
        column_number: 1,
        is_lower_better: false,
    };
    let is_binary = lines.peek_file_type()?.is_some();
    let first = if is_binary { None } else { lines.peek_non_blank()? };
    let first = first.map(|line| line.text().to_owned()).unwrap_or_default();
    let is_bare = |cell: &str| {
        parse_critical_label(cell).is_some()
            || numbers::parse_number(cell).is_some()
            || is_nan(cell)
            || wmt::is_excluded(cell)
    };
    let column_number: Option<usize> = request.column.and_then(|column| column.parse().ok());
    let is_named = request.column.is_some() && column_number.is_none();
    let labels = if !first.trim().is_empty() && first.split_whitespace().all(|word| parse_tag(word).is_some())
    {
        parse_tag_lines(&file, lines.read_numbered_lines()?, request.may_be_critical)?
    } else if !is_binary
        && request.column.is_none_or(|_| column_number == Some(wmt::SENTENCE_CELLS))
        && let Some(contents) = wmt::read_wmt_file(&mut lines)?
    {
        select_system(&file, 1, request.system)?;
        for (pair, content) in contents {
            let labels = match content {
                Content::Sentences(texts) => parse_sentence_labels(texts)?,
                Content::Words(tags, layout) => Labels::Tags(tags, Some(layout)),
            };
            result.groups.push(LabelGroup { pair: Some(pair), labels });
        }
        return Ok(LabelFile { column_number: wmt::SENTENCE_CELLS, ..result });
    } else if !is_binary && !is_named && first.trim_end().split('\t').all(is_bare) {
        let system = column_number.or(request.system);
        result.column_number = system.unwrap_or(1);
        parse_sentence_labels(Segments::from_lines(&file, read_bare_cells(&mut lines, system)?))?
    } else {
        let column_specs = vec![ColumnSpec::with_option(request.kind, request.option, request.column)];
        let table = TableReader::from_request(ReadRequest { path, lines, column_specs, no_header: false })?;
        read_table_labels(table, request, &mut result)?
    };
    Ok(LabelFile { groups: vec![LabelGroup { pair: None, labels }], ..result })
}

fn parse_tag_lines(file: &str, mut lines: Vec<NumberedText>, may_be_critical: bool) -> Result<Labels> {
    let label_count = lines.iter().rposition(|(_, text)| !text.trim().is_empty()).map_or(0, |last| last + 1);
    if may_be_critical && lines[..label_count].iter().all(|(_, text)| text.split_whitespace().count() == 1) {
        lines.truncate(label_count);
        return parse_sentence_labels(Segments::from_lines(file, lines));
    }
    let tags =
        Segments::from_lines(file, lines).try_map(|text| parse_tags(file, &text.location, &text.value))?;
    Ok(Labels::Tags(tags, None))
}

/// Appends the names of the columns that it reads to `columns`.
fn read_table_labels(table: TableReader, request: &LabelRequest, result: &mut LabelFile) -> Result<Labels> {
    let records = records::read_system_records(table, request.system)?;
    let (file, first) = (&records.file, &records.items[0].value);
    // MetricX's own output has no such field.
    let is_metricx =
        first.get_column_name(0) == "prediction" && first.field_names().any(|name| name == "hypothesis");
    result.is_lower_better =
        is_metricx || parse_critical_label_or_digit(first.get_text_by_name("lower_is_better")) == Some(true);
    let columns = &mut result.columns;
    columns.push(first.get_column_name(0).into());
    if matches!(request.kind, ColumnKind::MtTags | ColumnKind::GapTags | ColumnKind::SourceTags) {
        let reads_gaps = request.kind == ColumnKind::MtTags && request.column.is_none();
        let gap_column = records::find_column(first, ColumnKind::GapTags).filter(|_| reads_gaps);
        columns.extend(gap_column.map(String::from));
        let tags = records.try_map(|record| records::read_record_tags(file, &record.value, gap_column))?;
        return Ok(Labels::Tags(tags, gap_column.map(|_| TagLayout::WordsAndGaps)));
    }
    let texts = records.with_values(
        records.items.iter().map(|record| record.value.get_column_value(0).as_text().to_owned()),
    );
    if (request.kind == ColumnKind::PredictedCritical || ColumnKind::Critical.matches_name(&columns[0]))
        && let Ok(verdicts) = texts.try_map(|text| parse_critical_label_or_digit(&text.value).ok_or(()))
    {
        return Ok(Labels::Critical(verdicts));
    }
    let rows = Vec::from_iter(records.items.iter().map(|record| &record.value));
    match find_totals_row(&rows, |record| record.get_column_value(0).as_text()) {
        Some(record) => Err(Error::at(file, &record.location, ErrorKind::Row(TotalsRowError.into()))),
        None => parse_sentence_labels(texts),
    }
}

/// The first of `texts` determines the kind.
fn parse_sentence_labels(mut texts: Segments<String>) -> Result<Labels> {
    texts.items.iter_mut().for_each(|text| text.is_excluded = wmt::is_excluded(&text.value));
    let (file, included) = (&texts.file, || texts.items.iter().filter(|text| !text.is_excluded));
    if included().next().is_some_and(|first| parse_critical_label(&first.value).is_some()) {
        let verdicts = texts.try_map(|text| {
            parse_critical_label(&text.value).ok_or_else(|| {
                invalid_value_error(file, &text.location, &text.value, "NOT or ERR, or OK or BAD")
            })
        });
        return verdicts.map(Labels::Critical);
    }
    let cells: Vec<_> = included().map(|text| (text.location.clone(), text.value.clone())).collect();
    let mut values = numbers::parse_column(file, &cells)?.into_iter();
    let values = texts
        .items
        .iter()
        .map(|text| if text.is_excluded { None } else { values.next() }.unwrap_or_default());
    Ok(Labels::Scores(texts.with_values(values)))
}

/// Reads one label per line, or one tab-separated label per system.
fn read_bare_cells(lines: &mut LineReader, system: Option<usize>) -> Result<Vec<NumberedText>> {
    let mut cells = lines.read_numbered_lines()?;
    // A blank line before the last label may be a missing label, and is rejected as one.
    while cells.pop_if(|(_, text)| text.trim().is_empty()).is_some() {}
    let width = |text: &str| text.trim_end().split('\t').count();
    let systems = cells.first().map_or(1, |(_, text)| width(text));
    let chosen = select_system(&lines.name, systems, system)?;
    for (line, text) in &mut cells {
        if width(text) != systems {
            return Err(
                lines.error_at(*line, LabelError::ColumnCount { actual: width(text), expected: systems })
            );
        }
        *text = text.split('\t').nth(chosen).unwrap_or_default().to_owned();
    }
    Ok(cells)
}

/// NaN is neither a label nor a header, and the error should be about the value.
fn is_nan(cell: &str) -> bool {
    cell.trim().parse().is_ok_and(|number: f64| !number.is_finite())
}
