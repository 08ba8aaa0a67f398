/* What an engine asks before and around its calls: which kernel, how long a call took, and its own memory. */
#define CL_TARGET_OPENCL_VERSION 200 /* for SVM */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include <string.h>

#include "harness/checks.h"
#include "harness/generate.h"

static int programs_built;

__typeof__(clBuildProgram) __real_clBuildProgram, __wrap_clBuildProgram;

cl_int __wrap_clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
                             void (*notify)(cl_program, void *), void *user) {
    programs_built++;
    return __real_clBuildProgram(program, count, ids, options, notify, user);
}

static clattn_plan_info query(const layer *l, const clattn_plan_options *options, clattn_kernel_kind kind) {
    clattn_plan_info info = {.size = sizeof info};
    assert_ok(clattn_plan_query(l->device, options, kind, &info, &last_error));
    return info;
}

static void a_query_gives_what_the_plan_got(void **state) {
    const layer *l = *state;
    assert_true(programs_built > 0);
    programs_built = 0;
    const clattn_plan_info *const got[] = {&l->info, &l->decode, &l->backward, &l->one_query};
    for (int kind = 0; kind < COUNT(got); kind++) {
        const clattn_plan_info info = query(l, &serving_options, (clattn_kernel_kind)kind);
        assert_string_equal(info.kernel, got[kind]->kernel);
        assert_string_equal(info.tiles, got[kind]->tiles);
        assert_int_equal(info.max_queries, got[kind]->max_queries);
        assert_int_equal(info.cached, *info.kernel != 0);
    }
    assert_int_equal(programs_built, 0);
}

static void a_query_compiles_nothing(void **state) {
    clattn_plan_options options = training_options;
    options.head_dim = 411; /* which no test compiles */
    options.features |= CLATTN_WITH_MERGE;
    programs_built = 0;
    for (int round = 0; round < 2; round++) {
        const clattn_plan_info info = query(*state, &options, CLATTN_BACKWARD_KERNEL);
        assert_string_equal(info.kernel, "backward:cpu");
        assert_false(info.cached);
    }
    assert_int_equal(programs_built, 0);
}

static void a_query_refuses_as_a_plan_does(void **state) {
    const layer *l = *state;
    clattn_plan_options refused[] = {plain_options, plain_options, plain_options};
    refused[0].k_type = CLATTN_F8_E4M3;
    refused[0].features = CLATTN_WITH_BACKWARD;
    refused[1].kernel = "mma:nvidia";
    refused[2].v_type = CLATTN_Q5_1;
    const char *const causes[] = {"f8_e4m3", "compute_type", "value_dim"};
    for (int n = 0; n < COUNT(refused); n++) {
        clattn_plan *plan = NULL;
        clattn_error of_plan;
        const clattn_status status = clattn_plan_create(l->device, &refused[n], &plan, &of_plan);
        assert_refused(clattn_plan_query(l->device, &refused[n], CLATTN_FORWARD_KERNEL, NULL, &last_error),
                       status, causes[n]);
        assert_string_equal(last_error.message, of_plan.message);
    }
}

static cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong time = 0;
    assert_cl(clGetEventProfilingInfo(event, moment, sizeof time, &time, NULL));
    return time;
}

static cl_mem workspace_for(const trial *t) {
    uint64_t bytes = 0;
    assert_ok(clattn_workspace_size(t->layer->plan, &t->args, &bytes, &last_error));
    return scratch_buffer(t->layer->device, bytes);
}

/* Returns whether the call had several commands. The order of the times is checked, and no duration. */
static bool check_events(const layer *l, int q_len, int kv_len, bool with_lengths) {
    cl_int status = CL_SUCCESS;
    cl_command_queue queue = clCreateCommandQueue(
        clattn_device_context(l->device), clattn_device_id(l->device), CL_QUEUE_PROFILING_ENABLE, &status);
    assert_cl(status);
    trial t = trial_new(l, 1, q_len, kv_len, 1);
    t.all_tables = with_lengths;
    trial_stage(&t);
    cl_event started = NULL, done = NULL;
    const clattn_launch launch = {.size = sizeof launch,
                                  .queue = queue,
                                  .done = &done,
                                  .workspace = workspace_for(&t),
                                  .started = &started};
    assert_ok(clattn_forward(l->plan, &t.args, &launch, &last_error));
    assert_cl(clFinish(queue));
    const bool several = started != done;
    assert_true(time_of(started, several ? CL_PROFILING_COMMAND_END : CL_PROFILING_COMMAND_START) <=
                time_of(done, CL_PROFILING_COMMAND_START));
    assert_cl(clReleaseEvent(started));
    assert_cl(clReleaseEvent(done));
    assert_cl(clReleaseCommandQueue(queue));
    scratch_release(launch.workspace);
    trial_finish(&t);
    return several;
}

