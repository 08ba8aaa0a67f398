/* Eight threads on one plan give one thread's results, bit for bit. The harness is for one thread, so the
 * others only call the library. The CI stage `threads` runs this under ThreadSanitizer. */
#include "embedding/support/files.h"
#include "harness/checks.h"
#include "harness/conversation.h"
#include "harness/generate.h"
#include "harness/queues.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { THREADS = 8, JOBS = 12 };

typedef struct job {
    trial trial;
    cl_mem forward_workspace, backward_workspace;
} job;

typedef struct worker worker;
typedef clattn_status (*work_fn)(worker *w, const job *j);

struct worker {
    const layer *layer;
    work_fn work;
    cl_command_queue queue;
    conversation conversation;
    job jobs[JOBS];
    clattn_status status;
    clattn_error error;
    pthread_t thread;
};

__typeof__(clEnqueueNDRangeKernel) __real_clEnqueueNDRangeKernel, __wrap_clEnqueueNDRangeKernel;

/* Lets the other threads run between the setting of a kernel's arguments and its launch, even on one core. */
cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                     const size_t *offsets, const size_t *global, const size_t *local,
                                     cl_uint count, const cl_event *waits, cl_event *event) {
    sched_yield();
    return __real_clEnqueueNDRangeKernel(queue, kernel, axes, offsets, global, local, count, waits, event);
}

static pthread_barrier_t start;

static void *do_jobs(void *argument) {
    worker *w = argument;
    pthread_barrier_wait(&start);
    for (int n = 0; n < JOBS && w->status == CLATTN_OK; n++)
        w->status = w->work(w, &w->jobs[n]);
    return NULL;
}

static void run_together(worker *workers, int count) {
    assert_int_equal(pthread_barrier_init(&start, NULL, count), 0);
    for (worker *w = workers; w < workers + count; w++)
        assert_int_equal(pthread_create(&w->thread, NULL, do_jobs, w), 0);
    for (worker *w = workers; w < workers + count; w++)
        assert_int_equal(pthread_join(w->thread, NULL), 0);
    pthread_barrier_destroy(&start);
    for (worker *w = workers; w < workers + count; w++) {
        if (w->status != CLATTN_OK)
            fail_with("%s", w->error.message);
        assert_cl(clFinish(w->queue));
    }
}

static bool trains(const layer *l) {
    return l->options.features & CLATTN_WITH_BACKWARD;
}

static clattn_status enqueue(worker *w, const job *j) {
    cl_event done = NULL;
    const clattn_launch forward = {.size = sizeof forward,
                                   .queue = w->queue,
                                   .done = &done,
                                   .workspace = j->forward_workspace},
                        backward = {.size = sizeof backward,
                                    .queue = w->queue,
                                    .wait_list = &done,
                                    .wait_count = 1,
                                    .workspace = j->backward_workspace};
    clattn_status status = clattn_forward(w->layer->plan, &j->trial.args, &forward, &w->error);
    if (status == CLATTN_OK && trains(w->layer))
        status = clattn_backward(w->layer->plan, &j->trial.args, &j->trial.gradients, &backward, &w->error);
    if (done)
        clReleaseEvent(done);
    return status;
}

static clattn_status call_and_wait(worker *w, const job *j) {
    const clattn_status status = clattn_forward_host(w->layer->plan, &j->trial.args, &w->error);
    return status == CLATTN_OK && trains(w->layer)
               ? clattn_backward_host(w->layer->plan, &j->trial.args, &j->trial.gradients, &w->error)
               : status;
}

static clattn_status converse(worker *w, const job *j) {
    const clattn_launch launch = {.size = sizeof launch, .queue = w->queue};
    return clattn_cache_attend(w->conversation.cache, &j->trial.args, &launch, &w->error);
}

/* With a plan of its own, which lives for this job alone. */
static clattn_status plan_and_call(worker *w, const job *j) {
    clattn_plan *plan = NULL;
    clattn_status status = clattn_plan_create(w->layer->device, &w->layer->options, &plan, &w->error);
    if (status == CLATTN_OK)
        status = clattn_forward_host(plan, &j->trial.args, &w->error);
    clattn_plan_release(plan);
    return status;
}

static void prepare_job(worker *w, job *j, int seed) {
    const layer *l = w->layer;
    if (w->work == converse) {
        j->trial = conversation_step(&w->conversation, TOKENS(1 + seed % 4));
        return;
    }
    j->trial = random_trial(l, 2 * clattn_max_decode_queries(), seed); /* for both kernels */
    for (int n = 0; n < OPERAND_COUNT; n++)
        j->trial.places[n].on_host = w->work != enqueue;
    trial_stage(&j->trial);
    uint64_t forward_bytes = 0, backward_bytes = 0;
    assert_ok(clattn_workspace_size(l->plan, &j->trial.args, &forward_bytes, &last_error));
    if (trains(l))
        assert_ok(clattn_backward_workspace_size(l->plan, &j->trial.args, &j->trial.gradients,
                                                 &backward_bytes, &last_error));
    j->forward_workspace = scratch_buffer(l->device, forward_bytes);
    j->backward_workspace = scratch_buffer(l->device, backward_bytes);
}

