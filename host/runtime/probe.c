#include "host/runtime/probe.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"

/* From the vendors' extensions, which not every set of headers has. */
enum {
    COMPUTE_CAPABILITY_MAJOR_NV = 0x4000,
    COMPUTE_CAPABILITY_MINOR_NV = 0x4001,
    KERNEL_EXEC_TIMEOUT_NV = 0x4005,
    TOPOLOGY_AMD = 0x4037,
    BOARD_NAME_AMD = 0x4038,
    SUB_GROUP_SIZES_INTEL = 0x4108,
    PCI_BUS_INFO_KHR = 0x410F
};

/* Only for what no kernel can be planned without. */
#define QUERY(id, what, value, error)                                                                        \
    opencl_status(clGetDeviceInfo(id, what, sizeof(value), &(value), NULL), "the query " #what, error)

#define QUERY_OPTIONAL(id, what, value, error)                                                               \
    unless_refused(clGetDeviceInfo(id, what, sizeof(value), &(value), NULL), "clGetDeviceInfo", error)

/* Empty if the driver refuses. The caller frees `text`, also after a failure. */
static clattn_status query_text(cl_device_id id, cl_device_info what, char **text, clattn_error *error) {
    size_t bytes = 0;
    TRY(unless_refused(clGetDeviceInfo(id, what, 0, NULL, &bytes), "clGetDeviceInfo", error));
    *text = calloc(bytes + 1, 1);
    if (!*text)
        return NO_MEMORY(error);
    return unless_refused(clGetDeviceInfo(id, what, bytes, *text, NULL), "clGetDeviceInfo", error);
}

/* Fills `name`, cut to fit and without the spaces that some drivers pad with. */
static clattn_status query_name(cl_device_id id, cl_device_info what, char name[AT_LEAST(128)],
                                clattn_error *error) {
    char *text = NULL;
    const clattn_status status = query_text(id, what, &text, error);
    *name = 0;
    if (status == CLATTN_OK)
        append_text(name, 128, "%s", text + strspn(text, " "));
    for (size_t end = strlen(name); end > 0 && name[end - 1] == ' '; end--)
        name[end - 1] = 0;
    free(text);
    return status;
}

clattn_status platform_name(cl_platform_id platform, char *name, size_t capacity, clattn_error *error) {
    memset(name, 0, capacity);
    const cl_int code = clGetPlatformInfo(platform, CL_PLATFORM_NAME, capacity - 1, name, NULL);
    if (code != CL_SUCCESS)
        append_text(name, capacity, "(unnamed)");
    return unless_refused(code, "clGetPlatformInfo", error);
}

static clattn_status probe_limits(cl_device_id id, target *t, clattn_error *error) {
    clattn_device_info *info = &t->info;
    cl_device_type type = 0;
    cl_bool unified = CL_FALSE;
    cl_uint units = 0, width = 0;
    size_t group = 0, extents[16] = {0};
    TRY(QUERY(id, CL_DEVICE_TYPE, type, error));
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_MAX_COMPUTE_UNITS, units, error));
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, width, error));
    TRY(QUERY(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, group, error));
    TRY(QUERY(id, CL_DEVICE_LOCAL_MEM_SIZE, info->local_bytes, error));
    TRY(QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, info->global_bytes, error));
    TRY(QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, info->max_buffer_bytes, error));
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, extents, error));
    if (extents[0] && extents[0] < group)
        group = extents[0];
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_HOST_UNIFIED_MEMORY, unified, error)); /* deprecated since OpenCL 2.0 */
    info->shares_host_memory = unified;

    /* A simulator claims every type, and stands in for a GPU. */
    if (type & CL_DEVICE_TYPE_GPU)
        info->kind = info->shares_host_memory ? CLATTN_INTEGRATED_GPU : CLATTN_DISCRETE_GPU;
    else
        info->kind = type & CL_DEVICE_TYPE_CPU ? CLATTN_CPU : CLATTN_ACCELERATOR;
    t->runs_on_cpu = type & CL_DEVICE_TYPE_CPU;
    info->compute_units = units ? (int32_t)units : 1;
    /* Some builds of PoCL report 1 for Arm, though every such processor has NEON. */
    info->vector_width = HOST_IS_ARM64 && info->kind == CLATTN_CPU && width <= 1 ? 4 : (int32_t)width;
    info->max_group_size = group > INT32_MAX ? INT32_MAX : (int32_t)group;
    return CLATTN_OK;
}

