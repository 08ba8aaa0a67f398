/* What the choice of a kernel depends on. It holds no OpenCL object, so tools and tests can make one up. */
#ifndef CLATTN_FAMILIES_TARGET_H
#define CLATTN_FAMILIES_TARGET_H

#include <clattn/device.h>

/* Whose compiler extensions a kernel may use. A vendor's card under another's driver has none. */
typedef enum dialect { DIALECT_STANDARD, DIALECT_NVIDIA, DIALECT_AMD, DIALECT_INTEL } dialect;

typedef struct target {
    clattn_device_info info;
    dialect dialect;
    uint32_t card;  /* its bus and slot, which two drivers of one card agree on; 0 if unknown */
    int loop_limit; /* the driver silently ends all loops once a work-item has made this many rounds; or 0 */
    bool runs_on_cpu;        /* a CPU, or a simulator of any kind of device */
    bool has_watchdog;       /* the driver may kill a kernel that runs for seconds */
    bool divides_exactly;    /* if a kernel asks for it */
    bool needs_widest_first; /* see launch_widest in host/runtime/kernel.c */
    bool has_bf16_pairs;     /* kernels can use the dot product of AVX512-BF16 */
} target;

bool is_pocl_platform(const char *name);
bool is_pocl(const clattn_device_info *info);

/* Mesa's software GPU, under Rusticl. It calls itself a CPU, and runs work-items in the lanes of a vector. */
bool is_llvmpipe(const clattn_device_info *info);

bool is_amd_cpu(const clattn_device_info *info);

/* Such as "NVIDIA", which kernels get as TARGET_NVIDIA. */
const char *dialect_name(dialect d);

/* Sets the matrix unit and the subgroup size from the dialect and the architecture. For Intel they come from
 * the driver: its smallest subgroup, which has the most registers per lane, and whether it has DPAS. */
void infer_units(target *t, int intel_lanes, bool has_dpas);

/* A build option for a kernel whose sums fill the 128 registers that a lane of Intel's has by default. The
 * GPUs with a matrix unit can double them. */
const char *more_registers(const target *t);

/* The parts of the device that each run whole work-groups. */
int count_cores(const target *t);

/* The driver uses host memory in place only if its address and its size are multiples of this. */
size_t host_alignment(const target *t);

/* The local memory and the work-items that a kernel may declare. Both can be more than the driver reports. */
uint64_t local_limit(const target *t);
int item_limit(const target *t);

#endif
