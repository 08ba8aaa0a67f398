/* Decoding on a GPU: few queries over a long cache.
 *
 *                          split 0        split 1       of one key head's cache
 *                     +--------------+--------------+
 *     head 0, query 0 |  work-group  |  work-group  |   TILE_ROWS rows of the GQA group's queries
 *     head 1, query 0 |              |              |
 *                     +--------------+--------------+   then `combine` merges the splits
 *
 * K and V go from global memory straight to registers, eight elements at a time. The work-items change roles:
 *
 *     for Q K'           TILE_ACROSS neighbours share a key, and leave their parts in local memory
 *     for the softmax    each keeps one row, and takes some of its keys
 *     for P V            each keeps eight columns of every row's acc, and takes some of the keys
 *     after a stretch    each gathers those for some columns, into long sums
 *
 * The first values of a tile are requested before its softmax, so that memory is busy meanwhile. */
#include "cl/common/block_mask.h"
#include "cl/common/split_kv.h"
#include "cl/gpu/subgroup.h"

#define HEAD_CHUNKS DIVIDE_UP(HEAD_DIM, 8)
#define KEY_TEAMS (GROUP_ITEMS / TILE_ACROSS)
#define TEAM_KEYS (TILE_KEYS / KEY_TEAMS)
#define TILE_SCORES (TILE_KEYS * TILE_ROWS)
#define ITEM_SCORES (TILE_SCORES / GROUP_ITEMS)
#define SOFTMAX_PEERS (GROUP_ITEMS - TILE_ROWS)
#define VALUE_CHUNKS (SLICE_DIM / 8)
#define VALUE_TEAMS (GROUP_ITEMS / VALUE_CHUNKS)
#define PART_PITCH (TILE_SCORES + 4 * TILE_ROWS)
#define ITEM_COLUMNS DIVIDE_UP(SLICE_DIM, GROUP_ITEMS)

/* In a stretch a work-item's acc takes 128 terms, which lose 8e-6 at worst. */
#define STRETCH_TILES MAX_OF(1, 128 * VALUE_TEAMS / TILE_KEYS)

typedef long_sum gathered_acc[TILE_ROWS][ITEM_COLUMNS];

typedef struct shared_memory {
    /* Scaled. A chunk's halves lie apart, so that neighbours' are adjacent. */
    float4 q[TILE_ROWS][2][HEAD_CHUNKS];
    float parts[MAX_OF(TILE_ACROSS * PART_PITCH, 8 * GROUP_ITEMS)]; /* of dot products; then of acc */
    float weights[TILE_KEYS][TILE_ROWS];
    float rescale[TILE_ROWS];
    row_result results[TILE_ROWS];
    uint scratch[GROUP_ITEMS];
} shared_memory;
ASSERT_LOCAL_BYTES(sizeof(shared_memory));

INLINE void stage_queries(const work *w, float dot_scale, local shared_memory *m) {
    for (int n = item_id(); n < TILE_ROWS * HEAD_CHUNKS; n += GROUP_ITEMS) {
        const int row = n / HEAD_CHUNKS, chunk = n % HEAD_CHUNKS;
        int i;
        const work own = work_of_row(w, row, &i);
        const float8 q =
            i < w->seq.q_len
                ? load_padded8(Q_TYPE, query_row(&own, OPERAND_Q, i), 8 * chunk, HEAD_DIM) * dot_scale
                : 0;
        m->q[row][0][chunk] = q.lo;
        m->q[row][1][chunk] = q.s4567;
    }
}

INLINE float add_dot4(float sum, float4 a, float4 b) {
    return a.w * b.w + (a.z * b.z + (a.y * b.y + (a.x * b.x + sum)));
}

