//! The estimates that an unfinished job has computed, so that it can resume after a kill.
//!
//! A resumed job reads its input and writes its output from the start, and skips only inference. So the output is
//! byte-identical to that of an uninterrupted run, in any format. Each entry is a line: a digest of the row's text and
//! the estimates, then the estimates. Replay stops at the first entry that is truncated or whose text differs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use mtqe_corpus::{Error, ErrorKind, Result, Row, ScoredRow, format_rows};
use mtqe_engine::{CheckOptions, Texts};
use mtqe_estimate::{ErrorSpan, Estimate, Issue, Output, OutputMut, OutputRef, Span, Verdict};
use mtqe_platform::fs::{LockedFile, write_all_at};
use rayon::ThreadPool;
use twox_hash::XxHash3_128;

use crate::model_input::get_texts_with_reference;

const EXTENSION: &str = "journal";
const DIGEST_DIGITS: usize = 16;

pub struct Journal {
    /// Holds one file for each value of `settings`, so that a mistyped option loses nothing.
    directory: PathBuf,
    path: PathBuf,
    /// `None` until the first entry is written.
    lock: Option<LockedFile>,
    /// The entries of an earlier run that are not yet replayed.
    previous_entries: Option<BufReader<File>>,
    /// The length of the entries that are known to be valid.
    valid_byte_count: u64,
    row_count: u64,
    input_changed: bool,
}

impl Journal {
    /// For the job that writes `output`. `settings` names everything that an estimate depends on, except the text.
    pub fn open(output: &Path, settings: &str) -> Result<Self> {
        let directory = output.with_added_extension("mtqe-resume");
        let path = directory.join(format!("{:032x}.{EXTENSION}", XxHash3_128::oneshot(settings.as_bytes())));
        let mut journal = Self {
            directory,
            path,
            lock: None,
            previous_entries: None,
            valid_byte_count: 0,
            row_count: 0,
            input_changed: false,
        };
        if journal.path.exists() {
            let file = journal.lock_file().and_then(|file| Ok(file.try_clone()?));
            journal.previous_entries =
                Some(BufReader::new(file.map_err(|cause| journal.locate_error(cause))?));
        }
        Ok(journal)
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The number of rows replayed or appended.
    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    /// Whether replay stopped at an entry whose text differs.
    pub fn input_changed(&self) -> bool {
        self.input_changed
    }

    /// Whether an earlier run with another model or other options has left its estimates.
    pub fn has_other_settings(&self) -> bool {
        self.list_files().any(|path| path != self.path)
    }

    /// The estimates of the next row, if an earlier run got that far with the same text.
    pub fn replay_row(&mut self, row: &Row) -> Result<Option<Vec<Estimate>>> {
        self.read_entry(row).map_err(|error| self.locate_error(error))
    }

    fn read_entry(&mut self, row: &Row) -> io::Result<Option<Vec<Estimate>>> {
        let Some(previous_entries) = &mut self.previous_entries else { return Ok(None) };
        let mut line = Vec::new();
        previous_entries.read_until(b'\n', &mut line)?;
        let entry = line.strip_suffix(b"\n").and_then(|entry| entry.split_at_checked(DIGEST_DIGITS));
        if let Some((stored_digest, json)) = entry
            && let Ok(stored) = serde_json::from_slice::<Vec<StoredEstimate>>(json)
        {
            if stored_digest == compute_digest(row, json).as_bytes() {
                self.valid_byte_count += line.len() as u64;
                self.row_count += 1;
                return Ok(Some(stored.into_iter().map(decode_estimate).collect()));
            }
            self.input_changed = true;
        }
        previous_entries.get_ref().set_len(self.valid_byte_count)?;
        self.previous_entries = None;
        Ok(None)
    }

    /// Appends the next rows, once [`replay_row`](Self::replay_row) has returned `None`.
    pub fn append_rows(&mut self, rows: &[ScoredRow], pool: Option<&ThreadPool>) -> Result<()> {
        let append_entry = |entries: &mut Vec<u8>, (row, estimates): &ScoredRow| {
            let (start, stored) =
                (entries.len(), estimates.iter().map(encode_estimate).collect::<Vec<StoredEstimate>>());
            entries.extend([0; DIGEST_DIGITS]);
            serde_json::to_writer(&mut *entries, &stored)
                .expect("a stored estimate has no map with non-string keys");
            let (digits, json) = entries[start..].split_at_mut(DIGEST_DIGITS);
            digits.copy_from_slice(compute_digest(row, json).as_bytes());
            entries.push(b'\n');
        };
        for entries in format_rows(rows, pool, append_entry) {
            let end = self.valid_byte_count;
            let written = self.lock_file().and_then(|file| Ok(write_all_at(file, &entries, end)?));
            written.map_err(|cause| self.locate_error(cause))?;
            self.valid_byte_count += entries.len() as u64;
        }
        self.row_count += rows.len() as u64;
        Ok(())
    }

    /// Call once the output is complete. A file that cannot be removed is harmless.
    pub fn remove(self) {
        self.list_files().for_each(|path| drop(fs::remove_file(path)));
        // A network file system keeps a removed file under another name while it is open.
        drop((self.lock, self.previous_entries));
        let _ = fs::remove_dir(&self.directory);
    }

    fn list_files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
    }

