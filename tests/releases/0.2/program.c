/* A program of release 0.2, which every later library must run as that release's did. It cannot use the
 * harness, which is compiled against today's headers. Most layers are those of 0.1, to share their kernels.
 *
 * Row j of K and of V is 1 in element j, and Q is 0. A row of the output then holds its query's weights,
 * which are equal over the keys that it sees. */
#include "oracle/mask_fn.h"

#include <clattn/clattn.h>
#include <clattn/clblast.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

_Static_assert(sizeof(clattn_args) == offsetof(clattn_args, v_scale) + sizeof(float),
               "these must be the headers of 0.2");

enum { HEADS = 4, KV_HEADS = 2, QUERIES = 2, KEYS = 8, DIM = 64, ROW = DIM * sizeof(float) };
enum { F8_QUARTER = 0x28, F8_ONE = 0x38, F8_TWO = 0x40, F8_LARGEST = 0x7e };

typedef float per_query[HEADS][QUERIES][DIM];

/* Every tensor is a view of this, on the host or in `mirror`. Smaller heads use a part of each row. */
typedef struct tensors {
    float identity[KEYS][DIM], sinks[HEADS], dsinks[HEADS];
    per_query q, out, lse, other_out, other_lse, bias, weights, ones, dq, dbias;
    float dk[KV_HEADS][KEYS][DIM], dv[KV_HEADS][KEYS][DIM];
    int32_t allow_all;
    uint8_t mask[KEYS], identity_f8[KEYS][DIM];
} tensors;

static tensors data;
static cl_mem mirror;
static clattn_device *device;
static clattn_error error;

#define assert_ok(call) assert_string_equal((call) == CLATTN_OK ? "" : error.message, "")
#define assert_near(value, expected) assert_true(fabs((double)(value) - (expected)) < 1e-5)
#define INTS(...) ((clattn_array){.host = (const int32_t[]){__VA_ARGS__}})
#define ARRAY(name) ((clattn_array){mirror, mirror ? NULL : &data, offsetof(tensors, name)})
#define VIEW(name, batch, head, row)                                                                         \
    ((clattn_tensor){mirror, mirror ? NULL : &data, offsetof(tensors, name), CLATTN_STRIDED, batch, head,    \
                     row})
#define PER_QUERY(name) VIEW(name, sizeof(per_query), QUERIES *ROW, ROW)
#define PER_KEY(name) VIEW(name, sizeof data.dk, KEYS *ROW, ROW)

#define LAYER(...) ((clattn_plan_options){.size = sizeof(clattn_plan_options), __VA_ARGS__})

static clattn_plan *plan_on(clattn_device *owner, clattn_plan_options options) {
    clattn_plan *plan = NULL;
    assert_ok(clattn_plan_create(owner, &options, &plan, &error));
    return plan;
}

static clattn_plan *training_plan(void) {
    const uint32_t features = CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI | CLATTN_WITH_MASK | CLATTN_WITH_BIAS |
                              CLATTN_WITH_PAGES | CLATTN_WITH_RING | CLATTN_WITH_BACKWARD |
                              CLATTN_WITH_DROPOUT | CLATTN_WITH_WEIGHTS | CLATTN_WITH_DRAFTS |
                              CLATTN_WITH_DBIAS;
    return plan_on(device, LAYER(.heads = HEADS, .kv_heads = KV_HEADS, .head_dim = DIM, .features = features,
                                 .mask_fn = STEERED_MASK_FN));
}

static clattn_plan_info kernel_of(const clattn_plan *plan, clattn_kernel_kind kind) {
    clattn_plan_info info = {.size = sizeof info};
    assert_ok(clattn_plan_describe(plan, kind, &info, &error));
    return info;
}

static clattn_plan_info query(const clattn_device *owner, clattn_plan_options options,
                              clattn_kernel_kind kind) {
    clattn_plan_info info = {.size = sizeof info};
    assert_ok(clattn_plan_query(owner, &options, kind, &info, &error));
    return info;
}

static clattn_device_info describe_device(void) {
    clattn_device_info info = {.size = sizeof info};
    assert_ok(clattn_device_describe(clattn_device_id(device), &info, &error));
    return info;
}

/* As pages, K and V are two of four keys each. */
static clattn_args with_tensors(clattn_args args) {
    args.size = sizeof args;
    args.batch = 1;
    args.q_len = QUERIES;
    args.kv_len = args.kv_len ? args.kv_len : KEYS;
    args.q = PER_QUERY(q);
    args.k = args.v = VIEW(identity, 4 * ROW, 0, ROW);
    args.out = PER_QUERY(out);
    args.lse = PER_QUERY(lse);
    return args;
}

static clattn_args for_training(clattn_args args) {
    if (!args.aux_length) {
        args.aux = ARRAY(allow_all);
        args.aux_length = 1;
    }
    return with_tensors(args);
}

