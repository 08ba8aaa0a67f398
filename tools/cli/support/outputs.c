#include "support/outputs.h"

#include "host/os/os.h"
#include "support/spelling.h"
#include "system/destination.h"

#include <errno.h>
#include <string.h>

/* Leaves the cause of a failure in errno. */
static bool write_content(const output *item, destination *where) {
    FILE *file = destination_open(item->path, where);
    if (!file)
        return false;
    item->write(file, item->content);
    const bool written =
        fflush(file) == 0 && !ferror(file) && (where->kind != REPLACED || destination_sync(file));
    const int cause = errno;
    if (fclose(file) != 0)
        return false;
    errno = written ? EINTR : cause;
    return written && !a_signal_waits();
}

static bool cannot_write(const output *item, clattn_status status, clattn_error *error) {
    return fail(error, status, "%s %s: cannot write: %s", item->flag, item->path, strerror(errno));
}

static destination *locate_all(const output *outputs, size_t count, scope *owner, clattn_error *error) {
    destination *places = scope_alloc(owner, count, sizeof *places, error);
    for (size_t i = 0; places && i < count; i++) {
        if (outputs[i].path && !destination_locate(outputs[i].path, &places[i])) {
            cannot_write(&outputs[i], CLATTN_INVALID_ARGUMENT, error);
            return NULL;
        }
        for (size_t j = 0; j < i && places[i].kind == REPLACED; j++)
            if (places[j].kind == REPLACED && destination_is_same(&places[i], &places[j])) {
                error_set(error, CLATTN_INVALID_ARGUMENT, "%s and %s name the same file, %s", outputs[j].flag,
                          outputs[i].flag, outputs[i].path);
                return NULL;
            }
    }
    return places;
}

static bool try_files(const output *outputs, size_t count, destination *places, clattn_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (places[i].kind != REPLACED)
            continue;
        FILE *file = destination_open(outputs[i].path, &places[i]);
        if (!file)
            return cannot_write(&outputs[i], CLATTN_INVALID_ARGUMENT, error);
        fclose(file);
    }
    return true;
}

static bool write_streams(const output *outputs, size_t count, destination *places, clattn_error *error) {
    for (size_t i = 0; i < count; i++)
        if ((places[i].kind == STREAM || places[i].kind == STANDARD_OUTPUT) &&
            !write_content(&outputs[i], &places[i]))
            return cannot_write(&outputs[i], CLATTN_IO_FAILED, error);
    return true;
}

static bool replace_files(const output *outputs, size_t count, destination *places, clattn_error *error) {
    for (size_t i = 0; i < count; i++)
        if (places[i].kind == REPLACED && !write_content(&outputs[i], &places[i]))
            return cannot_write(&outputs[i], CLATTN_IO_FAILED, error);
    for (size_t i = 0; i < count; i++) {
        if (places[i].kind == REPLACED && !os_rename(places[i].temporary, places[i].path))
            return cannot_write(&outputs[i], CLATTN_IO_FAILED, error);
        places[i].temporary[0] = '\0';
    }
    return true;
}

typedef bool action(const output *outputs, size_t count, destination *places, clattn_error *error);

/* Signals wait, so that no temporary outlives the action and the renaming is all or nothing. */
static bool with_temporaries(action *act, const output *outputs, size_t count, destination *places,
                             clattn_error *error) {
    hold_signals();
    const bool done = act(outputs, count, places, error);
    for (size_t i = 0; i < count; i++)
        if (places[i].temporary[0])
            os_remove(places[i].temporary);
    release_signals();
    return done;
}

static const char *find_suffix(const char *path, const char *const *suffixes) {
    while (*suffixes && !has_suffix(path, *suffixes))
        suffixes++;
    return *suffixes;
}

bool output_check_name(const output *item, output_format format, clattn_error *error) {
    static const char *const binary[] = {".npz",     ".safetensors", ".pt",   ".pth", ".ckpt", ".pkl",
                                         ".pickle",  ".gguf",        ".onnx", ".h5",  ".hdf5", ".mat",
                                         ".parquet", ".zip",         ".gz",   ".png", ".pdf",  NULL};
    static const char *const textual[] = {".csv", ".tsv", ".json", ".txt", ".svg", NULL};
    static const char *const npy[] = {".npy", NULL};
    if (!item->path)
        return true;
    const bool is_npy = format == NPY_FORMAT;
    const char *promised = find_suffix(item->path, binary);
    if (!promised)
        promised = find_suffix(item->path, is_npy ? textual : npy);
    return !promised ||
           refuse(error, "%s %s: clattn writes %s here, not %s; end the name in %s", item->flag, item->path,
                  is_npy ? "NumPy's .npy format" : "plain text", promised, is_npy ? ".npy" : ".txt");
}

bool outputs_check(const output *outputs, size_t count, clattn_error *error) {
    scope local = {0};
    destination *places = locate_all(outputs, count, &local, error);
    const bool done = places && with_temporaries(try_files, outputs, count, places, error);
    scope_end(&local);
    return done;
}

/* Streams go first, with no signal held: a reader may keep them waiting for ever. */
bool outputs_write(const output *outputs, size_t count, clattn_error *error) {
    scope local = {0};
    destination *places = locate_all(outputs, count, &local, error);
    const bool done = places && write_streams(outputs, count, places, error) &&
                      with_temporaries(replace_files, outputs, count, places, error);
    scope_end(&local);
    return done;
}
