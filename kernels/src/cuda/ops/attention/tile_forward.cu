#include "attention_tile.cuh"

KERNEL(tile_attention, TILE_THREADS, 1)(AttentionParams p) {
    __shared__ HeadTile q, k, v;
    __shared__ ScoreTile work;
    __shared__ BiasTile bias;
    const Block block = get_block(p);
    if (blockIdx.y >= count_tiles(block.queries)) return;
    const RowRange queries = get_tile_rows(block.queries, blockIdx.y);
    const bool has_queries = get_warp_row() < queries.count;
    load_tile(q, get_head(p.queries, p.query_stride, queries, p, block), p.query_stride, queries.count, p.head_size);

    float row_max = -INFINITY_F32, row_sum = 0.0f;
    WarpTile<HEAD_DIM> result = {};
    const TileRange visible = get_visible_tiles(p, block.keys, true);
    for (unsigned tile = visible.first; tile < visible.end; tile++) {
        const RowRange keys = get_tile_rows(block.keys, tile);
        const unsigned fragment_count = count_fragments(keys);
        if (tile > visible.first) __syncthreads();
        load_keys_and_values(k, v, p, block, keys);
        load_bias_tile(bias, p, block, queries, keys);
        __syncthreads();
        if (!has_queries) continue;

        WarpTile<TILE> s = compute_logits(p, q, k, work, queries, keys);
        if (has_relative_bias(p)) FOR_EACH_FRAGMENT(f, TILE, fragment_count) FOR_EACH_ELEMENT(i) {
            s.fragments[f].data[i] += get_bias(bias, get_lane_row(), get_lane_column(f) + i) * get_log2_scale(p);
        }
        const float previous_max = row_max;
        FOR_EACH_FRAGMENT(f, TILE, fragment_count) FOR_EACH_ELEMENT(i) row_max = fmaxf(row_max, s.fragments[f].data[i]);
        row_max = fmaxf(row_max, shuffle_xor(row_max, 16));
        const float correction = exp2f(previous_max - row_max);
        row_sum *= correction;
        FOR_EACH_FRAGMENT(f, TILE, fragment_count) {
            const Vec8f weights = exponentiate(s.fragments[f], row_max);
            row_sum += sum_elements(weights);
            s.fragments[f] = drop_keys(weights, p, block, queries, tile, f);
        }
        store_scores(work, s, fragment_count);
        Accumulators<HEAD_DIM> sums = {};
        multiply_accumulate<false, false>(sums, work, v, fragment_count, HEAD_DIM / 16);
        const WarpTile<HEAD_DIM> part = read_accumulators(sums, work, HEAD_DIM / 16);
        FOR_EACH_FRAGMENT(f, HEAD_DIM, HEAD_DIM) result.fragments[f] = result.fragments[f] * correction + part.fragments[f];
    }
    if (!has_queries) return;
    row_sum += shuffle_xor(row_sum, 16);
    if (p.lse && get_lane_row() < queries.count && get_lane_column(0) == 0) {
        p.lse[(size_t)(queries.start + get_lane_row()) * p.head_count + block.head] = row_max + log2f(row_sum);
    }
    FOR_EACH_FRAGMENT(f, HEAD_DIM, HEAD_DIM) result.fragments[f] = result.fragments[f] * (1.0f / row_sum);
    store_head(get_head(p.out, get_out_stride(p), queries, p, block), get_out_stride(p), queries.count, p.head_size, result);
}
