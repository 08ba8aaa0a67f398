/* An OpenCL driver that computes nothing. Its first platform is broken. Its second has the devices whose
 * names appear in the environment variable MOCK_DEVICES, which is read at every call. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CL_DEVICE_TOPOLOGY_AMD 0x4037
#define EXPORTED __attribute__((visibility("default")))

/* The loader requires every object to start with its driver's table. */
static const cl_icd_dispatch dispatch;

struct _cl_platform_id {
    const cl_icd_dispatch *dispatch;
    const char *name;
    bool broken;
};

struct _cl_device_id {
    const cl_icd_dispatch *dispatch;
    const char *name, *vendor;
    cl_device_type type;
    cl_bool unified_memory;
    cl_bool available;
    const char *extensions;
    cl_uchar bus;
};

struct _cl_context {
    const cl_icd_dispatch *dispatch;
};

struct _cl_command_queue {
    const cl_icd_dispatch *dispatch;
};

static struct _cl_platform_id platforms[] = {{&dispatch, "Shattered", true}, {&dispatch, "Pretend", false}};

#define OF_ROCM "cl_amd_device_attribute_query"

/* Worst first, so that taking the first device is never right by accident. */
static struct _cl_device_id devices[] = {
    {&dispatch, "Offline", "NVIDIA Corporation", CL_DEVICE_TYPE_GPU, CL_FALSE, CL_FALSE, "", 0},
    {&dispatch, "llvmpipe", "Mesa", CL_DEVICE_TYPE_CPU, CL_TRUE, CL_TRUE, "", 0},
    {&dispatch, "Xeon", "Intel(R) Corporation", CL_DEVICE_TYPE_CPU, CL_TRUE, CL_TRUE, "", 0},
    {&dispatch, "Fabric", "Acme", CL_DEVICE_TYPE_ACCELERATOR, CL_FALSE, CL_TRUE, "", 0},
    {&dispatch, "Iris", "Intel(R) Corporation", CL_DEVICE_TYPE_GPU, CL_TRUE, CL_TRUE, "", 0},
    {&dispatch, "Radeon", "Advanced Micro Devices, Inc.", CL_DEVICE_TYPE_GPU, CL_FALSE, CL_TRUE, "", 0},
    {&dispatch, "GeForce", "NVIDIA Corporation", CL_DEVICE_TYPE_GPU, CL_FALSE, CL_TRUE, "", 0},
    /* A card and an APU, each under Rusticl and then under ROCm. The older Rusticl gives no address. */
    {&dispatch, "navi31", "AMD", CL_DEVICE_TYPE_GPU, CL_FALSE, CL_TRUE, "", 0},
    {&dispatch, "gfx1100", "Advanced Micro Devices, Inc.", CL_DEVICE_TYPE_GPU, CL_FALSE, CL_TRUE, OF_ROCM, 3},
    {&dispatch, "phoenix", "AMD", CL_DEVICE_TYPE_GPU, CL_FALSE, CL_TRUE, "cl_khr_pci_bus_info", 0xc1},
    {&dispatch, "gfx1103", "Advanced Micro Devices, Inc.", CL_DEVICE_TYPE_GPU, CL_TRUE, CL_TRUE, OF_ROCM,
     0xc1},
};

/* Where the answer to a clGet...Info call goes. */
typedef struct reply {
    size_t capacity;
    void *value;
    size_t *needed;
} reply;

static cl_int answer(reply to, const void *value, size_t size) {
    if (to.needed)
        *to.needed = size;
    if (to.value && to.capacity < size)
        return CL_INVALID_VALUE;
    if (to.value)
        memcpy(to.value, value, size);
    return CL_SUCCESS;
}

static cl_int answer_text(reply to, const char *text) {
    return answer(to, text, strlen(text) + 1);
}

#define ANSWER(to, type, value) answer(to, &(type){value}, sizeof(type))

