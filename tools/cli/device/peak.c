#include "device/peak.h"

#include "support/console.h"

#include <math.h>

extern const char peak_source[];

/* The best of many short launches, since on a busy machine only some of them run undisturbed. */
#define LAUNCH_SECONDS 0.004
enum { LAUNCHES = 100, ROUNDS = 16, MAX_TRIPS = 1 << 24 };

typedef struct peak_test {
    int lanes, chains;
    size_t items, group;
    cl_command_queue queue;
    cl_kernel kernel;
} peak_test;

static peak_test shape_test(const clattn_device_info *info) {
    const size_t units = (size_t)info->compute_units;
    if (info->kind == CLATTN_CPU) /* AVX2 has 16 registers, and the factors take two */
        return (peak_test){.lanes = info->vector_width,
                           .chains = info->vector_width == 8 ? 12 : 16,
                           .items = 32 * units,
                           .group = 1};
    const size_t group = info->max_group_size < 256 ? (size_t)info->max_group_size : 256;
    return (peak_test){.lanes = 1, .chains = 16, .items = 32 * units * group, .group = group};
}

static void release_program(void *program) {
    clReleaseProgram(program);
}

static void release_kernel(void *kernel) {
    clReleaseKernel(kernel);
}

static void release_buffer(void *buffer) {
    clReleaseMemObject(buffer);
}

static bool build_kernel(const engine *on, peak_test *test, scope *owner, clattn_error *error) {
    char options[80]; /* a precision of 0 prints no digit for 0, which makes the scalar type */
    snprintf(options, sizeof options, "-DLANES=float%.0d -DCHAINS=%d -DROUNDS=%d",
             test->lanes > 1 ? test->lanes : 0, test->chains, ROUNDS);
    const char *source = peak_source;
    cl_device_id id = clattn_device_id(on->device);
    cl_int code;
    cl_program program =
        clCreateProgramWithSource(clattn_device_context(on->device), 1, &source, NULL, &code);
    if (!opencl_ok(code, "clCreateProgramWithSource", error) ||
        !scope_defer(owner, release_program, program, error) ||
        !opencl_ok(clBuildProgram(program, 1, &id, options, NULL, NULL), "clBuildProgram", error))
        return false;
    test->kernel = clCreateKernel(program, "multiply_add", &code);
    return opencl_ok(code, "clCreateKernel", error) &&
           scope_defer(owner, release_kernel, test->kernel, error);
}

static bool set_argument(const peak_test *test, cl_uint index, size_t size, const void *value,
                         clattn_error *error) {
    return opencl_ok(clSetKernelArg(test->kernel, index, size, value), "clSetKernelArg", error);
}

static bool set_operands(const engine *on, const peak_test *test, scope *owner, clattn_error *error) {
    const size_t count = test->items * (size_t)test->lanes;
    float *zeros = scope_alloc(owner, count, sizeof *zeros, error);
    if (!zeros)
        return false;
    cl_int code;
    cl_mem sums = clCreateBuffer(clattn_device_context(on->device), CL_MEM_COPY_HOST_PTR,
                                 count * sizeof *zeros, zeros, &code);
    const float factor = -0.9F, addend = 0.7F; /* the chains settle far from overflow and from subnormals */
    return opencl_ok(code, "clCreateBuffer", error) && scope_defer(owner, release_buffer, sums, error) &&
           set_argument(test, 0, sizeof(cl_mem), &sums, error) &&
           set_argument(test, 1, sizeof factor, &factor, error) &&
           set_argument(test, 2, sizeof addend, &addend, error);
}

static bool time_launch(const peak_test *test, cl_int trips, double *seconds, clattn_error *error) {
    const double start = seconds_now();
    const bool done = set_argument(test, 3, sizeof trips, &trips, error) &&
                      opencl_ok(clEnqueueNDRangeKernel(test->queue, test->kernel, 1, NULL, &test->items,
                                                       &test->group, 0, NULL, NULL),
                                "clEnqueueNDRangeKernel", error) &&
                      opencl_ok(clFinish(test->queue), "clFinish", error);
    *seconds = seconds_now() - start;
    return done;
}

static bool best_rate(const peak_test *test, double *flops, clattn_error *error) {
    const double flops_per_trip = 2.0 * ROUNDS * test->chains * test->lanes * (double)test->items;
    cl_int trips = 1;
    *flops = 0;
    for (int launches = 0; launches < LAUNCHES;) {
        double seconds;
        if (!time_launch(test, trips, &seconds, error))
            return false;
        *flops = fmax(*flops, flops_per_trip * trips / seconds);
        if (seconds < LAUNCH_SECONDS && trips < MAX_TRIPS)
            trips *= 2;
        else
            launches++;
    }
    return true;
}

bool measure_peak(const engine *on, double *flops, clattn_error *error) {
    peak_test test = shape_test(&on->info);
    test.queue = clattn_device_queue(on->device);
    scope local = {0};
    progress_show(0, 1, "measuring the device's peak");
    const bool done = build_kernel(on, &test, &local, error) && set_operands(on, &test, &local, error) &&
                      best_rate(&test, flops, error);
    progress_hide();
    scope_end(&local);
    return done || blame(error, "measuring the peak");
}
