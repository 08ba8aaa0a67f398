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
    char *cache_dir; /* NULL if nothing is kept */
    buffer_pool pool;
};

void retain_device(clattn_device *device);

#endif
