//! Elementary functions by minimax polynomials. Each states its error.

use std::f32::consts::LOG2_E;

use crate::Activation;
use crate::vector::{ROUNDING_MAGIC, SIGN_MASK, Simd, Vector, abs};

#[inline(always)]
fn evaluate_polynomial<S: Simd, const N: usize>(s: S, x: S::V, coefficients: [f32; N]) -> S::V {
    let mut sum = s.splat(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, s.splat(coefficients[power]));
    }
    sum
}

/// For `x` in [-126, 126], with a relative error under 3e-7.
#[inline(always)]
fn exp2_in_range<S: Simd>(s: S, x: S::V) -> S::V {
    // With the exponent's bias added, the low bits shift straight into a power of two.
    let shifted = x + s.splat(ROUNDING_MAGIC + 127.0);
    let fraction = x - (shifted - s.splat(ROUNDING_MAGIC + 127.0));
    let terms = [1.000_000_1, 0.693_146_94, 0.240_221_19, 0.055_507_135, 0.009_675_561, 0.001_327_648_6];
    evaluate_polynomial(s, fraction, terms) * shifted.shift_left(23)
}

/// For `x <= 0`. The result is clamped to at least 2^-80, which is negligible in a sum and keeps products out of the
/// subnormal range that slows some CPUs.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(s: S, x: S::V) -> S::V {
    exp2_in_range(s, s.splat(-80.0).max(x))
}

/// Beyond this the normal distribution's tail is under 1e-9.
const TAIL_END: f32 = 6.0;

/// The probability that a standard normal variable exceeds `x`, for `x` in [0, `TAIL_END`].
#[inline(always)]
fn compute_normal_tail<S: Simd>(s: S, x: S::V) -> S::V {
    let log2 = [
        -0.999_999_5,
        -1.151_128_8,
        -0.459_014_15,
        -0.053_070_19,
        0.007_853_721,
        -6.991_406_6e-4,
        2.503_163e-5,
    ];
    exp2_in_range(s, evaluate_polynomial(s, x, log2))
}

/// The tanh form of GELU is `x * sigmoid(GELU_LINEAR * x + GELU_CUBIC * x^3)`.
const GELU_LINEAR: f32 = 1.595_769_2;
const GELU_CUBIC: f32 = 0.044_715 * GELU_LINEAR;

/// What the tanh form of GELU has instead of [`compute_normal_tail`].
#[inline(always)]
fn compute_logistic_tail<S: Simd>(s: S, x: S::V) -> S::V {
    let power = x * evaluate_polynomial(s, x * x, [GELU_LINEAR * LOG2_E, GELU_CUBIC * LOG2_E]);
    s.splat(1.0) / (s.splat(1.0) + exp2_in_range(s, power))
}

/// The error is under 1e-6, relative where the result exceeds 1.
#[inline(always)]
pub(crate) fn apply_activation<S: Simd>(s: S, activation: Activation, x: S::V) -> S::V {
    let (zero, one) = (s.splat(0.0), s.splat(1.0));
    match activation {
        Activation::Gelu => {
            let distance = s.splat(TAIL_END).min(abs(s, x));
            zero.max(x) - distance * compute_normal_tail(s, distance)
        }
        Activation::Tanh => {
            let small = exp2(s, abs(s, x) * s.splat(-2.0 * LOG2_E));
            abs(s, (one - small) / (one + small)).xor(x.and(s.splat_bits(SIGN_MASK)))
        }
        Activation::Relu => zero.max(x),
        Activation::Sigmoid => {
            let power = s.splat(80.0).min(s.splat(-80.0).max(x * s.splat(-LOG2_E)));
            one / (one + exp2_in_range(s, power))
        }
        Activation::GeluTanh => {
            let distance = s.splat(TAIL_END).min(abs(s, x));
            zero.max(x) - distance * compute_logistic_tail(s, distance)
        }
    }
}

/// GELU in half the instructions, for int8 GEMMs, whose own error is far larger. The error is under 2e-4.
#[inline(always)]
pub(crate) fn approximate_gelu<S: Simd>(s: S, x: S::V) -> S::V {
    let distance = s.splat(4.25).min(abs(s, x));
    // The eighth root of the normal distribution's tail.
    let mut tail =
        evaluate_polynomial(s, distance, [0.916_211_9, -0.086_650_856, -0.040_562_782, 0.005_349_502_4]);
    for _ in 0..3 {
        tail = tail * tail;
    }
    distance.xor(s.splat_bits(SIGN_MASK)).mul_add(tail, s.splat(0.0).max(x))
}

