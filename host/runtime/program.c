#include "host/runtime/program.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/runtime/binary_cache.h"
#include "host/runtime/device.h"
#include "host/runtime/pocl_cache.h"
#include "host/runtime/probe.h"

static clattn_status report_build_failure(const clattn_device *device, const recipe *r, cl_program handle,
                                          clattn_error *error) {
    size_t bytes = 0;
    clGetProgramBuildInfo(handle, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *text = calloc(bytes + 1, 1);
    if (!text)
        return NO_MEMORY(error);
    clGetProgramBuildInfo(handle, device->id, CL_PROGRAM_BUILD_LOG, bytes, text, NULL);
    log_line(&device->log, CLATTN_LOG_INFO, "the compiler's log for kernel %s, with options%s:\n%s", r->name,
             r->options, text);
    /* Warnings may come first, and fill the message. */
    const char *first = strstr(text, "error");
    while (first && first > text && first[-1] != '\n')
        first--;
    clattn_error why;
    if (!first && is_pocl(&device->target.info) && check_pocl_cache(&why) == CLATTN_IO_FAILED)
        first = why.message;
    describe_error(error, CLATTN_BUILD_FAILED, "kernel %s does not build: %s", r->name, first ? first : text);
    free(text);
    return CLATTN_BUILD_FAILED;
}

/* Builds a program that was just created with the result `code`, or releases it. */
static clattn_status build(const clattn_device *device, const recipe *r, cl_int code, cl_program *handle,
                           clattn_error *error) {
    TRY(opencl_status(code, "creating a program", error));
    code = clBuildProgram(*handle, 1, &device->id, r->options, NULL, NULL);
    const clattn_status status = code == CL_BUILD_PROGRAM_FAILURE
                                     ? report_build_failure(device, r, *handle, error)
                                     : opencl_status(code, "clBuildProgram", error);
    if (status != CLATTN_OK) {
        clReleaseProgram(*handle);
        *handle = NULL;
    }
    return status;
}

static clattn_status build_source(const clattn_device *device, const recipe *r, cl_program *handle,
                                  clattn_error *error) {
    const char *parts[] = {r->source,
                           "\nINLINE bool mask_fn(int b, int h, int i, int p, int j, global const int *aux) "
                           "{ return (\n#line 1 \"mask_fn\"\n",
                           r->mask_fn, "\n); }\n"};
    cl_int code = CL_SUCCESS;
    *handle =
        clCreateProgramWithSource(device->context, r->mask_fn ? LENGTH_OF(parts) : 1, parts, NULL, &code);
    return build(device, r, code, handle, error);
}

/* In place of a binary that the driver's own cache has. */
static const unsigned char no_binary[1];

static clattn_status load_program(const clattn_device *device, const recipe *r, cache_entry *entry,
                                  program *p, clattn_error *error) {
    if (entry->verdict == FOUND_WRONG)
        return FAIL(error, CLATTN_WRONG_RESULT, "%.*s (remembered from an earlier check)", (int)entry->bytes,
                    (const char *)entry->payload);
    const bool has_binary = entry->bytes != sizeof no_binary;
    p->cached = has_binary || device->keeps_no_binaries;
    if (!p->cached || device->compiles_nothing)
        return CLATTN_OK;
    if (!has_binary) {
        p->cached = build_source(device, r, &p->handle, NULL) == CLATTN_OK;
    } else {
        cl_int code = CL_SUCCESS;
        p->handle = clCreateProgramWithBinary(device->context, 1, &device->id, &entry->bytes, &entry->payload,
                                              NULL, &code);
        p->cached = build(device, r, code, &p->handle, NULL) == CLATTN_OK;
    }
    p->checked = p->cached && entry->verdict == FOUND_CORRECT;
    return CLATTN_OK;
}

clattn_status obtain_program(const clattn_device *device, const recipe *r, program *p, clattn_error *error) {
    *p = (program){.group_limit = item_limit(&device->target)};
    TRY(check_options(r, error));
    cache_entry entry;
    if (load_cache_entry(device, r, &entry)) {
        const clattn_status status = load_program(device, r, &entry, p, error);
        free(entry.storage);
        if (status != CLATTN_OK || p->cached)
            return status;
    }
    if (device->compiles_nothing)
        return CLATTN_OK;
    log_line(&device->log, CLATTN_LOG_INFO, "compiling kernel %s", r->name);
    return build_source(device, r, &p->handle, error);
}

clattn_status create_kernel(const clattn_device *device, program *p, const char *name, cl_kernel *kernel,
                            clattn_error *error) {
    cl_int code = CL_SUCCESS;
    *kernel = clCreateKernel(p->handle, name, &code);
    TRY(opencl_status(code, "clCreateKernel", error));
    /* NVIDIA's compiler fits a kernel to the size that it requires, and its driver answers 256 for all. */
    if (device->target.dialect == DIALECT_NVIDIA)
        return CLATTN_OK;
    size_t limit = 0;
    code =
        clGetKernelWorkGroupInfo(*kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
    if (limit && limit < (size_t)p->group_limit)
        p->group_limit = (int)limit;
    return unless_refused(code, "clGetKernelWorkGroupInfo", error);
}

clattn_status check_group_limit(const clattn_device *device, const recipe *r, const program *p,
                                clattn_error *error) {
    if (r->items <= p->group_limit)
        return CLATTN_OK;
    remember_unchecked(device, r, p); /* so that the next process finds this out without compiling */
    return FAIL(error, CLATTN_UNSUPPORTED,
                "kernel %s needs %d work-items with these tiles, but the driver allows it only %d", r->name,
                r->items, p->group_limit);
}

/* A program lists one binary for each device of its context, which may be an engine's with several. */
static void save_binary(const clattn_device *device, const recipe *r, cl_program handle, verdict found) {
    if (device->keeps_no_binaries) {
        save_cache_entry(device, r,
                         &(cache_entry){.verdict = found, .payload = no_binary, .bytes = sizeof no_binary});
        return;
    }
    enum { MOST_DEVICES = 64 };
    cl_device_id ids[MOST_DEVICES] = {0};
    size_t sizes[MOST_DEVICES] = {0}, listed = 0;
    if (!device->cache_dir ||
        clGetProgramInfo(handle, CL_PROGRAM_DEVICES, sizeof ids, ids, &listed) != CL_SUCCESS)
        return;
    const size_t count = listed / sizeof(cl_device_id);
    size_t own = 0;
    while (own < count && ids[own] != device->id)
        own++;
    if (own == count ||
        clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL) != CL_SUCCESS ||
        !sizes[own])
        return;

    unsigned char *binaries[MOST_DEVICES] = {0};
    binaries[own] = malloc(sizes[own]);
    if (binaries[own] &&
        clGetProgramInfo(handle, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL) == CL_SUCCESS)
        save_cache_entry(device, r,
                         &(cache_entry){.verdict = found, .payload = binaries[own], .bytes = sizes[own]});
    free(binaries[own]);
}

void remember_unchecked(const clattn_device *device, const recipe *r, const program *p) {
    if (!p->cached)
        save_binary(device, r, p->handle, NOT_CHECKED);
}

clattn_status remember_check(const clattn_device *device, const recipe *r, const program *p,
                             clattn_status outcome, const clattn_error *why, clattn_error *error) {
    if (outcome == CLATTN_OK) {
        save_binary(device, r, p->handle, FOUND_CORRECT);
        return CLATTN_OK;
    }
    char message[sizeof why->message] = "";
    append_text(message, sizeof message, "kernel %s %s: %s", r->name,
                outcome == CLATTN_WRONG_RESULT ? "fails its check on this device" : "could not be checked",
                why->message);
    if (outcome == CLATTN_WRONG_RESULT)
        save_cache_entry(device, r,
                         &(cache_entry){.verdict = FOUND_WRONG,
                                        .payload = (const unsigned char *)message,
                                        .bytes = strlen(message)});
    return FAIL(error, outcome, "%s", message);
}
