//! A source file and its translations, as rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mtqe_checks::CheckOptions;

use super::catalog::Entry;
use super::file::MonolingualFile;
use super::i18next::PluralNames;
use super::matching::{Match, check_synchronization, index_by_key, match_by_key, match_by_time};
use crate::formats::localization::error::LocalizationError;
use crate::formats::localization::row_index::format_row_index;
use crate::formats::localization::segment::{CodeRenderer, Content, allow_omitted_count, declare_languages};
use crate::{
    AlignedOptions, Error, Field, LocalizationFormat, Location, Result, Row, UnscoredReason, UnscoredUnit,
    Value,
};

pub(super) struct MatchedRow {
    key: String,
    /// For each file, the indices of its entries.
    pub entry_indices: Vec<Vec<usize>>,
}

pub(super) struct FileSet {
    /// As [`Input::paths`](crate::Input::paths).
    pub files: Vec<MonolingualFile>,
    /// In the order of the source.
    pub rows: Vec<MatchedRow>,
    pub unscored_units: Vec<UnscoredUnit>,
    reference_count: usize,
    languages: Arc<CheckOptions>,
}

impl FileSet {
    /// A row needs a translation in every file.
    pub fn new(mut files: Vec<MonolingualFile>, is_timed: bool, options: &AlignedOptions) -> Result<Self> {
        if files[0].format == LocalizationFormat::Json {
            let plural_names = PluralNames::from_source(&files[0].catalog);
            files.iter_mut().for_each(|file| plural_names.mark_forms(&mut file.catalog));
        }
        let get_language = |index: usize| files[index].catalog.language.as_deref();
        let is_one_language = (2..files.len()).all(|index| get_language(index) == get_language(1));
        let languages = declare_languages(get_language(0), get_language(1).filter(|_| is_one_language));
        let mut unscored_units = Vec::new();
        let all_matches =
            files[1..].iter().map(|file| match_file(&files[0], file, is_timed, options, &mut unscored_units));
        let mut all_matches = all_matches.collect::<Result<Vec<_>>>()?.into_iter();

        let create_row = |Match { key, sources, translations }| MatchedRow {
            key,
            entry_indices: vec![sources, translations],
        };
        let mut rows: Vec<_> =
            all_matches.next().expect("there is a translation").into_iter().map(create_row).collect();
        let reported: HashSet<_> =
            unscored_units.iter().map(|unit| unit.location.key().map(String::from)).collect();
        // A plural form or a split cue that only some translations have.
        let mut report_partial = |key: &str, source_index: usize| {
            if !reported.contains(&Some(key.into())) {
                let entry = &files[0].catalog.entries[source_index];
                unscored_units.push(describe_entry(&files[0], entry, entry, UnscoredReason::MissingKey));
            }
        };
        for matches in all_matches {
            // Cues are identified by their sources, since their keys can repeat.
            let identify = |key: &str, sources: &[usize]| {
                if is_timed { (String::new(), sources.to_vec()) } else { (key.into(), Vec::new()) }
            };
            let mut by_identity: HashMap<_, _> =
                matches.into_iter().map(|each| (identify(&each.key, &each.sources), each)).collect();
            rows.retain_mut(|row| {
                let found = by_identity.remove(&identify(&row.key, &row.entry_indices[0]));
                if found.is_none() {
                    report_partial(&row.key, row.entry_indices[0][0]);
                }
                found.map(|each| row.entry_indices.push(each.translations)).is_some()
            });
            let mut remaining: Vec<_> = by_identity.into_values().collect();
            remaining.sort_by_key(|each| each.sources[0]);
            remaining.iter().for_each(|each| report_partial(&each.key, each.sources[0]));
        }
        rows.sort_by_key(|row| row.entry_indices[0][0]);
        Ok(Self { files, rows, unscored_units, reference_count: options.references.len(), languages })
    }

    pub fn build_row(&self, row_index: usize) -> Result<Row> {
        let MatchedRow { key, entry_indices } = &self.rows[row_index];
        let (mut renderer, mut texts, mut lines) = (CodeRenderer::default(), Vec::new(), Vec::new());
        for (file, indices) in self.files.iter().zip(entry_indices) {
            let line = file.catalog.entries[indices[0]].line;
            let text = renderer.render_content(join_contents(&file.catalog.entries, indices));
            texts.push(text.map_err(|error| Error::at(&file.name, line, error))?);
            lines.push(line);
        }
        let (source, references) = (texts.remove(0), texts.split_off(texts.len() - self.reference_count));
        let plural = self.files[1].catalog.entries[entry_indices[1][0]].plural.as_ref();
        let check_options = match plural.map(|plural| plural.category) {
            Some("zero" | "one" | "two") => allow_omitted_count(&self.languages, &source, &texts[0]),
            _ => self.languages.clone(),
        };
        let mut row = Row::new(source, texts, 0).with_references(references);
        row.fields.insert(0, Field { name: "id".into(), value: Value::Text(key.clone()) });
        Ok(Row {
            raw_texts: vec![format_row_index(row_index as u64); self.files.len()],
            location: Location::Unit { id: key.as_str().into(), line: lines.remove(0) },
            check_options: Some(check_options),
            translation_lines: lines,
            ..row
        })
    }
}

