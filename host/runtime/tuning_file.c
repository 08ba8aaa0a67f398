#include "host/runtime/tuning_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/text.h"
#include "host/runtime/device.h"
#include "host/runtime/files.h"

enum { LARGEST_FILE = 1 << 20, LINE_BYTES = 512 };
static const char file_name[] = "tuning.txt", version_line[] = "clattn tuning 1";

typedef struct line {
    const char *start, *next; /* in the file, line end included */
    int number;
    char text[LINE_BYTES]; /* with single spaces between words, and none around bars */
} line;

static void squeeze(const char *from, size_t length, char text[LINE_BYTES]) {
    size_t used = 0;
    bool gap = false;
    for (size_t n = 0; n < length && used < LINE_BYTES - 2; n++) {
        const bool blank = from[n] == ' ' || from[n] == '\t';
        if (!blank && gap && used > 0 && from[n] != '|' && text[used - 1] != '|')
            text[used++] = ' ';
        if (!blank)
            text[used++] = from[n];
        gap = blank;
    }
    text[used] = 0;
}

/* Moves to the next line that says something. */
static bool advance(line *l) {
    while (*l->next) {
        l->start = l->next;
        l->number++;
        const size_t length = strcspn(l->start, "\r\n");
        l->next = l->start + length + (l->start[length] != 0) + starts_with(l->start + length, "\r\n");
        squeeze(l->start, strcspn(l->start, "#\r\n"), l->text);
        if (*l->text)
            return true;
    }
    return false;
}

/* Returns false unless the file opens with this format's version, and else stands on that line. */
static bool open_contents(const char *contents, size_t bytes, line *l) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strlen(contents) != bytes)
        return false;
    l->next = contents + (starts_with(contents, byte_order_mark) ? strlen(byte_order_mark) : 0);
    l->number = 0;
    return advance(l) && equal_ignoring_case(l->text, version_line);
}

/* The line up to its tiles. */
static void format_key(const clattn_device *device, const char *kernel, const layer *l,
                       char key[LINE_BYTES]) {
    *key = 0;
    append_text(key, LINE_BYTES, "%s", device->target.info.name);
    for (char *special = strpbrk(key, "#|"); special; special = strpbrk(special, "#|"))
        *special = '_';
    append_text(key, LINE_BYTES, " | %s | %s %s %s %d %d |", kernel, clattn_type_name(l->type),
                clattn_type_name(l->k_type), clattn_type_name(l->v_type), l->head_dim, l->value_dim);
}

/* The line's tiles if it has this key, or NULL. */
static const char *tiles_under(const line *l, const char *key) {
    char wanted[LINE_BYTES], start[LINE_BYTES] = "";
    squeeze(key, strlen(key), wanted);
    append_text(start, sizeof start, "%.*s", (int)strlen(wanted), l->text);
    return equal_ignoring_case(start, wanted) ? l->text + strlen(wanted) : NULL;
}

static int count_fields(const line *l) {
    int fields = 1;
    for (const char *bar = strchr(l->text, '|'); bar; bar = strchr(bar + 1, '|'))
        fields++;
    return fields;
}

static bool find_tiles(const logger *log, const char *path, line *l, const char *key, tiles *sizes) {
    bool found = false;
    while (advance(l)) {
        clattn_error why = {.message = "it needs four fields, separated by |"};
        const char *text = tiles_under(l, key);
        if (count_fields(l) != 4 || (text && parse_tiles(text, sizes, &why) != CLATTN_OK))
            log_line(log, CLATTN_LOG_WARNING, "ignoring line %d of %s: %s", l->number, path, why.message);
        else if (text)
            found = true;
    }
    return found;
}

bool load_tuned_tiles(const clattn_device *device, const char *kernel, const layer *l, tiles *sizes) {
    char *path = device->cache_dir ? join_path(device->cache_dir, file_name) : NULL;
    if (!path)
        return false;
    char key[LINE_BYTES];
    format_key(device, kernel, l, key);
    size_t bytes = 0;
    char *contents = read_file(path, LARGEST_FILE, &bytes);
    line current;
    bool found = false;
    if (contents && open_contents(contents, bytes, &current))
        found = find_tiles(&device->log, path, &current, key, sizes);
    else if (contents)
        log_line(&device->log, CLATTN_LOG_WARNING,
                 "ignoring %s: it is not UTF-8 text that starts with the line '%s'", path, version_line);
    else if (errno != ENOENT && errno != ENOTDIR)
        log_line(&device->log, CLATTN_LOG_WARNING, "ignoring %s: %s", path, strerror(errno));
    free(contents);
    free(path);
    return found;
}

