/* A long call is cut into launches that no watchdog ends, and that the caller can stop. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/generate.h"

enum { MILLION = 1 << 20, HEADS = 4, DIM = 16, CORES = 6 };

/* Half a second of one core, as the manual gives it. */
static const double core_budget = 0x1p34;

static layer open_on_intel_gpu(const char *kernel, uint32_t features) {
    mock = (habits){.type = CL_DEVICE_TYPE_GPU,
                    .extensions = "",
                    .vendor = "Intel(R) Corporation",
                    .compute_units = 16 * CORES};
    return layer_open(
        NULL, (clattn_plan_options){
                  .heads = HEADS, .kv_heads = 1, .head_dim = DIM, .kernel = kernel, .features = features});
}

/* No kernel runs, so one buffer can be every tensor. */
static clattn_args long_call(cl_mem buffer, int q_len, int kv_len) {
    const clattn_tensor any = {.buffer = buffer}, one_row = {.buffer = buffer, .layout = CLATTN_STRIDED};
    mock.skips_kernels = true;
    seen = (observations){0};
    return (clattn_args){.size = sizeof(clattn_args),
                         .batch = 1,
                         .q_len = q_len,
                         .kv_len = kv_len,
                         .q = any,
                         .k = one_row,
                         .v = one_row,
                         .out = any,
                         .lse = any};
}

static cl_mem large_buffer(const layer *l) {
    cl_mem buffer = NULL;
    assert_ok(clattn_buffer_acquire(l->device, (uint64_t)HEADS * MILLION * DIM * sizeof(float), &buffer,
                                    &last_error));
    return buffer;
}

/* `products` is all that the launches had to do. */
static void assert_within_budget(double products) {
    const size_t most_per_core = (seen.most_groups + CORES - 1) / CORES;
    const double per_core = products / (double)seen.groups * (double)most_per_core;
    assert_true(per_core <= core_budget);
    assert_true(per_core >= core_budget / 4); /* or the launches would be needlessly many */
    assert_int_equal(seen.most_unflushed, 1);
}

/* At the second length, even one work-group has more to do than a launch may. */
static void forward_over_millions_of_keys(void **state) {
    layer l = open_on_intel_gpu("tiled", 0);
    cl_mem buffer = large_buffer(&l);
    for (int kv_len = MILLION; kv_len <= 32 * MILLION; kv_len *= 32) {
        const clattn_args args = long_call(buffer, 6144, kv_len);
        assert_ok(clattn_forward_host(l.plan, &args, &last_error));
        assert_within_budget((double)HEADS * args.q_len * kv_len * 2 * DIM);
        assert_int_equal(seen.most_in_flight, 2);
    }
    clattn_buffer_recycle(l.device, buffer);
    layer_close(&l);
}

static void on_the_callers_queue_with_and_without_a_workspace(void **state) {
    layer l = open_on_intel_gpu("tiled", 0);
    cl_mem buffer = large_buffer(&l);
    const clattn_args args = long_call(buffer, 6144, 32 * MILLION);
    uint64_t bytes = 0;
    assert_ok(clattn_workspace_size(l.plan, &args, &bytes, &last_error));
    const clattn_launch launch = {.size = sizeof launch, .workspace = scratch_buffer(l.device, bytes)};
    assert_ok(clattn_forward(l.plan, &args, &launch, &last_error));
    assert_within_budget((double)HEADS * args.q_len * args.kv_len * 2 * DIM);
    assert_int_equal(seen.unflushed, 0);
    assert_int_equal(seen.most_in_flight, seen.launches); /* it never waits */

    assert_ok(clattn_forward(l.plan, &args, NULL, &last_error));
    const clattn_launch cramped = {.size = sizeof cramped, .workspace = scratch_buffer(l.device, bytes - 1)};
    seen.launches = 0;
    assert_ok(clattn_forward(l.plan, &args, &cramped, &last_error));
    assert_int_equal(seen.launches, HEADS * args.q_len / l.info.tile_rows / CORES);
    assert_int_equal(seen.most_groups, CORES);
    assert_cl(clFinish(clattn_device_queue(l.device)));
    scratch_release(launch.workspace);
    scratch_release(cramped.workspace);
    clattn_buffer_recycle(l.device, buffer);
    layer_close(&l);
}

/* One tile of keys meets a million queries of each head that shares it. Its kernel is the last. */
static void backward_from_a_million_queries(void **state) {
    layer l = open_on_intel_gpu("tiled", CLATTN_WITH_BACKWARD);
    cl_mem buffer = large_buffer(&l);
    const clattn_args args = long_call(buffer, MILLION, CORES * l.backward.tile_rows);
    const clattn_gradients gradients = {
        .size = sizeof gradients, .dout = args.q, .dq = args.q, .dk = args.q, .dv = args.q};
    assert_ok(clattn_backward_host(l.plan, &args, &gradients, &last_error));
    const double products = (double)l.backward.tile_rows * HEADS * MILLION * 4 * DIM;
    assert_true(products >= core_budget);
    assert_true(products / seen.launches_of_last_kernel <= core_budget / 2);
    assert_int_equal(seen.most_in_flight, 2);
    clattn_buffer_recycle(l.device, buffer);
    layer_close(&l);
}

