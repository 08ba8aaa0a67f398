/* What selftest runs: each case on every layer that has its features. Only a layer takes a compilation. */
#ifndef CLI_TEST_CASES_H
#define CLI_TEST_CASES_H

#include "problem/problem.h"

typedef struct test_layer {
    const char *name;
    const char *flags;
    uint32_t features;   /* with CLATTN_WITH_BACKWARD, every case has gradients too */
    const char *mask_fn; /* applies to every case */
    bool quick;
} test_layer;

typedef struct test_case {
    const char *name;
    const char *flags;
    uint32_t features; /* the case runs only on layers that have them */
    bool sinks;
} test_case;

/* Both end with {0}. */
extern const test_layer test_layers[];
extern const test_case test_cases[];

bool test_case_applies(const test_layer *layer, const test_case *test);

/* What to compile for a layer. */
bool test_layer_describe(const test_layer *layer, clattn_plan_options *options, scope *owner,
                         clattn_error *error);

/* Random inputs with NaN in the unseen keys, and results full of NaN. */
bool test_case_build(const test_layer *layer, const test_case *test, clattn_plan *plan, problem *work,
                     scope *owner, clattn_error *error);

#endif
