#include "norm.cuh"

// Writes each row's `statistics` for the next kernel.
KERNEL(layer_norm_grad, 256, 1)
(TensorArg grad, TensorArg grad_residual, TensorArg sum, DropoutParams dropout, const float* weight, float epsilon,
 RowStatistics* statistics, TensorArg grad_sum, TensorArg grad_x) {
    __shared__ WarpSums sums[4];
    const unsigned cols = get_row_width(grad);
    RowSlice y = load_slice(sum), g = load_slice(grad) * load_slice(weight, cols);
    const RowStatistics row = {center_row(y, cols, sums[0]), normalize_rms(y, cols, epsilon, sums[1])};
    if (threadIdx.x == 0) statistics[blockIdx.x] = row;
    const float mean = sum_row(g, sums[2]) / cols, projection = sum_row(g * y, sums[3]) / cols;
    FOR_EACH_CHUNK(c) FOR_EACH_ELEMENT(i) {
        g.chunks[c].data[i] = (g.chunks[c].data[i] - mean - y.chunks[c].data[i] * projection) * row.inverse_std;
    }
    if (is_present(grad_residual)) g = g + load_slice(grad_residual);
    store_slice(grad_sum, g);
    store_slice(grad_x, apply_dropout(g, dropout, cols));
}

// A block takes 32 columns.
KERNEL(layer_norm_weight_grad, THREADS)
(TensorArg grad, TensorArg sum, const RowStatistics* statistics, float* weight_gradient, float* bias_gradient) {
    __shared__ ColumnSums sums[2];
    const unsigned first_col = blockIdx.x * 32, col = first_col + threadIdx.x % 4 * 8;
    Vec8f weight = {}, bias = {};
    for (unsigned row = threadIdx.x / 4; col < grad.cols && row < grad.rows; row += THREADS / 4) {
        const Vec8f g = load(grad, row, col), x = load(sum, row, col);
        const RowStatistics moments = statistics[row];
        FOR_EACH_ELEMENT(i) weight.data[i] += g.data[i] * (x.data[i] - moments.mean) * moments.inverse_std;
        bias = bias + g;
    }
    add_column_sums<4>(weight_gradient, first_col, grad.cols, weight, sums[0]);
    add_column_sums<4>(bias_gradient, first_col, grad.cols, bias, sums[1]);
}