/* Values wait in registers as they are stored: widening them would wait for each load in turn. */
#if V_TYPE == TYPE_F16 || V_TYPE == TYPE_BF16
typedef uint4 raw8;
#define VALUE_BURST (FEW_REGISTERS ? 4 : 8)
#define fetch_values(row, d, aligned) as_uint4(load_bits8(row, d, VALUE_DIM, aligned))
#define widen_values(raw) widen8(V_TYPE, as_ushort8(raw))
#else
typedef float8 raw8;
#define VALUE_BURST (MAYBE_FEW_REGISTERS ? 2 : 4)
#define fetch_values(row, d, aligned) load_float8(OPERAND_V, row, d, aligned)
#define widen_values(raw) (raw)
#endif

/* As many bytes of K are under way with each type. */
#if K_TYPE == TYPE_F32
#define KEY_BURST 2
#else
#define KEY_BURST 4
#endif

/* Whether any row's entry for this key is something else than `nothing`. */
INLINE bool matters(local const shared_memory *m, int key, float nothing) {
    bool found = false;
    EACH(row, TILE_ROWS)
        found |= m->weights[key][row] != nothing;
    return found;
}

/* Before the softmax. With dense rules, `weights` then holds each pair's term. */
INLINE bool is_seen(const work *w, key_ranges keys, int tile, int key, local const shared_memory *m) {
    return dense_given(w) ? matters(m, key, -INFINITY) : SEES(keys, tile + key);
}

/* A key that is not seen gives way to the tile's first that may be read. That costs no memory traffic, and
 * leaves no branch between the loads. */
INLINE void score_keys(const work *w, key_ranges keys, int tile, bool aligned, local shared_memory *m) {
    const uint item = fresh_item_id(tile);
    const int team = item / TILE_ACROSS, part = item % TILE_ACROSS;
    global const uchar *rows[TEAM_KEYS];
    float dots[TEAM_KEYS][TILE_ROWS];
    EACH(n, TEAM_KEYS) {
        const int key = team + n * KEY_TEAMS;
        const bool needed = is_seen(w, keys, tile, key, m);
        rows[n] = key_row(w, OPERAND_K, needed ? tile + key : next_tile(keys, tile, 1));
        EACH(row, TILE_ROWS)
            dots[n][row] = 0;
    }
    UNROLL_BY(KEY_BURST)
    for (int step = 0; step < DIVIDE_UP(HEAD_CHUNKS, TILE_ACROSS); step++) {
        const int chunk = part + step * TILE_ACROSS;
        if (HEAD_CHUNKS % TILE_ACROSS && chunk >= HEAD_CHUNKS)
            break;
        float8 k[TEAM_KEYS];
        EACH(n, TEAM_KEYS)
            k[n] = load_float8(OPERAND_K, rows[n], 8 * chunk, aligned);
        EACH(row, TILE_ROWS) {
            const float4 low = m->q[row][0][chunk], high = m->q[row][1][chunk];
            EACH(n, TEAM_KEYS)
                dots[n][row] = add_dot4(add_dot4(dots[n][row], low, k[n].lo), high, k[n].s4567);
        }
    }
    EACH(n, TEAM_KEYS)
        EACH(row, TILE_ROWS)
            m->parts[part * PART_PITCH + (team + n * KEY_TEAMS) * TILE_ROWS + row] = dots[n][row];
}

INLINE int key_of_pair(int n) {
    return (item_id() + n * GROUP_ITEMS) / TILE_ROWS;
}

