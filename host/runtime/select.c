#include "host/runtime/select.h"

#include <stdlib.h>

#include "host/core/text.h"
#include "host/os/os.h"
#include "host/runtime/pocl_cache.h"
#include "host/runtime/probe.h"

enum { MOST_PLATFORMS = 32, MOST_DEVICES = 128 };

typedef struct device_list {
    cl_device_id ids[MOST_DEVICES];
    size_t count;
    char skipped[640]; /* the last platform or device that was, and why, as a clause for a message */
    bool has_cure;     /* that clause says what to do */
} device_list;

static void skip(device_list *list, const logger *log, const char *what, const char *platform,
                 const clattn_error *why) {
    log_line(log, CLATTN_LOG_WARNING, "skipping %s %s: %s", what, platform, why->message);
    if (list->has_cure)
        return;
    *list->skipped = 0;
    append_text(list->skipped, sizeof list->skipped, "; %s %s was skipped: %s", what, platform, why->message);
}

static void add_platform(cl_platform_id platform, const logger *log, device_list *list) {
    char name[128];
    platform_name(platform, name, sizeof name, NULL);
    cl_device_id ids[MOST_DEVICES];
    cl_uint count = 0;
    clattn_error why;
    const cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count);
    if (code == CL_DEVICE_NOT_FOUND) {
        if (is_pocl_platform(name) && check_pocl_cache(&why) == CLATTN_IO_FAILED) {
            skip(list, log, "the platform", name, &why);
            list->has_cure = true;
        }
        return;
    }
    if (opencl_status(code, "clGetDeviceIDs", &why) != CLATTN_OK) {
        skip(list, log, "the platform", name, &why);
        return;
    }
    for (cl_uint n = 0; n < count && n < MOST_DEVICES && list->count < MOST_DEVICES; n++) {
        target t;
        if (check_usable(ids[n], &why) == CLATTN_OK && probe_device(ids[n], &t, &why) == CLATTN_OK)
            list->ids[list->count++] = ids[n];
        else
            skip(list, log, "a device of the platform", name, &why);
    }
}

static clattn_status add_platforms(const logger *log, device_list *list, cl_uint *count,
                                   clattn_error *error) {
    cl_platform_id platforms[MOST_PLATFORMS];
    const cl_int code = clGetPlatformIDs(MOST_PLATFORMS, platforms, count);
    if (is_shortage(code))
        return opencl_status(code, "clGetPlatformIDs", error);
    if (code != CL_SUCCESS)
        *count = 0;
    for (cl_uint n = 0; n < *count && n < MOST_PLATFORMS; n++)
        add_platform(platforms[n], log, list);
    return CLATTN_OK;
}

static clattn_status list_devices(const logger *log, device_list *list, clattn_error *error) {
    cl_uint count = 0;
    *list = (device_list){0};
    os_signals handlers;
    os_save_signals(&handlers); /* the drivers load now */
    const clattn_status status = add_platforms(log, list, &count, error);
    os_restore_signals(&handlers);
    TRY(status);
    if (list->count == 0 && list->has_cure)
        return FAIL(error, CLATTN_NO_DEVICE, "found no usable OpenCL device%s", list->skipped);
    if (list->count == 0)
        return FAIL(error, CLATTN_NO_DEVICE,
                    "found no usable OpenCL device (%u platforms%s). Install a driver: on Debian or Ubuntu, "
                    "pocl-opencl-icd for the CPU, intel-opencl-icd for an Intel GPU, rocm-opencl-icd for an "
                    "AMD GPU, or NVIDIA's own driver with nvidia-opencl-icd",
                    count, list->skipped);
    return CLATTN_OK;
}

clattn_status list_device_ids(cl_device_id *ids, size_t capacity, size_t *count, clattn_error *error) {
    device_list list;
    TRY(list_devices(&(logger){0}, &list, error));
    for (size_t n = 0; n < list.count && n < capacity; n++)
        ids[n] = list.ids[n];
    *count = list.count;
    return CLATTN_OK;
}

