#include "host/runtime/transfer.h"

#include <inttypes.h>

#include "host/runtime/buffer.h"

static size_t bytes_of(const region *r) {
    return (size_t)((uintptr_t)r->end - (uintptr_t)r->begin);
}

/* A copy starts this far into its buffer. Then its elements keep their alignment, whatever comes first. */
static size_t lead_of(const region *r) {
    return r->in_place ? 0 : (uintptr_t)r->begin % sizeof(float);
}

static bool overlap(const region *a, const region *b) {
    return (uintptr_t)a->begin < (uintptr_t)b->end && (uintptr_t)b->begin < (uintptr_t)a->end;
}

static region region_of(const operand *o) {
    return (region){.begin = o->host + o->offset,
                    .end = o->host + o->offset + o->span,
                    .name = o->name,
                    .read = !o->written,
                    .written = o->written};
}

static void add_region(transfer *t, region added) {
    for (int n = t->count - 1; n >= 0; n--) {
        const region other = t->regions[n];
        if (!overlap(&added, &other))
            continue;
        added.begin = other.begin < added.begin ? other.begin : added.begin;
        added.end = other.end > added.end ? other.end : added.end;
        added.read |= other.read;
        added.written |= other.written;
        t->regions[n] = t->regions[--t->count];
    }
    t->regions[t->count++] = added;
}

static clattn_status check_sizes(const transfer *t, clattn_error *error) {
    const clattn_device_info *info = &t->device->target.info;
    uint64_t total = 0;
    for (int n = 0; n < t->count; n++) {
        TRY(check_buffer_size(t->device, t->regions[n].name, bytes_of(&t->regions[n]), error));
        total += bytes_of(&t->regions[n]);
    }
    if (!info->shares_host_memory && total > info->global_bytes)
        return FAIL(error, CLATTN_TOO_LARGE, "the tensors take %" PRIu64 " bytes, but %s has %" PRIu64, total,
                    info->name, info->global_bytes);
    return CLATTN_OK;
}

/* A driver may refuse: AMD's pins memory for writing, which fails for a file that is mapped read-only. */
static void try_in_place(const transfer *t, region *r) {
    const target *device = &t->device->target;
    if (!device->info.shares_host_memory || ((uintptr_t)r->begin | bytes_of(r)) % host_alignment(device))
        return;
    /* Intel's driver takes memory that cannot be written only if the host gives up its access. */
    const cl_mem_flags flags =
        CL_MEM_USE_HOST_PTR | (r->written ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS);
    cl_int code = CL_SUCCESS;
    r->buffer = clCreateBuffer(t->device->context, flags, bytes_of(r), (void *)r->begin, &code);
    r->in_place = code == CL_SUCCESS;
}

static clattn_status make_buffer(transfer *t, region *r, clattn_error *error) {
    try_in_place(t, r);
    if (r->in_place)
        return CLATTN_OK;
    TRY(acquire_buffer(t->device, lead_of(r) + bytes_of(r), &r->buffer, error));
    if (!r->read)
        return CLATTN_OK;
    cl_event event = NULL;
    TRY(OPENCL(error, clEnqueueWriteBuffer, t->device->queue, r->buffer, CL_FALSE, lead_of(r), bytes_of(r),
               r->begin, 0, NULL, &event));
    return watch_event(&t->watch, event, error);
}

clattn_status begin_transfer(transfer *t, call *c, clattn_error *error) {
    const bool packed = has_operand(c, OPERAND_CU_Q) || has_operand(c, OPERAND_CU_KV);
    for (int n = 0; n < OPERAND_COUNT; n++) {
        operand *o = &c->operands[n];
        if (o->host) {
            region own = region_of(o);
            own.read |= packed; /* tokens of no sequence must come back as they were */
            add_region(t, own);
        } else if (o->span && !o->buffer) {
            TRY(check_buffer_size(t->device, o->name, o->span, error));
            TRY(acquire_buffer(t->device, o->span, &t->scratch[n], error));
            o->buffer = t->scratch[n];
        }
    }
    TRY(check_sizes(t, error));

    for (region *r = t->regions; r < t->regions + t->count; r++) {
        TRY(make_buffer(t, r, error));
        for (operand *o = c->operands; o < c->operands + OPERAND_COUNT; o++) {
            if (!o->host || o->buffer)
                continue;
            const region own = region_of(o);
            if (overlap(&own, r)) {
                o->buffer = r->buffer;
                o->host = own.begin;
                o->offset = lead_of(r) + (uint64_t)(own.begin - r->begin);
            }
        }
    }
    return CLATTN_OK;
}

