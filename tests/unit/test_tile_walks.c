/* What kernels derive from keys_of_query, against asking it about every pair. test_visible_keys.c holds that
 * function to the oracle. */
#include "cl/shared/mask.h"
#include "harness/checks.h"

enum { LONGEST = 7 };

static bool sees(const sequence *s, int i, int j) {
    return SEES(keys_of_query(s, i), j);
}

static int count_pairs(const sequence *s, int first_query, int queries, int first_key, int keys) {
    int pairs = 0;
    for (int i = first_query; i < first_query + queries; i++)
        for (int j = first_key; j < first_key + keys; j++)
            pairs += sees(s, i, j);
    return pairs;
}

static void require(bool holds, const sequence *s, int first, int size, const char *claim) {
    const mask_rules *r = &s->rules;
    if (!holds)
        fail_with("not so at %d in tiles of %d: %s\n%d queries, %d keys, causal %d, q_offset %d, left %d, "
                  "right %d, keep_first %d, chunk %d, prefix %d",
                  first, size, claim, s->q_len, s->kv_len, r->causal, r->q_offset, r->left, r->right,
                  r->keep_first, r->chunk, r->prefix);
}

/* Beside kept keys the interval may be wider than it need be. */
static void check_queries_of_keys(const sequence *s, int first, int size) {
    const query_range queries = queries_of_keys(s, first, size);
    require(0 <= queries.begin && queries.begin <= queries.end && queries.end <= s->q_len, s, first, size,
            "the queries exist");
    const int pairs = count_pairs(s, 0, s->q_len, first, size);
    require(pairs == count_pairs(s, queries.begin, queries.end - queries.begin, first, size), s, first, size,
            "no other query sees these keys");
    if (pairs && !s->rules.keep_first)
        require(count_pairs(s, queries.begin, 1, first, size) &&
                    count_pairs(s, queries.end - 1, 1, first, size),
                s, first, size, "the first and the last query see some");
}

static void check_keys_of_tile(const sequence *s, int first, int size) {
    const tile_keys keys = keys_of_tile(s, first, size);
    const int queries = (int)lesser(size, s->q_len - first);
    int walked = next_tile(keys.any, 0, size), steps = 0;
    for (int tile = 0; tile < s->kv_len; tile += size) {
        const int pairs = count_pairs(s, first, queries, tile, size);
        require(!covers(keys.all, tile, tile + size) || pairs == queries * size, s, first, size,
                "a full tile needs no mask");
        require((pairs > 0) == (walked == tile && walked < keys.any.near_end), s, first, size,
                "the walk visits just the tiles that hold a pair");
        if (pairs) {
            require(nth_tile(keys.any, steps++, size) == tile, s, first, size, "both walks agree");
            walked = next_tile(keys.any, tile + size, size);
        }
    }
    require(count_tiles(keys.any, size) == steps, s, first, size, "the tiles are counted");
    for (int j = 0; j <= s->kv_len; j++)
        require(SEES(keys.any, j) == (count_pairs(s, first, queries, j, 1) > 0), s, first, size,
                "only keys that are seen may be read");
}

static bool rules_at(int index, mask_rules *rules) {
    static const int distances[] = {-1, 0, 2};
    rules->causal = take_digit(&index, 2);
    rules->align_start = false; /* which only moves the offset */
    rules->q_offset = 2 * take_digit(&index, 4) - 3;
    rules->left = distances[take_digit(&index, COUNT(distances))];
    rules->right = distances[take_digit(&index, COUNT(distances))];
    rules->keep_first = 2 * take_digit(&index, 3);
    rules->chunk = take_digit(&index, 4);
    rules->prefix = rules->causal * 3 * take_digit(&index, 3);
    return index == 0;
}

static void check_tiles(const sequence *s) {
    for (int size = 1; size <= 3; size++) {
        for (int first = 0; first < s->kv_len; first += size)
            check_queries_of_keys(s, first, size);
        for (int first = 0; first < s->q_len; first += size)
            check_keys_of_tile(s, first, size);
    }
}

static void every_small_mask(void **state) {
    sequence s = {0};
    for (int index = 0; rules_at(index, &s.rules); index++)
        for (s.q_len = 0; s.q_len <= LONGEST; s.q_len++)
            for (s.kv_len = 0; s.kv_len <= LONGEST; s.kv_len++)
                check_tiles(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_small_mask)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
