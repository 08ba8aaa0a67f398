/* A block is an f16 scale, perhaps an f16 minimum, and 32 codes. q8_0 has a signed byte for each. The others
 * put the lowest four bits of the first 16 in the low halves of their bytes, and of the rest in the high
 * halves. Any fifth bits come before those, in four bytes. The rules are in float32, and the bits show it. */
#include "oracle/rows.h"

#include <math.h>
#include <string.h>

enum { HALF_BYTES = 2, HALF_BLOCK = BLOCK_LENGTH / 2 };

static const struct {
    int bits, zero; /* of a code, and the code of level 0 */
    bool has_minimum;
} rules[] = {[FORMAT_Q8_0] = {8, 0, false},  [FORMAT_Q4_0] = {4, 8, false}, [FORMAT_Q4_1] = {4, 0, true},
             [FORMAT_Q5_0] = {5, 16, false}, [FORMAT_Q5_1] = {5, 0, true},  [FORMAT_IQ4_NL] = {4, 0, false}};

static const float nonlinear_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                           1,    13,   25,  38,  53,  69,  89,  113};

bool is_quantised(format f) {
    return f >= FORMAT_F8;
}

static bool has_blocks(format f) {
    return f > FORMAT_F8;
}

static size_t header_bytes(format f) {
    return rules[f].has_minimum ? 2 * HALF_BYTES : HALF_BYTES;
}

size_t row_size(format f, int count) {
    if (!has_blocks(f))
        return count * format_bytes(f);
    return (size_t)(count / BLOCK_LENGTH) * (header_bytes(f) + (size_t)rules[f].bits * BLOCK_LENGTH / 8);
}

size_t row_alignment(format f) {
    return has_blocks(f) ? HALF_BYTES : format_bytes(f);
}

typedef struct block {
    float scale, minimum;
    int codes[BLOCK_LENGTH];
} block;

/* The first value of the largest magnitude sets the scale, or else the range does. */
static block scaled_block(format f, const double *values) {
    float extreme = 0, least = INFINITY, most = -INFINITY;
    for (int n = 0; n < BLOCK_LENGTH; n++) {
        if (isnan(values[n]) || fabs(values[n]) > fabsf(extreme))
            extreme = (float)values[n];
        least = values[n] < least ? (float)values[n] : least;
        most = values[n] > most ? (float)values[n] : most;
    }
    if (rules[f].has_minimum && !isnan(extreme))
        return (block){.scale = (most - least) / (float)((1 << rules[f].bits) - 1), .minimum = least};
    if (f == FORMAT_Q8_0)
        return (block){.scale = fabsf(extreme) / 127};
    return (block){.scale = extreme / (f == FORMAT_IQ4_NL ? nonlinear_levels[0] : (float)-rules[f].zero)};
}

/* Ties go away from zero in q8_0, and upwards in the others. */
static int code_of(format f, float steps) {
    if (f == FORMAT_Q8_0)
        return (int)roundf(steps);
    if (f != FORMAT_IQ4_NL)
        return (int)fminf(floorf(steps + ((float)rules[f].zero + 0.5F)), (float)((1 << rules[f].bits) - 1));
    int nearest = 0;
    for (int code = 1; code < 16; code++)
        if (fabsf(steps - nonlinear_levels[code]) <= fabsf(steps - nonlinear_levels[nearest]))
            nearest = code;
    return nearest;
}

/* Least squares, with each value's square as its weight. */
static float fitted_scale(const block *b, const double *values) {
    float above = 0, below = 0;
    for (int n = 0; n < BLOCK_LENGTH; n++) {
        float x = (float)values[n], level = nonlinear_levels[b->codes[n]];
        float with_value = x * x * level * x, with_level = x * x * level * level;
        above += with_value;
        below += with_level;
    }
    return below == 0 ? 0 : above / below;
}

static void store_block(format f, const double *values, unsigned char *bytes) {
    block b = scaled_block(f, values);
    for (int n = 0; n < BLOCK_LENGTH; n++) {
        float steps = b.scale == 0 || isnan(b.scale) ? 0 : ((float)values[n] - b.minimum) * (1 / b.scale);
        b.codes[n] = code_of(f, steps);
    }
    memset(bytes, 0, row_size(f, BLOCK_LENGTH));
    format_store(FORMAT_F16, f == FORMAT_IQ4_NL ? fitted_scale(&b, values) : b.scale, bytes);
    if (rules[f].has_minimum)
        format_store(FORMAT_F16, b.minimum, bytes + HALF_BYTES);
    unsigned char *first = bytes + header_bytes(f), *nibbles = bytes + row_size(f, BLOCK_LENGTH) - HALF_BLOCK;
    for (int n = 0; n < BLOCK_LENGTH; n++) {
        if (f == FORMAT_Q8_0)
            first[n] = (unsigned char)b.codes[n];
        else
            nibbles[n % HALF_BLOCK] += (unsigned char)(b.codes[n] % 16 * (n < HALF_BLOCK ? 1 : 16));
        if (rules[f].bits == 5)
            first[n / 8] += (unsigned char)(b.codes[n] / 16 << n % 8);
    }
}

static double stored_level(format f, const unsigned char *bytes, int n) {
    const unsigned char *first = bytes + header_bytes(f),
                        *nibbles = bytes + row_size(f, BLOCK_LENGTH) - HALF_BLOCK;
    if (f == FORMAT_Q8_0)
        return first[n] < 128 ? first[n] : first[n] - 256;
    int code = n < HALF_BLOCK ? nibbles[n] % 16 : nibbles[n - HALF_BLOCK] / 16;
    if (rules[f].bits == 5)
        code += (first[n / 8] >> n % 8) % 2 * 16;
    return f == FORMAT_IQ4_NL ? (double)nonlinear_levels[code] : code - rules[f].zero;
}

static void load_block(format f, const unsigned char *bytes, double *values) {
    double scale = format_load(FORMAT_F16, bytes);
    double minimum = rules[f].has_minimum ? format_load(FORMAT_F16, bytes + HALF_BYTES) : 0;
    for (int n = 0; n < BLOCK_LENGTH; n++)
        values[n] = (float)(scale * stored_level(f, bytes, n) + minimum);
}

/* How many values are stored together. */
static int unit_of(format f) {
    return has_blocks(f) ? BLOCK_LENGTH : 1;
}

void row_store(format f, const double *values, int count, unsigned char *bytes) {
    for (int n = 0; n < count; n += unit_of(f))
        if (has_blocks(f))
            store_block(f, values + n, bytes + row_size(f, n));
        else
            format_store(f, values[n], bytes + row_size(f, n));
}

void row_load(format f, const unsigned char *bytes, int count, double *values) {
    for (int n = 0; n < count; n += unit_of(f))
        if (has_blocks(f))
            load_block(f, bytes + row_size(f, n), values + n);
        else
            values[n] = format_load(f, bytes + row_size(f, n));
}

void round_rows(format f, tensor *t) {
    unsigned char bytes[HALF_BYTES + BLOCK_LENGTH];
    for (size_t n = 0; n < tensor_count(t); n += unit_of(f)) {
        row_store(f, t->values + n, unit_of(f), bytes);
        row_load(f, bytes, unit_of(f), t->values + n);
    }
}