    fn lock_file(&mut self) -> Result<&File, ErrorKind> {
        let lock = match self.lock.take() {
            Some(lock) => lock,
            None => match fs::create_dir(&self.directory) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
                _ => LockedFile::open_or_create(&self.path)?,
            },
        };
        Ok(self.lock.insert(lock).file())
    }

    fn locate_error(&self, cause: impl Into<ErrorKind>) -> Error {
        Error::in_file(&self.directory.to_string_lossy(), cause)
    }
}

fn compute_digest(row: &Row, estimates: &[u8]) -> String {
    let mut hasher = XxHash3_128::new();
    // The pattern has no `..`, so a new model input does not compile until it is hashed.
    let Texts { source, translations, amts, references, checks } = get_texts_with_reference(row);
    // The separators 0xff and 0xfe never occur in UTF-8.
    let mut hash_group = |texts: &mut dyn Iterator<Item = &str>| {
        for text in texts {
            hasher.write(text.as_bytes());
            hasher.write(&[0xff]);
        }
        hasher.write(&[0xfe]);
    };
    hash_group(&mut [source].into_iter());
    hash_group(&mut translations.iter().map(String::as_str));
    hash_group(&mut amts.iter().map(String::as_str));
    hash_group(&mut references.iter().map(String::as_str));
    if let Some(CheckOptions { src_lang, tgt_lang, skipped }) = checks {
        let [src_lang, tgt_lang] =
            [src_lang, tgt_lang].map(|tag| tag.as_ref().map(ToString::to_string).unwrap_or_default());
        hash_group(&mut [&*src_lang, &tgt_lang, &skipped.to_string()].into_iter());
    }
    hasher.write(estimates);
    format!("{:0DIGEST_DIGITS$x}", hasher.finish_128() as u64)
}

/// The bits of the probability, and whether it is bad.
type StoredVerdict = (u32, bool);
type StoredSpans = Vec<(usize, usize, StoredVerdict)>;
/// The byte range, the severity, and the bits of the confidence.
type StoredErrorSpans = Vec<(Range<usize>, String, u32)>;
/// The outputs of each type in table order, the error spans, the issues and `overlong`. The rating and the standard
/// deviation lead the scalars.
type StoredEstimate = (
    Vec<Option<u32>>,
    Vec<Option<StoredVerdict>>,
    Vec<Option<StoredSpans>>,
    Option<StoredErrorSpans>,
    Vec<Issue>,
    bool,
);

fn encode_estimate(estimate: &Estimate) -> StoredEstimate {
    let encode_verdict = |Verdict { probability, is_bad }| (probability.to_bits(), is_bad);
    let encode_span = |span: &Span| (span.bytes.start, span.bytes.end, encode_verdict(span.verdict));
    let mut scalars = Vec::with_capacity(Output::COUNT);
    scalars.extend([estimate.rating, estimate.std].map(|value| value.map(f32::to_bits)));
    let (mut verdicts, mut span_lists) = (Vec::new(), Vec::new());
    for output in Output::ALL {
        match estimate.get(output) {
            OutputRef::Scalar(value) => scalars.push(value.map(f32::to_bits)),
            OutputRef::Verdict(verdict) => verdicts.push(verdict.map(encode_verdict)),
            OutputRef::Spans(spans) => {
                span_lists.push(spans.as_ref().map(|spans| spans.iter().map(encode_span).collect()));
            }
        }
    }
    let encode_error =
        |span: &ErrorSpan| (span.bytes.clone(), span.severity.clone(), span.confidence.to_bits());
    let error_spans = estimate.error_spans.as_ref().map(|spans| spans.iter().map(encode_error).collect());
    (scalars, verdicts, span_lists, error_spans, estimate.issues.clone(), estimate.overlong)
}

fn decode_estimate(
    (scalars, verdicts, span_lists, error_spans, issues, overlong): StoredEstimate,
) -> Estimate {
    let decode_verdict = |(bits, is_bad)| Verdict { probability: f32::from_bits(bits), is_bad };
    let decode_span = |(start, end, verdict)| Span { bytes: start..end, verdict: decode_verdict(verdict) };
    let mut scalars = scalars.into_iter().map(|bits| bits.map(f32::from_bits));
    let mut verdicts = verdicts.into_iter().map(|verdict| verdict.map(decode_verdict));
    let mut span_lists =
        span_lists.into_iter().map(|spans| Some(spans?.into_iter().map(decode_span).collect()));
    let (rating, std) = (scalars.next().flatten(), scalars.next().flatten());
    let decode_error =
        |(bytes, severity, bits)| ErrorSpan { bytes, severity, confidence: f32::from_bits(bits) };
    let error_spans = error_spans.map(|spans| spans.into_iter().map(decode_error).collect());
    let mut estimate = Estimate { rating, std, error_spans, issues, overlong, ..Estimate::default() };
    for output in Output::ALL {
        match estimate.get_mut(output) {
            OutputMut::Scalar(value) => *value = scalars.next().flatten(),
            OutputMut::Verdict(verdict) => *verdict = verdicts.next().flatten(),
            OutputMut::Spans(spans) => *spans = span_lists.next().flatten(),
        }
    }
    estimate
}
