#include <clattn/plan.h>

#include "host/core/sized.h"
#include "host/core/text.h"
#include "host/plan/plan.h"

clattn_status clattn_plan_create(clattn_device *device, const clattn_plan_options *options,
                                 clattn_plan **plan, clattn_error *error) {
    REQUIRE(plan, error);
    *plan = NULL;
    REQUIRE(device, error);
    REQUIRE(options, error);
    clattn_plan_options own;
    TRY(read_sized("options", options, &own, sizeof own, error));
    return create_plan(device, &own, plan, error);
}

void clattn_plan_release(clattn_plan *plan) {
    if (plan)
        release_plan(plan);
}

clattn_status clattn_plan_describe(const clattn_plan *plan, clattn_kernel_kind kind, clattn_plan_info *info,
                                   clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(info, error);
    if ((unsigned)kind >= KERNEL_KIND_COUNT)
        return INVALID(error, "kind is %d, which is no clattn_kernel_kind", (int)kind);
    const compiled_kernel *k = kernel_of_kind(plan, kind);
    clattn_plan_info own = {0};
    if (k) {
        const recipe *r = &k->recipe;
        const bool decodes = kind == CLATTN_DECODE_KERNEL || kind == CLATTN_ONE_QUERY_KERNEL;
        own = (clattn_plan_info){.tile_rows = r->tiles.size[TILE_ROWS],
                                 .tile_keys = (int32_t)greater(r->tiles.size[TILE_KEYS], 1),
                                 .max_queries = decodes ? r->few : CLATTN_MAX_LENGTH,
                                 .emulated = r->emulated,
                                 .tuned = k->tuned,
                                 .cached = k->program.cached};
        append_text(own.kernel, sizeof own.kernel, "%s", r->name);
        format_tiles(&r->given_tiles, own.tiles);
    }
    return write_sized("info", info, &own, sizeof own, error);
}