/* Copies the file to `out` without the lines that have this key, then adds the new one. */
static void rewrite(const char *contents, line *current, const char *key, const tiles *sizes, FILE *out) {
    while (advance(current)) {
        if (tiles_under(current, key)) {
            (void)fwrite(contents, 1, (size_t)(current->start - contents), out);
            contents = current->next;
        }
    }
    char text[TILES_TEXT_BYTES];
    format_tiles(sizes, text);
    const bool ended = !*contents || contents[strlen(contents) - 1] == '\n';
    (void)fprintf(out, "%s%s%s %s\n", contents, ended ? "" : "\n", key, text);
}

static clattn_status not_ours(const char *path, clattn_error *error) {
    return FAIL(error, CLATTN_IO_FAILED,
                "%s does not start with the line '%s', so it is left as it is: mend or remove it", path,
                version_line);
}

static clattn_status cannot_write(const char *path, clattn_error *error) {
    return FAIL(error, CLATTN_IO_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static clattn_status update(const char *path, const char *contents, size_t bytes, const char *key,
                            const tiles *sizes, clattn_error *error) {
    line current;
    if (!open_contents(contents, bytes, &current))
        return not_ours(path, error);
    char *updated = NULL;
    FILE *out = open_memstream(&updated, &bytes);
    if (!out)
        return NO_MEMORY(error);
    rewrite(contents, &current, key, sizes, out);
    const bool written = !ferror(out);
    const bool saved = fclose(out) == 0 && written && replace_file(path, updated, bytes);
    free(updated);
    return saved ? CLATTN_OK : cannot_write(path, error);
}

static clattn_status save_locked(const char *path, const char *key, const tiles *sizes, clattn_error *error) {
    size_t bytes = 0;
    char *contents = read_file(path, LARGEST_FILE, &bytes);
    if (!contents && errno != ENOENT)
        return FAIL(error, CLATTN_IO_FAILED, "cannot read %s: %s", path, strerror(errno));
    char fresh[LINE_BYTES] = "";
    append_text(fresh, sizeof fresh,
                "%s\n# device | kernel | q_type k_type v_type head_dim value_dim | tiles\n", version_line);
    const clattn_status status = contents && bytes ? update(path, contents, bytes, key, sizes, error)
                                                   : update(path, fresh, strlen(fresh), key, sizes, error);
    free(contents);
    return status;
}

clattn_status check_tuning_can_be_saved(const clattn_device *device, clattn_error *error) {
    char *path = join_path(device->cache_dir, file_name);
    if (!path)
        return NO_MEMORY(error);
    size_t bytes = 0;
    line current;
    char *contents = read_file(path, LARGEST_FILE, &bytes);
    const bool writable =
        (contents || errno == ENOENT) && make_folders(path) && access(device->cache_dir, W_OK) == 0;
    clattn_status status = writable ? CLATTN_OK : cannot_write(path, error);
    if (contents && bytes && !open_contents(contents, bytes, &current))
        status = not_ours(path, error);
    free(contents);
    free(path);
    return status;
}

clattn_status save_tuned_tiles(const clattn_device *device, const char *kernel, const layer *l,
                               const tiles *sizes, clattn_error *error) {
    char key[LINE_BYTES];
    format_key(device, kernel, l, key);
    char *path = join_path(device->cache_dir, file_name),
         *lock_path = join_path(device->cache_dir, "tuning.lock");
    /* Processes that tune several devices at once must not drop each other's lines. Without a lock, the
     * folder cannot be written either, which is reported below. */
    const int lock =
        lock_path && make_folders(lock_path) ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (lock >= 0 && lockf(lock, F_LOCK, 0) != 0)
        log_line(&device->log, CLATTN_LOG_WARNING, "cannot lock %s: %s", lock_path, strerror(errno));
    const clattn_status status = path ? save_locked(path, key, sizes, error) : NO_MEMORY(error);
    if (lock >= 0)
        close(lock);
    free(lock_path);
    free(path);
    return status;
}