static cl_mem buffer_of(uint64_t bytes) {
    cl_mem buffer = NULL;
    assert_ok(clattn_buffer_acquire(device, bytes + 1, &buffer, &error));
    return buffer;
}

static void read_back(void) {
    if (mirror)
        assert_int_equal(clEnqueueReadBuffer(clattn_device_queue(device), mirror, CL_TRUE, 0, sizeof data,
                                             &data, 0, NULL, NULL),
                         CL_SUCCESS);
}

/* The rows of V that each query has read, as "#....... ##......". */
static void assert_picture(const char *expected) {
    char picture[] = "........ ........";
    read_back();
    for (int i = 0; i < QUERIES; i++)
        for (int j = 0; j < KEYS; j++)
            picture[i * (KEYS + 1) + j] = data.out[1][i][j] > 0 ? '#' : '.';
    assert_string_equal(picture, expected);
}

static int on_the_host(void **state) {
    data = (tensors){.allow_all = ALLOW_ALL, .mask = {1, 0, 1, 1, 0, 0, 1, 1}};
    for (int j = 0; j < KEYS; j++) {
        data.identity[j][j] = 1;
        data.identity_f8[j][j] = F8_ONE;
    }
    for (int n = 0; n < HEADS * QUERIES * DIM; n++)
        data.ones[n / DIM / QUERIES][n / DIM % QUERIES][n % DIM] = 1;
    memset(data.dk, 0xff, sizeof data.dk);
    mirror = NULL;
    return clattn_device_create(NULL, &device, &error);
}

static int in_a_buffer(void **state) {
    assert_ok(on_the_host(state));
    mirror = buffer_of(sizeof data);
    return clEnqueueWriteBuffer(clattn_device_queue(device), mirror, CL_TRUE, 0, sizeof data, &data, 0, NULL,
                                NULL);
}

static int tear_down(void **state) {
    if (mirror)
        clattn_buffer_recycle(device, mirror);
    clattn_buffer_trim(device);
    clattn_device_release(device);
    return 0;
}

static void names_and_types(void **state) {
    assert_in_range(clattn_version()[0], '0', '9');
    assert_true(clattn_kernel_name(0) && !clattn_kernel_name(SIZE_MAX));
    assert_string_equal(clattn_type_name(CLATTN_Q4_0), "q4_0");
    assert_int_equal(clattn_type_bytes(CLATTN_Q8_0, 64), 68);
    uint16_t bits = 0;
    float value = -1.5F;
    assert_ok(clattn_from_floats(CLATTN_BF16, &value, 1, &bits, &error));
    assert_int_equal(bits, 0xbfc0);
    assert_ok(clattn_to_floats(CLATTN_F16, &bits, 1, &value, &error));
    assert_near(value, -1.9375);
}

/* Each block has the scale 1, the minimum 2 if it has one, and the codes 3 and 5 for elements 0 and 16. With
 * five bits, the first code is 19. */
static void stored_types(void **state) {
    const struct {
        clattn_type type;
        const char *name;
        size_t bytes;
        uint8_t block[32];
        float first, middle;
    } cases[] = {
        {CLATTN_Q4_1, "q4_1", 20, {0, 0x3c, 0, 0x40, 0x53}, 3 + 2, 5 + 2},
        {CLATTN_Q5_0, "q5_0", 22, {0, 0x3c, 1, 0, 0, 0, 0x53}, 19 - 16, 5 - 16},
        {CLATTN_Q5_1, "q5_1", 24, {0, 0x3c, 0, 0x40, 1, 0, 0, 0, 0x53}, 19 + 2, 5 + 2},
        {CLATTN_IQ4_NL, "iq4_nl", 18, {0, 0x3c, 0x53}, -65, -35},
        {CLATTN_F8_E4M3, "f8_e4m3", 32, {F8_QUARTER, [16] = F8_LARGEST}, 0.25F, 448},
    };
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        float values[32];
        assert_string_equal(clattn_type_name(cases[n].type), cases[n].name);
        assert_int_equal(clattn_type_bytes(cases[n].type, 32), cases[n].bytes);
        assert_ok(clattn_to_floats(cases[n].type, cases[n].block, 32, values, &error));
        assert_near(values[0], cases[n].first);
        assert_near(values[16], cases[n].middle);
    }
    uint8_t bits = 0;
    assert_ok(clattn_from_floats(CLATTN_F8_E4M3, &(float){1000}, 1, &bits, &error));
    assert_int_equal(bits, F8_LARGEST);
}

