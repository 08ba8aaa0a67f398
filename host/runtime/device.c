#include "host/runtime/device.h"

#include <stdlib.h>
#include <string.h>

#include "host/runtime/files.h"
#include "host/runtime/pocl_cache.h"
#include "host/runtime/probe.h"
#include "host/runtime/select.h"

static clattn_status find_cache_dir(const char *given, char **folder, clattn_error *error) {
    if (!given)
        return default_cache_folder(folder) ? CLATTN_OK : NO_MEMORY(error);
    if (!*given)
        return CLATTN_OK;
    *folder = strdup(given);
    return *folder ? CLATTN_OK : NO_MEMORY(error);
}

static clattn_status find_id(const clattn_device_options *options, const logger *log, cl_device_id *id,
                             clattn_error *error) {
    if (!options->context && !options->id)
        return select_device(options->selector, log, id, error);
    if (options->selector && *options->selector)
        return INVALID(error, "selector is given beside a context or an id: give only one");
    if (!options->id)
        return INVALID(error, "context is given without the id of one of its devices");
    *id = options->id;
    return check_usable(*id, error);
}

static clattn_status open_device(const clattn_device_options *options, clattn_device *device,
                                 clattn_error *error) {
    cl_device_id id = NULL;
    TRY(find_id(options, &device->log, &id, error));
    TRY(probe_device(id, &device->target, error));
    TRY(find_cache_dir(options->cache_dir, &device->cache_dir, error));
    /* A folder that the caller names may be shipped, so it has to be whole. */
    if (!options->cache_dir && is_pocl(&device->target.info))
        TRY(pocl_compiles_twice(&device->keeps_no_binaries, error));
    TRY(OPENCL(error, clRetainDevice, id));
    device->id = id;

    cl_int code = CL_SUCCESS;
    if (options->context) {
        TRY(OPENCL(error, clRetainContext, options->context));
        device->context = options->context;
    } else {
        device->context = clCreateContext(NULL, 1, &id, NULL, NULL, &code);
        TRY(opencl_status(code, "clCreateContext", error));
    }
    device->queue = clCreateCommandQueue(device->context, id, 0, &code);
    if (code == CL_INVALID_DEVICE)
        return INVALID(error, "id is not one of context's devices");
    return opencl_status(code, "clCreateCommandQueue", error);
}

clattn_status create_device(const clattn_device_options *options, clattn_device **device,
                            clattn_error *error) {
    clattn_device *created = malloc(sizeof *created);
    if (!created)
        return NO_MEMORY(error);
    *created = (clattn_device){.references = 1, .log = {options->log, options->log_user}};
    os_mutex_init(&created->pool.lock);

    const clattn_status status = open_device(options, created, error);
    if (status != CLATTN_OK) {
        release_device(created);
        return status;
    }
    const clattn_device_info *info = &created->target.info;
    log_line(&created->log, CLATTN_LOG_INFO, "device: %s, on %s", info->name, info->platform);
    *device = created;
    return CLATTN_OK;
}

void retain_device(clattn_device *device) {
    atomic_add(&device->references, 1);
}

void release_device(clattn_device *device) {
    if (atomic_add(&device->references, -1) > 1)
        return;
    empty_pool(&device->pool);
    os_mutex_destroy(&device->pool.lock);
    if (device->queue)
        clReleaseCommandQueue(device->queue);
    if (device->context)
        clReleaseContext(device->context);
    if (device->id)
        clReleaseDevice(device->id);
    free(device->cache_dir);
    free(device);
}
