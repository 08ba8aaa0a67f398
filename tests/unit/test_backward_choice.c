/* Which backward kernel a plan takes beside `mma`, and what it says when that is not the matrix unit's.
 * Nothing is compiled: the linker replaces load_kernel. */
#include "harness/checks.h"
#include "harness/sandbox.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/runtime/device.h"
#include "host/runtime/kernel.h"

static const char on_unit[] = "backward:mma:cdna", scalar[] = "backward:gpu";

static const target mi300 = {.dialect = DIALECT_AMD,
                             .info = {.name = "MI300",
                                      .kind = CLATTN_DISCRETE_GPU,
                                      .architecture = "gfx942",
                                      .matrix_unit = "cdna",
                                      .local_bytes = 65536,
                                      .max_group_size = 256}};

static clattn_status fate_on_unit;
static char log_lines[4096];

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker dictates the name */
__typeof__(load_kernel) __wrap_load_kernel;

clattn_status __wrap_load_kernel(const compiled_kernel *draft, compiled_kernel **kernel,
                                 clattn_error *error) {
    compiled_kernel *k = *kernel = malloc(sizeof *k);
    if (!k)
        return NO_MEMORY(error);
    *k = *draft;
    os_mutex_init(&k->lock);
    k->program.checked = true;
    const bool fails = fate_on_unit != CLATTN_OK && strcmp(k->recipe.name, on_unit) == 0;
    return fails ? FAIL(error, fate_on_unit, "it is broken") : CLATTN_OK;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static void keep_line(void *user, clattn_log_level level, const char *line) {
    append_text(log_lines, sizeof log_lines, "%s%s\n", level == CLATTN_LOG_WARNING ? "warning: " : "", line);
}

static clattn_status try_plan(const sandbox *s, clattn_plan_options options, clattn_plan_info *backward) {
    clattn_device_options logged = s->options;
    logged.log = keep_line;
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&logged, &device, &last_error));
    device->target = mi300;
    options.size = sizeof options;
    options.heads = 1;
    options.head_dim = options.head_dim ? options.head_dim : 128;
    options.features = CLATTN_WITH_BACKWARD;
    *log_lines = 0;
    clattn_plan *plan = NULL;
    const clattn_status status = clattn_plan_create(device, &options, &plan, &last_error);
    *backward = (clattn_plan_info){.size = sizeof *backward};
    if (status == CLATTN_OK)
        assert_ok(clattn_plan_describe(plan, CLATTN_BACKWARD_KERNEL, backward, &last_error));
    clattn_plan_release(plan);
    clattn_device_release(device);
    return status;
}

static clattn_plan_info assert_takes(const sandbox *s, const char *kernel, clattn_plan_options options) {
    clattn_plan_info backward;
    assert_ok(try_plan(s, options, &backward));
    assert_string_equal(backward.kernel, kernel);
    return backward;
}

static void it_follows_the_forward_kernel(void **state) {
    assert_takes(*state, on_unit, (clattn_plan_options){.type = CLATTN_F16});
    assert_takes(*state, on_unit, (clattn_plan_options){.compute_type = CLATTN_BF16});
    assert_takes(*state, "backward:mma:dpas8",
                 (clattn_plan_options){.type = CLATTN_BF16, .kernel = "mma:dpas8"});
    assert_takes(*state, scalar, (clattn_plan_options){.type = CLATTN_F16, .kernel = "tiled"});
    assert_takes(*state, scalar, (clattn_plan_options){.type = CLATTN_F32});
}

static void the_log_says_why_a_layer_does_not_suit_the_unit(void **state) {
    assert_takes(*state, scalar, (clattn_plan_options){.compute_type = CLATTN_F16});
    assert_mentions(log_lines, "not using the matrix unit: kernel backward:mma:cdna would round dout");
    assert_takes(*state, scalar, (clattn_plan_options){.type = CLATTN_F16, .head_dim = CLATTN_MAX_HEAD_DIM});
    assert_mentions(log_lines, "not using the matrix unit: kernel backward:mma:cdna takes head sizes");
    assert_null(strstr(log_lines, "warning"));
}

static void a_broken_kernel_is_replaced_unless_its_sizes_were_asked_for(void **state) {
    clattn_plan_options options = {.type = CLATTN_F16};
    clattn_plan_info unused;
    fate_on_unit = CLATTN_OUT_OF_MEMORY;
    assert_refused(try_plan(*state, options, &unused), fate_on_unit, "broken");
    fate_on_unit = CLATTN_WRONG_RESULT;
    assert_takes(*state, scalar, options);
    assert_mentions(log_lines, "warning: it is broken; falling back to kernel backward:gpu");
    options.backward_tiles = "keys=16 v_local=1";
    assert_refused(try_plan(*state, options, &unused), fate_on_unit, "broken");
    fate_on_unit = CLATTN_OK;
}

/* Programs for 0.1 give those of backward:gpu beside mma. */
static void sizes_go_to_the_kernel_that_has_them(void **state) {
    clattn_plan_options options = {.type = CLATTN_F16, .backward_tiles = "keys=32"};
    assert_int_equal(assert_takes(*state, scalar, options).tile_keys, 32);
    options.backward_tiles = "rows=32 keys=16 items=128 across=8 depth=16 values=64";
    assert_string_equal(assert_takes(*state, scalar, options).tiles, options.backward_tiles);
    options.backward_tiles = "rows=64 keys=16 items=256 values=64 q_local=0 v_local=1";
    assert_string_equal(assert_takes(*state, on_unit, options).tiles, options.backward_tiles);
    options.backward_tiles = "across=8 v_local=1";
    clattn_plan_info unused;
    assert_refused(try_plan(*state, options, &unused), CLATTN_INVALID_ARGUMENT,
                   "backward_tiles has 'across=8'");
}

static void each_kernel_takes_its_own_line_of_the_tuning_file(void **state) {
    const char lines[] = "clattn tuning 1\n"
                         "MI300 | backward:gpu | f16 f16 f16 128 128 | keys=48 across=16\n"
                         "MI300 | backward:mma:cdna | f16 f16 f16 128 128 | keys=16\n";
    file_write(sandbox_path(*state, "tuning.txt").text, lines, strlen(lines));
    const clattn_plan_options options = {.type = CLATTN_F16};
    assert_int_equal(assert_takes(*state, on_unit, options).tile_keys, 16);
    assert_null(strstr(log_lines, "warning"));
    fate_on_unit = CLATTN_BUILD_FAILED;
    assert_int_equal(assert_takes(*state, scalar, options).tile_keys, 48);
    fate_on_unit = CLATTN_OK;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(it_follows_the_forward_kernel),
        sandboxed_test(the_log_says_why_a_layer_does_not_suit_the_unit),
        sandboxed_test(a_broken_kernel_is_replaced_unless_its_sizes_were_asked_for),
        sandboxed_test(sizes_go_to_the_kernel_that_has_them),
        sandboxed_test(each_kernel_takes_its_own_line_of_the_tuning_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