static void devices(void **state) {
    size_t count = 0;
    cl_device_id first = NULL;
    assert_ok(clattn_device_list(&first, 1, &count, &error));
    assert_true(count > 0 && first);
    const clattn_device_info info = describe_device();
    assert_int_equal(info.kind, CLATTN_CPU);
    assert_in_range(info.max_buffer_bytes, info.local_bytes, info.global_bytes);

    clattn_device *other = NULL;
    clattn_device_options options = {.size = sizeof options, .selector = "no such device"};
    assert_int_equal(clattn_device_create(&options, &other, &error), CLATTN_INVALID_ARGUMENT);
    assert_int_equal(error.status, CLATTN_INVALID_ARGUMENT);
    assert_non_null(strstr(error.message, options.selector));
    options = (clattn_device_options){
        .size = sizeof options, .context = clattn_device_context(device), .id = clattn_device_id(device)};
    assert_ok(clattn_device_create(&options, &other, &error));
    assert_ptr_equal(clattn_device_context(other), options.context);
    clattn_device_release(other);
}

static void masks_and_storage(void **state) {
    const struct {
        const char *picture;
        clattn_args args;
    } cases[] = {
        {"#######. ########", {.causal = true}},
        {"#####... ######..", {.causal = true, .q_offset = -2}},
        {"#....##. #.....##", {.window = 2, .keep_first = 1}},
        {"....#### .....###", {.distances = &(clattn_distances){2, 1}}},
        {"###..... ###.....", {.align = CLATTN_ALIGN_START, .prefix = 3}},
        {"####.... ####....", {.align = CLATTN_ALIGN_START, .prefixes = INTS(4)}},
        {"#######. .......#", {.chunk = 7}},
        {"..###... ........", {.q_lens = INTS(1), .kv_lens = INTS(3), .left_pad = INTS(2)}},
        {"#.##..## #.##..##", {.mask = VIEW(mask, 0, 0, 0)}},
        {".#.#.#.# .#.#.#.#", {.aux = INTS(STRIPES, 2), .aux_length = 2}},
        {"........ .###....",
         {.cu_q = INTS(1, 2), .cu_kv = INTS(1, 4), .q_tokens = QUERIES, .kv_tokens = KEYS}},
        {".##..... ........",
         {.cu_q = INTS(0, 2),
          .q_lens = INTS(1),
          .cu_kv = INTS(1, 6),
          .kv_lens = INTS(2),
          .q_tokens = QUERIES,
          .kv_tokens = KEYS}},
        {".##..... ..##....",
         {.window = 2, .page_table = INTS(1, 0), .page_size = 4, .page_count = 2, .page_table_width = 2}},
        {"##...... .##.....", {.window = 2, .ring_slots = 5}},
        {"#####.#. ######.#", {.draft_steps = 1}},
        {"###....# ...#..#.", {.dropout = 0.5F, .seed = 0x100000002}},
    };
    clattn_plan *plan = training_plan();
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        const clattn_args args = for_training(cases[n].args);
        memset(data.out, 0, sizeof data.out);
        assert_ok(clattn_forward_host(plan, &args, &error));
        assert_picture(cases[n].picture);
    }
    clattn_plan_release(plan);
}

/* The last query of head 1 sees key 6 at a distance of 1, key 7, and a sink. */
static void scores_and_their_inspection(void **state) {
    data.q[1][1][6] = 3;
    data.bias[1][1][7] = 0.25F;
    data.sinks[1] = -1;
    const clattn_args args = for_training((clattn_args){.window = 2,
                                                        .scale = 0.5F,
                                                        .softcap = 2,
                                                        .alibi = {.host = (const float[HEADS]){0, 0.125F}},
                                                        .sinks = ARRAY(sinks),
                                                        .bias = PER_QUERY(bias),
                                                        .weights = PER_QUERY(weights)});
    clattn_plan *plan = training_plan();
    assert_ok(clattn_forward_host(plan, &args, &error));
    const double term = exp(2 * tanh(0.5 * 3 / 2) - 0.125), sum = term + exp(0.25) + exp(-1);
    assert_near(data.out[1][1][6], term / sum);
    assert_near(data.weights[1][1][6], term / sum);
    assert_near(data.lse[1][1][0], log(sum));

    double worst = -1;
    assert_ok(clattn_check_result(plan, &args, &worst, &error));
    assert_true(worst >= 0 && worst <= 1);
    data.out[1][1][6] = 0;
    assert_int_equal(clattn_check_result(plan, &args, NULL, &error), CLATTN_WRONG_RESULT);

    uint64_t pairs = 0;
    clattn_span spans[2];
    uint8_t visible[HEADS][QUERIES][KEYS];
    assert_ok(clattn_count_pairs(&args, &pairs, &error));
    assert_int_equal(pairs, 4);
    assert_ok(clattn_visible_keys(&args, 0, 0, spans, &error));
    assert_true(spans[0].begin == spans[0].end && spans[1].begin == 5 && spans[1].end == 7);
    assert_ok(clattn_visible_pairs(plan, &args, visible[0][0], &error));
    assert_memory_equal(visible[1][0], ((const uint8_t[KEYS]){[5] = 1, [6] = 1}), KEYS);
    clattn_plan_release(plan);
}

