// What the forward and backward passes of layer normalization share.
#pragma once
#include "dropout.cuh"
#include "row_slice.cuh"

struct RowStatistics { float mean, inverse_std; };

// Subtracts the mean of the block's row, and returns it. Columns past the end are zero, before and after.
DEVICE float center_row(RowSlice& x, unsigned cols, WarpSums& sums) {
    const float mean = sum_row(x, sums) / cols;
    FOR_EACH_CHUNK(c) {
        const int valid_count = (int)cols - (int)get_chunk_column(c, cols);
        FOR_EACH_ELEMENT(i) if (i < valid_count) x.chunks[c].data[i] -= mean;
    }
    return mean;
}

// Scales the block's row to a root mean square of 1, and returns the factor.
DEVICE float normalize_rms(RowSlice& x, unsigned cols, float epsilon, WarpSums& sums) {
    const float inverse_rms = rsqrtf(sum_row(x * x, sums) / cols + epsilon);
    FOR_EACH_CHUNK(c) x.chunks[c] = x.chunks[c] * inverse_rms;
    return inverse_rms;
}

DEVICE RowSlice apply_dropout(RowSlice x, const DropoutParams& dropout, unsigned cols) {
    if (!dropout.rng_counters) return x;
    FOR_EACH_CHUNK(c) x.chunks[c] = apply_dropout(x.chunks[c], dropout, blockIdx.x, get_chunk_column(c, cols));
    return x;
}
