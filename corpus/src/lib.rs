//! Reading and writing rows of translations, labeled datasets, TER labeling and quality-estimation metrics.
//!
//! ```no_run
//! use mtqe_corpus::{Format, Input, Output, ResultWriter, Sink};
//! use mtqe_estimate::{Estimate, Fields};
//!
//! let input = Input::Table { path: "dev.tsv.gz".into(), options: Default::default() };
//! let output = Output::create("scores.tsv".as_ref(), &input.paths())?;
//! let fields = Fields { score: true, ..Fields::default() };
//! let mut writer = ResultWriter::new(output, Format::Tsv, input.translation_files(), fields);
//! for row in input.read_rows()? {
//!     writer.write(&row?, &[Estimate { score: Some(0.5), ..Estimate::default() }])?;
//! }
//! writer.finish()?;
//! # Ok::<(), mtqe_corpus::Error>(())
//! ```

mod datasets;
mod error;
pub mod evaluation;
mod formats;
mod input;
mod io;
pub mod labeling;
mod location;
mod report;
mod row;
mod row_spill;
mod sink;

pub use datasets::amts::{Amts, run_translator};
pub use datasets::features::{read_parallel, write_features};
pub use datasets::{
    Dataset, Example, LabelKinds, deduplicate_sets, load_dataset, load_examples,
    load_partially_labelled_dataset,
};
pub use error::{Error, ErrorKind, Result};
pub use evaluation::ranking_metric::{RankingMetric, round_to_output_precision};
pub use evaluation::{metrics, systems};
pub use formats::aligned::{AlignedOptions, load_lines};
pub use formats::columns::{ResolvedColumns, TableOptions};
pub use formats::delimited::cells::quote_cell;
pub use formats::format::Format;
pub use formats::json_array;
pub use formats::localization::bilingual::its::XliffAnnotator;
pub use formats::localization::format::LocalizationFormat;
pub use formats::localization::monolingual::MessageList;
pub use formats::localization::unscored::{UnscoredReason, UnscoredSummary, UnscoredUnit};
pub use formats::metricx::MetricXWriter;
pub use formats::results::parallel::format_rows;
pub use formats::results::{CometJsonWriter, CometWriter, ResultWriter, parse_issues};
pub use formats::submission::{Submission, SubmissionWriter};
pub use formats::traits::{RowWriter, SourceFormat};
pub use input::{Input, Rows};
pub use io::encoding::Encoding;
pub use io::lines::MAX_LINE_BYTES;
pub use io::output::Output;
pub use io::paths::{describe_input, detect_language_pair, get_content_extension};
pub use io::spill_file::{SpillFile, SpillReader};
pub use location::Location;
pub use report::{
    ReportWriter, embed_annotation_assets, is_stored_score_effort, parse_stored_estimate, report_scored,
};
pub use row::{Field, MalformedRow, Row, Value};
pub use row_spill::RowSpill;
pub use sink::{ScoredRow, Sink};
