#include "host/args/operand.h"

#include "host/core/types.h"

/* Far beyond any memory, and small enough that a few such sizes add up without overflow. */
static const uint64_t huge = UINT64_C(1) << 60;

static uint64_t saturating_product(uint64_t a, uint64_t b) {
    return b != 0 && a > huge / b ? huge : a * b;
}

static clattn_status find_strides(const clattn_tensor *tensor, operand *o, clattn_error *error) {
    if (tensor->layout == CLATTN_STRIDED) {
        o->strides[BATCH_AXIS] = tensor->batch_stride;
        o->strides[HEAD_AXIS] = tensor->head_stride;
        o->strides[ROW_AXIS] = tensor->row_stride;
        return CLATTN_OK;
    }
    if (tensor->layout != CLATTN_BHSD && tensor->layout != CLATTN_BSHD)
        return INVALID(error, "%s.layout is %d, which is no clattn_layout", o->name, (int)tensor->layout);
    if (tensor->batch_stride || tensor->head_stride || tensor->row_stride)
        return INVALID(error, "%s has strides, so %s.layout must be CLATTN_STRIDED", o->name, o->name);
    const int inner = tensor->layout == CLATTN_BHSD ? ROW_AXIS : HEAD_AXIS;
    const int outer = ROW_AXIS + HEAD_AXIS - inner;
    o->strides[inner] = o->row_bytes;
    o->strides[outer] = saturating_product(o->strides[inner], o->extents[inner]);
    o->strides[BATCH_AXIS] = saturating_product(o->strides[outer], o->extents[outer]);
    return CLATTN_OK;
}

/* True unless each axis steps over all that the axes with smaller strides reach. */
static bool overlaps_itself(const operand *o) {
    for (int axis = 0; axis < STRIDED_AXES; axis++) {
        uint64_t reach = o->row_bytes;
        for (int other = 0; other < STRIDED_AXES; other++)
            if (other != axis && o->strides[other] <= o->strides[axis])
                reach += o->strides[other] * (o->extents[other] - 1);
        if (o->extents[axis] > 1 && o->strides[axis] < reach)
            return true;
    }
    return false;
}

tensor_shape shape_of(int batch, int heads, int rows, int columns, clattn_type type) {
    return (tensor_shape){batch, heads, rows, clattn_type_bytes(type, (size_t)columns), type_alignment(type)};
}

clattn_status describe_tensor(const char *name, const clattn_tensor *tensor, tensor_shape shape, int role,
                              operand *o, clattn_error *error) {
    *o = (operand){.name = name,
                   .extents = {(uint64_t)shape.batch, (uint64_t)shape.heads, (uint64_t)shape.rows},
                   .row_bytes = shape.row_bytes,
                   .written = role & OUTPUT};
    if (tensor->buffer && tensor->host)
        return INVALID(error, "%s has both a buffer and a host pointer", name);
    if (!shape.batch || !shape.rows || !shape.row_bytes)
        return CLATTN_OK;
    if (!tensor->buffer && !tensor->host)
        return role & OPTIONAL ? CLATTN_OK
                               : INVALID(error, "%s is missing: it needs a buffer or a host pointer", name);

    TRY(find_strides(tensor, o, error));
    uint64_t span = o->row_bytes, steps = tensor->offset | (uintptr_t)tensor->host;
    for (int axis = 0; axis < STRIDED_AXES; axis++) {
        if (o->extents[axis] == 1)
            o->strides[axis] = 0;
        span += saturating_product(o->strides[axis], o->extents[axis] - 1);
        steps |= o->strides[axis];
    }
    if (span >= huge || tensor->offset >= huge)
        return INVALID(error, "%s reaches past any memory: check its extents, offset and strides", name);
    if (steps % shape.alignment)
        return INVALID(error,
                       "%s is misaligned: its address, offset and strides must be multiples of %zu bytes",
                       name, shape.alignment);
    if (o->written && overlaps_itself(o))
        return INVALID(error, "%s has strides that make its rows overlap", name);
    o->buffer = tensor->buffer;
    o->host = tensor->host;
    o->offset = tensor->offset;
    o->span = span;
    return CLATTN_OK;
}

clattn_status describe_array(const char *name, const clattn_array *array, int64_t length, operand *o,
                             clattn_error *error) {
    const clattn_tensor row = {.buffer = array->buffer, .host = array->host, .offset = array->offset};
    return describe_tensor(name, &row,
                           (tensor_shape){1, 1, 1, (uint64_t)length * sizeof(int32_t), sizeof(int32_t)},
                           INPUT | OPTIONAL, o, error);
}

clattn_status describe_output_array(const char *name, const clattn_array *array, int64_t length, operand *o,
                                    clattn_error *error) {
    TRY(describe_array(name, array, length, o, error));
    o->written = true;
    return CLATTN_OK;
}

operand operand_in(const char *name, cl_mem buffer, uint64_t offset, uint64_t bytes) {
    return (operand){.name = name, .buffer = buffer, .offset = offset, .span = bytes};
}

const void *row_on_host(const operand *o, int b, int head, int row) {
    if (!o->host)
        return NULL;
    return o->host + o->offset + (uint64_t)b * o->strides[BATCH_AXIS] +
           (uint64_t)head * o->strides[HEAD_AXIS] + (uint64_t)row * o->strides[ROW_AXIS];
}
