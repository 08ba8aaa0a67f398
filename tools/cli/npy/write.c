#include "npy/npy.h"

void npy_write(FILE *file, const void *content) {
    /* Four extents of ten digits fit, and the data starts on the multiple of 64 that the format asks for. */
    enum { HEADER_BYTES = 128, TEXT_BYTES = HEADER_BYTES - NPY_MAGIC_BYTES - 4 };
    const unsigned char version_and_length[] = {1, 0, TEXT_BYTES, 0};
    const npy_array *array = content;

    fputs(NPY_MAGIC, file);
    fwrite(version_and_length, 1, sizeof version_and_length, file);
    const int length =
        fprintf(file, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }", npy_host_byte_order(),
                npy_types[array->type].code, npy_format_shape(&array->shape).text);
    fprintf(file, "%*s", TEXT_BYTES - length, "\n");
    fwrite(array->data, npy_types[array->type].bytes, npy_count(&array->shape), file);
}
