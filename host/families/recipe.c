/* The build options that every kernel takes, which cl/common/config.h lists. They carry integers only: a
 * locale would garble floats. */
#include <inttypes.h>
#include <string.h>

#include "host/core/text.h"
#include "host/families/family.h"

/* Weights below 2^-126 are worth nothing, and are slow. But Intel's GPUs would flush f16 too, and a quantised
 * block's scale may be a subnormal f16. */
static const char *subnormals_option(const target *t) {
    return t->dialect == DIALECT_INTEL && !suits_cpu(NULL, t) ? "" : " -cl-denorms-are-zero";
}

static void define_layer(const target *t, const layer *l, recipe *r) {
    /* No fast-math option: it would remove -inf.
     * No warnings: some drivers print them to the standard error of the application. */
    append_text(r->options, sizeof r->options,
                " -w -cl-std=CL1.2%s -DTARGET_%s -DHEAD_DIM=%d -DVALUE_DIM=%d -DVALUE_SLICES=%d"
                " -DQ_TYPE=%d -DK_TYPE=%d -DV_TYPE=%d -DBIAS_TYPE=%d"
                " -DWITH_SOFTCAP=%d -DWITH_ALIBI=%d -DWITH_MASK=%d -DWITH_BIAS=%d",
                subnormals_option(t), dialect_name(t->dialect), l->head_dim, l->value_dim, r->slices,
                (int)l->type, (int)l->k_type, (int)l->v_type, (int)l->bias_type,
                !!(l->features & CLATTN_WITH_SOFTCAP), !!(l->features & CLATTN_WITH_ALIBI),
                !!(l->features & CLATTN_WITH_MASK), !!(l->features & CLATTN_WITH_BIAS));
    append_text(r->options, sizeof r->options,
                " -DWITH_BIAS_SCALES=%d -DWITH_PAGES=%d -DWITH_RING=%d -DWITH_DROPOUT=%d -DWITH_MASK_FN=%d"
                " -DGROUP_ITEMS=%d",
                !!(l->features & CLATTN_WITH_BIAS_SCALES), !!(l->features & CLATTN_WITH_PAGES),
                !!(l->features & CLATTN_WITH_RING), !!(l->features & CLATTN_WITH_DROPOUT), l->mask_fn != NULL,
                r->items);
    append_text(r->options, sizeof r->options, "%s%s", suits_cpu(NULL, t) ? " -DTARGET_CPU" : "",
                is_pocl(&t->info) ? " -DTARGET_POCL" : "");
    r->mask_fn = l->mask_fn;
}

static void name_kernels(const family *f, const layer *l, recipe *r) {
    if (f->differentiates) {
        const bool drafts = l->features & CLATTN_WITH_DRAFTS;
        /* A matrix unit rounds dS itself, which adds as much again. */
        const bool drifts = l->type != CLATTN_F32 && !f->variant;
        append_text(r->options, sizeof r->options, " -DBACKWARD=1 -DREMOVES_DRIFT=%d -DWITH_DRAFTS=%d",
                    drifts, drafts);
        r->kernels[KERNEL_REMOVE_DRIFT] = drifts ? "remove_drift" : NULL;
        r->kernels[KERNEL_PREPARE_ROWS] = "prepare_rows";
        r->kernels[KERNEL_QUERY_GRADIENTS] = "query_gradients";
        r->kernels[KERNEL_KEY_GRADIENTS] = "key_gradients";
        r->kernels[KERNEL_DRAFT_GRADIENTS] = drafts ? "draft_gradients" : NULL;
        r->kernels[KERNEL_SINK_GRADIENTS] = "sink_gradients";
        return;
    }
    r->kernels[KERNEL_ATTEND] = "attend";
    r->kernels[KERNEL_COMBINE] = r->few && !r->combines ? "combine" : NULL;
    if (f->makes_block_mask)
        append_text(r->options, sizeof r->options, " -DCELL_ROWS=%d", r->row_step);
    if (f->makes_block_mask && allows_dense_rules(l))
        r->kernels[KERNEL_BLOCK_MASK] = "summarise";
}

