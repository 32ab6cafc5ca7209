//! `mtqe score`

mod comet_flags;
mod issues;
mod metricx;
mod rating;
mod references;
mod xcomet;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::common::{MODEL, Workspace, max_abs_difference};

const SCORE: &str = "score -s src -t mt --model tiny-xlmr";

fn create_workspace(source: impl AsRef<[u8]>, translation: impl AsRef<[u8]>) -> Workspace {
    let workspace = Workspace::new();
    workspace.write_file("src", source);
    workspace.write_file("mt", translation);
    workspace
}

#[test]
fn score_matches_transformers_on_aligned_files() {
    let table = Workspace::new().read_text("scores.tsv");
    let column = |index| table.lines().skip(1).map(move |line| line.split('\t').nth(index).unwrap());
    let [source, translation] =
        [0, 1].map(|index| column(index).map(|text| format!("{text}\n")).collect::<String>());
    let expected: Vec<f32> = column(2).map(|score| score.parse().unwrap()).collect();
    let actual =
        create_workspace(source, translation).read_scores("-s src -t mt --model tiny-xlmr --precision f32");
    assert!(max_abs_difference(&actual, &expected) < 2e-5);
}

#[test]
fn score_splits_rows_only_at_line_feed() {
    let workspace =
        create_workspace("one\n\nthree\u{2028}more\none", "eins\r\n\r\n</s> <pad>\u{85}\r\neins\r\n");
    let scores = workspace.read_scores("-s src -t mt --model tiny-xlmr");
    assert_eq!((scores.len(), scores[0]), (4, scores[3]));
    assert_eq!(create_workspace("", "").run_mtqe(SCORE).0, "");
}

#[test]
fn score_handles_multiple_systems_and_output_file() {
    let workspace = create_workspace("one\ntwo\n", "eins\nzwei\n");
    let plain = workspace.run_mtqe("score -s src -t mt src --model tiny-xlmr").0;
    assert!(plain.lines().all(|line| line.split('\t').count() == 2) && plain.lines().count() == 2);
    workspace.run_mtqe(&format!("{SCORE} -o out.jsonl"));
    let first: serde_json::Value = workspace.read_text("out.jsonl").lines().next().unwrap().parse().unwrap();
    assert_eq!(first["mt"], "eins");
    assert_eq!(first["score"].as_f64(), plain.split('\t').next().unwrap().parse().ok());
}

#[test]
fn score_rejects_invalid_input_before_writing() {
    let workspace = create_workspace("one\ntwo\nthree\n", "eins\nzwei\n");
    workspace.assert_fails(&format!("{SCORE} -o out.txt"), &["src", "mt", "3", "2"]);
    assert!(!workspace.get_path("out.txt").exists());
    create_workspace("one\ntwo\n", b"eins\nzw\xffei\n").assert_fails(SCORE, &["mt, line 2", "UTF-8"]);
}

#[test]
fn score_counts_or_rejects_overlong_rows() {
    let workspace = create_workspace("short\nlong\n", format!("kurz\n{}\n", "lang ".repeat(500)));
    let (records, stderr) = workspace.run_mtqe(&format!("{SCORE} --format jsonl"));
    let flags: Vec<_> =
        records.lines().map(|line| line.parse::<serde_json::Value>().unwrap()["overlong"] == true).collect();
    assert_eq!(flags, [false, true]);
    assert!(stderr.contains("in windows: 1, the first on line 2"), "{stderr}");
    workspace.assert_fails(&format!("{SCORE} --overlong error -o out.txt"), &["mt, line 2", "limit is 128"]);
    assert!(!workspace.get_path("out.txt").exists());
}

#[test]
fn score_rejects_invalid_models() {
    let fails = |corrupt: &dyn Fn(&Workspace), causes: &[&str]| {
        let workspace = create_workspace("one\n", "eins\n");
        corrupt(&workspace);
        workspace.assert_fails(SCORE, causes);
    };
    let (weights, config) = ("tiny-xlmr/model.safetensors", "tiny-xlmr/config.json");
    fails(&|w| w.write_file(weights, &w.read_bytes(weights)[..50_000]), &["model.safetensors", "corrupt"]);
    fails(&|w| w.write_file(config, "{"), &["config.json", "corrupt"]);
    fails(&|w| w.replace_text(config, "\"xlm-roberta\"", "\"gpt2\""), &["not supported", "gpt2"]);
    fails(&|w| w.replace_text(config, "\"hidden_size\": 32", "\"hidden_size\": 64"), &["shape"]);
    fails(&|w| w.replace_text(config, "\"hidden_size\": 32", "\"hidden_size\": 0"), &["hidden_size is 0"]);
    fails(
        &|w| w.replace_text(config, "\"model_type\"", "\"mtqe\": {\"format_version\": 4}, \"model_type\""),
        &["upgrade"],
    );
    fails(&|w| w.edit_model(|name, _, _| !name.starts_with("classifier")), &["no trained estimator"]);
    fails(
        &|w| w.edit_model(|name, _, _| !name.contains("1.output.dense.bias")),
        &["no tensor", "1.output.dense.bias"],
    );
    fails(&|w| std::fs::remove_file(w.get_path("tiny-xlmr/tokenizer.json")).unwrap(), &["tokenizer.json"]);
    let poison = |name: &str, _: &mut Vec<usize>, values: &mut Vec<f32>| {
        if name.ends_with("0.intermediate.dense.weight") {
            values[5] = f32::NAN;
        }
        true
    };
    fails(&|w| w.edit_model(poison), &["line 1", "not finite"]);
    create_workspace("", "")
        .assert_fails("score -s src -t mt --model ./absent", &["no such model directory"]);
}

