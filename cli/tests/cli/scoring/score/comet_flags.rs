use serde_json::Value;

use crate::common::{MODEL, create_two_system_workspace};

#[test]
fn comet_flags_produce_comet_score_output() {
    let workspace = create_two_system_workspace();
    let flags = "--batch_size 8 --gpus 0 --quiet --num_workers 2 --disable_cache --disable_length_batching";
    let (out, stderr) =
        workspace.run_mtqe(&format!("score -s src -t a b {MODEL} {flags} --to_json out.json"));
    let json: Value = workspace.read_text("out.json").parse().unwrap();
    let score = |system: &str, index: usize| json[system][index]["COMET"].as_f64().unwrap();
    let segment = |index| {
        ["a", "b"].map(|name| format!("{name}\tSegment {index}\tscore: {:.4}\n", score(name, index))).concat()
    };
    let mean =
        |name| format!("{name}\tscore: {:.4}\n", (0..4).map(|index| score(name, index)).sum::<f64>() / 4.0);
    let (segments, means) = ((0..4).map(segment).collect::<String>(), mean("a") + &mean("b"));
    assert_eq!((out, stderr.as_str()), (format!("{segments}{means}Predictions saved in: out.json.\n"), ""));
    assert!((score("b", 2) as f32 - workspace.read_scores(&format!("-s src -t b {MODEL}"))[2]).abs() < 1e-6);

    for choice in ["-s src --format comet", "--sources src", "--sources=src --to_json="] {
        assert_eq!(
            workspace.run_mtqe(&format!("score {choice} -t a b {MODEL}")).0,
            segments.clone() + &means
        );
    }
    assert_eq!(workspace.run_mtqe(&format!("score -s src -t a b {MODEL} --only_system")).0, means);
    assert_eq!(workspace.read_scores(&format!("-s src -t a {MODEL} --quiet --format plain")).len(), 4);
}

#[test]
fn comet_json_matches_python_layout_and_keeps_unused_reference() {
    let workspace = create_two_system_workspace();
    workspace.write_file("one", " Plouă \"azi\". \n");
    let stderr = workspace.run_mtqe(&format!("score -s one -t one one -r one {MODEL} --to_json out.json")).1;
    assert!(stderr.contains("reads no reference"), "{stderr}");
    let texts =
        ["src", "mt", "ref"].map(|key| format!("            \"{key}\": \"Plouă \\\"azi\\\".\",\n")).concat();
    let written = workspace.read_text("out.json");
    let score =
        written.strip_prefix(&format!("{{\n    \"one\": [\n        {{\n{texts}            \"COMET\": "));
    let score: f32 = score.unwrap().strip_suffix("\n        }\n    ]\n}").unwrap().parse().unwrap();
    assert!((score - workspace.read_scores(&format!("-s one -t one {MODEL}"))[0]).abs() < 1e-6);
}

#[test]
fn unsupported_comet_flags_are_rejected() {
    let workspace = create_two_system_workspace();
    workspace.assert_fails(&format!("score -d wmt22:en-de -t a {MODEL}"), &["sacrebleu -t"]);
    workspace.assert_fails(&format!("score -s src -t a {MODEL} --enable-context"), &["context needs"]);
    workspace
        .assert_fails(&format!("score -s src -t a {MODEL} --only_system --format tsv"), &["--format comet"]);
    workspace.assert_fails("score -s src -t a --quiet", &["Unbabel/wmt22-comet-da"]);
}

#[test]
fn requested_gpu_that_is_not_used_is_reported_despite_quiet() {
    let workspace = create_two_system_workspace();
    let stderr = workspace.run_mtqe(&format!("score -s src -t a {MODEL} --gpus 1 --quiet")).1;
    assert_eq!(
        stderr.contains("on cpu") && stderr.contains("no GPU"),
        mtqe_kernels::cuda::Cuda::count().is_err(),
        "{stderr}"
    );
}
