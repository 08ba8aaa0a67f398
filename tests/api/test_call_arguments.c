/* Every bad argument of a call gets a status and a sentence that names it, and nothing is written. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

/* Valid calls with every operand present, of which each test spoils one argument at a time. */
static trial in_buffers, on_host;

static int set_up(void **state) {
    set_up_featured_layer(state);
    in_buffers = complete_trial(*state, (placement){.unguarded = true});
    on_host = complete_trial(*state, (placement){.on_host = true});
    trial_stage(&in_buffers);
    trial_stage(&on_host);
    return 0;
}

static int tear_down(void **state) {
    trial_free(&in_buffers);
    trial_free(&on_host);
    return tear_down_layer(state);
}

static const clattn_status invalid = CLATTN_INVALID_ARGUMENT;

static clattn_status forward(const clattn_args *args) {
    return clattn_forward(in_buffers.layer->plan, args, NULL, &last_error);
}

static clattn_status forward_host(const clattn_args *args) {
    return clattn_forward_host(on_host.layer->plan, args, &last_error);
}

/* `change` is an assignment to a copy of the valid `args`. */
#define assert_refuses(call, base, change, name)                                                             \
    do {                                                                                                     \
        clattn_args args = (base).args;                                                                      \
        change;                                                                                              \
        assert_refused(call(&args), invalid, name);                                                          \
    } while (0)

#define assert_both_refuse(change, name)                                                                     \
    do {                                                                                                     \
        assert_refuses(forward, in_buffers, change, name);                                                   \
        assert_refuses(forward_host, on_host, change, name);                                                 \
    } while (0)

static void missing_arguments(void **state) {
    uint64_t bytes = 0;
    assert_refused(clattn_forward(NULL, &in_buffers.args, NULL, &last_error), invalid, "plan");
    assert_refused(clattn_forward_host(NULL, &on_host.args, &last_error), invalid, "plan");
    assert_refused(clattn_workspace_size(NULL, &on_host.args, &bytes, &last_error), invalid, "plan");
    assert_refused(clattn_workspace_size(on_host.layer->plan, &on_host.args, NULL, &last_error), invalid,
                   "bytes");
    assert_refused(forward(NULL), invalid, "args");
    assert_refused(forward_host(NULL), invalid, "args");
    assert_both_refuse(args.q = (clattn_tensor){0}, "q");
    assert_both_refuse(args.k = (clattn_tensor){0}, "k");
    assert_both_refuse(args.v = (clattn_tensor){0}, "v");
    assert_both_refuse(args.out = (clattn_tensor){0}, "out");
}

static void the_error_is_optional(void **state) {
    assert_int_equal(clattn_forward(in_buffers.layer->plan, NULL, NULL, NULL), invalid);
}

static void extents(void **state) {
    assert_both_refuse(args.batch = -1, "batch");
    assert_both_refuse(args.q_len = -1, "q_len");
    assert_both_refuse(args.kv_len = -1, "kv_len");
    assert_both_refuse(args.batch = CLATTN_MAX_LENGTH + 1, "batch");
    assert_both_refuse(args.q_len = CLATTN_MAX_LENGTH + 1, "q_len");
    assert_both_refuse(args.kv_len = CLATTN_MAX_LENGTH + 1, "kv_len");
}

static void mask_options(void **state) {
    const clattn_distances good = {1, 1}, bad_left = {-2, 0}, bad_right = {0, -2};
    assert_both_refuse(args.align = (clattn_align)2, "align");
    assert_both_refuse(args.window = -1, "window");
    assert_both_refuse(args.distances = &bad_left, "left");
    assert_both_refuse(args.distances = &bad_right, "right");
    assert_both_refuse((args.window = 2, args.distances = &good), "distances");
    assert_both_refuse((args.prefix = -1, args.prefixes = (clattn_array){0}), "prefix");
    assert_both_refuse(args.prefix = 2, "prefixes");
    assert_both_refuse(args.keep_first = -1, "keep_first");
    assert_both_refuse(args.chunk = -1, "chunk");
}

static void score_terms(void **state) {
    assert_both_refuse(args.scale = NAN, "scale");
    assert_both_refuse(args.scale = INFINITY, "scale");
    assert_both_refuse(args.softcap = NAN, "softcap");
    assert_both_refuse(args.softcap = -1, "softcap");
    const clattn_array infinite = {.host = (float[]){0, 0, 0, INFINITY}};
    assert_refuses(forward_host, on_host, args.alibi = infinite, "alibi");
    assert_refuses(forward_host, on_host, args.sinks = infinite, "sinks");
}

