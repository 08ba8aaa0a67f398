/* Host memory that an integrated GPU's driver cannot use in place is copied. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/generate.h"

static layer open_integrated(const char *vendor) {
    mock = (habits){.type = CL_DEVICE_TYPE_GPU, .vendor = vendor};
    layer l = layer_open(NULL, (clattn_plan_options){PLAIN_LAYER, .kernel = "simple"});
    seen = (observations){0};
    return l;
}

static void check_placements(const layer *l) {
    for (int seed = 0; seed < 12; seed++) {
        trial t = random_trial(l, 20, seed);
        for (int n = 0; n < OPERAND_COUNT; n++)
            t.places[n].on_host = true;
        trial_check(&t);
    }
}

static void intel_takes_whole_cache_lines_in_place(void **state) {
    enum { FLOATS = 2 * 3 * 16 };
    static _Alignas(64) float in[FLOATS], out[FLOATS + 1];
    for (int n = 0; n < FLOATS; n++)
        in[n] = (float)(n % 7) / 4;
    layer l = open_integrated("Intel(R) Corporation");
    for (int shift = 0; shift <= 1; shift++) {
        const clattn_args args = {.size = sizeof args,
                                  .batch = 1,
                                  .q_len = 3,
                                  .kv_len = 3,
                                  .q.host = in,
                                  .k.host = in,
                                  .v.host = in,
                                  .out.host = out + shift};
        seen.buffers_in_place = 0;
        assert_ok(clattn_forward_host(l.plan, &args, &last_error));
        assert_ok(clattn_check_result(l.plan, &args, NULL, &last_error));
        assert_int_equal(seen.buffers_in_place, 2 - shift);
    }
    check_placements(&l);
    assert_int_equal(seen.unaligned_in_place, 0);
    layer_close(&l);
}

static void amd_refuses_memory_that_is_read_only(void **state) {
    layer l = open_integrated("Advanced Micro Devices, Inc.");
    mock.refuses_read_only_memory = true;
    check_placements(&l);
    assert_int_not_equal(seen.unaligned_in_place, 0); /* the outputs */
    layer_close(&l);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intel_takes_whole_cache_lines_in_place),
        cmocka_unit_test(amd_refuses_memory_that_is_read_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
