#include "norm.cuh"
#include "quantize.cuh"

// A null `bias` selects RMS normalization.
KERNEL(layer_norm, 256)
(TensorArg x, DropoutParams dropout, TensorArg residual, const float* weight, const float* bias, float epsilon,
 TensorArg sum, TensorArg out, QuantizedArg quantized) {
    __shared__ WarpSums sums[3];
    const unsigned cols = get_row_width(out);
    RowSlice y = apply_dropout(load_slice(x), dropout, cols);
    if (is_present(residual)) y = y + load_slice(residual);
    store_slice(sum, y);
    if (bias) center_row(y, cols, sums[0]);
    normalize_rms(y, cols, epsilon, sums[1]);
    FOR_EACH_CHUNK(c) {
        const unsigned col = get_chunk_column(c, cols);
        if (col < cols) y.chunks[c] = y.chunks[c] * load_row(weight, col, cols) + (bias ? load_row(bias, col, cols) : Vec8f{});
    }
    store_slice(out, y);
    if (quantized.data) quantize_row(y, cols, quantized, sums[2]);
}
