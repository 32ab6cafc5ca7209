use mtqe_corpus::Location;
use mtqe_engine::RejectionReason;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    #[error(transparent)]
    Check(#[from] crate::jobs::check::CheckError),
    #[error(transparent)]
    Corpus(#[from] mtqe_corpus::Error),
    #[error(transparent)]
    Engine(#[from] mtqe_engine::Error),
    #[error("{file}, {location}: {reason}")]
    RejectedRow { file: String, location: Location, reason: RejectionReason },
    #[error("the model reads an additional machine translation: give --amt or --amt-command")]
    MissingAmt,
    #[error(
        "the model was trained without an additional machine translation: remove --amt and --amt-command"
    )]
    UnexpectedAmt,
    #[error("the model compares with a reference: give -r")]
    MissingReference,
    #[error("--qe-model must score without a reference or an additional translation")]
    PruningModel,
    #[error("{flag} needs a model that gives {output}: remove {flag}, or choose another --model")]
    MissingModelOutput { flag: &'static str, output: &'static str },
    #[error("the input has no rows")]
    EmptyInput,
    #[error("all {row_count} rows are malformed, the first at {first_error}")]
    OnlyMalformedRows { row_count: u64, first_error: String },
    #[error("the job was cancelled")]
    Cancelled,
}

/// Arguments that contradict each other, whatever the files contain.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentError {
    #[error("--submission takes one translation file, but -t has {0}")]
    SubmissionFileCount(usize),
    #[error("filter takes one translation file, but -t has {0}; `mtqe rank` chooses among several")]
    FilterFileCount(usize),
    #[error("compare needs -s, and two or more files after -t, but has {0}")]
    CompareFileCount(usize),
    #[error(
        "give several translation files after -t, or --candidates N for one with N lines for each source"
    )]
    MissingCandidates,
    #[error(
        "{flag} takes a file for each input file, so {expected}, but has {actual}: one for a table, or as in \
         {flag} kept.src kept.mt"
    )]
    OutputCount { flag: &'static str, expected: usize, actual: usize },
    #[error("standard output can take only one of the files of -o, --rejected and --reasons")]
    DuplicateStdout,
    #[error(
        "--min-score is {actual}, but this model's scale is from {min} to {max}, for ratings from 0 to 100{}",
        from_rating.map_or(String::new(), |score| format!("; for a rating of {actual}, give --min-score {score}"))
    )]
    ScoreRange { actual: f64, min: f64, max: f64, from_rating: Option<f64> },
    #[error("--min-score, --max-hter, --no-critical and --top need a model, or --scored")]
    MissingModel,
}
