/* A small ICD loader, for machines that have a GPU's driver and nothing else of OpenCL. It follows the
 * extension cl_khr_icd: a driver lists its platforms, and each of its objects starts with a pointer to its
 * dispatch table. */
#include "CL/cl.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PLATFORMS = 32 };

static cl_platform_id platforms[MOST_PLATFORMS];
static cl_uint platform_count;

static void add_platform(cl_platform_id platform) {
    for (cl_uint n = 0; n < platform_count; n++)
        if (platforms[n] == platform)
            return;
    if (platform_count < MOST_PLATFORMS)
        platforms[platform_count++] = platform;
}

static void add_driver(const char *library, bool expected) {
    void *driver = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    void *(*find)(const char *) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
    if (!find) {
        if (expected)
            fprintf(stderr, "warning: the OpenCL driver %s does not load: %s\n", library, dlerror());
        return;
    }
    __typeof__(&clGetPlatformIDs) list = find("clIcdGetPlatformIDsKHR");
    cl_platform_id found[MOST_PLATFORMS];
    cl_uint count = 0;
    cl_int status = list ? list(0, NULL, &count) : CL_INVALID_OPERATION;
    count = count < MOST_PLATFORMS ? count : MOST_PLATFORMS;
    if (status == CL_SUCCESS && count > 0)
        status = list(count, found, NULL);
    if (status != CL_SUCCESS)
        fprintf(stderr, "warning: the OpenCL driver %s lists no platform: error %d\n", library, status);
    for (cl_uint n = 0; status == CL_SUCCESS && n < count; n++)
        add_platform(found[n]);
}

static void add_registered_driver(const char *icd_path) {
    char library[4096];
    FILE *file = fopen(icd_path, "r");
    if (!file)
        return;
    if (fscanf(file, " %4095[^\r\n]", library) == 1)
        add_driver(library, true);
    fclose(file);
}

static void add_drivers(void) {
    /* As for the system's loader, the variable names a folder or one .icd file. */
    const char *vendors = getenv("OCL_ICD_VENDORS");
    vendors = vendors && *vendors ? vendors : "/etc/OpenCL/vendors";
    const char *ending = strrchr(vendors, '.');
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s%s", vendors, ending && strcmp(ending, ".icd") == 0 ? "" : "/*.icd");
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    for (size_t n = 0; n < files.gl_pathc; n++)
        add_registered_driver(files.gl_pathv[n]);
    globfree(&files);

    /* Containers are given NVIDIA's driver without its .icd file. */
    add_driver("libnvidia-opencl.so.1", access("/dev/nvidiactl", F_OK) == 0);
}

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *ids, cl_uint *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_drivers);
    for (cl_uint n = 0; n < capacity && n < platform_count; n++)
        ids[n] = platforms[n];
    if (count)
        *count = platform_count;
    return CL_SUCCESS;
}

typedef void (*entry)(void);

static entry entry_of(const void *object, int slot) {
    return (*(const entry *const *)object)[slot];
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters and arguments bring their own */
#define FOR_STATUS(slot, name, object, parameters, arguments)                                                \
    cl_int name parameters {                                                                                 \
        return object ? ((__typeof__(&name))entry_of(object, slot))arguments : CL_INVALID_VALUE;             \
    }
#define FOR_OBJECT(slot, type, name, object, parameters, arguments)                                          \
    type name parameters {                                                                                   \
        return ((__typeof__(&name))entry_of(object, slot))arguments;                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#include "CL/calls.h"
