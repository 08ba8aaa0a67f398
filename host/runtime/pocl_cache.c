#include "host/runtime/pocl_cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/runtime/files.h"

static clattn_status check_folder(const char *start, const char *rest, clattn_error *error) {
    char folder[4096] = "";
    if (!append_text(folder, sizeof folder, "%s%s/", start, rest) ||
        (make_folders(folder) && os_may_write(folder)))
        return CLATTN_OK;
    return FAIL(
        error, CLATTN_IO_FAILED,
        "PoCL cannot write to its cache folder %.300s (%s). Set XDG_CACHE_HOME or POCL_CACHE_DIR to a "
        "folder that you can write to",
        folder, strerror(errno));
}

clattn_status check_pocl_cache(clattn_error *error) {
    /* In the order in which it looks. */
    static const struct {
        const char *variable, *rest;
    } places[] = {
        {"POCL_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/pocl/kcache"}, {"HOME", "/.cache/pocl/kcache"}};
    for (size_t n = 0; n < LENGTH_OF(places); n++) {
        char *start = NULL;
        if (!os_environment(places[n].variable, &start))
            return NO_MEMORY(error);
        if (start) {
            const clattn_status status = check_folder(start, places[n].rest, error);
            free(start);
            return status;
        }
    }
    return check_folder("/tmp", "/pocl/kcache", error);
}

clattn_status pocl_compiles_twice(bool *twice, clattn_error *error) {
    char *specialises = NULL;
    if (!os_environment("POCL_WORK_GROUP_SPECIALIZATION", &specialises))
        return NO_MEMORY(error);
    *twice = !specialises || strcmp(specialises, "0") != 0;
    free(specialises);
    return CLATTN_OK;
}
