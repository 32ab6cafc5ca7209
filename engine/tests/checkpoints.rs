//! COMET and TransQuest checkpoints, against the scores that `tests/fixtures/record_comet.py` recorded from COMET and
//! from `transformers`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use mtqe_engine::checkpoints::{ModelDirectory, ModelRequirement};
use mtqe_engine::{Cache, DeviceChoice, Error, Options, Overlong, Precision, ReferenceUse, Request, Scorer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

/// Copies the encoder's files next to a COMET model, so that the hub is not contacted.
fn copy_model(model: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("checkpoints")).unwrap();
    for file in ["hparams.yaml", "checkpoints/model.ckpt", "pytorch_model.bin", "model_args.json"] {
        let _absent = fs::copy(get_fixture_path("comet").join(model).join(file), copy.path().join(file));
    }
    for file in ["config.json", "sentencepiece.bpe.model"] {
        fs::copy(get_fixture_path("comet/transquest").join(file), copy.path().join(file)).unwrap();
    }
    copy
}

fn open_scorer(model: &Path, precision: Precision, overlong: Overlong) -> Result<Scorer, Error> {
    let (device, precision, cache) = (DeviceChoice::Cpu, Some(precision), Cache::new(None));
    let options =
        Options { device, precision, overlong, cache, threads: 1.try_into().ok(), ..Options::default() };
    Scorer::open(model.to_str().unwrap(), &options, &|_| ())
}

fn compute_scores(scorer: &Scorer, with_reference: bool) -> Result<Vec<f32>, Error> {
    let [src, mt, references] = ["src", "mt", "ref"]
        .map(|side| fs::read_to_string(get_fixture_path(&format!("comet/{side}.txt"))).unwrap());
    let references: Vec<String> = references.lines().map(String::from).collect();
    let request = |((source, translation), references)| Request {
        source,
        translation,
        amts: &[],
        references: if with_reference { references } else { &[] },
        checks: None,
    };
    let requests: Vec<_> = src.lines().zip(mt.lines()).zip(references.chunks(1)).map(request).collect();
    Ok(scorer.score_requests(&requests)?.iter().map(|estimate| estimate.score.unwrap()).collect())
}

#[test]
fn scores_match_reference_before_and_after_conversion() {
    let recorded: HashMap<String, Vec<f32>> =
        serde_json::from_slice(&fs::read(get_fixture_path("comet/scores.json")).unwrap()).unwrap();
    assert_eq!(recorded.len(), 9);
    for (case, expected) in recorded {
        let (directory, with_reference) = (copy_model(case.trim_end_matches("+ref")), case.ends_with("+ref"));
        let scorer = open_scorer(directory.path(), Precision::F32, Overlong::Truncate).unwrap();
        let actual = compute_scores(&scorer, with_reference).unwrap();
        assert!(
            actual.len() == expected.len() && expected.iter().any(|score| (score - expected[0]).abs() > 0.02)
        );
        for (row, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            assert!((actual - expected).abs() < 2e-5, "{case}, row {row}: {actual} against {expected}");
        }
        let converted = directory.path().join("new/converted");
        let model = ModelDirectory::find_model(
            directory.path().to_str().unwrap(),
            ModelRequirement::TrainedHead,
            &Cache::new(None),
            &|_| (),
        )
        .unwrap();
        model.convert_to(&converted, false).unwrap();
        assert!(model.convert_to(&converted, false).is_err());
        let again = open_scorer(&converted, Precision::F32, Overlong::Truncate).unwrap();
        assert_eq!(
            (compute_scores(&again, with_reference).unwrap(), again.fingerprint()),
            (actual, scorer.fingerprint())
        );
    }
}

#[test]
fn default_does_not_truncate_and_int8_stays_close() {
    for model in ["unite", "regression", "transquest"] {
        let directory = copy_model(model);
        let score_with = |precision, overlong| {
            compute_scores(&open_scorer(directory.path(), precision, overlong).unwrap(), true).unwrap()
        };
        let (windowed, truncated) =
            (score_with(Precision::F32, Overlong::Window), score_with(Precision::F32, Overlong::Truncate));
        assert!(windowed[8..12] == truncated[8..12] && windowed.last() != truncated.last(), "{model}");
        let reduced = score_with(Precision::Int8, Overlong::Window);
        let error =
            windowed.iter().zip(&reduced).map(|(a, b)| (a - b).abs()).sum::<f32>() / windowed.len() as f32;
        assert!(0.0 < error && error < 0.05, "{model}: {error}");
    }
}

#[test]
fn reference_use_follows_comet_class() {
    let mut hashes = Vec::new();
    for (model, expected) in [
        ("kiwi", ReferenceUse::Never),
        ("unite", ReferenceUse::Optional),
        ("regression", ReferenceUse::Required),
    ] {
        let directory = copy_model(model);
        let scorer =
            open_scorer(&directory.path().join("checkpoints/model.ckpt"), Precision::F32, Overlong::Window)
                .unwrap();
        assert_eq!(scorer.reference_use(), expected);
        assert_eq!(compute_scores(&scorer, false).is_err(), expected == ReferenceUse::Required);
        assert!(!hashes.contains(&scorer.model_hash()));
        hashes.push(scorer.model_hash());
    }
}

fn get_open_error(model: &str, file: &str, change: impl Fn(Vec<u8>, &Path) -> Vec<u8>) -> String {
    let directory = copy_model(model);
    let path = directory.path().join(file);
    fs::write(&path, change(fs::read(&path).unwrap_or_default(), directory.path())).unwrap();
    let message =
        open_scorer(directory.path(), Precision::F32, Overlong::Window).err().expect("a refusal").to_string();
    assert!(!directory.path().join("ran").exists());
    message
}

