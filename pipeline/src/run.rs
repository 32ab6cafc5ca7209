//! The scoring loop: rows go to the sinks with estimates from the journal, and then from the model.

use std::sync::Arc;

use mtqe_corpus::{Input, Location, Row, Rows, ScoredRow, Sink, SourceFormat};
use mtqe_engine::{CheckOptions, Estimate, Outcome, Scorer};
use rayon::ThreadPool;

use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::languages::{JobLanguages, LanguageInference};
use crate::model_input::{get_texts_with_reference, get_texts_without_reference};
use crate::observer::{Event, Observer, check_cancellation, report_unscored_units};
use crate::signature::Signature;

/// An open input, its journal and a model. See [`Job::start_run`](crate::Job::start_run).
pub struct Run<'a> {
    pub(crate) scorer: &'a Scorer,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) input: Input,
    pub(crate) checks: CheckOptions,
    pub(crate) source_format: SourceFormat,
    /// `None` once scoring has started.
    pub(crate) rows: Option<Rows>,
    pub(crate) row_count: Option<u64>,
    pub(crate) with_reference: bool,
    pub(crate) signature: Signature,
    /// `None` if no output is a file.
    pub(crate) journal: Option<Journal>,
    pub(crate) language_inference: LanguageInference<'a>,
    /// Their issues are added to each estimate.
    pub(crate) languages: Option<JobLanguages>,
    /// Replaces the scorer's own pipeline.
    pub(crate) score_chunk: Option<ChunkScorer<'a>>,
}

/// Returns an outcome for each translation of some rows.
pub(crate) type ChunkScorer<'a> = Box<dyn Fn(&[Row]) -> Result<Vec<Outcome>> + 'a>;

/// A [`ChunkScorer`] gets rows with at least this many translations for each thousand tokens that the device takes at
/// once.
const CHUNK_TRANSLATIONS_PER_KILOTOKEN: usize = 256;

impl Run<'_> {
    /// Infers and reports the languages that neither the flags nor the file name. Sinks then get the issues that follow
    /// from them, with unchanged numbers. An input that can be read only once is first copied to a temporary file.
    pub fn infer_languages(&mut self) -> Result<&JobLanguages> {
        let rows = self.take_rows();
        let (rows, languages) = self.language_inference.infer_languages(rows)?;
        self.rows = Some(rows);
        Ok(self.languages.insert(languages))
    }

    pub(crate) fn take_rows(&mut self) -> Rows {
        self.rows.take().expect("the rows are scored once")
    }

    /// Writes every row to each of `sinks`, finishes them, and removes the journal.
    pub fn score_and_close(mut self, sinks: &mut [&mut dyn Sink]) -> Result<()> {
        self.score_rows(sinks)?;
        self.remove_journal();
        Ok(())
    }

    /// As [`score_and_close`](Self::score_and_close), but keeps the journal, for a caller that writes its output later.
    ///
    /// # Panics
    /// If it is called twice.
    pub fn score_rows(&mut self, sinks: &mut [&mut dyn Sink]) -> Result<()> {
        let rows = self.take_rows();
        self.score_given_rows(rows, sinks)
    }

    /// `rows` has a row for each of [`take_rows`](Self::take_rows). One without translations costs no inference.
    pub(crate) fn score_given_rows(
        &mut self,
        rows: impl Iterator<Item = mtqe_corpus::Result<Row>> + Send + 'static,
        sinks: &mut [&mut dyn Sink],
    ) -> Result<()> {
        let (flags, overrides_scorer) = (self.checks.clone(), self.checks != self.scorer.options().checks);
        let mut rows = rows.map(move |row| Ok(resolve_check_options(row?, &flags, overrides_scorer)));
        let (observer, journal_directory) = (self.observer, self.journal.as_ref().map(Journal::directory));
        observer.handle_event(Event::ScoringStarted { row_count: self.row_count, journal_directory });
        let mut dispatcher = ResultDispatcher {
            sinks,
            observer,
            scorer: self.scorer,
            languages: self.languages.take(),
            overlong_count: 0,
            first_overlong: None,
        };
        let result = self.replay_journal(&mut rows, &mut dispatcher).and_then(|first_new_row| {
            self.score_remaining_rows(first_new_row.map(Ok).into_iter().chain(rows), &mut dispatcher)
        });
        observer.handle_event(Event::ScoringEnded);
        result?;
        report_unscored_units(observer, &self.source_format);
        dispatcher.finish_sinks()
    }

    /// Call it when every output is complete.
    pub fn remove_journal(mut self) {
        if let Some(journal) = self.journal.take() {
            journal.remove();
        }
    }

    /// Writes the rows that an earlier run scored. Returns the next row, if it had to be read.
    fn replay_journal(
        &mut self,
        rows: &mut impl Iterator<Item = mtqe_corpus::Result<Row>>,
        dispatcher: &mut ResultDispatcher,
    ) -> Result<Option<Row>> {
        let Some(journal) = &mut self.journal else { return Ok(None) };
        let first_new_row = loop {
            let Some(row) = rows.next().transpose()? else { break None };
            let Some(estimates) = journal.replay_row(&row)? else { break Some(row) };
            dispatcher.write_row(&row, estimates)?;
        };
        self.observer.handle_event(Event::JournalReplayed { row_count: journal.row_count() });
        if journal.row_count() == 0 && journal.has_other_settings() {
            self.observer.handle_event(Event::JournalMismatch { directory: journal.directory() });
        }
        if let Some(row) = first_new_row.as_ref().filter(|_| journal.input_changed()) {
            self.observer.handle_event(Event::InputChanged { location: &row.location });
        }
        Ok(first_new_row)
    }

    fn score_remaining_rows(
        &mut self,
        mut rows: impl Iterator<Item = mtqe_corpus::Result<Row>> + Send + 'static,
        dispatcher: &mut ResultDispatcher,
    ) -> Result<()> {
        let get_texts =
            if self.with_reference { get_texts_with_reference } else { get_texts_without_reference };
        let pool = self.scorer.host_pool();
        let mut deliver = |rows: &[Row], mut outcomes: &[Outcome]| {
            // The rows before a rejected one are still journaled and written.
            let mut scored_rows = Vec::new();
            let rejection = rows.iter().try_for_each(|row| {
                let row_outcomes = outcomes.split_off(..row.translations.len()).expect("one per translation");
                collect_estimates(&self.input, row, row_outcomes)
                    .map(|estimates| scored_rows.push((row, estimates)))
            });
            self.journal.as_mut().map(|journal| journal.append_rows(&scored_rows, pool)).transpose()?;
            dispatcher.write_chunk(&mut scored_rows, pool).and(rejection)
        };
        let Some(score_chunk) = &self.score_chunk else {
            return self.scorer.score_stream(rows.map(|row| Ok(row?)), get_texts, deliver);
        };
        let min_translations = self.scorer.step_tokens() * CHUNK_TRANSLATIONS_PER_KILOTOKEN / 1000;
        let (mut chunk, mut translation_count) = (Vec::<Row>::new(), 0);
        loop {
            let end = match rows.next() {
                Some(Ok(row)) => {
                    translation_count += chunk.push_mut(row).translations.len();
                    None
                }
                last => Some(last.transpose()),
            };
            if end.is_some() || translation_count >= min_translations {
                deliver(&chunk, &score_chunk(&chunk)?)?;
                (chunk, translation_count) = (Vec::new(), 0);
            }
            if let Some(end) = end {
                return Ok(end.map(drop)?);
            }
        }
    }
}

