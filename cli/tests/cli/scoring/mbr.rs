//! `mtqe rank --mbr`, against the recorded results of `comet-mbr`.

use serde_json::{Value, json};

use crate::common::{Workspace, assert_close, create_checkpoint_workspace};

const MBR: &str = "--mbr --model comet/regression --precision f32 --skip-checks all";
const FILES: &str = "-s sources.txt -t candidates.txt --candidates 6";

fn join_lines(texts: &Value) -> String {
    texts.as_array().unwrap().iter().map(|text| format!("{}\n", text.as_str().unwrap())).collect()
}

fn create_workspace() -> (Workspace, Value) {
    let (workspace, mut recorded) = create_checkpoint_workspace();
    for name in ["sources", "candidates"] {
        workspace.write_file(&format!("{name}.txt"), join_lines(&recorded["mbr"][name]));
    }
    (workspace, recorded["mbr"].take())
}

#[test]
fn choices_and_utilities_match_comet() {
    let (workspace, recorded) = create_workspace();
    assert_eq!(workspace.run_mtqe(&format!("rank {FILES} {MBR}")).0, join_lines(&recorded["choices"]));
    let records = workspace.read_json_lines(&format!("rank {FILES} {MBR} --format jsonl --threads 1"));
    let scores: Vec<f32> = records.iter().map(|record| record["score"].as_f64().unwrap() as f32).collect();
    let utilities: Vec<Vec<f32>> = serde_json::from_value(recorded["utilities"].clone()).unwrap();
    assert_close(
        &scores,
        &utilities.into_iter().map(|row| row.into_iter().fold(f32::MIN, f32::max)).collect(),
        "utilities",
    );

    assert_ne!(recorded["pruned_choices"], recorded["choices"]);
    let (choices, stderr) =
        workspace.run_mtqe(&format!("rank {FILES} {MBR} --top-k 3 --qe-model comet/kiwi"));
    assert_eq!(choices, join_lines(&recorded["pruned_choices"]));
    assert!(stderr.contains("|mbr:yes|top-k:3|qe:model:"), "{stderr}");
}

#[test]
fn table_rows_are_grouped_and_keep_their_fields() {
    let (workspace, recorded) = create_workspace();
    let format_row = |index: usize| {
        format!(
            "{}\n",
            json!({ "id": index, "src": recorded["sources"][index / 6], "mt": recorded["candidates"][index] })
        )
    };
    workspace.write_file("consecutive.jsonl", (0..36).map(format_row).collect::<String>());
    workspace.write_file(
        "interleaved.jsonl",
        (0..36).map(|index| format_row(index % 6 * 6 + index / 6)).collect::<String>(),
    );
    for input in ["consecutive.jsonl --candidates 6", "interleaved.jsonl"] {
        let records = workspace.read_json_lines(&format!("rank {input} {MBR} --format jsonl"));
        assert_eq!(Value::from_iter(records.iter().map(|record| record["mt"].clone())), recorded["choices"]);
        for (source_index, record) in records.iter().enumerate() {
            assert_eq!(
                record["id"],
                6 * source_index as u64 + record["best_candidate"].as_u64().unwrap() - 1
            );
        }
    }
    workspace.assert_fails(
        &format!("rank consecutive.jsonl --candidates 4 {MBR} -o out.txt"),
        &["has 2 consecutive rows"],
    );
}

#[test]
fn model_must_encode_sentences_separately_and_read_a_reference() {
    let (workspace, _) = create_workspace();
    workspace.assert_fails(
        &format!("rank {FILES} --mbr --model comet/unite"),
        &["MBR needs", "regression_metric"],
    );
    workspace.assert_fails(
        &format!("rank {FILES} {MBR} --top-k 2 --qe-model comet/regression"),
        &["--qe-model must score without"],
    );
}

#[test]
fn pruning_keeps_a_candidate_in_the_inferred_language() {
    let (workspace, _) = create_workspace();
    let create_rows = |index: usize| {
        let source = format!("Trenul numărul {index} a plecat din gară cu o întârziere foarte mare.");
        let english = format!("The train number {index} left the station with a very long delay");
        let german =
            format!("Der Zug Nummer {index} hat den Bahnhof mit einer sehr großen Verspätung verlassen.");
        [german, format!("{english}."), format!("{english} today."), format!("{english} again.")]
            .map(|mt| format!("{source}\t{mt}\n"))
            .concat()
    };
    workspace.write_file("rows.tsv", "src\tmt\n".to_owned() + &(10..30).map(create_rows).collect::<String>());
    for qe_model in ["kiwi", "metricx"] {
        let flags =
            format!("--mbr --model comet/regression --precision f32 --top-k 1 --qe-model comet/{qe_model}");
        let records = workspace.read_json_lines(&format!("rank rows.tsv {flags} --format jsonl"));
        assert!(
            records.len() == 20
                && records.iter().all(|record| record["score"].is_number() && record["best_candidate"] != 1)
        );
    }
}
