/* What the families that run on a matrix unit share. Each has a member for every unit. */
#ifndef CLATTN_FAMILIES_MATRIX_UNIT_H
#define CLATTN_FAMILIES_MATRIX_UNIT_H

#include "host/families/family.h"

typedef struct matrix_unit {
    const char *macro;
    int lanes, rows;   /* of a subgroup, and of its fragment of queries */
    int row_lanes;     /* that share a query */
    int operand_words; /* per lane, in one instruction */
    int row_padding;   /* elements, in local memory */
    bool transposes_values;
} matrix_unit;

/* clang-format off */
#define FOR_EACH_UNIT(X)                                   \
    X("nvidia", "NVIDIA", 32, 16, 4, 6,  8, false)         \
    X("cdna",   "CDNA",   64, 16, 4, 4,  8, true)          \
    X("rdna3",  "RDNA3",  32, 16, 2, 16, 8, true)          \
    X("rdna4",  "RDNA4",  32, 16, 2, 8,  8, true)          \
    X("dpas8",  "DPAS8",  8,  8,  1, 16, 0, true)          \
    X("dpas16", "DPAS16", 16, 16, 1, 12, 0, true)
/* clang-format on */

const matrix_unit *unit_of(const family *f);

/* Where the device has not, the kernel is emulated. */
bool has_unit(const family *f, const target *t);

/* What the unit multiplies in, or 0 if the layer allows neither of its types. */
clattn_type operand_type(const layer *l);

const char *objection_to_unit(const target *t, const layer *l);

/* The subgroups of a team that split the keys, or the depth. At most one is more than 1. See
 * cl/gpu/mma/layout.h. */
int key_members(const tiles *sizes);
int depth_members(const family *f, const tiles *sizes);

/* The local memory of a tile of `rows` by `columns`, of one that mma_pv sums, and of the emulation. */
int tile_bytes(const family *f, int rows, int columns);
int summed_tile_bytes(const family *f, int rows, int columns);
int emulation_bytes(const family *f, const target *t, const tiles *sizes);

/* The part of a family's `configure` that follows from the unit. */
const char *configure_unit(const family *f, const target *t, const layer *l, recipe *r);

#endif
