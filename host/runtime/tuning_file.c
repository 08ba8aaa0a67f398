#include "host/runtime/tuning_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/runtime/device.h"
#include "host/runtime/files.h"

enum { FORMAT_VERSION = 1, LARGEST_FILE = 1 << 20, LINE_BYTES = 512 };
static const char file_name[] = "tuning.txt", title[] = "clattn tuning ";

typedef struct line {
    const char *start, *next; /* in the file, line end included */
    int number;
    bool whole;            /* it fits in `text` */
    char text[LINE_BYTES]; /* with single spaces between words, and none around bars */
} line;

static bool squeeze(const char *from, size_t length, char text[LINE_BYTES]) {
    size_t used = 0, n = 0;
    bool gap = false;
    for (; n < length && used < LINE_BYTES - 2; n++) {
        const bool blank = from[n] == ' ' || from[n] == '\t';
        if (!blank && gap && used > 0 && from[n] != '|' && text[used - 1] != '|')
            text[used++] = ' ';
        if (!blank)
            text[used++] = from[n];
        gap = blank;
    }
    text[used] = 0;
    return n == length;
}

/* Moves to the next line that says something. */
static bool advance(line *l) {
    while (*l->next) {
        l->start = l->next;
        l->number++;
        const size_t length = strcspn(l->start, "\r\n");
        l->next = l->start + length + (l->start[length] != 0) + starts_with(l->start + length, "\r\n");
        l->whole = squeeze(l->start, strcspn(l->start, "#\r\n"), l->text);
        if (*l->text)
            return true;
    }
    return false;
}

/* The number on a line such as "clattn tuning 1", or 0. */
static int version_on(const line *l) {
    int version = 0;
    const char *rest = skip_ignoring_case(l->text, title);
    return rest && read_count(&rest, &version) && !*rest ? version : 0;
}

/* Moves to the line that gives the format's version, or says why the file is not of this format. */
static clattn_status open_contents(const char *contents, size_t bytes, line *l, clattn_error *why) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    l->next = contents + (starts_with(contents, byte_order_mark) ? strlen(byte_order_mark) : 0);
    l->number = 0;
    const int version = advance(l) ? version_on(l) : 0;
    if (version > FORMAT_VERSION)
        return FAIL(why, CLATTN_UNSUPPORTED,
                    "it has format %d, of a newer release, and this one reads format %d", version,
                    FORMAT_VERSION);
    if (strlen(contents) != bytes)
        return FAIL(why, CLATTN_IO_FAILED, "it has zero bytes, as UTF-16 does, and must be UTF-8 text");
    if (version != FORMAT_VERSION)
        return FAIL(why, CLATTN_IO_FAILED, "it does not start with the line '%s%d'", title, FORMAT_VERSION);
    return CLATTN_OK;
}

/* The line up to its tiles. Sizes that were found without dropout may leave it no registers. */
static void format_key(const clattn_device *device, const char *kernel, const layer *l,
                       char key[LINE_BYTES]) {
    *key = 0;
    append_text(key, LINE_BYTES, "%s", device->target.info.name);
    for (char *special = strpbrk(key, "#|"); special; special = strpbrk(special, "#|"))
        *special = '_';
    append_text(key, LINE_BYTES, " | %s | %s %s %s %d %d%s |", kernel, clattn_type_name(l->type),
                clattn_type_name(l->k_type), clattn_type_name(l->v_type), l->head_dim, l->value_dim,
                l->features & CLATTN_WITH_DROPOUT ? " dropout" : "");
}

/* The line's tiles if it has this key, or NULL. */
static const char *tiles_under(const line *l, const char *key) {
    char wanted[LINE_BYTES];
    squeeze(key, strlen(key), wanted);
    return skip_ignoring_case(l->text, wanted);
}

static int count_fields(const line *l) {
    int fields = 1;
    for (const char *bar = strchr(l->text, '|'); bar; bar = strchr(bar + 1, '|'))
        fields++;
    return fields;
}

static clattn_status check_line(const line *l, clattn_error *why) {
    if (!l->whole)
        return INVALID(why, "it is longer than %d characters", LINE_BYTES - 2);
    return count_fields(l) == 4 ? CLATTN_OK : INVALID(why, "it needs four fields, separated by |");
}

bool find_tuned_tiles(const clattn_device *device, const char *contents, size_t bytes, const char *kernel,
                      const layer *l, tiles *sizes) {
    line current;
    clattn_error why;
    if (open_contents(contents, bytes, &current, &why) != CLATTN_OK) {
        log_line(&device->log, CLATTN_LOG_WARNING, "ignoring %s/%s: %s", device->cache_dir, file_name,
                 why.message);
        return false;
    }
    char key[LINE_BYTES];
    format_key(device, kernel, l, key);
    bool found = false;
    while (advance(&current)) {
        const char *text = tiles_under(&current, key);
        if (check_line(&current, &why) != CLATTN_OK || (text && parse_tiles(text, sizes, &why) != CLATTN_OK))
            log_line(&device->log, CLATTN_LOG_WARNING, "ignoring line %d of %s/%s: %s", current.number,
                     device->cache_dir, file_name, why.message);
        else if (text)
            found = true;
    }
    return found;
}

