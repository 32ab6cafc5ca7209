//! LoRA updates that are merged on read.

use mtqe_kernels::Tensor;

#[test]
fn low_rank_update_matches_scalar_bits_for_any_range() {
    let (rows, cols, rank, mut rng) = (19, 150, 3, fastrand::Rng::with_seed(0));
    let [base, up, down] = [rows * cols, rows * rank, rank * cols]
        .map(|len| (0..len).map(|_| rng.f32() - 0.5).collect::<Vec<_>>());
    let merge = |index: usize| {
        let terms = (0..rank).map(|k| up[index / cols * rank + k] * down[k * cols + index % cols]);
        terms.fold(base[index], |total, term| total + term)
    };
    let expected: Vec<f32> = (0..rows * cols).map(merge).collect();
    let merged = Tensor::from_f32(rows, cols, base)
        .with_low_rank_update(&Tensor::from_f32(rows, rank, up), &Tensor::from_f32(rank, cols, down));
    for range in [0..rows * cols, 300..600, 7..9, 149..451, 2849..2850, 2850..2850] {
        let mut actual = vec![0.0; range.len()];
        merged.read_f32(range.start, &mut actual);
        assert_eq!(actual, expected[range]);
    }
}
