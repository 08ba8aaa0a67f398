#include "device/bandwidth.h"

#include "device/probe.h"
#include "host/os/os.h"
#include "support/console.h"

#include <math.h>

extern const char device_bandwidth_source[];

enum { LOADS = 8, MIN_ROUNDS = 3 };

#define MIN_SECONDS 0.5
#define GIB 0x1p30

/* One way through the buffer. Which is fastest depends on the device, so the best of several counts. */
typedef struct pattern {
    cl_int trips, streams;
    cl_int ahead; /* the bytes by which a CPU prefetches */
} pattern;

/* Some cores read fastest when asked far ahead, and others from several long runs. An odd length keeps the
 * runs in different sets of the caches. */
static const pattern cpu_patterns[] = {
    {4099, 1, 4096}, {4099, 1, 16384}, {4099, 2, 512}, {4099, 2, 2048}, {4099, 4, 512}, {4099, 8, 512}, {0}};

/* A GPU wants neighbours to read neighbouring bytes, and many groups, so that all units finish together. */
static const pattern gpu_patterns[] = {{1, 1, 0}, {4, 1, 0}, {16, 1, 0}, {64, 1, 0}, {0}};

typedef struct bandwidth_test {
    const pattern *patterns;
    int lanes;
    size_t bytes;
    probe scribble, stream;
} bandwidth_test;

static bandwidth_test shape_test(const clattn_device_info *info) {
    const bool cpu = info->kind == CLATTN_CPU;
    /* A discrete GPU reads 1 GiB so soon that the launch itself would show. */
    const double wanted = info->kind == CLATTN_DISCRETE_GPU ? 4 * GIB : GIB;
    const double room = fmin((double)info->max_buffer_bytes, (double)info->global_bytes / 4);
    return (bandwidth_test){.patterns = cpu ? cpu_patterns : gpu_patterns,
                            .lanes = cpu ? 16 : 4,
                            .bytes = (size_t)fmin(wanted, room)};
}

static bool launch(const bandwidth_test *test, const probe *kernel, cl_int trips, double *bytes_per_second,
                   clattn_error *error) {
    const size_t item_bytes = (size_t)trips * LOADS * (size_t)test->lanes * sizeof(cl_uint);
    const size_t items = test->bytes / item_bytes / kernel->group * kernel->group;
    double seconds;
    if (!probe_set(kernel, 1, sizeof trips, &trips, error) || !probe_time(kernel, items, &seconds, error))
        return false;
    *bytes_per_second = (double)(items * item_bytes) / seconds;
    return true;
}

static bool prepare(const engine *on, bandwidth_test *test, scope *owner, clattn_error *error) {
    char options[64];
    snprintf(options, sizeof options, "-DLANES=uint%d -DLOADS=%d", test->lanes, LOADS);
    cl_program program;
    cl_mem data;
    double write_rate;
    return probe_build(on, device_bandwidth_source, options, &program, owner, error) &&
           probe_create(on, program, "scribble", &test->scribble, owner, error) &&
           probe_create(on, program, "stream", &test->stream, owner, error) &&
           probe_buffer(on, test->bytes, NULL, &data, owner, error) &&
           probe_set(&test->scribble, 0, sizeof(cl_mem), &data, error) &&
           probe_set(&test->stream, 0, sizeof(cl_mem), &data, error) &&
           launch(test, &test->scribble, test->patterns[0].trips, &write_rate, error);
}

static bool best_rate(const bandwidth_test *test, double *best, clattn_error *error) {
    const double start = os_seconds();
    *best = 0;
    for (int round = 0; round < MIN_ROUNDS || os_seconds() - start < MIN_SECONDS; round++)
        for (const pattern *way = test->patterns; way->trips; way++) {
            double rate;
            if (!probe_set(&test->stream, 2, sizeof way->streams, &way->streams, error) ||
                !probe_set(&test->stream, 3, sizeof way->ahead, &way->ahead, error) ||
                !launch(test, &test->stream, way->trips, &rate, error))
                return false;
            *best = fmax(*best, rate);
        }
    return true;
}

bool measure_bandwidth(const engine *on, double *bytes_per_second, clattn_error *error) {
    bandwidth_test test = shape_test(&on->info);
    scope local = {0};
    progress_show(0, 1, "measuring the device's read bandwidth");
    const bool done = prepare(on, &test, &local, error) && best_rate(&test, bytes_per_second, error);
    progress_hide();
    scope_end(&local);
    return done || blame(error, "measuring the read bandwidth");
}
