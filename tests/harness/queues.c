#include "harness/queues.h"

#include "harness/checks.h"

cl_command_queue out_of_order_queue(cl_context context, cl_device_id id) {
    cl_int status = CL_SUCCESS;
    cl_command_queue queue =
        clCreateCommandQueue(context, id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status);
    if (status == CL_INVALID_QUEUE_PROPERTIES) {
        print_message("This device has no out-of-order queues: testing one that is in order.\n");
        queue = clCreateCommandQueue(context, id, 0, &status);
    }
    assert_cl(status);
    return queue;
}

bool is_complete(cl_event event) {
    cl_int status = CL_COMPLETE;
    assert_cl(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status == CL_COMPLETE;
}
