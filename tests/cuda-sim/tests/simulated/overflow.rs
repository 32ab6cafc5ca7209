//! Activations beyond the range of f16, which T5 has.

use mtqe_kernels::Precision::{Bf16, F16, Int8};
use mtqe_kernels::{Activation, Batch, BinaryOp, Device, Graph, LinearConfig, Precision, Tensor};

use crate::AMPERE;

const WIDTH: usize = 64;

/// T5's feed-forward half-layer, a final norm and a projection. Each linear layer is a multiple of the identity, and the
/// input is all ones. So the gated product is `up_scale^2`, the residual stream is `down_scale` times that, and every
/// element of the exact result is 1.
fn run_feed_forward(precision: Precision, up_scale: f32, down_scale: f32) -> Vec<f32> {
    let (mut graph, mut batch) = (Graph::default(), Batch::default());
    let (tokens, norm_weight) = (graph.declare_dim(), graph.declare_param(1, WIDTH));
    let mut weights = vec![Tensor::from_f32(1, WIDTH, vec![1.0; WIDTH])];
    let [gate, up, down, projection] = [up_scale, up_scale, down_scale, 1.0].map(|scale| {
        let diagonal = (0..WIDTH * WIDTH).map(|index| if index % (WIDTH + 1) == 0 { scale } else { 0.0 });
        weights.push(Tensor::from_f32(WIDTH, WIDTH, diagonal.collect()));
        LinearConfig::new(graph.declare_param(WIDTH, WIDTH), None)
    });
    let input = graph.declare_input(tokens, WIDTH);
    let [stream, x] = graph.apply_rms_pre_norm(input, None, None, norm_weight, 1e-6);
    let gate = LinearConfig { activation: Some(Activation::GeluTanh), ..gate };
    let operands = [gate, up].map(|config| graph.apply_linear(x, config));
    let product = graph.apply_binary_op(operands, BinaryOp::Multiply);
    let update = graph.apply_linear(product, down);
    let [_, x] = graph.apply_rms_pre_norm(update, None, Some(stream), norm_weight, 1e-6);
    let out = graph.apply_linear(x, projection);
    let program = graph.compile_inference(&[out]);
    batch.set_row_count(tokens, 2);
    batch.set_input(input, vec![1.0; 2 * WIDTH]);
    let packed = AMPERE.pack_weights(&program, &weights, precision, &batch, &|_| ()).unwrap();
    let session = AMPERE.create_inference_session(&program, &weights, precision, packed).unwrap();
    session.run_batches(&[batch]).unwrap().remove(0).remove(0)
}

/// A saturated or zeroed value would instead give a plausible, wrong score.
#[test]
fn f16_overflow_gives_non_finite_results_and_bf16_stays_accurate() {
    // No overflow, an overflow in the product, and one in the GEMM after it.
    for (up_scale, down_scale, overflows) in [(10.0, 1.0, false), (300.0, 1e-2, true), (100.0, 100.0, true)] {
        for precision in [F16, Int8, Bf16] {
            let results = run_feed_forward(precision, up_scale, down_scale);
            let is_expected = |&result: &f32| match overflows && precision != Bf16 {
                true => !result.is_finite(),
                false => (result - 1.0).abs() < 0.02,
            };
            assert!(results.iter().all(is_expected), "{precision}, {up_scale}, {down_scale}: {results:?}");
        }
    }
}
