use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::common::{MODEL, generate_table, run_shell};
use crate::common::{Workspace, send_interrupt};

const ROWS: usize = 1500;

/// Contains `in.tsv`, and the empty directories `whole` and `out`.
fn create_workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write_file("in.tsv", generate_table(ROWS));
    ["whole", "out"].iter().for_each(|name| std::fs::create_dir(workspace.get_path(name)).unwrap());
    workspace
}

fn list_file_names(workspace: &Workspace, directory: &str) -> Vec<String> {
    let entries = workspace.get_path(directory).read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_matches_uninterrupted_run(workspace: &Workspace) {
    assert_eq!(list_file_names(workspace, "out"), list_file_names(workspace, "whole"));
    for name in list_file_names(workspace, "whole") {
        assert!(
            workspace.read_bytes(&format!("out/{name}")) == workspace.read_bytes(&format!("whole/{name}")),
            "{name}"
        );
    }
}

fn parse_resumed_row_count(stderr: &str) -> usize {
    stderr.split_once("resuming: ").map_or(0, |(_, rest)| rest.split(' ').next().unwrap().parse().unwrap())
}

fn has_journal_entry(workspace: &Workspace) -> bool {
    let directories = workspace.get_path("out").read_dir().unwrap().flatten();
    let mut journals = directories.filter_map(|entry| entry.path().read_dir().ok()).flatten().flatten();
    journals.any(|journal| std::fs::read(journal.path()).is_ok_and(|entries| entries.contains(&b'\n')))
}

/// `DIR` in `job` is a placeholder for the output directory.
fn kill_twenty_times(job: &str) {
    let (workspace, mut random) = (create_workspace(), fastrand::Rng::with_seed(1));
    let start = Instant::now();
    workspace.run_mtqe(&job.replace("DIR", "whole"));
    let (duration, job, mut kills, mut resumptions) = (start.elapsed(), job.replace("DIR", "out"), 0, 0);
    while kills < 20 || resumptions == 0 && !has_journal_entry(&workspace) {
        let mut child = workspace.create_command(&job).stderr(Stdio::piped()).spawn().unwrap();
        // Startup may take most of a run, so after the random kills one waits for the journal's first entry.
        if kills < 20 {
            std::thread::sleep(duration.mul_f64(random.f64() / 2.0));
        } else {
            while !has_journal_entry(&workspace) && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        child.kill().unwrap();
        let ended = child.wait_with_output().unwrap();
        resumptions += usize::from(parse_resumed_row_count(&String::from_utf8_lossy(&ended.stderr)) > 0);
        // A file that has the name of an output must be complete.
        for name in list_file_names(&workspace, "whole")
            .iter()
            .filter(|name| list_file_names(&workspace, "out").contains(name))
        {
            assert!(
                workspace.read_bytes(&format!("out/{name}"))
                    == workspace.read_bytes(&format!("whole/{name}"))
            );
        }
        match ended.status.code() {
            None => kills += 1,
            Some(code) => assert_eq!(code, 0, "{}", String::from_utf8_lossy(&ended.stderr)),
        }
    }
    assert!(resumptions + parse_resumed_row_count(&workspace.run_mtqe(&job).1) > 0);
    assert_matches_uninterrupted_run(&workspace);
}

#[test]
fn score_output_is_identical_after_random_kills() {
    kill_twenty_times(&format!(
        "score in.tsv {MODEL} --mc-dropout 2 -o DIR/scores.tsv.gz --to_json DIR/all.json"
    ));
}

#[test]
fn filter_output_is_identical_after_random_kills() {
    kill_twenty_times(&format!(
        "filter in.tsv {MODEL} --top 0.3 -o DIR/kept.tsv --rejected DIR/rest.tsv.zst"
    ));
}

#[test]
fn full_disk_is_reported_and_job_resumes() {
    let workspace = create_workspace();
    let job = format!("score in.tsv {MODEL} --skip-checks number -o out/scores.tsv");
    workspace.run_mtqe(&job.replace("out/", "whole/"));
    let stopped = run_shell(&workspace, &format!("ulimit -f 40; mtqe {job}"));
    let stderr = String::from_utf8_lossy(&stopped.stderr);
    assert!(stopped.status.code() == Some(1) && stderr.contains("File too large"), "{stderr}");
    assert_eq!(list_file_names(&workspace, "out"), ["scores.tsv.mtqe-resume"]);
    assert!(parse_resumed_row_count(&workspace.run_mtqe(&job).1) > 200);
    assert_matches_uninterrupted_run(&workspace);
}

#[test]
fn truncated_input_is_reported_and_job_resumes_with_same_settings() {
    let workspace = create_workspace();
    assert!(run_shell(&workspace, "gzip in.tsv").status.success());
    let (job, archive) =
        (format!("score in.tsv.gz {MODEL} -o out/scores.txt"), workspace.read_bytes("in.tsv.gz"));
    workspace.run_mtqe(&job.replace("out/", "whole/"));
    workspace.write_file("in.tsv.gz", &archive[..archive.len() / 4]);
    let streamed = workspace.create_command(&format!("score in.tsv.gz {MODEL}")).output().unwrap();
    let rows = streamed.stdout.lines().count();
    assert!(rows > ROWS / 5 && workspace.read_bytes("whole/scores.txt").starts_with(&streamed.stdout));
    workspace.assert_fails(&job, &["in.tsv.gz, line", "truncated", "progress is kept"]);
    workspace.assert_fails(&job.replace("f32", "int8"), &["starting from the first row"]);
    workspace.assert_fails(&format!("{job} --overlong truncate"), &["starting from the first row"]);
    workspace.write_file("in.tsv.gz", archive);
    assert_eq!(parse_resumed_row_count(&workspace.run_mtqe(&job).1), rows);
    assert_matches_uninterrupted_run(&workspace);
}

const PIPED_JOB: &str = "score - --model tiny-xlmr --precision f32 -o out/scores.txt";

/// Returns a job that has scored `rows` and is blocked on standard input.
fn spawn_blocked_job(workspace: &Workspace, rows: &str) -> Child {
    let mut child =
        workspace.create_command(PIPED_JOB).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    let partial_lines = || {
        let name = list_file_names(workspace, "out").into_iter().find(|name| name.ends_with(".partial"))?;
        Some(std::fs::read(workspace.get_path(&format!("out/{name}"))).ok()?.lines().count())
    };
    while partial_lines() != Some(rows.lines().count() - 1) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    child
}

#[test]
fn concurrent_job_is_rejected_and_changed_rows_are_rescored() {
    let workspace = create_workspace();
    let mut child = spawn_blocked_job(&workspace, &generate_table(10));
    workspace.assert_fails(&PIPED_JOB.replace(" - ", " in.tsv "), &["another job"]);
    let _open_input = child.stdin.take();
    send_interrupt(&child);
    assert!(
        BufReader::new(child.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("progress is kept"))
    );
    assert!(!child.wait().unwrap().success());
    assert_eq!(list_file_names(&workspace, "out"), ["scores.txt.mtqe-resume"]);

    workspace.write_file("in.tsv", generate_table(20).replace("\n6\tPodul", "\n6\tTrenul"));
    let stderr = workspace.run_mtqe(&PIPED_JOB.replace(" - ", " in.tsv ")).1;
    assert!(parse_resumed_row_count(&stderr) == 6 && stderr.contains("line 8 differs"), "{stderr}");
    workspace.run_mtqe(&format!("score in.tsv {MODEL} -o whole/scores.txt"));
    assert_matches_uninterrupted_run(&workspace);
}

#[test]
fn changed_weights_invalidate_journal() {
    let workspace = create_workspace();
    let mut child = spawn_blocked_job(&workspace, &generate_table(10));
    child.kill().and_then(|()| child.wait()).unwrap();
    workspace.edit_model(|name, _, values| {
        values[0] += f32::from(name == "classifier.out_proj.bias");
        true
    });
    workspace.write_file("in.tsv", generate_table(10));
    let stderr = workspace.run_mtqe(&PIPED_JOB.replace(" - ", " in.tsv ")).1;
    assert!(
        parse_resumed_row_count(&stderr) == 0 && stderr.contains("starting from the first row"),
        "{stderr}"
    );
}

#[test]
fn changed_model_configuration_changes_signature_and_invalidates_journal() {
    let truncation = |tokens| format!(r#""mtqe": {{"format_version": 1, "truncate_at": {tokens}}}"#);
    let workspace = create_workspace();
    let config = "tiny-xlmr/config.json";
    workspace.replace_text(config, r#""model_type""#, &format!(r#"{}, "model_type""#, truncation(100)));
    let mut row_counts = 50..;
    // Standard input is not validated in advance, so each run journals its valid rows, and then fails.
    let mut run_failing_job = || {
        workspace.write_file("in.tsv", generate_table(row_counts.next().unwrap()) + "one\tcell\ttoo\tmany\n");
        let mut command =
            workspace.create_command(&format!("{PIPED_JOB} --mc-dropout 2 --overlong truncate"));
        let output =
            command.stdin(std::fs::File::open(workspace.get_path("in.tsv")).unwrap()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        let signature = stderr.lines().find(|line| line.contains("signature: ")).expect(&stderr).to_owned();
        (signature, parse_resumed_row_count(&stderr))
    };
    let (mut signature, _) = run_failing_job();
    assert_eq!(run_failing_job(), (signature.clone(), 50));
    for (old, new) in [
        (r#""hidden_dropout_prob": 0.1"#, r#""hidden_dropout_prob": 0.3"#),
        (r#""attention_probs_dropout_prob": 0.1"#, r#""attention_probs_dropout_prob": 0.3"#),
        (r#""classifier_dropout": null"#, r#""classifier_dropout": 0.5"#),
        (r#""pad_token_id": 1"#, r#""pad_token_id": 0"#),
        (&truncation(100), &truncation(12)),
    ] {
        workspace.replace_text(config, old, new);
        let (new_signature, resumed_row_count) = run_failing_job();
        assert!(new_signature != signature && resumed_row_count == 0, "{new}: {new_signature}");
        signature = new_signature;
    }
}