static void a_call_is_cancelled(void **state) {
    volatile int32_t stop = 1;
    clattn_plan *plan = training_plan();
    const clattn_args args = for_training((clattn_args){.causal = true, .stop = &stop});
    assert_int_equal(clattn_forward_host(plan, &args, &error), CLATTN_STOPPED);
    stop = 0;
    assert_ok(clattn_forward_host(plan, &args, &error));
    assert_picture("#######. ########");
    clattn_plan_release(plan);
}

static void a_summary_and_events(void **state) {
    clattn_plan *plan = training_plan();
    clattn_args args = for_training((clattn_args){.causal = true, .mask = VIEW(mask, 0, 0, 0)});
    uint64_t bytes = 0;
    assert_ok(clattn_summary_size(plan, &args, &bytes, &error));
    assert_true(bytes > 0);
    args.summary = buffer_of(bytes);
    cl_event summarised = NULL, started = NULL, done = NULL;
    assert_ok(clattn_summarise(plan, &args,
                               &(clattn_launch){.size = sizeof(clattn_launch), .done = &summarised}, &error));
    assert_ok(clattn_workspace_size(plan, &args, &bytes, &error));
    const clattn_launch launch = {.size = sizeof launch,
                                  .queue = clattn_device_queue(device),
                                  .wait_list = &summarised,
                                  .wait_count = 1,
                                  .done = &done,
                                  .workspace = buffer_of(bytes),
                                  .started = &started};
    assert_ok(clattn_forward(plan, &args, &launch, &error));
    assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
    cl_int progress = CL_QUEUED;
    assert_int_equal(
        clGetEventInfo(started, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof progress, &progress, NULL),
        CL_SUCCESS);
    assert_int_equal(progress, CL_COMPLETE);
    assert_picture("#.##..#. #.##..##");
    clReleaseEvent(summarised);
    clReleaseEvent(started);
    clReleaseEvent(done);
    clattn_buffer_recycle(device, launch.workspace);
    clattn_buffer_recycle(device, args.summary);
    clattn_plan_release(plan);
}

/* Eight keys and a sink each weigh 1/9. With dout = dlse = 1, a key's score has the gradient (2 - 8/9) / 9,
 * and the sink's (1 - 8/9) / 9. */
static void gradients(void **state) {
    clattn_plan *plan = training_plan();
    assert_string_equal(kernel_of(plan, CLATTN_BACKWARD_KERNEL).kernel, "backward:cpu");
    const clattn_args args =
        for_training((clattn_args){.scale = 1, .sinks = ARRAY(sinks), .bias = PER_QUERY(bias)});
    clattn_gradients wanted = {.size = sizeof wanted,
                               .dout = PER_QUERY(ones),
                               .dlse = PER_QUERY(ones),
                               .dq = PER_QUERY(dq),
                               .dk = PER_KEY(dk),
                               .dv = PER_KEY(dv),
                               .dsinks = ARRAY(dsinks),
                               .dbias = PER_QUERY(dbias)};
    assert_ok(clattn_forward_host(plan, &args, &error));
    if (mirror) {
        uint64_t bytes = 0;
        assert_ok(clattn_backward_workspace_size(plan, &args, &wanted, &bytes, &error));
        const clattn_launch launch = {.size = sizeof launch, .workspace = buffer_of(bytes)};
        assert_ok(clattn_backward(plan, &args, &wanted, &launch, &error));
        clattn_buffer_recycle(device, launch.workspace);
    } else {
        assert_ok(clattn_backward_host(plan, &args, &wanted, &error));
        assert_ok(clattn_check_gradients(plan, &args, &wanted, NULL, &error));
        wanted.merged = true;
        assert_int_equal(clattn_check_gradients(plan, &args, &wanted, NULL, &error), CLATTN_UNSUPPORTED);
    }
    read_back();
    assert_near(data.dq[1][1][7], 10.0 / 81);
    assert_near(data.dbias[1][1][7], 10.0 / 81);
    assert_near(data.dk[1][7][0], 0);
    assert_near(data.dv[1][7][0], 4.0 / 9);
    assert_near(data.dsinks[1], 2.0 / 81);
    clattn_plan_release(plan);
}

