//! Resolves columns by name.

pub(crate) mod ambiguity;
pub(crate) mod languages;
pub(crate) mod nested;

use std::fmt;

use mtqe_checks::LanguageTag;

use crate::error::quote_excerpt;
use crate::formats::numbers;
use crate::formats::results::{find_result_columns, is_result_name};
use crate::{Encoding, ErrorKind};

/// How to read a table. By default the header and the columns are detected.
///
/// A column is selected by its case-insensitive name or by its 1-based number.
#[derive(Debug, Clone, Default)]
pub struct TableOptions {
    pub source: Option<String>,
    pub translation: Option<String>,
    pub label: Option<String>,
    pub references: Vec<String>,
    /// Requires a reference column even if none is selected. Otherwise such a column is only passed through.
    pub needs_reference: bool,
    /// The first line is a row, whatever it looks like.
    pub no_header: bool,
    /// See [`Input::keep_malformed_rows`](crate::Input::keep_malformed_rows).
    pub keeps_malformed_rows: bool,
    /// Also applies to a post-editing set.
    pub encoding: Encoding,
    /// Selects the source in a file that holds several languages.
    pub src_lang: Option<LanguageTag>,
    /// Selects the translation in a file that holds several languages.
    pub tgt_lang: Option<LanguageTag>,
}

impl TableOptions {
    /// The source, the translation and the references that are read.
    pub(crate) fn scoring_columns(&self) -> Vec<ColumnSpec> {
        let mut columns = self.text_columns(["--src-column", "--mt-column"]);
        let selectors = self.references.iter().map(|selector| Some(selector.as_str()));
        let detected = (self.needs_reference && self.references.is_empty()).then_some(None);
        let to_spec = |selector| ColumnSpec::with_option(ColumnKind::Reference, "--ref-column", selector);
        columns.extend(selectors.chain(detected).map(to_spec));
        columns
    }

    /// The source and the translation.
    pub(crate) fn training_columns(&self) -> Vec<ColumnSpec> {
        self.text_columns(["src_column", "mt_column"])
    }

    pub(crate) fn label_column(&self) -> ColumnSpec {
        ColumnSpec::with_option(ColumnKind::Label, "label_column", self.label.as_deref())
    }

