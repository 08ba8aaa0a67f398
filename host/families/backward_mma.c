/* The backward kernels for matrix units. */
#include "host/families/matrix_unit.h"

extern const char gpu_backward_mma_source[];

static const char *objection(const target *t, const layer *l) {
    /* A caller who keeps gradients in a wider type does not scale the loss for f16. */
    if (operand_type(l) == CLATTN_F16 && l->type != CLATTN_F16)
        return "would round dout to f16, in which small gradients vanish; a compute_type of bf16 would do";
    if (greater(l->head_dim, l->value_dim) > 256)
        return "takes head sizes up to 256, since its own rows must fit in local memory or registers";
    return objection_to_unit(t, l);
}

/* The columns of each gradient that one work-group takes, as cl/gpu/backward_sums.h has them. */
typedef struct slicing {
    int key_slices, query_slices;
    int dq, dk, dv;
} slicing;

static int slice_width(int dim, int slices) {
    return ROUND_UP(DIVIDE_UP(dim, slices), 16);
}

static slicing slicing_of(const layer *l, const tiles *sizes) {
    const int of_keys =
        DIVIDE_UP((int)greater(l->head_dim, l->value_dim), ROUND_UP(sizes->size[TILE_VALUES], 16));
    const int of_queries = DIVIDE_UP(of_keys, 2);
    return (slicing){of_keys, of_queries, slice_width(l->head_dim, of_queries),
                     slice_width(l->head_dim, of_keys), slice_width(l->value_dim, of_keys)};
}

static int summed_columns(slicing s) {
    return (int)greater(s.dq, s.dk + s.dv);
}

static int local_bytes(const family *f, const target *t, const layer *l, const tiles *sizes) {
    const int *size = sizes->size, rows = size[TILE_ROWS], keys = size[TILE_KEYS];
    const int plain = tile_bytes(f, keys + size[TILE_Q_LOCAL] * rows, ROUND_UP(l->head_dim, 16)) +
                      tile_bytes(f, keys + size[TILE_V_LOCAL] * rows, ROUND_UP(l->value_dim, 16));
    const int transposed =
        unit_of(f)->transposes_values ? summed_tile_bytes(f, keys, summed_columns(slicing_of(l, sizes))) : 0;
    const int states = (int)greater(rows, 2 * (i64)keys) * QUERY_STATE_BYTES;
    return plain + transposed + states + ROUND_UP(dropped_bytes(l, sizes), 16) + emulation_bytes(f, t, sizes);
}

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    int *size = sizes->size;
    const i64 limit = (i64)t->info.local_bytes;
    while (local_bytes(f, t, l, sizes) > limit && size[TILE_KEYS] > 16)
        size[TILE_KEYS] /= 2;
    while ((local_bytes(f, t, l, sizes) > limit || size[TILE_ITEMS] > t->info.max_group_size) &&
           size[TILE_ROWS] > 16 && size[TILE_ITEMS] > unit_of(f)->lanes) {
        size[TILE_ITEMS] /= 2;
        size[TILE_ROWS] /= 2;
    }
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    const char *why_not = configure_unit(f, t, l, r);
    if (why_not)
        return why_not;
    if (depth_members(f, &r->tiles) > 1)
        return "each subgroup needs a fragment of rows of its own";

    const int *size = r->tiles.size;
    const slicing s = slicing_of(l, &r->tiles);
    const int held = (size[TILE_Q_LOCAL] ? 0 : l->head_dim) + (size[TILE_V_LOCAL] ? 0 : l->value_dim);
    r->local_bytes = local_bytes(f, t, l, &r->tiles);
    r->registers = size[TILE_ROWS] * (2 * size[TILE_KEYS] + summed_columns(s) + held / 2) / r->items;
    const int row_fragments = size[TILE_ROWS] / unit_of(f)->rows / (r->items / unit_of(f)->lanes);
    allow_legs(t, 1 + size[TILE_ROWS] * summed_columns(s) / r->items / 4 + 2 * row_fragments, r);
    define_slices((int)greater(l->head_dim, l->value_dim), (int)greater(s.dk, s.dv), r);
    r->query_slices = s.query_slices;
    return NULL;
}

#define BACKWARD_FAMILY(unit_name, ...)                                                                      \
    {.name = "backward:mma:" unit_name,                                                                      \
     .source = gpu_backward_mma_source,                                                                      \
     .variant = &(const matrix_unit){__VA_ARGS__},                                                           \
     .differentiates = true,                                                                                 \
     .suits = has_unit,                                                                                      \
     .objection = objection,                                                                                 \
     .configure = configure,                                                                                 \
     .fit = fit,                                                                                             \
     .search_space = "rows=64,128 keys=16,32,64 items=64,128,256 q_local=0,1 v_local=0,1"},

const family backward_mma_families[] = {FOR_EACH_UNIT(BACKWARD_FAMILY)};