/* Each value is the second sequence's, so that a check of the first alone would miss it. */
#define SECOND_ENTRY(value) ((clattn_array){.host = (int32_t[]){0, value}})

static void tables_on_the_host(void **state) {
    assert_refuses(forward_host, on_host, args.q_lens = SECOND_ENTRY(-1), "q_lens");
    assert_refuses(forward_host, on_host, args.q_lens = SECOND_ENTRY(args.q_len + 1), "q_lens");
    assert_refuses(forward_host, on_host, args.kv_lens = SECOND_ENTRY(-1), "kv_lens");
    assert_refuses(forward_host, on_host, args.kv_lens = SECOND_ENTRY(args.kv_len + 1), "kv_lens");
    assert_refuses(forward_host, on_host, args.left_pad = SECOND_ENTRY(-1), "left_pad");
    assert_refuses(forward_host, on_host, args.left_pad = SECOND_ENTRY(INT32_MAX), "left_pad");
    assert_refuses(forward_host, on_host, args.left_pad = SECOND_ENTRY(1), "kv_lens");
    assert_refuses(forward_host, on_host, args.prefixes = SECOND_ENTRY(-1), "prefixes");
}

/* The buffers end exactly where their views do. */
static void views_past_their_buffers(void **state) {
    assert_refuses(forward, in_buffers, args.q.offset += 4, "q");
    assert_refuses(forward, in_buffers, args.k.offset += 4, "k");
    assert_refuses(forward, in_buffers, args.v.offset += 4, "v");
    assert_refuses(forward, in_buffers, args.out.offset += 4, "out");
    assert_refuses(forward, in_buffers, args.lse.offset += 4, "lse");
    assert_refuses(forward, in_buffers, args.mask.offset += 1, "mask");
    assert_refuses(forward, in_buffers, args.bias.offset += 4, "bias");
    assert_refuses(forward, in_buffers, args.alibi.offset += 4, "alibi");
    assert_refuses(forward, in_buffers, args.sinks.offset += 4, "sinks");
    assert_refuses(forward, in_buffers, args.q_lens.offset += 4, "q_lens");
    assert_refuses(forward, in_buffers, args.kv_lens.offset += 4, "kv_lens");
    assert_refuses(forward, in_buffers, args.left_pad.offset += 4, "left_pad");
    assert_refuses(forward, in_buffers, args.prefixes.offset += 4, "prefixes");
    assert_refuses(forward_host, in_buffers, args.v.offset += 4, "v");
}

static void views_that_wrap_around_64_bits(void **state) {
    assert_refuses(forward, in_buffers, args.k.offset = UINT64_MAX - 3, "k");
    assert_refuses(forward, in_buffers, (args.q.layout = CLATTN_STRIDED, args.q.row_stride = 1ULL << 62),
                   "q");
}

static void malformed_views(void **state) {
    assert_both_refuse(args.k.layout = (clattn_layout)3, "k");
    assert_both_refuse(args.k.row_stride = 256, "CLATTN_STRIDED");
    assert_both_refuse((args.k.layout = CLATTN_STRIDED, args.k.row_stride = 6), "k");
    assert_both_refuse((args.v.layout = CLATTN_STRIDED, args.v.offset = 2), "v");
    assert_both_refuse(args.out.layout = CLATTN_STRIDED, "out"); /* strides of 0: all rows in one place */
    assert_both_refuse((args.q.host = on_host.args.q.host, args.q.buffer = in_buffers.args.q.buffer), "q");
}

static void enqueueing_takes_no_host_memory(void **state) {
    assert_refuses(forward, in_buffers, args.k = on_host.args.k, "k");
    assert_refuses(forward, in_buffers, args.kv_lens = on_host.args.kv_lens, "kv_lens");
}

static void features_that_the_plan_lacks(void **state) {
    layer plain = layer_open(NULL, plain_options);
    trial t = trial_new(&plain, 1, 2, 3, 1);
    trial_place_all(&t, (placement){.on_host = true});
    trial_stage(&t);
    clattn_args calls[] = {t.args, t.args, t.args, t.args};
    const char *const names[] = {"softcap", "alibi", "mask", "bias"};
    calls[0].softcap = 1;
    calls[1].alibi = on_host.args.alibi;
    calls[2].mask = on_host.args.mask;
    calls[3].bias = on_host.args.bias;
    for (int n = 0; n < COUNT(calls); n++)
        assert_refused(clattn_forward_host(plain.plan, &calls[n], &last_error), invalid, names[n]);
    trial_free(&t);
    layer_close(&plain);
}

