#include "runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

runtime opencl = {.info.size = sizeof opencl.info, .least_work = 1 << 19, .lock = PTHREAD_MUTEX_INITIALIZER};

void say(const char *format, ...) {
    char line[2048];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(line, sizeof line, format, values);
    va_end(values);
    (void)fprintf(stderr, BACKEND_NAME ": %s\n", line);
}

bool cl_ok(cl_int code, const char *what) {
    if (code != CL_SUCCESS)
        say("%s failed with OpenCL's error %d", what, code);
    return code == CL_SUCCESS;
}

bool clattn_ok(clattn_status status, const clattn_error *error) {
    if (status != CLATTN_OK)
        say("%s", error->message);
    return status == CLATTN_OK;
}

static void relay_warning(void *user, clattn_log_level level, const char *message) {
    (void)user;
    if (level == CLATTN_LOG_WARNING)
        say("%s", message);
}

static bool can_share_memory(void) {
    cl_device_svm_capabilities svm = 0; /* which it stays under OpenCL 1.2 */
    clGetDeviceInfo(clattn_device_id(opencl.device), CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL);
    return opencl.info.kind == CLATTN_CPU && svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
}

/* Leaves `value` as it is if the variable is unset or empty. */
static bool read_variable(const char *name, long most, long *value) {
    const char *text = getenv(name);
    if (!text || !*text)
        return true;
    char *end = NULL;
    *value = strtol(text, &end, 10);
    if (!*end && *value >= 0 && *value <= most)
        return true;
    say("%s is '%s', but must be a whole number from 0 to %ld", name, text, most);
    return false;
}

bool open_runtime(void) {
    long separate = 0;
    if (!read_variable("GGML_CLATTN_SEPARATE_MEMORY", 1, &separate) ||
        !read_variable("GGML_CLATTN_LEAST_WORK", INT32_MAX, &opencl.least_work))
        return false;
    const clattn_device_options options = {
        .size = sizeof options, .cache_dir = getenv("GGML_CLATTN_CACHE_DIR"), .log = relay_warning};
    clattn_error error;
    if (!clattn_ok(clattn_device_create(&options, &opencl.device, &error), &error) ||
        !clattn_ok(clattn_device_describe(clattn_device_id(opencl.device), &opencl.info, &error), &error))
        return false;
    opencl.context = clattn_device_context(opencl.device);
    opencl.queue = clattn_device_queue(opencl.device);
    opencl.shares_memory = !separate && can_share_memory();
    return true;
}

/* The two libraries give their types the same names. */
clattn_type type_of(const struct ggml_tensor *tensor) {
    for (clattn_type type = CLATTN_F32; type <= CLATTN_IQ4_NL; type++)
        if (strcmp(clattn_type_name(type), ggml_type_name(tensor->type)) == 0)
            return type;
    return CLATTN_TYPE_DEFAULT;
}

const struct ggml_tensor *root_of(const struct ggml_tensor *tensor) {
    return tensor->view_src ? tensor->view_src : tensor;
}

float float_parameter(const struct ggml_tensor *op, int index) {
    float value = 0;
    memcpy(&value, &op->op_params[index], sizeof value);
    return value;
}
