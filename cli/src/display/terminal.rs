//! Scores beside their text, formatted for a terminal.

use std::fmt::Write;
use std::path::PathBuf;

use console::{Style, Term, style, truncate_str};
use mtqe_corpus::{Output, Result, Row, Sink};
use mtqe_engine::{Estimate, Span};

use super::table::sanitize_text;

/// The number of terminal columns before the text.
const MARGIN: usize = 16;

pub struct TerminalWriter {
    output: Output,
    width: usize,
    rows: u64,
    /// The sum of the main output for each translation file.
    totals: Vec<f64>,
    files: Vec<PathBuf>,
}

impl TerminalWriter {
    pub fn new(translation_files: &[PathBuf]) -> Self {
        let width = usize::from(Term::stdout().size().1).saturating_sub(MARGIN).max(20);
        Self {
            output: Output::stdout(),
            width,
            rows: 0,
            totals: Vec::new(),
            files: translation_files.to_vec(),
        }
    }

    fn truncate_to_width(&self, text: &str) -> String {
        truncate_str(text, self.width, "…").into()
    }
}

impl Sink for TerminalWriter {
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        self.rows += 1;
        self.totals.resize(results.len(), 0.0);
        // With several translations, the BAD source words differ between them, so none is highlighted.
        let source = match results {
            [only] => highlight_errors(&row.source, only.src_words.as_deref(), None, Style::new().dim()),
            _ => highlight_errors(&row.source, None, None, Style::new().dim()),
        };
        let mut text = format!("{:>6}          {}\n", row.location.number(), self.truncate_to_width(&source));
        for (index, (translation, result)) in row.translations.iter().zip(results).enumerate() {
            self.totals[index] += f64::from(result.main());
            let mark = if result.overlong { " long" } else { "" };
            let score = style(format!("{:>9.3}", result.main())).bold();
            let translation = highlight_errors(
                translation,
                result.mt_words.as_deref(),
                result.gaps.as_deref(),
                Style::new(),
            );
            let _ = writeln!(text, "{mark:5}{score}  {}", self.truncate_to_width(&translation));
            if let Some(details) = format_details(result) {
                let _ = writeln!(text, "{:MARGIN$}{details}", "");
            }
            for issue in &result.issues {
                let color = if issue.is_error() { Style::new().red() } else { Style::new().yellow() };
                let label = color.apply_to(format!("{} {}:", issue.check, issue.severity));
                let line = self.truncate_to_width(&format!("{label} {}", sanitize_text(&issue.message)));
                let _ = writeln!(text, "{:MARGIN$}{line}", "");
            }
        }
        self.output.write(text.as_bytes())
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        for (index, total) in self.totals.iter().enumerate() {
            let file = self
                .files
                .get(index)
                .map(|file| self.truncate_to_width(&sanitize_text(&format!(" of {}", file.display()))))
                .unwrap_or_default();
            let line = format!("{:>14.3}  mean of {} rows{file}\n", total / self.rows as f64, self.rows);
            self.output.write(line.as_bytes())?;
        }
        self.output.finish()
    }
}

/// Highlights BAD words, in brackets if color is disabled, and marks each BAD gap with a caret.
fn highlight_errors(text: &str, words: Option<&[Span]>, gaps: Option<&[Span]>, plain: Style) -> String {
    let (mut shown, mut offset) = (String::new(), 0);
    let mut bad: Vec<_> = [(gaps, false), (words, true)]
        .into_iter()
        .flat_map(|(spans, is_word)| spans.into_iter().flatten().map(move |span| (span, is_word)))
        .filter(|(span, _)| span.verdict.is_bad)
        .collect();
    bad.sort_by_key(|(span, _)| span.bytes.start);
    for (Span { bytes, .. }, is_word) in bad {
        let (before, span_text) =
            (sanitize_text(&text[offset..bytes.start]), sanitize_text(&text[bytes.clone()]));
        let span_text = match is_word {
            false => format!("{}{span_text}", style("‸").red().bold()),
            true if console::colors_enabled() => style(span_text).red().underlined().to_string(),
            true => format!("[{span_text}]"),
        };
        let _ = write!(shown, "{}{span_text}", plain.apply_to(before));
        offset = bytes.end;
    }
    shown + &plain.apply_to(sanitize_text(&text[offset..])).to_string()
}

/// The outputs other than the main one.
fn format_details(estimate: &Estimate) -> Option<String> {
    let details = [
        estimate.std.map(|std| format!("± {std:.3}")),
        estimate.rating.map(|rating| format!("rating {rating:.0}")),
        estimate.hter.map(|hter| format!("HTER {hter:.2}")),
        estimate.critical.map(|verdict| match verdict.is_bad {
            // An issue sets the verdict, but not the probability.
            true if estimate.has_error_issue() => style("critical error").red().bold().to_string(),
            true => {
                style(format!("critical error (p = {:.2})", verdict.probability)).red().bold().to_string()
            }
            false => format!("P(critical) {:.2}", verdict.probability),
        }),
    ];
    let severities = estimate.error_spans.iter().flatten().map(|span| format!("{} error", span.severity));
    details.into_iter().flatten().chain(severities).reduce(|all, next| all + ", " + &next)
}
