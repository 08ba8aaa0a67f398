/* NumPy's .npy files, in format versions 1 to 3, of floats, integers and bool. */
#ifndef CLI_NPY_H
#define CLI_NPY_H

#include "support/format.h"
#include "support/scope.h"

#include <stdio.h>

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAX_DATA_BYTES (UINT64_C(1) << 40)

enum {
    NPY_MAGIC_BYTES = sizeof NPY_MAGIC - 1,
    NPY_MAX_HEADER_BYTES = 16384, /* above the 10,000 that NumPy itself accepts */
    NPY_MAX_RANK = 4
};

typedef enum npy_type {
    NPY_BOOL,
    NPY_F16,
    NPY_BF16,
    NPY_F32,
    NPY_F64,
    NPY_I8,
    NPY_I16,
    NPY_I32,
    NPY_I64,
    NPY_U8,
    NPY_U16,
    NPY_U32,
    NPY_U64,
    NPY_TYPE_COUNT
} npy_type;

typedef struct npy_type_info {
    const char *name;
    const char *code; /* in a header: a letter for the kind, and the size */
    size_t bytes;
    clattn_type storage; /* for floats: the narrowest that does them justice */
} npy_type_info;

typedef struct npy_shape {
    int rank;
    int32_t extents[NPY_MAX_RANK]; /* each at most CLATTN_MAX_LENGTH */
} npy_shape;

typedef struct npy_header {
    npy_type type;
    npy_shape shape;
    bool swapped; /* the byte order is not the host's */
    bool fortran_order;
    size_t data_offset;
} npy_header;

/* In C order and the host's byte order. */
typedef struct npy_array {
    npy_type type;
    npy_shape shape;
    void *data;
    const char *flag, *path; /* where it came from, for messages */
} npy_array;

static inline char npy_host_byte_order(void) {
    const uint16_t one = 1;
    return *(const char *)&one ? '<' : '>';
}

/* npy/shape.c */

extern const npy_type_info npy_types[NPY_TYPE_COUNT];

bool npy_holds_floats(const npy_array *array);

size_t npy_count(const npy_shape *shape);

/* Counts axes from the last, which is 0. Those that the shape lacks have extent 1, as in broadcasting. */
int32_t npy_extent_from_end(const npy_shape *shape, int axis);

/* As Python prints it: "(2, 3)". */
formatted npy_format_shape(const npy_shape *shape);

/* npy/header.c: parses a whole file, or its first NPY_MAX_HEADER_BYTES. It allocates nothing. */
bool npy_parse_header(const void *bytes, size_t size, npy_header *header, clattn_error *error);

/* npy/read.c: reads a file or a pipe. A NULL path is no error, and gives an array without data. */
bool npy_read(const char *flag, const char *path, npy_array *array, scope *owner, clattn_error *error);

/* The same, if `check` accepts the type and the shape. Nothing is allocated for an array that it refuses. */
typedef bool npy_check(const npy_array *array, const void *user, clattn_error *error);
bool npy_read_if(npy_check *check, const void *user, const char *flag, const char *path, npy_array *array,
                 scope *owner, clattn_error *error);

/* Refuses an array for a reason, naming its flag and file. */
#define npy_refuse(array, error, ...)                                                                        \
    (error_set(error, CLATTN_INVALID_ARGUMENT, __VA_ARGS__),                                                 \
     blame(error, "%s %s", (array)->flag, (array)->path))

/* npy/convert.c: the array's values as `type`, each rounded once; its own memory if that is their type
 * already. A finite value stays finite in f32. One that overflows a smaller type draws a warning. */
bool npy_convert(const npy_array *array, clattn_type type, const void **elements, scope *owner,
                 clattn_error *error);

/* The same for values that are divided by `scale` first, in a type that no file has. */
bool npy_convert_scaled(const npy_array *array, clattn_type type, float scale, const void **elements,
                        scope *owner, clattn_error *error);

/* The same for integers, which must fit in int32. */
bool npy_convert_integers(const npy_array *array, const void **elements, scope *owner, clattn_error *error);

/* Makes it bool if its numbers are all 0 or 1, with at least one 1. Otherwise it stays as it is. */
bool npy_convert_ones(npy_array *array, scope *owner, clattn_error *error);

/* npy/write.c */

void npy_write_header(FILE *file, npy_type type, const npy_shape *shape);

/* Writes an npy_array with its header, and fits output.write. */
void npy_write(FILE *file, const void *content);

#endif
