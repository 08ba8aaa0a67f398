/* The CPU kernels for many queries, forward and backward. */
#include "cl/shared/cpu_tiles.h"
#include "host/core/text.h"
#include "host/families/scratch.h"

extern const char cpu_forward_source[], cpu_backward_source[];

enum {
    CACHED_BYTES = 384 * 1024, /* of queries and accumulators, which should stay in a core's own cache */
    MOST_KEYS = 132,           /* a tile's terms are added one by one, and each may lose 2^-24 of the sum */
    ROW_STATE_FLOATS = 20      /* a bound on all else that a panel holds for a query */
};

/* What a query keeps in the cache, roughly. The backward pass holds Q and dout both ways round, and dQ. */
static int cached_query_bytes(const family *f, const layer *l) {
    const int floats = l->head_dim + l->value_dim + 64;
    return (f->differentiates ? 2 * floats + l->head_dim : floats) * (int)sizeof(float);
}

static int panel_rows(const int *size) {
    return size[TILE_LANES] * size[TILE_VECTORS];
}

static int padded(int dim, const int *size) {
    return PADDED_FLOATS(dim, size[TILE_BLOCK], size[TILE_LANES]);
}

static int staged_floats(const layer *l, const int *size) {
    return STAGED_FLOATS(padded(l->head_dim, size)) + STAGED_FLOATS(padded(l->value_dim, size));
}

/* The kernels' `scratch` holds a tile of keys with its scores, and some panels. */
static int tile_bytes(const family *f, const layer *l, const int *size) {
    const int scores = panel_rows(size) * (f->differentiates ? 2 : 1);
    return size[TILE_KEYS] * (staged_floats(l, size) + scores) * (int)sizeof(float);
}

static int panel_bytes(const family *f, const layer *l, const int *size) {
    const int q = padded(l->head_dim, size), out = padded(l->value_dim, size);
    const int floats =
        f->differentiates ? 3 * q + out + staged_floats(l, size) + 2 * size[TILE_KEYS] : q + 2 * out;
    return panel_rows(size) * (floats + ROW_STATE_FLOATS) * (int)sizeof(float);
}

static int fitting_rows(const family *f, const layer *l, const int *size, int bytes) {
    return (bytes - tile_bytes(f, l, size)) / panel_bytes(f, l, size) * panel_rows(size);
}

static bool halve_keys(int *size) {
    const int before = size[TILE_KEYS];
    size[TILE_KEYS] = ROUND_UP(DIVIDE_UP(before, 2), size[TILE_BLOCK]);
    return size[TILE_KEYS] < before;
}

/* Staging a key costs less the more rows share it, so they get most of the memory. Narrow panels are slow,
 * and come last. */
static void shrink_to_scratch(const family *f, const target *t, const layer *l, int *size) {
    const int bytes = scratch_bytes(t);
    while (size[TILE_KEYS] > MOST_KEYS)
        halve_keys(size);
    while (fitting_rows(f, l, size, bytes) < size[TILE_ROWS] && tile_bytes(f, l, size) > bytes / 3)
        if (!halve_keys(size))
            break;
    while (fitting_rows(f, l, size, bytes) <= 0) {
        if (size[TILE_VECTORS] > 1)
            size[TILE_VECTORS]--;
        else if (!halve_keys(size))
            size[TILE_LANES] /= 2;
    }
    size[TILE_ROWS] = (int)lesser(size[TILE_ROWS] / panel_rows(size) * (i64)panel_rows(size),
                                  fitting_rows(f, l, size, bytes));
}

static bool allows_pairs(const layer *l) {
    return l->type == CLATTN_BF16 && l->k_type == CLATTN_BF16 && l->v_type == CLATTN_BF16 &&
           allows_weights_in(l, CLATTN_BF16);
}

/* Pairs double the rate of AMD's cores. On others, that is left for tuning to find out. */
bool suits_pairs(const target *t, const layer *l) {
    return allows_pairs(l) && t->has_bf16_pairs && is_amd_cpu(&t->info);
}

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    int *size = sizes->size;
    size[TILE_PAIRS] = size[TILE_PAIRS] && suits_pairs(t, l);
    const int panel = panel_rows(size);
    const int rows = (int)lesser(size[TILE_ROWS],
                                 CACHED_BYTES * (f->differentiates ? 3 : 2) / 2 / cached_query_bytes(f, l));
    size[TILE_ROWS] = (int)greater(rows / panel, 1) * panel;
    shrink_to_scratch(f, t, l, size);
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    int *size = r->tiles.size;
    if (size[TILE_LANES] != 4 && size[TILE_LANES] != 8 && size[TILE_LANES] != 16)
        return "lanes must be 4, 8 or 16";
    if (size[TILE_VECTORS] > 8 || size[TILE_BLOCK] > 16)
        return "vectors may be 8 at most, and block 16";
    if (size[TILE_ROWS] % panel_rows(size) || size[TILE_KEYS] % size[TILE_BLOCK])
        return "rows must be a multiple of lanes * vectors, and keys of block";
    if (size[TILE_PAIRS] && (!allows_pairs(l) || size[TILE_BLOCK] % 2))
        return "pairs needs Q, K and V in bf16, no finer compute_type, and an even block";
    shrink_to_scratch(f, t, l, size);
    define_scratch(t, tile_bytes(f, l, size) + size[TILE_ROWS] / panel_rows(size) * panel_bytes(f, l, size),
                   r);
    r->items = 1;
    r->heeds_stop = true;
    r->row_step = panel_rows(size);
    r->keeps_dkv_in_workspace = f->differentiates;
    r->emulated = size[TILE_PAIRS] && !(t->has_bf16_pairs && size[TILE_LANES] == 16);
    if (size[TILE_PAIRS] && !r->emulated)
        append_text(r->options, sizeof r->options, " -DNATIVE_PAIRS");
    return NULL;
}

const family blocked_family = {.name = "blocked",
                               .source = cpu_forward_source,
                               .makes_block_mask = true,
                               .suits = suits_cpu,
                               .objection = objection_off_cpu,
                               .configure = configure,
                               .fit = fit,
                               .search_space =
                                   "rows=96,192,384 keys=64,128,132 vectors=2,3 block=4,6,8 pairs=0,1"};

const family backward_cpu_family = {.name = "backward:cpu",
                                    .source = cpu_backward_source,
                                    .differentiates = true,
                                    .suits = suits_cpu,
                                    .objection = objection_off_cpu,
                                    .configure = configure,
                                    .fit = fit,
                                    .search_space = "rows=96,192 keys=64,66,128 vectors=2,3 block=4,6,8"};