/* `own` is the work of this work-item's row, which is query i. */
INLINE void pair_softmax(const work *own, int i, int tile, const float *pair_terms, softmax *state,
                         local shared_memory *m) {
    const score_terms terms = score_terms_of(own);
    float scores[ITEM_SCORES], tile_max = -INFINITY;
    EACH(n, ITEM_SCORES) {
        float product = 0;
        EACH(part, TILE_ACROSS)
            product += m->parts[part * PART_PITCH + item_id() + n * GROUP_ITEMS];
        scores[n] =
            ADD_TERM(finish_score(terms, product, distance_of(own, i, tile + key_of_pair(n))), pair_terms[n]);
        tile_max = fmax(tile_max, scores[n]);
    }
    reduce_lanes(TAKE_MAX, &tile_max, 1, SOFTMAX_PEERS, m->scratch);
    const float rescale = raise_max(state, lagging_max(*state, tile_max));
    if (item_id() < TILE_ROWS)
        m->rescale[item_id()] = rescale;
    EACH(n, ITEM_SCORES) {
        const float weight = weight_of(scores[n], finite_max(state->row_max));
        state->row_sum += weight;
        m->weights[key_of_pair(n)][item_id() % TILE_ROWS] =
            is_dropped(own, i, tile + key_of_pair(n)) ? 0 : weight;
    }
}

INLINE void rescale_acc(local const shared_memory *m, float8 *acc, gathered_acc gathered) {
    EACH(row, TILE_ROWS) {
        acc[row] *= m->rescale[row];
        EACH(n, ITEM_COLUMNS)
            scale_sum(&gathered[row][n], m->rescale[row]);
    }
}

/* This work-item's first (column, key) of V. One that takes no part has no key in the tile. */
INLINE int2 first_chunk(const work *w, int tile) {
    const uint item = fresh_item_id(tile);
    const int team = item / VALUE_CHUNKS, d = w->slice * SLICE_DIM + item % VALUE_CHUNKS * 8;
    return (int2)(d, team < VALUE_TEAMS && d < VALUE_DIM ? team : TILE_KEYS);
}

/* A key without weight is not read. The first burst cannot know the weights, and reads the keys that are
 * seen. */
INLINE void fetch_burst(const work *w, key_ranges keys, int tile, int2 from, bool is_first, bool aligned,
                        local const shared_memory *m, raw8 *raw) {
    EACH(n, VALUE_BURST) {
        const int key = from.y + n * VALUE_TEAMS;
        raw[n] = 0;
        if (key < TILE_KEYS && (is_first ? is_seen(w, keys, tile, key, m) : matters(m, key, 0)))
            raw[n] = fetch_values(key_row(w, OPERAND_V, tile + key), from.x, aligned);
    }
}

INLINE void fetch_first_burst(const work *w, key_ranges keys, int tile, local const shared_memory *m,
                              raw8 *raw) {
    if (takes_wide_loads(w, OPERAND_V, 8))
        fetch_burst(w, keys, tile, first_chunk(w, tile), true, true, m, raw);
    else
        fetch_burst(w, keys, tile, first_chunk(w, tile), true, false, m, raw);
}

/* `raw` has the first burst. */
INLINE void accumulate_chunks(const work *w, key_ranges keys, int tile, bool aligned,
                              local const shared_memory *m, raw8 *raw, float8 *acc) {
    NO_UNROLL
    for (int2 from = first_chunk(w, tile); from.y < TILE_KEYS;) {
        EACH(n, VALUE_BURST) {
            const int key = TILE_KEYS % (VALUE_BURST * VALUE_TEAMS)
                                ? min(from.y + n * VALUE_TEAMS, TILE_KEYS - 1)
                                : from.y + n * VALUE_TEAMS;
            /* A key that no row sees may hold NaN. */
            const float8 v = widen_values(matters(m, key, 0) ? raw[n] : (raw8)0);
            EACH(row, TILE_ROWS)
                acc[row] += m->weights[key][row] * v;
        }
        from.y += VALUE_BURST * VALUE_TEAMS;
        if (from.y < TILE_KEYS)
            fetch_burst(w, keys, tile, from, false, aligned, m, raw);
    }
}

