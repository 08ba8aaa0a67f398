/* What the whole backend shares: one OpenCL device, and its in-order queue. */
#ifndef GGML_CLATTN_RUNTIME_H
#define GGML_CLATTN_RUNTIME_H

#define CL_TARGET_OPENCL_VERSION 200 /* for SVM, which only a device that has it is asked for */

#include <clattn/clattn.h>
#include <ggml-backend-impl.h>
#include <pthread.h>

#define BACKEND_NAME "clattn"

typedef struct runtime {
    clattn_device *device;
    clattn_device_info info;
    cl_context context;
    cl_command_queue queue;
    bool shares_memory;   /* with ggml's CPU backend: both then work in the same buffers */
    long least_work;      /* the multiply-adds from which attention in shared memory is worth a launch */
    pthread_mutex_t lock; /* of the plans and kernels, which every thread's backend uses */
} runtime;

extern runtime opencl;

/* Says why if there is no device. */
bool open_runtime(void);

/* To standard error, since some of llama.cpp's programs silence ggml's log. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These say what failed. */
bool cl_ok(cl_int code, const char *what);
bool clattn_ok(clattn_status status, const clattn_error *error);

/* CLATTN_TYPE_DEFAULT if clattn has no such type. */
clattn_type type_of(const struct ggml_tensor *tensor);

/* The tensor that owns a view's memory. */
const struct ggml_tensor *root_of(const struct ggml_tensor *tensor);

float float_parameter(const struct ggml_tensor *op, int index);

#endif