static void merging(void **state) {
    clattn_plan *plan = plan_on(device, LAYER(.heads = 2, .head_dim = 16, .features = CLATTN_WITH_MERGE));
    const clattn_args first = with_tensors((clattn_args){.kv_len = 2});
    clattn_args last = with_tensors((clattn_args){.window = 1});
    last.out = PER_QUERY(other_out);
    last.lse = PER_QUERY(other_lse);
    assert_ok(clattn_forward_host(plan, &first, &error));
    assert_ok(clattn_forward_host(plan, &last, &error));
    const clattn_merge_args args = {.size = sizeof args,
                                    .batch = 1,
                                    .q_len = QUERIES,
                                    .out_a = first.out,
                                    .lse_a = first.lse,
                                    .out_b = last.out,
                                    .lse_b = last.lse,
                                    .out = first.out,
                                    .lse = first.lse};
    assert_ok(mirror ? clattn_merge(plan, &args, NULL, &error) : clattn_merge_host(plan, &args, &error));
    assert_picture("##....#. ##.....#");
    assert_near(data.lse[1][1][0], log(3));
    clattn_plan_release(plan);
}

static clattn_cache_info describe_cache(const clattn_cache *cache) {
    clattn_cache_info info = {.size = sizeof info};
    assert_ok(clattn_cache_describe(cache, 0, &info, &error));
    return info;
}

/* Eight tokens, less one that is taken back, and then tokens 0 and 1 again. A copy goes on alike. */
static void a_cache(void **state) {
    clattn_plan *plan = plan_on(device, LAYER(.heads = HEADS, .kv_heads = KV_HEADS, .head_dim = 32,
                                              .features = CLATTN_WITH_RING | CLATTN_WITH_DECODE));
    assert_in_range(kernel_of(plan, CLATTN_DECODE_KERNEL).max_queries, QUERIES, clattn_max_decode_queries());
    const clattn_cache_options options = {.size = sizeof options,
                                          .batch = 1,
                                          .capacity = 100,
                                          .window = 2,
                                          .keep_first = 3,
                                          .step = 4,
                                          .rollback = 1,
                                          .input_type = CLATTN_F32};
    clattn_cache *cache = NULL, *copy = NULL;
    assert_ok(clattn_cache_create(plan, &options, &cache, &error));
    assert_ok(clattn_cache_create(plan, &options, &copy, &error));
    const clattn_args step = with_tensors((clattn_args){.kv_len = QUERIES});
    const clattn_args prompt = {.size = sizeof prompt, .batch = 1, .kv_len = KEYS, .k = step.k, .v = step.v};
    assert_ok(mirror ? clattn_cache_append(cache, &prompt, NULL, &error)
                     : clattn_cache_append_host(cache, &prompt, &error));
    assert_ok(clattn_cache_rollback(cache, 0, 1, &error));
    assert_ok(clattn_cache_copy(copy, 0, cache, 0, &error));
    assert_ok(mirror ? clattn_cache_attend(cache, &step, NULL, &error)
                     : clattn_cache_attend_host(cache, &step, &error));
    assert_picture("###...#. ###.....");

    const clattn_cache_info info = describe_cache(cache);
    assert_true(info.length == 9 && info.rows == 9 && info.k.buffer && info.v.buffer);
    assert_int_equal(info.bytes, sizeof(float) * 2 * KV_HEADS * 9 * 32);
    assert_ok(clattn_cache_reset(cache, 0, &error));
    assert_int_equal(describe_cache(cache).length, 0);

    assert_int_equal(describe_cache(copy).length, 7);
    if (!mirror) {
        memset(data.out, 0, sizeof data.out);
        assert_ok(clattn_cache_attend_host(copy, &step, &error));
        assert_picture("###...#. ###.....");
    }
    clattn_cache_release(copy);
    clattn_cache_release(cache);
    clattn_plan_release(plan);
}

/* One layer has all the scales, because each layer is a kernel to compile. */
static clattn_plan *scaled_plan(void) {
    return plan_on(device,
                   LAYER(.heads = HEADS, .kv_heads = KV_HEADS, .head_dim = 16, .k_type = CLATTN_F8_E4M3,
                         .features = CLATTN_WITH_BIAS | CLATTN_WITH_BIAS_SCALES, .kernel = "simple"));
}

/* The last query of head 1 sees keys 6 and 7. */
static void scales_of_a_call(void **state) {
    data.q[1][1][6] = 3;
    data.bias[1][1][7] = 0.25F;
    clattn_args args = with_tensors((clattn_args){.window = 2,
                                                  .scale = 1,
                                                  .bias = PER_QUERY(bias),
                                                  .bias_scales = {.host = (const float[HEADS]){1, 3, 1, 1}},
                                                  .k_scale = 0.5F,
                                                  .v_scale = 4});
    args.k = args.v = VIEW(identity_f8, 0, 0, DIM);
    clattn_plan *plan = scaled_plan();
    assert_ok(clattn_forward_host(plan, &args, &error));
    const double term = exp(3 * 0.5), sum = term + exp(3 * 0.25);
    assert_near(data.out[1][1][6], 4 * term / sum);
    assert_near(data.lse[1][1][0], log(sum));
    clattn_plan_release(plan);
}

