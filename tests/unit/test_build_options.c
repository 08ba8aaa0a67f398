/* Build options that change a kernel's meaning. */
#include "harness/checks.h"

#include <string.h>

#include "host/core/text.h"
#include "host/runtime/device.h"
#include "host/runtime/program.h"

static void options_that_do_not_fit_are_an_error(void **state) {
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(NULL, &device, &last_error));
    recipe r = {.name = "nothing", .source = "kernel void nothing(void) {}"};
    while (append_text(r.options, sizeof r.options, " -DPADDING=1"))
        continue;
    program p;
    assert_refused(obtain_program(device, &r, &p, &last_error), CLATTN_BUILD_FAILED, "build options");
    assert_mentions_number(last_error.message, sizeof r.options);
    assert_null(p.handle);
    clattn_device_release(device);
}

static bool flushes_subnormals(dialect d, clattn_device_kind kind) {
    const target t = {.dialect = d, .info = {.kind = kind, .local_bytes = 65536, .max_group_size = 256}};
    layer l;
    assert_ok(describe_layer(&(clattn_plan_options){.heads = 1, .head_dim = 64}, &l, &last_error));
    tiles sizes;
    recipe r;
    assert_true(preset_tiles(&tiled_family, &t, &l, 0, &sizes));
    assert_ok(make_recipe(&tiled_family, &t, &l, &sizes, &r, &last_error));
    return strstr(r.options, "-cl-denorms-are-zero");
}

/* There the option reaches f16, and would turn quantised blocks of small values into zeros. */
static void intels_gpus_keep_subnormals(void **state) {
    assert_false(flushes_subnormals(DIALECT_INTEL, CLATTN_DISCRETE_GPU));
    assert_false(flushes_subnormals(DIALECT_INTEL, CLATTN_INTEGRATED_GPU));
    assert_true(flushes_subnormals(DIALECT_INTEL, CLATTN_CPU));
    assert_true(flushes_subnormals(DIALECT_NVIDIA, CLATTN_DISCRETE_GPU));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(options_that_do_not_fit_are_an_error),
                                       cmocka_unit_test(intels_gpus_keep_subnormals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
