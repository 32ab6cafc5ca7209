//! The architectures of the published metrics, and MBR, against the CPU.

use std::fs;
use std::path::Path;

use mtqe_cuda_sim::install_simulator;
use mtqe_engine::{DeviceChoice, Options, Scorer, Texts};
use mtqe_kernels::Precision::{self, F16, F32, Int8};
use tempfile::TempDir;

use crate::model::{assert_close, create_gpu, score_to_values};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");
const PAIRS: [(&str, &str); 3] = [
    ("Podul este închis. </s> Da.", "The bridge is open. </s> Yes."),
    ("Da", ""),
    ("Trenul a plecat", "It left"),
];

fn copy_comet_model(name: &str, encoder: &str) -> TempDir {
    let (copy, comet) = (tempfile::tempdir().unwrap(), Path::new(FIXTURES).join("comet"));
    fs::create_dir(copy.path().join("checkpoints")).unwrap();
    for (directory, file) in [
        (name, "hparams.yaml"),
        (name, "checkpoints/model.ckpt"),
        (encoder, "config.json"),
        ("../tiny-xlmr", "tokenizer.json"),
    ] {
        fs::copy(comet.join(directory).join(file), copy.path().join(file)).unwrap();
    }
    copy
}

/// `configurations` are each an architecture, a precision and a tolerance.
fn compare_with_cpu(configurations: &[(u32, Precision, f64)], compute: impl Fn(Options) -> Vec<f64>) {
    install_simulator();
    let create_options =
        |device, precision| Options { device, precision: Some(precision), ..Options::default() };
    let expected = compute(create_options(DeviceChoice::Cpu, F32));
    for &(architecture, precision, tolerance) in configurations {
        assert_close(&compute(create_options(create_gpu(architecture), precision)), &expected, tolerance);
    }
}

#[test]
fn metricx_and_xcomet_match_the_cpu() {
    let xcomet = copy_comet_model("xcomet", "xl-encoder");
    for model in [&format!("{FIXTURES}/comet/metricx"), xcomet.path().to_str().unwrap()] {
        compare_with_cpu(&[(80, F32, 1e-4), (70, F16, 3e-2), (80, Int8, 0.15)], |options| {
            score_to_values(model, &options, &PAIRS)
        });
    }
}

#[test]
fn mbr_with_context_matches_the_cpu() {
    let (model, translations) =
        (copy_comet_model("regression", "transquest"), PAIRS.map(|(_, text)| text.to_owned()));
    compare_with_cpu(&[(80, F32, 1e-4), (80, Int8, 8e-2)], |options| {
        let options = Options { mbr: true, context: true, ..options };
        let scorer = Scorer::open(model.path().to_str().unwrap(), &options, &|_| ()).unwrap();
        let texts = Texts { source: PAIRS[0].0, translations: &translations, ..Texts::default() };
        let outcomes = scorer.compute_mbr_utilities(&[texts]).unwrap().concat();
        outcomes.into_iter().map(|outcome| outcome.unwrap().main().into()).collect()
    });
}
