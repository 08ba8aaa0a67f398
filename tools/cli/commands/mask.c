#include "commands/command.h"
#include "device/engine.h"
#include "picture/picture.h"
#include "problem/dense.h"
#include "problem/sequences.h"
#include "problem/visible.h"
#include "problem/workload.h"
#include "support/console.h"
#include "support/outputs.h"
#include "support/spelling.h"

enum { DEFAULT_TOKENS = 16, TERMINAL_CELLS = 32, IMAGE_CELLS = 512 };

typedef struct mask_options {
    common_flags common;
    length_flags lengths;
    mask_flags mask;
    dense_flags dense;
    mask_fn_flags mask_fn;
    engine_flags engine;
    optional_int sequence, head, size;
    const char *image;
} mask_options;

static const flag picture_flag_table[] = {
    {"--sequence", "N", "the sequence to draw; default 0",
     INT_AT(mask_options, sequence, 0, CLATTN_MAX_LENGTH - 1)},
    {"--head", "N", "the head to draw; default 0", INT_AT(mask_options, head, 0, CLATTN_MAX_LENGTH - 1)},
    {"--size", "N", "at most N cells a side; default 32, or 512 in an image",
     INT_AT(mask_options, size, 1, PICTURE_MAX_CELLS)},
    {"--image", "FILE", "draw into a .png or .svg file", TEXT_AT(mask_options, image)},
    {0},
};

static const flag_section sections[] = {
    {length_flag_table, offsetof(mask_options, lengths), "Extents"},
    {mask_flag_table, offsetof(mask_options, mask), "Mask"},
    {dense_flag_table, offsetof(mask_options, dense), NULL},
    {mask_fn_flag_table, offsetof(mask_options, mask_fn), NULL},
    {picture_flag_table, 0, "Picture"},
    {device_flag_table, offsetof(mask_options, engine), "Device"},
    COMMON_SECTION,
    {0},
};

static bool choose_format(output *image, clattn_error *error) {
    if (!image->path)
        return true;
    if (!has_suffix(image->path, ".png") && !has_suffix(image->path, ".svg"))
        return refuse(error, "--image %s: the name must end in .png or .svg", image->path);
    image->write = has_suffix(image->path, ".png") ? png_write : svg_write;
    return true;
}

static bool choose_lengths(const mask_options *options, const dense_files *dense, clattn_args *args,
                           clattn_error *error) {
    /* A file's keys include the blocks of any draft steps. */
    const int32_t slots = dense_extent(dense, 0, 0), blocks = options->mask.draft_steps.value + 1;
    args->kv_len = args->aux_length ? args->aux_length : DEFAULT_TOKENS;
    args->q_len = dense_extent(dense, 1, slots ? (slots - 1) / blocks + 1 : args->kv_len);
    length_flags_apply(&options->lengths, args);
    if (!slots || options->lengths.tokens.given || options->lengths.keys.given)
        return add_draft_slots(&options->mask, args, error);
    args->kv_len = slots;
    return true;
}

static bool describe_problem(const mask_options *options, problem *work, scope *owner, clattn_error *error) {
    *work = problem_empty();
    dense_files dense;
    if (!dense_read(&options->dense, &dense, owner, error) ||
        !mask_fn_apply(&options->mask_fn, work, owner, error))
        return false;
    /* An expression has a value for any sequence and head. */
    const bool any = work->layer.mask_fn != NULL;
    const int32_t listed = mask_flags_batch(&options->mask);
    work->args.batch = dense_extent(&dense, 3, any && listed == 1 ? options->sequence.value + 1 : listed);
    work->layer.heads = dense_extent(&dense, 2, any ? options->head.value + 1 : 1);
    if (!choose_lengths(options, &dense, &work->args, error))
        return false;

    if (options->sequence.value >= work->args.batch)
        return refuse(error, "--sequence: the last one is %d", work->args.batch - 1);
    if (options->head.value >= work->layer.heads)
        return refuse(error, "--head: the last one is %d", work->layer.heads - 1);
    return mask_flags_apply(&options->mask, work, owner, error) && sequences_check(&work->args, error) &&
           dense_apply(&dense, work, owner, error);
}

static bool evaluate_on_device(const mask_options *options, problem *work, scope *owner,
                               clattn_error *error) {
    /* No attention is computed, so the plan is the one that compiles soonest. */
    const engine_flags flags = {.device = options->engine.device, .kernel = "simple"};
    work->layer.head_dim = 1;
    engine on;
    described_plan plan;
    progress_show(0, 1, "compiling --mask-fn");
    return engine_open(&flags, &on, owner, error) && engine_plan(&on, &work->layer, &plan, owner, error) &&
           evaluate_mask_fn(plan.handle, work, owner, error);
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const mask_options *options = untyped;
    const int32_t cells = int_or(options->size, options->image ? IMAGE_CELLS : TERMINAL_CELLS);
    problem work;
    picture mask;
    output image = {.flag = "--image", .path = options->image, .content = &mask};
    if (!choose_format(&image, error) || !outputs_check(&image, 1, error) ||
        !describe_problem(options, &work, owner, error) ||
        (work.layer.mask_fn && !evaluate_on_device(options, &work, owner, error)) ||
        !picture_make(&work, options->sequence.value, options->head.value, cells, &mask, owner, error) ||
        !outputs_write(&image, 1, error))
        return false;

    if (work.args.batch > 1)
        printf("Sequence %d of 0 to %d.\n", options->sequence.value, work.args.batch - 1);
    if (work.layer.heads > 1)
        printf("Head %d of 0 to %d.\n", options->head.value, work.layer.heads - 1);
    if (!options->image)
        picture_print_grid(&mask, stdout);
    picture_print_summary(&mask, stdout);
    return true;
}

const command mask_command = {
    .name = "mask",
    .summary = "Draw a mask and count its visible keys",
    .details = "Queries run down and keys across; each row ends with its count. The extents default to\n"
               "those of --mask, --bias or --aux, else to 16. Only --mask-fn needs a device.",
    .examples = "  clattn mask --tokens 12 --window 4 --keep-first 2\n"
                "  clattn mask --queries 4 --keys 12 --causal\n"
                "  clattn mask --tokens 6 --draft-steps 2\n"
                "  clattn mask --prefix 8,3 --left-pad 0,5 --sequence 1\n"
                "  clattn mask --causal --mask-fn 'aux[p] == aux[j]' --aux documents.npy\n"
                "  clattn mask --tokens 8192 --prefix 2048 --image prefix.png\n",
    .sections = sections,
    .options_size = sizeof(mask_options),
    .run = run,
};
