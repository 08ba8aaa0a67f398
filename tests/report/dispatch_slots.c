/* Compiles only if the loader of tools/hardware_report takes each call from its own dispatch slot. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include <stddef.h>

#define IS_AT(slot, name) _Static_assert(offsetof(cl_icd_dispatch, name) == (slot) * sizeof(void *), #name);
#define FOR_STATUS(slot, name, object, parameters, arguments) IS_AT(slot, name)
#define FOR_OBJECT(slot, type, name, object, parameters, arguments) IS_AT(slot, name)
#include "../../tools/report/opencl/CL/calls.h"
