#include "host/core/version.h"

const char *clattn_version(void) {
    return VERSION_TEXT;
}