static clattn_status probe_nvidia(cl_device_id id, target *t, clattn_error *error) {
    cl_uint major = 0, minor = 0;
    cl_bool timeout = CL_TRUE;
    TRY(QUERY_OPTIONAL(id, COMPUTE_CAPABILITY_MAJOR_NV, major, error));
    TRY(QUERY_OPTIONAL(id, COMPUTE_CAPABILITY_MINOR_NV, minor, error));
    TRY(QUERY_OPTIONAL(id, KERNEL_EXEC_TIMEOUT_NV, timeout, error));
    t->has_watchdog = timeout;
    if (major) {
        append_text(t->info.architecture, sizeof t->info.architecture, "sm_%u%u", major, minor);
        t->dialect = DIALECT_NVIDIA;
    }
    return CLATTN_OK;
}

/* AMD's name for a device is its architecture, such as "gfx90a:xnack-". */
static clattn_status probe_amd(cl_device_id id, target *t, clattn_error *error) {
    clattn_device_info *info = &t->info;
    append_text(info->architecture, sizeof info->architecture, "%.*s", (int)strcspn(info->name, ":"),
                info->name);
    t->dialect = DIALECT_AMD;
    char board[sizeof info->name];
    TRY(query_name(id, BOARD_NAME_AMD, board, error));
    if (*board) {
        *info->name = 0;
        append_text(info->name, sizeof info->name, "%s (%s)", board, info->architecture);
    }
    return CLATTN_OK;
}

static clattn_status probe_intel(cl_device_id id, target *t, int *lanes, clattn_error *error) {
    size_t sizes[16] = {0};
    bool has_8 = false, has_16 = false;
    TRY(QUERY_OPTIONAL(id, SUB_GROUP_SIZES_INTEL, sizes, error)); /* PoCL 7.1 offers it, and refuses */
    for (size_t n = 0; n < LENGTH_OF(sizes); n++) {
        has_8 |= sizes[n] == 8;
        has_16 |= sizes[n] == 16;
    }
    if (has_16)
        t->dialect = DIALECT_INTEL;
    *lanes = has_8 ? 8 : 16;
    return CLATTN_OK;
}

static clattn_status probe_dialect(cl_device_id id, const char *extensions, target *t, clattn_error *error) {
    int intel_lanes = 0;
    if (has_word(extensions, "cl_nv_device_attribute_query") &&
        has_word(extensions, "cl_nv_compiler_options"))
        TRY(probe_nvidia(id, t, error));
    else if (has_word(extensions, "cl_amd_device_attribute_query") && starts_with(t->info.name, "gfx"))
        TRY(probe_amd(id, t, error));
    else if (has_word(extensions, "cl_intel_subgroups") &&
             has_word(extensions, "cl_intel_required_subgroup_size"))
        TRY(probe_intel(id, t, &intel_lanes, error));
    infer_units(t, intel_lanes, has_word(extensions, "cl_intel_subgroup_matrix_multiply_accumulate"));
    return CLATTN_OK;
}

static clattn_status probe_card(cl_device_id id, const char *extensions, target *t, clattn_error *error) {
    struct {
        cl_uint domain, bus, device, function;
    } pci = {0};
    struct {
        cl_uint type;
        cl_uchar unused[17], bus, device, function;
    } amd = {0};
    if (has_word(extensions, "cl_khr_pci_bus_info"))
        TRY(QUERY_OPTIONAL(id, PCI_BUS_INFO_KHR, pci, error));
    else if (t->dialect == DIALECT_AMD)
        TRY(QUERY_OPTIONAL(id, TOPOLOGY_AMD, amd, error));
    t->card = (pci.bus | amd.bus) << 8 | (pci.device | amd.device);
    return CLATTN_OK;
}

