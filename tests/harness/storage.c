#include "harness/storage.h"

#include "harness/checks.h"
#include "harness/fence.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256 };

/* Both are NaN as f16, bf16 and a block's scale, and as f32 when doubled. They differ so that a NaN which a
 * kernel carries from an input's guard to an output's does not pass for an untouched one. */
enum { INPUT_POISON = 0xffff, OUTPUT_POISON = 0x7ffd };

static size_t row_bytes(const storage *s) {
    return row_size(s->format, s->shape.columns);
}

static size_t row_count(const storage *s) {
    return (size_t)s->shape.batch * s->shape.heads * s->shape.rows;
}

/* Where row `index` starts, rows being counted as in a dense [batch, heads, rows] array. */
static size_t row_offset(const storage *s, size_t index) {
    size_t matrix = index / s->shape.rows;
    return s->view.offset + matrix / s->shape.heads * s->strides[0] +
           matrix % s->shape.heads * s->strides[1] + index % s->shape.rows * s->strides[2];
}

static void choose_strides(storage *s, placement where) {
    size_t gap = where.misaligned ? 3 * row_alignment(s->format) : 32;
    if (where.layout != CLATTN_STRIDED)
        gap = 0;
    bool heads_first = where.order == AS_NAMED ? where.layout == CLATTN_BHSD : where.order == HEADS_THEN_ROWS;
    if (heads_first && where.layout != CLATTN_STRIDED) {
        s->strides[2] = row_bytes(s);
        s->strides[1] = s->strides[2] * s->shape.rows;
        s->strides[0] = s->strides[1] * s->shape.heads;
    } else {
        s->strides[1] = row_bytes(s) + gap;
        s->strides[2] = s->strides[1] * s->shape.heads + gap;
        s->strides[0] = s->strides[2] * s->shape.rows + gap;
    }
    s->view.layout = where.layout;
    if (where.layout == CLATTN_STRIDED) {
        s->view.batch_stride = s->is_output || s->shape.batch != 1 ? s->strides[0] : 0;
        s->view.head_stride = s->is_output || s->shape.heads != 1 ? s->strides[1] : 0;
        s->view.row_stride = s->is_output || s->shape.rows != 1 ? s->strides[2] : 0;
    }
}

static unsigned char *poisoned_bytes(size_t size, uint16_t poison) {
    unsigned char *bytes = size ? malloc(size) : NULL;
    if (!bytes)
        fail_with("cannot allocate %zu bytes", size);
    for (size_t n = 0; n < size / sizeof poison; n++)
        memcpy(bytes + n * sizeof poison, &poison, sizeof poison);
    memcpy(bytes + size - size % sizeof poison, &poison, size % sizeof poison);
    return bytes;
}

static void store_values(const storage *s, const tensor *t) {
    for (size_t row = 0; row < row_count(s); row++)
        row_store(s->format, t->values + row * t->columns, t->columns, s->original + row_offset(s, row));
}

static cl_mem buffer_holding(clattn_device *device, void *bytes, size_t size) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(clattn_device_context(device), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                   size, bytes, &status);
    assert_cl(status);
    return buffer;
}

static storage lay_out(clattn_device *device, const tensor *t, format f, placement where, bool is_output) {
    storage s = {
        .shape = {t->batch, t->heads, t->rows, t->columns, NULL}, .format = f, .is_output = is_output};
    choose_strides(&s, where);
    size_t guard = where.unguarded && tensor_count(t) ? 0 : GUARD_BYTES; /* a buffer cannot be empty */
    s.view.offset = guard + (where.misaligned ? row_alignment(f) : 0);
    s.size = (row_count(&s) ? row_offset(&s, row_count(&s) - 1) + row_bytes(&s) : s.view.offset) + guard;

    s.original = poisoned_bytes(s.size, is_output ? OUTPUT_POISON : INPUT_POISON);
    if (!is_output)
        store_values(&s, t);
    s.is_fenced = where.on_host && where.unguarded;
    s.bytes =
        s.is_fenced ? fenced_copy(s.original, s.size) : memcpy(poisoned_bytes(s.size, 0), s.original, s.size);

    if (where.on_host)
        s.view.host = s.bytes;
    else
        s.view.buffer = buffer_holding(device, s.bytes, s.size);
    return s;
}

