//! Times the host side of scoring: all but the model's arithmetic. `RAYON_NUM_THREADS` sets the thread count.

mod null_device;
mod verify;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use mtqe_corpus::{Encoding, Format, Input, Output, ResultWriter, Row, ScoredRow, Sink, TableOptions};
use mtqe_engine::{Detail, Texts};
use mtqe_pipeline::Journal;
use mtqe_platform::process::get_resource_usage;

use null_device::open_scorer;

const USAGE: &str = "usage: mtqe-host-bench throughput SRC MT OUTPUT   (OUTPUT's extension sets the format)
       mtqe-host-bench latency SRC MT
       mtqe-host-bench read FILE SRC_LANG TGT_LANG
       mtqe-host-bench verify TOKENIZER_JSON TEXT_FILE...";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let input =
        |src: &str, mt: &str| Input::from_parallel_files(src.as_ref(), mt.as_ref(), Encoding::default());
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["throughput", src, mt, output] => measure_throughput(&input(src, mt), output.as_ref()),
        ["latency", src, mt] => measure_latency(&input(src, mt)),
        ["read", path, src_lang, tgt_lang] => {
            let (src_lang, tgt_lang) = (Some(src_lang.parse()?), Some(tgt_lang.parse()?));
            let options = TableOptions { src_lang, tgt_lang, ..TableOptions::default() };
            measure_reading(&Input::Table { path: path.into(), options })
        }
        ["verify", tokenizer, ref files @ ..] => verify::compare_with_libraries(tokenizer.as_ref(), files),
        _ => bail!(USAGE),
    }
}

/// Reads the rows of a table or a bilingual file, and discards them.
fn measure_reading(input: &Input) -> Result<()> {
    let row_count = input.count_rows()?.unwrap_or(0) as f64;
    let usage = get_resource_usage()?;
    println!(
        "{row_count} rows: {:.0} per CPU-second, peak RSS {} MiB",
        row_count / usage.cpu_time.as_secs_f64(),
        usage.peak_resident_bytes >> 20
    );
    Ok(())
}

/// Does what `mtqe score -o` does: validates the input, scores it, and writes the resume journal and the output.
/// Opening the model is not timed.
fn measure_throughput(input: &Input, output_path: &Path) -> Result<()> {
    let format = Format::from_path(output_path)?;
    let scorer = open_scorer(if format == Format::Plain { Detail::Main } else { Detail::All }, 16 * 1024)?;
    let (start, start_usage) = (Instant::now(), get_resource_usage()?);

    let row_count = input.count_rows()?.unwrap_or(0) as f64;
    let output = Output::create(output_path, &input.paths())?;
    let mut writer = ResultWriter::new(output, format, &[], scorer.fields());
    let mut journal = Journal::open(output_path, "host benchmark")?;
    scorer.score_stream(input.read_rows()?.map(|row| Ok(row?)), get_texts, |rows, outcomes| {
        let scored = rows.iter().zip(outcomes).map(|(row, outcome)| Ok((row, vec![outcome.clone()?])));
        let scored: Vec<ScoredRow> = scored.collect::<Result<_>>()?;
        journal.append_rows(&scored, scorer.host_pool())?;
        writer.write_all(&scored, scorer.host_pool())?;
        anyhow::Ok(writer.flush()?)
    })?;
    writer.finish()?;
    journal.remove();

    let (seconds, usage) = (start.elapsed().as_secs_f64(), get_resource_usage()?);
    let cpu_seconds = (usage.cpu_time - start_usage.cpu_time).as_secs_f64();
    println!(
        "{row_count} pairs: {:.0} per CPU-second, {:.0} per second, peak RSS {} MiB",
        row_count / cpu_seconds,
        row_count / seconds,
        usage.peak_resident_bytes >> 20
    );
    Ok(())
}

/// Scores distinct pairs one call at a time.
fn measure_latency(input: &Input) -> Result<()> {
    const MAX_CALLS: usize = 10_000;
    let rows: Vec<Row> = input.read_rows()?.take(MAX_CALLS).collect::<Result<_, _>>()?;
    for detail in [Detail::Main, Detail::All] {
        let (scorer, mut durations) = (open_scorer(detail, 1024)?, Vec::new());
        for row in &rows {
            let start = Instant::now();
            scorer.score(&[(&row.source, &row.translations[0])])?;
            durations.push(start.elapsed());
        }
        durations.sort();
        let [Some(median), Some(tail)] = [50, 90].map(|percent| durations.get(rows.len() * percent / 100))
        else {
            bail!("the input has no rows")
        };
        println!("one pair, {detail:?}: median {median:.1?}, 90th percentile {tail:.1?}");
    }
    Ok(())
}

fn get_texts(row: &Row) -> Texts<'_> {
    Texts { source: &row.source, translations: &row.translations, amts: &[], references: &[], checks: None }
}
