#include "cli/library_view.h"

#include "host/args/describe.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

slot_view library_view(const clattn_plan_options *options, const clattn_args *args, int32_t b, int32_t query,
                       int32_t slot) {
    layer l;
    call c;
    clattn_error error;
    if (describe_layer(options, &l, &error) != CLATTN_OK ||
        describe_call(&l, args, &c, &error) != CLATTN_OK) {
        fail_msg("%s", error.message);
        return (slot_view){0};
    }
    const sequence s = sequence_on_host(&c, b);
    const key_ranges keys = keys_of_query(&s, query);
    const int j = slot - s.left_pad;
    if (j < 0 || !(SEES(keys, j) || sees_draft(&c.args, &s, query, slot)))
        return (slot_view){0};
    const key_place place =
        place_of_key(&c.args, &s, array_on_host(&c, OPERAND_PAGES), c.args.ring_turn.value, b, j);
    /* Packed tensors have no batch axis. */
    return (slot_view){true, has_operand(&c, OPERAND_CU_KV) ? 0 : place.block, place.row};
}
