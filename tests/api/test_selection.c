/* Choosing among devices. CTest shows the loader mock_driver.c and no other driver. */
#include "harness/checks.h"
#include "harness/layer.h"
#include "harness/sandbox.h"

#include <stdlib.h>

static void plug_in(const char *names) {
    assert_int_equal(setenv("MOCK_DEVICES", names, 1), 0);
    assert_int_equal(unsetenv("CLATTN_DEVICE"), 0);
}

static void assert_selects(const char *selector, const char *name) {
    const clattn_device_options options = {.size = sizeof options, .selector = selector};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&options, &device, &last_error));
    clattn_device_info info = describe_device(clattn_device_id(device));
    assert_string_equal(info.name, name);
    clattn_device_release(device);
}

static void the_best_kind_is_the_default(void **state) {
    plug_in("Xeon Fabric Iris Radeon");
    assert_selects(NULL, "Radeon");
    plug_in("Xeon Fabric Iris");
    assert_selects(NULL, "Iris");
    plug_in("Offline Xeon");
    assert_selects(NULL, "Xeon");
}

static void the_driver_with_the_matrix_unit_wins(void **state) {
    plug_in("navi31 gfx1100");
    assert_selects(NULL, "gfx1100");
    assert_selects("amd", "gfx1100");
    assert_selects("navi", "navi31");
    plug_in("phoenix gfx1103"); /* though the other driver calls it discrete */
    assert_selects(NULL, "gfx1103");
    plug_in("navi31 gfx1103"); /* two cards */
    assert_selects(NULL, "navi31");
}

static void a_software_gpu_comes_last(void **state) {
    plug_in("llvmpipe Xeon");
    assert_selects(NULL, "Xeon");
    assert_selects("cpu", "Xeon");
    plug_in("llvmpipe");
    assert_selects(NULL, "llvmpipe");
}

static void by_kind(void **state) {
    plug_in("Xeon Fabric Iris Radeon");
    assert_selects("gpu", "Radeon");
    assert_selects("discrete", "Radeon");
    assert_selects("Integrated", "Iris");
    assert_selects("accelerator", "Fabric");
    assert_selects("CPU", "Xeon");
}

static void by_vendor(void **state) {
    plug_in("Xeon Iris Radeon GeForce");
    assert_selects("amd", "Radeon");
    assert_selects("NVIDIA", "GeForce");
    assert_selects("intel", "Iris");
}

static void by_part_of_a_name(void **state) {
    plug_in("Xeon Iris Radeon");
    assert_selects("XEO", "Xeon");
    assert_selects("eon", "Radeon");     /* the better of two matches */
    assert_selects("pretend", "Radeon"); /* the platform */
}

static void by_index_into_the_list(void **state) {
    plug_in("Offline Xeon Iris Radeon");
    cl_device_id ids[3] = {0};
    size_t count = 0;
    assert_ok(clattn_device_list(ids, 1, &count, &last_error));
    assert_int_equal(count, 3);
    assert_null(ids[1]);

    assert_ok(clattn_device_list(ids, COUNT(ids), &count, &last_error));
    const char *const indices[] = {"0", "1", "2"};
    for (int n = 0; n < COUNT(indices); n++) {
        clattn_device_info info = describe_device(ids[n]);
        assert_selects(indices[n], info.name);
    }
}

static void by_the_environment_unless_there_is_a_selector(void **state) {
    plug_in("Xeon Iris Radeon");
    assert_int_equal(setenv("CLATTN_DEVICE", "cpu", 1), 0);
    assert_selects(NULL, "Xeon");
    assert_selects("", "Xeon");
    assert_selects("iris", "Iris");
}

static void a_selector_that_matches_nothing_is_quoted(void **state) {
    plug_in("Xeon Iris");
    clattn_device *device = NULL;
    const char *const selectors[] = {"2", "-1", "99999999999999999999", "discrete", "nvidia", "voodoo"};
    for (int n = 0; n < COUNT(selectors); n++) {
        const clattn_device_options options = {.size = sizeof options, .selector = selectors[n]};
        assert_refused(clattn_device_create(&options, &device, &last_error), CLATTN_INVALID_ARGUMENT,
                       selectors[n]);
    }
    assert_int_equal(setenv("CLATTN_DEVICE", "voodoo", 1), 0);
    assert_refused(clattn_device_create(NULL, &device, &last_error), CLATTN_INVALID_ARGUMENT,
                   "CLATTN_DEVICE");
    assert_null(device);
}

static void a_broken_platform_is_reported_and_skipped(void **state) {
    const sandbox *s = *state;
    plug_in("Xeon");
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&s->options, &device, &last_error));
    assert_mentions(s->warnings, "Shattered");
    clattn_device_release(device);

    plug_in("");
    assert_refused(clattn_device_create(NULL, &device, &last_error), CLATTN_NO_DEVICE, "pocl-opencl-icd");
}

static void a_description_repeats_the_driver(void **state) {
    plug_in("Iris");
    cl_device_id id = NULL;
    size_t count = 0;
    assert_ok(clattn_device_list(&id, 1, &count, &last_error));
    clattn_device_info info = describe_device(id);
    assert_string_equal(info.vendor, "Intel(R) Corporation");
    assert_string_equal(info.platform, "Pretend");
    assert_string_equal(info.driver, "1.0");
    assert_string_equal(info.matrix_unit, "");
    assert_int_equal(info.kind, CLATTN_INTEGRATED_GPU);
    assert_int_equal(info.compute_units, 8);
    assert_int_equal(info.max_group_size, 256);
    assert_true(info.shares_host_memory);
    assert_int_equal(info.local_bytes, 1U << 15);
    assert_int_equal(info.max_buffer_bytes, 1ULL << 30);
    assert_int_equal(info.global_bytes, 1ULL << 33);
}

static void missing_arguments_are_named(void **state) {
    plug_in("Xeon");
    const clattn_status invalid = CLATTN_INVALID_ARGUMENT;
    cl_device_id id = NULL;
    size_t count = 0;
    assert_refused(clattn_device_create(NULL, NULL, &last_error), invalid, "device");
    assert_refused(clattn_device_list(NULL, 1, &count, &last_error), invalid, "ids");
    assert_refused(clattn_device_list(&id, 1, NULL, &last_error), invalid, "count");
    assert_refused(
        clattn_device_describe(NULL, &(clattn_device_info){.size = sizeof(clattn_device_info)}, &last_error),
        invalid, "id");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_kind_is_the_default),
        cmocka_unit_test(the_driver_with_the_matrix_unit_wins),
        cmocka_unit_test(a_software_gpu_comes_last),
        cmocka_unit_test(by_kind),
        cmocka_unit_test(by_vendor),
        cmocka_unit_test(by_part_of_a_name),
        cmocka_unit_test(by_index_into_the_list),
        cmocka_unit_test(by_the_environment_unless_there_is_a_selector),
        cmocka_unit_test(a_selector_that_matches_nothing_is_quoted),
        sandboxed_test(a_broken_platform_is_reported_and_skipped),
        cmocka_unit_test(a_description_repeats_the_driver),
        cmocka_unit_test(missing_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