storage storage_for_input(clattn_device *device, const tensor *values, format f, placement where) {
    return values->values ? lay_out(device, values, f, where, false) : (storage){0};
}

storage storage_for_output(clattn_device *device, const tensor *shape, format f, placement where) {
    return lay_out(device, shape, f, where, true);
}

void storage_free(storage *s) {
    if (s->view.buffer)
        assert_cl(clReleaseMemObject(s->view.buffer));
    if (s->is_fenced)
        fenced_free(s->bytes, s->size);
    else
        free(s->bytes);
    free(s->original);
    *s = (storage){0};
}

clattn_array storage_as_array(const storage *s) {
    return (clattn_array){.buffer = s->view.buffer, .host = s->view.host, .offset = s->view.offset};
}

void storage_set_entry(clattn_device *device, storage *s, int index, int32_t value) {
    size_t offset = s->view.offset + index * sizeof value;
    memcpy(s->original + offset, &value, sizeof value);
    memcpy(s->bytes + offset, &value, sizeof value);
    if (s->view.buffer)
        assert_cl(clEnqueueWriteBuffer(clattn_device_queue(device), s->view.buffer, CL_TRUE, offset,
                                       sizeof value, &value, 0, NULL, NULL));
}

void storage_collect(clattn_device *device, storage *s, const char *name) {
    if (s->view.buffer)
        assert_cl(clEnqueueReadBuffer(clattn_device_queue(device), s->view.buffer, CL_TRUE, 0, s->size,
                                      s->bytes, 0, NULL, NULL));
    for (size_t row = 0; s->is_output && row < row_count(s); row++)
        memcpy(s->original + row_offset(s, row), s->bytes + row_offset(s, row), row_bytes(s));
    if (s->size == 0 || memcmp(s->bytes, s->original, s->size) == 0)
        return;
    for (size_t n = 0; n < s->size; n++)
        if (s->bytes[n] != s->original[n])
            fail_with("byte %zu of the %zu around %s was overwritten", n, s->size, name);
}

tensor storage_values(const storage *s) {
    tensor t = tensor_new(s->shape.batch, s->shape.heads, s->shape.rows, s->shape.columns);
    for (size_t row = 0; row < row_count(s); row++)
        row_load(s->format, s->bytes + row_offset(s, row), t.columns, t.values + row * t.columns);
    return t;
}

cl_mem scratch_buffer(clattn_device *device, uint64_t size) {
    if (size == 0)
        return NULL;
    unsigned char *bytes = poisoned_bytes(size, INPUT_POISON);
    cl_mem buffer = buffer_holding(device, bytes, size);
    free(bytes);
    return buffer;
}

void scratch_release(cl_mem buffer) {
    if (buffer)
        assert_cl(clReleaseMemObject(buffer));
}

enum { SCRATCH_START = GUARD_BYTES + sizeof(float) };

scratch scratch_open(clattn_device *device, uint64_t size, bool on_host) {
    if (!on_host || size == 0)
        return (scratch){.buffer = scratch_buffer(device, size)};
    scratch s = {.memory = poisoned_bytes(SCRATCH_START + size + GUARD_BYTES, INPUT_POISON), .size = size};
    cl_int status = CL_SUCCESS;
    s.buffer = clCreateBuffer(clattn_device_context(device), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, size,
                              s.memory + SCRATCH_START, &status);
    assert_cl(status);
    return s;
}

void scratch_close(scratch *s) {
    scratch_release(s->buffer);
    for (size_t n = 0; s->memory && n < SCRATCH_START + GUARD_BYTES; n++)
        if (s->memory[n < SCRATCH_START ? n : n + s->size] != (unsigned char)INPUT_POISON)
            fail_with("a byte beside the workspace was overwritten");
    free(s->memory);
    *s = (scratch){0};
}
