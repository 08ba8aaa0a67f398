/* Compiled kernels on disk, each with the verdict of its check. Any trouble costs a rebuild and no more. */
#ifndef CLATTN_RUNTIME_BINARY_CACHE_H
#define CLATTN_RUNTIME_BINARY_CACHE_H

#include "host/families/family.h"

typedef enum verdict { FOUND_WRONG, FOUND_CORRECT, NOT_CHECKED } verdict;

typedef struct cache_entry {
    verdict verdict;
    const unsigned char *payload; /* the binary, or what was wrong with it */
    size_t bytes;
    void *storage; /* what a loaded entry's owner frees */
} cache_entry;

bool load_cache_entry(const clattn_device *device, const recipe *r, cache_entry *entry);
void save_cache_entry(const clattn_device *device, const recipe *r, const cache_entry *entry);

/* Points `entry` into a file's contents, if they are whole and were written for `key`. */
bool parse_cache_entry(const void *contents, size_t bytes, uint64_t key, cache_entry *entry);

#endif
