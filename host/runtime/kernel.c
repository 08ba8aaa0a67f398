#include "host/runtime/kernel.h"

#include <stdlib.h>

/* PoCL before 6.0 loads a kernel again for every launch that is wider than all before it, and can abort if
 * that launch overlaps others. So the first launch is the widest, and its grid is empty. */
static clattn_status launch_widest(const compiled_kernel *k, cl_kernel entry, clattn_error *error) {
    const schedule s = {.items = k->recipe.items, .signature = k->recipe.signature};
    const chain ch = {.queue = k->device->queue};
    cl_event event = NULL;
    TRY(enqueue_slice(&ch, entry, &(call){0}, &s.grid, &s, CPU_LAUNCH_ITEMS / s.items, &event, error));
    const clattn_status status = await_event(event, error);
    release_event(event);
    return status;
}

clattn_status load_kernel(const compiled_kernel *draft, compiled_kernel **kernel, clattn_error *error) {
    compiled_kernel *k = *kernel = malloc(sizeof *k);
    if (!k)
        return NO_MEMORY(error);
    *k = *draft;
    os_mutex_init(&k->lock);
    const recipe *r = &k->recipe;
    TRY(obtain_program(k->device, r, &k->program, error));
    for (int entry = 0; entry < KERNEL_ROLE_COUNT; entry++)
        if (r->kernels[entry] && k->program.handle)
            TRY(create_kernel(k->device, &k->program, r->kernels[entry], &k->entries[entry], error));
    TRY(check_group_limit(k->device, r, &k->program, error));
    for (int entry = 0; entry < KERNEL_ROLE_COUNT; entry++)
        if (k->entries[entry] && k->device->target.needs_widest_first)
            TRY(launch_widest(k, k->entries[entry], error));
    return CLATTN_OK;
}

void release_kernel(compiled_kernel *k) {
    if (!k)
        return;
    for (int entry = 0; entry < KERNEL_ROLE_COUNT; entry++)
        if (k->entries[entry])
            clReleaseKernel(k->entries[entry]);
    if (k->program.handle)
        clReleaseProgram(k->program.handle);
    os_mutex_destroy(&k->lock);
    free(k);
}

static clattn_status launch_slice(compiled_kernel *k, int entry, chain *ch, const call *c, const schedule *s,
                                  const tile_grid *grid, clattn_error *error) {
    const uint32_t groups = (uint32_t)lesser(grid->groups - grid->first_group, s->per_launch);
    TRY(pace_chain(ch, grid->last_leg ? 1 : (double)groups / s->per_launch, error));
    cl_event event = NULL;
    os_mutex_lock(&k->lock);
    const clattn_status status = enqueue_slice(ch, k->entries[entry], c, grid, s, groups, &event, error);
    os_mutex_unlock(&k->lock);
    TRY(status);
    return extend_chain(ch, event, error);
}

/* The time tells this copy of the library from any other that has used the same memory. */
static void draw_ticket(tile_grid *grid) {
    static atomic_count drawn;
    grid->ticket[0] = (u32)atomic_add(&drawn, 1);
    grid->ticket[1] = (u32)(uint64_t)(os_seconds() * 1e9);
}

clattn_status launch_kernel(compiled_kernel *k, int entry, chain *ch, const call *c, const schedule *s,
                            clattn_error *error) {
    tile_grid grid = s->grid;
    if (k->recipe.combines)
        draw_ticket(&grid);
    for (; grid.first_group < grid.groups; grid.first_group += s->per_launch)
        for (grid.leg = 0; grid.leg <= grid.last_leg; grid.leg++)
            TRY(launch_slice(k, entry, ch, c, s, &grid, error));
    /* Or the last slice would go to the device together with the next call's first. */
    return grid.groups > s->per_launch || grid.last_leg ? OPENCL(error, clFlush, ch->queue) : CLATTN_OK;
}

clattn_status launch_small(compiled_kernel *k, chain *ch, const call *c, row_work work, clattn_error *error) {
    schedule s;
    TRY(schedule_row_work(&k->recipe, &k->device->target, c, work, &s, error));
    return launch_kernel(k, SMALL_KERNEL_ENTRY, ch, c, &s, error);
}

clattn_status launch_over_rows(void *kernel, chain *ch, const call *c, clattn_error *error) {
    return launch_small(kernel, ch, c, rows_of_pairs(c, 1), error);
}
