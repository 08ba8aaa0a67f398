/* Every macro that the host defines for a kernel, with -D, and what must hold between them.
 *
 * The device
 *     TARGET_STANDARD, TARGET_NVIDIA, TARGET_AMD, TARGET_INTEL
 *                        exactly one: whose compiler extensions may be used
 *     TARGET_CPU         defined on a CPU, but not under llvmpipe, which imitates a GPU
 *     TARGET_POCL        defined under PoCL
 *
 * The layer
 *     HEAD_DIM           elements in a row of Q or K
 *     VALUE_DIM          elements in a row of V or the output
 *     Q_TYPE, K_TYPE, V_TYPE, BIAS_TYPE
 *                        storage types. The output has Q's.
 *     WITH_SOFTCAP, WITH_ALIBI, WITH_MASK, WITH_BIAS, WITH_BIAS_SCALES, WITH_MASK_FN, WITH_PAGES, WITH_RING,
 *     WITH_DROPOUT
 *                        1 if a call may use the feature, else 0
 *     BACKWARD           1 for the backward pass
 *     REMOVES_DRIFT      1 if the backward pass corrects dQ for the rounding of the output
 *     WITH_DRAFTS        1 if the backward pass has draft steps
 *
 * The work-group
 *     GROUP_ITEMS        its work-items
 *     SUBGROUP_LANES     the work-items that can shuffle values, or 0 where they go through local memory
 *     REQUIRED_LANES     the subgroup size to ask of Intel's compiler, in a kernel without shuffles
 *     VALUE_SLICES       the work-groups that share a tile's value columns
 *     SLICE_DIM          the columns that each of those takes
 *     CELL_ROWS          defined for a kernel that makes a block mask: the queries in one cell of it
 *     PAUSE_QUADS        the float4 that a work-item saves between launches, or 0: see legs.h
 *     LOCAL_BYTES        GPU kernels: the local memory that the host has reckoned with
 *     SCRATCH_BYTES      CPU kernels: the host's bound on their tiles
 *     LOCAL_SCRATCH      defined if those tiles go in local memory, and not on the stack
 *     INTEGER_DOTS       CPU decoding: defined if the compute type is q8_0
 *     NATIVE_PAIRS       defined if the CPU has the dot product of AVX512-BF16
 *
 * The matrix unit, for gpu/mma.cl and gpu/backward_mma.cl
 *     UNIT_<NAME>        which one: see gpu/mma/instruction.h
 *     UNIT_LANES         the work-items that issue an instruction together
 *     UNIT_ROWS          the queries in their fragment
 *     TEAM_PARTS         mma: the parts of a team's dot products. See gpu/mma/team.h
 *     COMPUTE_TYPE       f16 or bf16: what it multiplies in. Where it is not defined, it is Q_TYPE.
 *     EMULATED           defined if plain OpenCL C stands in for the instruction
 *
 * The tile sizes, which can be tuned. A kernel gets only those that it uses.
 *     TILE_ROWS          queries per work-group
 *     TILE_KEYS          keys per step
 *     TILE_ITEMS         GPU kernels: the same as GROUP_ITEMS
 *     TILE_VALUES        GPU kernels: the most that SLICE_DIM may be, before it is rounded up
 *     TILE_ACROSS        GPU kernels: work-items that share a query, or in decoding a key
 *     TILE_DEPTH         GPU kernels: columns in local memory at once. CPU decoding: cache lines ahead
 *     TILE_Q_LOCAL       mma: 1 keeps Q in local memory, 0 in registers
 *     TILE_V_LOCAL       backward:mma: the same for dout. In key_gradients, the two are for K and V.
 *     TILE_K_LOCAL       decode:tiled: 1 keeps a whole tile of K in local memory
 *     TILE_TEAM          mma: the subgroups that share their queries and split the keys
 *     TILE_LANES         CPU kernels: floats per register
 *     TILE_VECTORS       CPU kernels: registers across a panel of queries
 *     TILE_BLOCK         CPU kernels: keys or value columns in a block of registers, or in decoding rows
 *     TILE_PAIRS         CPU forward pass: 1 multiplies bf16 in pairs
 *     TILE_LEVEL         CPU decoding: the level of cache that lines are fetched into
 *     TILE_SPLIT         decoding: the keys that are worth a work-group of their own */
#ifndef CLATTN_COMMON_CONFIG_H
#define CLATTN_COMMON_CONFIG_H

#ifndef HEAD_DIM
#include "cl/common/example_config.h"
#endif

#ifndef BACKWARD
#define BACKWARD 0
#endif
#ifndef REMOVES_DRIFT
#define REMOVES_DRIFT 0
#endif
#ifndef WITH_DRAFTS
#define WITH_DRAFTS 0
#endif
#ifndef COMPUTE_TYPE
#define COMPUTE_TYPE Q_TYPE
#endif
#ifndef SUBGROUP_LANES
#define SUBGROUP_LANES 0
#endif
#ifndef SLICE_DIM
#define SLICE_DIM ((VALUE_DIM + 3) / 4 * 4)
#endif
#ifndef PAUSE_QUADS
#define PAUSE_QUADS 0
#endif
#ifndef TILE_TEAM
#define TILE_TEAM 1
#endif
#ifndef TILE_K_LOCAL
#define TILE_K_LOCAL 0
#endif
#ifndef TILE_PAIRS
#define TILE_PAIRS 0
#endif