static uint8_t first_byte(clattn_tensor tensor) {
    uint8_t byte = 0;
    assert_int_equal(clEnqueueReadBuffer(clattn_device_queue(device), tensor.buffer, CL_TRUE, tensor.offset,
                                         1, &byte, 0, NULL, NULL),
                     CL_SUCCESS);
    return byte;
}

/* The scales change what is stored, and cancel in the result. */
static void scales_of_a_cache(void **state) {
    data.q[1][1][0] = 3;
    clattn_plan *plan = scaled_plan();
    const clattn_cache_options options = {
        .size = sizeof options, .batch = 1, .capacity = KEYS, .k_scale = 0.5F, .v_scale = 4};
    clattn_cache *cache = NULL;
    assert_ok(clattn_cache_create(plan, &options, &cache, &error));
    const clattn_args step = with_tensors((clattn_args){.kv_len = QUERIES, .scale = 1});
    assert_ok(clattn_cache_attend_host(cache, &step, &error));
    assert_near(data.out[1][1][0], exp(3) / (exp(3) + 1));
    assert_int_equal(first_byte(describe_cache(cache).k), F8_TWO);
    assert_int_equal(first_byte(describe_cache(cache).v), F8_QUARTER);
    clattn_cache_release(cache);
    clattn_plan_release(plan);
}

static void a_query_describes_the_plan(void **state) {
    const clattn_plan_options options = LAYER(.heads = HEADS, .kv_heads = KV_HEADS, .head_dim = 32,
                                              .features = CLATTN_WITH_RING | CLATTN_WITH_DECODE,
                                              .kernel = "blocked", .decode_kernel = "decode:cpu");
    clattn_plan *plan = plan_on(device, options);
    assert_string_equal(kernel_of(plan, CLATTN_DECODE_KERNEL).kernel, "decode:cpu");
    assert_in_range(kernel_of(plan, CLATTN_ONE_QUERY_KERNEL).max_queries, 0, 1);
    for (clattn_kernel_kind kind = CLATTN_FORWARD_KERNEL; kind <= CLATTN_ONE_QUERY_KERNEL; kind++) {
        const clattn_plan_info asked = query(device, options, kind), got = kernel_of(plan, kind);
        assert_string_equal(asked.kernel, got.kernel);
        assert_string_equal(asked.tiles, got.tiles);
        assert_int_equal(asked.max_queries, got.max_queries);
    }
    assert_true(query(device, options, CLATTN_FORWARD_KERNEL).cached);
    clattn_plan_release(plan);
}

#define BF16_LAYER(...) LAYER(.heads = HEADS, .head_dim = DIM, .type = CLATTN_BF16, __VA_ARGS__)

static void assert_kernel(clattn_plan_options options, clattn_kernel_kind kind, const char *start) {
    const clattn_plan_info info = query(device, options, kind);
    assert_memory_equal(info.kernel, start, strlen(start));
}

static void kernel_names(void **state) {
    const char *const names[] = {"simple",     "blocked",    "tiled",        "mma",       "decode",
                                 "decode:cpu", "decode:gpu", "decode:tiled", "decode:mma"};
    for (size_t n = 0; n < sizeof names / sizeof *names; n++)
        assert_kernel(BF16_LAYER(.kernel = names[n]), CLATTN_FORWARD_KERNEL, names[n]);

    const char *const units[] = {"nvidia", "cdna", "rdna3", "rdna4", "dpas8", "dpas16"};
    for (size_t n = 0; n < sizeof units / sizeof *units; n++) {
        char forward[32], decode[32], backward[32];
        snprintf(forward, sizeof forward, "mma:%s", units[n]);
        snprintf(decode, sizeof decode, "decode:mma:%s", units[n]);
        snprintf(backward, sizeof backward, "backward:mma:%s", units[n]);
        const clattn_plan_options options = BF16_LAYER(.features = CLATTN_WITH_DECODE | CLATTN_WITH_BACKWARD,
                                                       .kernel = forward, .decode_kernel = decode);
        assert_kernel(options, CLATTN_FORWARD_KERNEL, forward);
        assert_kernel(options, CLATTN_DECODE_KERNEL, decode);
        assert_kernel(options, CLATTN_BACKWARD_KERNEL, backward);
    }
}

/* One at a time, because a later release may put new sizes between them. */
static void assert_has_tiles(clattn_plan_info info, const char *expected) {
    char all[sizeof info.tiles + 2], one[32];
    snprintf(all, sizeof all, " %s ", info.tiles);
    for (; *expected; expected += strspn(expected, " ")) {
        const int length = (int)strcspn(expected, " ");
        snprintf(one, sizeof one, " %.*s ", length, expected);
        assert_non_null(strstr(all, one));
        expected += length;
    }
}

