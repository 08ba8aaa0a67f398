#include "npy/npy.h"

void npy_write_header(FILE *file, npy_type type, const npy_shape *shape) {
    /* Four extents of ten digits fit, and the data starts on the multiple of 64 that the format asks for. */
    enum { HEADER_BYTES = 128, TEXT_BYTES = HEADER_BYTES - NPY_MAGIC_BYTES - 4 };
    const unsigned char version_and_length[] = {1, 0, TEXT_BYTES, 0};

    fputs(NPY_MAGIC, file);
    fwrite(version_and_length, 1, sizeof version_and_length, file);
    const int length = fprintf(file, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                               npy_host_byte_order(), npy_types[type].code, npy_format_shape(shape).text);
    fprintf(file, "%*s", TEXT_BYTES - length, "\n");
}

void npy_write(FILE *file, const void *content) {
    const npy_array *array = content;
    npy_write_header(file, array->type, &array->shape);
    fwrite(array->data, npy_types[array->type].bytes, npy_count(&array->shape), file);
}