#[test]
fn score_rejects_unavailable_device_or_precision() {
    let workspace = create_workspace("one\n", "eins\n");
    workspace.assert_fails(&format!("{SCORE} --device cuda"), &["cannot use cuda:0"]);
    workspace.assert_fails(&format!("{SCORE} --precision f16"), &["cannot score in f16"]);
    assert!(workspace.run_mtqe(SCORE).1.contains("no GPU"));
}

#[test]
fn auto_precision_skips_inaccurate_precision() {
    // Two huge weights on equal inputs cancel in f32, but take all the levels of int8.
    let workspace = create_workspace("one\n", "eins\n");
    workspace.edit_model(|name, shape, values| {
        if name.ends_with("intermediate.dense.weight") {
            values.copy_within(..shape[1], shape[1]);
        } else if name.ends_with("intermediate.dense.bias") {
            values[1] = values[0];
        } else if name.ends_with("output.dense.weight") && !name.contains("attention") {
            values.chunks_mut(shape[1]).enumerate().for_each(|(row, weights)| {
                (weights[0], weights[1]) = (100.0 * row as f32, -100.0 * row as f32);
            });
        }
        true
    });
    for _cold_then_warm in 0..2 {
        let stderr = workspace.run_mtqe(SCORE).1;
        assert!(!stderr.contains("scoring in int8") && stderr.contains("scoring in"), "{stderr}");
    }
}

#[test]
fn score_streams_rows_and_accepts_closed_stdout() {
    let workspace = Workspace::new();
    let mut command = workspace.create_command("score - --model tiny-xlmr");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut answer = String::new();
    writeln!(input, r#"{{"src": "one", "mt": "eins"}}"#).unwrap();
    output.read_line(&mut answer).unwrap();
    answer.trim().parse::<f32>().unwrap();
    drop(output);
    writeln!(input, r#"{{"src": "two", "mt": "zwei"}}"#).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && !String::from_utf8_lossy(&ended.stderr).contains("error"));
}

#[cfg(unix)]
#[test]
fn interrupt_removes_partial_file() {
    let workspace = Workspace::new();
    std::fs::create_dir(workspace.get_path("out")).unwrap();
    let mut command = workspace.create_command("score - --model tiny-xlmr -o out/scores.txt");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (_open_input, mut stderr) =
        (child.stdin.take(), BufReader::new(child.stderr.take().unwrap()).lines());
    assert!(stderr.any(|line| line.unwrap().contains("scoring in")));
    let files = || std::fs::read_dir(workspace.get_path("out")).unwrap().count();
    assert_eq!(files(), 1);
    crate::common::send_interrupt(&child);
    assert!(!child.wait().unwrap().success() && files() == 0);
}

/// The tests have no hub, so the encoder name in the error shows which model was selected.
#[cfg(feature = "built-in")]
#[test]
fn default_model_ignores_directory_of_same_name() {
    let workspace = crate::common::create_two_system_workspace();
    workspace.assert_fails("score -s src -t a --model large", &["FacebookAI/xlm-roberta-large"]);
    std::fs::rename(workspace.get_path("tiny-xlmr"), workspace.get_path("base")).unwrap();
    assert_eq!(workspace.read_scores("-s src -t a --model base --precision f32").len(), 4);
    workspace.assert_fails("score -s src -t a", &["FacebookAI/xlm-roberta-base"]);
    workspace.assert_fails("score -s src -t a --model built-in:huge", &["no built-in model named huge"]);
}

#[test]
fn config_with_fewer_layers_than_weights_is_rejected() {
    let workspace = Workspace::new();
    workspace.replace_text("tiny-xlmr/config.json", r#""num_hidden_layers": 3"#, r#""num_hidden_layers": 2"#);
    workspace.assert_fails("score scores.tsv --model tiny-xlmr", &["layer.2.", "fewer layers"]);
}

#[test]
fn mistyped_model_path_is_not_looked_up_on_hub() {
    let workspace = Workspace::new();
    std::fs::create_dir(workspace.get_path("runs")).unwrap();
    workspace.assert_fails(
        "score scores.tsv --model runs/modle",
        &["runs/modle: no such model directory", "runs/modle@main"],
    );
    workspace.assert_fails("score scores.tsv --model model.ckpt", &["model.ckpt: no such model directory"]);
    workspace.assert_fails("score scores.tsv --model runs/modle@main", &["HF_HUB_OFFLINE"]);
    std::fs::create_dir_all(workspace.get_path("hub/models--runs--cached/snapshots")).unwrap();
    workspace.assert_fails("score scores.tsv --model runs/cached", &["HF_HUB_OFFLINE"]);
}

#[test]
fn score_prints_columns_and_rejects_guessed_ones() {
    let workspace = Workspace::new();
    workspace.write_file("strings.csv", "key,en,fr\nsave,Save your work,Enregistrez votre travail\n");
    workspace.assert_fails(&format!("score strings.csv {MODEL}"), &[r#"--src-column "en" --mt-column "fr""#]);
    let (scores, stderr) =
        workspace.run_mtqe(&format!("score strings.csv {MODEL} --src-column en --mt-column 3"));
    assert_eq!(scores.lines().count(), 1);
    assert!(
        stderr.contains(r#"reading strings.csv: source in column "en", translation in column "fr""#),
        "{stderr}"
    );
}
