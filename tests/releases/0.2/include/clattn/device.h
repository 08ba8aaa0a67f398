/* Choosing a device. A device also provides a queue and a pool of buffers, for programs that have no OpenCL
 * code of their own. */
#ifndef CLATTN_DEVICE_H
#define CLATTN_DEVICE_H

#include <clattn/base.h>

CLATTN_BEGIN_DECLS

typedef struct clattn_device clattn_device;

typedef enum clattn_log_level {
    CLATTN_LOG_WARNING = 1, /* a platform was skipped, a kernel was rejected, a file was unusable */
    CLATTN_LOG_INFO = 2     /* what was chosen, compiled or loaded */
} clattn_log_level;

/* Called on the thread that called the library. */
typedef void (*clattn_log_fn)(void *user, clattn_log_level level, const char *message);

typedef struct clattn_device_options {
    size_t size;

    /* Selects a device. Letter case does not matter.
     *     "0", "1", ...              an index into clattn_device_list
     *     "gpu", "cpu", "discrete", "integrated", "accelerator"
     *     "amd", "intel", "nvidia"   a vendor
     *     anything else              part of the name of the device, its vendor or its platform
     * Among the matches, a discrete GPU is preferred, then an integrated GPU, then a CPU. Among devices of
     * one kind, one with a matrix unit is preferred. NULL or "" uses the environment variable CLATTN_DEVICE.
     * If that is not set either, every device matches. */
    const char *selector;

    /* Instead of a selector, you may give a device, and optionally your own context that contains it. The
     * library retains both. */
    cl_context context;
    cl_device_id id;

    /* The folder for compiled kernels and the tuning file. NULL selects $XDG_CACHE_HOME/clattn if that
     * variable is set, and otherwise ~/.cache/clattn (on Windows, %LOCALAPPDATA%\clattn). With "", no file is
     * read or written. */
    const char *cache_dir;

    clattn_log_fn log;
    void *log_user;
} clattn_device_options;

/* `options` may be NULL. A selector that matches no device returns CLATTN_INVALID_ARGUMENT. */
CLATTN_API clattn_status clattn_device_create(const clattn_device_options *options, clattn_device **device,
                                              clattn_error *error);

/* Plans keep their device alive, so the two may be released in either order. */
CLATTN_API void clattn_device_release(clattn_device *device);

/* The device's OpenCL objects, valid as long as the device is. The queue is the library's own in-order
 * queue. */
CLATTN_API cl_device_id clattn_device_id(const clattn_device *device);
CLATTN_API cl_context clattn_device_context(const clattn_device *device);
CLATTN_API cl_command_queue clattn_device_queue(const clattn_device *device);

/* Lists the usable devices of every working platform. `count` receives their number, and `ids` receives the
 * first `capacity` of them. If there is none, it returns CLATTN_NO_DEVICE, and the message says what to
 * install. */
CLATTN_API clattn_status clattn_device_list(cl_device_id *ids, size_t capacity, size_t *count,
                                            clattn_error *error);

typedef enum clattn_device_kind {
    CLATTN_DISCRETE_GPU = 1,
    CLATTN_INTEGRATED_GPU = 2,
    CLATTN_ACCELERATOR = 3,
    CLATTN_CPU = 4
} clattn_device_kind;

typedef struct clattn_device_info {
    size_t size;
    char name[128];
    char vendor[128];
    char platform[128];
    char driver[128];      /* the driver's version */
    char architecture[32]; /* such as "sm_90", "gfx1100" or "zen4"; empty if unknown */
    char matrix_unit[32];  /* such as "cdna" for the kernel "mma:cdna"; empty if there is none */
    clattn_device_kind kind;
    int32_t compute_units;
    int32_t vector_width;   /* floats in one SIMD register of a CPU */
    int32_t subgroup_size;  /* the subgroup size that the kernels use; 0 if they use none */
    int32_t max_group_size; /* the most work-items in a work-group */
    bool shares_host_memory;
    uint64_t local_bytes;
    uint64_t global_bytes;
    uint64_t max_buffer_bytes;
} clattn_device_info;

/* Fills `info`. Set info->size first. */
CLATTN_API clattn_status clattn_device_describe(cl_device_id id, clattn_device_info *info,
                                                clattn_error *error);

/* Takes a buffer of at least `bytes` bytes from the device's pool. Its contents are undefined. Earlier work
 * on the device's own queue may still be using it, so finish that queue before you use the buffer on another
 * queue. */
CLATTN_API clattn_status clattn_buffer_acquire(clattn_device *device, uint64_t bytes, cl_mem *buffer,
                                               clattn_error *error);

/* Returns a buffer to the pool. Any work that uses it must have finished, or be on the device's own queue. */
CLATTN_API void clattn_buffer_recycle(clattn_device *device, cl_mem buffer);

/* Frees the pool's idle buffers. */
CLATTN_API void clattn_buffer_trim(clattn_device *device);

CLATTN_END_DECLS

#endif
