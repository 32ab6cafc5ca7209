//! The setup that all jobs share: validating the input, creating outputs, and matching the input to a model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mtqe_corpus::{Amts, Input, Output, Rows};
use mtqe_engine::{CheckOptions, ReferenceUse, Scorer};

use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::languages::{JobLanguages, LanguageInference, LanguageSample};
use crate::observer::{Event, Observer, check_cancellation};
use crate::run::Run;
use crate::signature::Signature;

/// What a job reads, and where it reports to.
pub struct JobInput<'a> {
    pub input: Input,
    pub amts: Amts,
    /// They replace the `checks` in the options of the scorer that the job is run with.
    pub checks: CheckOptions,
    pub observer: &'a dyn Observer,
}

/// A validated input that has not been scored yet.
pub struct Job<'a> {
    input: Input,
    amts: Amts,
    checks: CheckOptions,
    row_count: Option<u64>,
    language_sample: Arc<LanguageSample>,
    /// The first output that is a file. The journal is stored beside it.
    first_output_path: Option<PathBuf>,
    observer: &'a dyn Observer,
}

impl<'a> Job<'a> {
    /// Reads the whole input, unless it is a pipe, so that an invalid row is reported before any scoring.
    pub fn new(JobInput { input, amts, checks, observer }: JobInput<'a>) -> Result<Self> {
        let mut sample = LanguageSample::new(&input, &checks);
        let count_rows = || {
            let mut row_count = 0;
            for row in input.read_rows()? {
                check_cancellation(observer)?;
                sample.add_row(&row?);
                row_count += 1;
            }
            amts.check_line_counts(row_count, &input)?;
            Ok(row_count)
        };
        let row_count = match (!input.is_read_once()).then(count_rows).transpose() {
            // The rows before the corruption are journaled, so scoring can proceed while the file is fetched again.
            Err(Error::Corpus(error)) if error.is_corrupt_compression() => {
                observer.handle_event(Event::CorruptInput(&error));
                None
            }
            result => result?,
        };
        Ok(Self {
            input,
            amts,
            checks,
            row_count,
            language_sample: Arc::new(sample),
            first_output_path: None,
            observer,
        })
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    pub fn check_options(&self) -> &CheckOptions {
        &self.checks
    }

    /// `None` if the input can be read only once.
    pub fn row_count(&self) -> Option<u64> {
        self.row_count
    }

    /// The rows end in an error if their number has changed since they were validated.
    pub fn read_rows(&self) -> Result<Rows> {
        self.read_validated_rows(&self.input)
    }

    /// As [`read_rows`](Self::read_rows), for a job that runs no model. See [`Run::infer_languages`].
    pub fn read_rows_with_languages(&self) -> Result<(Rows, JobLanguages)> {
        self.create_language_inference(None).infer_languages(self.read_rows()?)
    }

    pub(crate) fn observer(&self) -> &'a dyn Observer {
        self.observer
    }

    fn create_language_inference(&self, scorer: Option<&'a Scorer>) -> LanguageInference<'a> {
        LanguageInference {
            sample: self.language_sample.clone(),
            is_read_once: self.input.is_read_once(),
            has_candidates: self.input.translation_files().len() > 1,
            output_path: self.first_output_path.clone(),
            scorer,
            observer: self.observer,
        }
    }

    fn read_validated_rows(&self, input: &Input) -> Result<Rows> {
        let rows = input.read_rows()?;
        if let Some(columns) = &rows.columns {
            self.observer.handle_event(Event::ColumnsResolved { path: input.paths()[0], columns });
        }
        Ok(match self.row_count {
            Some(row_count) => rows.expect_row_count(row_count),
            None => rows,
        })
    }

    /// Every file that the job reads.
    pub(crate) fn input_paths(&self) -> Vec<&Path> {
        self.input.paths().into_iter().chain(self.amts.files.iter().map(PathBuf::as_path)).collect()
    }

    /// A file that is replaced atomically, or standard output if `path` is `None`.
    pub fn create_output(&mut self, path: Option<&Path>) -> Result<Output> {
        self.create_output_excluding(path, &[])
    }

    /// For a job with several outputs. If the reader of standard output closes the pipe, the others are still completed.
    pub fn create_outputs<'p>(
        &mut self,
        paths: impl IntoIterator<Item = Option<&'p Path>>,
    ) -> Result<Vec<Output>> {
        let mut outputs: Vec<_> =
            paths.into_iter().map(|path| self.create_output(path)).collect::<Result<_>>()?;
        if outputs.len() > 1 {
            outputs.iter_mut().for_each(Output::ignore_closed_stdout);
        }
        Ok(outputs)
    }

