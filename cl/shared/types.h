/* The storage types, as one table. The host, the kernels and the command line all read it. */
#ifndef CLATTN_SHARED_TYPES_H
#define CLATTN_SHARED_TYPES_H

/* The values of clattn_type, as macros so that #if can compare them. */
#define TYPE_F32 1
#define TYPE_F16 2
#define TYPE_BF16 3
#define TYPE_Q8_0 4
#define TYPE_Q4_0 5
#define TYPE_Q4_1 6
#define TYPE_Q5_0 7
#define TYPE_Q5_1 8
#define TYPE_IQ4_NL 9
#define TYPE_F8_E4M3 10

/* The rows are in the order of those values, and each passes `arg` on to X.
 *
 *   elements, bytes   of a block: what is stored together
 *   alignment         of a row of a tensor, in bytes
 *   tolerance         the error allowed in a result or under a compute type, over the largest expected value
 *
 * Any tensor may have a float type. Only K and V may be quantised: see blocks.h and f8.h. */
/* clang-format off */
/*         id       name       elements  bytes  alignment  tolerance */
#define FOR_EACH_FLOAT_TYPE(X, arg)                                        \
    X(arg, F32,     "f32",     1,        4,     4,         2e-5)           \
    X(arg, F16,     "f16",     1,        2,     2,         2e-3)           \
    X(arg, BF16,    "bf16",    1,        2,     2,         1.6e-2)
#define FOR_EACH_QUANTISED_TYPE(X, arg)                                    \
    X(arg, Q8_0,    "q8_0",    32,       34,    2,         2e-2)           \
    X(arg, Q4_0,    "q4_0",    32,       18,    2,         0)              \
    X(arg, Q4_1,    "q4_1",    32,       20,    2,         0)              \
    X(arg, Q5_0,    "q5_0",    32,       22,    2,         0)              \
    X(arg, Q5_1,    "q5_1",    32,       24,    2,         0)              \
    X(arg, IQ4_NL,  "iq4_nl",  32,       18,    2,         0)              \
    X(arg, F8_E4M3, "f8_e4m3", 1,        1,     1,         0)
/* clang-format on */
#define FOR_EACH_TYPE(X, arg) FOR_EACH_FLOAT_TYPE(X, arg) FOR_EACH_QUANTISED_TYPE(X, arg)

#define MAX_BLOCK_ELEMENTS 32

#define TRUE_IF(type, id, name, elements, bytes, alignment, tolerance) (type) == TYPE_##id ? 1:
#define ELEMENTS_IF(type, id, name, elements, bytes, alignment, tolerance) (type) == TYPE_##id ? (elements):
#define BYTES_IF(type, id, name, elements, bytes, alignment, tolerance) (type) == TYPE_##id ? (bytes):

/* Constant expressions if `type` is one. */
#define IS_QUANTISED(type) (FOR_EACH_QUANTISED_TYPE(TRUE_IF, type) 0)
#define BLOCK_ELEMENTS(type) (FOR_EACH_QUANTISED_TYPE(ELEMENTS_IF, type) 1)
#define IN_BLOCKS(type) (BLOCK_ELEMENTS(type) > 1)
#define BLOCK_BYTES(type) (FOR_EACH_TYPE(BYTES_IF, type) 0)

/* The bytes of the whole blocks among `count` elements. */
#define ROW_BYTES(type, count) ((count) / BLOCK_ELEMENTS(type) * BLOCK_BYTES(type))

#endif
