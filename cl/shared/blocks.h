/* The decoder of the types that are stored in blocks of 32. The blocks are ggml's, bit for bit:
 *
 *   type     f16 fields       then                           an element is
 *   q8_0     scale            32 signed bytes                scale * code
 *   q4_0     scale            nibbles                        scale * (code - 8)
 *   q4_1     scale, minimum   nibbles                        scale * code + minimum
 *   q5_0     scale            32 fifth bits, and nibbles     scale * (code - 16)
 *   q5_1     scale, minimum   32 fifth bits, and nibbles     scale * code + minimum
 *   iq4_nl   scale            nibbles                        scale * NONLINEAR_LEVEL(code)
 *
 * Of the 16 bytes of nibbles, byte n has codes n (low half) and n + 16 (high half). */
#ifndef CLATTN_SHARED_BLOCKS_H
#define CLATTN_SHARED_BLOCKS_H

#include "cl/shared/half.h"
#include "cl/shared/types.h"

#define HAS_MINIMUM(type) ((type) == TYPE_Q4_1 || (type) == TYPE_Q5_1)
#define HAS_FIFTH_BITS(type) ((type) == TYPE_Q5_0 || (type) == TYPE_Q5_1)

/* Where the fields start, in bytes. */
#define MINIMUM_AT 2
#define FIFTH_BITS_AT(type) (HAS_MINIMUM(type) ? 4 : 2)
#define CODES_AT(type) (FIFTH_BITS_AT(type) + (HAS_FIFTH_BITS(type) ? 4 : 0))

/* The code of 0, where the levels are evenly spaced around it. */
#define ZERO_CODE(type) ((type) == TYPE_Q4_0 ? 8 : (type) == TYPE_Q5_0 ? 16 : 0)

/* -127 -104 -83 -65, -49 -35 -22 -10, 1 13 25 38, 53 69 89 113. They are bytes of words, each plus 128, since
 * a vector cannot index a table. */
#define LEVEL_WORD(code)                                                                                     \
    ((code) < 8 ? ((code) < 4 ? 0x3f2d1801 : 0x766a5d4f) : (code) < 12 ? (int)0xa6998d81 : (int)0xf1d9c5b5)
#define NONLINEAR_LEVEL(code) ((LEVEL_WORD(code) >> ((code)&3) * 8 & 255) - 128)

/* A run of up to 16 elements of a block, from element e, which is a multiple of the run's length. It is a
 * macro so that one decoder serves the host and every width of vector. Four arguments set the width:
 *
 *   half_at(address)      an f16 as a float, alone or in every lane
 *   bytes_at(address)     a run of signed bytes as ints
 *   bits_at(address, e)   a run of the bits that start at the address, from bit e, as ints
 *   to_floats(ints)       those as floats
 */
/* clang-format off */
#define DEQUANTISE(type, block, e, half_at, bytes_at, bits_at, to_floats)                                    \
    (half_at(block) * to_floats(LEVELS(type, block, e, bytes_at, bits_at)) +                                 \
     (HAS_MINIMUM(type) ? half_at((block) + MINIMUM_AT) : -0.0F))
#define LEVELS(type, block, e, bytes_at, bits_at)                                                            \
    ((type) == TYPE_Q8_0   ? bytes_at((block) + CODES_AT(type) + (e)) :                                      \
     (type) == TYPE_IQ4_NL ? NONLINEAR_LEVEL(NIBBLES(type, block, e, bytes_at)) :                            \
     NIBBLES(type, block, e, bytes_at) - ZERO_CODE(type) +                                                   \
         (HAS_FIFTH_BITS(type) ? bits_at((block) + FIFTH_BITS_AT(type), e) * 16 : 0))
/* clang-format on */
#define NIBBLES(type, block, e, bytes_at)                                                                    \
    (bytes_at((block) + CODES_AT(type) + (e) % 16) >> (int)((e) / 16 * 4) & 15)

INLINE int load_signed_byte(GLOBAL const unsigned char *address) {
    return (signed char)*address;
}

/* Bit e and those above it in its byte. */
INLINE int bits_from(GLOBAL const unsigned char *address, u32 e) {
    return address[e / 8] >> e % 8;
}

INLINE int load_bit(GLOBAL const unsigned char *address, u32 e) {
    return bits_from(address, e) & 1;
}

#endif
