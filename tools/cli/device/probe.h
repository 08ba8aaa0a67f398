/* The command line's own small kernels, which measure what a device can do. */
#ifndef CLI_PROBE_H
#define CLI_PROBE_H

#include "device/engine.h"

typedef struct probe {
    cl_command_queue queue;
    cl_kernel kernel;
    size_t group; /* probe_largest_group, or the kernel's own limit if that is less */
} probe;

/* The work-items in a group that keep the device busy: 1 on a CPU, whose lanes lie in vectors. */
size_t probe_largest_group(const clattn_device_info *info);

bool probe_build(const engine *on, const char *source, const char *options, cl_program *program, scope *owner,
                 clattn_error *error);

bool probe_create(const engine *on, cl_program program, const char *name, probe *made, scope *owner,
                  clattn_error *error);

/* `contents` may be NULL. */
bool probe_buffer(const engine *on, size_t bytes, void *contents, cl_mem *buffer, scope *owner,
                  clattn_error *error);

bool probe_set(const probe *kernel, cl_uint index, size_t size, const void *value, clattn_error *error);

/* Launches whole groups, and waits. */
bool probe_time(const probe *kernel, size_t items, double *seconds, clattn_error *error);

#endif
