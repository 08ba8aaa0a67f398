/* A .npy file is refused with a reason, or gives an array that can be converted and written again. */
#define _GNU_SOURCE /* memfd_create */

#include "fuzz/fuzz.h"

#include "npy/npy.h"

#include <sys/mman.h>
#include <unistd.h>

static FILE *emptied_file(void) {
    static FILE *file;
    file = file ? file : fdopen(memfd_create("npy", 0), "wb");
    PROMISE(file && ftruncate(fileno(file), 0) == 0 && fseek(file, 0, SEEK_SET) == 0);
    return file;
}

static bool read_back(FILE *file, npy_array *array, scope *owner) {
    static char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    PROMISE(fflush(file) == 0);
    clattn_error error = {0};
    const bool read = npy_read("--q", path, array, owner, &error);
    PROMISE(read || (exit_status(&error) == 2 && strstr(error.message, path)));
    return read;
}

static void use(const npy_array *array, size_t file_bytes, scope *owner) {
    const size_t bytes = npy_count(&array->shape) * npy_types[array->type].bytes;
    PROMISE(bytes < file_bytes);
    const void *elements = NULL;
    clattn_error error;
    PROMISE(npy_convert(array, CLATTN_F32, &elements, owner, &error) == npy_holds_floats(array));
    npy_convert_integers(array, &elements, owner, &error);

    FILE *file = emptied_file();
    npy_write(file, array);
    npy_array again;
    PROMISE(read_back(file, &again, owner));
    PROMISE(again.type == array->type && memcmp(&again.shape, &array->shape, sizeof again.shape) == 0);
    PROMISE(memcmp(again.data, array->data, bytes) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    /* The reader has a buffer of its own, which would hide a read past the end. */
    npy_header header;
    clattn_error error;
    PROMISE(!npy_parse_header(bytes, size, &header, &error) || header.data_offset <= size);

    FILE *file = emptied_file();
    PROMISE(fwrite(bytes, 1, size, file) == size);
    scope owner = {0};
    npy_array array;
    if (read_back(file, &array, &owner))
        use(&array, size, &owner);
    scope_end(&owner);
    return 0;
}
