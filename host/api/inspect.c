/* Questions that need no device. */
#include <clattn/inspect.h>

#include "host/api/plan.h"
#include "host/core/reference.h"

#define TEXT_OF(x) #x
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *clattn_version(void) {
    return VERSION_TEXT(CLATTN_VERSION_MAJOR, CLATTN_VERSION_MINOR, CLATTN_VERSION_PATCH);
}

clattn_status clattn_visible_keys(const clattn_args *args, int32_t sequence_index, int32_t query,
                                  clattn_span spans[2], clattn_error *error) {
    REQUIRE(spans, error);
    call c;
    TRY(describe_mask(args, &c, error));
    TRY(require_on_host(&c, error));
    TRY(check_range("sequence_index", sequence_index, 0, c.args.batch - 1, error));
    TRY(check_range("query", query, 0, c.args.q_len - 1, error));
    const sequence s = sequence_on_host(&c, sequence_index);
    const key_ranges keys = disjoint(keys_of_query(&s, query));
    spans[0] = (clattn_span){s.left_pad, s.left_pad + keys.kept_end};
    spans[1] = (clattn_span){s.left_pad + keys.near_begin, s.left_pad + keys.near_end};
    return CLATTN_OK;
}

clattn_status clattn_count_pairs(const clattn_args *args, uint64_t *pairs, clattn_error *error) {
    REQUIRE(pairs, error);
    call c;
    TRY(describe_mask(args, &c, error));
    TRY(require_on_host(&c, error));
    *pairs = 0;
    for (int b = 0; b < c.args.batch; b++) {
        const sequence s = sequence_on_host(&c, b);
        for (int i = 0; i < s.q_len; i++) {
            const key_ranges keys = disjoint(keys_of_query(&s, i));
            *pairs += (uint64_t)(keys.kept_end + (keys.near_end - keys.near_begin));
        }
    }
    return CLATTN_OK;
}

clattn_status clattn_check_result(const clattn_plan *plan, const clattn_args *args, double *worst,
                                  clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_call(&plan->layer, args, &c, error));
    TRY(require_on_host(&c, error));
    return compare_with_reference(&plan->layer, &c, worst, error);
}