static void two_events_span_a_call(void **state) {
    assert_true(check_events(*state, 40, 40, true)); /* the lengths might leave work to the decode kernel */
    assert_false(check_events(*state, 1, 3000, false)); /* a CPU combines its splits in the same launch */
    assert_false(check_events(*state, 40, 40, false));
    assert_false(check_events(*state, 0, 40, false));
}

/* A split that took the first call's partial results for finished ones would overwrite Q too soon. */
static void a_workspace_may_hold_an_earlier_call(void **state) {
    const layer *l = *state;
    trial t = trial_new(l, 1, 1, 3000, 1);
    t.places[Q].unguarded = t.places[OUT].unguarded = true;
    trial_stage(&t);
    const clattn_launch launch = {.size = sizeof launch, .workspace = workspace_for(&t)};
    assert_non_null(launch.workspace);
    clattn_args in_place = t.args;
    in_place.q = t.args.out;
    cl_command_queue queue = clattn_device_queue(l->device);
    assert_ok(clattn_forward(l->plan, &t.args, &launch, &last_error));
    assert_cl(clEnqueueCopyBuffer(queue, t.args.q.buffer, t.args.out.buffer, t.args.q.offset,
                                  t.args.out.offset, t.stored[Q].size - t.args.q.offset, 0, NULL, NULL));
    assert_ok(clattn_forward(l->plan, &in_place, &launch, &last_error));
    assert_cl(clFinish(queue));
    scratch_release(launch.workspace);
    trial_finish(&t);
}

static void started_needs_a_place_of_its_own(void **state) {
    const layer *l = *state;
    cl_event event = NULL;
    const clattn_args args = {.size = sizeof args};
    const clattn_launch launches[] = {
        {.size = sizeof *launches, .done = &event, .started = &event},
        {.size = sizeof *launches, .wait_list = &event, .wait_count = 1, .started = &event}};
    for (int n = 0; n < COUNT(launches); n++)
        assert_refused(clattn_forward(l->plan, &args, &launches[n], &last_error), CLATTN_INVALID_ARGUMENT,
                       "started");
}

/* As docs/embedding.md says to pass it. The output is written in place, with no read of the buffer. */
static void shared_virtual_memory(void **state) {
    const layer *l = *state;
    cl_device_svm_capabilities svm = 0;
    clGetDeviceInfo(clattn_device_id(l->device), CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL);
    if (!(svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER)) {
        print_message("The device has no fine-grained SVM.\n");
        skip();
    }
    trial t = trial_new(l, 1, 5, 9, 1);
    t.places[OUT].on_host = true;
    trial_stage(&t);
    const storage *out = &t.stored[OUT];
    cl_context context = clattn_device_context(l->device);
    void *memory = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, out->size, 0);
    memcpy(memory, out->bytes, out->size);
    t.args.out.host = NULL;
    t.args.out.buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, out->size, memory, NULL);
    assert_ok(clattn_forward(l->plan, &t.args, NULL, &last_error));
    assert_cl(clFinish(clattn_device_queue(l->device)));
    memcpy(out->bytes, memory, out->size);
    assert_cl(clReleaseMemObject(t.args.out.buffer));
    clSVMFree(context, memory);
    trial_finish(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_gives_what_the_plan_got),      cmocka_unit_test(a_query_compiles_nothing),
        cmocka_unit_test(a_query_refuses_as_a_plan_does),       cmocka_unit_test(two_events_span_a_call),
        cmocka_unit_test(started_needs_a_place_of_its_own),     cmocka_unit_test(shared_virtual_memory),
        cmocka_unit_test(a_workspace_may_hold_an_earlier_call),
    };
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer);
}
