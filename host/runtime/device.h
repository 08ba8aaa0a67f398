/* A device with its context, queue, cache folder and pool. */
#ifndef CLATTN_RUNTIME_DEVICE_H
#define CLATTN_RUNTIME_DEVICE_H

#include "host/families/target.h"
#include "host/runtime/log.h"
#include "host/runtime/pool.h"

struct clattn_device {
    atomic_count references;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    target target;
    logger log;
    char *cache_dir;        /* NULL if nothing is kept */
    bool keeps_no_binaries; /* the driver's own cache has them */
    buffer_pool pool;
    bool compiles_nothing; /* a stand-in, whose kernels have only their recipes: see rehearse_plan */
};

/* `options` is from read_sized. */
clattn_status create_device(const clattn_device_options *options, clattn_device **device,
                            clattn_error *error);

void retain_device(clattn_device *device);
void release_device(clattn_device *device);

#endif
