//! `mtqe train` on a tiny XLM-R, against a run recorded from PyTorch.

mod brain;
mod direction;
mod distillation;
mod heads;
mod kept_heads;
mod missing_labels;
mod published_layouts;
mod tasks;
mod train_sets;

use std::process::{Child, Stdio};
use std::time::Duration;

use crate::common::{Workspace, get_repository_root, max_abs_difference};
use mtqe_trainer::{RecipeBuilder, Task};
use serde_json::Value;

const TRAIN: &str = "train --task da --encoder tiny-xlmr --train train.tsv";

fn format_settings(settings: &str) -> String {
    settings.split_whitespace().map(|setting| format!(" --set {setting}")).collect()
}

fn read_logged_values(workspace: &Workspace, run: &str, event: &str, key: &str) -> Vec<f32> {
    let records = workspace.read_text(&format!("{run}/log.jsonl"));
    let records = records.lines().map(|line| line.parse::<Value>().unwrap());
    records
        .filter(|record| record["event"] == event)
        .map(|record| record[key].as_f64().unwrap() as f32)
        .collect()
}

/// The values of `key`, or the `p_bad` of each of its words.
fn collect_values(records: &[Value], key: &str) -> Vec<f32> {
    let values = records.iter().flat_map(|record| match record[key].as_array() {
        Some(words) => words.iter().map(|word| &word["p_bad"]).collect(),
        None => vec![&record[key]],
    });
    values.map(|value| value.as_f64().unwrap() as f32).collect()
}

/// The settings of `tests/fixtures/record.py`.
const REFERENCE_SETTINGS: &str = "precision=f32 dropout=0 learning_rate=1e-3 schedule=constant warmup=0 epsilon=1e-6 \
                        weight_decay=0.01 standardize_labels=false";

#[test]
fn twenty_steps_match_pytorch_with_and_without_gradient_accumulation() {
    let workspace = Workspace::new();
    let losses: Vec<f32> = serde_json::from_slice(&workspace.read_bytes("trained/losses.json")).unwrap();
    for (run, settings) in [("whole", ""), ("parts", "accumulate=3 recompute=true")] {
        workspace.run_mtqe(&format!(
            "{TRAIN} --out {run} --max-steps 20 {} {}",
            format_settings(REFERENCE_SETTINGS),
            format_settings(settings)
        ));
        assert!(max_abs_difference(&read_logged_values(&workspace, run, "step", "loss"), &losses) < 1e-4);
        let [actual, expected] = [run, "trained"]
            .map(|directory| workspace.read_tensors(&format!("{directory}/model.safetensors")));
        assert_eq!(actual.len(), expected.len());
        for ((name, shape, actual), (expected_name, expected_shape, expected)) in actual.iter().zip(&expected)
        {
            assert_eq!((name, shape), (expected_name, expected_shape));
            assert!(max_abs_difference(actual, expected) < 1e-4, "{name}");
        }
    }
}

#[test]
fn weights_are_bit_identical_across_threads_and_recomputation() {
    let workspace = Workspace::new();
    for (run, settings) in [("one", "threads=1"), ("other", "threads=3 recompute=true")] {
        workspace.run_mtqe(&format!("{TRAIN} --out {run} --max-steps 4 {}", format_settings(settings)));
    }
    assert!(workspace.read_bytes("one/model.safetensors") == workspace.read_bytes("other/model.safetensors"));
}

