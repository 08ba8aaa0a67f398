/* For LD_PRELOAD. llama.cpp's programs print through a thread, and on a busy machine they exit before it has
 * caught up. This waits for it in the last function that they call. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for RTLD_NEXT */
#include <dlfcn.h>

__attribute__((visibility("default"))) void llama_backend_free(void);

#define NEXT(type, name) (__extension__(type) dlsym(RTLD_NEXT, name))

void llama_backend_free(void) {
    void *log = NEXT(void *(*)(void), "_Z15common_log_mainv")();
    NEXT(void (*)(void *), "_Z16common_log_flushP10common_log")(log);
    NEXT(void (*)(void), "llama_backend_free")();
}
