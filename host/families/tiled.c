/* The float32 kernels for any GPU, forward, decoding and backward. */
#include "cl/shared/row_record.h"
#include "host/core/text.h"
#include "host/families/family.h"

extern const char gpu_tiled_source[], gpu_backward_source[];

/* The backward pass slices Q's and K's columns as it does V's. */
static int sliced_columns(const family *f, const layer *l) {
    return f->differentiates ? (int)greater(l->head_dim, l->value_dim) : l->value_dim;
}

static int slice_width(const family *f, const layer *l, const tiles *sizes) {
    return even_slice_width(sliced_columns(f, l), sizes, 4 * sizes->size[TILE_ACROSS]);
}

/* RIGHT_SIZE of cl/gpu/fma_gemm.h, in floats. */
static int right_floats(const family *f, const layer *l, const tiles *sizes) {
    const int *size = sizes->size, depth = size[TILE_DEPTH], width = slice_width(f, l, sizes);
    if (size[TILE_K_LOCAL])
        return size[TILE_KEYS] * ((int)greater(ROUND_UP(l->head_dim, depth), width) + 4);
    return (int)greater((i64)size[TILE_KEYS] * (depth + 4), (i64)depth * width);
}

static int local_bytes(const family *f, const layer *l, const tiles *sizes) {
    const int *size = sizes->size, pitch = size[TILE_DEPTH] + 4;
    const int queries = f->differentiates ? (int)greater(size[TILE_ROWS], size[TILE_KEYS]) : size[TILE_ROWS];
    const int per_query = f->differentiates ? QUERY_STATE_BYTES : (int)sizeof(row_record);
    return ROUND_UP((size[TILE_ROWS] * pitch + right_floats(f, l, sizes)) * (int)sizeof(float) +
                        queries * per_query + dropped_bytes(l, sizes),
                    16);
}

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    int *size = sizes->size;
    /* Each work-item keeps its share, so fewer of them take fewer rows. The backward pass needs four. */
    while (size[TILE_ITEMS] > t->info.max_group_size && size[TILE_ITEMS] > size[TILE_ACROSS]) {
        size[TILE_ITEMS] /= 2;
        if (!f->differentiates || size[TILE_ROWS] > 4)
            size[TILE_ROWS] /= 2;
    }
    if (size[TILE_K_LOCAL] && (uint64_t)local_bytes(f, l, sizes) <= t->info.local_bytes)
        return;
    if (size[TILE_K_LOCAL]) { /* back to pieces, and to slices that they have room for */
        size[TILE_K_LOCAL] = 0;
        size[TILE_DEPTH] = size[TILE_KEYS];
        size[TILE_VALUES] = 128;
    }
    const i64 limit = lesser((i64)t->info.local_bytes, PORTABLE_LOCAL_BYTES);
    while (local_bytes(f, l, sizes) > limit && size[TILE_DEPTH] > size[TILE_ACROSS])
        size[TILE_DEPTH] /= 2;
    while (local_bytes(f, l, sizes) > limit && size[TILE_ROWS] > size[TILE_ITEMS] / size[TILE_ACROSS])
        size[TILE_ROWS] /= 2;
    while (local_bytes(f, l, sizes) > limit && size[TILE_VALUES] > 4 * size[TILE_ACROSS])
        size[TILE_VALUES] /= 2;
}

static void fit_decode(const family *f, const target *t, const layer *l, tiles *sizes) {
    int *size = sizes->size;
    fit(f, t, l, sizes);
    while (size[TILE_ROWS] / 2 >=
           greater((i64)FEW_IN_ONE_TILE * gqa_group_of(l), size[TILE_ITEMS] / size[TILE_ACROSS]))
        size[TILE_ROWS] /= 2;
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    const int *size = r->tiles.size, across = size[TILE_ACROSS];
    if (across != 4 && across != 8 && across != 16)
        return "across must be 4, 8 or 16";
    if (size[TILE_ITEMS] % across || size[TILE_ROWS] % (size[TILE_ITEMS] / across))
        return "items must be a multiple of across, and rows a multiple of items / across";
    if (size[TILE_DEPTH] % across || (!size[TILE_K_LOCAL] && size[TILE_KEYS] % size[TILE_DEPTH]))
        return "depth must be a multiple of across, and keys of depth";
    if (size[TILE_K_LOCAL] && (size[TILE_KEYS] % across || size[TILE_KEYS] > size[TILE_DEPTH]))
        return "with k_local, keys must be a multiple of across, and no more than depth";
    if (f->differentiates && size[TILE_ROWS] % 4)
        return "rows must be a multiple of 4";
    if (size[TILE_SPLIT] % size[TILE_KEYS])
        return "split must be a multiple of keys";

    const int width = slice_width(f, l, &r->tiles), item_rows = size[TILE_ROWS] * across / size[TILE_ITEMS];
    r->items = size[TILE_ITEMS];
    r->local_bytes = local_bytes(f, l, &r->tiles);
    r->registers = item_rows * ((size[TILE_KEYS] + width) / across * (f->differentiates ? 2 : 1) + 4);
    const int sum_quads = width / across / 4;
    r->packs_queries = f->decodes;
    r->few = f->decodes ? FEW_IN_ONE_TILE : 0;
    if (!f->decodes)
        allow_legs(t, 1 + item_rows * (f->differentiates ? 2 * sum_quads : sum_quads + 2), r);
    const int subgroup = t->info.subgroup_size;
    define_slices(sliced_columns(f, l), width, r);
    append_text(r->options, sizeof r->options, " -DSUBGROUP_LANES=%d%s",
                subgroup >= across && r->items % subgroup == 0 ? subgroup : 0, more_registers(t));
    return NULL;
}

const family tiled_family = {.name = "tiled",
                             .source = gpu_tiled_source,
                             .makes_block_mask = true,
                             .suits = suits_any,
                             .configure = configure,
                             .fit = fit,
                             .search_space =
                                 "rows=32,64,128 keys=32,64,128 items=128,256 across=8,16 depth=16,32"};

const family decode_tiled_family = {.name = "decode:tiled",
                                    .source = gpu_tiled_source,
                                    .decodes = true,
                                    .suits = suits_any,
                                    .configure = configure,
                                    .fit = fit_decode,
                                    .by_head_ratio = 1U << TILE_ROWS,
                                    .optional_sizes = 1U << TILE_K_LOCAL,
                                    .search_space =
                                        "keys=16,32,64,128 items=128,256,512 depth=16,32 k_local=0,1"};

const family backward_gpu_family = {.name = "backward:gpu",
                                    .source = gpu_backward_source,
                                    .differentiates = true,
                                    .suits = suits_any,
                                    .configure = configure,
                                    .fit = fit,
                                    .search_space =
                                        "rows=32,64 keys=32,64 items=128,256 across=8,16 depth=16,32"};
