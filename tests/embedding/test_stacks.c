/* An engine, or its C library, may give new threads small stacks. PoCL's workers compile and run kernels on
 * those. */
#include "harness/checks.h"
#include "harness/trial.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* No frame is large enough to step over the guard, so an overrun faults whatever lies below. */
enum { STACK_BYTES = 128 * 1024, GUARD_BYTES = 64 * 1024 * 1024 };

enum { ALL_KERNELS = CLATTN_WITH_DECODE | CLATTN_WITH_BACKWARD | CLATTN_WITH_MERGE };

static void CL_CALLBACK read_own_attributes(void *argument) {
    pthread_getattr_np(pthread_self(), *(pthread_attr_t **)argument);
}

static void assert_workers_are_guarded(const clattn_device *device) {
    pthread_attr_t attributes, *pointer = &attributes;
    cl_command_queue queue = clattn_device_queue(device);
    assert_int_equal(clEnqueueNativeKernel(queue, read_own_attributes, (void *)&pointer, sizeof(void *), 0,
                                           NULL, NULL, 0, NULL, NULL),
                     CL_SUCCESS);
    assert_int_equal(clFinish(queue), CL_SUCCESS);
    size_t stack = 0, guard = 0;
    assert_int_equal(pthread_attr_getstacksize(&attributes, &stack), 0);
    assert_int_equal(pthread_attr_getguardsize(&attributes, &guard), 0);
    pthread_attr_destroy(&attributes);
    assert_int_equal(stack, STACK_BYTES);
    assert_int_equal(guard, GUARD_BYTES);
}

static layer open_on_small_stacks(clattn_plan_options options) {
    layer l = layer_open(NULL, options);
    if (!strstr(describe_device(clattn_device_id(l.device)).platform, "Portable Computing Language")) {
        layer_close(&l);
        print_message("Only PoCL's workers take the default stack.\n");
        skip();
    }
    assert_workers_are_guarded(l.device);
    return l;
}

/* Many queries, and then few enough to decode. */
static void check_and_close(layer *l) {
    const int q_lens[] = {l->info.tile_rows + 1, 2};
    for (int n = 0; n < COUNT(q_lens); n++) {
        trial t = trial_new(l, 1, q_lens[n], 300, 1);
        trial_check(&t);
    }
    layer_close(l);
}

static void check_layer(clattn_plan_options options) {
    layer l = open_on_small_stacks(options);
    check_and_close(&l);
}

static void common_heads(void **state) {
    check_layer((clattn_plan_options){
        .heads = 2, .kv_heads = 1, .head_dim = 128, .type = CLATTN_F16, .features = ALL_KERNELS});
}

static void every_feature(void **state) {
    clattn_plan_options options = {FEATURED_LAYER(ALL_KERNELS)};
    const char *full = getenv("CLATTN_CI_FULL");
    if (full && strcmp(full, "1") == 0)
        options.head_dim = CLATTN_MAX_HEAD_DIM;
    check_layer(options);
}

/* PoCL's local memory is then at its least, and these tiles take several times as much. */
static void large_tiles_on_small_caches(void **state) {
    const char tiles[] = "rows=96 keys=48 lanes=8 vectors=3 block=4 pairs=0";
    layer l = open_on_small_stacks(
        (clattn_plan_options){.heads = 1,
                              .head_dim = CLATTN_MAX_HEAD_DIM,
                              .features = CLATTN_WITH_BACKWARD,
                              .kernel = "blocked",
                              .tiles = tiles,
                              .backward_tiles = "rows=48 keys=48 lanes=8 vectors=3 block=4"});
    assert_int_equal(describe_device(clattn_device_id(l.device)).local_bytes, 32 * 1024);
    assert_string_equal(l.info.tiles, tiles);
    check_and_close(&l);
    check_layer((clattn_plan_options){
        .heads = 1, .head_dim = CLATTN_MAX_HEAD_DIM, .kernel = "decode:cpu", .tiles = "rows=128"});
}

int main(int argc, char **argv) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, STACK_BYTES) ||
        pthread_attr_setguardsize(&attributes, GUARD_BYTES) || pthread_setattr_default_np(&attributes))
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {cmocka_unit_test(common_heads), cmocka_unit_test(every_feature)};
    const struct CMUnitTest small_caches[] = {cmocka_unit_test(large_tiles_on_small_caches)};
    return argc > 1 && strcmp(argv[1], "small_caches") == 0 ? cmocka_run_group_tests(small_caches, NULL, NULL)
                                                            : cmocka_run_group_tests(tests, NULL, NULL);
}
