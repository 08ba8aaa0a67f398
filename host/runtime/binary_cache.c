#include "host/runtime/binary_cache.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/version.h"
#include "host/runtime/device.h"
#include "host/runtime/files.h"

enum { LARGEST_ENTRY = 256 << 20 };

/* The digit is the format's version. Every format starts with these eight bytes. */
static const char magic[8] = {'c', 'l', 'a', 't', 't', 'n', 'b', '1'};

/* In the host's byte order, followed by the payload. Drivers trust a binary, hence the checksum. */
typedef struct header {
    char magic[8];
    uint64_t key, verdict, bytes;
    uint64_t checksum; /* of the fields above and the payload */
} header;

static const uint64_t fnv_start = UINT64_C(0xcbf29ce484222325);

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes) {
    for (size_t n = 0; n < bytes; n++)
        hash = (hash ^ ((const unsigned char *)data)[n]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t checksum_of(const header *h, const void *payload) {
    return hash_bytes(hash_bytes(fnv_start, h, offsetof(header, checksum)), payload, h->bytes);
}

static uint64_t key_of(const clattn_device *device, const recipe *r) {
    const clattn_device_info *info = &device->target.info;
    const char *const parts[] = {VERSION_TEXT, info->platform, info->name, info->architecture,
                                 info->driver, r->options,     r->source,  r->mask_fn ? r->mask_fn : ""};
    uint64_t hash = fnv_start;
    for (size_t n = 0; n < LENGTH_OF(parts); n++)
        hash = hash_bytes(hash, parts[n], strlen(parts[n]) + 1);
    return hash;
}

static char *path_of(const clattn_device *device, uint64_t key) {
    char name[40];
    (void)snprintf(name, sizeof name, "kernels/%016" PRIx64 ".bin", key);
    return device->cache_dir ? join_path(device->cache_dir, name) : NULL;
}

static bool is_newer_format(const char *contents, size_t bytes) {
    enum { VERSION_AT = sizeof magic - 1 };
    return contents && bytes >= sizeof magic && memcmp(contents, magic, VERSION_AT) == 0 &&
           contents[VERSION_AT] > magic[VERSION_AT] && contents[VERSION_AT] <= '9';
}

bool parse_cache_entry(const void *contents, size_t bytes, uint64_t key, cache_entry *entry) {
    header h;
    if (bytes <= sizeof h)
        return false;
    memcpy(&h, contents, sizeof h);
    *entry = (cache_entry){.verdict = (verdict)h.verdict,
                           .payload = (const unsigned char *)contents + sizeof h,
                           .bytes = bytes - sizeof h};
    return memcmp(h.magic, magic, sizeof magic) == 0 && h.key == key && h.verdict <= NOT_CHECKED &&
           h.bytes == entry->bytes && h.checksum == checksum_of(&h, entry->payload);
}

bool load_cache_entry(const clattn_device *device, const recipe *r, cache_entry *entry) {
    const uint64_t key = key_of(device, r);
    char *path = path_of(device, key);
    size_t bytes = 0;
    char *contents = path ? os_read_file(path, LARGEST_ENTRY, &bytes) : NULL;
    const bool loaded = contents && parse_cache_entry(contents, bytes, key, entry);
    if (contents && !loaded)
        log_line(&device->log, CLATTN_LOG_WARNING, "%s %s, so its kernel is compiled again", path,
                 is_newer_format(contents, bytes) ? "has the format of a newer release" : "is damaged");
    else if (path && !contents && errno != ENOENT && errno != ENOTDIR)
        log_line(&device->log, CLATTN_LOG_WARNING, "ignoring %s: %s", path, strerror(errno));
    if (loaded)
        entry->storage = contents;
    else
        free(contents);
    free(path);
    return loaded;
}

static bool holds_newer_format(const char *path) {
    size_t bytes = 0;
    char *contents = os_read_file(path, LARGEST_ENTRY, &bytes);
    const bool newer = is_newer_format(contents, bytes);
    free(contents);
    return newer;
}

void save_cache_entry(const clattn_device *device, const recipe *r, const cache_entry *entry) {
    header h = {.key = key_of(device, r), .verdict = entry->verdict, .bytes = entry->bytes};
    memcpy(h.magic, magic, sizeof magic);
    h.checksum = checksum_of(&h, entry->payload);
    char *path = path_of(device, h.key);
    char *contents = path && !holds_newer_format(path) ? malloc(sizeof h + entry->bytes) : NULL;
    if (contents) {
        memcpy(contents, &h, sizeof h);
        memcpy(contents + sizeof h, entry->payload, entry->bytes);
        if (!replace_file(path, contents, sizeof h + entry->bytes))
            log_line(&device->log, CLATTN_LOG_WARNING, "cannot keep the compiled kernel in %s: %s", path,
                     strerror(errno));
    }
    free(contents);
    free(path);
}