    fn text_columns(&self, [source_option, translation_option]: [&'static str; 2]) -> Vec<ColumnSpec> {
        let source = ColumnSpec::with_option(ColumnKind::Source, source_option, self.source.as_deref());
        let translation =
            ColumnSpec::with_option(ColumnKind::Translation, translation_option, self.translation.as_deref());
        vec![
            ColumnSpec { language: self.src_lang.clone(), ..source },
            ColumnSpec { language: self.tgt_lang.clone(), ..translation },
        ]
    }
}

/// `content` is a [`ColumnKind::display_name`], and `option` is as in [`ColumnSpec`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum ColumnError {
    #[error("each of {} could be the {content} column; rename all but one{}", format_names(candidates), format_alternative(*option))]
    Ambiguous { content: &'static str, candidates: Vec<String>, option: Option<&'static str> },
    #[error("no column {selector:?} for the {content} among {}", format_names(names))]
    UnknownSelector { content: &'static str, selector: String, names: Vec<String> },
    #[error(
        "no {} column among {}; name it {}{}",
        kind.display_name(), format_names(names), kind.suggest_names(), format_alternative(*option)
    )]
    Missing { kind: ColumnKind, names: Vec<String>, option: Option<&'static str> },
    #[error(
        "{} name languages, but not which is translated from which; {}",
        format_names(languages),
        suggest_language_options(languages, options)
    )]
    Languages { languages: Vec<String>, options: Vec<&'static str> },
    #[error("the column {name:?} is taken already, and cannot also be the {content}")]
    Duplicate { content: &'static str, name: String },
}

impl From<ColumnError> for ErrorKind {
    fn from(error: ColumnError) -> Self {
        Self::Layout(error.into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ColumnKind {
    Source,
    Translation,
    Reference,
    Label,
    /// A label of any kind.
    Gold,
    /// A gold `NOT` or `ERR`, identified by the column's name.
    Critical,
    /// A gold `NOT` or `ERR`, identified by the column's values.
    Class,
    PostEdit,
    /// A predicted number.
    Score,
    /// A predicted `NOT` or `ERR`.
    PredictedCritical,
    /// The HTER that mtqe predicted, or else any predicted number.
    Hter,
    MtTags,
    GapTags,
    SourceTags,
}

const LABEL_NAMES: [&[&str]; 3] =
    [&["z_mean"], &["score", "label", "labels", "da", "z_score", "gold"], &["hter", "mean"]];
const CRITICAL_NAMES: &[&str] = &["critical", "is_critical", "critical_error"];
const SCORE_NAMES: &[&str] = &["score", "prediction", "pred"];

impl ColumnKind {
    /// Names in priority groups: a name matches only if no name of an earlier group does. Two matches in one group are
    /// ambiguous.
    fn standard_names(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Source => &[&["src", "source", "original"], &["text_a"]],
            // Beside `mt`, a `target` is the human reference.
            Self::Translation => &[
                &["mt", "translation", "hyp", "hypothesis", "machine_translation"],
                &["target", "tgt"],
                &["text_b"],
            ],
            Self::Reference => &[&["ref", "reference"]],
            Self::Label => &LABEL_NAMES,
            Self::Gold => &[LABEL_NAMES[0], LABEL_NAMES[1], LABEL_NAMES[2], CRITICAL_NAMES],
            Self::Critical => &[CRITICAL_NAMES],
            Self::Class => &[&["label", "labels"], &["gold"], &["class"], &["score"]],
            Self::PostEdit => &[&[
                "pe",
                "post_edit",
                "postedit",
                "post_edited",
                "postedited",
                "post_editing",
                "post_edition",
                "pe_text",
            ]],
            Self::Score => &[SCORE_NAMES],
            Self::Hter => &[&["hter"], SCORE_NAMES],
            Self::MtTags => &[&["mt_words", "mt_tags"]],
            Self::GapTags => &[&["gaps", "gap_tags"]],
            Self::SourceTags => &[&["src_words", "src_tags"]],
            Self::PredictedCritical => &[&["critical", "prediction", "pred"]],
        }
    }

    /// In a table that mtqe wrote, predictions must not be read as labels, nor pass-through labels as predictions.
    fn mask_inapplicable_columns(self, names: &mut [String]) {
        let own = find_result_columns(names);
        if own.is_empty() {
            // In any other table of predictions, `hter` is likely the gold label.
            names.iter_mut().filter(|name| self == Self::Hter && *name == "hter").for_each(String::clear);
            return;
        }
        let is_prediction = self.is_prediction();
        for (index, name) in names.iter_mut().enumerate() {
            if is_result_name(name) && own.contains(&index) != is_prediction {
                name.clear();
            } else if let Some(original) = name.strip_prefix("input_").filter(|name| is_result_name(name))
                && !is_prediction
            {
                *name = original.into();
            }
        }
    }

    fn is_prediction(self) -> bool {
        matches!(
            self,
            Self::Score
                | Self::PredictedCritical
                | Self::Hter
                | Self::MtTags
                | Self::GapTags
                | Self::SourceTags
        )
    }

    fn suggest_names(self) -> String {
        let names = self.standard_names()[usize::from(self == Self::Hter)];
        names[..names.len().min(3)].join(" or ")
    }

    pub fn matches_name(self, name: &str) -> bool {
        self.standard_names().concat().contains(&normalize_name(name).trim_start_matches("input_"))
    }

    pub fn display_name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Translation => "translation",
            Self::Reference => "reference",
            Self::Label | Self::Gold | Self::Critical | Self::Class => "label",
            Self::PostEdit => "post-edit",
            Self::Score | Self::PredictedCritical | Self::Hter => "prediction",
            Self::MtTags => "MT word tag",
            Self::GapTags => "gap tag",
            Self::SourceTags => "source word tag",
        }
    }
}

/// A column that a reader needs.
#[derive(Clone)]
pub(crate) struct ColumnSpec {
    pub kind: ColumnKind,
    /// The name or the 1-based number that the user gave.
    pub selector: Option<String>,
    /// The flag or the recipe key that sets `selector`, if there is one.
    pub option: Option<&'static str>,
    /// Selects the column that is named for it, if none has a standard name.
    pub language: Option<LanguageTag>,
}

impl ColumnSpec {
    /// A column that no option selects.
    pub fn new(kind: ColumnKind) -> Self {
        Self { kind, selector: None, option: None, language: None }
    }

    pub fn with_option(kind: ColumnKind, option: &'static str, selector: Option<&str>) -> Self {
        Self { kind, selector: selector.map(String::from), option: Some(option), language: None }
    }

    /// The 0-based index, if the column was selected by number.
    pub fn selected_index(&self) -> Option<usize> {
        self.selector.as_ref()?.parse::<usize>().ok()?.checked_sub(1)
    }

    pub fn selected_name(&self) -> Option<&str> {
        self.selector.as_deref().filter(|_| self.selected_index().is_none())
    }

    /// Returns the indices of the columns whose names match.
    pub fn find_by_name(&self, names: &[impl AsRef<str>]) -> Vec<usize> {
        match (self.find_by_selector_or_standard_name(names), &self.language) {
            (matches, Some(language)) if matches.is_empty() && self.selector.is_none() => {
                languages::find_columns_in_language(names, language)
            }
            (matches, _) => matches,
        }
    }

    fn find_by_selector_or_standard_name(&self, names: &[impl AsRef<str>]) -> Vec<usize> {
        let mut names: Vec<String> = names.iter().map(|name| normalize_name(name.as_ref())).collect();
        if self.selector.is_none() {
            self.kind.mask_inapplicable_columns(&mut names);
        }
        let find_matches = |accepted: &[&str]| -> Vec<usize> {
            (0..names.len()).filter(|&index| accepted.contains(&names[index].as_str())).collect()
        };
        match self.selected_name() {
            Some(selector) => find_matches(&[&normalize_name(selector)]),
            None if matches!(
                self.kind,
                ColumnKind::Source | ColumnKind::Translation | ColumnKind::Reference
            ) =>
            {
                find_text_columns(&names, self.kind.standard_names())
            }
            None => {
                let mut ranks = self.kind.standard_names().iter().map(|rank| find_matches(rank));
                ranks.find(|matches| !matches.is_empty()).unwrap_or_default()
            }
        }
    }

    /// Whether `cells` probably name this column. In a row with a number, a standard name such as `Da` is more likely a
    /// sentence.
    pub fn is_hinted_by(&self, cells: &[String]) -> bool {
        !self.find_by_name(cells).is_empty()
            && (self.selected_name().is_some()
                || cells.iter().all(|cell| numbers::parse_number(cell).is_none()))
    }

    /// Returns `None` if no column matches, and an error if several do.
    pub fn find_optional(&self, names: &[impl AsRef<str>]) -> Result<Option<usize>, ColumnError> {
        let matches = match self.selected_index() {
            Some(position) => (position < names.len()).then_some(position).into_iter().collect(),
            None => self.find_by_name(names),
        };
        if matches.len() < 2 {
            return Ok(matches.first().copied());
        }
        let candidates = matches.iter().map(|&index| names[index].as_ref().into()).collect();
        Err(ColumnError::Ambiguous { content: self.kind.display_name(), candidates, option: self.option })
    }

    fn find_required(&self, names: &[impl AsRef<str>]) -> Result<usize, ColumnError> {
        self.find_optional(names)?.ok_or_else(|| {
            let names = names.iter().map(|name| name.as_ref().into()).collect();
            match self.selector.clone() {
                Some(selector) => {
                    ColumnError::UnknownSelector { content: self.kind.display_name(), selector, names }
                }
                None => ColumnError::Missing { kind: self.kind, names, option: self.option },
            }
        })
    }
}

/// Returns the index in `names` of each of `column_specs`.
pub(crate) fn resolve_columns(
    column_specs: &[ColumnSpec],
    names: &[impl AsRef<str>],
) -> Result<Vec<usize>, ColumnError> {
    reject_language_header(column_specs, names)?;
    let positions =
        column_specs.iter().map(|column| column.find_required(names)).collect::<Result<Vec<_>, _>>()?;
    match (1..positions.len()).find(|&index| positions[..index].contains(&positions[index])) {
        Some(index) => Err(ColumnError::Duplicate {
            content: column_specs[index].kind.display_name(),
            name: names[positions[index]].as_ref().into(),
        }),
        None => Ok(positions),
    }
}

/// Rejects a header in which only the names of languages identify the source and the translation.
pub(super) fn reject_language_header(
    column_specs: &[ColumnSpec],
    names: &[impl AsRef<str>],
) -> Result<(), ColumnError> {
    let [source, translation, ..] = column_specs else { return Ok(()) };
    let is_unresolved = |spec: &ColumnSpec| spec.selector.is_none() && spec.find_by_name(names).is_empty();
    if source.kind != ColumnKind::Source || !is_unresolved(source) || !is_unresolved(translation) {
        return Ok(());
    }
    match &languages::find_language_columns(names)[..] {
        languages @ [first, second, ..] if first != second => Err(ColumnError::Languages {
            languages: languages.iter().map(|&name| name.into()).collect(),
            options: [source, translation].iter().filter_map(|spec| spec.option).collect(),
        }),
        _ => Ok(()),
    }
}

fn suggest_language_options(languages: &[String], options: &[&str]) -> String {
    let format_option = |(option, language): (&&str, &String)| {
        format!("{option}{}{language:?}", if option.starts_with('-') { " " } else { " = " })
    };
    match options.iter().zip(languages).map(format_option).collect::<Vec<_>>().join(" ") {
        example if example.is_empty() => "name them src and mt".into(),
        example if example.starts_with('-') => {
            format!("pass --src-lang and --tgt-lang, or select them, as in {example}")
        }
        example => format!("select them, as in {example}"),
    }
}

/// Which columns of a table were read. It displays as `source in column "en", translation in column "fr"`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ResolvedColumns {
    /// What each column holds, with its name and its 0-based index. Empty for a table without rows.
    pub(crate) columns: Vec<(&'static str, String, usize)>,
    pub(crate) is_headerless: bool,
    /// Which sheets of a workbook were read.
    pub(crate) selection: Option<String>,
}

impl fmt::Display for ResolvedColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_column = |(content, name, index): &(&str, String, usize)| match self.is_headerless {
            true => format!("{content} in column {}", index + 1),
            false => format!("{content} in column {}", quote_excerpt(name)),
        };
        match self.columns.iter().map(format_column).collect::<Vec<_>>().join(", ") {
            list if list.is_empty() => f.write_str("no rows"),
            list if self.is_headerless => write!(f, "no header, {list}"),
            list => f.write_str(&list),
        }?;
        self.selection.as_ref().map_or(Ok(()), |selection| write!(f, ", of {selection}"))
    }
}