fn replace_bytes(bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    let offset = bytes.windows(from.len()).position(|window| window == from).unwrap();
    [&bytes[..offset], to, &bytes[offset + from.len()..]].concat()
}

#[test]
fn unified_model_trained_with_softmax_ignores_stale_sparsemax() {
    let score = |model: &Path| {
        compute_scores(&open_scorer(model, Precision::F32, Overlong::Truncate).unwrap(), false).unwrap()
    };
    let model = copy_model("unite");
    let expected = score(model.path());
    let yaml = model.path().join("hparams.yaml");
    fs::write(&yaml, replace_bytes(fs::read(&yaml).unwrap(), b"sparsemax_patch", b"sparsemax")).unwrap();
    // The fixture is from COMET 2.2.7, which does train with sparsemax.
    assert_ne!(score(model.path()), expected);

    let hub_cache = tempfile::tempdir().unwrap();
    let snapshot = hub_cache.path().join("models--Unbabel--wmt22-unite-da/snapshots/0");
    fs::create_dir_all(snapshot.parent().unwrap()).unwrap();
    fs::rename(model.path(), &snapshot).unwrap();
    assert_eq!(score(&snapshot), expected);
}

#[test]
fn transquest_truncates_at_128_tokens_unless_model_args_sets_a_length() {
    let read_limit = |model: &Path| {
        let directory = ModelDirectory::find_model(
            model.to_str().unwrap(),
            ModelRequirement::TrainedHead,
            &Cache::new(None),
            &|_| (),
        );
        directory.map(|directory| directory.metadata.truncate_at)
    };
    let model = copy_model("transquest");
    let model_args = model.path().join("model_args.json");
    assert_eq!(read_limit(model.path()).unwrap(), Some(40));
    fs::write(&model_args, "{}").unwrap();
    assert_eq!(read_limit(model.path()).unwrap(), Some(128));
    fs::write(&model_args, r#"{"max_seq_length": "80"}"#).unwrap();
    assert!(matches!(read_limit(model.path()), Err(Error::Corrupt { .. })));

    fs::remove_file(model_args).unwrap();
    assert_eq!(read_limit(model.path()).unwrap(), None);
    let parent = tempfile::tempdir().unwrap();
    let published = parent.path().join("monotransquest-da-multilingual");
    fs::rename(model.path(), &published).unwrap();
    assert_eq!(read_limit(&published).unwrap(), Some(128));
}

#[test]
fn open_names_unsupported_input_and_executes_no_pickle_code() {
    for (message, cause) in [
        (
            get_open_error("kiwi", "hparams.yaml", |yaml, _| {
                replace_bytes(yaml, b"unified_metric", b"ranking_metric")
            }),
            "ranking_metric",
        ),
        (
            get_open_error("kiwi", "hparams.yaml", |yaml, _| replace_bytes(yaml, b"XLM-RoBERTa", b"RemBERT")),
            "RemBERT",
        ),
        (
            get_open_error("kiwi", "checkpoints/model.ckpt", |file, _| file[..file.len() / 2].into()),
            "truncated",
        ),
        (
            get_open_error("transquest", "pytorch_model.bin", |_, directory| {
                format!("cos\nmkdir\n(V{}/ran\ntR.", directory.display()).into()
            }),
            "pytorch_model.bin",
        ),
        // The embedding table's 1000 rows become two billion.
        (
            get_open_error("transquest", "pytorch_model.bin", |file, _| {
                replace_bytes(file, b"M\xe8\x03K\x10\x86", b"J\0\0\0\x7fK\x10\x86")
            }),
            "pytorch_model.bin",
        ),
        (
            get_open_error("transquest", "model.safetensors", |_, _| u64::MAX.to_le_bytes().into()),
            "not safetensors",
        ),
        (
            get_open_error("transquest", "model.safetensors", |_, _| {
                [&(17u64 << 20).to_le_bytes()[..], &vec![b' '; 18 << 20]].concat()
            }),
            "limit",
        ),
    ] {
        assert!(message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(150, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// A file's structure is at its start, and a zip archive's also at its end.
    #[test]
    fn a_garbled_file_gives_scores_or_an_error_and_never_a_panic(
        (model, file) in prop::sample::select(&[
            ("kiwi", "hparams.yaml"),
            ("kiwi", "checkpoints/model.ckpt"),
            ("kiwi", "config.json"),
            ("transquest", "pytorch_model.bin"),
            ("transquest", "sentencepiece.bpe.model"),
            ("transquest", "model_args.json"),
        ][..]),
        changes in prop::collection::vec((0..16_000usize, any::<bool>(), prop_oneof![any::<u8>(), b'0'..=b'9']), 1..4),
    ) {
        let directory = copy_model(model);
        let mut bytes = fs::read(directory.path().join(file)).unwrap();
        for (offset, from_end, byte) in changes {
            let offset = if from_end { bytes.len() - 1 - offset % bytes.len() } else { offset % bytes.len() };
            bytes[offset] = byte;
        }
        fs::write(directory.path().join(file), bytes).unwrap();
        let scorer = open_scorer(directory.path(), Precision::F32, Overlong::Truncate);
        if let Ok(estimates) = scorer.and_then(|scorer| scorer.score(&[("Bună ziua.", "Good day.")])) {
            prop_assert!(estimates[0].main().is_finite());
        }
    }
}