bool selector_matches(const char *selector, size_t index, const clattn_device_info *info) {
    static const struct {
        const char *word;
        clattn_device_kind first, last;
    } kinds[] = {
        {"gpu", CLATTN_DISCRETE_GPU, CLATTN_INTEGRATED_GPU},
        {"discrete", CLATTN_DISCRETE_GPU, CLATTN_DISCRETE_GPU},
        {"integrated", CLATTN_INTEGRATED_GPU, CLATTN_INTEGRATED_GPU},
        {"accelerator", CLATTN_ACCELERATOR, CLATTN_ACCELERATOR},
        {"cpu", CLATTN_CPU, CLATTN_CPU},
    };
    for (size_t n = 0; n < LENGTH_OF(kinds); n++)
        if (equal_ignoring_case(selector, kinds[n].word))
            return info->kind >= kinds[n].first && info->kind <= kinds[n].last;

    /* Longer numbers are parts of names, such as 4090. */
    int number = 0;
    const char *rest = selector;
    if (read_count(&rest, &number) && !*rest && number < MOST_DEVICES)
        return (size_t)number == index;

    if (equal_ignoring_case(selector, "amd") &&
        contains_ignoring_case(info->vendor, "Advanced Micro Devices"))
        return true;
    if (equal_ignoring_case(selector, "pocl") && is_pocl(info))
        return true;
    return contains_ignoring_case(info->vendor, selector) || contains_ignoring_case(info->name, selector) ||
           contains_ignoring_case(info->platform, selector);
}

/* Of two drivers for one card, only the vendor's own reaches the matrix unit and the subgroups. They need not
 * agree on whether the card is integrated. Compute units are comparable within one vendor only. Otherwise the
 * earlier device stays. */
static bool is_better(const target *a, const target *b) {
    const bool a_native = a->dialect != DIALECT_STANDARD, b_native = b->dialect != DIALECT_STANDARD;
    if (a->card && a->card == b->card && a_native != b_native)
        return a_native;
    if (is_llvmpipe(&a->info) != is_llvmpipe(&b->info))
        return is_llvmpipe(&b->info);
    if (a->info.kind != b->info.kind)
        return a->info.kind < b->info.kind;
    if (!*a->info.matrix_unit != !*b->info.matrix_unit)
        return *a->info.matrix_unit;
    return equal_ignoring_case(a->info.vendor, b->info.vendor) &&
           a->info.compute_units > b->info.compute_units;
}

/* `source` says where the selector came from. */
static clattn_status select_by(const char *source, const char *selector, const logger *log, cl_device_id *id,
                               clattn_error *error) {
    device_list list;
    TRY(list_devices(log, &list, error));

    char names[512] = "";
    target best = {0};
    *id = NULL;
    for (size_t n = 0; n < list.count; n++) {
        target t;
        TRY(probe_device(list.ids[n], &t, error));
        append_text(names, sizeof names, "%s%zu is %s", n ? ", " : "", n, t.info.name);
        if ((!selector || selector_matches(selector, n, &t.info)) && (!*id || is_better(&t, &best))) {
            *id = list.ids[n];
            best = t;
        }
    }
    return *id ? CLATTN_OK
               : INVALID(error, "%s '%.100s' matches no device: %s%s", source, selector ? selector : "",
                         names, list.skipped);
}

clattn_status select_device(const char *selector, const logger *log, cl_device_id *id, clattn_error *error) {
    static const char variable[] = "CLATTN_DEVICE";
    if (selector && *selector)
        return select_by("device selector", selector, log, id, error);
    char *value = NULL;
    if (!os_environment(variable, &value))
        return NO_MEMORY(error);
    const clattn_status status = select_by(variable, value, log, id, error);
    free(value);
    return status;
}
