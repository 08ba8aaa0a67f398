/* What ggml finds when it loads the library: a registry with one device. */
#include <string.h>

#include "backend.h"
#include "buffer.h"

static const char *get_name(ggml_backend_dev_t device) {
    (void)device;
    return BACKEND_NAME;
}

static const char *get_description(ggml_backend_dev_t device) {
    (void)device;
    return opencl.info.name;
}

/* OpenCL does not say how much is free. */
static void get_memory(ggml_backend_dev_t device, size_t *free, size_t *total) {
    (void)device;
    *free = *total = opencl.info.global_bytes;
}

/* Even on a CPU, since llama.cpp gives a layer's cache to no other type of device. */
static enum ggml_backend_dev_type get_type(ggml_backend_dev_t device) {
    (void)device;
    return GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void get_props(ggml_backend_dev_t device, struct ggml_backend_dev_props *props) {
    *props = (struct ggml_backend_dev_props){.name = get_name(device),
                                             .description = get_description(device),
                                             .type = get_type(device),
                                             .caps.host_buffer = opencl.shares_memory};
#ifdef HAS_MMAP_SUPPORT
    props->caps.mmap_support = true; /* since the weights stay on the CPU */
#endif
    get_memory(device, &props->memory_free, &props->memory_total);
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t device) {
    (void)device;
    return &buffer_type;
}

/* llama.cpp keeps the CPU's activations in this. Attention then reads and writes them where they lie. */
static ggml_backend_buffer_type_t get_host_buffer_type(ggml_backend_dev_t device) {
    return opencl.shares_memory ? get_buffer_type(device) : NULL;
}

static bool supports_buft(ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
    return type == get_buffer_type(device);
}

static struct ggml_backend_device the_device = {.iface = {.get_name = get_name,
                                                          .get_description = get_description,
                                                          .get_memory = get_memory,
                                                          .get_type = get_type,
                                                          .get_props = get_props,
                                                          .init_backend = init_backend,
                                                          .get_buffer_type = get_buffer_type,
                                                          .get_host_buffer_type = get_host_buffer_type,
                                                          .supports_op = supports_op,
                                                          .supports_buft = supports_buft,
                                                          .offload_op = offload_op}};

static const char *get_registry_name(ggml_backend_reg_t registry) {
    (void)registry;
    return BACKEND_NAME;
}

static size_t get_device_count(ggml_backend_reg_t registry) {
    (void)registry;
    return buffer_type.device ? 1 : 0;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t registry, size_t index) {
    (void)registry, (void)index;
    return &the_device;
}

static void *get_proc_address(ggml_backend_reg_t registry, const char *name) {
    (void)registry;
    return strcmp(name, SET_THREADS) == 0 ? __extension__(void *) set_threads : NULL;
}

static struct ggml_backend_reg the_registry = {.api_version = GGML_BACKEND_API_VERSION,
                                               .iface = {.get_name = get_registry_name,
                                                         .get_device_count = get_device_count,
                                                         .get_device = get_device,
                                                         .get_proc_address = get_proc_address}};

static void open_device(void) {
    the_device.reg = &the_registry;
    buffer_type.device = open_runtime() ? &the_device : NULL;
}

__attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init(void);

ggml_backend_reg_t ggml_backend_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_device);
    return &the_registry;
}
