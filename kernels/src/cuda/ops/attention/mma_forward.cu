#include "attention_mma.cuh"

// Dynamic shared memory: three head tiles.
KERNEL(mma_attention, TILE_THREADS, HEAD_DIM <= 64 && !GENERAL ? 4 : 1)(AttentionParams p) {
    __shared__ BiasTile bias;
    HeadTile* const tiles = (HeadTile*)get_dynamic_shared();
    HeadTile &q = tiles[0], &k = tiles[1], &v = tiles[2];
    const Block block = get_block(p);
    if (blockIdx.y >= count_tiles(block.queries)) return;
    const RowRange queries = get_tile_rows(block.queries, blockIdx.y);
    const bool has_queries = get_warp_row() < queries.count;
    const float scale = get_log2_scale(p);
    load_tile_async(q, get_head(p.queries, p.query_stride, queries, p, block), p.query_stride, queries.count, p.head_size);

    Accumulators<HEAD_DIM> result = {};
    float row_max[2] = {-INFINITY_F32, -INFINITY_F32}, row_sum[2] = {};
    const TileRange visible = get_visible_tiles(p, block.keys, true);
    for (unsigned tile = visible.first; tile < visible.end; tile++) {
        const RowRange keys = get_tile_rows(block.keys, tile);
        if (tile > visible.first) __syncthreads();
        load_tile_async(k, get_head(p.keys, p.key_stride, keys, p, block), p.key_stride, keys.count, p.head_size);
        load_tile_async(v, get_head(p.values, p.key_stride, keys, p, block), p.key_stride, keys.count, p.head_size);
        load_bias_tile(bias, p, block, queries, keys);
        wait_for_tiles();
        if (!has_queries) continue;

        Accumulators<TILE> s = multiply_rows<TILE>(q, k, 0, keys.count);
        if (has_relative_bias(p)) {
            FOR_EACH_ACCUMULATOR(f, e, TILE) s.fragments[f][e] += get_bias(bias, get_accumulator_row(e), get_accumulator_column(f, e));
        }
        float tile_max[2] = {row_max[0], row_max[1]}, correction[2];
        FOR_EACH_ACCUMULATOR(f, e, TILE) {
            const unsigned key = get_accumulator_column(f, e);
            if (key >= keys.count || is_masked(p, clamp_row(queries, get_accumulator_row(e)), keys.start + key)) {
                s.fragments[f][e] = -INFINITY_F32;
            }
            tile_max[e / 2] = fmaxf(tile_max[e / 2], s.fragments[f][e]);
        }
        UNROLL for (unsigned row = 0; row < 2; row++) {
            tile_max[row] = fmaxf(tile_max[row], shuffle_xor(tile_max[row], 1));
            tile_max[row] = fmaxf(tile_max[row], shuffle_xor(tile_max[row], 2));
            correction[row] = exp2_approx((row_max[row] - tile_max[row]) * scale);
            row_max[row] = tile_max[row];
            row_sum[row] *= correction[row];
        }
        FOR_EACH_ACCUMULATOR(f, e, TILE) {
            s.fragments[f][e] = exp2_approx(fmaf(s.fragments[f][e], scale, -row_max[e / 2] * scale));
            row_sum[e / 2] += s.fragments[f][e];
        }
        if (tile > visible.first) FOR_EACH_ACCUMULATOR(f, e, HEAD_DIM) result.fragments[f][e] *= correction[e / 2];
        drop_keys(s, p, block, queries, tile * TILE);
        multiply_accumulate(result, s, v, 0, keys.count);
    }
    if (!has_queries) return;

    float inverse_sum[2];
    UNROLL for (unsigned row = 0; row < 2; row++) {
        row_sum[row] += shuffle_xor(row_sum[row], 1);
        row_sum[row] += shuffle_xor(row_sum[row], 2);
        inverse_sum[row] = __fdividef(1.0f, row_sum[row]);
        const unsigned query = get_accumulator_row(2 * row);
        if (p.lse && query < queries.count && get_lane() % 4 == 0) {
            p.lse[(size_t)(queries.start + query) * p.head_count + block.head] = fmaf(row_max[row], scale, log2f(row_sum[row]));
        }
    }
    FOR_EACH_ACCUMULATOR(f, e, HEAD_DIM) result.fragments[f][e] *= inverse_sum[e / 2];
    store_head(get_head(p.out, get_out_stride(p), queries, p, block), get_out_stride(p), queries.count, p.head_size, result, q);
}
