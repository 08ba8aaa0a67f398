#include <string.h>

#include "cl/shared/row_record.h"
#include "cl/shared/types.h"
#include "host/core/text.h"
#include "host/families/family.h"

extern const char gpu_mma_source[];

typedef struct matrix_unit {
    const char *macro;
    int lanes, rows;   /* of a subgroup, and of its fragment of queries */
    int operand_words; /* per lane, in one instruction */
    int row_padding;   /* elements, in local memory */
    bool transposes_values;
} matrix_unit;

static const matrix_unit *unit_of(const family *f) {
    return f->variant;
}

static bool suits(const family *f, const target *t) {
    return strcmp(strrchr(f->name, ':') + 1, t->info.matrix_unit) == 0;
}

static bool is_16_bit(clattn_type type) {
    return type == CLATTN_F16 || type == CLATTN_BF16;
}

/* What the unit multiplies in, or 0 if the layer allows neither of its types. */
static clattn_type operand_type(const layer *l) {
    const bool as_stored = is_16_bit(l->type) && (l->k_type == l->type || IS_QUANTISED(l->k_type)) &&
                           (l->v_type == l->type || IS_QUANTISED(l->v_type));
    if (as_stored && allows_weights_in(l, l->type))
        return l->type;
    return is_16_bit(l->compute_type) ? l->compute_type : CLATTN_TYPE_DEFAULT;
}

static const char *objection(const target *t, const layer *l) {
    (void)t;
    if (operand_type(l))
        return NULL;
    return l->compute_type == CLATTN_F32 ? "multiplies in f16 or bf16, but compute_type is f32"
                                         : "needs Q in f16 or bf16, and K and V the same or quantised; or "
                                           "else a compute_type of f16 or bf16";
}

/* The first two take paths that wait for each load, which decode:gpu does not. */
static const char *drawback_in_decoding(const layer *l) {
    if (l->k_type != operand_type(l) || l->v_type != operand_type(l))
        return "would have to convert K or V";
    if (allows_dense_rules(l))
        return "is not made for a dense mask, a bias or mask_fn";
    return greater(l->head_dim, l->value_dim) > 128 ? "is not made for head sizes above 128" : NULL;
}

static int local_bytes(const family *f, const target *t, const layer *l, const tiles *sizes) {
    const matrix_unit *unit = unit_of(f);
    const int *size = sizes->size, keys = size[TILE_KEYS], width = value_slice_width(l, sizes, 16);
    const int q_and_k =
        (keys + size[TILE_Q_LOCAL] * size[TILE_ROWS]) * (ROUND_UP(l->head_dim, 16) + unit->row_padding);
    const int v = keys * width + (unit->transposes_values ? width : keys) * unit->row_padding;
    const int scratch = suits(f, t) ? 0 : size[TILE_ITEMS] * unit->operand_words * 4;
    return 2 * (q_and_k + v) + size[TILE_ROWS] * (int)sizeof(row_record) + dropped_bytes(l, sizes) + scratch;
}

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    int *size = sizes->size;
    const i64 limit = (i64)t->info.local_bytes;
    while (local_bytes(f, t, l, sizes) > limit && size[TILE_KEYS] > 16)
        size[TILE_KEYS] /= 2;
    const int fewest_items = unit_of(f)->lanes * 16 / unit_of(f)->rows;
    while ((local_bytes(f, t, l, sizes) > limit || size[TILE_ITEMS] > t->info.max_group_size) &&
           size[TILE_ITEMS] > fewest_items) {
        size[TILE_ITEMS] /= 2;
        size[TILE_ROWS] /= 2;
    }
    if (local_bytes(f, t, l, sizes) > limit)
        size[TILE_Q_LOCAL] = 0;
    if (local_bytes(f, t, l, sizes) > limit)
        size[TILE_VALUES] = 64;
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    const matrix_unit *unit = unit_of(f);
    const int *size = r->tiles.size;
    if (size[TILE_ITEMS] % unit->lanes || size[TILE_ROWS] % (size[TILE_ITEMS] / unit->lanes * unit->rows))
        return "items must be whole subgroups, and rows whole fragments for each of them";
    if (size[TILE_KEYS] % 16 || size[TILE_ROWS] % 16)
        return "rows and keys must be multiples of 16";
    if (size[TILE_ROWS] * unit->lanes / size[TILE_ITEMS] > 3 * unit->rows)
        return "a subgroup may take three fragments of rows at most";
    if (size[TILE_SPLIT] % size[TILE_KEYS])
        return "split must be a multiple of keys";

    const int width = value_slice_width(l, &r->tiles, 16);
    r->few = f->decodes ? FEW_ON_MATRIX_UNIT : 0;
    r->items = size[TILE_ITEMS];
    r->emulated = !suits(f, t);
    r->compute_type = operand_type(l);
    r->slowness = r->emulated ? 64 : 1.0 / 8;
    r->local_bytes = local_bytes(f, t, l, &r->tiles);
    r->registers =
        size[TILE_ROWS] * (size[TILE_KEYS] + width + (size[TILE_Q_LOCAL] ? 0 : l->head_dim / 2)) / r->items;
    define_slices(l, width, r);
    append_text(r->options, sizeof r->options, " -DCOMPUTE_TYPE=%d", (int)r->compute_type);
    append_text(r->options, sizeof r->options,
                " -DUNIT_%s -DUNIT_LANES=%d -DUNIT_ROWS=%d -DSUBGROUP_LANES=%d%s", unit->macro, unit->lanes,
                unit->rows, r->emulated ? 0 : unit->lanes, r->emulated ? " -DEMULATED" : more_registers(t));
    return NULL;
}

/* clang-format off */
#define FOR_EACH_UNIT(X)                                \
    X("nvidia", "NVIDIA", 32, 16, 6,  8, false)         \
    X("cdna",   "CDNA",   64, 16, 4,  8, true)          \
    X("rdna3",  "RDNA3",  32, 16, 16, 8, true)          \
    X("rdna4",  "RDNA4",  32, 16, 8,  8, true)          \
    X("dpas8",  "DPAS8",  8,  8,  16, 0, true)          \
    X("dpas16", "DPAS16", 16, 16, 12, 0, true)
/* clang-format on */

#define ON_UNIT(...)                                                                                         \
    .source = gpu_mma_source, .variant = &(const matrix_unit){__VA_ARGS__}, .suits = suits,                  \
    .objection = objection, .configure = configure, .fit = fit
#define MMA_FAMILY(unit_name, ...)                                                                           \
    {.name = "mma:" unit_name,                                                                               \
     ON_UNIT(__VA_ARGS__),                                                                                   \
     .makes_block_mask = true,                                                                               \
     .search_space = "rows=64,128,256 keys=32,64,128 items=64,128,256 q_local=0,1"},
#define DECODE_FAMILY(unit_name, ...)                                                                        \
    {.name = "decode:mma:" unit_name,                                                                        \
     ON_UNIT(__VA_ARGS__),                                                                                   \
     .decodes = true,                                                                                        \
     .drawback = drawback_in_decoding,                                                                       \
     .search_space = "rows=32,64 keys=32,64 items=64,128,256 q_local=0,1"},

const family mma_families[] = {FOR_EACH_UNIT(MMA_FAMILY)};
const family decode_mma_families[] = {FOR_EACH_UNIT(DECODE_FAMILY)};
const size_t mma_family_count = LENGTH_OF(mma_families);