#if defined(UNIT_DPAS8) || defined(UNIT_DPAS16)
#define ON_DPAS 1
#else
#define ON_DPAS 0
#endif

/* The decode kernels split the keys, and pack a GQA group's heads into their rows. */
#ifdef TILE_SPLIT
#define DECODES 1
#else
#define DECODES 0
#endif

#if defined(TARGET_STANDARD) + defined(TARGET_NVIDIA) + defined(TARGET_AMD) + defined(TARGET_INTEL) != 1
#error "exactly one of TARGET_STANDARD, TARGET_NVIDIA, TARGET_AMD and TARGET_INTEL must be defined"
#endif
#if HEAD_DIM < 1 || VALUE_DIM < 1 || GROUP_ITEMS < 1 || VALUE_SLICES < 1
#error "HEAD_DIM, VALUE_DIM, GROUP_ITEMS and VALUE_SLICES must be positive"
#endif
#if !defined(Q_TYPE) || !defined(K_TYPE) || !defined(V_TYPE) || !defined(BIAS_TYPE)
#error "Q_TYPE, K_TYPE, V_TYPE and BIAS_TYPE must be defined"
#endif
#if (WITH_SOFTCAP | WITH_ALIBI | WITH_MASK | WITH_BIAS | WITH_BIAS_SCALES | WITH_MASK_FN | WITH_PAGES |      \
     WITH_RING | WITH_DROPOUT | WITH_DRAFTS | BACKWARD | TILE_PAIRS | TILE_Q_LOCAL | TILE_V_LOCAL) > 1
#error "a switch must be 0 or 1"
#endif
#if VALUE_SLICES * SLICE_DIM < VALUE_DIM
#error "the slices must cover VALUE_DIM"
#endif
#if SUBGROUP_LANES && (defined(TARGET_STANDARD) || GROUP_ITEMS % SUBGROUP_LANES)
#error "shuffles need a vendor's extensions, and whole subgroups"
#endif
#if defined(TILE_ITEMS) && TILE_ITEMS != GROUP_ITEMS
#error "TILE_ITEMS must be GROUP_ITEMS"
#endif
#ifdef TILE_SPLIT
#if TILE_SPLIT % TILE_KEYS
#error "a split must be whole tiles of keys"
#endif
#endif

#ifdef TILE_LANES
#if GROUP_ITEMS != 1 || (TILE_LANES != 4 && TILE_LANES != 8 && TILE_LANES != 16)
#error "a CPU kernel has one work-item, with 4, 8 or 16 lanes"
#endif
#ifdef TILE_VECTORS
#if TILE_ROWS % (TILE_LANES * TILE_VECTORS) || TILE_KEYS % TILE_BLOCK
#error "a CPU's tile must be whole panels of queries, and whole blocks of keys"
#endif
#endif
#if TILE_PAIRS && TILE_BLOCK % 2
#error "pairs need an even block"
#endif
#elif defined(TILE_ACROSS)
#if GROUP_ITEMS % TILE_ACROSS || TILE_ACROSS & (TILE_ACROSS - 1)
#error "TILE_ACROSS must be a power of two that divides GROUP_ITEMS"
#endif
#ifdef TILE_DEPTH
#if TILE_DEPTH % TILE_ACROSS || TILE_KEYS % (TILE_K_LOCAL ? TILE_ACROSS : TILE_DEPTH) ||                     \
    SLICE_DIM % (4 * TILE_ACROSS)
#error "the pieces of a tile must divide evenly among the work-items"
#endif
#endif
#endif

#ifdef UNIT_LANES
#if GROUP_ITEMS % UNIT_LANES || TILE_ROWS % 16 || TILE_KEYS % 16 || SLICE_DIM % 16
#error "a matrix unit needs whole subgroups and whole fragments"
#endif
#if TILE_ROWS % (GROUP_ITEMS / UNIT_LANES * UNIT_ROWS) && GROUP_ITEMS / UNIT_LANES * UNIT_ROWS % TILE_ROWS
#error "the fragments of rows must divide evenly among the subgroups, or those among the fragments"
#endif
#endif

/* OpenCL C 1.2 has no _Static_assert. A failure quotes `claim`, which is an identifier. */
#define STATIC_ASSERT(claim, condition) typedef char claim[(condition) ? 1 : -1]

/* The host chooses tiles by their local memory, so each kernel holds that figure to its own declarations. */
#ifdef LOCAL_BYTES
#define ASSERT_LOCAL_BYTES(bytes)                                                                            \
    STATIC_ASSERT(host_knows_local_bytes, ((bytes) + 15) / 16 == (LOCAL_BYTES + 15) / 16)
#else
#define ASSERT_LOCAL_BYTES(bytes)
#endif

#endif
