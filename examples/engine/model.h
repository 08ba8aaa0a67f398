/* A model of one attention layer, and what it should compute. */
#ifndef MODEL_H
#define MODEL_H

enum { WIDTH = 96, HEADS = 4, KV_HEADS = 2, HEAD_DIM = 32, WINDOW = 16 };
enum { PROMPT = 40, GENERATED = 24, TOKENS = PROMPT + GENERATED };

/* One token, as the fused projection leaves it. */
typedef struct projected {
    float q[HEADS][HEAD_DIM], k[KV_HEADS][HEAD_DIM], v[KV_HEADS][HEAD_DIM];
} projected;

enum { QKV_WIDTH = sizeof(projected) / sizeof(float), ATTENDED_WIDTH = HEADS * HEAD_DIM };

/* Weights have a row for each output, as in PyTorch's Linear. */
typedef struct model {
    float qkv_weights[QKV_WIDTH][WIDTH];
    float out_weights[WIDTH][ATTENDED_WIDTH];
    float prompt[PROMPT][WIDTH];
} model;

void randomise(model *m);

/* Runs the model in plain C, and returns how far TOKENS x WIDTH outputs are from its own. */
double largest_difference(const model *m, const float *outputs);

#endif
