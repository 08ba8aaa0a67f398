/* A block is an f16 scale and 32 small integers, its levels. q8_0 has a signed byte for each. q4_0 adds 8 to
 * them, and puts the first 16 in the low halves of its bytes and the others in the high halves. */
#include "oracle/rows.h"

#include <math.h>

enum { SCALE_BYTES = 2, HALF_BLOCK = BLOCK_LENGTH / 2, Q4_ZERO = 8 };

bool is_quantised(format f) {
    return f == FORMAT_Q8_0 || f == FORMAT_Q4_0;
}

size_t row_size(format f, int count) {
    if (!is_quantised(f))
        return count * format_bytes(f);
    return (size_t)(count / BLOCK_LENGTH) * (SCALE_BYTES + (f == FORMAT_Q8_0 ? BLOCK_LENGTH : HALF_BLOCK));
}

size_t row_alignment(format f) {
    return is_quantised(f) ? SCALE_BYTES : format_bytes(f);
}

/* The first value of the largest magnitude sets the scale. The rule is in float32, and the bits show it. */
static float block_scale(format f, const double *values) {
    float extreme = 0;
    for (int n = 0; n < BLOCK_LENGTH; n++)
        if (isnan(values[n]) || fabs(values[n]) > fabsf(extreme))
            extreme = (float)values[n];
    return f == FORMAT_Q8_0 ? fabsf(extreme) / 127 : extreme / -Q4_ZERO;
}

/* Ties go away from zero in q8_0, and upwards in q4_0. */
static int level_of(format f, double value, float scale) {
    if (scale == 0 || isnan(scale))
        return 0;
    float steps = (float)value * (1 / scale);
    return f == FORMAT_Q8_0 ? (int)roundf(steps) : (int)fminf(floorf(steps + 8.5F), 15) - Q4_ZERO;
}

static void store_block(format f, const double *values, unsigned char *bytes) {
    float scale = block_scale(f, values);
    format_store(FORMAT_F16, scale, bytes);
    unsigned char *levels = bytes + SCALE_BYTES;
    for (int n = 0; n < BLOCK_LENGTH; n++) {
        int level = level_of(f, values[n], scale);
        if (f == FORMAT_Q8_0)
            levels[n] = (unsigned char)level;
        else if (n < HALF_BLOCK)
            levels[n] = (unsigned char)(level + Q4_ZERO);
        else
            levels[n - HALF_BLOCK] += (unsigned char)(16 * (level + Q4_ZERO));
    }
}

static int stored_level(format f, const unsigned char *levels, int n) {
    if (f == FORMAT_Q8_0)
        return levels[n] < 128 ? levels[n] : levels[n] - 256;
    return (n < HALF_BLOCK ? levels[n] % 16 : levels[n - HALF_BLOCK] / 16) - Q4_ZERO;
}

static void load_block(format f, const unsigned char *bytes, double *values) {
    double scale = format_load(FORMAT_F16, bytes);
    for (int n = 0; n < BLOCK_LENGTH; n++)
        values[n] = scale * stored_level(f, bytes + SCALE_BYTES, n);
}

/* How many values are stored together. */
static int unit_of(format f) {
    return is_quantised(f) ? BLOCK_LENGTH : 1;
}

void row_store(format f, const double *values, int count, unsigned char *bytes) {
    for (int n = 0; n < count; n += unit_of(f))
        if (is_quantised(f))
            store_block(f, values + n, bytes + row_size(f, n));
        else
            format_store(f, values[n], bytes + row_size(f, n));
}

void row_load(format f, const unsigned char *bytes, int count, double *values) {
    for (int n = 0; n < count; n += unit_of(f))
        if (is_quantised(f))
            load_block(f, bytes + row_size(f, n), values + n);
        else
            values[n] = format_load(f, bytes + row_size(f, n));
}

void round_rows(format f, tensor *t) {
    unsigned char bytes[SCALE_BYTES + BLOCK_LENGTH];
    for (size_t n = 0; n < tensor_count(t); n += unit_of(f)) {
        row_store(f, t->values + n, unit_of(f), bytes);
        row_load(f, bytes, unit_of(f), t->values + n);
    }
}
