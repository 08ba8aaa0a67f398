/* Errors, element types, and the conventions of the whole interface:
 *
 * - A function that can fail returns a status. Its last argument, which may be NULL, receives a sentence that
 *   names the cause. The library never prints or aborts, and has no global state.
 * - A struct that starts with `size` may grow at its end in a later release. Set `size` to its sizeof, and
 *   zero every field that you do not use: zero selects the default. Other structs never change.
 * - An enum may gain values. Treat any status other than CLATTN_OK as a failure.
 * - Devices and plans may be used from several threads at once. Releasing NULL does nothing.
 */
#ifndef CLATTN_BASE_H
#define CLATTN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif

#define CLATTN_VERSION_MAJOR 0
#define CLATTN_VERSION_MINOR 2
#define CLATTN_VERSION_PATCH 0

#ifndef _WIN32
#define CLATTN_API __attribute__((visibility("default")))
#elif defined(CLATTN_EXPORTING) /* while the library itself is built */
#define CLATTN_API __declspec(dllexport)
#else
#define CLATTN_API
#endif

#ifdef __cplusplus
#define CLATTN_BEGIN_DECLS extern "C" {
#define CLATTN_END_DECLS }
#else
#define CLATTN_BEGIN_DECLS
#define CLATTN_END_DECLS
#endif

CLATTN_BEGIN_DECLS

/* The version of the library that is running, such as "0.2.0". */
CLATTN_API const char *clattn_version(void);

typedef enum clattn_status {
    CLATTN_OK = 0,
    CLATTN_INVALID_ARGUMENT = 1,
    CLATTN_UNSUPPORTED = 2, /* valid, but not with this kernel or on this device */
    CLATTN_TOO_LARGE = 3,   /* more than the device can hold */
    CLATTN_NO_DEVICE = 4,   /* the machine has no usable OpenCL device */
    CLATTN_OUT_OF_MEMORY = 5,
    CLATTN_BUILD_FAILED = 6, /* the driver's compiler refused a kernel */
    CLATTN_WRONG_RESULT = 7, /* a kernel disagrees with the host's computation */
    CLATTN_OPENCL_FAILED = 8,
    CLATTN_IO_FAILED = 9,
    CLATTN_STOPPED = 10 /* the caller cancelled the call through clattn_args.stop */
} clattn_status;

typedef struct clattn_error {
    clattn_status status;
    char message[1020];
} clattn_error;

/* How elements are stored. Scores, the softmax and sums are computed in float32 for every type. */
typedef enum clattn_type {
    CLATTN_TYPE_DEFAULT = 0,
    CLATTN_F32 = 1,
    CLATTN_F16 = 2,
    CLATTN_BF16 = 3,
    /* For K and V only: ggml's blocks of 32 elements, bit for bit. Head sizes must be multiples of 32. */
    CLATTN_Q8_0 = 4,
    CLATTN_Q4_0 = 5,
    CLATTN_Q4_1 = 6,
    CLATTN_Q5_0 = 7,
    CLATTN_Q5_1 = 8,
    CLATTN_IQ4_NL = 9,
    /* For K and V only: PyTorch's float8_e4m3fn, which goes with k_scale and v_scale. */
    CLATTN_F8_E4M3 = 10
} clattn_type;

/* The name in lower case, such as "bf16" or "q8_0"; NULL for a value that is no type. */
CLATTN_API const char *clattn_type_name(clattn_type type);

/* The size in bytes of `count` consecutive elements, in whole blocks. Returns 0 for an unknown type. */
CLATTN_API size_t clattn_type_bytes(clattn_type type, size_t count);

/* These convert arrays in host memory. Floating-point types round to nearest, with ties to even, and f8_e4m3
 * saturates at 448. ggml's types are converted in whole blocks, as ggml does it. */
CLATTN_API clattn_status clattn_from_floats(clattn_type type, const float *floats, size_t count,
                                            void *elements, clattn_error *error);
CLATTN_API clattn_status clattn_to_floats(clattn_type type, const void *elements, size_t count, float *floats,
                                          clattn_error *error);

CLATTN_END_DECLS

#endif