static void images_are_no_buffers(void **state) {
    const cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 256, .image_height = 256};
    cl_mem image = clCreateImage(clattn_device_context(in_buffers.layer->device), CL_MEM_READ_WRITE,
                                 &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
    assert_non_null(image);
    assert_both_refuse(args.k = (clattn_tensor){.buffer = image}, "k");
    assert_mentions(last_error.message, "image");
    assert_both_refuse(args.out = (clattn_tensor){.buffer = image}, "out");
    assert_both_refuse(args.sinks = (clattn_array){.buffer = image}, "sinks");
    assert_cl(clReleaseMemObject(image));
}

static void only_a_call_that_waits_can_be_stopped(void **state) {
    assert_refuses(forward, in_buffers, args.stop = &(int32_t){0}, "stop");
}

static void a_wait_list_that_is_missing(void **state) {
    const clattn_launch launch = {.size = sizeof launch, .wait_count = 1};
    assert_refused(clattn_forward(in_buffers.layer->plan, &in_buffers.args, &launch, &last_error), invalid,
                   "wait_list");
}

static void done_may_not_replace_an_event_of_the_wait_list(void **state) {
    cl_event event = clCreateUserEvent(clattn_device_context(in_buffers.layer->device), NULL);
    assert_cl(clSetUserEventStatus(event, CL_COMPLETE));
    cl_event events[] = {event, event};
    const clattn_launch launch = {
        .size = sizeof launch, .wait_list = events, .wait_count = 2, .done = &events[1]};
    assert_refused(clattn_forward(in_buffers.layer->plan, &in_buffers.args, &launch, &last_error), invalid,
                   "done");
    assert_ptr_equal(events[1], event);
    assert_cl(clReleaseEvent(event));
}

/* No array is this large: the call must be refused before it reads one. V repeats one row. */
static void a_problem_too_large_for_the_device(void **state) {
    clattn_args args = in_buffers.args;
    args.kv_len = CLATTN_MAX_LENGTH;
    args.k = on_host.args.k;
    args.v.layout = CLATTN_STRIDED;
    args.mask = args.bias = (clattn_tensor){0};
    args.bias_scales = (clattn_array){0};
    assert_refused(forward_host(&args), CLATTN_TOO_LARGE, "k");

    uint64_t rows = (uint64_t)args.batch * featured_options.kv_heads * args.kv_len;
    uint64_t limit = describe_device(clattn_device_id(on_host.layer->device)).max_buffer_bytes;
    assert_mentions_number(last_error.message, rows * featured_options.head_dim * sizeof(float));
    assert_mentions_number(last_error.message, limit);
}

/* Runs last: the refused calls wrote nothing, and were refused for the changes alone. */
static void the_unchanged_calls_work(void **state) {
    trial *trials[] = {&in_buffers, &on_host};
    for (int n = 0; n < COUNT(trials); n++) {
        storage *out = &trials[n]->stored[OUT];
        storage_collect(trials[n]->layer->device, out, "out");
        tensor untouched = storage_values(out);
        assert_true(isnan(untouched.values[0]));
        tensor_free(&untouched);
        trial_run(trials[n]);
        trial_finish(trials[n]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_arguments),
        cmocka_unit_test(the_error_is_optional),
        cmocka_unit_test(extents),
        cmocka_unit_test(mask_options),
        cmocka_unit_test(score_terms),
        cmocka_unit_test(tables_on_the_host),
        cmocka_unit_test(views_past_their_buffers),
        cmocka_unit_test(views_that_wrap_around_64_bits),
        cmocka_unit_test(malformed_views),
        cmocka_unit_test(enqueueing_takes_no_host_memory),
        cmocka_unit_test(features_that_the_plan_lacks),
        cmocka_unit_test(images_are_no_buffers),
        cmocka_unit_test(only_a_call_that_waits_can_be_stopped),
        cmocka_unit_test(a_wait_list_that_is_missing),
        cmocka_unit_test(done_may_not_replace_an_event_of_the_wait_list),
        cmocka_unit_test(a_problem_too_large_for_the_device),
        cmocka_unit_test(the_unchanged_calls_work),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
