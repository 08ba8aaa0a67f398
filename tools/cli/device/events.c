#include "device/events.h"

static bool has_completed(cl_event event, clattn_error *error) {
    /* On Rusticl 22.3, clFinish does not wait for commands that were flushed earlier. A failure of this wait
     * shows in the status. */
    (void)clWaitForEvents(1, &event);
    cl_int status = CL_COMPLETE;
    return opencl_ok(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL),
                     "clGetEventInfo", error) &&
           (status >= CL_COMPLETE ||
            fail(error, CLATTN_OPENCL_FAILED, "a command on the device failed with OpenCL error %d", status));
}

bool finish_events(cl_command_queue queue, const cl_event *events, size_t count, clattn_error *error) {
    bool done = opencl_ok(clFinish(queue), "clFinish", error);
    for (size_t i = 0; i < count; i++)
        if (events[i]) {
            done = done && has_completed(events[i], error);
            clReleaseEvent(events[i]);
        }
    return done;
}