/* Both values, because either may be the built-in one. */
static void tile_names(void **state) {
    const char *const pairs[] = {"pairs=0", "pairs=1"}, *const level[] = {"level=1", "level=2"},
                      *const v_local[] = {"v_local=0", "v_local=1"};
    clattn_plan_options training = BF16_LAYER(.features = CLATTN_WITH_BACKWARD, .kernel = "mma:nvidia");
    for (int n = 0; n < 2; n++) {
        assert_has_tiles(
            query(device, BF16_LAYER(.kernel = "blocked", .tiles = pairs[n]), CLATTN_FORWARD_KERNEL),
            pairs[n]);
        assert_has_tiles(
            query(device, BF16_LAYER(.kernel = "decode:cpu", .tiles = level[n]), CLATTN_FORWARD_KERNEL),
            level[n]);
        training.backward_tiles = v_local[n];
        assert_has_tiles(query(device, training, CLATTN_BACKWARD_KERNEL), v_local[n]);
    }
    training.backward_tiles = "keys=32";
    assert_kernel(training, CLATTN_BACKWARD_KERNEL, "backward:gpu");
}

static void the_compute_type_decides_on_the_matrix_unit(void **state) {
    const clattn_plan_options rounded =
        LAYER(.heads = HEADS, .head_dim = DIM, .kernel = "mma:nvidia", .compute_type = CLATTN_F16);
    assert_true(query(device, rounded, CLATTN_FORWARD_KERNEL).emulated);
    const clattn_plan_options exact = BF16_LAYER(.kernel = "mma:nvidia", .compute_type = CLATTN_F32);
    assert_int_equal(clattn_plan_query(device, &exact, CLATTN_FORWARD_KERNEL, NULL, &error),
                     CLATTN_UNSUPPORTED);
    assert_kernel(BF16_LAYER(.k_type = CLATTN_Q8_0, .kernel = "decode:cpu", .compute_type = CLATTN_Q8_0),
                  CLATTN_FORWARD_KERNEL, "decode:cpu");
}

static void count_warning(void *warnings, clattn_log_level level, const char *message) {
    *(int *)warnings += level == CLATTN_LOG_WARNING;
}

/* A device whose cache has the release's tuning file, with this CPU's name for the made-up ones. */
static clattn_device *tuned_device(void *warnings) {
    const clattn_device_info info = describe_device();
    FILE *from = fopen(TUNING_FILE, "r"), *to = fopen(CACHE_DIR "/tuning.txt", "w");
    assert_true(from && to);
    for (char line[256]; fgets(line, sizeof line, from);) {
        const bool renamed = strstr(line, "Some ") == line;
        fprintf(to, "%s%s", renamed ? info.name : "", renamed ? strstr(line, " |") : line);
    }
    assert_int_equal(fclose(from) | fclose(to), 0);
    const clattn_device_options options = {
        .size = sizeof options, .cache_dir = CACHE_DIR, .log = count_warning, .log_user = warnings};
    clattn_device *tuned = NULL;
    assert_ok(clattn_device_create(&options, &tuned, &error));
    return tuned;
}

static bool note_step(void *steps, const clattn_tune_step *step) {
    assert_true(step->size >= sizeof *step && step->index == 0 && step->count == 1);
    assert_string_equal(step->kernel, "simple");
    assert_non_null(strstr(step->tiles, "rows="));
    assert_true(!step->rejection && step->seconds > 0 && step->flops > 0 && step->best);
    ++*(int *)steps;
    return true;
}

static void its_tuning_file_is_used_after_another_search(void **state) {
    int warnings = 0, steps = 0;
    clattn_device *tuned = tuned_device(&warnings);
    const clattn_tune_options search = {.size = sizeof search,
                                        .batch = 1,
                                        .length = 16,
                                        .candidates = 1,
                                        .progress = note_step,
                                        .progress_user = &steps};
    assert_ok(clattn_tune(tuned, &LAYER(.heads = 2, .head_dim = 16, .kernel = "simple"), &search, &error));
    assert_int_equal(steps, 1);

    clattn_plan *plan = plan_on(tuned, LAYER(.heads = HEADS, .head_dim = DIM));
    const clattn_plan_info info = kernel_of(plan, CLATTN_FORWARD_KERNEL);
    assert_true(info.tuned && !info.emulated && info.tile_rows == 96 && info.tile_keys == 128);
    assert_has_tiles(info, "rows=96 keys=128 lanes=8 vectors=3 block=4 pairs=0");
    const clattn_args args = with_tensors((clattn_args){.window = 3});
    assert_ok(clattn_forward_host(plan, &args, &error));
    assert_picture("....###. .....###");
    assert_int_equal(warnings, 0);
    clattn_plan_release(plan);
    clattn_device_release(tuned);
}

