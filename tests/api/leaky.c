/* Leaks a device on purpose. The sanitized build must report it, or runtime_leaks.supp hides too much. */
#include <clattn/clattn.h>

int main(void) {
    /* Several times, since a stale pointer on the stack would keep one alive. */
    for (int n = 0; n < 4; n++) {
        clattn_device *device = NULL;
        clattn_device_create(NULL, &device, NULL);
    }
    return 0;
}