    /// As [`create_output`](Self::create_output). `other_inputs` must not be overwritten either.
    pub fn create_output_excluding(
        &mut self,
        path: Option<&Path>,
        other_inputs: &[PathBuf],
    ) -> Result<Output> {
        let mut inputs = self.input_paths();
        inputs.extend(other_inputs.iter().map(PathBuf::as_path));
        let output = path.map_or(Ok(Output::stdout()), |path| Output::create(path, &inputs))?;
        self.report_temporary_files(output.partial_path());
        self.first_output_path = self.first_output_path.take().or(output.file_path().map(PathBuf::from));
        Ok(output)
    }

    pub(crate) fn report_temporary_files<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) {
        paths.into_iter().for_each(|path| self.observer.handle_event(Event::TemporaryFileCreated(path)));
    }

    /// Opens the input with the columns that `scorer` reads, and the journal of an earlier run.
    pub fn start_run(&self, scorer: &'a Scorer) -> Result<Run<'a>> {
        self.start_configured_run(scorer, scorer.reference_use(), Vec::new())
    }

    /// `reference_use` replaces the scorer's, and `settings` are added to the signature.
    pub(crate) fn start_configured_run(
        &self,
        scorer: &'a Scorer,
        reference_use: ReferenceUse,
        settings: Vec<(&'static str, String)>,
    ) -> Result<Run<'a>> {
        match (scorer.needs_amt(), self.amts.count() > 0) {
            (true, false) => return Err(Error::MissingAmt),
            (false, true) => return Err(Error::UnexpectedAmt),
            _ => {}
        }
        let (input, reference_count) = self.resolve_references(reference_use)?;
        let signature = Signature::new(scorer, reference_count, self.amts.count()).with_entries(settings);
        self.observer.handle_event(Event::SignatureComputed(&signature));
        let journal_key = signature.to_journal_key(scorer.fields());
        let journal =
            self.first_output_path.as_ref().map(|path| Journal::open(path, &journal_key)).transpose()?;
        let rows = self.amts.attach_to_rows(self.read_validated_rows(&input)?)?;
        Ok(Run {
            scorer,
            observer: self.observer,
            input,
            checks: self.checks.clone(),
            source_format: rows.source_format.clone(),
            rows: Some(rows),
            row_count: self.row_count,
            with_reference: reference_count > 0,
            score_chunk: None,
            signature,
            journal,
            language_inference: self.create_language_inference(Some(scorer)),
            languages: None,
        })
    }

    /// Returns the input to read, and the number of its references that are passed to the model.
    fn resolve_references(&self, reference_use: ReferenceUse) -> Result<(Input, usize)> {
        let (mut input, is_required) = (self.input.clone(), reference_use == ReferenceUse::Required);
        let count = match &mut input {
            Input::Aligned { options, .. } => options.references.len(),
            Input::Table { options, .. } => {
                options.needs_reference = is_required;
                options.references.len().max(is_required.into())
            }
        };
        match (reference_use, count) {
            (ReferenceUse::Required, 0) => Err(Error::MissingReference),
            (ReferenceUse::Never, 1..) => {
                self.observer.handle_event(Event::UnusedReference);
                Ok((input, 0))
            }
            _ => Ok((input, count)),
        }
    }
}