static void the_other_lines_of_its_tuning_file_are_used(void **state) {
    const struct {
        clattn_plan_options options;
        clattn_kernel_kind kind;
        const char *tiles;
    } cases[] = {
        {BF16_LAYER(.kernel = "blocked"), CLATTN_FORWARD_KERNEL,
         "rows=192 keys=64 lanes=16 vectors=2 block=8 pairs=1"},
        {LAYER(.heads = HEADS, .kv_heads = 1, .head_dim = 128, .type = CLATTN_F16, .k_type = CLATTN_Q5_1,
               .v_type = CLATTN_IQ4_NL, .features = CLATTN_WITH_DECODE),
         CLATTN_DECODE_KERNEL, "rows=64 keys=16 lanes=8 block=4 depth=64 level=2 split=256"},
        {LAYER(.heads = HEADS, .head_dim = DIM, .features = CLATTN_WITH_BACKWARD | CLATTN_WITH_DROPOUT),
         CLATTN_BACKWARD_KERNEL, "rows=96 keys=64 lanes=8 vectors=3 block=4"},
        {LAYER(.heads = HEADS, .kv_heads = 1, .head_dim = DIM, .k_type = CLATTN_Q4_1, .v_type = CLATTN_Q5_0,
               .kernel = "decode:tiled"),
         CLATTN_FORWARD_KERNEL, "rows=64 keys=32 items=256 across=16 depth=16 values=128 split=512"},
        {LAYER(.heads = HEADS, .kv_heads = 1, .head_dim = 128, .type = CLATTN_F16, .k_type = CLATTN_F8_E4M3,
               .kernel = "decode:mma:rdna3"),
         CLATTN_FORWARD_KERNEL, "rows=64 keys=32 items=128 values=128 q_local=1 split=512"},
        {BF16_LAYER(.features = CLATTN_WITH_BACKWARD, .kernel = "mma:rdna3"), CLATTN_BACKWARD_KERNEL,
         "rows=64 keys=16 items=128 values=64 q_local=0 v_local=1"},
    };
    int warnings = 0;
    clattn_device *tuned = tuned_device(&warnings);
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        const clattn_plan_info info = query(tuned, cases[n].options, cases[n].kind);
        assert_true(info.tuned);
        assert_has_tiles(info, cases[n].tiles);
    }
    assert_int_equal(warnings, 0);
    clattn_device_release(tuned);
}

static void assert_plan_refused(clattn_plan_options options, const char *cause) {
    clattn_plan *plan = NULL;
    options.heads = 1;
    options.head_dim = 32;
    assert_int_equal(clattn_plan_create(device, &options, &plan, &error), CLATTN_INVALID_ARGUMENT);
    assert_non_null(strstr(error.message, cause));
}

/* A refusal shows that the library read the field, and compiles nothing. */
static void the_other_options_of_a_plan(void **state) {
    assert_plan_refused(LAYER(.value_dim = -1), "value_dim");
    assert_plan_refused(LAYER(.type = CLATTN_Q8_0), "q8_0");
    assert_plan_refused(LAYER(.k_type = (clattn_type)-1), "k_type");
    assert_plan_refused(LAYER(.v_type = (clattn_type)-1), "v_type");
    assert_plan_refused(LAYER(.bias_type = CLATTN_Q4_0), "bias_type");
    assert_plan_refused(LAYER(.kernel = "simple", .tiles = "colour=1"), "colour");
    assert_plan_refused(LAYER(.backward_tiles = "rows=96"), "backward_tiles");
    assert_plan_refused(LAYER(.features = CLATTN_WITH_DBIAS), "CLATTN_WITH_DBIAS");
    assert_plan_refused(LAYER(.decode_kernel = "decode:cpu"), "decode_kernel");
#ifdef WITH_CLBLAST
    assert_plan_refused(LAYER(.kernel = "simple", .backend = clattn_clblast_backend()), "backend");
#endif
}

#define test_with(set_up, test)                                                                              \
    { #test " " #set_up, test, set_up, tear_down, NULL }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_types),
        cmocka_unit_test(stored_types),
        test_with(on_the_host, devices),
        test_with(on_the_host, masks_and_storage),
        test_with(on_the_host, scores_and_their_inspection),
        test_with(on_the_host, a_call_is_cancelled),
        test_with(in_a_buffer, a_summary_and_events),
        test_with(on_the_host, gradients),
        test_with(in_a_buffer, gradients),
        test_with(on_the_host, merging),
        test_with(in_a_buffer, merging),
        test_with(on_the_host, a_cache),
        test_with(in_a_buffer, a_cache),
        test_with(on_the_host, scales_of_a_call),
        test_with(on_the_host, scales_of_a_cache),
        test_with(on_the_host, a_query_describes_the_plan),
        test_with(on_the_host, kernel_names),
        test_with(on_the_host, tile_names),
        test_with(on_the_host, the_compute_type_decides_on_the_matrix_unit),
        test_with(on_the_host, its_tuning_file_is_used_after_another_search),
        test_with(on_the_host, the_other_lines_of_its_tuning_file_are_used),
        test_with(on_the_host, the_other_options_of_a_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
