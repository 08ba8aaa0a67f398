/* The buffer pool, and the two ways that host arrays reach a device. The linker sends the library's calls of
 * two OpenCL functions through this file, which can make any device look like a discrete GPU. */
#include "harness/checks.h"
#include "harness/generate.h"

static bool shares_host_memory;

static struct { int on_the_device, over_host_memory; } buffers_created;

__typeof__(clGetDeviceInfo) __real_clGetDeviceInfo, __wrap_clGetDeviceInfo;
__typeof__(clCreateBuffer) __real_clCreateBuffer, __wrap_clCreateBuffer;

cl_int __wrap_clGetDeviceInfo(cl_device_id id, cl_device_info name, size_t size, void *value,
                              size_t *needed) {
    cl_int status = __real_clGetDeviceInfo(id, name, size, value, needed);
    if (name == CL_DEVICE_HOST_UNIFIED_MEMORY && value)
        *(cl_bool *)value = shares_host_memory;
    return status;
}

cl_mem __wrap_clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                             cl_int *status) {
    if (flags & CL_MEM_USE_HOST_PTR)
        buffers_created.over_host_memory++;
    else
        buffers_created.on_the_device++;
    return __real_clCreateBuffer(context, flags, size, host, status);
}

static int set_up(void **state, bool sharing) {
    shares_host_memory = sharing;
    set_up_featured_layer(state);
    clattn_buffer_trim(((layer *)*state)->device);
    buffers_created.on_the_device = buffers_created.over_host_memory = 0;
    return 0;
}

static int set_up_integrated(void **state) {
    return set_up(state, true);
}

static int set_up_discrete(void **state) {
    return set_up(state, false);
}

static void check_on_host(const layer *l, placement where) {
    where.on_host = true;
    trial t = complete_trial(l, where);
    trial_check(&t);
}

static void shared_memory_is_used_in_place(void **state) {
    trial t = trial_new(*state, 2, 30, 40, 1);
    trial_place_all(&t, (placement){.on_host = true});
    trial_check(&t);
    assert_int_not_equal(buffers_created.over_host_memory, 0);
    assert_int_equal(buffers_created.on_the_device, 1); /* the summary of mask_fn */
}

static void separate_memory_goes_through_the_pool(void **state) {
    check_on_host(*state, (placement){0});
    int first_time = buffers_created.on_the_device;
    assert_int_not_equal(first_time, 0);
    check_on_host(*state, (placement){0});
    assert_int_equal(buffers_created.on_the_device, first_time);
    assert_int_equal(buffers_created.over_host_memory, 0);
}

/* A trial fails if a byte between an output's rows changes. */
static void gaps_in_host_outputs_are_untouched(void **state) {
    check_on_host(*state, (placement){.layout = CLATTN_STRIDED});
    check_on_host(*state, (placement){.layout = CLATTN_STRIDED, .misaligned = true, .unguarded = true});
}

static void any_mixture_of_places_works(void **state) {
    for (int seed = 0; seed < 40; seed++) {
        trial t = random_trial(*state, 40, seed);
        t.places[seed % 2 ? OUT : K].on_host = true;
        trial_check(&t);
    }
}

static cl_mem acquire(clattn_device *device, size_t bytes) {
    cl_mem buffer = NULL;
    size_t size = 0;
    assert_ok(clattn_buffer_acquire(device, bytes, &buffer, &last_error));
    assert_cl(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    assert_true(size >= bytes);
    return buffer;
}

static void the_pool_reuses_idle_buffers_that_fit(void **state) {
    clattn_device *device = ((layer *)*state)->device;
    cl_mem first = acquire(device, 5000);
    cl_mem second = acquire(device, 5000);
    assert_ptr_not_equal(first, second);
    clattn_buffer_recycle(device, first);
    assert_ptr_equal(acquire(device, 5000), first);
    assert_int_equal(buffers_created.on_the_device, 2);

    clattn_buffer_recycle(device, first);
    clattn_buffer_recycle(device, second);
    clattn_buffer_recycle(device, acquire(device, 500000));
    assert_int_equal(buffers_created.on_the_device, 3);
}

static void trimming_frees_idle_buffers(void **state) {
    clattn_device *device = ((layer *)*state)->device;
    cl_mem buffer = acquire(device, 5000);
    assert_cl(clRetainMemObject(buffer));
    clattn_buffer_recycle(device, buffer);
    clattn_buffer_trim(device);
    cl_uint references = 0;
    assert_cl(clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT, sizeof references, &references, NULL));
    assert_int_equal(references, 1);
    assert_cl(clReleaseMemObject(buffer));
}

static void the_pool_refuses_what_it_cannot_give(void **state) {
    clattn_device *device = ((layer *)*state)->device;
    uint64_t limit = describe_device(clattn_device_id(device)).max_buffer_bytes;
    cl_mem buffer = NULL;
    assert_refused(clattn_buffer_acquire(NULL, 1, &buffer, &last_error), CLATTN_INVALID_ARGUMENT, "device");
    assert_refused(clattn_buffer_acquire(device, 1, NULL, &last_error), CLATTN_INVALID_ARGUMENT, "buffer");
    assert_refused(clattn_buffer_acquire(device, 3 * limit, &buffer, &last_error), CLATTN_TOO_LARGE,
                   "buffer");
    assert_mentions_number(last_error.message, 3 * limit);
    assert_mentions_number(last_error.message, limit);
}

#define INTEGRATED(test)                                                                                     \
    { #test " (integrated)", test, set_up_integrated, tear_down_layer, NULL }
#define DISCRETE(test)                                                                                       \
    { #test " (discrete)", test, set_up_discrete, tear_down_layer, NULL }

int main(void) {
    const struct CMUnitTest tests[] = {
        INTEGRATED(shared_memory_is_used_in_place),      INTEGRATED(gaps_in_host_outputs_are_untouched),
        DISCRETE(separate_memory_goes_through_the_pool), DISCRETE(gaps_in_host_outputs_are_untouched),
        DISCRETE(any_mixture_of_places_works),           DISCRETE(the_pool_reuses_idle_buffers_that_fit),
        DISCRETE(trimming_frees_idle_buffers),           DISCRETE(the_pool_refuses_what_it_cannot_give),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
