/* Breaks the rule that one thread uses a cache at a time. ThreadSanitizer must report the race. */
#include "harness/checks.h"
#include "harness/layer.h"

#include <pthread.h>

static void *reset(void *cache) {
    clattn_cache_reset(cache, 0, NULL);
    return NULL;
}

int main(void) {
    layer l = layer_open(NULL, serving_options);
    const clattn_cache_options options = {.size = sizeof options, .batch = 1, .capacity = 1};
    clattn_cache *cache = NULL;
    assert_ok(clattn_cache_create(l.plan, &options, &cache, &last_error));
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, reset, cache), 0);
    reset(cache);
    pthread_join(other, NULL);
    clattn_cache_release(cache);
    layer_close(&l);
    return 0;
}
