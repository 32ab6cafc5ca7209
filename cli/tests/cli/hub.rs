//! Opening models by name, from a mock hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;
use std::sync::mpsc;
use std::{fs, thread};

use crate::common::{Workspace, create_checkpoint_workspace};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Serves `comet/NAME` as the model `OWNER/NAME`. Returns the result of scoring, and the downloaded files.
fn score_from_hub(workspace: &Workspace, model: &str, claimed_size: Option<u64>) -> (Output, Vec<String>) {
    let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), workspace.get_path("comet"));
    let (endpoint, (sender, downloads)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0);
            let (method, path) = request.trim_end_matches(" HTTP/1.1").split_once(" /").unwrap();
            let [_, name, _, _, file] = path.splitn(5, '/').collect::<Vec<_>>()[..] else { continue };
            let (status, mut body) =
                fs::read(root.join(name).join(file)).map_or((404, Vec::new()), |body| (200, body));
            let size = claimed_size.filter(|_| file.ends_with(".ckpt")).unwrap_or(body.len() as u64);
            if method == "GET" {
                sender.send(file.to_owned()).unwrap();
            } else {
                body.clear();
            }
            let head = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {size}\r\nx-repo-commit: {COMMIT}\r\netag: {}\r\n\r\n",
                file.replace('/', "-")
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    let mut command = workspace.create_command(&format!("score scores.tsv --precision f32 --model {model}"));
    command.env("HF_ENDPOINT", endpoint).env("HF_HUB_CACHE", workspace.get_path("hub")).env("NO_PROXY", "*");
    (command.env_remove("HF_HUB_OFFLINE").output().unwrap(), downloads.try_iter().collect())
}

#[test]
fn sharded_metricx_is_downloaded_once_with_the_tokenizer_of_mt5() {
    let (workspace, _) = create_checkpoint_workspace();
    let expected = workspace.run_mtqe("score scores.tsv --precision f32 --model comet/metricx").0;
    fs::create_dir(workspace.get_path("comet/mt5-xl")).unwrap();
    fs::rename(
        workspace.get_path("comet/metricx/spiece.model"),
        workspace.get_path("comet/mt5-xl/spiece.model"),
    )
    .unwrap();
    for is_cached in [false, true] {
        let (output, downloads) = score_from_hub(&workspace, "owner/metricx", None);
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
        assert_eq!(downloads.is_empty(), is_cached, "{downloads:?}");
    }
}

#[test]
fn model_that_cannot_fit_is_rejected_before_its_weights_are_downloaded() {
    let (workspace, _) = create_checkpoint_workspace();
    for (from, to) in [
        ("d_model\": 16", "d_model\": 16384"),
        ("d_ff\": 24", "d_ff\": 65536"),
        ("num_layers\": 2", "num_layers\": 250"),
    ] {
        workspace.replace_text("comet/metricx/config.json", from, to);
    }
    for (model, claimed_size, cause) in
        [("owner/metricx", None, "does not fit in memory"), ("owner/one-layer", Some(1 << 60), "GB free")]
    {
        let (output, downloads) = score_from_hub(&workspace, model, claimed_size);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
        assert!(
            downloads.len() == 1 && ["config.json", "hparams.yaml"].contains(&&*downloads[0]),
            "{downloads:?}"
        );
    }
}