/// -1, 0 or 1.
#[inline(always)]
pub(crate) fn compute_sign<S: Simd>(s: S, x: S::V) -> S::V {
    // `Vector` has no comparison, but these two factors scale the smallest positive f32 above 1.
    s.splat(1.0).min(s.splat(-1.0).max(x * s.splat(f32::MAX) * s.splat(f32::MAX)))
}

/// The derivative of [`apply_activation`], with an error under 1e-6.
#[inline(always)]
pub(crate) fn compute_derivative<S: Simd>(s: S, activation: Activation, x: S::V) -> S::V {
    match activation {
        Activation::Gelu => {
            let (half, distance) = (s.splat(0.5), s.splat(TAIL_END).min(abs(s, x)));
            let density =
                exp2_in_range(s, distance * distance * s.splat(-0.5 * LOG2_E)) * s.splat(0.398_942_3);
            half + distance
                .mul_add(density, half - compute_normal_tail(s, distance))
                .xor(x.and(s.splat_bits(SIGN_MASK)))
        }
        Activation::Tanh => {
            let tanh = apply_activation(s, activation, x);
            s.splat(1.0) - tanh * tanh
        }
        Activation::Relu => s.splat(0.0).max(compute_sign(s, x)),
        Activation::Sigmoid => {
            let sigmoid = apply_activation(s, activation, x);
            sigmoid * (s.splat(1.0) - sigmoid)
        }
        Activation::GeluTanh => {
            let (half, distance) = (s.splat(0.5), s.splat(TAIL_END).min(abs(s, x)));
            let tail = compute_logistic_tail(s, distance);
            let density = (tail - tail * tail)
                * evaluate_polynomial(s, distance * distance, [GELU_LINEAR, 3.0 * GELU_CUBIC]);
            half + distance.mul_add(density, half - tail).xor(x.and(s.splat_bits(SIGN_MASK)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Isa;
    use crate::cpu::simd::simd;

    #[inline(always)]
    fn compute_value_and_derivative<S: Simd>(s: S, activation: Activation, x: f32) -> [f32; 2] {
        [apply_activation(s, activation, s.splat(x)), compute_derivative(s, activation, s.splat(x))]
            .map(|v| v.to_array()[0])
    }

    #[inline(always)]
    fn compute_approximate_gelu<S: Simd>(s: S, x: f32) -> f32 {
        approximate_gelu(s, s.splat(x)).to_array()[0]
    }

    #[test]
    fn approximate_gelu_meets_error_bound_and_propagates_nan() {
        for isa in Isa::available() {
            for x in (-3000..3000).map(|step| step as f32 / 200.0).chain([-1e4, 1e4]) {
                let expected = simd!(isa, compute_value_and_derivative(Activation::Gelu, x))[0];
                assert!((simd!(isa, compute_approximate_gelu(x)) - expected).abs() < 2e-4, "{x} on {isa:?}");
            }
            assert!(simd!(isa, compute_approximate_gelu(f32::NAN)).is_nan());
        }
    }

    #[test]
    fn activations_meet_error_bound_and_propagate_nan() {
        let gelu: fn(f64) -> f64 = |x| 0.5 * x * (1.0 + libm::erf(x / 2f64.sqrt()));
        let expected = [
            (Activation::Gelu, gelu),
            (Activation::Tanh, f64::tanh),
            (Activation::Relu, |x| x.max(0.0)),
            (Activation::Sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
            (Activation::GeluTanh, |x| {
                0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }),
        ];
        for isa in Isa::available() {
            for (activation, expected) in expected {
                for x in (-3000..3000).map(|step| step as f32 / 200.0).chain([-1e4, 1e4]) {
                    let [value, derivative] =
                        simd!(isa, compute_value_and_derivative(activation, x)).map(f64::from);
                    let x = f64::from(x);
                    assert!(
                        (value - expected(x)).abs() < 1e-6 * expected(x).max(1.0),
                        "{activation:?}({x}) on {isa:?}"
                    );
                    // As in PyTorch, the derivative of ReLU at 0 is 0.
                    let corner = activation == Activation::Relu && x == 0.0;
                    let difference =
                        if corner { 0.0 } else { (expected(x + 1e-4) - expected(x - 1e-4)) / 2e-4 };
                    assert!((derivative - difference).abs() < 1e-6, "{activation:?}'({x}) on {isa:?}");
                }
                assert!(simd!(isa, compute_value_and_derivative(activation, f32::NAN))[0].is_nan());
            }
        }
    }
}
