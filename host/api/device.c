#include <clattn/device.h>

#include "host/core/sized.h"
#include "host/runtime/buffer.h"
#include "host/runtime/probe.h"
#include "host/runtime/select.h"

clattn_status clattn_device_list(cl_device_id *ids, size_t capacity, size_t *count, clattn_error *error) {
    REQUIRE(count, error);
    *count = 0;
    if (capacity > 0)
        REQUIRE(ids, error);
    return list_device_ids(ids, capacity, count, error);
}

clattn_status clattn_device_describe(cl_device_id id, clattn_device_info *info, clattn_error *error) {
    REQUIRE(id, error);
    REQUIRE(info, error);
    target t;
    TRY(probe_device(id, &t, error));
    return write_sized("info", info, &t.info, sizeof t.info, error);
}

clattn_status clattn_device_create(const clattn_device_options *options, clattn_device **device,
                                   clattn_error *error) {
    REQUIRE(device, error);
    *device = NULL;
    clattn_device_options own;
    TRY(read_sized("options", options, &own, sizeof own, error));
    return create_device(&own, device, error);
}

void clattn_device_release(clattn_device *device) {
    if (device)
        release_device(device);
}

cl_device_id clattn_device_id(const clattn_device *device) {
    return device ? device->id : NULL;
}

cl_context clattn_device_context(const clattn_device *device) {
    return device ? device->context : NULL;
}

cl_command_queue clattn_device_queue(const clattn_device *device) {
    return device ? device->queue : NULL;
}

clattn_status clattn_buffer_acquire(clattn_device *device, uint64_t bytes, cl_mem *buffer,
                                    clattn_error *error) {
    REQUIRE(buffer, error);
    *buffer = NULL;
    REQUIRE(device, error);
    return acquire_buffer(device, bytes, buffer, error);
}

void clattn_buffer_recycle(clattn_device *device, cl_mem buffer) {
    if (device)
        recycle_buffer(device, buffer);
}

void clattn_buffer_trim(clattn_device *device) {
    if (device)
        empty_pool(&device->pool);
}
