//! Distillation without `train_sets`: a scorer labels the text of the train files, and its results are cached.

use mtqe_engine::heads::Output;
use mtqe_engine::{Options, Prediction, Request, Scorer};
use mtqe_platform::cache::CacheKey;
use mtqe_platform::hash_bytes;

use super::soft_labels::{ProgressCallback, TeacherInfo, check_fields};
use crate::config::Recipe;
use crate::data::text::TextFile;
use crate::error::{Error, Result};
use crate::validation::get_predicted_values;

/// The rows that are scored and cached together, which bounds the work that an interruption loses.
const ROWS_PER_CHUNK: usize = 1000;

/// Sets each file's `soft_labels` to the predictions of the teacher `name`.
pub fn predict_soft_labels(
    name: &str,
    recipe: &Recipe,
    files: &mut [TextFile],
    report_progress: ProgressCallback,
) -> Result<TeacherInfo> {
    let mut info = None;
    let rows = files.iter().map(|file| file.rows.len()).sum();
    let (mut done, requested) = (0, Output::from_fields(recipe.list_distilled_fields()));
    for pretokenized in [true, false] {
        let options = Options {
            device: recipe.execution.parse_device()?,
            threads: recipe.execution.threads,
            pretokenized,
            raw_heads: true,
            ..Options::default()
        };
        let scorer = Scorer::open(name, &options, &|_| ())?;
        check_fields(scorer.fields(), &requested, files)?;
        info = Some(TeacherInfo {
            model_hash: scorer.model_hash(),
            score_is_effort: scorer.fields().score_is_effort,
        });
        for file in files.iter_mut().filter(|file| file.is_tokenized() == pretokenized) {
            for first_row in (0..file.rows.len()).step_by(ROWS_PER_CHUNK) {
                report_progress(done, rows);
                let chunk = predict_chunk(&scorer, file, first_row, &requested)?;
                done += chunk.len();
                file.soft_labels.extend(chunk);
            }
        }
    }
    Ok(info.expect("the scorer has been opened"))
}

/// Predicts the chunk of `file` that starts at `first_row`.
fn predict_chunk(
    teacher: &Scorer,
    file: &TextFile,
    first_row: usize,
    requested: &[Output],
) -> Result<Vec<Prediction>> {
    let rows = &file.rows[first_row..file.rows.len().min(first_row + ROWS_PER_CHUNK)];
    let texts: Vec<_> = rows.iter().map(|row| (&row.source, &row.translation)).collect();
    let get_amts = |row: usize| {
        file.amts.iter().filter(|_| teacher.needs_amt()).map(|lines| lines[row].clone()).collect()
    };
    let amts: Vec<Vec<String>> = (first_row..first_row + rows.len()).map(get_amts).collect();
    let options = teacher.options();
    let cache_key = format!(
        "{:?}",
        hash_bytes(
            format!("{texts:?}{}{requested:?}{}", options.pretokenized, amts.concat().join("\n")).as_bytes()
        )
    );
    let version = format!("{} {}", teacher.fingerprint(), env!("CARGO_PKG_VERSION"));
    let json = options.cache.get_or_build(
        &CacheKey { kind: "teacher", id: &cache_key, version: &version },
        || {
            let requests: Vec<_> = texts
                .iter()
                .zip(&amts)
                .map(|((source, translation), amts)| Request {
                    source,
                    translation,
                    amts,
                    references: &[],
                    checks: None,
                })
                .collect();
            let locate_error = Error::locate_rejected_row(&file.path, rows, "teacher: ");
            let estimates = teacher.score_requests(&requests).map_err(locate_error)?;
            let lists = estimates
                .iter()
                .flat_map(|estimate| requested.iter().map(|&output| get_predicted_values(estimate, output)));
            Ok::<_, Error>(serde_json::to_vec(&lists.collect::<Vec<_>>()).expect("floats serialize").into())
        },
    )?;
    let lists: Vec<Vec<f32>> = serde_json::from_slice(&json).expect("the cache checks its entries");
    let join = |lists: &[Vec<f32>]| {
        let mut prediction = Prediction::default();
        requested.iter().zip(lists).for_each(|(&output, list)| prediction[output].clone_from(list));
        prediction
    };
    Ok(lists.chunks(requested.len()).map(join).collect())
}
