/* Sliding-window attention over plain arrays, for a program with no OpenCL of its own.
 *
 * Q and K are zero, so each query averages the values that it sees. Token t holds the value t. */
#include <clattn/clattn.h>

#include <stdio.h>

enum { HEADS = 2, TOKENS = 6, HEAD_DIM = 16 };

static float q[HEADS][TOKENS][HEAD_DIM], k[HEADS][TOKENS][HEAD_DIM], v[HEADS][TOKENS][HEAD_DIM];
static float out[HEADS][TOKENS][HEAD_DIM];

int main(void) {
    for (int token = 0; token < TOKENS; token++)
        v[0][token][0] = (float)token;

    const clattn_plan_options options = {.size = sizeof options, .heads = HEADS, .head_dim = HEAD_DIM};
    const clattn_args args = {
        .size = sizeof args,
        .batch = 1,
        .q_len = TOKENS,
        .kv_len = TOKENS,
        .q = {.host = q},
        .k = {.host = k},
        .v = {.host = v},
        .out = {.host = out},
        .window = 3,
    };

    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    clattn_error error;
    bool failed = clattn_device_create(NULL, &device, &error) ||
                  clattn_plan_create(device, &options, &plan, &error) ||
                  clattn_forward_host(plan, &args, &error);
    clattn_plan_release(plan);
    clattn_device_release(device);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    for (int token = 0; token < TOKENS; token++)
        printf("%.2f ", out[0][token][0]); /* 0.00 0.50 1.00 2.00 3.00 4.00 */
    printf("\n");
    return 0;
}
