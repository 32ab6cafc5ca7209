// What all attention kernels share. A block takes one tile of one head of one sequence, and probabilities never reach
// global memory. Logits and the log-sum-exp are in base 2, which saves the exponential a multiplication.
//
// Macros: TILE (rows), HEAD_DIM (the head size, padded), and GENERAL, which is 0 if there is no mask, dropout or
// relative bias. Testing for those at run time would cost plain attention registers.
#pragma once
#include "dropout.cuh"
#include "reduce.cuh"

#define TILE_THREADS (2 * TILE)

// As `get_mask_code` in attention/mod.rs. With a mask, queries and keys have the same rows.
enum Mask : unsigned { FULL, CAUSAL, ANTI_CAUSAL };

// As `RelativeBiasParams` in attention/mod.rs. `table` is null if there is no bias, as in every backward pass.
struct RelativeBiasParams {
    // A row for each bucket, and a column for each head.
    const float* table;
    // For each key-minus-query offset from `-max_distance` to `max_distance`.
    const unsigned* buckets;
    int max_distance, padding;
};

// As `AttentionParams` in attention/mod.rs. Strides count elements.
struct AttentionParams {
    const Element *queries, *keys, *values;
    Element* out;
    // For each query and head. Null in a forward pass that no backward pass follows.
    float* lse;
    const unsigned *query_offsets, *key_offsets;
    DropoutParams dropout;
    RelativeBiasParams relative_bias;
    unsigned query_stride, key_stride, head_count, head_size;
    float scale;
    Mask mask;
};

// As `AttentionGradParams` in attention/mod.rs. Each gradient has the stride of its value.
struct AttentionGradParams {
    const Element* grad_out;
    // For each query and head, the dot product of `out` and `grad_out`. The query kernel writes it for the key kernel.
    float* delta;
    Element *grad_queries, *grad_keys, *grad_values;
};

// Adjacent blocks take the heads of one sequence, and so read whole rows between them.
struct Block {
    unsigned head;
    RowRange queries, keys;
};

DEVICE Block get_block(const AttentionParams& p) {
    const unsigned sequence = blockIdx.x / p.head_count;
    return {blockIdx.x % p.head_count, get_sequence_rows(p.query_offsets, sequence),
            get_sequence_rows(p.key_offsets, sequence)};
}

DEVICE unsigned count_tiles(RowRange rows) { return (rows.count + TILE - 1) / TILE; }
DEVICE unsigned get_out_stride(const AttentionParams& p) { return p.head_count * p.head_size; }
DEVICE float get_log2_scale(const AttentionParams& p) { return p.scale * 1.44269504f; }
DEVICE unsigned get_warp_row() { return threadIdx.x / 32 * 16; }
DEVICE bool has_dropout(const AttentionParams& p) { return GENERAL && p.dropout.rng_counters; }

DEVICE RowRange get_tile_rows(RowRange rows, unsigned tile) {
    return {rows.start + tile * TILE, min(rows.count - tile * TILE, (unsigned)TILE)};
}

// Rows past the end are clamped to the last, and their results are discarded.
DEVICE unsigned clamp_row(RowRange rows, unsigned row) { return rows.start + min(row, rows.count - 1); }

struct TileRange { unsigned first, end; };

// The tiles of `others` that the block's own tile attends to, or is attended by. Every query sees some key in each,
// so no row maximum is infinite.
DEVICE TileRange get_visible_tiles(const AttentionParams& p, RowRange others, bool are_keys) {
    if (!GENERAL || p.mask == FULL) return {0, count_tiles(others)};
    return (p.mask == CAUSAL) == are_keys ? TileRange{0, blockIdx.y + 1} : TileRange{blockIdx.y, count_tiles(others)};
}

// `query` and `key` are rows of the batch.
DEVICE bool is_masked(const AttentionParams& p, unsigned query, unsigned key) {
    return GENERAL && (p.mask == CAUSAL ? key > query : p.mask == ANTI_CAUSAL && key < query);
}

// The relative bias between a tile of queries and a tile of keys, by diagonal. It is divided by the scale, so that it
// adds to the unscaled dot products.
struct BiasTile { float diagonals[TILE_THREADS]; };

DEVICE bool has_relative_bias(const AttentionParams& p) { return GENERAL && p.relative_bias.table; }

// Each thread loads one diagonal. Queries and keys have the same rows.
DEVICE void load_bias_tile(BiasTile& tile, const AttentionParams& p, Block block, RowRange queries, RowRange keys) {
    if (!has_relative_bias(p)) return;
    const RelativeBiasParams& bias = p.relative_bias;
    const int offset = (int)(keys.start + threadIdx.x) - (int)(queries.start + TILE);
    const int index = offset < -bias.max_distance ? 0 : min((unsigned)(offset + bias.max_distance), 2u * bias.max_distance);
    tile.diagonals[threadIdx.x] = __fdividef(bias.table[bias.buckets[index] * p.head_count + block.head], p.scale);
}

// `query` and `key` are rows of their tiles.
DEVICE float get_bias(const BiasTile& tile, unsigned query, unsigned key) { return tile.diagonals[TILE + key - query]; }

// One head's part of the first of `rows`.
template <class T> DEVICE T* get_head(T* tensor, unsigned stride, RowRange rows, const AttentionParams& p, Block block) {
    return tensor + (size_t)rows.start * stride + block.head * p.head_size;
}

// Of `query`. Lanes `l` and `l ^ partner` each take half of the columns, and both get the result.
DEVICE float compute_delta(const AttentionParams& p, const AttentionGradParams& g, Block block, unsigned query,
                           unsigned partner) {
    const size_t start = (size_t)query * get_out_stride(p) + block.head * p.head_size;
    float sum = 0.0f;
    UNROLL for (unsigned chunk = 0; chunk < HEAD_DIM / 16; chunk++) {
        const unsigned col = 16 * chunk + (threadIdx.x & partner ? 8 : 0);
        if (col < p.head_size) sum += sum_elements(load_aligned(p.out + start + col) * load_aligned(g.grad_out + start + col));
    }
    return sum + shuffle_xor(sum, partner);
}

// The 16 bytes of padding put eight adjacent rows in different banks.
template <unsigned COLS> struct Tile {
    static constexpr unsigned STRIDE = COLS + 16 / sizeof(Element);
    alignas(32) Element data[TILE * STRIDE];
};

typedef Tile<HEAD_DIM> HeadTile;
