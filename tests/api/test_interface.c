/* The interface as programs were compiled against it. A release may add lines here, and change none. */
#include "harness/checks.h"

#include <string.h>

typedef struct pin {
    const char *name;
    size_t value, pinned;
    bool has_pinned_type;
    size_t field_bytes;
    int first_fields; /* 0 unless it is a struct */
} pin;

#define SAME_TYPE(expression, type) __builtin_types_compatible_p(__typeof__(expression), type)

/* A struct's size and number of fields in its first release. Its fields follow, in order. */
#define STRUCT(type, bytes, fields)                                                                          \
    { #type, sizeof(type), bytes, true, 0, fields }
#define FIELD(type, field, offset, field_type)                                                               \
    {                                                                                                        \
#type "." #field, offsetof(type, field), offset, SAME_TYPE(((type *)0)->field, field_type),          \
            sizeof(field_type), 0                                                                            \
    }
#define CONSTANT(name, value)                                                                                \
    { #name, name, value, true, 0, 0 }
#define FUNCTION(name, result, ...)                                                                          \
    { #name, 0, 0, SAME_TYPE(name, result(__VA_ARGS__)), 0, 0 }

static const pin structs[] = {
    STRUCT(clattn_error, 1024, 2),
    FIELD(clattn_error, status, 0, clattn_status),
    FIELD(clattn_error, message, 4, char[1020]),

    STRUCT(clattn_device_options, 56, 7),
    FIELD(clattn_device_options, size, 0, size_t),
    FIELD(clattn_device_options, selector, 8, const char *),
    FIELD(clattn_device_options, context, 16, cl_context),
    FIELD(clattn_device_options, id, 24, cl_device_id),
    FIELD(clattn_device_options, cache_dir, 32, const char *),
    FIELD(clattn_device_options, log, 40, clattn_log_fn),
    FIELD(clattn_device_options, log_user, 48, void *),

    STRUCT(clattn_device_info, 632, 16),
    FIELD(clattn_device_info, size, 0, size_t),
    FIELD(clattn_device_info, name, 8, char[128]),
    FIELD(clattn_device_info, vendor, 136, char[128]),
    FIELD(clattn_device_info, platform, 264, char[128]),
    FIELD(clattn_device_info, driver, 392, char[128]),
    FIELD(clattn_device_info, architecture, 520, char[32]),
    FIELD(clattn_device_info, matrix_unit, 552, char[32]),
    FIELD(clattn_device_info, kind, 584, clattn_device_kind),
    FIELD(clattn_device_info, compute_units, 588, int32_t),
    FIELD(clattn_device_info, vector_width, 592, int32_t),
    FIELD(clattn_device_info, subgroup_size, 596, int32_t),
    FIELD(clattn_device_info, max_group_size, 600, int32_t),
    FIELD(clattn_device_info, shares_host_memory, 604, bool),
    FIELD(clattn_device_info, local_bytes, 608, uint64_t),
    FIELD(clattn_device_info, global_bytes, 616, uint64_t),
    FIELD(clattn_device_info, max_buffer_bytes, 624, uint64_t),

    STRUCT(clattn_plan_options, 88, 15),
    FIELD(clattn_plan_options, size, 0, size_t),
    FIELD(clattn_plan_options, heads, 8, int32_t),
    FIELD(clattn_plan_options, kv_heads, 12, int32_t),
    FIELD(clattn_plan_options, head_dim, 16, int32_t),
    FIELD(clattn_plan_options, value_dim, 20, int32_t),
    FIELD(clattn_plan_options, type, 24, clattn_type),
    FIELD(clattn_plan_options, k_type, 28, clattn_type),
    FIELD(clattn_plan_options, v_type, 32, clattn_type),
    FIELD(clattn_plan_options, bias_type, 36, clattn_type),
    FIELD(clattn_plan_options, features, 40, uint32_t),
    FIELD(clattn_plan_options, kernel, 48, const char *),
    FIELD(clattn_plan_options, tiles, 56, const char *),
    FIELD(clattn_plan_options, backend, 64, const clattn_backend *),
    FIELD(clattn_plan_options, mask_fn, 72, const char *),
    FIELD(clattn_plan_options, backward_tiles, 80, const char *),
    FIELD(clattn_plan_options, compute_type, 88, clattn_type),
    FIELD(clattn_plan_options, reserved, 92, int32_t),
    FIELD(clattn_plan_options, decode_kernel, 96, const char *),

    STRUCT(clattn_plan_info, 152, 9),
    FIELD(clattn_plan_info, size, 0, size_t),
    FIELD(clattn_plan_info, kernel, 8, char[32]),
    FIELD(clattn_plan_info, tiles, 40, char[96]),
    FIELD(clattn_plan_info, tile_rows, 136, int32_t),
    FIELD(clattn_plan_info, tile_keys, 140, int32_t),
    FIELD(clattn_plan_info, max_queries, 144, int32_t),
    FIELD(clattn_plan_info, emulated, 148, bool),
    FIELD(clattn_plan_info, tuned, 149, bool),
    FIELD(clattn_plan_info, cached, 150, bool),

    STRUCT(clattn_tensor, 56, 7),
    FIELD(clattn_tensor, buffer, 0, cl_mem),
    FIELD(clattn_tensor, host, 8, const void *),
    FIELD(clattn_tensor, offset, 16, uint64_t),
    FIELD(clattn_tensor, layout, 24, clattn_layout),
    FIELD(clattn_tensor, batch_stride, 32, uint64_t),
    FIELD(clattn_tensor, head_stride, 40, uint64_t),
    FIELD(clattn_tensor, row_stride, 48, uint64_t),

    STRUCT(clattn_array, 24, 3),
    FIELD(clattn_array, buffer, 0, cl_mem),
    FIELD(clattn_array, host, 8, const void *),
    FIELD(clattn_array, offset, 16, uint64_t),

    STRUCT(clattn_distances, 8, 2),
    FIELD(clattn_distances, left, 0, int32_t),
    FIELD(clattn_distances, right, 4, int32_t),

    STRUCT(clattn_args, 824, 43),
    FIELD(clattn_args, size, 0, size_t),
    FIELD(clattn_args, batch, 8, int32_t),
    FIELD(clattn_args, q_len, 12, int32_t),
    FIELD(clattn_args, kv_len, 16, int32_t),
    FIELD(clattn_args, q, 24, clattn_tensor),
    FIELD(clattn_args, k, 80, clattn_tensor),
    FIELD(clattn_args, v, 136, clattn_tensor),
    FIELD(clattn_args, out, 192, clattn_tensor),
    FIELD(clattn_args, lse, 248, clattn_tensor),
    FIELD(clattn_args, q_lens, 304, clattn_array),
    FIELD(clattn_args, kv_lens, 328, clattn_array),
    FIELD(clattn_args, left_pad, 352, clattn_array),
    FIELD(clattn_args, prefixes, 376, clattn_array),
    FIELD(clattn_args, causal, 400, bool),
    FIELD(clattn_args, align, 404, clattn_align),
    FIELD(clattn_args, q_offset, 408, int32_t),
    FIELD(clattn_args, window, 412, int32_t),
    FIELD(clattn_args, distances, 416, const clattn_distances *),
    FIELD(clattn_args, prefix, 424, int32_t),
    FIELD(clattn_args, keep_first, 428, int32_t),
    FIELD(clattn_args, chunk, 432, int32_t),
    FIELD(clattn_args, scale, 436, float),
    FIELD(clattn_args, softcap, 440, float),
    FIELD(clattn_args, alibi, 448, clattn_array),
    FIELD(clattn_args, sinks, 472, clattn_array),
    FIELD(clattn_args, mask, 496, clattn_tensor),
    FIELD(clattn_args, bias, 552, clattn_tensor),
    FIELD(clattn_args, cu_q, 608, clattn_array),
    FIELD(clattn_args, cu_kv, 632, clattn_array),
    FIELD(clattn_args, q_tokens, 656, int32_t),
    FIELD(clattn_args, kv_tokens, 660, int32_t),
    FIELD(clattn_args, page_table, 664, clattn_array),
    FIELD(clattn_args, page_size, 688, int32_t),
    FIELD(clattn_args, page_count, 692, int32_t),
    FIELD(clattn_args, page_table_width, 696, int32_t),
    FIELD(clattn_args, ring_slots, 700, int32_t),
    FIELD(clattn_args, aux, 704, clattn_array),
    FIELD(clattn_args, aux_length, 728, int32_t),
    FIELD(clattn_args, summary, 736, cl_mem),
    FIELD(clattn_args, dropout, 744, float),
    FIELD(clattn_args, seed, 752, uint64_t),
    FIELD(clattn_args, draft_steps, 760, int32_t),
    FIELD(clattn_args, weights, 768, clattn_tensor),
    FIELD(clattn_args, stop, 824, const volatile int32_t *),
    FIELD(clattn_args, bias_scales, 832, clattn_array),
    FIELD(clattn_args, k_scale, 856, float),
    FIELD(clattn_args, v_scale, 860, float),

    STRUCT(clattn_launch, 48, 6),
    FIELD(clattn_launch, size, 0, size_t),
    FIELD(clattn_launch, queue, 8, cl_command_queue),
    FIELD(clattn_launch, wait_list, 16, const cl_event *),
    FIELD(clattn_launch, wait_count, 24, uint32_t),
    FIELD(clattn_launch, done, 32, cl_event *),
    FIELD(clattn_launch, workspace, 40, cl_mem),
    FIELD(clattn_launch, started, 48, cl_event *),

    STRUCT(clattn_gradients, 320, 8),
    FIELD(clattn_gradients, size, 0, size_t),
    FIELD(clattn_gradients, dout, 8, clattn_tensor),
    FIELD(clattn_gradients, dlse, 64, clattn_tensor),
    FIELD(clattn_gradients, dq, 120, clattn_tensor),
    FIELD(clattn_gradients, dk, 176, clattn_tensor),
    FIELD(clattn_gradients, dv, 232, clattn_tensor),
    FIELD(clattn_gradients, dsinks, 288, clattn_array),
    FIELD(clattn_gradients, merged, 312, bool),
    FIELD(clattn_gradients, dbias, 320, clattn_tensor),

    STRUCT(clattn_merge_args, 352, 9),
    FIELD(clattn_merge_args, size, 0, size_t),
    FIELD(clattn_merge_args, batch, 8, int32_t),
    FIELD(clattn_merge_args, q_len, 12, int32_t),
    FIELD(clattn_merge_args, out_a, 16, clattn_tensor),
    FIELD(clattn_merge_args, lse_a, 72, clattn_tensor),
    FIELD(clattn_merge_args, out_b, 128, clattn_tensor),
    FIELD(clattn_merge_args, lse_b, 184, clattn_tensor),
    FIELD(clattn_merge_args, out, 240, clattn_tensor),
    FIELD(clattn_merge_args, lse, 296, clattn_tensor),

    STRUCT(clattn_cache_options, 40, 8),
    FIELD(clattn_cache_options, size, 0, size_t),
    FIELD(clattn_cache_options, batch, 8, int32_t),
    FIELD(clattn_cache_options, capacity, 12, int32_t),
    FIELD(clattn_cache_options, window, 16, int32_t),
    FIELD(clattn_cache_options, keep_first, 20, int32_t),
    FIELD(clattn_cache_options, step, 24, int32_t),
    FIELD(clattn_cache_options, rollback, 28, int32_t),
    FIELD(clattn_cache_options, input_type, 32, clattn_type),
    FIELD(clattn_cache_options, k_scale, 40, float),
    FIELD(clattn_cache_options, v_scale, 44, float),

    STRUCT(clattn_cache_info, 136, 6),
    FIELD(clattn_cache_info, size, 0, size_t),
    FIELD(clattn_cache_info, length, 8, int32_t),
    FIELD(clattn_cache_info, rows, 12, int32_t),
    FIELD(clattn_cache_info, bytes, 16, uint64_t),
    FIELD(clattn_cache_info, k, 24, clattn_tensor),
    FIELD(clattn_cache_info, v, 80, clattn_tensor),

    STRUCT(clattn_span, 8, 2),
    FIELD(clattn_span, begin, 0, int32_t),
    FIELD(clattn_span, end, 4, int32_t),

    STRUCT(clattn_tune_step, 64, 9),
    FIELD(clattn_tune_step, size, 0, size_t),
    FIELD(clattn_tune_step, index, 8, int32_t),
    FIELD(clattn_tune_step, count, 12, int32_t),
    FIELD(clattn_tune_step, kernel, 16, const char *),
    FIELD(clattn_tune_step, tiles, 24, const char *),
    FIELD(clattn_tune_step, rejection, 32, const char *),
    FIELD(clattn_tune_step, seconds, 40, double),
    FIELD(clattn_tune_step, flops, 48, double),
    FIELD(clattn_tune_step, best, 56, bool),

    STRUCT(clattn_tune_options, 40, 6),
    FIELD(clattn_tune_options, size, 0, size_t),
    FIELD(clattn_tune_options, batch, 8, int32_t),
    FIELD(clattn_tune_options, length, 12, int32_t),
    FIELD(clattn_tune_options, candidates, 16, int32_t),
    FIELD(clattn_tune_options, progress, 24, bool (*)(void *, const clattn_tune_step *)),
    FIELD(clattn_tune_options, progress_user, 32, void *),
};

static const pin constants[] = {
    CONSTANT(CLATTN_MAX_HEAD_DIM, 576),
    CONSTANT(CLATTN_MAX_LENGTH, 1073741824),
    CONSTANT(CLATTN_OK, 0),
    CONSTANT(CLATTN_INVALID_ARGUMENT, 1),
    CONSTANT(CLATTN_UNSUPPORTED, 2),
    CONSTANT(CLATTN_TOO_LARGE, 3),
    CONSTANT(CLATTN_NO_DEVICE, 4),
    CONSTANT(CLATTN_OUT_OF_MEMORY, 5),
    CONSTANT(CLATTN_BUILD_FAILED, 6),
    CONSTANT(CLATTN_WRONG_RESULT, 7),
    CONSTANT(CLATTN_OPENCL_FAILED, 8),
    CONSTANT(CLATTN_IO_FAILED, 9),
    CONSTANT(CLATTN_STOPPED, 10),
    CONSTANT(CLATTN_TYPE_DEFAULT, 0),
    CONSTANT(CLATTN_F32, 1),
    CONSTANT(CLATTN_F16, 2),
    CONSTANT(CLATTN_BF16, 3),
    CONSTANT(CLATTN_Q8_0, 4),
    CONSTANT(CLATTN_Q4_0, 5),
    CONSTANT(CLATTN_Q4_1, 6),
    CONSTANT(CLATTN_Q5_0, 7),
    CONSTANT(CLATTN_Q5_1, 8),
    CONSTANT(CLATTN_IQ4_NL, 9),
    CONSTANT(CLATTN_F8_E4M3, 10),
    CONSTANT(CLATTN_LOG_WARNING, 1),
    CONSTANT(CLATTN_LOG_INFO, 2),
    CONSTANT(CLATTN_DISCRETE_GPU, 1),
    CONSTANT(CLATTN_INTEGRATED_GPU, 2),
    CONSTANT(CLATTN_ACCELERATOR, 3),
    CONSTANT(CLATTN_CPU, 4),
    CONSTANT(CLATTN_WITH_SOFTCAP, 1),
    CONSTANT(CLATTN_WITH_ALIBI, 2),
    CONSTANT(CLATTN_WITH_MASK, 4),
    CONSTANT(CLATTN_WITH_BIAS, 8),
    CONSTANT(CLATTN_WITH_PAGES, 16),
    CONSTANT(CLATTN_WITH_RING, 32),
    CONSTANT(CLATTN_WITH_DECODE, 64),
    CONSTANT(CLATTN_WITH_MERGE, 128),
    CONSTANT(CLATTN_WITH_BACKWARD, 256),
    CONSTANT(CLATTN_WITH_DROPOUT, 512),
    CONSTANT(CLATTN_WITH_WEIGHTS, 1024),
    CONSTANT(CLATTN_WITH_DRAFTS, 2048),
    CONSTANT(CLATTN_WITH_BIAS_SCALES, 4096),
    CONSTANT(CLATTN_WITH_DBIAS, 8192),
    CONSTANT(CLATTN_FORWARD_KERNEL, 0),
    CONSTANT(CLATTN_DECODE_KERNEL, 1),
    CONSTANT(CLATTN_BACKWARD_KERNEL, 2),
    CONSTANT(CLATTN_ONE_QUERY_KERNEL, 3),
    CONSTANT(CLATTN_BHSD, 0),
    CONSTANT(CLATTN_BSHD, 1),
    CONSTANT(CLATTN_STRIDED, 2),
    CONSTANT(CLATTN_ALIGN_END, 0),
    CONSTANT(CLATTN_ALIGN_START, 1),
};

static const pin functions[] = {
    FUNCTION(clattn_version, const char *, void),
    FUNCTION(clattn_type_name, const char *, clattn_type),
    FUNCTION(clattn_type_bytes, size_t, clattn_type, size_t),
    FUNCTION(clattn_from_floats, clattn_status, clattn_type, const float *, size_t, void *, clattn_error *),
    FUNCTION(clattn_to_floats, clattn_status, clattn_type, const void *, size_t, float *, clattn_error *),
    FUNCTION(clattn_device_create, clattn_status, const clattn_device_options *, clattn_device **,
             clattn_error *),
    FUNCTION(clattn_device_release, void, clattn_device *),
    FUNCTION(clattn_device_id, cl_device_id, const clattn_device *),
    FUNCTION(clattn_device_context, cl_context, const clattn_device *),
    FUNCTION(clattn_device_queue, cl_command_queue, const clattn_device *),
    FUNCTION(clattn_device_list, clattn_status, cl_device_id *, size_t, size_t *, clattn_error *),
    FUNCTION(clattn_device_describe, clattn_status, cl_device_id, clattn_device_info *, clattn_error *),
    FUNCTION(clattn_buffer_acquire, clattn_status, clattn_device *, uint64_t, cl_mem *, clattn_error *),
    FUNCTION(clattn_buffer_recycle, void, clattn_device *, cl_mem),
    FUNCTION(clattn_buffer_trim, void, clattn_device *),
    FUNCTION(clattn_plan_create, clattn_status, clattn_device *, const clattn_plan_options *, clattn_plan **,
             clattn_error *),
    FUNCTION(clattn_plan_release, void, clattn_plan *),
    FUNCTION(clattn_plan_describe, clattn_status, const clattn_plan *, clattn_kernel_kind, clattn_plan_info *,
             clattn_error *),
    FUNCTION(clattn_plan_query, clattn_status, const clattn_device *, const clattn_plan_options *,
             clattn_kernel_kind, clattn_plan_info *, clattn_error *),
    FUNCTION(clattn_max_decode_queries, int32_t, void),
    FUNCTION(clattn_kernel_name, const char *, size_t),
    FUNCTION(clattn_forward, clattn_status, clattn_plan *, const clattn_args *, const clattn_launch *,
             clattn_error *),
    FUNCTION(clattn_workspace_size, clattn_status, const clattn_plan *, const clattn_args *, uint64_t *,
             clattn_error *),
    FUNCTION(clattn_forward_host, clattn_status, clattn_plan *, const clattn_args *, clattn_error *),
    FUNCTION(clattn_summary_size, clattn_status, const clattn_plan *, const clattn_args *, uint64_t *,
             clattn_error *),
    FUNCTION(clattn_summarise, clattn_status, clattn_plan *, const clattn_args *, const clattn_launch *,
             clattn_error *),
    FUNCTION(clattn_backward, clattn_status, clattn_plan *, const clattn_args *, const clattn_gradients *,
             const clattn_launch *, clattn_error *),
    FUNCTION(clattn_backward_workspace_size, clattn_status, const clattn_plan *, const clattn_args *,
             const clattn_gradients *, uint64_t *, clattn_error *),
    FUNCTION(clattn_backward_host, clattn_status, clattn_plan *, const clattn_args *,
             const clattn_gradients *, clattn_error *),
    FUNCTION(clattn_merge, clattn_status, clattn_plan *, const clattn_merge_args *, const clattn_launch *,
             clattn_error *),
    FUNCTION(clattn_merge_host, clattn_status, clattn_plan *, const clattn_merge_args *, clattn_error *),
    FUNCTION(clattn_cache_create, clattn_status, clattn_plan *, const clattn_cache_options *, clattn_cache **,
             clattn_error *),
    FUNCTION(clattn_cache_release, void, clattn_cache *),
    FUNCTION(clattn_cache_append, clattn_status, clattn_cache *, const clattn_args *, const clattn_launch *,
             clattn_error *),
    FUNCTION(clattn_cache_attend, clattn_status, clattn_cache *, const clattn_args *, const clattn_launch *,
             clattn_error *),
    FUNCTION(clattn_cache_append_host, clattn_status, clattn_cache *, const clattn_args *, clattn_error *),
    FUNCTION(clattn_cache_attend_host, clattn_status, clattn_cache *, const clattn_args *, clattn_error *),
    FUNCTION(clattn_cache_rollback, clattn_status, clattn_cache *, int32_t, int32_t, clattn_error *),
    FUNCTION(clattn_cache_reset, clattn_status, clattn_cache *, int32_t, clattn_error *),
    FUNCTION(clattn_cache_copy, clattn_status, clattn_cache *, int32_t, const clattn_cache *, int32_t,
             clattn_error *),
    FUNCTION(clattn_cache_describe, clattn_status, const clattn_cache *, int32_t, clattn_cache_info *,
             clattn_error *),
    FUNCTION(clattn_visible_keys, clattn_status, const clattn_args *, int32_t, int32_t, clattn_span *,
             clattn_error *),
    FUNCTION(clattn_count_pairs, clattn_status, const clattn_args *, uint64_t *, clattn_error *),
    FUNCTION(clattn_visible_pairs, clattn_status, clattn_plan *, const clattn_args *, uint8_t *,
             clattn_error *),
    FUNCTION(clattn_check_result, clattn_status, clattn_plan *, const clattn_args *, double *,
             clattn_error *),
    FUNCTION(clattn_check_gradients, clattn_status, clattn_plan *, const clattn_args *,
             const clattn_gradients *, double *, clattn_error *),
    FUNCTION(clattn_tune, clattn_status, clattn_device *, const clattn_plan_options *,
             const clattn_tune_options *, clattn_error *),
};

static void check_pins(const pin *pins, int count) {
    for (const pin *p = pins; p < pins + count; p++) {
        if (!p->has_pinned_type)
            fail_with("%s has changed its type", p->name);
        if (p->value != p->pinned && !p->first_fields)
            fail_with("%s was at %zu, and is now at %zu", p->name, p->pinned, p->value);
    }
}

/* Padding may hold anything. So a later field must not lie in an older caller's padding, and must not bring
 * padding that an older library would take for a field: later fields fill exactly what the struct has gained.
 * Returns the struct or field that breaks this, or NULL. */
static const char *misgrown(const pin *pins, int count) {
    for (const pin *p = pins; p < pins + count;) {
        const pin *type = p;
        const bool may_grow = strcmp(strchr(type[1].name, '.'), ".size") == 0;
        size_t end = type->pinned;
        for (p += 1 + type->first_fields; p < pins + count && !p->first_fields; p++) {
            if (!may_grow || p->value != end)
                return p->name;
            end += p->field_bytes;
        }
        if (end != type->value)
            return type->name;
    }
    return NULL;
}

static void structs_keep_their_layout(void **state) {
    if (sizeof(void *) != 8) {
        print_message("The offsets are those of 64-bit machines.\n");
        skip();
    }
    check_pins(structs, COUNT(structs));
    const char *culprit = misgrown(structs, COUNT(structs));
    if (culprit)
        fail_with("%s: later fields must fill exactly the bytes past a sized struct's pinned size", culprit);
}

/* Three ways to add to the 16 bytes of `size` and `flag`. */
static void growth_with_padding_is_noticed(void **state) {
    typedef struct {
        uint64_t size;
        bool flag;
        int32_t later;
    } inside;
    typedef struct {
        uint64_t size;
        bool flag;
        _Alignas(8) int32_t later;
    } padded;
    typedef struct {
        uint64_t size;
        bool flag;
        _Alignas(8) int64_t later;
    } snug;
#define GROWN(type, later_type)                                                                              \
    misgrown((pin[]){STRUCT(type, 16, 2), FIELD(type, size, 0, uint64_t), FIELD(type, flag, 0, bool),        \
                     FIELD(type, later, 0, later_type)},                                                     \
             4)
    assert_string_equal(GROWN(inside, int32_t), "inside.later");
    assert_string_equal(GROWN(padded, int32_t), "padded");
    assert_null(GROWN(snug, int64_t));
}

static void constants_keep_their_values(void **state) {
    check_pins(constants, COUNT(constants));
}

static void functions_keep_their_types(void **state) {
    check_pins(functions, COUNT(functions));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(structs_keep_their_layout),
        cmocka_unit_test(growth_with_padding_is_noticed),
        cmocka_unit_test(constants_keep_their_values),
        cmocka_unit_test(functions_keep_their_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
