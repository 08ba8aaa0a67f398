/* Calls with growing lengths compile nothing, and hold memory flat. The argument says how many. */
#include "embedding/support/watch.h"
#include "harness/checks.h"
#include "harness/layer.h"
#include "harness/storage.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>

enum { WINDOW = 16, HEADS = 4, KV_HEADS = 2, DIM = 32, WAYS = 4 };

/* What the heap may grow by, the driver's share included, after the first tenth of the calls. */
enum { HEAP_SLACK = 16 << 10 };

static int rounds = 1000;

static size_t heap_in_use(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static long allocations_so_far(void) {
    return calls_of("malloc") + calls_of("calloc") + calls_of("strdup") + calls_of("clCreateBuffer");
}

static cl_mem buffer_of_ones(const layer *l, size_t count) {
    const float one = 1;
    cl_mem buffer = scratch_buffer(l->device, count * sizeof one);
    assert_cl(clEnqueueFillBuffer(clattn_device_queue(l->device), buffer, &one, sizeof one, 0,
                                  count * sizeof one, 0, NULL, NULL));
    return buffer;
}

typedef struct engine {
    const layer *layer;
    clattn_cache *cache;
    cl_mem ones, out, workspace;
    int most_queries;
} engine;

/* A call of each way, with `length` tokens so far. All elements are 1, so lse counts the visible keys. */
static void one_round(const engine *e, int length) {
    clattn_args args = {.size = sizeof args,
                        .batch = 1,
                        .q_len = 1,
                        .kv_len = 1,
                        .q.buffer = e->ones,
                        .k.buffer = e->ones,
                        .v.buffer = e->ones,
                        .out.buffer = e->out,
                        .scale = 1.0F / DIM};
    assert_ok(clattn_cache_attend(e->cache, &args, NULL, &last_error));

    cl_event done = NULL;
    const clattn_launch launch = {.size = sizeof launch, .done = &done, .workspace = e->workspace};
    args.kv_len = length;
    args.window = WINDOW;
    assert_ok(clattn_forward(e->layer->plan, &args, &launch, &last_error));
    release_event(done);

    args.q_len = 1 + length % e->most_queries;
    assert_ok(clattn_forward(e->layer->plan, &args, &launch, &last_error));
    release_event(done);

    float lse[HEADS];
    args.q_len = 1;
    args.lse.host = lse;
    assert_ok(clattn_forward_host(e->layer->plan, &args, &last_error));
    assert_true(fabs(exp(lse[0] - 1.0) - fmin(length, WINDOW)) < 0.01);
}

static void growing_lengths_compile_nothing_and_hold_memory_flat(void **state) {
    const layer *l = *state;
    const clattn_cache_options options = {.size = sizeof options, .batch = 1, .window = WINDOW};
    const int most_queries = l->decode.max_queries + 8; /* so that both kernels run */
    engine e = {.layer = l,
                .most_queries = most_queries,
                .ones = buffer_of_ones(l, (size_t)KV_HEADS * rounds * DIM),
                .out = buffer_of_ones(l, (size_t)HEADS * most_queries * DIM),
                .workspace = scratch_buffer(l->device, 1 << 20)};
    assert_ok(clattn_cache_create(l->plan, &options, &e.cache, &last_error));
    const long builds = calls_of("clBuildProgram"), kernels = calls_of("clCreateKernel");

    int length = 1;
    for (; length <= rounds / 10; length++)
        one_round(&e, length);
    const int things = things_held();
    const long allocations = allocations_so_far();
    const size_t heap = heap_in_use();
    for (; length <= rounds; length++)
        one_round(&e, length);

    assert_int_equal(calls_of("clBuildProgram"), builds);
    assert_int_equal(calls_of("clCreateKernel"), kernels);
    assert_int_equal(allocations_so_far(), allocations);
    assert_int_equal(things_held(), things);
    if (heap)
        print_message("Over %d calls the heap went from %zu to %zu bytes.\n", WAYS * rounds, heap,
                      heap_in_use());
    else
        print_message("The heap is not measured: a sanitizer has replaced the allocator.\n");
    assert_in_range(heap_in_use(), 0, heap + HEAP_SLACK);

    clattn_cache_release(e.cache);
    scratch_release(e.ones);
    scratch_release(e.out);
    scratch_release(e.workspace);
}

int main(int argc, char **argv) {
    if (argc > 1)
        rounds = (int)strtol(argv[1], NULL, 10) / WAYS;
    disguise = WITH_ITS_OWN_MEMORY; /* so that host arrays go through the pool */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growing_lengths_compile_nothing_and_hold_memory_flat)};
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer);
}
