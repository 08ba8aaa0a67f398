/* A build option that was dropped would leave a kernel with another meaning. */
#include "harness/checks.h"

#include "host/core/text.h"
#include "host/runtime/device.h"
#include "host/runtime/program.h"

static void options_that_do_not_fit_are_an_error(void **state) {
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(NULL, &device, &last_error));
    recipe r = {.name = "nothing", .source = "kernel void nothing(void) {}"};
    while (append_text(r.options, sizeof r.options, " -DPADDING=1"))
        continue;
    program p;
    assert_refused(obtain_program(device, &r, &p, &last_error), CLATTN_BUILD_FAILED, "build options");
    assert_mentions_number(last_error.message, sizeof r.options);
    assert_null(p.handle);
    clattn_device_release(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(options_that_do_not_fit_are_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