static trial long_trial(const layer *l) {
    const sequence sequences[] = {{.q_len = 70, .kv_len = 9000}, {.q_len = 3, .kv_len = 300}};
    trial t = trial_of(l, sequences, COUNT(sequences), 1);
    t.problem.rules.window = 8000;
    t.problem.rules.keep_first = 3;
    return t;
}

/* Mesa 22's llvmpipe ends long loops, so there the legs are short enough to run. */
static void legs_change_no_bit(void **state) {
    const char *const kernels[] = {"simple", "tiled"};
    for (int n = 0; n < COUNT(kernels); n++) {
        trial trials[2];
        layer layers[2];
        int launches[2];
        for (int limited = 0; limited <= 1; limited++) {
            mock = (habits){.type = CL_DEVICE_TYPE_GPU,
                            .extensions = "",
                            .name = "llvmpipe",
                            .driver = limited ? "22.3.6" : "25.0.7"};
            layers[limited] = layer_open(NULL, (clattn_plan_options){PLAIN_LAYER, .kernel = kernels[n],
                                                                     .features = CLATTN_WITH_BACKWARD});
            trials[limited] = long_trial(&layers[limited]);
            seen.launches = 0;
            trial_evaluate(&trials[limited]);
            launches[limited] = seen.launches;
        }
        assert_true(launches[1] > launches[0]);
        trial_compare(&trials[1]);
        for (operand which = 0; which < OPERAND_COUNT; which++) {
            const storage *whole = &trials[0].stored[which], *in_legs = &trials[1].stored[which];
            if (whole->is_output)
                assert_memory_equal(whole->bytes, in_legs->bytes, whole->size);
        }
        for (int limited = 0; limited <= 1; limited++) {
            trial_free(&trials[limited]);
            layer_close(&layers[limited]);
        }
    }
}

/* Under a watchdog, the check at first use pauses after every tile. In f16, the rows' lifts must survive
 * that. */
static void the_matrix_units_backward_kernel_resumes(void **state) {
    mock = (habits){.type = CL_DEVICE_TYPE_GPU, .extensions = ""};
    layer l = layer_open(NULL, (clattn_plan_options){.heads = 1,
                                                     .head_dim = DIM,
                                                     .type = CLATTN_F16,
                                                     .features = CLATTN_WITH_BACKWARD,
                                                     .kernel = "mma:dpas8",
                                                     .tiles = "rows=16 keys=16 items=16",
                                                     .backward_tiles = "rows=16 keys=16 items=8 q_local=1"});
    assert_string_equal(l.backward.kernel, "backward:mma:dpas8");
    layer_close(&l);
}

static void a_stop_ends_the_launches(void **state) {
    layer l = open_on_intel_gpu("tiled", 0);
    cl_mem buffer = large_buffer(&l);
    clattn_args args = long_call(buffer, MILLION, MILLION);
    args.stop = &mock.stop;
    mock.stopping_launch = 5;
    assert_refused(clattn_forward_host(l.plan, &args, &last_error), CLATTN_STOPPED, "stop");
    assert_int_equal(seen.launches, 5);
    clattn_buffer_recycle(l.device, buffer);
    layer_close(&l);
}

/* One launch, which would take hours. */
static void a_stop_ends_a_cpus_kernel(void **state) {
    const clattn_plan_options layers[] = {{PLAIN_LAYER}, {SERVING_LAYER(0), .kernel = "decode:cpu"}};
    for (int n = 0; n < COUNT(layers); n++) {
        mock = (habits){0};
        layer l = layer_open(NULL, layers[n]);
        cl_mem buffer = large_buffer(&l);
        clattn_args args = long_call(buffer, 4096, CLATTN_MAX_LENGTH);
        args.stop = &mock.stop;
        mock = (habits){.stopping_launch = 1};
        assert_refused(clattn_forward_host(l.plan, &args, &last_error), CLATTN_STOPPED, "stop");
        assert_int_equal(seen.launches, 1);
        clattn_buffer_recycle(l.device, buffer);
        layer_close(&l);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forward_over_millions_of_keys),
        cmocka_unit_test(on_the_callers_queue_with_and_without_a_workspace),
        cmocka_unit_test(backward_from_a_million_queries),
        cmocka_unit_test(legs_change_no_bit),
        cmocka_unit_test(the_matrix_units_backward_kernel_resumes),
        cmocka_unit_test(a_stop_ends_the_launches),
        cmocka_unit_test(a_stop_ends_a_cpus_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