fn start_and_wait_for_step(workspace: &Workspace, arguments: &str, step: usize) -> Child {
    let mut child = workspace.create_command(arguments).stderr(Stdio::null()).spawn().unwrap();
    while std::fs::read_to_string(workspace.get_path("stopped/log.jsonl")).unwrap_or_default().lines().count()
        < step
    {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before it could be stopped");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

#[cfg(unix)]
#[test]
fn resume_after_kill_or_interrupt_is_bit_identical() {
    let workspace = Workspace::new();
    let settings =
        format_settings("batch_size=3 learning_rate=1e-3 weight_decay=0.1 eval_every=7 patience=0");
    let run = format!("{TRAIN} --dev train.tsv --max-steps 600 {settings}");
    workspace.run_mtqe(&format!("{run} --out whole"));
    let frequent_checkpoints = format!("{run} --out stopped --resume --set checkpoint_minutes=0.0002");
    for step in [1, 20, 45] {
        let mut child = start_and_wait_for_step(&workspace, &frequent_checkpoints, step);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let mut child = start_and_wait_for_step(&workspace, &format!("{run} --out stopped --resume"), 250);
    crate::common::send_interrupt(&child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let steps_done = read_logged_values(&workspace, "stopped", "step", "step").len();
    assert!(
        workspace
            .run_mtqe("train --resume --out stopped")
            .1
            .contains(&format!("resuming after step {steps_done}"))
    );

    assert!(
        workspace.read_bytes("stopped/model.safetensors") == workspace.read_bytes("whole/model.safetensors")
    );
    assert!(
        workspace.read_tensors("stopped/checkpoint.safetensors")
            == workspace.read_tensors("whole/checkpoint.safetensors")
    );
    assert_eq!(
        read_logged_values(&workspace, "stopped", "step", "loss"),
        read_logged_values(&workspace, "whole", "step", "loss")
    );
}

#[test]
fn training_fits_labels_of_any_range_and_saves_best_model() {
    let workspace = Workspace::new();
    let rows = [("a good day", 95.0), ("the city", 20.0), ("water is wet", 60.0), ("no", 75.0)];
    let table: String = rows.iter().map(|(text, label)| format!("{text};{text}!;{label}\r\n")).collect();
    workspace.write_file("own.csv", format!("Source;Translation;Score\r\n{table}"));
    let settings = format_settings("learning_rate=2e-3 dropout=0 epochs=60 patience=0");
    let stderr = workspace
        .run_mtqe(&format!("train --encoder tiny-xlmr --train own.csv --dev own.csv --out run {settings}"))
        .1;
    assert!(
        max_abs_difference(&workspace.read_scores("own.csv --model run"), &rows.map(|(_, label)| label))
            < 5.0
    );
    let best = read_logged_values(&workspace, "run", "dev", "pearson").into_iter().fold(f32::MIN, f32::max);
    assert!(stderr.lines().last().unwrap().ends_with(&format!("{best:.4}")), "{stderr}");
    assert!(workspace.read_text("run/curves.svg").contains("Dev Pearson"));
}

#[test]
fn early_stopping_triggers_after_patience_evaluations() {
    let workspace = Workspace::new();
    let settings = format_settings("learning_rate=0 eval_every=2 patience=3");
    let stderr =
        workspace.run_mtqe(&format!("{TRAIN} --dev train.tsv --out run --max-steps 50 {settings}")).1;
    assert!(stderr.contains("stopped at step 6") && stderr.contains("model of step 0"), "{stderr}");
}

#[test]
fn frozen_layers_are_unchanged_and_head_uses_head_learning_rate() {
    let workspace = Workspace::new();
    let changed = |run: &str, settings| {
        workspace.run_mtqe(&format!(
            "{TRAIN} --out {run} --max-steps 2 --set standardize_labels=false {}",
            format_settings(settings)
        ));
        let [before, after] = ["tiny-xlmr", run]
            .map(|directory| workspace.read_tensors(&format!("{directory}/model.safetensors")));
        before.into_iter().zip(after).filter(|(a, b)| a != b).map(|(a, _)| a.0).collect::<Vec<_>>()
    };
    let top = changed("top", "freeze_layers=2");
    assert!(
        top.len() > 10 && top.iter().all(|name| name.contains("layer.2.") || name.starts_with("classifier"))
    );
    let head = changed("head", "learning_rate=0 head_learning_rate=1e-3");
    assert!(head.len() == 4 && head.iter().all(|name| name.starts_with("classifier")));
}

#[test]
fn lora_adapter_is_small_and_matches_merged_model() {
    let workspace = Workspace::new();
    let run = format!(
        "{TRAIN} --max-steps 30 {}",
        format_settings(
            "lora_rank=2 learning_rate=1e-2 head_learning_rate=0 dropout=0 standardize_labels=false"
        )
    );
    workspace
        .run_mtqe(&format!("{run} --out adapter --dev train.tsv --set precision=f32 --set eval_every=30"));
    workspace.run_mtqe(&format!("{run} --out merged --set precision=f32 --set lora_merge=true"));
    assert!(
        workspace.read_bytes("adapter/adapter.safetensors").len()
            < workspace.read_bytes("merged/model.safetensors").len() / 5
    );
    let [adapter, merged] = ["adapter", "merged"]
        .map(|model| workspace.read_scores(&format!("train.tsv --model {model} --precision f32")));
    assert!(max_abs_difference(&adapter, &merged) < 1e-5);
    let labels = workspace.read_text("train.tsv");
    let labels: Vec<f32> =
        labels.lines().skip(1).map(|line| line.rsplit('\t').next().unwrap().parse().unwrap()).collect();
    assert!(max_abs_difference(&adapter, &labels) < 0.3);
}

#[test]
fn training_initializes_score_head_on_bare_encoder() {
    let workspace = Workspace::new();
    workspace.edit_model(|name, _, _| !name.starts_with("classifier"));
    workspace.run_mtqe(&format!("{TRAIN} --out run --max-steps 30 --set learning_rate=3e-3"));
    let losses = read_logged_values(&workspace, "run", "step", "loss");
    assert!(losses[29] < 0.7 * losses[0], "{losses:?}");
    assert_eq!(workspace.read_scores("train.tsv --model run").len(), 8);
}

#[test]
fn non_finite_loss_reports_rows_and_keeps_checkpoint_valid() {
    let workspace = Workspace::new();
    workspace.write_file("train.tsv", workspace.read_text("train.tsv") + "huge\tlabel\t1e30\n");
    let run = format!(
        "{TRAIN} --out run {}",
        format_settings("standardize_labels=false batch_size=1 checkpoint_minutes=0 seed=1")
    );
    workspace.assert_fails(&run, &["loss is not finite at step", "train.tsv line 10;"]);
    let checkpoint = workspace.read_tensors("run/checkpoint.safetensors");
    assert!(
        !checkpoint.is_empty()
            && checkpoint.iter().flat_map(|tensor| &tensor.2).all(|value| value.is_finite())
    );
}

#[test]
fn output_directory_is_not_replaced_without_overwrite() {
    let workspace = Workspace::new();
    let run = format!("{TRAIN} --max-steps 1 --out run");
    workspace.run_mtqe(&run);
    workspace.write_file("run/notes.txt", "mine");
    let model = workspace.read_bytes("run/model.safetensors");
    workspace.assert_fails(&run, &["not empty"]);
    workspace.assert_fails(&format!("{run} --resume --set seed=5"), &["seed differs"]);
    workspace.assert_fails(&format!("{TRAIN} --out trained --overwrite"), &["no training run"]);
    workspace.write_file("train.tsv", workspace.read_text("train.tsv") + "one\tmore\t0.5\n");
    workspace.assert_fails(&format!("{run} --resume"), &["the data has changed"]);
    std::fs::remove_file(workspace.get_path("run/checkpoint.safetensors")).unwrap();
    workspace.assert_fails(&format!("{run} --resume"), &["no checkpoint"]);
    assert!(workspace.read_bytes("run/model.safetensors") == model);
    workspace.run_mtqe(&format!("{run} --overwrite"));
    assert!(
        workspace.read_bytes("run/model.safetensors") != model
            && workspace.read_text("run/notes.txt") == "mine"
    );
}

#[test]
fn invalid_settings_or_data_fail_before_output_directory_is_created() {
    let workspace = Workspace::new();
    workspace.write_file("recipe.toml", "encoder = 'tiny-xlmr'\ntrain = ['train.tsv']\nlearning_rat = 1\n");
    workspace.assert_fails("train recipe.toml --out run", &["recipe.toml", "line 3", "learning_rat"]);
    for (setting, cause) in [
        ("epoch=2", "unknown key `epoch`"),
        ("batch_size=0", "batch_size"),
        ("warmup=100", "warmup is 100; expected a fraction"),
        ("freeze_layers=4", "3 layers"),
    ] {
        workspace.assert_fails(&format!("{TRAIN} --out run --set {setting}"), &[cause]);
    }
    workspace.write_file("bad.tsv", "src\tmt\tscore\none\teins\t0.5\ntwo\tzwei\tgood\n");
    workspace
        .assert_fails("train --encoder tiny-xlmr --train bad.tsv --out run", &["bad.tsv, line 3", "good"]);
    assert!(!workspace.get_path("run").exists());
}

#[test]
fn resume_accepts_different_run_length() {
    let workspace = Workspace::new();
    let mut child = start_and_wait_for_step(
        &workspace,
        &format!("{TRAIN} --out stopped --max-steps 99999 --set checkpoint_minutes=0"),
        3,
    );
    child.kill().unwrap();
    child.wait().unwrap();
    workspace.run_mtqe("train --resume --out stopped --max-steps 1");
    assert_eq!(workspace.read_scores("train.tsv --model stopped").len(), 8);

    workspace.run_mtqe(&format!("{TRAIN} --out run --max-steps 1"));
    assert!(workspace.run_mtqe("train --resume --out run --set epochs=4").1.contains("model of step 4"));
}

#[test]
fn finetune_keeps_score_sign_with_few_opposite_labels() {
    let workspace = Workspace::new();
    workspace.write_file("few.tsv", "src\tmt\tscore\none\teins\t1\nthe city\tno\t2\n");
    workspace.write_file("wef.tsv", "src\tmt\tscore\none\teins\t2\nthe city\tno\t1\n");
    let [one, other] = ["few", "wef"].map(|name| {
        workspace.run_mtqe(&format!(
            "train --encoder tiny-xlmr --train {name}.tsv --out {name} --set learning_rate=0"
        ));
        workspace.read_scores(&format!("train.tsv --model {name}"))
    });
    assert!(max_abs_difference(&one, &other) < 1e-4 && one[0] != one[1]);
}

#[test]
fn divergence_on_last_step_saves_no_model() {
    let workspace = Workspace::new();
    workspace.assert_fails(
        &format!("{TRAIN} --out run --max-steps 1 --set learning_rate=1e30"),
        &["not finite after step 1"],
    );
    assert!(!workspace.get_path("run/model.safetensors").exists());
}

#[test]
fn adapter_base_is_not_overwritten_and_is_verified() {
    let workspace = Workspace::new();
    let merged = format!("{TRAIN} --out base {}", format_settings("lora_rank=2 lora_merge=true"));
    workspace.run_mtqe(&merged);
    workspace.run_mtqe("train --encoder base --train train.tsv --out adapter --set lora_rank=2");
    workspace.assert_fails(
        "train --encoder adapter --train train.tsv --out base --overwrite",
        &["weights of the encoder"],
    );
    workspace.read_scores("train.tsv --model adapter");
    workspace.run_mtqe(&format!("{merged} --overwrite --set seed=5"));
    workspace.assert_fails("score train.tsv --model adapter", &["no longer those that it was trained on"]);
}

#[test]
fn predicted_score_column_is_not_read_as_label() {
    let workspace = Workspace::new();
    workspace.run_mtqe("score train.tsv --model tiny-xlmr -o scored.tsv");
    for (run, settings) in [("given", "train=train.tsv label_column=3"), ("scored", "train=scored.tsv")] {
        workspace.run_mtqe(&format!("train --encoder tiny-xlmr --out {run} {}", format_settings(settings)));
    }
    assert!(
        workspace.read_bytes("given/model.safetensors") == workspace.read_bytes("scored/model.safetensors")
    );
}

#[test]
fn insufficient_memory_fails_before_training() {
    let workspace = Workspace::new();
    workspace.replace_text("tiny-xlmr/config.json", "\"hidden_size\": 32", "\"hidden_size\": 16384");
    workspace.replace_text("tiny-xlmr/config.json", "\"num_hidden_layers\": 3", "\"num_hidden_layers\": 256");
    workspace.assert_fails(&format!("{TRAIN} --out run"), &["this run needs", "GB is free"]);
    assert!(!workspace.get_path("run").exists());
}

/// `format-1` is a run of two steps that release 0.1.0 wrote, without its tokenizer. It must never be regenerated.
#[test]
fn format_1_adapter_loads_and_checkpoint_resumes() {
    let workspace = Workspace::new();
    workspace.write_file("format-1/tokenizer.json", workspace.read_bytes("tiny-xlmr/tokenizer.json"));
    let recorded =
        |name| workspace.read_text(name).lines().map(|line| line.parse().unwrap()).collect::<Vec<f32>>();
    let scores = || workspace.read_scores("train.tsv --model format-1 --precision f32");
    assert!(max_abs_difference(&scores(), &recorded("format-1/scores-at-step-2.txt")) < 1e-4);
    assert!(
        workspace.run_mtqe("train --resume --out format-1 --max-steps 4").1.contains("resuming after step 2")
    );
    assert!(max_abs_difference(&scores(), &recorded("format-1/scores-at-step-4.txt")) < 1e-4);
}

/// `format-2` holds every head, as a small adapter. It must never be regenerated.
#[test]
fn format_2_small_adapter_loads() {
    let workspace = Workspace::new();
    let values = |text: &str| -> Vec<f32> {
        text.split([':', ',', '}']).filter_map(|cell| cell.parse().ok()).collect()
    };
    let actual = workspace
        .run_mtqe(
            "score -s heads/edits.src -t heads/edits.mt --model format-2 --precision f32 --format jsonl",
        )
        .0;
    assert!(
        max_abs_difference(&values(&actual), &values(&workspace.read_text("format-2/records.jsonl"))) < 1e-4
    );
}

#[test]
fn small_adapter_approximates_full_adapter() {
    let workspace = Workspace::new();
    workspace
        .run_mtqe(&format!("{TRAIN} --set lora_rank=8 --set learning_rate=3e-3 --max-steps 20 --out run"));
    workspace.run_mtqe("convert --model run --small-adapter -o small");
    workspace.run_mtqe("convert --model small --small-adapter -o again");
    let [full, small, again] = ["run", "small", "again"]
        .map(|model| workspace.read_scores(&format!("train.tsv --model {model} --precision f32")));
    // The tiny model's random weights are large, so it shows rounding far more than a real one.
    assert!((f32::MIN_POSITIVE..0.04).contains(&max_abs_difference(&full, &small)));
    assert!(max_abs_difference(&small, &again) < 1e-5);
    assert!(
        workspace.read_bytes("small/adapter.safetensors").len()
            < workspace.read_bytes("run/adapter.safetensors").len() / 2
    );
    workspace.assert_fails("convert --model tiny-xlmr --small-adapter -o no", &["not an adapter"]);
}

#[test]
fn int8_training_tracks_f32_and_resumes_bit_identically() {
    let workspace = Workspace::new();
    let train = |precision: &str, rest: &str| {
        let settings = "--set lora_rank=4 --set learning_rate=1e-3 --set schedule=constant --set warmup=0";
        workspace
            .run_mtqe(&format!("{TRAIN} {settings} --set batch_size=32 --set precision={precision} {rest}"));
    };
    train("f32", "--max-steps 8 --out exact");
    train("bf16", "--max-steps 8 --out halved");
    train("int8", "--max-steps 8 --out whole");
    train("int8", "--max-steps 3 --out broken");
    train("int8", "--max-steps 8 --out broken --resume --set recompute=true");
    let [exact, halved, whole, broken] = ["exact", "halved", "whole", "broken"].map(|run| {
        let moments = workspace.read_tensors(&format!("{run}/checkpoint.safetensors"));
        moments.into_iter().flat_map(|(.., values)| values).collect::<Vec<f32>>()
    });
    assert!(whole == broken && whole != exact && whole != halved);
    let [start, exact, whole] = ["tiny-xlmr", "exact", "whole"]
        .map(|model| workspace.read_scores(&format!("train.tsv --model {model} --precision f32")));
    assert!(max_abs_difference(&exact, &whole) < 0.1 * max_abs_difference(&exact, &start));
}

#[test]
fn every_recipe_runs() {
    let workspace = Workspace::new();
    let directories = ["recipes", "recipes/short"]
        .map(|directory| std::fs::read_dir(get_repository_root().join(directory)).unwrap());
    let files: Vec<_> = directories
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    assert!(files.len() > 20);
    for file in files {
        let mut builder = RecipeBuilder::from_file(&file).unwrap();
        let is_brain = file.file_name().unwrap().to_str().unwrap().starts_with("brain");
        (!is_brain).then(|| builder.set_value("train", "train.tsv").unwrap());
        let recipe = builder.build().unwrap();
        let data = match recipe.model.task[0] {
            Task::Da if recipe.model.task.len() > 1 => "train.tsv heads/edits heads/critical.tsv ",
            Task::Da if recipe.model.multitask => "train.tsv heads/edits",
            Task::Da => "train.tsv",
            Task::PostEdit | Task::Mlm | Task::Expert => "heads/edits",
            Task::Critical => "heads/critical.tsv",
        };
        let amt = if recipe.inputs.train_amt.is_empty() {
            ""
        } else {
            "--amt heads/amt.txt --dev-amt heads/amt.txt"
        };
        let mut flags = format!("--dev {data} {amt} --set train_raw=[] --set freeze_layers=0");
        flags += if is_brain { " --encoder brain" } else { " --encoder tiny-xlmr" };
        for (is_required, extra_flags) in [
            (recipe.model.task != [Task::Expert], &*format!(" --train {data}")),
            (
                !recipe.inputs.corpus_src.is_empty(),
                " --corpus-src heads/edits.src --corpus-tgt heads/edits.pe",
            ),
            (recipe.inputs.teacher.is_some(), " --set teacher=format-2"),
        ] {
            flags += if is_required { extra_flags } else { "" };
        }
        let run = workspace
            .create_command(&format!("train {flags} --max-steps 1 --out run --overwrite"))
            .arg(&file)
            .output()
            .unwrap();
        let stderr = String::from_utf8(run.stderr).unwrap();
        assert!(stderr.contains("finished at step 1"), "{}: {stderr}", file.display());
    }
}

#[test]
fn recipe_extends_parent_and_rejects_cycle() {
    let workspace = Workspace::new();
    workspace.write_file(
        "heads/parent.toml",
        "encoder = 'tiny-xlmr'\ntrain = 'train.tsv'\nmax_steps = 9\nbatch_size = 2",
    );
    workspace.write_file("heads/child.toml", "extends = 'parent.toml'\nepochs = 1");
    assert!(workspace.run_mtqe("train heads/child.toml --out run").1.contains("finished at step 4"));
    workspace.write_file("heads/parent.toml", "extends = 'child.toml'");
    workspace.assert_fails("train heads/child.toml --out other", &["cycle"]);
}

/// The tiny XLM-R as a bare `BertModel`: no name prefix, no unused position rows, and a second token type.
fn rewrite_model_as_bert(workspace: &Workspace) {
    let mut tensors = workspace.read_tensors("tiny-xlmr/model.safetensors");
    for (name, shape, values) in &mut tensors {
        *name = name.trim_start_matches("roberta.").into();
        if name.contains("position_embeddings") {
            shape[0] -= 2;
            values.drain(..2 * shape[1]);
        } else if name.contains("token_type_embeddings") {
            shape[0] = 2;
            values.resize(2 * shape[1], 9.0);
        }
    }
    workspace.write_tensors("tiny-xlmr/model.safetensors", &tensors);
    for (from, to) in [
        (r#""xlm-roberta""#, r#""bert""#),
        (r#"embeddings": 130"#, r#"embeddings": 128"#),
        (r#""pad_token_id": 1"#, r#""pad_token_id": 0"#),
        (r#""type_vocab_size": 1"#, r#""type_vocab_size": 2"#),
    ] {
        workspace.replace_text("tiny-xlmr/config.json", from, to);
    }
}

#[test]
fn bert_encoder_scores_trains_and_converts_like_equivalent_xlmr() {
    let [xlmr_scores, bert_scores] = [false, true].map(|is_bert| {
        let workspace = Workspace::new();
        if is_bert {
            rewrite_model_as_bert(&workspace);
        }
        workspace.run_mtqe(&format!(
            "{TRAIN} --out full --max-steps 2 {}",
            format_settings("precision=f32 dropout=0")
        ));
        workspace.run_mtqe(&format!(
            "{TRAIN} --out lora --max-steps 2 {}",
            format_settings("precision=f32 dropout=0 lora_rank=4")
        ));
        workspace.run_mtqe("convert --model lora --out merged");
        workspace.run_mtqe("convert --model lora --out small --small-adapter");
        assert_eq!(workspace.read_text("full/config.json").contains("BertModel"), is_bert);
        ["tiny-xlmr", "full", "lora", "merged", "small"]
            .map(|model| workspace.read_scores(&format!("scores.tsv --model {model} --precision f32")))
    });
    assert_eq!(bert_scores[0], xlmr_scores[0]);
    assert!(max_abs_difference(&bert_scores[1], &xlmr_scores[1]) < 1e-4);
    assert!(bert_scores[1..].iter().all(|trained| *trained != bert_scores[0]));
    assert_eq!(bert_scores[3], bert_scores[2]);
    // The scores have a standard deviation of about 1, and int8 rounds this tiny head coarsely.
    assert!(max_abs_difference(&bert_scores[4], &bert_scores[2]) < 0.2);
}

#[test]
fn built_in_recipes_are_valid() {
    for name in ["small", "base", "large"] {
        for stage in ["", "-cpu", "-cpu-2"] {
            let file = get_repository_root().join(format!("recipes/built-in/{name}{stage}.toml"));
            assert!(!RecipeBuilder::from_file(&file).unwrap().build().unwrap().inputs.train_sets.is_empty());
        }
    }
}
