/* On a GPU without a matrix unit, three kernels share a batch: for many queries, for a few, and for one. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/invariance.h"

static int open_on_a_gpu(void **state) {
    mock = (habits){.type = CL_DEVICE_TYPE_GPU, .extensions = "", .vendor = "ARM", .kernel_limit = 64};
    return set_up_layer(state, (clattn_plan_options){PLAIN_LAYER, .features = CLATTN_WITH_DECODE});
}

static void each_says_how_many_queries_it_takes(void **state) {
    const layer *l = *state;
    assert_int_equal(l->decode.max_queries, 16);
    assert_int_equal(l->one_query.max_queries, 1);
}

/* Whichever kernel runs first must zero the padding of the others' sequences. */
static void each_sequence_is_served_once(void **state) {
    const sequence sequences[] = {{.q_len = 1, .kv_len = 1100},
                                  {.q_len = 2, .kv_len = 1100},
                                  {.kv_len = 40},
                                  {.q_len = 16, .kv_len = 600},
                                  {.q_len = 17, .kv_len = 90}};
    for (int count = 2; count <= COUNT(sequences); count++) {
        for (int is_packed = 0; is_packed <= 1; is_packed++) {
            trial t = trial_of(*state, sequences, count, 1);
            t.problem.rules.causal = true;
            t.arrangement = (arrangement){.packed_queries = is_packed, .keys = is_packed ? PACKED : PADDED};
            add_sinks(&t);
            trial_check(&t);
        }
    }
}

static void batch_invariance(void **state) {
    const int q_lens[] = {1, 2, 16};
    for (int n = 0; n < COUNT(q_lens); n++)
        check_batch_invariance(*state, q_lens[n], 1100, (mask_rules){.causal = true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_says_how_many_queries_it_takes),
        cmocka_unit_test(each_sequence_is_served_once),
        cmocka_unit_test(batch_invariance),
    };
    return cmocka_run_group_tests(tests, open_on_a_gpu, tear_down_layer);
}
