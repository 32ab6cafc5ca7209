//! Runs the binary in a temporary directory.

pub mod browser;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use mtqe_engine::checkpoints::{TensorFile, TensorWriter};

pub fn get_repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Starts with a copy of the fixtures: `tiny-xlmr`, `scores.tsv`, `train.tsv` and `trained`.
pub struct Workspace(tempfile::TempDir);

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        copy_directory(&get_repository_root().join("tests/fixtures"), workspace.0.path());
        workspace
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.get_path(name), content).unwrap();
    }

    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.get_path(name)).unwrap()
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read_bytes(name)).unwrap()
    }

    pub fn replace_text(&self, name: &str, from: &str, to: &str) {
        assert!(self.read_text(name).contains(from));
        self.write_file(name, self.read_text(name).replace(from, to));
    }

    /// `arguments` are split at spaces. The process sees no GPU, no hub, and only the workspace's cache.
    pub fn create_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mtqe"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("MTQE_CACHE", self.get_path("cache")).env("HF_HUB_CACHE", self.get_path("hub"));
        command.env("HF_HUB_OFFLINE", "1").env("CUDA_VISIBLE_DEVICES", "").env("MTQE_TOKEN", "");
        command
    }

    /// Standard output and standard error of a run that must succeed.
    pub fn run_mtqe(&self, arguments: &str) -> (String, String) {
        let output = self.create_command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "mtqe {arguments}: {stderr}");
        (stdout, stderr)
    }

    pub fn read_scores(&self, arguments: &str) -> Vec<f32> {
        self.run_mtqe(&format!("score {arguments}")).0.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// The JSON lines that a whole command prints.
    pub fn read_json_lines(&self, command: &str) -> Vec<serde_json::Value> {
        self.run_mtqe(command).0.lines().map(|line| line.parse().unwrap()).collect()
    }

    pub fn read_records(&self, arguments: &str) -> Vec<serde_json::Value> {
        self.read_json_lines(&format!("score {arguments} --format jsonl"))
    }

    /// Asserts a clean failure with no results, whose message has each of `causes`.
    pub fn assert_fails(&self, arguments: &str, causes: &[&str]) {
        let output = self.create_command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "mtqe {arguments}: {}, {message}",
            output.status
        );
        assert!(causes.iter().all(|cause| message.contains(cause)), "mtqe {arguments}: {message}");
        assert!(output.stdout.is_empty());
    }

    /// Every tensor of an f32 safetensors file, by name.
    pub fn read_tensors(&self, name: &str) -> Vec<(String, Vec<usize>, Vec<f32>)> {
        let file = TensorFile::open(&self.get_path(name)).unwrap();
        let mut names = file.tensor_names();
        names.sort();
        let read = |name: String| {
            let shape = file.get_shape(&name).unwrap().to_vec();
            let (_, bytes) = file.get_tensor(&name, &shape).unwrap();
            (name, shape, bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
        };
        names.into_iter().map(read).collect()
    }

    /// Rewrites the tiny model's weights. `keep` may modify a tensor, and returns false to remove it.
    pub fn edit_model(&self, mut keep: impl FnMut(&str, &mut Vec<usize>, &mut Vec<f32>) -> bool) {
        let mut tensors = self.read_tensors("tiny-xlmr/model.safetensors");
        tensors.retain_mut(|(name, shape, values)| keep(name, shape, values));
        self.write_tensors("tiny-xlmr/model.safetensors", &tensors);
    }

    pub fn write_tensors(&self, name: &str, tensors: &[(String, Vec<usize>, Vec<f32>)]) {
        let shapes = tensors.iter().map(|(name, shape, _)| (name.clone(), shape.clone())).collect();
        let mut bytes = Vec::new();
        let mut writer = TensorWriter::write_header(&mut bytes, shapes, ("format", "pt")).unwrap();
        tensors.iter().for_each(|(.., values)| writer.write_values(values).unwrap());
        writer.finish().unwrap();
        self.write_file(name, bytes);
    }
}

fn copy_directory(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_directory(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// Sends SIGINT, as Ctrl-C does.
pub fn send_interrupt(child: &std::process::Child) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
}

pub fn max_abs_difference(a: &[f32], b: &[f32]) -> f32 {
    assert!(a.len() == b.len() && !a.is_empty());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

pub const MODEL: &str = "--model tiny-xlmr --precision f32";

/// `src`, and its translations `a` and `b`.
pub fn create_two_system_workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write_file("src", "Podul este închis.\n\nTrenul a plecat.\nPlouă.\n");
    workspace.write_file("a", "The bridge is closed.\n\nThe train has folded.\nIt \"rains\".\n");
    workspace.write_file("b", "The floor is dark.\nYes\nThe train has left.\nIt \"rains\".\n");
    workspace
}

/// A table of distinct rows.
pub fn generate_table(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(0);
    let row = |row| format!("{row}\tPodul {:x}\tThe bridge {:x}\n", random.u32(..), random.u32(..));
    "id\tsrc\tmt\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

/// Runs `script`, in which `mtqe` is the program.
pub fn run_shell(workspace: &Workspace, script: &str) -> Output {
    let mtqe = workspace.create_command("");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("mtqe() {{ \"$0\" \"$@\"; }}; {script}")]).arg(mtqe.get_program());
    shell.envs(mtqe.get_envs().map(|(key, value)| (key, value.unwrap()))).current_dir(workspace.get_path(""));
    shell.output().unwrap()
}

/// The scores of one translation file of [`create_two_system_workspace`].
pub fn score_system(workspace: &Workspace, system: &str) -> Vec<f32> {
    workspace.read_scores(&format!("-s src -t {system} {MODEL}"))
}

/// A workspace whose COMET and MetricX models have their encoder's files and so need no hub, and the results that
/// `record_large_models.py` recorded.
pub fn create_checkpoint_workspace() -> (Workspace, serde_json::Value) {
    let workspace = Workspace::new();
    let copy_file = |from: &str, to: &str| workspace.write_file(to, workspace.read_bytes(from));
    for model in ["kiwi", "unite", "regression", "kiwi-tags", "xcomet", "kiwi-xl"] {
        let encoder = if matches!(model, "xcomet" | "kiwi-xl") { "xl-encoder" } else { "transquest" };
        copy_file(&format!("comet/{encoder}/config.json"), &format!("comet/{model}/config.json"));
        copy_file("tiny-xlmr/tokenizer.json", &format!("comet/{model}/tokenizer.json"));
    }
    copy_file("comet/metricx/spiece.model", "comet/metricx-safetensors/spiece.model");
    let recorded = workspace.read_text("comet/large_models.json").parse().unwrap();
    (workspace, recorded)
}

/// Within the tolerance of a published implementation in f32.
pub fn assert_close(actual: &[f32], expected: &serde_json::Value, case: &str) {
    let expected: Vec<f32> = serde_json::from_value(expected.clone()).unwrap();
    assert!(expected.iter().any(|value| (value - expected[0]).abs() > 0.005), "{case}: {expected:?}");
    assert!(max_abs_difference(actual, &expected) < 1e-4, "{case}: {actual:?}, expected {expected:?}");
}

/// Sorts the keys of each JSONL record, as `jq -S` does.
pub fn sort_json_keys(lines: &str) -> String {
    let sort_line = |line: &str| {
        let mut record: serde_json::Value = line.parse().unwrap();
        record.sort_all_objects();
        record.to_string() + "\n"
    };
    lines.lines().map(sort_line).collect()
}
