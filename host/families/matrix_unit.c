#include "host/families/matrix_unit.h"

#include <string.h>

#include "cl/shared/types.h"
#include "host/core/text.h"

const matrix_unit *unit_of(const family *f) {
    return f->variant;
}

bool has_unit(const family *f, const target *t) {
    return strcmp(strrchr(f->name, ':') + 1, t->info.matrix_unit) == 0;
}

static bool is_16_bit(clattn_type type) {
    return type == CLATTN_F16 || type == CLATTN_BF16;
}

clattn_type operand_type(const layer *l) {
    const bool as_stored = is_16_bit(l->type) && (l->k_type == l->type || IS_QUANTISED(l->k_type)) &&
                           (l->v_type == l->type || IS_QUANTISED(l->v_type));
    if (as_stored && allows_weights_in(l, l->type))
        return l->type;
    return is_16_bit(l->compute_type) ? l->compute_type : CLATTN_TYPE_DEFAULT;
}

const char *objection_to_unit(const target *t, const layer *l) {
    (void)t;
    if (operand_type(l))
        return NULL;
    return l->compute_type == CLATTN_F32 ? "multiplies in f16 or bf16, but compute_type is f32"
                                         : "needs Q in f16 or bf16, and K and V the same or quantised; or "
                                           "else a compute_type of f16 or bf16";
}

int key_members(const tiles *sizes) {
    return (int)greater(1, sizes->size[TILE_TEAM]);
}

/* The rows that the subgroups cover with one fragment each, or for each team that splits keys. */
static int rows_at_once(const family *f, const tiles *sizes) {
    return sizes->size[TILE_ITEMS] / unit_of(f)->lanes / key_members(sizes) * unit_of(f)->rows;
}

int depth_members(const family *f, const tiles *sizes) {
    return (int)greater(1, rows_at_once(f, sizes) / sizes->size[TILE_ROWS]);
}

int tile_bytes(const family *f, int rows, int columns) {
    return 2 * rows * (columns + unit_of(f)->row_padding);
}

int summed_tile_bytes(const family *f, int rows, int columns) {
    const bool transposes = unit_of(f)->transposes_values;
    return tile_bytes(f, transposes ? columns : rows, transposes ? rows : columns);
}

int emulation_bytes(const family *f, const target *t, const tiles *sizes) {
    return has_unit(f, t) ? 0 : sizes->size[TILE_ITEMS] * unit_of(f)->operand_words * 4;
}

const char *configure_unit(const family *f, const target *t, const layer *l, recipe *r) {
    const matrix_unit *unit = unit_of(f);
    const int *size = r->tiles.size, at_once = rows_at_once(f, &r->tiles);
    const int team = key_members(&r->tiles);
    if (team > 1 && (size[TILE_ITEMS] % (team * unit->lanes) || size[TILE_ROWS] % at_once ||
                     size[TILE_KEYS] % (team * 16)))
        return "items must be whole teams of subgroups, rows whole fragments for each team, and keys a "
               "multiple of 16 for each of its subgroups";
    if (size[TILE_ITEMS] % unit->lanes || (size[TILE_ROWS] % at_once && at_once % size[TILE_ROWS]))
        return "items must be whole subgroups, and rows whole fragments for each of them, or one fragment "
               "for each team of them";
    if (size[TILE_KEYS] % 16 || size[TILE_ROWS] % 16)
        return "rows and keys must be multiples of 16";
    if (size[TILE_ROWS] > 3 * at_once)
        return "a subgroup may take three fragments of rows at most";

    r->items = size[TILE_ITEMS];
    r->emulated = !has_unit(f, t);
    r->compute_type = operand_type(l);
    r->slowness = r->emulated ? 64 : 1.0 / 8;
    append_text(r->options, sizeof r->options,
                " -DCOMPUTE_TYPE=%d -DUNIT_%s -DUNIT_LANES=%d -DUNIT_ROWS=%d -DSUBGROUP_LANES=%d%s",
                (int)r->compute_type, unit->macro, unit->lanes, unit->rows, r->emulated ? 0 : unit->lanes,
                r->emulated ? " -DEMULATED" : more_registers(t));
    return NULL;
}
