#include "embedding/faults/groups.h"
#include "embedding/support/sweep.h"
#include "harness/layer.h"

/* With several devices or platforms, the one that fails is skipped. */
static const char skippable[] = "calloc clGetDeviceIDs clGetDeviceInfo clGetPlatformInfo";

static void choosing_a_device(void **state) {
    const layer *l = *state;
    for (sweep s = {.forgiven = skippable}; next_fault(&s);) {
        clattn_device *device = l->device;
        if (fails_under_fault(&s, clattn_device_create(NULL, &device, &last_error)))
            assert_null(device);
        else
            assert_non_null(clattn_device_queue(device));
        clattn_device_release(device);
    }
}

static void wrapping_a_context(void **state) {
    const layer *l = *state;
    const clattn_device_options options = {.size = sizeof options,
                                           .context = clattn_device_context(l->device),
                                           .id = clattn_device_id(l->device)};
    for (sweep s = {0}; next_fault(&s);) {
        clattn_device *device = NULL;
        assert_survives(&s, clattn_device_create(&options, &device, &last_error));
        clattn_device_release(device);
    }
}

static void listing_devices(void **state) {
    for (sweep s = {.forgiven = skippable}; next_fault(&s);) {
        size_t count = 0;
        assert_survives(&s, clattn_device_list(NULL, 0, &count, &last_error));
        assert_int_not_equal(count, 0);
    }
}

static void describing_a_device(void **state) {
    cl_device_id id = clattn_device_id(((layer *)*state)->device);
    for (sweep s = {0}; next_fault(&s);) {
        clattn_device_info info = {.size = sizeof info};
        assert_survives(&s, clattn_device_describe(id, &info, &last_error));
    }
}

static clattn_status use_the_pool(clattn_device *device) {
    cl_mem buffer = NULL;
    const clattn_status status = clattn_buffer_acquire(device, 1000, &buffer, &last_error);
    assert_int_equal(buffer != NULL, status == CLATTN_OK);
    clattn_buffer_recycle(device, buffer);
    clattn_buffer_trim(device);
    return status;
}

static void pooling_a_buffer(void **state) {
    clattn_device *device = ((layer *)*state)->device;
    for (sweep s = {.forgiven = POOLING, .device = device}; next_fault(&s);)
        assert_survives(&s, use_the_pool(device));
}

static clattn_status release_all(layer *l, clattn_cache *cache) {
    layer_close(l);
    clattn_cache_release(cache);
    return CLATTN_OK;
}

static void releasing(void **state) {
    const clattn_cache_options options = {.size = sizeof options, .batch = 1, .capacity = 1000};
    for (sweep s = {0}; next_fault(&s);) {
        layer l = layer_open(NULL, serving_options);
        clattn_cache *cache = NULL;
        assert_ok(clattn_cache_create(l.plan, &options, &cache, &last_error));
        assert_false(fails_under_fault(&s, release_all(&l, cache)));
    }
}

int test_devices(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(choosing_a_device), cmocka_unit_test(wrapping_a_context),
        cmocka_unit_test(listing_devices),   cmocka_unit_test(describing_a_device),
        cmocka_unit_test(pooling_a_buffer),  cmocka_unit_test(releasing),
    };
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer);
}
