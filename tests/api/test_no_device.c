/* A machine without drivers. CTest shows the loader an empty directory. */
#include "harness/checks.h"

static void the_message_says_what_to_install(void **state) {
    clattn_device *device = NULL;
    assert_refused(clattn_device_create(NULL, &device, &last_error), CLATTN_NO_DEVICE, "pocl-opencl-icd");
    assert_null(device);

    size_t count = 1;
    assert_refused(clattn_device_list(NULL, 0, &count, &last_error), CLATTN_NO_DEVICE, "pocl-opencl-icd");
    assert_int_equal(count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_message_says_what_to_install)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
