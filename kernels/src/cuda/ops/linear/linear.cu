#include "reduce.cuh"

// As `get_activation_code` in mod.rs.
enum Activation : unsigned { IDENTITY, GELU, TANH, RELU, SIGMOID, GELU_TANH };

// Within 2e-7. `erff` takes more instructions, in a pass that should wait only for memory. The polynomial is
// a minimax fit to log2 of the tail beyond `t`, and keeps falling outside the range that was fitted.
DEVICE float normal_cdf(float x) {
    const float t = fabsf(x);
    const float high = -1.9170434e-4f + t * (-1.6129352e-4f + t * (3.373775e-5f + t * -2.3349437e-6f));
    const float slope = -1.151106f + t * (-0.4591983f + t * (-0.052533615f + t * (7.1268664e-3f + t * high)));
    const float tail = exp2_approx(t * slope - 1.0f);
    return x < 0.0f ? tail : 1.0f - tail;
}

// The tanh form of GELU is x * logistic_cdf(x). As a sigmoid, it has no cancellation for a negative `x`.
constexpr float GELU_LINEAR = 1.5957692f, GELU_CUBIC = 0.044715f * GELU_LINEAR;

DEVICE float logistic_cdf(float x) { return sigmoid(x * fmaf(x * x, GELU_CUBIC, GELU_LINEAR)); }

// Whatever the GEMM did not fuse. `gemm_result` may be the same memory as `pre_activation` or `out`.
KERNEL(linear_epilogue, THREADS)
(TensorArg gemm_result, const float* bias, TensorArg residual, Activation activation, TensorArg pre_activation,
 TensorArg out) {
    unsigned row, col;
    if (!get_thread_elements(out, row, col)) return;
    Vec8f x = load(gemm_result, row, col);
    if (bias) x = x + load_row(bias, col, out.cols);
    if (is_present(residual)) x = x + load(residual, row, col);
    store(pre_activation, row, col, x);
    if (activation == GELU) {
        FOR_EACH_ELEMENT(i) x.data[i] *= normal_cdf(x.data[i]);
    } else if (activation == TANH) {
        FOR_EACH_ELEMENT(i) x.data[i] = tanhf(x.data[i]);
    } else if (activation == RELU) {
        // Not `fmaxf`, which would hide NaN.
        FOR_EACH_ELEMENT(i) x.data[i] = x.data[i] < 0.0f ? 0.0f : x.data[i];
    } else if (activation == SIGMOID) {
        FOR_EACH_ELEMENT(i) x.data[i] = sigmoid(x.data[i]);
    } else if (activation == GELU_TANH) {
        FOR_EACH_ELEMENT(i) x.data[i] *= logistic_cdf(x.data[i]);
    }
    store(out, row, col, x);
}

KERNEL(activation_grad, THREADS)(TensorArg grad, TensorArg pre_activation, Activation activation, TensorArg out) {
    unsigned row, col;
    if (!get_thread_elements(out, row, col)) return;
    Vec8f derivative = load(pre_activation, row, col);
    FOR_EACH_ELEMENT(i) {
        const float x = derivative.data[i];
        if (activation == GELU) {
            derivative.data[i] = normal_cdf(x) + x * 0.39894228f * exp2_approx(-0.72134752f * x * x);
        } else if (activation == TANH) {
            const float y = tanhf(x);
            derivative.data[i] = 1.0f - y * y;
        } else if (activation == RELU) {
            derivative.data[i] = x > 0.0f ? 1.0f : 0.0f;
        } else if (activation == GELU_TANH) {
            const float y = logistic_cdf(x);
            derivative.data[i] = y + x * y * (1.0f - y) * fmaf(x * x, 3.0f * GELU_CUBIC, GELU_LINEAR);
        } else {
            const float y = sigmoid(x);
            derivative.data[i] = y * (1.0f - y);
        }
    }
    store(out, row, col, load(grad, row, col) * derivative);
}

// A block takes 32 columns.
KERNEL(bias_grad, THREADS)(TensorArg grad, float* gradient) {
    __shared__ ColumnSums sums;
    const unsigned first_col = blockIdx.x * 32, col = first_col + threadIdx.x % 4 * 8;
    Vec8f sum = {};
    if (col < grad.cols) {
        for (unsigned row = threadIdx.x / 4; row < grad.rows; row += THREADS / 4) sum = sum + load(grad, row, col);
    }
    add_column_sums<4>(gradient, first_col, grad.cols, sum, sums);
}