bool load_tuned_tiles(const clattn_device *device, const char *kernel, const layer *l, tiles *sizes) {
    if (!device->cache_dir)
        return false;
    size_t bytes = 0;
    char *path = join_path(device->cache_dir, file_name);
    char *contents = path ? os_read_file(path, LARGEST_FILE, &bytes) : NULL;
    if (!contents && errno != ENOENT && errno != ENOTDIR)
        log_line(&device->log, CLATTN_LOG_WARNING, "ignoring %s/%s: %s", device->cache_dir, file_name,
                 strerror(errno));
    const bool found = contents && find_tuned_tiles(device, contents, bytes, kernel, l, sizes);
    free(contents);
    free(path);
    return found;
}

static clattn_status cannot(const char *verb, const char *path, clattn_error *error) {
    return errno == ENOMEM ? NO_MEMORY(error)
                           : FAIL(error, CLATTN_IO_FAILED, "cannot %s %s: %s", verb, path, strerror(errno));
}

/* Reads a file that is about to change, and stands on its version. The caller frees `contents`. */
static clattn_status open_to_update(const char *path, char **contents, line *current, clattn_error *error) {
    size_t bytes = 0;
    *contents = os_read_file(path, LARGEST_FILE, &bytes);
    if (!*contents && errno != ENOENT)
        return cannot("read", path, error);
    if (!os_may_write(path))
        return cannot("write", path, error);
    if (!*contents || bytes == 0) {
        free(*contents);
        *contents = calloc(LINE_BYTES, 1);
        if (!*contents)
            return NO_MEMORY(error);
        append_text(*contents, LINE_BYTES,
                    "%s%d\n# device | kernel | q_type k_type v_type head_dim value_dim [dropout] | tiles\n",
                    title, FORMAT_VERSION);
        bytes = strlen(*contents);
    }
    clattn_error why;
    if (open_contents(*contents, bytes, current, &why) != CLATTN_OK)
        return FAIL(error, CLATTN_IO_FAILED,
                    "%s is left as it is: %s. Move it away, or use another cache_dir", path, why.message);
    return CLATTN_OK;
}

/* Writes the file again without the lines that have this key, and with the new one at its end. */
static clattn_status update(const char *path, const char *contents, line *current, const char *key,
                            const tiles *sizes, clattn_error *error) {
    const size_t capacity = strlen(contents) + LINE_BYTES + TILES_TEXT_BYTES;
    char *updated = calloc(capacity, 1), *end = updated;
    if (!updated)
        return NO_MEMORY(error);
    while (advance(current)) {
        if (tiles_under(current, key)) {
            memcpy(end, contents, (size_t)(current->start - contents));
            end += current->start - contents;
            contents = current->next;
        }
    }
    char text[TILES_TEXT_BYTES];
    format_tiles(sizes, text);
    const bool ended = !*contents || contents[strlen(contents) - 1] == '\n';
    append_text(updated, capacity, "%s%s%s %s\n", contents, ended ? "" : "\n", key, text);

    clattn_status status = CLATTN_OK;
    if (strlen(updated) > LARGEST_FILE)
        status =
            FAIL(error, CLATTN_IO_FAILED, "%s would grow past its limit of %d bytes", path, LARGEST_FILE);
    else if (!replace_file(path, updated, strlen(updated)))
        status = cannot("write", path, error);
    free(updated);
    return status;
}

clattn_status check_tuning_can_be_saved(const clattn_device *device, clattn_error *error) {
    char *path = join_path(device->cache_dir, file_name), *contents = NULL;
    if (!path)
        return NO_MEMORY(error);
    line current;
    const clattn_status status = make_folders(path) && os_may_write(device->cache_dir)
                                     ? open_to_update(path, &contents, &current, error)
                                     : cannot("write", path, error);
    free(contents);
    free(path);
    return status;
}

static clattn_status save_under_lock(const logger *log, const char *path, const char *lock_path,
                                     const char *key, const tiles *sizes, clattn_error *error) {
    /* Searches that end at once must not drop each other's lines. But some file systems have no locks. */
    const int lock = make_folders(lock_path) ? os_lock_file(lock_path) : -1;
    if (lock < 0)
        log_line(log, CLATTN_LOG_WARNING, "cannot lock %s: %s", lock_path, strerror(errno));
    char *contents = NULL;
    line current;
    clattn_status status = open_to_update(path, &contents, &current, error);
    if (status == CLATTN_OK)
        status = update(path, contents, &current, key, sizes, error);
    free(contents);
    os_unlock_file(lock);
    return status;
}

clattn_status save_tuned_tiles(const clattn_device *device, const char *kernel, const layer *l,
                               const tiles *sizes, clattn_error *error) {
    char key[LINE_BYTES];
    format_key(device, kernel, l, key);
    char *path = join_path(device->cache_dir, file_name),
         *lock_path = join_path(device->cache_dir, "tuning.lock");
    const clattn_status status = path && lock_path
                                     ? save_under_lock(&device->log, path, lock_path, key, sizes, error)
                                     : NO_MEMORY(error);
    free(lock_path);
    free(path);
    return status;
}
