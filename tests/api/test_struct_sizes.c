/* Structs that start with their size: a caller built against an older release passes shorter ones. */
#include "harness/checks.h"
#include "harness/trial.h"

#include <string.h>

/* What lies after a shorter struct is not the library's to read or write. */
enum { FOREIGN = 0xa5 };

#define SHORTEN(object, type, first_missing)                                                                 \
    do {                                                                                                     \
        (object).size = offsetof(type, first_missing);                                                       \
        memset((char *)&(object) + (object).size, FOREIGN, sizeof(type) - (object).size);                    \
    } while (0)

static void assert_foreign_from(const void *object, size_t begin, size_t end) {
    for (size_t n = begin; n < end; n++)
        assert_int_equal(((const unsigned char *)object)[n], FOREIGN);
}

static void missing_fields_take_their_defaults(void **state) {
    const layer *l = *state;
    clattn_plan_options options = plain_options;
    SHORTEN(options, clattn_plan_options, kernel);
    clattn_plan *plan = NULL;
    assert_ok(clattn_plan_create(l->device, &options, &plan, &last_error));

    trial t = trial_new(l, 1, 5, 9, 1);
    t.problem.rules.window = 3;
    trial_stage(&t);
    SHORTEN(t.args, clattn_args, alibi);
    clattn_launch launch = {0};
    SHORTEN(launch, clattn_launch, done);
    assert_ok(clattn_forward(plan, &t.args, &launch, &last_error));
    clattn_plan_release(plan); /* enqueued work runs on */
    trial_finish(&t);
}

static void shorter_device_options(void **state) {
    clattn_device_options options = {0};
    SHORTEN(options, clattn_device_options, cache_dir);
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&options, &device, &last_error));
    clattn_device_release(device);
}

static void shorter_descriptions_are_not_overrun(void **state) {
    const layer *l = *state;
    clattn_plan_info plan = {0};
    SHORTEN(plan, clattn_plan_info, tile_rows);
    assert_ok(clattn_plan_describe(l->plan, &plan, &last_error));
    assert_string_equal(plan.kernel, l->info.kernel);
    assert_foreign_from(&plan, offsetof(clattn_plan_info, tile_rows), sizeof plan);

    clattn_device_info device = {0};
    SHORTEN(device, clattn_device_info, kind);
    assert_ok(clattn_device_describe(clattn_device_id(l->device), &device, &last_error));
    assert_string_not_equal(device.name, "");
    assert_foreign_from(&device, offsetof(clattn_device_info, kind), sizeof device);
}

static void a_newer_struct_works_until_it_uses_a_new_field(void **state) {
    trial t = trial_new(*state, 1, 2, 2, 1);
    trial_stage(&t);
    struct {
        clattn_args known;
        uint64_t new_field;
    } newer = {t.args, 1};
    newer.known.size = sizeof newer;
    assert_refused(clattn_forward(t.layer->plan, &newer.known, NULL, &last_error), CLATTN_UNSUPPORTED,
                   "size");
    newer.new_field = 0;
    assert_ok(clattn_forward(t.layer->plan, &newer.known, NULL, &last_error));
    trial_finish(&t);
}

static void a_forgotten_size_is_refused(void **state) {
    const layer *l = *state;
    const clattn_status invalid = CLATTN_INVALID_ARGUMENT;
    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    assert_refused(clattn_device_create(&(clattn_device_options){0}, &device, &last_error), invalid, "size");
    assert_refused(clattn_device_describe(clattn_device_id(l->device), &(clattn_device_info){0}, &last_error),
                   invalid, "size");
    assert_refused(
        clattn_plan_create(l->device, &(clattn_plan_options){.heads = 1, .head_dim = 1}, &plan, &last_error),
        invalid, "size");
    assert_refused(clattn_plan_describe(l->plan, &(clattn_plan_info){0}, &last_error), invalid, "size");

    trial t = trial_new(l, 1, 2, 2, 1);
    trial_stage(&t);
    assert_refused(clattn_forward(l->plan, &t.args, &(clattn_launch){0}, &last_error), invalid, "size");
    t.args.size = 0;
    assert_refused(clattn_forward(l->plan, &t.args, NULL, &last_error), invalid, "size");
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_fields_take_their_defaults),
        cmocka_unit_test(shorter_device_options),
        cmocka_unit_test(shorter_descriptions_are_not_overrun),
        cmocka_unit_test(a_newer_struct_works_until_it_uses_a_new_field),
        cmocka_unit_test(a_forgotten_size_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up_plain_layer, tear_down_layer);
}
