/* The device that a command works on, and plans on it as the flags ask. */
#ifndef CLI_ENGINE_H
#define CLI_ENGINE_H

#include "problem/problem.h"
#include "support/flags.h"
#include "support/format.h"

typedef struct engine_flags {
    const char *device, *kernel, *tiles, *backward_tiles, *cache_dir;
} engine_flags;

/* One table each, since not every command takes all. */
extern const flag device_flag_table[], kernel_flag_table[], tiles_flag_table[], backward_tiles_flag_table[];

#define ENGINE_SECTIONS(offset)                                                                              \
    {device_flag_table, (offset), "Device"}, {kernel_flag_table, (offset), NULL}, {                          \
        tiles_flag_table, (offset), NULL                                                                     \
    }

/* The names that --kernel takes, as a section of the help. */
void engine_print_kernels(FILE *file);

typedef struct engine {
    engine_flags flags;
    clattn_device *device;
    clattn_device_info info;
} engine;

bool engine_open(const engine_flags *flags, engine *opened, scope *owner, clattn_error *error);

bool engine_is_gpu(const engine *on);

/* Refuses a problem whose tensors the device cannot hold, before the results are allocated. */
bool check_fits(const engine *on, const problem *work, clattn_error *error);

/* Sets the kernels or backend and the tiles in `layer`. */
bool engine_choose_kernel(const engine *on, clattn_plan_options *layer, clattn_error *error);

typedef struct described_plan {
    clattn_plan *handle;
    clattn_plan_info forward, decode, one_query, backward;
} described_plan;

bool engine_plan(const engine *on, const clattn_plan_options *layer, described_plan *plan, scope *owner,
                 clattn_error *error);

/* The same with the decode kernel as well, if the problem has work for it and --kernel allows one. */
bool engine_plan_problem(const engine *on, const problem *work, described_plan *plan, scope *owner,
                         clattn_error *error);

/* The forward pass, and the backward pass if the problem has one. */
bool compute_on_host(clattn_plan *plan, const problem *work, clattn_error *error);

/* The plan's kernels that do this problem's work, joined by a plus. */
formatted kernels_at_work(const described_plan *plan, const problem *work);

#endif