/* Mapping is what tells a driver to bring the host's memory up to date. It blocks, since Rusticl 22 refuses
 * to unmap what is not mapped yet. */
static clattn_status synchronise(transfer *t, const operand *o, clattn_error *error) {
    cl_command_queue queue = t->device->queue;
    cl_int code = CL_SUCCESS;
    cl_event mapping = NULL, unmapping = NULL;
    void *mapped = clEnqueueMapBuffer(queue, o->buffer, CL_TRUE, CL_MAP_READ, o->offset, o->span, 0, NULL,
                                      &mapping, &code);
    TRY(opencl_status(code, "clEnqueueMapBuffer", error));
    const cl_int unmapped = clEnqueueUnmapMemObject(queue, o->buffer, mapped, 0, NULL, &unmapping);
    const clattn_status status = watch_event(&t->watch, mapping, error);
    TRY(opencl_status(unmapped, "clEnqueueUnmapMemObject", error));
    const clattn_status later = watch_event(&t->watch, unmapping, status == CLATTN_OK ? error : NULL);
    return status == CLATTN_OK ? later : status;
}

/* The gaps of a strided output belong to the caller, so only its rows are copied. */
static clattn_status copy_back(transfer *t, const operand *o, clattn_error *error) {
    cl_command_queue queue = t->device->queue;
    cl_event event = NULL;
    const uint64_t heads = o->extents[HEAD_AXIS], rows = o->extents[ROW_AXIS];
    if (o->span == o->extents[BATCH_AXIS] * heads * rows * o->row_bytes) {
        TRY(OPENCL(error, clEnqueueReadBuffer, queue, o->buffer, CL_FALSE, o->offset, o->span,
                   (void *)o->host, 0, NULL, &event));
        return watch_event(&t->watch, event, error);
    }

    const size_t pitch = o->strides[ROW_AXIS], extent[3] = {o->row_bytes, rows, 1}, origin[3] = {0};
    for (uint64_t n = 0; n < o->extents[BATCH_AXIS] * heads; n++) {
        const uint64_t at = n / heads * o->strides[BATCH_AXIS] + n % heads * o->strides[HEAD_AXIS];
        const size_t source[3] = {o->offset + at, 0, 0};
        TRY(OPENCL(error, clEnqueueReadBufferRect, queue, o->buffer, CL_FALSE, source, origin, extent, pitch,
                   0, pitch, 0, (void *)(o->host + at), 0, NULL, &event));
        TRY(watch_event(&t->watch, event, error));
    }
    return CLATTN_OK;
}

/* PoCL's CPU kernels write to the host's very bytes, however they are aligned. Mapping them would add two
 * commands for each output, which take as long as a small kernel. */
static bool writes_through(const transfer *t) {
    const clattn_device_info *info = &t->device->target.info;
    return info->kind == CLATTN_CPU && is_pocl(info);
}

static bool is_in_place(const transfer *t, const operand *o) {
    for (const region *r = t->regions; r < t->regions + t->count; r++)
        if (r->buffer == o->buffer)
            return r->in_place;
    return false;
}

clattn_status fetch_results(transfer *t, const call *c, clattn_error *error) {
    for (const operand *o = c->operands; o < c->operands + OPERAND_COUNT; o++) {
        if (!o->host || !o->written)
            continue;
        if (!is_in_place(t, o))
            TRY(copy_back(t, o, error));
        else if (!writes_through(t))
            TRY(synchronise(t, o, error));
    }
    return CLATTN_OK;
}

clattn_status end_transfer(transfer *t, clattn_error *error) {
    const cl_int finished = clFinish(t->device->queue);
    const clattn_status status = await_watched(&t->watch, error);
    for (const region *r = t->regions; r < t->regions + t->count; r++) {
        if (r->in_place)
            clReleaseMemObject(r->buffer);
        else
            recycle_buffer(t->device, r->buffer);
    }
    for (int n = 0; n < OPERAND_COUNT; n++)
        recycle_buffer(t->device, t->scratch[n]);
    return status == CLATTN_OK ? opencl_status(finished, "clFinish", error) : status;
}
