/* Addresses past 4 GiB, and past a tensor's end. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

enum { FAR_OFFSET = -1, AXES = 3 };

/* The buffer is a row of regions, in each of which every operand has a slab. */
enum { SLAB_BYTES = 1 << 16, REGION_BYTES = 32 * SLAB_BYTES };
_Static_assert(OPERAND_COUNT *SLAB_BYTES <= REGION_BYTES, "slabs would overlap");

#define FOUR_GIB (UINT64_C(1) << 32)
#define HUGE_BYTES (FOUR_GIB + UINT64_C(16) * REGION_BYTES)

/* Either one axis is stretched until its last index lies past 4 GiB, or the whole view does. */
static clattn_tensor far_view(cl_mem huge, const storage *s, operand which, int axis) {
    const int extents[AXES] = {s->shape.batch, s->shape.heads, s->shape.rows};
    uint64_t strides[AXES] = {s->view.batch_stride, s->view.head_stride, s->view.row_stride};
    bool stretches = axis != FAR_OFFSET && extents[axis] > 1;
    if (stretches)
        strides[axis] = (FOUR_GIB / REGION_BYTES / (extents[axis] - 1) + 1) * REGION_BYTES;
    assert_in_range(s->size, 0, SLAB_BYTES);
    return (clattn_tensor){.buffer = huge,
                           .offset = (stretches ? 0 : FOUR_GIB) + (uint64_t)which * SLAB_BYTES,
                           .layout = CLATTN_STRIDED,
                           .batch_stride = strides[0],
                           .head_stride = strides[1],
                           .row_stride = strides[2]};
}

static uint64_t row_address(const clattn_tensor *view, const tensor *shape, int row) {
    int matrix = row / shape->rows;
    return view->offset + matrix / shape->heads * view->batch_stride +
           matrix % shape->heads * view->head_stride + row % shape->rows * view->row_stride;
}

static void copy_rows(const trial *t, const storage *s, const clattn_tensor *from, const clattn_tensor *to) {
    for (int row = 0; row < s->shape.batch * s->shape.heads * s->shape.rows; row++)
        assert_cl(clEnqueueCopyBuffer(clattn_device_queue(t->layer->device), from->buffer, to->buffer,
                                      row_address(from, &s->shape, row), row_address(to, &s->shape, row),
                                      row_size(s->format, s->shape.columns), 0, NULL, NULL));
}

static void check_far_away(trial *t, cl_mem huge, int axis) {
    trial_stage(t);
    clattn_tensor views[OPERAND_COUNT];
    for (operand n = 0; n < OPERAND_COUNT; n++) {
        const storage *s = &t->stored[n];
        if (!s->size)
            continue;
        views[n] = far_view(huge, s, n, axis);
        copy_rows(t, s, &s->view, &views[n]);
        if (n < FIRST_ARRAY)
            *trial_tensor(t, n) = views[n];
        else
            *trial_array(t, n) = (clattn_array){.buffer = huge, .offset = views[n].offset};
    }
    trial_run(t);
    for (operand n = 0; n < OPERAND_COUNT; n++)
        if (t->stored[n].is_output)
            copy_rows(t, &t->stored[n], &views[n], &t->stored[n].view);
    trial_finish(t);
}

/* Small operands move into one huge buffer, of which only their pages are touched. */
void addresses_past_4_gib(void **state) {
    const layer *l = *state;
    if (describe_device(clattn_device_id(l->device)).max_buffer_bytes < HUGE_BYTES) {
        print_message("No buffer of this device can be that large.\n");
        skip();
    }
    cl_int status = CL_SUCCESS;
    cl_mem huge =
        clCreateBuffer(clattn_device_context(l->device), CL_MEM_READ_WRITE, HUGE_BYTES, NULL, &status);
    assert_cl(status);
    const arrangement arrangements[] = {
        {0}, {.packed_queries = true, .keys = PACKED}, {.keys = PAGED, .page_size = 3}};
    for (int n = 0; n < COUNT(arrangements) - (l->options.features & CLATTN_WITH_BACKWARD ? 1 : 0); n++)
        for (int axis = FAR_OFFSET; axis < AXES; axis++) {
            trial t = complete_trial(l, (placement){.layout = CLATTN_STRIDED});
            t.problem.with_weights = true;
            t.arrangement = arrangements[n];
            if (t.arrangement.keys != PADDED)
                t.problem.sequences[0].left_pad = 0;
            check_far_away(&t, huge, axis);
        }
    assert_cl(clReleaseMemObject(huge));
}

/* A CPU's driver uses the host's memory in place, so a kernel that reads on runs into a fence. */
void nothing_is_read_past_the_end(void **state) {
    const layer *l = *state;
    for (int n = 0; n < 24; n++) {
        trial t = random_trial(l, 40, n);
        trial_place_all(
            &t, (placement){.layout = n % 2 ? CLATTN_BSHD : CLATTN_BHSD, .on_host = true, .unguarded = true});
        trial_check(&t);
    }
}
