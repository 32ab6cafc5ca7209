//! Every op case on every available instruction set, against the f64 reference and its finite differences.

use mtqe_kernels::conformance::{CASES, CaseSize, ConformanceSuite, OpCase};
use mtqe_kernels::cpu::{Cpu, Isa};
use mtqe_kernels::{
    Activation, Batch, Device, Graph, LinearConfig, ParamBuffer, Precision, Tensor, TrainingOptions,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn assert_matches_reference(size: CaseSize) {
    let suite = ConformanceSuite::new(std::slice::from_ref(&size));
    for isa in Isa::available() {
        for result in suite.check_device(&Cpu::new(isa)).unwrap() {
            assert!(result.report.is_within_tolerance(), "{isa:?}: {result} at {size:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(16, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ragged_shapes_match_reference(seed: u64) {
        assert_matches_reference(CaseSize::from_seed(seed));
    }
}

#[cfg(target_arch = "aarch64")]
#[test]
fn available_isas_include_neon() {
    let names: Vec<_> = Isa::available().into_iter().map(Isa::name).collect();
    assert_eq!(names[..2], ["portable", "neon"]);
    assert_eq!(names.contains(&"neon-dot"), std::arch::is_aarch64_feature_detected!("dotprod"));
}

#[test]
fn gemm_beyond_kc_or_mc_matches_reference() {
    let large_k = CaseSize {
        lengths: vec![7],
        in_features: 4200,
        out_features: 20,
        head_count: 1,
        head_size: 8,
        seed: 1,
    };
    assert_matches_reference(CaseSize {
        lengths: vec![10; 210],
        in_features: 9,
        out_features: 5,
        ..large_k.clone()
    });
    assert_matches_reference(large_k);
}

fn assert_forward_matches_reference(name: &str, size: &CaseSize) {
    let case = OpCase::find_by_name(name).unwrap();
    for isa in Isa::available() {
        let cpu = Cpu::new(isa);
        for precision in cpu.inference_precisions() {
            let report = case.check_forward(&cpu, precision, size).unwrap();
            assert!(report.is_within_tolerance(), "{name} in {precision} on {isa:?}: {report:?} at {size:?}");
        }
    }
}

#[test]
fn attention_supports_large_heads_and_long_sequences() {
    for (lengths, head_count, head_size) in
        [(vec![5, 70], 2, 80), (vec![5, 70], 2, 128), (vec![3, 1536], 1, 8)]
    {
        let size = CaseSize { lengths, in_features: 8, out_features: 8, head_count, head_size, seed: 0 };
        for name in ["attention+relative bias, linear", "unscaled single-query attention+dropout"] {
            assert_forward_matches_reference(name, &size);
        }
    }
}

/// Each case quantizes a row of `in_features` columns, which is then the K of a GEMM.
#[test]
fn ops_support_the_row_widths_of_the_largest_models() {
    for (name, in_features) in [
        ("dropout+add+norm, linear", 2560),
        ("rms norm, linear", 4096),
        ("gated linear, linear", 2816),
        ("linear", 16384),
    ] {
        let size =
            CaseSize { lengths: vec![5], in_features, out_features: 8, head_count: 1, head_size: 8, seed: 0 };
        assert_forward_matches_reference(name, &size);
    }
}

#[test]
fn cross_entropy_handles_full_vocabulary() {
    let size = CaseSize {
        lengths: vec![4],
        in_features: 250_002,
        out_features: 3,
        head_count: 1,
        head_size: 8,
        seed: 0,
    };
    let case = CASES.iter().find(|case| case.name == "tied weights, cross-entropy").unwrap();
    let cpu = Cpu::new(Isa::from_env().unwrap());
    for precision in [Precision::F32, Precision::Bf16] {
        for report in
            [case.check_forward(&cpu, precision, &size), case.check_gradients(&cpu, precision, &size)]
        {
            assert!(report.as_ref().unwrap().is_within_tolerance(), "{precision}: {report:?}");
        }
    }
}

#[test]
fn frozen_int8_gradients_stay_close_to_f32() {
    let (rows, sizes, mut rng) = (70, [(100, 20), (150, 100), (3, 150)], fastrand::Rng::with_seed(0));
    let mut random_values =
        |count: usize, scale: f32| (0..count).map(|_| (rng.f32() - 0.4) * scale).collect::<Vec<_>>();
    let (mut graph, mut batch) = (Graph::default(), Batch::default());
    let axis = graph.declare_dim();
    let params = sizes.map(|(outputs, inputs)| graph.declare_param(outputs, inputs));
    let [x, smoothing, weight] = [20, 1, 1].map(|cols| graph.declare_input(axis, cols));
    let classes = graph.declare_ids(axis, 3);
    let logits = params.iter().fold(x, |x, &param| {
        graph.apply_linear(
            x,
            LinearConfig { activation: Some(Activation::Gelu), ..LinearConfig::new(param, None) },
        )
    });
    let loss = graph.apply_cross_entropy(logits, classes, smoothing, weight);
    batch.set_row_count(axis, rows);
    batch.set_input(x, random_values(rows * 20, 3.0));
    batch.set_input(smoothing, vec![0.0; rows]);
    // Gradient rows of very different magnitudes, some of them zero.
    batch.set_input(weight, (0..rows).map(|row| [1.0, 1e-3, 0.0][row % 3]).collect());
    batch.set_indices(classes, (0..rows as u32).map(|row| row / 3 % 3).collect());
    let weights = sizes.map(|(rows, cols)| Tensor::from_f32(rows, cols, random_values(rows * cols, 0.3)));
    let trainable = [true, false, false];
    let program = graph.compile_training(
        &[loss],
        &TrainingOptions { trainable: &trainable, activation_checkpointing: false },
    );
    for isa in Isa::available() {
        let [expected, uncalibrated, quantized] =
            [(Precision::F32, true), (Precision::Int8, false), (Precision::Int8, true)].map(
                |(precision, calibrates)| {
                    let mut session =
                        Cpu::new(isa).create_training_session(&weights, &trainable, precision).unwrap();
                    if calibrates {
                        session.calibrate(&program, &batch).unwrap();
                    }
                    session.run_program(&program, &batch).unwrap();
                    session.read_buffer(params[0], ParamBuffer::Gradient).unwrap()
                },
            );
        let error: f32 = expected.iter().zip(&quantized).map(|(a, b)| (a - b).powi(2)).sum();
        let squared_norm: f32 = expected.iter().map(|a| a * a).sum();
        assert!(
            (error / squared_norm).sqrt() < 0.04 && uncalibrated != quantized,
            "{isa:?}: {}",
            (error / squared_norm).sqrt()
        );
    }
}