INLINE void gather_acc(const float8 *acc, gathered_acc gathered, int tile, local shared_memory *m) {
    const uint item = fresh_item_id(tile);
    EACH(row, TILE_ROWS) {
        group_barrier();
        vstore8(acc[row], item, m->parts);
        group_barrier();
        EACH(n, ITEM_COLUMNS) {
            const int d = min((int)item + n * GROUP_ITEMS, SLICE_DIM - 1);
            UNROLL_BY(4)
            for (int team = 0; team < VALUE_TEAMS; team++)
                add_to_sum(&gathered[row][n], m->parts[team * SLICE_DIM + d]);
        }
    }
}

INLINE void store_gathered(const work *w, int rows, bool whole, gathered_acc gathered,
                           local const shared_memory *m) {
    EACH(row, TILE_ROWS) {
        int i;
        const work own = work_of_row(w, row, &i);
        EACH(n, ITEM_COLUMNS) {
            const int d = item_id() + n * GROUP_ITEMS;
            if (d < min(SLICE_DIM, VALUE_DIM - w->slice * SLICE_DIM) && i < rows)
                store_acc(&own, whole, i, m->results[row], w->slice * SLICE_DIM + d,
                          gathered[row][n].earlier);
        }
    }
}

SUBGROUP_ATTRIBUTE KERNEL attend(KERNEL_PARAMETERS) {
    local shared_memory memory;
    local shared_memory *const m = &memory;
    FIND_WORK(w);
    const int rows = w->split < splits_of(w) ? w->seq.rows : 0;
    if (MAY_LEAVE_EARLY && (is_idle(w) || rows == 0))
        return;
    const kv_split s = kv_split_of(w);
    int i;
    const work own = work_of_row(w, item_id() % TILE_ROWS, &i);
    const key_ranges own_keys = keys_of_query(&w->seq, i);
    softmax state = empty_softmax(), earlier = state;
    gathered_acc gathered = {{{0, 0}}};
    stage_queries(w, score_terms_of(w).dot_scale, m);

    const key_ranges walked = keys_before(s.keys.any, s.end);
    for (int tile = next_shown_tile(w, TILE_ROWS, walked, s.begin); tile < walked.near_end;) {
        float8 acc[TILE_ROWS];
        EACH(row, TILE_ROWS)
            acc[row] = 0;
        for (int left = STRETCH_TILES; left > 0 && tile < walked.near_end; left--) {
            float pair_terms[ITEM_SCORES];
            EACH(n, ITEM_SCORES)
                pair_terms[n] =
                    pair_term(&own, SEES(own_keys, tile + key_of_pair(n)), i, tile + key_of_pair(n));
            group_barrier(); /* Q has arrived, and the weights are free */
#if WITH_DENSE
            EACH(n, ITEM_SCORES)
                m->weights[key_of_pair(n)][item_id() % TILE_ROWS] = pair_terms[n];
            group_barrier();
#endif
            if (takes_wide_loads(w, OPERAND_K, 8))
                score_keys(w, s.keys.any, tile, true, m);
            else
                score_keys(w, s.keys.any, tile, false, m);
            raw8 values[VALUE_BURST];
            fetch_first_burst(w, s.keys.any, tile, m, values);
            group_barrier();
            pair_softmax(&own, i, tile, pair_terms, &state, m);
            carry_row_sum(&earlier, &state);
            group_barrier();
            rescale_acc(m, acc, gathered);
            if (takes_wide_loads(w, OPERAND_V, 8))
                accumulate_chunks(w, s.keys.any, tile, true, m, values, acc);
            else
                accumulate_chunks(w, s.keys.any, tile, false, m, values, acc);
            tile = next_shown_tile(w, TILE_ROWS, walked, tile + TILE_KEYS);
        }
        gather_acc(acc, gathered, tile, m);
    }

    reduce_lanes(TAKE_SUM, &earlier.row_sum, 1, SOFTMAX_PEERS, m->scratch);
    if (item_id() < TILE_ROWS)
        m->results[item_id()] = finish_split(&own, s.whole, i, earlier.row_max, earlier.row_sum, i < rows);
    group_barrier();
    store_gathered(w, rows, s.whole, gathered, m);
}
