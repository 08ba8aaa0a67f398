/* After the magic, a version and a length, a header is a Python literal:
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
 */
#include "npy/npy.h"

#include <clattn/attention.h>
#include <string.h>

/* The text that is left to read, or a piece of it. */
typedef struct cursor {
    const char *next, *end;
} cursor;

static void skip_spaces(cursor *text) {
    while (text->next < text->end && (*text->next == ' ' || *text->next == '\t' || *text->next == '\n'))
        text->next++;
}

static bool accept(cursor *text, const char *token) {
    skip_spaces(text);
    const size_t length = strlen(token);
    if ((size_t)(text->end - text->next) < length || memcmp(text->next, token, length) != 0)
        return false;
    text->next += length;
    return true;
}

static bool accept_string(cursor *text, cursor *content) {
    if (!accept(text, "'") && !accept(text, "\""))
        return false;
    const char *close = memchr(text->next, text->next[-1], (size_t)(text->end - text->next));
    if (!close)
        return false;
    *content = (cursor){text->next, close};
    text->next = close + 1;
    return true;
}

static bool equals(cursor text, const char *word) {
    return accept(&text, word) && text.next == text.end;
}

static bool malformed(clattn_error *error) {
    return refuse(error, "its header is damaged");
}

static bool parse_type(cursor *text, npy_header *header, clattn_error *error) {
    cursor code;
    if (accept(text, "["))
        return refuse(error, "it has a structured type; save a plain array");
    if (!accept_string(text, &code))
        return malformed(error);
    const cursor whole = code;
    if (accept(&code, "<") || accept(&code, ">"))
        header->swapped = code.next[-1] != npy_host_byte_order();
    else if (!accept(&code, "|"))
        accept(&code, "=");
    for (header->type = 0; header->type < NPY_TYPE_COUNT; header->type++)
        if (equals(code, npy_types[header->type].code))
            return true;
    return refuse(error,
                  "its type '%.*s' is not float16, bfloat16, float32, float64, an integer or bool; convert "
                  "it with astype",
                  (int)(whole.end - whole.next), whole.next);
}

static bool parse_order(cursor *text, npy_header *header, clattn_error *error) {
    header->fortran_order = accept(text, "True");
    return header->fortran_order || accept(text, "False") || malformed(error);
}

static bool parse_extent(cursor *text, int32_t *extent, clattn_error *error) {
    skip_spaces(text);
    const char *first = text->next;
    int64_t value = 0;
    for (; text->next < text->end && *text->next >= '0' && *text->next <= '9'; text->next++) {
        value = 10 * value + (*text->next - '0');
        if (value > CLATTN_MAX_LENGTH)
            return refuse(error, "an axis is longer than the limit of %d", CLATTN_MAX_LENGTH);
    }
    if (text->next == first)
        return malformed(error);
    accept(text, "L"); /* as Python 2 wrote them */
    *extent = (int32_t)value;
    return true;
}

static bool parse_shape(cursor *text, npy_header *header, clattn_error *error) {
    npy_shape *shape = &header->shape;
    if (!accept(text, "("))
        return malformed(error);
    for (shape->rank = 0; !accept(text, ")");) {
        int32_t extent;
        if (!parse_extent(text, &extent, error))
            return false;
        if (shape->rank == NPY_MAX_RANK)
            return refuse(error, "it has more than %d axes", NPY_MAX_RANK);
        shape->extents[shape->rank++] = extent;
        if (!accept(text, ","))
            return accept(text, ")") || malformed(error);
    }
    return true;
}

static bool parse_dictionary(cursor text, npy_header *header, clattn_error *error) {
    static const struct {
        const char *key;
        bool (*parse)(cursor *, npy_header *, clattn_error *);
    } fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

    bool seen[COUNT_OF(fields)] = {false};
    if (!accept(&text, "{"))
        return malformed(error);
    for (size_t count = 0; count < COUNT_OF(fields); count++) {
        cursor key;
        if ((count > 0 && !accept(&text, ",")) || !accept_string(&text, &key) || !accept(&text, ":"))
            return malformed(error);
        size_t field = 0;
        while (field < COUNT_OF(fields) && !equals(key, fields[field].key))
            field++;
        if (field == COUNT_OF(fields) || seen[field])
            return malformed(error);
        seen[field] = true;
        if (!fields[field].parse(&text, header, error))
            return false;
    }
    accept(&text, ",");
    return accept(&text, "}") || malformed(error);
}

/* An empty axis counts as 1, so that no product of the other extents can overflow later. */
static bool check_size(const npy_header *header, clattn_error *error) {
    double bytes = (double)npy_types[header->type].bytes;
    for (int axis = 0; axis < header->shape.rank; axis++)
        bytes *= header->shape.extents[axis] ? header->shape.extents[axis] : 1;
    if (bytes > (double)NPY_MAX_DATA_BYTES || bytes > (double)(SIZE_MAX / 2))
        return refuse(error, "its shape %s is beyond the limit of %s", npy_format_shape(&header->shape).text,
                      format_bytes((double)NPY_MAX_DATA_BYTES).text);
    return true;
}

static bool cut_short(clattn_error *error) {
    return refuse(error, "it is truncated inside its header");
}

bool npy_parse_header(const void *bytes, size_t size, npy_header *header, clattn_error *error) {
    enum { LENGTH_OFFSET = NPY_MAGIC_BYTES + 2 };
    const unsigned char *file = bytes;
    if (size == 0)
        return refuse(error, "it is empty");
    if (size >= 2 && memcmp(file, "PK", 2) == 0)
        return refuse(error,
                      "it is a zip archive, as .npz and .pt files are; save one array with numpy.save");
    if (size < NPY_MAGIC_BYTES || memcmp(file, NPY_MAGIC, NPY_MAGIC_BYTES) != 0)
        return refuse(error, "it is not a .npy file");
    if (size < LENGTH_OFFSET)
        return cut_short(error);
    const int version = file[NPY_MAGIC_BYTES];
    if (version < 1 || version > 3)
        return refuse(error, "its format version is %d, not 1 to 3", version);

    const size_t text_offset = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    if (size < text_offset)
        return cut_short(error);
    size_t text_bytes = 0;
    for (size_t i = text_offset; i-- > LENGTH_OFFSET;)
        text_bytes = text_bytes << 8 | file[i];
    if (text_bytes > NPY_MAX_HEADER_BYTES - text_offset)
        return refuse(error, "its header is longer than the limit of %d bytes", NPY_MAX_HEADER_BYTES);
    if (text_bytes > size - text_offset)
        return cut_short(error);

    *header = (npy_header){.data_offset = text_offset + text_bytes};
    const char *text = (const char *)file + text_offset;
    return parse_dictionary((cursor){text, text + text_bytes}, header, error) && check_size(header, error);
}