/* The same workers every time. Without `shared`, each has a queue of its own. */
static worker *hire(const layer *l, work_fn work, cl_command_queue shared) {
    worker *workers = calloc(THREADS, sizeof *workers);
    for (int n = 0; n < THREADS; n++) {
        worker *w = &workers[n];
        w->layer = l;
        w->work = work;
        w->queue = shared ? shared
                          : clCreateCommandQueue(clattn_device_context(l->device),
                                                 clattn_device_id(l->device), 0, NULL);
        assert_cl(shared ? clRetainCommandQueue(shared) : !w->queue);
        if (work == converse)
            w->conversation =
                conversation_open(l, &(clattn_cache_options){.batch = 1, .window = 3 + n}, 4 * JOBS);
        for (int m = 0; m < JOBS; m++)
            prepare_job(w, &w->jobs[m], n * JOBS + m);
    }
    return workers;
}

static void dismiss(worker *workers) {
    for (worker *w = workers; w < workers + THREADS; w++) {
        for (job *j = w->jobs; j < w->jobs + JOBS; j++) {
            scratch_release(j->forward_workspace);
            scratch_release(j->backward_workspace);
            trial_free(&j->trial);
        }
        conversation_close(&w->conversation);
        assert_cl(clReleaseCommandQueue(w->queue));
    }
    free(workers);
}

static void assert_same_bits(trial *got, trial *expected) {
    trial_read_back(got);
    trial_read_back(expected);
    for (int n = 0; n < OPERAND_COUNT; n++)
        if (got->stored[n].size)
            assert_memory_equal(got->stored[n].bytes, expected->stored[n].bytes, got->stored[n].size);
}

static void compare_with_one_thread(const layer *l, work_fn work, cl_command_queue shared) {
    worker *together = hire(l, work, shared),
           *alone = hire(l, work == plan_and_call ? call_and_wait : work, NULL);
    run_together(together, THREADS);
    for (int n = 0; n < THREADS; n++) {
        run_together(&alone[n], 1);
        for (int m = 0; m < JOBS; m++)
            assert_same_bits(&together[n].jobs[m].trial, &alone[n].jobs[m].trial);
    }
    dismiss(together);
    dismiss(alone);
}

static void on_separate_queues(void **state) {
    compare_with_one_thread(*state, enqueue, NULL);
}

static void on_one_queue(const layer *l, work_fn work) {
    cl_command_queue queue =
        out_of_order_queue(clattn_device_context(l->device), clattn_device_id(l->device));
    compare_with_one_thread(l, work, queue);
    assert_cl(clReleaseCommandQueue(queue));
}

static void on_one_queue_that_is_out_of_order(void **state) {
    on_one_queue(*state, enqueue);
}

static void from_the_host(void **state) {
    compare_with_one_thread(*state, call_and_wait, NULL);
}

static void with_a_cache_each(void **state) {
    on_one_queue(*state, converse);
}

/* The threads find the folder empty, and all compile the same kernel. */
static void with_a_plan_each(void **state) {
    const sandbox *box = *state;
    clattn_plan_options options = plain_options;
    options.kernel = "simple";
    layer l = layer_open(&box->options, options);
    sandbox_visit_files(box, remove_file);
    compare_with_one_thread(&l, plan_and_call, NULL);
    assert_int_equal(sandbox_visit_files(box, NULL), 1);
    assert_string_equal(box->warnings, "");
    layer_close(&l);
}

int main(void) {
    const struct CMUnitTest planning[] = {sandboxed_test(with_a_plan_each)};
    const struct CMUnitTest serving[] = {
        cmocka_unit_test(on_separate_queues),
        cmocka_unit_test(on_one_queue_that_is_out_of_order),
        cmocka_unit_test(from_the_host),
        cmocka_unit_test(with_a_cache_each),
    };
    const struct CMUnitTest training[] = {
        cmocka_unit_test(on_separate_queues),
        cmocka_unit_test(on_one_queue_that_is_out_of_order),
        cmocka_unit_test(from_the_host),
    };
    int failed = cmocka_run_group_tests(planning, NULL, NULL);
    failed += cmocka_run_group_tests(serving, set_up_serving_layer, tear_down_layer);
    return failed + cmocka_run_group_tests(training, set_up_training_layer, tear_down_layer);
}
