use serde_json::Value;

use crate::common::{assert_close, create_checkpoint_workspace, max_abs_difference};

#[test]
fn reference_is_used_as_model_requires() {
    let (workspace, _) = create_checkpoint_workspace();
    let recorded: Value = workspace.read_text("comet/scores.json").parse().unwrap();
    let sides = ["src", "mt", "ref"].map(|side| workspace.read_text(&format!("comet/{side}.txt")));
    let rows = sides[0].lines().zip(sides[1].lines()).zip(sides[2].lines());
    let row =
        |((src, mt), human)| serde_json::json!({"src": src, "mt": mt, "reference": human}).to_string() + "\n";
    workspace.write_file("rows.jsonl", rows.map(row).collect::<String>());
    let files = "-s comet/src.txt -t comet/mt.txt";
    let with_reference = &*format!("{files} -r comet/ref.txt");
    for (case, input) in [
        ("kiwi", with_reference),
        ("unite", "rows.jsonl"),
        ("unite+ref", with_reference),
        ("unite+ref", "rows.jsonl --ref-column reference"),
        ("regression+ref", "rows.jsonl"),
    ] {
        let model = case.trim_end_matches("+ref");
        let (out, stderr) = workspace
            .run_mtqe(&format!("score {input} --model comet/{model} --precision f32 --overlong truncate"));
        let actual: Vec<f32> = out.lines().map(|line| line.parse().unwrap()).collect();
        let expected: Vec<f32> = serde_json::from_value(recorded[case].clone()).unwrap();
        assert!(max_abs_difference(&actual, &expected) < 2e-5, "{case}: {input}");
        assert_eq!(stderr.contains("|reference:yes"), case != model, "{stderr}");
    }
    workspace.assert_fails(&format!("score {files} --model comet/regression --precision f32"), &["give -r"]);
    workspace
        .assert_fails("score train.tsv --model comet/regression --precision f32", &["no reference column"]);
}

#[test]
fn several_references_give_the_mean_score() {
    let (workspace, _) = create_checkpoint_workspace();
    for model in ["regression", "unite", "metricx"] {
        let command = format!("-s comet/src.txt -t comet/mt.txt --model comet/{model} --precision f32 -r");
        let [first, second, both] = ["comet/ref.txt", "comet/src.txt", "comet/ref.txt comet/src.txt"]
            .map(|references| workspace.read_scores(&format!("{command} {references}")));
        assert_close(&both, &first.iter().zip(second).map(|(a, b)| (a + b) / 2.0).collect(), model);
    }
    workspace.write_file("two.tsv", "src\tmt\ta\tb\nthe city\tDa.\tthe\tcity\n");
    let command = "two.tsv --model comet/regression --precision f32";
    let [first, second, both] = ["--ref-column a", "--ref-column b", "--ref-column a --ref-column b"]
        .map(|flags| workspace.read_scores(&format!("{command} {flags}"))[0]);
    assert!(first != second && (both - (first + second) / 2.0).abs() < 2e-6);
}

#[test]
fn context_is_encoded_but_not_pooled() {
    let (workspace, recorded) = create_checkpoint_workspace();
    let rows = recorded["context"]["rows"].as_array().unwrap();
    workspace.write_file("context.jsonl", rows.iter().map(|row| row.to_string() + "\n").collect::<String>());
    let flags = "--enable-context --format plain --precision f32 --model";
    assert_close(
        &workspace.read_scores(&format!("context.jsonl {flags} comet/regression --overlong truncate")),
        &recorded["context"]["scores"],
        "context",
    );
    workspace.assert_fails(
        &format!("score context.jsonl {flags} comet/kiwi"),
        &["context needs", "average pooling"],
    );

    // The earliest context is dropped, and never the sentence.
    let long_context = "the city ".repeat(300);
    workspace.write_file(
        "long.tsv",
        format!("src\tmt\tref\n{long_context}</s> Da. </s> the\tDa.\tthe\nDa. </s> the\tDa.\tthe\n"),
    );
    let scores = workspace.read_scores(&format!("long.tsv {flags} comet/regression"));
    assert_eq!(scores[0], scores[1]);
}