clattn_status make_recipe(const family *f, const target *t, const layer *l, const tiles *sizes, recipe *r,
                          clattn_error *error) {
    *r = (recipe){.name = f->name,
                  .source = f->source,
                  .signature = SIGNATURE(GRADIENT_TENSORS),
                  .tiles = *sizes,
                  .given_tiles = *sizes,
                  .row_step = sizes->size[TILE_ROWS],
                  .slices = 1,
                  .slowness = 1};
    char text[TILES_TEXT_BYTES];
    format_tiles(sizes, text);
    const char *objection = f->configure(f, t, l, r);
    if (objection)
        return INVALID(error, "tiles '%s' do not suit kernel %s: %s", text, f->name, objection);
    if (t->loop_limit && !r->pause_quads)
        return FAIL(error, CLATTN_UNSUPPORTED, "kernel %s needs longer loops than this driver's %d rounds",
                    f->name, t->loop_limit);
    if (r->items > item_limit(t) || (uint64_t)r->local_bytes > local_limit(t))
        return FAIL(error, CLATTN_UNSUPPORTED,
                    "kernel %s with tiles '%s' needs %d work-items and %d bytes of local memory, but the "
                    "device has %d and %" PRIu64,
                    f->name, text, r->items, r->local_bytes, item_limit(t), local_limit(t));
    define_tiles(&r->tiles, r->options, sizeof r->options);
    if (r->local_bytes)
        append_text(r->options, sizeof r->options, " -DLOCAL_BYTES=%d", r->local_bytes);
    define_layer(t, l, r);
    name_kernels(f, l, r);
    return CLATTN_OK;
}

/* Whatever is appended and does not fit leaves the buffer full. */
clattn_status check_options(const recipe *r, clattn_error *error) {
    if (strlen(r->options) + 1 < sizeof r->options)
        return CLATTN_OK;
    return FAIL(error, CLATTN_BUILD_FAILED, "the build options of kernel %s do not fit their %zu bytes",
                r->name, sizeof r->options);
}

recipe make_plain_recipe(const plain_kernel *k, const target *t, const layer *l) {
    recipe r = {.name = k->name,
                .source = k->source,
                .signature = k->signature,
                .items = suits_cpu(NULL, t) ? 1 : 64,
                .slices = 1,
                .slowness = 1};
    while (r.items > t->info.max_group_size)
        r.items /= 2;
    define_layer(t, l, &r);
    if (k->cpu_lanes && suits_cpu(NULL, t))
        append_text(r.options, sizeof r.options, " -DTILE_LANES=%d", k->cpu_lanes);
    /* It is checked beside a kernel that may round, so plans that do not must not share its verdict. */
    if (l->compute_type)
        append_text(r.options, sizeof r.options, " -DCOMPUTE_TYPE=%d", (int)l->compute_type);
    /* A run of draft steps waits in registers. */
    if (l->features & CLATTN_WITH_DRAFTS)
        append_text(r.options, sizeof r.options, "%s", more_registers(t));
    /* Quantising divides, and must give the host's bits. */
    if (t->divides_exactly)
        append_text(r.options, sizeof r.options, " -cl-fp32-correctly-rounded-divide-sqrt");
    return r;
}

void allow_legs(const target *t, int pause_quads, recipe *r) {
    if (!t->has_watchdog && !t->loop_limit)
        return;
    r->pause_quads = pause_quads;
    append_text(r->options, sizeof r->options, " -DPAUSE_QUADS=%d", pause_quads);
}

int dropped_bytes(const layer *l, const tiles *sizes) {
    return l->features & CLATTN_WITH_DROPOUT ? sizes->size[TILE_ROWS] * sizes->size[TILE_KEYS] / 4 : 1;
}

int even_slice_width(int columns, const tiles *sizes, int unit) {
    const int slices = DIVIDE_UP(columns, ROUND_UP(sizes->size[TILE_VALUES], unit));
    return ROUND_UP(DIVIDE_UP(columns, slices), unit);
}

void define_slices(int columns, int width, recipe *r) {
    r->slices = DIVIDE_UP(columns, width);
    append_text(r->options, sizeof r->options, " -DSLICE_DIM=%d", width);
}
