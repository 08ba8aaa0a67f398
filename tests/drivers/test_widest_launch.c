/* PoCL before 6.0 can abort when a launch that is wider than all before it overlaps others. That takes luck,
 * so this looks at the widths. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/generate.h"

/* Whether a call with many heads has a wider launch than the making of its plan. */
static bool a_call_is_widest(const char *version) {
    mock.driver = version;
    seen = (observations){0};
    layer l = layer_open(NULL, (clattn_plan_options){.heads = 64, .head_dim = 64});
    const size_t planned = seen.most_groups;
    trial t = trial_new(&l, 16, 1, 1, 1);
    trial_check(&t);
    layer_close(&l);
    return seen.most_groups > planned;
}

static void a_plan_makes_its_widest_launch_first(void **state) {
    assert_false(a_call_is_widest("5.0+debian"));
}

static void newer_drivers_are_spared_it(void **state) {
    assert_true(a_call_is_widest("6.0"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_plan_makes_its_widest_launch_first, reset_mock),
        cmocka_unit_test_teardown(newer_drivers_are_spared_it, reset_mock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
