/* Products that take two steps at once. With TILE_PAIRS, a lane of either operand holds two bf16, the first
 * in its low half, and both their products are added to a float32. Q and K are paired along their rows, and V
 * and the weights along the keys. */
#ifndef CLATTN_CPU_BF16_DOT_H
#define CLATTN_CPU_BF16_DOT_H

#include "cl/cpu/simd.h"

#define PER_STEP (TILE_PAIRS ? 2 : 1)
#define PAIRS_ALONG_ROWS(tensor) (TILE_PAIRS && (tensor) != OPERAND_V)
#define STEP_VECTORS(tensor) DIVIDE_UP(VECTORS_OF(tensor), PAIRS_ALONG_ROWS(tensor) ? 2 : 1)

#define BITS_OF(floats) VECTOR_OF(as_uint)(floats)
#define FLOATS_OF(bits) VECTOR_OF(as_float)(bits)

/* Truncates both to bf16. */
INLINE floatv pair_up(floatv first, floatv second) {
    return FLOATS_OF(BITS_OF(first) >> 16 | (BITS_OF(second) & 0xffff0000));
}

/* To nearest. A NaN may be lost, but it has reached the row sum. */
INLINE floatv pair_up_weights(floatv first, floatv second) {
    return pair_up(FLOATS_OF(BITS_OF(first) + 0x8000), FLOATS_OF(BITS_OF(second) + 0x8000));
}

/* As load_vector, but in pairs where the tensor's rows are. */
INLINE floatv load_steps(int tensor, global const uchar *row, int n) {
    const int dim = DIM_OF(tensor);
    if (!PAIRS_ALONG_ROWS(tensor))
        return load_vector(TYPE_OF(tensor), row, n, dim);
    if (n < dim / (2 * LANES))
        return LANES_AT(float, row + n * LANES * 4);
    const int last = dim / (2 * LANES) * 2;
    const floatv a = load_vector(TYPE_BF16, row, last, dim);
    const floatv b = last + 1 < VECTORS_OF(tensor) ? load_vector(TYPE_BF16, row, last + 1, dim) : 0;
    return pair_up((floatv)(a.even, b.even), (floatv)(a.odd, b.odd));
}

INLINE floatv add_step(floatv acc, floatv a, floatv b) {
#if !TILE_PAIRS
    return a * b + acc;
#elif defined(NATIVE_PAIRS) && defined(__AVX512F__)
    /* No builtin: a runtime's compiler may not know that the CPU has it. */
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(acc) : "v"(a), "v"(b));
    return acc;
#else
    acc += FLOATS_OF(BITS_OF(a) & 0xffff0000) * FLOATS_OF(BITS_OF(b) & 0xffff0000);
    return acc + FLOATS_OF(widen_bf16(BITS_OF(a))) * FLOATS_OF(widen_bf16(BITS_OF(b)));
#endif
}

#endif
