#include "model.h"

#include <math.h>
#include <stdint.h>

static float next_random(uint32_t *state, float largest) {
    *state = *state * 1664525U + 1013904223U;
    return largest * ((float)(*state >> 8) / (1 << 23) - 1);
}

void randomise(model *m) {
    uint32_t state = 1;
    for (int column = 0; column < WIDTH; column++) {
        for (int n = 0; n < QKV_WIDTH; n++)
            m->qkv_weights[n][column] = next_random(&state, 0.3F);
        for (int n = 0; n < ATTENDED_WIDTH; n++)
            m->out_weights[column][n] = next_random(&state, 0.15F);
        for (int token = 0; token < PROMPT; token++)
            m->prompt[token][column] = next_random(&state, 1);
    }
}

static float dot(const float *a, const float *b, int count) {
    double sum = 0;
    for (int n = 0; n < count; n++)
        sum += (double)a[n] * b[n];
    return (float)sum;
}

static void project(const model *m, const float *input, projected *token) {
    union {
        float row[QKV_WIDTH];
        projected parts;
    } result;
    for (int n = 0; n < QKV_WIDTH; n++)
        result.row[n] = dot(m->qkv_weights[n], input, WIDTH);
    *token = result.parts;
}

static void attend(const projected *tokens, int query, int head, float *out) {
    const int kv_head = head / (HEADS / KV_HEADS);
    double total = 0, sums[HEAD_DIM] = {0};
    for (int key = query < WINDOW ? 0 : query - WINDOW + 1; key <= query; key++) {
        const double weight =
            exp(dot(tokens[query].q[head], tokens[key].k[kv_head], HEAD_DIM) / sqrt(HEAD_DIM));
        total += weight;
        for (int d = 0; d < HEAD_DIM; d++)
            sums[d] += weight * tokens[key].v[kv_head][d];
    }
    for (int d = 0; d < HEAD_DIM; d++)
        out[d] = (float)(sums[d] / total);
}

double largest_difference(const model *m, const float *outputs) {
    projected tokens[TOKENS];
    float attended[ATTENDED_WIDTH], output[WIDTH];
    double largest = 0;
    for (int token = 0; token < TOKENS; token++) {
        project(m, token < PROMPT ? m->prompt[token] : output, &tokens[token]);
        for (int head = 0; head < HEADS; head++)
            attend(tokens, token, head, &attended[head * HEAD_DIM]);
        for (int n = 0; n < WIDTH; n++) {
            output[n] = dot(m->out_weights[n], attended, ATTENDED_WIDTH);
            const double difference = fabsf(outputs[token * WIDTH + n] - output[n]);
            largest = isnan(difference) ? INFINITY : fmax(largest, difference);
        }
    }
    return largest;
}
