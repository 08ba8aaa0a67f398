/* No query that a kernel can be planned without may cost a device. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/layer.h"

static clattn_device_info open_and_describe(void) {
    clattn_device *device = NULL;
    assert_ok(
        clattn_device_create(&(clattn_device_options){.size = sizeof(clattn_device_options), .selector = "0"},
                             &device, &last_error));
    const clattn_device_info info = describe_device(clattn_device_id(device));
    clattn_device_release(device);
    return info;
}

/* PoCL 7.1 does this with Intel's. */
static void extensions_whose_queries_are_refused(void **state) {
    const char *const offers[] = {"cl_intel_subgroups cl_intel_required_subgroup_size "
                                  "cl_intel_subgroup_matrix_multiply_accumulate",
                                  "cl_nv_device_attribute_query cl_nv_compiler_options",
                                  "cl_khr_pci_bus_info"};
    mock.refused_query = 0x4108; /* Intel's subgroup sizes: no CPU's driver answers the others */
    for (int n = 0; n < COUNT(offers); n++) {
        mock.extensions = offers[n];
        const clattn_device_info info = open_and_describe();
        assert_int_equal(info.subgroup_size, 0);
        assert_string_equal(info.matrix_unit, "");
    }
}

static bool is_essential(cl_device_info query) {
    const cl_device_info essential[] = {CL_DEVICE_PLATFORM,
                                        CL_DEVICE_TYPE,
                                        CL_DEVICE_MAX_WORK_GROUP_SIZE,
                                        CL_DEVICE_LOCAL_MEM_SIZE,
                                        CL_DEVICE_GLOBAL_MEM_SIZE,
                                        CL_DEVICE_MAX_MEM_ALLOC_SIZE};
    for (int n = 0; n < COUNT(essential); n++)
        if (essential[n] == query)
            return true;
    return false;
}

static void each_standard_query_refused_in_turn(void **state) {
    for (cl_device_info query = CL_DEVICE_TYPE; query <= CL_DEVICE_PRINTF_BUFFER_SIZE; query++) {
        mock.refused_query = query;
        size_t count = 0;
        if (is_essential(query))
            assert_refused(clattn_device_list(NULL, 0, &count, &last_error), CLATTN_NO_DEVICE,
                           "CL_INVALID_VALUE");
        else
            assert_true(open_and_describe().compute_units > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(extensions_whose_queries_are_refused, reset_mock),
        cmocka_unit_test_teardown(each_standard_query_refused_in_turn, reset_mock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
