/* What a file is read with when there are no build options, as in an editor. No kernel is built with these.
 * cpu/simd.h and gpu/mma/fragments.h ask for their own kind of kernel, and so are included first. */
#ifndef CLATTN_COMMON_EXAMPLE_CONFIG_H
#define CLATTN_COMMON_EXAMPLE_CONFIG_H

#define TARGET_STANDARD
#define HEAD_DIM 64
#define VALUE_DIM 64
#define VALUE_SLICES 1
#define Q_TYPE TYPE_F16
#define K_TYPE TYPE_F16
#define V_TYPE TYPE_F16
#define BIAS_TYPE TYPE_F32
#define WITH_SOFTCAP 1
#define WITH_ALIBI 1
#define WITH_MASK 1
#define WITH_BIAS 1
#define WITH_BIAS_SCALES 1
#define WITH_MASK_FN 1
#define WITH_PAGES 1
#define WITH_RING 1
#define WITH_DROPOUT 1
#define WITH_DRAFTS 1
#define BACKWARD 1
#define TILE_ROWS 64
#define TILE_KEYS 32
#define TILE_DEPTH 16
#define TILE_SPLIT 256
#define CELL_ROWS 64

#ifdef FOR_CPU
#define GROUP_ITEMS 1
#define TILE_LANES 8
#define TILE_VECTORS 2
#define TILE_BLOCK 4
#define TILE_LEVEL 1
#define SCRATCH_BYTES 1000000
#else
#define GROUP_ITEMS 64
#define TILE_ACROSS 8
#endif

#ifdef FOR_MATRIX_UNIT
#define UNIT_DPAS16
#define UNIT_LANES 16
#define UNIT_ROWS 16
#define EMULATED
#define TEAM_PARTS 1
#define TILE_Q_LOCAL 0
#define TILE_V_LOCAL 0
#endif

#endif
