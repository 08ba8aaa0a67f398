/* Kernels stay inside their buffers. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

void empty_extents(void **state) {
    const int extents[][3] = {{0, 3, 4}, {2, 0, 4}, {2, 3, 0}};
    for (int n = 0; n < COUNT(extents); n++)
        for (int on_host = 0; on_host <= 1; on_host++) {
            trial t = trial_new(*state, extents[n][0], extents[n][1], extents[n][2], n);
            trial_place_all(&t, (placement){.on_host = on_host});
            if (on_host)
                add_sinks(&t);
            trial_check(&t);
        }
}

/* Every slot is in use and there are gaps all round, so NaN can only come from outside the sequence. */
static void check_garbage(const layer *l, operand table, int32_t garbage) {
    trial t = trial_new(l, 3, 5, 9, 1);
    t.all_tables = true;
    t.problem.rules.own_prefixes = true;
    trial_place_all(&t, (placement){.layout = CLATTN_STRIDED});
    trial_stage(&t);
    storage_set_entry(l->device, &t.stored[table], 1, garbage);
    trial_run(&t);
    trial_collect(&t);
    for (size_t n = 0; n < tensor_count(&t.got.out); n++)
        if (isnan(t.got.out.values[n]))
            fail_with("%d in %s gave NaN", garbage, operand_names[table]);
    trial_compare_sequence(&t, 0);
    trial_compare_sequence(&t, 2);
    trial_free(&t);
}

void garbage_in_device_tables(void **state) {
    const operand tables[] = {Q_LENS, KV_LENS, LEFT_PAD, PREFIXES};
    const int32_t garbage[] = {INT32_MIN, -1, 6, 10, INT32_MAX};
    for (int n = 0; n < COUNT(tables); n++)
        for (int m = 0; m < COUNT(garbage); m++)
            check_garbage(*state, tables[n], garbage[m]);
}
