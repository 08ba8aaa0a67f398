#include "oracle/formats.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { SIGN_BIT = 0x8000 };

/* A 16-bit float is a sign, a biased exponent and this many bits of fraction. */
static int fraction_bits(format f) {
    return f == FORMAT_F16 ? 10 : 7;
}

static int exponent_bias(format f) {
    return f == FORMAT_F16 ? 15 : 127;
}

static int infinity_code(format f) {
    return (2 * exponent_bias(f) + 1) << fraction_bits(f);
}

static double decode(format f, int code) {
    int magnitude = code & ~SIGN_BIT;
    double sign = code & SIGN_BIT ? -1 : 1;
    if (magnitude >= infinity_code(f))
        return magnitude == infinity_code(f) ? sign * INFINITY : NAN;
    int one = 1 << fraction_bits(f);
    int exponent = magnitude / one;
    double fraction = (double)(magnitude % one) / one;
    if (exponent == 0)
        return sign * ldexp(fraction, 1 - exponent_bias(f));
    return sign * ldexp(1 + fraction, exponent - exponent_bias(f));
}

static uint16_t encode(format f, double value) {
    if (isnan(value))
        return (uint16_t)~SIGN_BIT;
    /* Codes count the representable values upwards from zero: whole binades, then steps within one. */
    int lowest = 1 - exponent_bias(f);
    int exponent = (int)fmin(fmax(logb(value), lowest), exponent_bias(f));
    double steps = nearbyint(ldexp(fabs(value), fraction_bits(f) - exponent));
    int magnitude = (int)fmin(ldexp(exponent - lowest, fraction_bits(f)) + steps, infinity_code(f));
    return (uint16_t)(signbit(value) ? SIGN_BIT | magnitude : magnitude);
}

enum { F8_SIGN = 0x80, F8_NAN = 0x7f };

static double decode_f8(int code) {
    int magnitude = code & ~F8_SIGN, exponent = magnitude / 8, fraction = magnitude % 8;
    double size = exponent ? ldexp(1 + fraction / 8.0, exponent - 7) : ldexp(fraction / 8.0, -6);
    return magnitude == F8_NAN ? NAN : code & F8_SIGN ? -size : size;
}

/* The codes rise with the values, so bisection finds the nearest. */
static uint8_t encode_f8(double value) {
    int code = 0;
    for (int step = 64; step > 0; step /= 2) {
        double middle = (decode_f8(code + step - 1) + decode_f8(code + step)) / 2;
        if (fabs(value) > middle || (fabs(value) == middle && (code + step) % 2 == 0))
            code += step;
    }
    return (uint8_t)((isnan(value) ? F8_NAN : code) | (signbit(value) ? F8_SIGN : 0));
}

typedef union element_bits {
    float f32;
    int32_t int32;
    uint16_t code;
    uint8_t byte;
} element_bits;

size_t format_bytes(format f) {
    static const size_t bytes[] = {[FORMAT_F32] = 4,   [FORMAT_F16] = 2,  [FORMAT_BF16] = 2,
                                   [FORMAT_INT32] = 4, [FORMAT_BYTE] = 1, [FORMAT_F8] = 1};
    return bytes[f];
}

/* Copies of a constant size are several times as fast, and tests spend much of their time here. */
static void copy_element(format f, void *to, const void *from) {
    if (format_bytes(f) == 4)
        memcpy(to, from, 4);
    else if (format_bytes(f) == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

double format_largest(format f) {
    return f == FORMAT_F32 ? FLT_MAX : decode(f, infinity_code(f) - 1);
}

double format_round(format f, double value) {
    element_bits bits;
    format_store(f, value, &bits);
    return format_load(f, &bits);
}

void format_store(format f, double value, void *element) {
    element_bits bits;
    if (f == FORMAT_F32)
        bits.f32 = (float)value;
    else if (f == FORMAT_INT32)
        bits.int32 = (int32_t)value;
    else if (f == FORMAT_BYTE)
        bits.byte = (uint8_t)value;
    else if (f == FORMAT_F8)
        bits.byte = encode_f8(value);
    else
        bits.code = encode(f, value);
    copy_element(f, element, &bits);
}

double format_load(format f, const void *element) {
    element_bits bits = {0};
    copy_element(f, &bits, element);
    if (f == FORMAT_F32)
        return bits.f32;
    if (f == FORMAT_INT32)
        return bits.int32;
    if (f == FORMAT_BYTE)
        return bits.byte;
    return f == FORMAT_F8 ? decode_f8(bits.byte) : decode(f, bits.code);
}