static cl_int get_platforms(cl_uint capacity, cl_platform_id *ids, cl_uint *count) {
    const cl_uint total = sizeof platforms / sizeof platforms[0];
    for (cl_uint n = 0; ids && n < capacity && n < total; n++)
        ids[n] = &platforms[n];
    if (count)
        *count = total;
    return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info name, size_t capacity, void *value,
                                size_t *needed) {
    const reply to = {capacity, value, needed};
    switch (name) {
    case CL_PLATFORM_EXTENSIONS:
        return answer_text(to, "cl_khr_icd");
    case CL_PLATFORM_VERSION:
        return answer_text(to, "OpenCL 1.2 mock");
    default:
        return answer_text(to, platform->name);
    }
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *ids,
                          cl_uint *count) {
    if (platform->broken)
        return CL_OUT_OF_HOST_MEMORY;
    const char *present = getenv("MOCK_DEVICES");
    cl_uint found = 0;
    for (size_t n = 0; present && n < sizeof devices / sizeof devices[0]; n++) {
        if (!(devices[n].type & type) || !strstr(present, devices[n].name))
            continue;
        if (ids && found < capacity)
            ids[found] = &devices[n];
        found++;
    }
    if (count)
        *count = found;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int get_device_info(cl_device_id device, cl_device_info name, size_t capacity, void *value,
                              size_t *needed) {
    const reply to = {capacity, value, needed};
    switch (name) {
    case CL_DEVICE_NAME:
        return answer_text(to, device->name);
    case CL_DEVICE_VENDOR:
        return answer_text(to, device->vendor);
    case CL_DRIVER_VERSION:
        return answer_text(to, "1.0");
    case CL_DEVICE_VERSION:
        return answer_text(to, "OpenCL 1.2 mock");
    case CL_DEVICE_EXTENSIONS:
        return answer_text(to, device->extensions);
    case CL_DEVICE_PCI_BUS_INFO_KHR:
        return answer(to, &(cl_device_pci_bus_info_khr){.pci_bus = device->bus},
                      sizeof(cl_device_pci_bus_info_khr));
    case CL_DEVICE_TOPOLOGY_AMD:
        return answer(to, (cl_uchar[24]){1, [21] = device->bus}, 24);
    case CL_DEVICE_PLATFORM:
        return ANSWER(to, cl_platform_id, &platforms[1]);
    case CL_DEVICE_TYPE:
        return ANSWER(to, cl_device_type, device->type);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return ANSWER(to, cl_bool, device->unified_memory);
    case CL_DEVICE_AVAILABLE:
        return ANSWER(to, cl_bool, device->available);
    case CL_DEVICE_COMPILER_AVAILABLE:
        return ANSWER(to, cl_bool, CL_TRUE);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
        return ANSWER(to, cl_uint, 8);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return ANSWER(to, size_t, 256);
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return ANSWER(to, cl_ulong, 1U << 15);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return ANSWER(to, cl_ulong, 1ULL << 30);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return ANSWER(to, cl_ulong, 1ULL << 33);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *), void *user,
                                 cl_int *status) {
    static struct _cl_context context = {&dispatch};
    if (status)
        *status = CL_SUCCESS;
    return &context;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *status) {
    static struct _cl_command_queue queue = {&dispatch};
    if (status)
        *status = CL_SUCCESS;
    return &queue;
}

/* The objects are static, so retaining, releasing and finishing have nothing to do. */
static cl_int accept_device(cl_device_id device) {
    return CL_SUCCESS;
}

static cl_int accept_context(cl_context context) {
    return CL_SUCCESS;
}

static cl_int accept_queue(cl_command_queue queue) {
    return CL_SUCCESS;
}

static const cl_icd_dispatch dispatch = {
    .clGetPlatformInfo = get_platform_info,
    .clGetDeviceIDs = get_devices,
    .clGetDeviceInfo = get_device_info,
    .clRetainDevice = accept_device,
    .clReleaseDevice = accept_device,
    .clCreateContext = create_context,
    .clRetainContext = accept_context,
    .clReleaseContext = accept_context,
    .clCreateCommandQueue = create_queue,
    .clReleaseCommandQueue = accept_queue,
    .clFinish = accept_queue,
};

/* The loader's way in. ISO C has no cast from a function to `void *`, hence the union. */
EXPORTED void *clGetExtensionFunctionAddress(const char *name) {
    union {
        void *address;
        __typeof__(get_platforms) *get_platforms;
        __typeof__(get_platform_info) *get_platform_info;
    } function = {NULL};
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        function.get_platforms = get_platforms;
    if (strcmp(name, "clGetPlatformInfo") == 0)
        function.get_platform_info = get_platform_info;
    return function.address;
}
