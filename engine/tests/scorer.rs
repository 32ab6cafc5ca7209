//! The `Scorer` on a tiny XLM-R, against scores recorded from `transformers`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use mtqe_engine::checkpoints::{TensorFile, TensorWriter};
use mtqe_engine::input::{TokenizedPair, TokenizedText, words};
use mtqe_engine::tokenizer::Tokenizer;
use mtqe_engine::{
    Cache, CheckOptions, CheckOverrides, CheckSet, DeviceChoice, Error, Estimate, Event, MonteCarlo, Options,
    Overlong, Precision, RejectionReason, Request, Scorer, Span, Texts,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;
use unicode_normalization::UnicodeNormalization;

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

fn read_recorded_scores() -> (Vec<(String, String)>, Vec<f32>) {
    let text = fs::read_to_string(get_fixture_path("scores.tsv")).unwrap();
    let rows = text.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    rows.map(|cells| ((cells[0].into(), cells[1].into()), cells[2].parse::<f32>().unwrap())).unzip()
}

fn create_options(precision: Precision) -> Options {
    Options {
        device: DeviceChoice::Cpu,
        precision: Some(precision),
        cache: Cache::new(None),
        ..Options::default()
    }
}

fn open_scorer(options: &Options) -> Scorer {
    Scorer::open(get_fixture_path("tiny-xlmr").to_str().unwrap(), options, &|_| ()).unwrap()
}

fn compute_scores(scorer: &Scorer, pairs: &[(String, String)]) -> Vec<f32> {
    scorer.score(pairs).unwrap().iter().map(|estimate| estimate.score.unwrap()).collect()
}

#[test]
fn scores_match_transformers() {
    let (pairs, expected) = read_recorded_scores();
    assert!(pairs.len() > 30);
    for (precision, tolerance) in [(Precision::F32, 2e-5), (Precision::Bf16, 0.05), (Precision::Int8, 0.1)] {
        for (actual, expected) in
            compute_scores(&open_scorer(&create_options(precision)), &pairs).iter().zip(&expected)
        {
            assert!((actual - expected).abs() < tolerance, "{precision}: {actual} against {expected}");
        }
    }
}

#[test]
fn score_is_bit_identical_across_batches_order_and_threads() {
    let (pairs, _) = read_recorded_scores();
    let reversed: Vec<_> = pairs.iter().rev().cloned().collect();
    for precision in [Precision::F32, Precision::Bf16, Precision::Int8] {
        let scorer = open_scorer(&create_options(precision));
        let together = compute_scores(&scorer, &pairs);
        let alone: Vec<f32> = pairs.chunks(1).flat_map(|pair| compute_scores(&scorer, pair)).collect();
        assert_eq!(alone, together, "{precision}");
        for (threads, rows) in [(1, 3), (5, 7)] {
            let (threads, batch_rows) = (threads.try_into().ok(), rows.try_into().ok());
            let mut other = compute_scores(
                &open_scorer(&Options { threads, batch_rows, ..create_options(precision) }),
                &reversed,
            );
            other.reverse();
            assert_eq!(other, together, "{precision}");
        }
    }
}

#[test]
fn score_stream_delivers_scores_in_order_before_input_error() {
    let (pairs, _) = read_recorded_scores();
    let scorer = open_scorer(&create_options(Precision::F32));
    let expected = compute_scores(&scorer, &pairs);
    let rows =
        pairs.into_iter().cycle().take(5000).map(|(source, translation)| Ok((source, vec![translation])));
    let rows = rows.chain([Err(Error::NotBuiltIn("the end".into()))]);
    let (mut actual, mut chunk_count) = (Vec::new(), 0);
    let result = scorer.score_stream(
        rows,
        |row| Texts { source: &row.0, translations: &row.1, amts: &[], references: &[], checks: None },
        |_, outcomes| {
            chunk_count += 1;
            actual.extend(outcomes.iter().map(|outcome| outcome.as_ref().unwrap().main()));
            Ok(())
        },
    );
    assert!(matches!(result, Err(Error::NotBuiltIn(_))) && chunk_count > 1);
    assert_eq!(actual, expected.into_iter().cycle().take(5000).collect::<Vec<_>>());
}

#[test]
fn overlong_pairs_are_windowed_truncated_or_rejected() {
    let start = "the city ".repeat(200);
    let pairs = [(start.clone(), start.clone() + "one end"), (start.clone(), start + "another end entirely")];
    let score = |overlong| open_scorer(&Options { overlong, ..create_options(Precision::F32) }).score(&pairs);
    let (windowed, truncated) = (score(Overlong::Window).unwrap(), score(Overlong::Truncate).unwrap());
    assert!(windowed.iter().chain(&truncated).all(|score| score.overlong));
    assert_ne!(windowed[0], windowed[1]);
    assert_eq!(truncated[0], truncated[1]);
    let rejected = score(Overlong::Error);
    assert!(matches!(
        rejected,
        Err(Error::Pair { index: 0, reason: RejectionReason::Overlong { limit: 128, .. } })
    ));
}

#[test]
fn cache_is_reused_and_rebuilt_when_corrupt() {
    let directory = tempfile::tempdir().unwrap();
    let options =
        Options { cache: Cache::new(Some(directory.path().into())), ..create_options(Precision::Int8) };
    let run = || {
        let prepared = Mutex::new(false);
        let record_event = |event: Event| *prepared.lock().unwrap() |= matches!(event, Event::Preparing(_));
        let scorer =
            Scorer::open(get_fixture_path("tiny-xlmr").to_str().unwrap(), &options, &record_event).unwrap();
        (prepared.into_inner().unwrap(), compute_scores(&scorer, &read_recorded_scores().0))
    };
    let (prepared, first) = run();
    assert!(prepared);
    assert_eq!(run(), (false, first.clone()));
    for entry in fs::read_dir(directory.path()).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(run(), (true, first));
}

/// Copies a fixture model, and applies `edit_config` to its `config.json`.
fn copy_model(name: &str, edit_config: impl FnOnce(&mut Value)) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(get_fixture_path(name)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    let path = copy.path().join("config.json");
    let mut config: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
    if let Some(base_name) = config.pointer_mut("/mtqe/base/name") {
        *base_name = get_fixture_path("tiny-xlmr").to_str().into();
    }
    edit_config(&mut config);
    fs::write(path, config.to_string()).unwrap();
    copy
}

fn open_copy(model: &TempDir, options: &Options) -> Scorer {
    Scorer::open(model.path().to_str().unwrap(), options, &|_| ()).unwrap()
}

/// Removes the byte ranges from `estimate`, and returns their text in NFC.
fn take_span_texts(estimate: &mut Estimate, request: Request) -> Vec<String> {
    let Estimate { mt_words, gaps, src_words, .. } = estimate;
    let mut texts = Vec::new();
    for (spans, text) in
        [(mt_words, request.translation), (gaps, request.translation), (src_words, request.source)]
    {
        let take_text = |span: &mut Span| text[std::mem::take(&mut span.bytes)].nfc().collect();
        texts.extend(spans.as_mut().unwrap().iter_mut().map(take_text));
    }
    texts
}

#[test]
fn canonically_equivalent_text_gets_equal_results_with_offsets_into_the_input() {
    let texts = [
        "다리는 내일 닫힙니다.",
        "ぶどうがだいすきです。",
        "Cây cầu sẽ bị đóng,  tiếng Việt. ",
        "Podul este închis.",
    ];
    let all_heads = copy_model("format-2", |_| ());
    let with_amt = copy_model("format-2", |config| config["mtqe"]["heads"]["amt"] = true.into());
    for (model, pretokenized) in [(&all_heads, false), (&all_heads, true), (&with_amt, false)] {
        let scorer = open_copy(model, &Options { pretokenized, ..create_options(Precision::F32) });
        let score = |texts: &[String]| {
            let request = Request {
                source: &texts[0],
                translation: &texts[1],
                amts: &texts[2..],
                references: &[],
                checks: None,
            };
            let mut estimate = scorer.score_requests(&[request]).unwrap().remove(0);
            (take_span_texts(&mut estimate, request), estimate, scorer.count_tokens(request).unwrap())
        };
        for first in 0..texts.len() {
            let composed = [0, 1, 2].map(|index| texts[(first + index) % texts.len()].to_owned());
            let decomposed = composed.each_ref().map(|text| text.nfd().collect::<String>());
            assert_ne!(composed, decomposed);
            assert_eq!(score(&decomposed), score(&composed));
        }
    }
}

#[test]
fn fingerprint_changes_with_every_setting_and_option_that_changes_a_number() {
    let default = create_options(Precision::F32);
    let model = copy_model("format-2", |_| ());
    let expected = open_copy(&model, &default).fingerprint();
    let mut fingerprints = vec![expected.clone()];
    for (key, value) in [
        ("hidden_dropout_prob", json!(0.2)),
        ("attention_probs_dropout_prob", json!(0.2)),
        ("classifier_dropout", json!(0.2)),
        ("pad_token_id", json!(0)),
        ("layer_norm_eps", json!(1e-3)),
    ] {
        fingerprints
            .push(open_copy(&copy_model("format-2", |config| config[key] = value), &default).fingerprint());
    }
    let truncating = copy_model("format-2", |config| config["mtqe"]["truncate_at"] = 40.into());
    fingerprints.push(open_copy(&truncating, &default).fingerprint());
    let with_checks = |overrides: CheckOverrides| Options {
        checks: overrides.apply_to(&default.checks).unwrap(),
        ..default.clone()
    };
    let create_monte_carlo = |passes: usize, last_layers: usize| {
        Some(MonteCarlo { passes: passes.try_into().unwrap(), last_layers: last_layers.try_into().ok() })
    };
    for options in [
        create_options(Precision::Int8),
        Options { overlong: Overlong::Truncate, ..default.clone() },
        Options { pretokenized: true, ..default.clone() },
        Options { raw_heads: true, ..default.clone() },
        Options { model_only: true, ..default.clone() },
        with_checks(CheckOverrides { src_lang: Some("de"), ..Default::default() }),
        with_checks(CheckOverrides { tgt_lang: Some("de"), ..Default::default() }),
        with_checks(CheckOverrides { skip_checks: Some("url"), ..Default::default() }),
        Options { monte_carlo: create_monte_carlo(2, 0), ..default.clone() },
        Options { monte_carlo: create_monte_carlo(3, 0), ..default.clone() },
        Options { monte_carlo: create_monte_carlo(3, 1), ..default.clone() },
    ] {
        fingerprints.push(open_copy(&model, &options).fingerprint());
    }
    for (index, fingerprint) in fingerprints.iter().enumerate() {
        assert!(!fingerprints[..index].contains(fingerprint), "case {index}: {fingerprint}");
    }

    let annotated = copy_model("format-2", |config| config["transformers_version"] = "9.9".into());
    let options = Options { threads: 1.try_into().ok(), batch_rows: 3.try_into().ok(), ..default };
    assert_eq!(open_copy(&annotated, &options).fingerprint(), expected);
}

/// Returns the tiny model's weights file with `vocab_size` embedding rows, and with every value multiplied by `scale`.
fn build_weights_file(vocab_size: usize, scale: f32) -> Vec<u8> {
    let original = TensorFile::open(&get_fixture_path("tiny-xlmr/model.safetensors")).unwrap();
    let (mut shapes, mut values, mut file) = (Vec::new(), Vec::<f32>::new(), Vec::new());
    for name in original.tensor_names() {
        let mut shape = original.get_shape(&name).unwrap().to_vec();
        let stored: Vec<f32> = bytemuck::pod_collect_to_vec(&original.get_tensor(&name, &shape).unwrap().1);
        if name.ends_with("word_embeddings.weight") {
            shape[0] = vocab_size;
        }
        let (stored, count) =
            (Vec::from_iter(stored.iter().map(|value| value * scale)), shape.iter().product::<usize>());
        values.extend(&stored.repeat(count.div_ceil(stored.len()))[..count]);
        shapes.push((name, shape));
    }
    let mut writer = TensorWriter::write_header(&mut file, shapes, ("format", "pt")).unwrap();
    writer.write_values(&values).and_then(|()| writer.finish()).unwrap();
    file
}

/// Scores before and after each way of replacing the weights file. `check` receives the way, the scores before and the
/// result after.
fn replace_weights(
    vocab_size: usize,
    precision: Precision,
    check: impl Fn(&str, Vec<Estimate>, Result<Vec<Estimate>, Error>),
) {
    let model = copy_model("tiny-xlmr", |config| config["vocab_size"] = vocab_size.into());
    let [path, staged] = ["model.safetensors", "staged"].map(|name| model.path().join(name));
    let [original, replacement] = [1.0, 0.5].map(|scale| build_weights_file(vocab_size, scale));
    let set_modified = |time| File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
    for way in ["rename", "delete", "copy", "copy with equal time", "truncate"] {
        fs::write(&path, &original).unwrap();
        set_modified(std::time::UNIX_EPOCH);
        let scorer = open_copy(&model, &create_options(precision));
        let score = || scorer.score(&[("Podul este închis.", "The bridge is closed.")]);
        let before = score().unwrap();
        match way {
            "rename" => fs::write(&staged, &replacement).and_then(|()| fs::rename(&staged, &path)),
            "delete" => fs::remove_file(&path),
            "truncate" => fs::write(&path, []),
            _ => fs::write(&path, &replacement),
        }
        .unwrap();
        if way == "copy with equal time" {
            set_modified(std::time::UNIX_EPOCH);
        }
        check(way, before, score());
    }
}

#[test]
fn small_model_keeps_its_weights_when_its_file_is_replaced() {
    for precision in [Precision::F32, Precision::Int8] {
        replace_weights(2000, precision, |way, before, after| assert_eq!(after.unwrap(), before, "{way}"));
    }
}

#[test]
fn large_model_fails_when_its_file_is_overwritten_and_survives_a_rename() {
    // An embedding table of this size stays in its file.
    replace_weights(270_000, Precision::F32, |way, before, after| match way {
        "rename" | "delete" => assert_eq!(after.unwrap(), before, "{way}"),
        _ => {
            let message = after.expect_err(way).to_string();
            assert!(message.contains("model.safetensors") && message.contains("overwritten"), "{message}");
        }
    });
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn windows_fit_and_hold_every_token_and_word_once(
        texts in prop::collection::vec("[a-e ]{0,400}|[a-z]{0,400}|[ab é,音\u{feff}\u{1}]{0,9}", 2..=3),
        limit in 16..130usize,
    ) {
        let tokenizer = Tokenizer::open(&get_fixture_path("tiny-xlmr/tokenizer.json"), &Cache::new(None)).unwrap();
        let words: Vec<_> = texts.iter().map(|text| words::split_raw_text(text)).collect();
        let sides: Vec<_> = texts.iter().zip(&words).map(|(text, words)| TokenizedText::encode(&tokenizer, text, Some(words)).unwrap()).collect();
        let pair = TokenizedPair::new(&tokenizer, &sides[0], &sides[1], sides.get(2));
        prop_assert_eq!(pair.truncate_to(limit).ids.len(), pair.token_count().min(limit));
        let mut actual = vec![(Vec::new(), 0); texts.len()];
        for window in pair.split_into_windows(limit) {
            prop_assert!(window.ids.len() <= limit);
            for ((ids, words), rows) in actual.iter_mut().zip(&window.segments) {
                prop_assert!(rows.is_sorted());
                ids.extend_from_slice(&window.ids[rows[0] as usize + 1..rows[rows.len() - 1] as usize]);
                *words += rows.len() - 2;
            }
        }
        let expected = texts.iter().zip(&words).map(|(text, words)| (tokenizer.encode(text).unwrap(), words.len()));
        prop_assert_eq!(actual, expected.collect::<Vec<_>>());
    }
}

#[test]
fn request_options_replace_scorer_options_unless_model_only() {
    let skipping = CheckOptions { skipped: CheckSet::ALL, ..CheckOptions::default() };
    let checking = CheckOptions::default();
    let requests = [None, Some(&checking), Some(&skipping)].map(|checks| Request {
        source: "Open %s",
        translation: "Öffne {name}",
        checks,
        ..Request::default()
    });
    let model = copy_model("format-2", |_| ());
    let score_with = |model_only| {
        let options = Options { checks: skipping.clone(), model_only, ..create_options(Precision::F32) };
        open_copy(&model, &options).score_requests(&requests).unwrap()
    };
    let (estimates, unchecked) = (score_with(false), score_with(true));
    assert_eq!(
        Vec::from_iter(estimates.iter().map(|estimate| estimate.has_error_issue())),
        [false, true, false]
    );
    assert!(unchecked.iter().all(|estimate| estimate.issues.is_empty()));
    let [protected, split] = [&estimates[1], &unchecked[1]];
    assert_eq!([protected, split].map(|estimate| estimate.mt_words.as_ref().unwrap().len()), [2, 4]);
    assert_eq!((protected.score, protected.hter), (split.score, split.hter));
}
