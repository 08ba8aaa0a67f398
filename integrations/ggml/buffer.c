#include "buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256 };

device_buffer *buffer_of(const struct ggml_tensor *tensor) {
    return root_of(tensor)->buffer->context;
}

size_t offset_of(const struct ggml_tensor *tensor) {
    return (uintptr_t)tensor->data - (uintptr_t)buffer_of(tensor)->base;
}

void note_write(const struct ggml_tensor *tensor) {
    forget_summaries(&buffer_of(tensor)->of_masks, offset_of(tensor), ggml_nbytes(tensor));
}

/* ggml's transfers cannot fail. */
static void require(cl_int code, const char *what) {
    if (!cl_ok(code, what))
        GGML_ABORT("the OpenCL device failed");
}

static void release(device_buffer *b) {
    clFinish(opencl.queue);
    release_summaries(&b->of_masks);
    if (b->memory)
        clReleaseMemObject(b->memory);
    if (opencl.shares_memory)
        clSVMFree(opencl.context, b->base);
    free(b);
}

static void free_buffer(ggml_backend_buffer_t buffer) {
    release(buffer->context);
}

static void *get_base(ggml_backend_buffer_t buffer) {
    return ((device_buffer *)buffer->context)->base;
}

static void fill(device_buffer *b, uint8_t value, size_t offset, size_t size) {
    forget_summaries(&b->of_masks, offset, size);
    if (opencl.shares_memory)
        memset(b->base + offset, value, size);
    else if (size)
        require(clEnqueueFillBuffer(opencl.queue, b->memory, &value, 1, offset, size, 0, NULL, NULL),
                "clearing a buffer");
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value) {
    fill(buffer->context, value, 0, buffer->size);
}

static void memset_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
                          size_t offset, size_t size) {
    fill(buffer->context, value, offset_of(tensor) + offset, size);
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size) {
    const device_buffer *b = buffer->context;
    note_write(tensor);
    if (opencl.shares_memory)
        memcpy((char *)tensor->data + offset, data, size);
    else if (size)
        require(clEnqueueWriteBuffer(opencl.queue, b->memory, CL_TRUE, offset_of(tensor) + offset, size, data,
                                     0, NULL, NULL),
                "writing a tensor");
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t size) {
    const device_buffer *b = buffer->context;
    if (opencl.shares_memory)
        memcpy(data, (const char *)tensor->data + offset, size);
    else if (size)
        require(clEnqueueReadBuffer(opencl.queue, b->memory, CL_TRUE, offset_of(tensor) + offset, size, data,
                                    0, NULL, NULL),
                "reading a tensor");
}

/* llama.cpp copies one sequence's cache to another's with this. ggml itself copies shared memory. */
static bool cpy_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *from, struct ggml_tensor *to) {
    if (root_of(from)->buffer->buft != buffer->buft || opencl.shares_memory)
        return false;
    note_write(to);
    return clEnqueueCopyBuffer(opencl.queue, buffer_of(from)->memory, buffer_of(to)->memory, offset_of(from),
                               offset_of(to), ggml_nbytes(from), 0, NULL, NULL) == CL_SUCCESS;
}

/* Decoding reads the whole cache, and with small pages it waits for their addresses to be translated. */
static void ask_for_huge_pages(char *start, size_t size) {
#ifdef MADV_HUGEPAGE
    const size_t before = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise(start - before, before + size, MADV_HUGEPAGE);
#endif
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size) {
    device_buffer *b = calloc(1, sizeof *b);
    if (!b)
        return NULL;
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    if (opencl.shares_memory) {
        b->base = clSVMAlloc(opencl.context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0);
        b->memory =
            b->base ? clCreateBuffer(opencl.context, CL_MEM_USE_HOST_PTR, size, b->base, &code) : NULL;
    } else {
        b->base = (char *)ALIGNMENT; /* NOLINT(performance-no-int-to-ptr): to ggml, null means no memory */
        b->memory = clCreateBuffer(opencl.context, CL_MEM_READ_WRITE, size, NULL, &code);
    }
    if (!b->memory) {
        say("%s cannot allocate %zu bytes (OpenCL's error %d)", opencl.info.name, size, code);
        release(b);
        return NULL;
    }
    if (opencl.shares_memory)
        ask_for_huge_pages(b->base, size);
    const struct ggml_backend_buffer_i functions = {.free_buffer = free_buffer,
                                                    .get_base = get_base,
                                                    .memset_tensor = memset_tensor,
                                                    .set_tensor = set_tensor,
                                                    .get_tensor = get_tensor,
                                                    .cpy_tensor = cpy_tensor,
                                                    .clear = clear};
    return ggml_backend_buffer_init(type, functions, b, size);
}

static const char *get_name(ggml_backend_buffer_type_t type) {
    (void)type;
    return BACKEND_NAME;
}

/* clSVMAlloc aligns to the largest of OpenCL's types. */
static size_t get_alignment(ggml_backend_buffer_type_t type) {
    (void)type;
    return opencl.shares_memory ? sizeof(cl_long16) : ALIGNMENT;
}

static size_t get_max_size(ggml_backend_buffer_type_t type) {
    (void)type;
    return opencl.info.max_buffer_bytes;
}

static bool is_host(ggml_backend_buffer_type_t type) {
    (void)type;
    return opencl.shares_memory;
}

struct ggml_backend_buffer_type buffer_type = {.iface = {.get_name = get_name,
                                                         .alloc_buffer = alloc_buffer,
                                                         .get_alignment = get_alignment,
                                                         .get_max_size = get_max_size,
                                                         .is_host = is_host}};