pub(super) fn default_column_name(position: usize) -> String {
    format!("column{}", position + 1)
}

/// Returns the columns that match the first matching priority group of `ranks`. Several are ambiguous.
fn find_text_columns(names: &[String], ranks: &[&[&str]]) -> Vec<usize> {
    let find_matches = |rank: &[&str], trim_name: fn(&str) -> &str| -> Vec<usize> {
        (0..names.len())
            .filter(|&index| rank.contains(&strip_text_suffix(trim_name(&names[index]))))
            .collect()
    };
    let first = |trim_name| {
        ranks
            .iter()
            .map(|rank| find_matches(rank, trim_name))
            .enumerate()
            .find(|(_, matches)| !matches.is_empty())
    };
    let before_brackets: fn(&str) -> &str = |name| name.split(['(', '[']).next().unwrap_or(name);
    match first(|name| name) {
        None => first(before_brackets).unwrap_or_default().1,
        Some((0, matches)) => matches,
        // Beside `mt1` or `MT (en)` a `target` is the reference, but beside `MT (%)` it is the translation.
        Some((_, matches)) => {
            let numbered =
                find_matches(ranks[0], |name| name.trim_end_matches(|each: char| each.is_ascii_digit()));
            [matches, numbered, find_matches(ranks[0], before_brackets)].concat()
        }
    }
}

/// `source` for `source_text` and `sourcetext`.
fn strip_text_suffix(name: &str) -> &str {
    let (name, endings) =
        (name.trim_end_matches('_'), ["text", "sentence", "sent", "segment", "seg", "output"]);
    endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name).trim_end_matches('_')
}

pub(super) fn normalize_name(name: &str) -> String {
    let padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '#' | '"');
    name.trim_matches(padding).to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

pub(super) fn format_names(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> = names.iter().take(12).map(|name| quote_excerpt(name.as_ref())).collect();
    shown.join(", ") + if names.len() > shown.len() { ", ..." } else { "" }
}

fn format_alternative(option: Option<&str>) -> String {
    option.map_or(String::new(), |option| format!(", or select the column with {option}"))
}

/// Such as `--src-column and --mt-column`.
pub(super) fn format_options(column_specs: &[ColumnSpec]) -> String {
    column_specs.iter().filter_map(|column| column.option).collect::<Vec<_>>().join(" and ")
}