/// Returns the matches that can be scored, and adds all other entries to `unscored_units`.
fn match_file(
    source_file: &MonolingualFile,
    file: &MonolingualFile,
    is_timed: bool,
    options: &AlignedOptions,
    unscored_units: &mut Vec<UnscoredUnit>,
) -> Result<Vec<Match>> {
    let (sources, translations) = (&source_file.catalog.entries, &file.catalog.entries);
    let mut matches =
        if is_timed { match_by_time(sources, translations) } else { match_by_key(sources, translations) };
    let needs_match = is_timed || !options.allows_disjoint_keys;
    if needs_match && matches.is_empty() && !sources.is_empty() && !translations.is_empty() {
        let (unit, other) = (if is_timed { "time span" } else { "key" }, source_file.name.clone());
        return Err(Error::in_file(&file.name, LocalizationError::NothingInCommon { unit, other }));
    }
    if is_timed {
        check_synchronization(&matches, sources, translations)
            .map_err(|error| Error::in_file(&file.name, error))?;
    }
    let matched_sources: HashSet<usize> = matches.iter().flat_map(|each| &each.sources).copied().collect();
    let matched_translations: HashSet<usize> =
        matches.iter().flat_map(|each| &each.translations).copied().collect();
    let (source_indices, translation_indices) = (index_by_key(sources), index_by_key(translations));
    let other_forms = translations
        .iter()
        .filter_map(|entry| entry.plural.as_ref())
        .filter(|plural| plural.category == "other");
    let translated_plurals: HashSet<&str> = other_forms.map(|plural| &*plural.other_key).collect();
    for (index, entry) in sources.iter().enumerate().filter(|(index, _)| !matched_sources.contains(index)) {
        let reason = match &entry.plural {
            _ if !is_timed && source_indices[&*entry.key] != index => UnscoredReason::Obsolete,
            _ if entry.is_untranslatable || !entry.content.has_text() => UnscoredReason::NotTranslatable,
            // The target language may not have this form.
            Some(plural) if translated_plurals.contains(&*plural.other_key) => continue,
            // Its translation is paired with the source's form `other`.
            Some(_) if translation_indices.contains_key(&*entry.key) => continue,
            _ if entry.is_optional => UnscoredReason::NotTranslatable,
            _ => UnscoredReason::MissingKey,
        };
        unscored_units.push(describe_entry(source_file, entry, entry, reason));
    }
    for (index, entry) in
        translations.iter().enumerate().filter(|(index, _)| !matched_translations.contains(index))
    {
        let is_overridden = !is_timed && translation_indices[&*entry.key] != index;
        let reason = if is_overridden { UnscoredReason::Obsolete } else { UnscoredReason::ExtraKey };
        unscored_units.push(describe_entry(file, entry, &Entry::default(), reason));
    }
    matches.retain(|each| {
        let (source, translation) = (&sources[each.sources[0]], &translations[each.translations[0]]);
        let has_source = each.sources.iter().any(|&index| sources[index].content.has_text());
        let is_blank = each.translations.iter().all(|&index| translations[index].content.is_blank());
        let reason =
            match source.is_untranslatable || translation.is_untranslatable || !has_source && is_blank {
                true => Some(UnscoredReason::NotTranslatable),
                false => is_blank.then_some(UnscoredReason::Untranslated),
            };
        unscored_units.extend(reason.map(|reason| describe_entry(file, translation, source, reason)));
        reason.is_none()
    });
    Ok(matches)
}

/// `entry` is in `file`.
fn describe_entry(
    file: &MonolingualFile,
    entry: &Entry,
    source: &Entry,
    reason: UnscoredReason,
) -> UnscoredUnit {
    let location = Location::Unit { id: entry.key.as_str().into(), line: entry.line };
    UnscoredUnit { file: file.name.clone(), location, source: source.content.text.clone(), reason }
}

/// Only cues are joined, and they have no codes.
fn join_contents(entries: &[Entry], indices: &[usize]) -> Content {
    match indices {
        [index] => entries[*index].content.clone(),
        _ => indices.iter().map(|&index| &*entries[index].content.text).collect::<Vec<_>>().join(" ").into(),
    }
}
