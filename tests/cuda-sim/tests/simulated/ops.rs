//! Every op against the f64 reference implementation.

use mtqe_kernels::conformance::{
    CASES, CaseSize, ConformanceSuite, OpBenchmark, OpCase, measure_peak_bandwidth, measure_peak_flops,
};
use mtqe_kernels::cuda::Cuda;
use mtqe_kernels::{Device, Precision};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{AMPERE, open_gpu};

fn check_on_ampere(precision: Precision, size: &CaseSize, is_selected: impl Fn(&str) -> bool) {
    check_cases(&AMPERE, precision, size, is_selected);
}

fn check_cases(gpu: &Cuda, precision: Precision, size: &CaseSize, is_selected: impl Fn(&str) -> bool) {
    for case in CASES.iter().filter(|case| is_selected(case.name)) {
        let forward = case.check_forward(gpu, precision, size).unwrap();
        assert!(forward.is_within_tolerance(), "{} in {precision}: {forward:?} at {size:?}", case.name);
        if precision == Precision::Int8 {
            continue;
        }
        let gradients = case.check_gradients(gpu, precision, size).unwrap();
        assert!(
            gradients.is_within_tolerance(),
            "gradients of {} in {precision}: {gradients:?} at {size:?}",
            case.name
        );
    }
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.
fn create_proptest_config(cases: u32) -> ProptestConfig {
    let base = ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    ProptestConfig { failure_persistence: None, max_shrink_iters: 0, ..base }
}

proptest! {
    #![proptest_config(create_proptest_config(1))]

    #[test]
    fn every_op_matches_the_reference(seed: u64) {
        let size = CaseSize::from_seed(seed);
        for result in ConformanceSuite::new(std::slice::from_ref(&size)).check_device(&*AMPERE).unwrap() {
            prop_assert!(result.report.is_within_tolerance(), "{result} at {size:?}");
        }
    }
}

#[test]
fn attention_matches_the_reference_at_tile_boundaries() {
    let size = CaseSize {
        lengths: vec![1, 16, 32, 64, 65, 129],
        in_features: 8,
        out_features: 8,
        head_count: 2,
        head_size: 24,
        seed: 0,
    };
    for gpu in [&AMPERE, &open_gpu(70)] {
        for precision in gpu.training_precisions() {
            check_cases(gpu, precision, &size, is_attention);
        }
    }
}

fn is_attention(name: &str) -> bool {
    name == "self-attention" || name.ends_with("attention+dropout") || name.contains("relative bias")
}

#[test]
fn attention_supports_head_sizes_up_to_128() {
    let turing = open_gpu(75);
    for head_size in [80, 128] {
        let size = CaseSize {
            lengths: vec![5, 70],
            in_features: 8,
            out_features: 8,
            head_count: 2,
            head_size,
            seed: 0,
        };
        for (gpu, precision) in
            [(&*AMPERE, Precision::F16), (&turing, Precision::F16), (&turing, Precision::F32)]
        {
            check_cases(gpu, precision, &size, is_attention);
        }
    }
}

/// The second size has the widths that int8 and cuBLASLt's epilogues need.
#[test]
fn every_op_matches_the_reference_on_each_architecture() {
    let sizes = [
        CaseSize::from_seed(5),
        CaseSize {
            lengths: vec![9, 66],
            in_features: 96,
            out_features: 64,
            head_count: 2,
            head_size: 32,
            seed: 1,
        },
    ];
    let suite = ConformanceSuite::new(&sizes);
    for architecture in [70, 75, 80, 90] {
        for result in suite.check_device(&open_gpu(architecture)).unwrap() {
            assert!(result.report.is_within_tolerance(), "sm_{architecture}: {result}");
        }
    }
}

#[test]
fn attention_supports_more_than_512_tokens() {
    let size = CaseSize {
        lengths: vec![514],
        in_features: 8,
        out_features: 8,
        head_count: 1,
        head_size: 64,
        seed: 0,
    };
    check_on_ampere(Precision::F16, &size, |name| name == "self-attention");
}

/// Rows then span several warps and blocks, which `Size::ragged` is too narrow for.
#[test]
fn ops_support_the_row_widths_of_the_large_model() {
    for inputs in [1024, 1029] {
        let size = CaseSize {
            lengths: vec![5],
            in_features: inputs,
            out_features: 8,
            head_count: 1,
            head_size: 8,
            seed: 0,
        };
        check_on_ampere(Precision::F16, &size, |name| !name.contains("attention"));
    }
    for inputs in [768, 4096] {
        let size = CaseSize {
            lengths: vec![5],
            in_features: inputs,
            out_features: 32,
            head_count: 1,
            head_size: 8,
            seed: 0,
        };
        check_on_ampere(Precision::Int8, &size, |name| {
            name.ends_with("norm, linear") || name == "linear+gelu, linear"
        });
    }
}

/// The widths of XLM-R XL and XXL and of mT5, whose rows take up to 16 warps, some of them partly idle.
#[test]
fn ops_support_the_row_widths_of_the_largest_models() {
    for (name, in_features) in [("rms norm, linear", 2560), ("gated linear, linear", 2816), ("linear", 16384)]
    {
        let size = CaseSize {
            lengths: vec![2],
            in_features,
            out_features: 32,
            head_count: 1,
            head_size: 8,
            seed: 0,
        };
        check_on_ampere(Precision::Int8, &size, |other| other == name);
    }
}

#[test]
fn cross_entropy_supports_the_full_vocabulary() {
    let size = CaseSize {
        lengths: vec![2],
        in_features: 250_002,
        out_features: 2,
        head_count: 1,
        head_size: 8,
        seed: 0,
    };
    check_on_ampere(Precision::F16, &size, |name| name == "tied weights, cross-entropy");
}

/// A thread then has two units, and the GEMV has one slice.
#[test]
fn lstm_supports_more_units_than_block_threads() {
    let size = CaseSize {
        lengths: vec![3, 1],
        in_features: 8,
        out_features: 2 * 515,
        head_count: 1,
        head_size: 8,
        seed: 0,
    };
    check_on_ampere(Precision::F32, &size, |name| name == "lstm");
}

/// On a GPU of its own, since a profile sees all that its device runs.
#[test]
fn profiler_times_ops_with_cuda_events() {
    let size =
        CaseSize { lengths: vec![5], in_features: 8, out_features: 16, head_count: 1, head_size: 8, seed: 0 };
    let (gpu, linear) = (open_gpu(80), OpCase::find_by_name("linear").unwrap());
    let all = ["linear 8x16 f16", "weight gradient 8x16 f16", "input gradient 16x8 f16"];
    for backward in [false, true] {
        let timings = OpBenchmark::new(linear, &size, backward).measure_ops(&gpu, Precision::F16, 3).unwrap();
        let names: Vec<_> = timings.iter().map(|timing| timing.cost.key.to_string()).collect();
        assert_eq!(names, all[..if backward { 3 } else { 1 }]);
        assert!(
            timings.iter().all(|timing| timing.seconds.len() == 3 && timing.seconds[0] > 0.0),
            "{timings:?}"
        );
    }
    assert!(
        measure_peak_flops(&gpu, Precision::F16).unwrap().is_normal()
            && measure_peak_bandwidth(&gpu, 1e4).unwrap().is_normal()
    );
}