/// A run that still has its journal has failed.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        if let Some(directory) = self.journal.as_ref().map(Journal::directory).filter(|path| path.exists()) {
            self.observer.handle_event(Event::JournalKept { directory });
        }
    }
}

/// The options of a row replace those of the scorer, so they must include the `flags`.
fn resolve_check_options(mut row: Row, flags: &CheckOptions, overrides_scorer: bool) -> Row {
    if overrides_scorer || row.check_options.is_some() {
        row.check_options = Some(Arc::new(row.resolve_check_options(flags)));
    }
    row
}

fn collect_estimates(input: &Input, row: &Row, outcomes: &[Outcome]) -> Result<Vec<Estimate>> {
    let locate_error = |(index, outcome): (usize, &Outcome)| {
        outcome.clone().map_err(|reason| {
            let (file, location) = input.locate_translation(row, index);
            Error::RejectedRow { file, location, reason }
        })
    };
    outcomes.iter().enumerate().map(locate_error).collect()
}

/// Passes scored rows to every sink, and counts them.
struct ResultDispatcher<'a, 'sink> {
    sinks: &'a mut [&'sink mut dyn Sink],
    observer: &'a dyn Observer,
    scorer: &'a Scorer,
    languages: Option<JobLanguages>,
    overlong_count: u64,
    first_overlong: Option<Location>,
}

impl ResultDispatcher<'_, '_> {
    /// Adds the issues of the inferred languages, reports the unsupported ones of `row`, and counts it if it is overlong.
    fn inspect_row(&mut self, row: &Row, estimates: &mut [Estimate]) {
        if let Some(languages) = &self.languages {
            for (index, estimate) in estimates.iter_mut().enumerate() {
                languages.add_issue(row, index, &mut estimate.issues);
            }
        }
        let languages = row.check_options.iter().flat_map(|options| options.iter_languages());
        for language in languages.filter(|language| !self.scorer.supports_language(language)) {
            self.observer.handle_event(Event::UnsupportedLanguage(language));
        }
        if estimates.iter().any(|estimate| estimate.overlong) {
            self.overlong_count += 1;
            self.first_overlong.get_or_insert_with(|| row.location.clone());
        }
    }

    fn write_row(&mut self, row: &Row, mut estimates: Vec<Estimate>) -> Result<()> {
        self.inspect_row(row, &mut estimates);
        self.sinks.iter_mut().try_for_each(|sink| sink.write(row, &estimates))?;
        self.observer.handle_event(Event::RowsWritten(1));
        check_cancellation(self.observer)
    }

    fn write_chunk(&mut self, rows: &mut [ScoredRow], pool: Option<&ThreadPool>) -> Result<()> {
        rows.iter_mut().for_each(|(row, estimates)| self.inspect_row(row, estimates));
        let mut result = Ok(());
        self.observer.suspend_display(&mut || {
            result = self
                .sinks
                .iter_mut()
                .try_for_each(|sink| sink.write_all(rows, pool).and_then(|()| sink.flush()));
        });
        result?;
        self.observer.handle_event(Event::RowsWritten(rows.len() as u64));
        check_cancellation(self.observer)
    }

    fn finish_sinks(self) -> Result<()> {
        if let Some(first_location) = &self.first_overlong {
            self.observer.handle_event(Event::OverlongRows {
                row_count: self.overlong_count,
                first_location,
                max_tokens: self.scorer.max_tokens(),
                handling: self.scorer.options().overlong,
            });
        }
        Ok(self.sinks.iter_mut().try_for_each(|sink| sink.finish())?)
    }
}
