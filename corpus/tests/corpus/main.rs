//! One test binary, since each costs a link. All sentences here are model-written.

mod datasets {
    mod amts;
    mod examples;
    mod published_layouts;
}
mod evaluation {
    pub mod files;
    mod matching;
    pub mod metrics;
    mod published_layouts;
}
mod formats {
    mod aligned;
    mod bilingual;
    mod columns;
    mod file_types;
    mod monolingual;
    mod nested;
    #[cfg(feature = "parquet")]
    mod parquet;
    pub mod results;
    mod submission;
    mod tables;
    #[cfg(feature = "xlsx")]
    mod xlsx;
}
mod fuzz;
mod io {
    mod compression;
    mod output;
}
mod labeling;

use std::fmt::Debug;
use std::path::PathBuf;

use mtqe_corpus::{Input, Output, Result, Row, TableOptions};
use mtqe_estimate::{Estimate, Fields, Span, Verdict};
use proptest::test_runner::{Config, RngSeed};

struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read_text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn create_output(&self, name: &str) -> Output {
        Output::create(&self.path(name), &[]).unwrap()
    }

    fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

fn create_aligned_input(source: PathBuf, translations: Vec<PathBuf>) -> Input {
    Input::Aligned { source, translations, options: Default::default() }
}

/// Returns `content` compressed as the extension of `name` selects.
fn compress_for_name(name: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    let directory = TestDirectory::new();
    let mut output = Output::create(&directory.path(name), &[]).unwrap();
    output.write(content.as_ref()).and_then(|()| output.finish()).unwrap();
    std::fs::read(directory.path(name)).unwrap()
}

fn read_table(name: &str, content: impl AsRef<[u8]>, options: TableOptions) -> Result<Vec<Row>> {
    let directory = TestDirectory::new();
    Input::Table { path: directory.write_file(name, content), options }.read_rows()?.collect()
}

fn select_languages(source: &str, translation: &str) -> TableOptions {
    TableOptions {
        src_lang: source.parse().ok(),
        tgt_lang: translation.parse().ok(),
        ..TableOptions::default()
    }
}

/// Returns the file that `mtqe score` would write for the table `content`, with [`mock_estimate`].
#[cfg(any(feature = "parquet", feature = "xlsx"))]
fn score_table(
    content: &[u8],
    options: TableOptions,
    format: mtqe_corpus::Format,
    fields: Fields,
) -> Result<Vec<u8>> {
    use mtqe_corpus::{ResultWriter, Sink};
    let directory = TestDirectory::new();
    let rows = Input::Table { path: directory.write_file("in", content), options }.read_rows()?;
    let mut writer = ResultWriter::new(directory.create_output("out"), format, &[], fields)
        .with_source_format(&rows.source_format);
    for row in rows {
        let row = row?;
        writer.write(&row, &[mock_estimate(&row)])?;
    }
    writer.finish().map(|()| std::fs::read(directory.path("out")).unwrap())
}

/// Returns the file that `mtqe filter` would write if it kept the rows at `indices` of the table `content`.
#[cfg(any(feature = "parquet", feature = "xlsx"))]
fn copy_rows(content: &[u8], options: TableOptions, indices: &[usize]) -> Vec<u8> {
    let directory = TestDirectory::new();
    let rows = Input::Table { path: directory.write_file("in", content), options }.read_rows().unwrap();
    let mut writer = rows.source_format.create_writer(directory.create_output("out"), 0).unwrap();
    for (_, row) in rows.enumerate().filter(|(index, _)| indices.contains(index)) {
        writer.write_row(row.unwrap().raw_texts[0].as_bytes()).unwrap();
    }
    writer.write_footer().and_then(|()| writer.output().finish()).unwrap();
    std::fs::read(directory.path("out")).unwrap()
}

/// The source and the first translation of each row.
fn collect_texts(rows: &[Row]) -> Vec<[&str; 2]> {
    rows.iter().map(|row| [row.source.as_str(), row.translations[0].as_str()]).collect()
}

#[track_caller]
fn assert_fails(result: Result<impl Debug>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

const ALL_FIELDS: Fields = Fields {
    error_spans: false,
    score: true,
    score_is_effort: false,
    rating: true,
    std: true,
    hter: true,
    critical: true,
    mt_words: true,
    gaps: true,
    src_words: true,
};

/// Words that end in `!` are BAD, as are the gaps after them, and make the error critical.
fn mock_estimate(row: &Row) -> Estimate {
    let verdict = |is_bad| Verdict { probability: if is_bad { 0.75 } else { 0.25 }, is_bad };
    let words = |text: &str| -> Vec<Span> {
        let span = |word: &str| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            Span { bytes: start..start + word.len(), verdict: verdict(word.ends_with('!')) }
        };
        text.split_whitespace().map(span).collect()
    };
    let mt_words = words(&row.translations[0]);
    let after = mt_words.iter().map(|word| Span { bytes: word.bytes.end..word.bytes.end, ..*word });
    let bad = mt_words.iter().filter(|word| word.verdict.is_bad).count() as f32;
    Estimate {
        error_spans: None,
        comet_scores: None,
        score: Some(1.0 - bad),
        rating: Some(87.5 - 25.0 * bad),
        std: Some(0.125),
        hter: Some(bad / 2.0),
        critical: Some(verdict(bad > 0.0)),
        gaps: Some([Span { bytes: 0..0, verdict: verdict(false) }].into_iter().chain(after).collect()),
        src_words: Some(words(&row.source)),
        mt_words: Some(mt_words),
        issues: Vec::new(),
        overlong: false,
    }
}

/// `MTQE_FUZZ=N` asks for N times the cases, from the seed N.
fn seeded_config(cases: u32) -> Config {
    let times: u32 = std::env::var("MTQE_FUZZ").map_or(0, |times| times.parse().unwrap());
    let cases = cases * times.max(1);
    Config { cases, rng_seed: RngSeed::Fixed(times.into()), failure_persistence: None, ..Config::default() }
}