/* A CPU device is the host's own, so the host can ask what OpenCL does not tell. */
static void probe_wide_cpu(target *t) {
    enum { AVX512_BF16 = 1 << 5, ZEN_3_OR_4 = 0x19 - 0xF }; /* a feature, and an extended family */
    const unsigned features = cpuid_eax(7, 1), version = cpuid_eax(1, 0);
    t->has_bf16_pairs = features & AVX512_BF16 && is_pocl(&t->info);  /* no other runtime takes assembly */
    if ((version >> 20 & 0xFF) == ZEN_3_OR_4 && is_amd_cpu(&t->info)) /* Zen 3 has only 8 lanes */
        append_text(t->info.architecture, sizeof t->info.architecture, "zen4");
}

static int major_version(const clattn_device_info *info) {
    const char *driver = info->driver;
    int version = 0;
    return read_count(&driver, &version) ? version : 0;
}

/* Mesa 22.3 has the limit, and 25.0 has not. The versions between are taken to have it. */
static int loop_limit_of(const clattn_device_info *info) {
    return is_llvmpipe(info) && major_version(info) < 25 ? 65535 : 0;
}

clattn_status probe_device(cl_device_id id, target *t, clattn_error *error) {
    *t = (target){.info.size = sizeof t->info};
    cl_platform_id platform = NULL;
    TRY(OPENCL(error, clGetDeviceInfo, id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL));
    TRY(platform_name(platform, t->info.platform, sizeof t->info.platform, error));
    TRY(query_name(id, CL_DEVICE_NAME, t->info.name, error));
    TRY(query_name(id, CL_DEVICE_VENDOR, t->info.vendor, error));
    TRY(query_name(id, CL_DRIVER_VERSION, t->info.driver, error));
    TRY(probe_limits(id, t, error));
    t->has_watchdog = t->info.kind != CLATTN_CPU;
    t->loop_limit = loop_limit_of(&t->info);
    t->needs_widest_first = t->info.kind == CLATTN_CPU && is_pocl(&t->info) && major_version(&t->info) < 6;
    if (HOST_IS_X86_64 && t->info.kind == CLATTN_CPU && t->info.shares_host_memory &&
        t->info.vector_width == 16)
        probe_wide_cpu(t);
    cl_device_fp_config rounding = 0;
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_SINGLE_FP_CONFIG, rounding, error));
    t->divides_exactly = rounding & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

    char *extensions = NULL;
    clattn_status status = query_text(id, CL_DEVICE_EXTENSIONS, &extensions, error);
    if (status == CLATTN_OK)
        status = probe_dialect(id, extensions, t, error);
    if (status == CLATTN_OK)
        status = probe_card(id, extensions, t, error);
    free(extensions);
    return status;
}

clattn_status check_usable(cl_device_id id, clattn_error *error) {
    cl_bool available = CL_TRUE, compiles = CL_TRUE;
    char version[128];
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_AVAILABLE, available, error));
    TRY(QUERY_OPTIONAL(id, CL_DEVICE_COMPILER_AVAILABLE, compiles, error));
    TRY(query_name(id, CL_DEVICE_VERSION, version, error));
    if (!available || !compiles)
        return FAIL(error, CLATTN_UNSUPPORTED, "the device %s",
                    available ? "has no compiler" : "is not available");
    if (starts_with(version, "OpenCL 1.0") || starts_with(version, "OpenCL 1.1"))
        return FAIL(error, CLATTN_UNSUPPORTED, "the device has %s, and needs 1.2", version);
    return CLATTN_OK;
}
