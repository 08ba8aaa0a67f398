/* The mask rule. Every bound that a kernel or the host uses comes from here.
 *
 * A query sees at most two intervals of keys: the kept ones and the near ones. No end of either moves left
 * as the query moves right, so the first and last query of a tile tell all about the tile. */
#ifndef CLATTN_SHARED_MASK_H
#define CLATTN_SHARED_MASK_H

#include "cl/shared/dialect.h"

typedef struct mask_rules {
    int causal, align_start, q_offset;
    int left, right; /* distances; negative is unbounded */
    int keep_first;
    int chunk; /* 0 is none */
    int prefix;
} mask_rules;

typedef struct sequence {
    int q_len, kv_len, left_pad;
    mask_rules rules;
    int q_start, kv_start; /* the rows of query 0 and key 0 in their tensors */
    int rows;              /* of the output that are this sequence's to write */
} sequence;

/* The keys [0, kept_end) and [near_begin, near_end). They may overlap, and the second may be backwards. */
typedef struct key_ranges {
    int kept_end, near_begin, near_end;
} key_ranges;

/* In 64 bits, since offsets and windows may lie at the ends of the int range. */
INLINE i64 query_position(const sequence *s, int i) {
    return (i64)i + s->rules.q_offset + (s->rules.align_start ? 0 : s->kv_len - s->q_len);
}

BRANCHING key_ranges keys_of_query(const sequence *s, int i) {
    const mask_rules *rules = &s->rules;
    const i64 p = query_position(s, i);
    const int length = i < s->q_len ? s->kv_len : 0;
    const int order_end = rules->causal ? clamp_to(greater(p + 1, rules->prefix), length) : length;

    i64 begin = rules->left < 0 ? 0 : p - rules->left;
    i64 end = rules->right < 0 ? order_end : p + rules->right + 1;
    if (rules->chunk > 0) {
        /* No key shares a chunk with a negative position, and the others fit 32 unsigned bits. */
        const i64 chunk_begin = p < 0 ? -(i64)rules->chunk : p - (u32)p % (u32)rules->chunk;
        begin = greater(begin, chunk_begin);
        end = lesser(end, chunk_begin + rules->chunk);
    }
    const key_ranges keys = {clamp_to(rules->keep_first, order_end), clamp_to(begin, length),
                             clamp_to(end, order_end)};
    return keys;
}

/* A macro, so that it also takes ranges whose ends are vectors. */
#define SEES(keys, j) (((j) < (keys).kept_end) | (((j) >= (keys).near_begin) & ((j) < (keys).near_end)))

/* The same keys, counted from `origin`. A kernel then compares them with constants. */
INLINE key_ranges counted_from(key_ranges keys, int origin) {
    const key_ranges own = {keys.kept_end - origin, keys.near_begin - origin, keys.near_end - origin};
    return own;
}

/* The same keys, with kept_end <= near_begin <= near_end. */
INLINE key_ranges disjoint(key_ranges keys) {
    keys.near_begin = (int)greater(keys.near_begin, keys.kept_end);
    if (keys.near_end <= keys.near_begin)
        keys.near_begin = keys.near_end = keys.kept_end;
    return keys;
}

/* What a run of queries sees. */
typedef struct tile_keys {
    key_ranges any; /* exactly the keys that some query sees, disjoint: no other key may be read */
    key_ranges all; /* keys that every query sees, which need no mask */
} tile_keys;

/* Queries past the sequence's end do not count, so a kernel must discard what it computes for them. */
BRANCHING tile_keys keys_of_tile(const sequence *s, int first_query, int queries) {
    const int last_query = (int)greater(first_query, lesser(first_query + queries, s->q_len) - 1);
    const key_ranges first = keys_of_query(s, first_query), last = keys_of_query(s, last_query);
    const key_ranges any = {last.kept_end, first.near_begin, last.near_end};
    const tile_keys keys = {disjoint(any), {first.kept_end, last.near_begin, first.near_end}};
    return keys;
}

typedef struct query_range {
    int begin, end;
} query_range;

/* The inverse: one interval that holds every query which sees any of `count` keys. It bisects the rule above,
 * where another formula could be off by one. */
BRANCHING query_range queries_of_keys(const sequence *s, int first_key, int count) {
    query_range queries = {0, s->q_len};
    for (int reached = s->q_len; queries.begin < reached;) {
        const int i = queries.begin + (reached - queries.begin) / 2;
        const key_ranges keys = keys_of_query(s, i);
        if (greater(keys.kept_end, keys.near_end) > first_key)
            reached = i;
        else
            queries.begin = i + 1;
    }
    const bool kept = first_key < s->rules.keep_first;
    for (int not_past = queries.begin; !kept && not_past < queries.end;) {
        const int i = not_past + (queries.end - not_past) / 2;
        if (keys_of_query(s, i).near_begin >= lesser((i64)first_key + count, s->kv_len))
            queries.end = i;
        else
            not_past = i + 1;
    }
    return queries;
}

INLINE bool covers(key_ranges keys, int begin, int end) {
    return (end <= keys.kept_end) | ((begin >= keys.near_begin) & (end <= keys.near_end));
}

/* Walks the tiles of `size` keys that hold any of the disjoint `keys`:
 *
 *     for (int j = next_tile(keys, 0, size); j < keys.near_end; j = next_tile(keys, j + size, size))
 *
 * Tiles start at multiples of their size, so a row's sums do not depend on which rows it is tiled with. */
INLINE int next_tile(key_ranges keys, int from, int size) {
    const int near_tile = keys.near_begin - keys.near_begin % size;
    return from < keys.kept_end || from >= near_tile ? from : near_tile;
}

/* The same walk by index. */
INLINE int first_near_tile(key_ranges keys, int size) {
    return (int)greater(keys.near_begin / size, DIVIDE_UP(keys.kept_end, size));
}

INLINE int count_tiles(key_ranges keys, int size) {
    return DIVIDE_UP(keys.kept_end, size) + DIVIDE_UP(keys.near_end, size) - first_near_tile(keys, size);
}

INLINE int nth_tile(key_ranges keys, int n, int size) {
    const int kept_tiles = DIVIDE_UP(keys.kept_end, size);
    return (n < kept_tiles ? n : n - kept_tiles + first_near_tile(keys, size)) * size;
}

#endif
