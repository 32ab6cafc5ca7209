//! MetricX-24 and sharded checkpoints, against the recorded results of `transformers`.

use serde_json::Value;

use crate::common::{assert_close, create_checkpoint_workspace, sort_json_keys};

#[test]
fn predictions_match_transformers_in_every_checkpoint_format() {
    let (workspace, recorded) = create_checkpoint_workspace();
    workspace.run_mtqe("convert --model comet/metricx -o converted");
    let rows: Vec<Value> =
        workspace.read_text("comet/metricx.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    for model in ["comet/metricx", "comet/metricx-safetensors", "converted"] {
        for (case, flag) in [("metricx", "--qe"), ("metricx+ref", "")] {
            let mut records = workspace.read_json_lines(&format!(
                "score comet/metricx.jsonl --format metricx --model {model} --precision f32 --overlong truncate {flag}"
            ));
            let take_prediction = |record: &mut Value| record.as_object_mut()?.remove("prediction")?.as_f64();
            let scores: Vec<f32> =
                records.iter_mut().map(|record| take_prediction(record).unwrap() as f32).collect();
            assert_close(&scores, &recorded[case]["scores"], &format!("{model} {flag}"));
            assert_eq!(records, rows);
        }
    }
}

#[test]
fn every_job_prefers_a_lower_score() {
    let (workspace, _) = create_checkpoint_workspace();
    let model = "--model comet/metricx --precision f32 --skip-checks all";
    let [first, second] = ["mt", "ref"]
        .map(|side| workspace.read_scores(&format!("-s comet/src.txt -t comet/{side}.txt {model}")));
    let ranked = workspace.read_json_lines(&format!(
        "rank -s comet/src.txt -t comet/mt.txt comet/ref.txt {model} --format jsonl"
    ));
    for (record, (first, second)) in ranked.iter().zip(first.iter().zip(&second)) {
        assert_eq!(record["best_candidate"], if second < first { 2 } else { 1 });
    }

    let limit = first.iter().sum::<f32>() / first.len() as f32;
    workspace.run_mtqe(&format!("score -s comet/src.txt -t comet/mt.txt {model} -o scored.jsonl"));
    let filter_rows =
        |flags| workspace.read_json_lines(&format!("filter scored.jsonl --min-score {limit} {flags}"));
    let kept = filter_rows("--scored --skip-checks all");
    assert!(!kept.is_empty() && kept.iter().all(|record| record["score"].as_f64().unwrap() <= limit.into()));
    assert_eq!(filter_rows(model), kept);
    workspace.run_mtqe("report scored.jsonl --scored -o report.html");
    assert!(workspace.read_text("report.html").contains(r#""measure":"effort""#));

    // Gold quality that agrees with the errors correlates positively.
    let gold = first.iter().map(|score| format!("{}\n", 100.0 - score)).collect::<String>();
    workspace.write_file("gold.txt", gold);
    workspace.run_mtqe(&format!(
        "score -s comet/src.txt -t comet/mt.txt {model} --format metricx --qe -o own.jsonl"
    ));
    workspace
        .run_mtqe(&format!("score -s comet/src.txt -t comet/mt.txt {model} --submission wmt --pair ro-en"));
    for predictions in ["scored.jsonl", "own.jsonl", "wmt/predictions_da.txt"] {
        assert!(
            workspace.run_mtqe(&format!("eval -p {predictions} -g gold.txt")).0.contains(" 1.000"),
            "{predictions}"
        );
    }

    // The direction survives sorted keys, and does not pass to another model's score.
    workspace.write_file("scored.jsonl", sort_json_keys(&workspace.read_text("scored.jsonl")));
    assert_eq!(filter_rows("--scored --skip-checks all"), kept);
    let rescored = workspace.read_records("scored.jsonl --model comet/kiwi --precision f32").remove(0);
    assert!(rescored["lower_is_better"].is_null() && rescored["input_lower_is_better"] == true);
}

#[test]
fn other_t5_models_and_broken_shards_are_rejected() {
    let (workspace, _) = create_checkpoint_workspace();
    let assert_rejected =
        |model: &str, cause| workspace.assert_fails(&format!("score scores.tsv --model {model}"), &[cause]);
    workspace.assert_fails(
        "train --encoder comet/metricx --train train.tsv --out run",
        &["MetricX cannot be trained"],
    );
    let index = "comet/metricx-safetensors/model.safetensors.index.json";
    workspace.replace_text(index, "\"model-00001", "\"../model-00001");
    assert_rejected("comet/metricx-safetensors", "is not a file name");
    workspace.replace_text(index, "\"../model-00001", "\"missing-00001");
    assert_rejected("comet/metricx-safetensors", "missing-00001");
    workspace.replace_text(
        "comet/metricx/config.json",
        "\"score_token_id\": 37",
        "\"score_token_id\": 250089",
    );
    assert_rejected("comet/metricx", "a matrix with a row 250089");
    workspace.replace_text("comet/metricx/config.json", "MT5ForRegression", "MT5ForConditionalGeneration");
    assert_rejected("comet/metricx", "not MetricX-24");
    std::fs::rename(workspace.get_path("comet/metricx"), workspace.get_path("metricx-23-large")).unwrap();
    assert_rejected("metricx-23-large", "it is MetricX-23");
}
