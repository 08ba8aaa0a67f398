#include "host/families/target.h"

#include "cl/shared/dialect.h"
#include "host/core/text.h"

bool is_pocl_platform(const char *name) {
    return starts_with(name, "Portable Computing Language");
}

bool is_pocl(const clattn_device_info *info) {
    return is_pocl_platform(info->platform);
}

bool is_llvmpipe(const clattn_device_info *info) {
    return starts_with(info->name, "llvmpipe");
}

bool is_amd_cpu(const clattn_device_info *info) {
    return starts_with(info->vendor, "AuthenticAMD");
}

const char *dialect_name(dialect d) {
    static const char *const names[] = {"STANDARD", "NVIDIA", "AMD", "INTEL"};
    return names[d];
}

static const char *amd_unit(const char *architecture) {
    static const char *const units[][2] = {
        {"gfx90a", "cdna"}, {"gfx94", "cdna"}, {"gfx95", "cdna"}, {"gfx11", "rdna3"}, {"gfx120", "rdna4"}};
    for (size_t n = 0; n < LENGTH_OF(units); n++)
        if (starts_with(architecture, units[n][0]))
            return units[n][1];
    return "";
}

static int nvidia_generation(const char *architecture) {
    int generation = 0;
    if (!starts_with(architecture, "sm_"))
        return 0;
    architecture += 3;
    return read_count(&architecture, &generation) ? generation : 0;
}

void infer_units(target *t, int intel_lanes, bool has_dpas) {
    clattn_device_info *info = &t->info;
    const char *unit = "";
    switch (t->dialect) {
    case DIALECT_NVIDIA:
        unit = nvidia_generation(info->architecture) >= 80 ? "nvidia" : "";
        info->subgroup_size = 32;
        break;
    case DIALECT_AMD:
        unit = amd_unit(info->architecture);
        info->subgroup_size = starts_with(info->architecture, "gfx1") ? 32 : 64;
        break;
    case DIALECT_INTEL:
        if (has_dpas)
            unit = intel_lanes == 8 ? "dpas8" : "dpas16";
        info->subgroup_size = intel_lanes;
        break;
    case DIALECT_STANDARD:
        break;
    }
    append_text(info->matrix_unit, sizeof info->matrix_unit, "%s", unit);
}

const char *more_registers(const target *t) {
    return t->dialect == DIALECT_INTEL && *t->info.matrix_unit ? " -cl-intel-256-GRF-per-thread" : "";
}

static bool is_intel_gpu(const target *t) {
    return t->info.kind != CLATTN_CPU && starts_with(t->info.vendor, "Intel");
}

/* Intel counts single execution units, of which a core has 16 at most. */
int count_cores(const target *t) {
    return is_intel_gpu(t) ? DIVIDE_UP(t->info.compute_units, 16) : t->info.compute_units;
}

size_t host_alignment(const target *t) {
    return is_intel_gpu(t) ? 64 : 1;
}

/* NVIDIA's driver reports 48 KiB everywhere. But it assembles for Hopper as sm_90a, where a kernel may
 * declare as much as the hardware has. */
uint64_t local_limit(const target *t) {
    return nvidia_generation(t->info.architecture) == 90 ? (uint64_t)227 * 1024 : t->info.local_bytes;
}

/* AMD's driver reports the 256 that any kernel can have. One that requires its size may have up to 1,024. */
int item_limit(const target *t) {
    return t->dialect == DIALECT_AMD && t->info.max_group_size == 256 ? 1024 : t->info.max_group_size;
}
