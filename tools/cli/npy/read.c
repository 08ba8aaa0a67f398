#include "npy/npy.h"

#include "system/system.h"

#include <errno.h>
#include <string.h>

static void swap_bytes(const npy_array *array) {
    const size_t size = npy_types[array->type].bytes;
    char *element = array->data;
    for (size_t left = npy_count(&array->shape); left > 0; left--, element += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            const char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

static bool from_fortran_order(npy_array *array, scope *owner, clattn_error *error) {
    const size_t size = npy_types[array->type].bytes, count = npy_count(&array->shape);
    char *ordered = scope_alloc_pages(owner, count * size, error);
    if (!ordered)
        return false;
    for (size_t target = 0; target < count; target++) {
        size_t source = 0, rest = target;
        for (int axis = array->shape.rank - 1; axis >= 0; axis--) {
            const size_t extent = (size_t)array->shape.extents[axis];
            source = source * extent + rest % extent;
            rest /= extent;
        }
        memcpy(ordered + target * size, (const char *)array->data + source * size, size);
    }
    array->data = ordered;
    return true;
}

static bool unreadable(clattn_error *error) {
    return refuse(error, "cannot read it: %s", strerror(errno));
}

static bool truncated(const npy_array *array, size_t needed, uint64_t found, clattn_error *error) {
    return refuse(error, "it is truncated: its shape %s needs %s bytes of data, and it has %s",
                  npy_format_shape(&array->shape).text, format_count(needed).text, format_count(found).text);
}

static bool read_array(FILE *file, npy_check *check, const void *user, npy_array *array, scope *owner,
                       clattn_error *error) {
    char start[NPY_MAX_HEADER_BYTES];
    const size_t start_bytes = fread(start, 1, sizeof start, file);
    if (ferror(file))
        return unreadable(error);
    npy_header header;
    if (!npy_parse_header(start, start_bytes, &header, error))
        return false;
    array->type = header.type;
    array->shape = header.shape;
    if (check && !check(array, user, error))
        return false;

    const size_t bytes = npy_count(&header.shape) * npy_types[header.type].bytes;
    uint64_t file_bytes;
    if (system_file_size(file, &file_bytes) && file_bytes < header.data_offset + bytes)
        return truncated(array, bytes, file_bytes - header.data_offset, error);

    char *data = array->data = scope_alloc_pages(owner, bytes, error);
    if (!data)
        return false;
    size_t found = start_bytes - header.data_offset < bytes ? start_bytes - header.data_offset : bytes;
    memcpy(data, start + header.data_offset, found);
    found += fread(data + found, 1, bytes - found, file);
    if (found < bytes)
        return ferror(file) ? unreadable(error) : truncated(array, bytes, found, error);

    if (header.swapped)
        swap_bytes(array);
    return !header.fortran_order || from_fortran_order(array, owner, error);
}

bool npy_read_if(npy_check *check, const void *user, const char *flag, const char *path, npy_array *array,
                 scope *owner, clattn_error *error) {
    *array = (npy_array){.flag = flag, .path = path};
    if (!path)
        return true;
    FILE *file = system_open_input(path);
    const bool done = file ? read_array(file, check, user, array, owner, error) : unreadable(error);
    if (file)
        fclose(file);
    return done || blame(error, "%s %s", flag, path);
}

bool npy_read(const char *flag, const char *path, npy_array *array, scope *owner, clattn_error *error) {
    return npy_read_if(NULL, NULL, flag, path, array, owner, error);
}
