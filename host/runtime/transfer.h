/* Bringing a call's host operands to the device, and its results back. */
#ifndef CLATTN_RUNTIME_TRANSFER_H
#define CLATTN_RUNTIME_TRANSFER_H

#include "host/args/call.h"
#include "host/runtime/chain.h"

/* A stretch of host memory with one buffer. Operands that overlap, like the parts of a fused QKV array,
 * share one: OpenCL does not allow two buffers over the same host bytes. */
typedef struct region {
    const unsigned char *begin, *end;
    const char *name;
    bool read, written;
    bool in_place; /* the buffer is over these very bytes, and no copy */
    cl_mem buffer;
} region;

typedef struct transfer {
    clattn_device *device;
    region regions[OPERAND_COUNT];
    int count;
    cl_mem scratch[OPERAND_COUNT];
    watch watch; /* of the copies and of the launches between them */
} transfer;

/* Gives each host or scratch operand of `c` a buffer. `t` has its device. end_transfer must follow. */
clattn_status begin_transfer(transfer *t, call *c, clattn_error *error);

/* Enqueues what makes the outputs appear on the host. `c` is the call as begin_transfer left it. */
clattn_status fetch_results(transfer *t, const call *c, clattn_error *error);

/* Waits for the device's queue, gives the buffers up, and says whether every command completed. */
clattn_status end_transfer(transfer *t, clattn_error *error);

#endif
