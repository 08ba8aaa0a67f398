#include "device/peak.h"

#include "device/probe.h"
#include "support/console.h"

#include <math.h>

extern const char device_peak_source[];

/* The best of many short launches, since on a busy machine only some of them run undisturbed. */
#define LAUNCH_SECONDS 0.004
enum { LAUNCHES = 100, ROUNDS = 16, MAX_TRIPS = 1 << 24 };

typedef struct peak_test {
    int lanes, chains;
    size_t items;
} peak_test;

static peak_test shape_test(const clattn_device_info *info) {
    const size_t units = (size_t)info->compute_units;
    if (info->kind == CLATTN_CPU) /* AVX2 has 16 registers, and the factors take two */
        return (peak_test){
            .lanes = info->vector_width, .chains = info->vector_width == 8 ? 12 : 16, .items = 32 * units};
    return (peak_test){.lanes = 1, .chains = 16, .items = 32 * units * probe_largest_group(info)};
}

static bool prepare(const engine *on, const peak_test *test, probe *kernel, scope *owner,
                    clattn_error *error) {
    char options[80]; /* a precision of 0 prints no digit for 0, which makes the scalar type */
    snprintf(options, sizeof options, "-DLANES=float%.0d -DCHAINS=%d -DROUNDS=%d",
             test->lanes > 1 ? test->lanes : 0, test->chains, ROUNDS);
    const size_t bytes = test->items * (size_t)test->lanes * sizeof(float);
    void *zeros = scope_alloc(owner, bytes, 1, error);
    const float factor = -0.9F, addend = 0.7F; /* the chains settle far from overflow and from subnormals */
    cl_program program;
    cl_mem sums;
    return zeros && probe_build(on, device_peak_source, options, &program, owner, error) &&
           probe_create(on, program, "multiply_add", kernel, owner, error) &&
           probe_buffer(on, bytes, zeros, &sums, owner, error) &&
           probe_set(kernel, 0, sizeof(cl_mem), &sums, error) &&
           probe_set(kernel, 1, sizeof factor, &factor, error) &&
           probe_set(kernel, 2, sizeof addend, &addend, error);
}

static bool best_rate(const peak_test *test, const probe *kernel, double *flops, clattn_error *error) {
    const size_t items = test->items / kernel->group * kernel->group;
    const double flops_per_trip = 2.0 * ROUNDS * test->chains * test->lanes * (double)items;
    cl_int trips = 1;
    *flops = 0;
    for (int launches = 0; launches < LAUNCHES;) {
        double seconds;
        if (!probe_set(kernel, 3, sizeof trips, &trips, error) || !probe_time(kernel, items, &seconds, error))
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
    const peak_test test = shape_test(&on->info);
    probe kernel;
    scope local = {0};
    progress_show(0, 1, "measuring the device's peak");
    const bool done = prepare(on, &test, &kernel, &local, error) && best_rate(&test, &kernel, flops, error);
    progress_hide();
    scope_end(&local);
    return done || blame(error, "measuring the peak");
}
