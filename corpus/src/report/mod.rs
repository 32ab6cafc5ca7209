//! One self-contained HTML page of scored rows.
//!
//! Rows are streamed into the page as JSON, so memory is constant. The page's script renders them in pages.

mod labels;
mod stored;

use std::path::PathBuf;

use mtqe_estimate::{Estimate, Fields, Span};
use serde::Serialize;
use serde_json::json;
pub use stored::{is_stored_score_effort, parse_stored_estimate, report_scored};

use crate::evaluation::ranking_metric::round_to_output_precision;
use crate::formats::results::error_spans::{CharacterCounter, list_error_records};
use crate::io::paths;
use crate::{ErrorKind, Output, RankingMetric, Result, Row, Sink};

/// The data replaces `DATA_PLACEHOLDER`.
const PAGE: &str = include_str!("page.html");
const DATA_PLACEHOLDER: &str = "<!-- data -->";
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Adds the style and the functions that render annotated text, issues and the legend to the head of `page`.
pub fn embed_annotation_assets(page: &str) -> String {
    let (style, script) = (include_str!("annotations.css"), include_str!("annotations.js"));
    page.replacen("</title>", &format!("</title>\n<style>\n{style}</style>\n<script>\n{script}</script>"), 1)
}

#[derive(Debug, thiserror::Error)]
#[error("a report is a web page, so -o must end in .html, not .{0}")]
struct ExtensionError(String);

pub struct ReportWriter {
    output: Output,
    /// The system of each translation of a row.
    systems: Vec<String>,
}

impl ReportWriter {
    /// `signature` identifies the model and options, if they are known. `languages` is a note on the inferred languages, or empty.
    pub fn write_header(
        mut output: Output,
        systems: &[PathBuf],
        fields: Fields,
        signature: Option<&str>,
        languages: &str,
    ) -> Result<Self> {
        let extension = output.file_path().map(paths::get_content_extension).unwrap_or_default();
        if !["html", "htm", ""].contains(&extension.as_str()) {
            return Err(output.create_error(ErrorKind::Layout(ExtensionError(extension).into())));
        }
        let (head, _) = PAGE.split_once(DATA_PLACEHOLDER).expect("page.html contains DATA_PLACEHOLDER");
        let metadata = json!({ "measure": RankingMetric::from_fields(fields), "signature": signature, "languages": languages });
        let head =
            embed_annotation_assets(head).replace("</head>", &format!("<style>\n{STYLE}</style>\n</head>"));
        output.write(
            format!("{head}<script type=\"application/json\" id=\"data\">[{}", to_script_json(&metadata))
                .as_bytes(),
        )?;
        Ok(Self { output, systems: systems.iter().map(|file| file.display().to_string()).collect() })
    }
}

/// `page.js` reads the cells in this order.
fn write_segment(
    output: &mut Output,
    row: &Row,
    translation: usize,
    system: &str,
    estimate: &Estimate,
) -> Result<()> {
    let (source, translation) = (&row.source, &row.translations[translation]);
    let [ids, mut languages] = labels::list_labels(row);
    let declared =
        row.check_options.iter().flat_map(|options| [("from", &options.src_lang), ("to", &options.tgt_lang)]);
    let declared: Vec<_> =
        declared.filter_map(|(name, tag)| Some((name, tag.as_ref()?.to_string()))).collect();
    if languages.is_empty() {
        languages.extend(declared.iter().map(|(name, tag)| (*name, tag.as_str())));
    }
    let cells = (
        row.location.number(),
        system,
        round_to_output_precision(estimate.main()),
        estimate.std.map(round_to_output_precision),
        estimate.hter.map(round_to_output_precision),
        estimate.critical.map(|verdict| (verdict.is_bad, round_to_output_precision(verdict.probability))),
        estimate.overlong,
        source,
        translation,
        find_bad_offsets(source, &estimate.src_words),
        find_bad_offsets(translation, &estimate.mt_words),
        find_bad_offsets(translation, &estimate.gaps),
        estimate.rating.map(round_to_output_precision),
        &estimate.issues,
        ids,
        // Serde's tuples have at most 16 elements.
        (languages, list_error_records(estimate.error_spans.as_deref().unwrap_or_default(), translation)),
    );
    output.write(format!(",\n{}", to_script_json(&cells)).as_bytes())
}

impl Sink for ReportWriter {
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        let mut named = results.iter().zip(&self.systems).enumerate();
        named.try_for_each(|(index, (estimate, system))| {
            write_segment(&mut self.output, row, index, system, estimate)
        })
    }

    fn finish(&mut self) -> Result<()> {
        let (_, tail) = PAGE.split_once(DATA_PLACEHOLDER).expect("page.html contains DATA_PLACEHOLDER");
        self.output.write(format!("]</script>\n<script>\n{SCRIPT}</script>{tail}").as_bytes())?;
        self.output.finish()
    }
}

/// JSON that cannot close its script element or open an HTML comment.
fn to_script_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it has no map with odd keys").replace('<', "\\u003c")
}

/// The start and end of each BAD span, in code points.
fn find_bad_offsets(text: &str, spans: &Option<Vec<Span>>) -> Vec<usize> {
    let mut counter = CharacterCounter::new(text);
    let bad = spans.iter().flatten().filter(|span| span.verdict.is_bad);
    bad.flat_map(|span| [span.bytes.start, span.bytes.end]).map(|offset| counter.count_to(offset)).collect()
}
